"""A trained detector's file: safetensors, with a header that names its kind and format version."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from foundation.errors import InputError, dotted
from foundation.files import replacing

Header = dict[str, Any]
Tensors = dict[str, NDArray[Any]]

_KIND, _VERSION = "kind", "format_version"


@dataclass(frozen=True)
class ModelFormat:
    what: str
    """What messages call such a model."""
    command: str
    """The command that makes one."""
    kind: str
    version: str
    nested: bool = False
    """Whether the header is one metadata entry, named `kind`, instead of an entry for each key."""

    def write(self, path: Path, header: Header, tensors: Tensors) -> None:
        """Equal models give equal bytes."""
        contiguous = {name: np.ascontiguousarray(values) for name, values in tensors.items()}
        if self.nested:
            file = save(contiguous, {self.kind: json.dumps({_VERSION: self.version, **header})})
        else:
            entries = {name: json.dumps(value) for name, value in header.items()}
            entries |= {_KIND: self.kind, _VERSION: self.version}
            file = _in_fixed_order(save(contiguous, entries))
        with replacing(path) as scratch:
            scratch.write_bytes(file)

    @contextmanager
    def reading(self, path: Path) -> Iterator[tuple[Header, Tensors]]:
        """Yield the contents. A missing key or a `ValueError` in the block counts as damage."""
        try:
            with safe_open(path, "numpy") as file:
                header, names = self._header(file.metadata() or {}, path), file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
            yield header, tensors
        except SafetensorError as error:
            raise InputError(f"is not a safetensors file ({error})", path) from None
        except OSError as error:
            raise InputError(f"cannot be read: {error}", path) from None
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"is damaged: {_cause(error)}", path) from None

    def _header(self, entries: Mapping[str, str], path: Path) -> Header:
        if not (self.kind in entries if self.nested else entries.get(_KIND) == self.kind):
            raise InputError(f"is not a {self.what}; `{self.command}` makes one", path)
        stored = json.loads(entries[self.kind]) if self.nested else entries
        if (version := stored[_VERSION]) != self.version:
            cause = f"has format version {version}; this release reads {self.version}"
            raise InputError(cause, path)
        header = {name: value for name, value in stored.items() if name not in (_KIND, _VERSION)}
        return header if self.nested else {name: json.loads(text) for name, text in header.items()}


def _in_fixed_order(file: bytes) -> bytes:
    """Safetensors writes several metadata entries in a random order."""
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.dumps(json.loads(file[8:end]), sort_keys=True, separators=(",", ":"))
    return file[:8] + header.encode().ljust(end - 8) + file[end:]


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{dotted(first['loc'])}: {first['msg']}"
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)
