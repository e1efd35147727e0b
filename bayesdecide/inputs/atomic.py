"""Writing a file so that it is either the old one or the whole new one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write, which takes the place of `path` if the block ends without error."""
    given = Path(path).expanduser()
    if given.is_char_device() or given.is_fifo():
        yield given  # A pipe, or /dev/stdout, must be written to and not replaced.
        return
    target = given.resolve()
    require_writable(given)
    # In the same folder, since a rename is atomic only within a file system. Writers may go by the suffix.
    temporary = target.with_name(f".{secrets.token_hex(6)}.partial{given.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(temporary)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def require_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, which is best learned before the work is done."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Add a file name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: permission denied.")
