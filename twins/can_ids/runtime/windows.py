"""Cuts streams of frames into sliding windows, however the frames arrive in batches."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel
from twins.detection import WINDOW


class Windows(NamedTuple):
    """The windows that a batch completed, by stream and then by time."""

    stream: NDArray[np.int64]
    first: NDArray[np.int64]
    """Where each window starts in the columns."""
    newest: NDArray[np.int64]
    """Where its last frame is in the batch."""
    columns: dict[str, NDArray[Any]]
    """The batch's frames, each stream's preceded by those kept from earlier batches."""

    @property
    def last(self) -> NDArray[np.int64]:
        return self.first + (WINDOW - 1)

    def of(self, streams: NDArray[np.bool_] | None) -> "Windows":
        """Those of the marked streams, or of all."""
        if streams is None:
            return self
        own = streams[self.stream]
        return Windows(self.stream[own], self.first[own], self.newest[own], self.columns)


class Cutter:
    """A stream's windows start at its frames 0, `shift`, 2 × `shift` and so on."""

    def __init__(self, streams: int, shift: int) -> None:
        self._shift = shift
        self._held = np.zeros(streams, np.int64)
        self._kept: dict[str, NDArray[np.uint8]] = {}

    def cut(self, offsets: NDArray[np.int64], columns: Mapping[str, NDArray[Any]]) -> Windows:
        """Stream i has the rows from `offsets[i]` to `offsets[i + 1]` of every column."""
        sizes = self._held + offsets[1:] - offsets[:-1]
        counts = np.maximum((sizes - WINDOW) // self._shift + 1, 0)
        left = sizes - counts * self._shift
        rows, spliced = int(sizes.sum()), {}
        for name, column in columns.items():
            spliced[name] = whole = np.empty((rows, *column.shape[1:]), column.dtype)
            width = whole.itemsize * math.prod(whole.shape[1:])
            if name not in self._kept:
                self._kept[name] = np.zeros(len(sizes) * WINDOW * width, np.uint8)
            fresh = _as_bytes(np.require(column, requirements=("C", "W")))
            _splice(self._kept[name], self._held, fresh, offsets, left, width, _as_bytes(whole))
        carried, self._held = self._held.cumsum(), left
        stream = np.arange(len(sizes)).repeat(counts)
        origins = left.cumsum() - left
        first = origins[stream] + np.arange(len(stream)) * self._shift
        return Windows(stream, first, first + (WINDOW - 1 - carried)[stream], spliced)


def _as_bytes(column: NDArray[Any]) -> NDArray[np.uint8]:
    return column.reshape(-1).view(np.uint8)


@inlined
def _copy(source: NDArray[np.uint8], at: int, target: NDArray[np.uint8], to: int, size: int) -> int:
    # Unsigned indices cannot wrap around, which lets LLVM vectorise the loop.
    for step in range(size):
        target[np.uint64(to + step)] = source[np.uint64(at + step)]
    return to + size


@kernel
def _splice(
    kept: NDArray[np.uint8],
    held: NDArray[np.int64],
    fresh: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    left: NDArray[np.int64],
    width: int,
    whole: NDArray[np.uint8],
) -> None:
    end: Any = np.int64(0)  # A literal 0 would compile `_copy` a second time.
    for stream in range(len(held)):
        store = stream * WINDOW * width
        end = _copy(kept, store, whole, end, held[stream] * width)
        arrived = offsets[stream + 1] - offsets[stream]
        end = _copy(fresh, offsets[stream] * width, whole, end, arrived * width)
        _copy(whole, end - left[stream] * width, kept, store, left[stream] * width)
