"""The `bayesdecide` command: fit a table, decide new cases, or run the demo."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

from .arguments import parser

# The library's messages name Python arguments.
_AS_OPTIONS = {"`categorical`": "--categorical"} | {
    name: f"--{name.replace('_', '-')}" for name in ("class_prior", "reject_cost", "min_typicality")
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Each error or warning is one line on stderr."""
    options = parser().parse_args(argv)
    if argv is None:
        # The process is ours. Collecting garbage while importing and at exit is a third of a short run.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As in every file that is written. A redirected stream may have an encoding that lacks a label's letters.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warn_once = cache(partial(_say, "warning"))  # Several calls of the library may see the same rows.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
            # Imported only now, so that --help is instant and `decide` loads no more than it needs.
            import_module(f".{options.command}", __name__).run(options)
            sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, TypeError, MemoryError, NotImplementedError) as error:
        _say("error", str(error) or type(error).__name__)
        return 1
    return 0


def _say(kind: str, message: Any) -> None:
    line = " ".join(str(message).splitlines())
    for name, option in _AS_OPTIONS.items():
        line = line.replace(name, option)
    print(f"bayesdecide: {kind}: {line}", file=sys.stderr)
