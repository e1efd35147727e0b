"""The `bayesdecide` command: fit a table; decide, explain or count new cases; or run the demo."""

import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

from .arguments import METHODS, parser

# The library's messages name Python arguments.
_AS_OPTIONS = {
    "`categorical`": "--categorical",
    "`detection_limits`": "--detection-limit",
    "`groups`": "--groups",
    "Give train=(X, y)": "Fit it with --include-data",
    "include_data=True": "--include-data",
    "merged(..., class_prior=)": "fit, beside --merge",
    "rho is": "--rho is",
    "with by=": "with --by",
    **{f"method={method!r}": f"--method {method}" for method in METHODS},
    **{name: f"--{name.replace('_', '-')}" for name in ("class_prior", "reject_cost", "min_typicality", "ci_prob")},
}
# Not within a longer word, nor in quotation marks, where it is the name of one of the user's columns.
_ARGUMENT = re.compile(rf"(?<![\w'])({'|'.join(map(re.escape, _AS_OPTIONS))})(?!\w)")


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
    line = _ARGUMENT.sub(lambda found: _AS_OPTIONS[found[0]], " ".join(str(message).splitlines()))
    print(f"bayesdecide: {kind}: {line}", file=sys.stderr)
