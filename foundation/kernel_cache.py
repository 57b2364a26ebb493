"""Numba's cache of compiled code, made so that no state of the disk can stop a command."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, dispatcher

from foundation.files import is_scratch


def _private_folder() -> Path:
    """Cached code gets run, so a folder that another user could write to is never used."""
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir())
        # That of Ray's workers goes with the command.
        lasting = temporary.parent if is_scratch(temporary) else temporary
        folder = lasting / f"fleet-twin-cache-{os.getuid()}"
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o77:
            return folder
    return Path(os.devnull)


class _LastResort(caching.InTreeCacheLocator):  # type: ignore[misc]
    """For when both the installation and the home folder are read-only."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_LastResort":
        locator = cls(function, file)
        locator._cache_path = str(_private_folder() / cls.get_suitable_cache_subpath(file))
        return locator


class _Places(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CacheImpl._locator_classes, _LastResort)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Places

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            try:
                return super().load_overload(signature, context)
            except (AttributeError, ImportError):
                # An older version's index names a type that has since moved.
                self.flush()

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            # The index is written first, and may now point to code of an older source.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def install() -> None:
    """Applies to every function that is declared with `cache=True` from now on."""
    dispatcher.FunctionCache = _Cache  # type: ignore[attr-defined]
