"""The source that a module's machine code depends on: its own, and that of all it imports from this package."""

import hashlib
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE = __name__.partition(".")[0]
_FOLDER = Path(__file__).parents[__name__.count(".")]
# Parsing the files with `ast` instead would add a tenth of a second to every start.
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)

_texts: dict[str, str] = {}


def note_import(module: str) -> None:
    """Keep the source that is being imported, since an upgrade may replace the file while this process runs."""
    _texts.pop(module, None)
    _text(module)


def source_digest(module: str) -> bytes:
    """Changes whenever any of `dependencies(module)` does."""
    return hashlib.sha256("\0".join(map(_text, sorted(dependencies(module)))).encode()).digest()


def dependencies(module: str) -> set[str]:
    """The module itself, and those of this package that it imports, directly or not."""
    found, waiting = set(), {module}
    while waiting:
        found.add(current := waiting.pop())
        waiting |= _imports(current, _text(current)) - found
    return found


@cache
def _imports(module: str, text: str) -> frozenset[str]:
    package = module if _file(module) == _path(module) / "__init__.py" else module.rpartition(".")[0]
    found = set()
    for origin, listed in _IMPORT.findall(text):
        names = re.findall(r"[\w.]+", re.sub(r"#.*| as \w+", "", listed))
        if not origin:
            found.update(names)
            continue
        origin = resolve_name(origin, package)
        found.update(f"{origin}.{name}" if _file(f"{origin}.{name}") else origin for name in names or ["*"])
    return frozenset(filter(_file, found))


def _text(module: str) -> str:
    if module not in _texts:
        file = _file(module)
        _texts[module] = file.read_text(encoding="utf-8") if file else ""
    return _texts[module]


@cache
def _file(module: str) -> Path | None:
    """None unless this names a module of this package."""
    if module.partition(".")[0] != _PACKAGE:
        return None
    path = _path(module)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _path(module: str) -> Path:
    return _FOLDER.joinpath(*module.split("."))
