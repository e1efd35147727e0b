"""numba's cache of machine code, made to notice changes in other files and never to stop a call."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

from .sources import source_digest
from .terminal import is_watched

# What was compiled when the package was built. It serves only the same source, numba and kind of processor.
BUILT = Path(__file__).with_name("machine_code")


class KernelCache(FunctionCache):
    """Whatever goes wrong, as with a full disk or a damaged file, costs only the time to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba's own stamp covers only the file that defines the function.
        stamp = self._impl.locator.get_source_stamp() + source_digest(function.__module__)
        self._cache_file = _SealedFiles(self.cache_path, self._impl.filename_base, stamp)
        self._built_file = _SealedFiles(str(BUILT), self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file may fail in any way.
            if (found := super().load_overload(sig, target_context)) is not None:
                return found
            if (built := self._built_file.load(self._index_key(sig, target_context.codegen()))) is not None:
                return self._impl.rebuild(target_context, built)
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _SealedFiles(IndexDataCacheFile):
    """Machine code is run only if it is intact, and was made from this source for these types.

    numba writes the index first, so a write that fails leaves a fresh index that points to the old code.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        super().save(key, (self._seal(payload), payload))

    def load(self, key: Any) -> Any:
        seal, payload = super().load(key) or (None, b"")
        if seal != self._seal(payload):
            return None
        saved_key, data = pickle.loads(payload)
        return data if saved_key == key else None

    def _seal(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp + self._version.encode() + payload).digest()

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # A damaged index counts as empty, so that the next save replaces it.
            return super()._load_index()
        return {}


@cache
def _announce_compiling() -> None:
    if is_watched():
        print("bayesdecide is compiling for this machine, which may take a minute. It does so once.", file=sys.stderr)
