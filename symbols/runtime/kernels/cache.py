"""numba's cache of compiled code, changed so that a damaged file or a full disk only costs a recompilation."""

from __future__ import annotations

import contextlib
import pickle
import zlib
from collections.abc import Callable, Hashable

from numba.core import caching, serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.typing import Signature


def enable_cache(compiled: object, function: Callable[..., object], dependencies: Hashable = None) -> None:
    """Cache the code that a numba dispatcher or C callback compiles, beside the source or in the user's cache folder.

    numba discards an entry when the function's own file changes. Here, it also does when ``dependencies`` changes.
    """
    with contextlib.suppress(RuntimeError):  # raised if no folder is writable
        vars(compiled)["_cache"] = _Cache(function, dependencies)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., object], dependencies: Hashable) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), dependencies
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Signature, context: BaseContext) -> CompileResult | None:
        # The base class first imports all of the compiler, which takes half a second. Compiled code does not need it.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Signature, result: CompileResult) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, result)


class _CheckedFiles(caching.IndexDataCacheFile):
    """Stores each entry with a checksum and with its key.

    The checksum keeps damaged machine code from being run. The key is needed because two processes that compile at the
    same time can write different entries to the same file.
    """

    def save(self, key: Hashable, entry: object) -> None:
        contents = serialize.dumps((key, entry))
        super().save(key, (zlib.crc32(contents), contents))

    def load(self, key: Hashable) -> object:
        with contextlib.suppress(Exception):  # unpickling damaged bytes can raise almost anything
            checksum, contents = super().load(key)
            if zlib.crc32(contents) == checksum:
                stored_key, entry = pickle.loads(contents)
                if stored_key == key:
                    return entry
        return None

    def _load_index(self) -> dict[Hashable, str]:
        try:
            return dict(super()._load_index())
        except Exception:  # the next `save` replaces the damaged index
            return {}
