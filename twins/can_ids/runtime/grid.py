"""How one image's binary activations lie in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twins.can_ids.runtime.simd import VECTOR_BYTES


@dataclass(frozen=True)
class Grid:
    """A square of pixels, row by row. A pixel is its channels' bits, lowest first, in whole bytes.

    A set bit is +1, so a zeroed border is the network's padding of -1.
    """

    side: int
    channels: int
    border: int = 0

    @property
    def pixel_bytes(self) -> int:
        return -(-self.channels // 8)

    @property
    def row_bytes(self) -> int:
        return (self.side + 2 * self.border) * self.pixel_bytes

    def corners(self, size: int, stride: int) -> NDArray[np.int64]:
        """The first row, and column, of each place that a kernel of this size takes."""
        return np.arange(-self.border, self.side + self.border - size + 1, stride)

    def offsets(self, coordinates: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where the pixels at these rows and columns start. The border begins at -1."""
        places = coordinates + self.border
        starts = places[:, None] * self.row_bytes + places * self.pixel_bytes
        return starts.ravel()

    @cached_property
    def pixels(self) -> NDArray[np.int64]:
        return self.offsets(np.arange(self.side))

    def allocate(self, images: int) -> NDArray[np.uint8]:
        """Zeroed room, with slack after each image for whole vectors to overrun into."""
        size = (self.side + 2 * self.border) * self.row_bytes
        return np.zeros((images, size + VECTOR_BYTES + 8), np.uint8)

    def view(self, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The pixels inside the border, as (images, side, side, bytes)."""
        whole = self.side + 2 * self.border
        square = packed[:, : whole * self.row_bytes].reshape(-1, whole, whole, self.pixel_bytes)
        inside = slice(self.border, self.border + self.side)
        return square[:, inside, inside]


def widened(array: NDArray[Any], axis: int, multiple: int) -> NDArray[Any]:
    """`array` with zeros appended along `axis`, up to a multiple of `multiple`."""
    shape = list(array.shape)
    shape[axis] = -shape[axis] % multiple
    return np.concatenate([array, np.zeros(shape, array.dtype)], axis)
