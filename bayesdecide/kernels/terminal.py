"""Whether anyone is there to be told about a long wait."""

import sys


def is_watched() -> bool:
    """True in a terminal or a notebook, and False where stderr is a log or a pipe."""
    return sys.stderr is not None and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))
