"""Narrow convolutions as sums of table rows, up to 64 output channels at a time.

A row holds the XNOR-popcounts of every filter against one value of a few input bits. Conv1's
input is a 3×3 patch of each plane: one of 512 codes. With a single plane, its activations are a
function of that code, so Conv2 is nine rows picked by codes and Conv1 is never computed. In later
layers each input byte picks a row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.alignment import aligned_copy
from foundation.kernels import inlined, kernel
from twins.can_ids.encoding import SIDE, Rows
from twins.can_ids.layers import FoldedLayer, largest_weight
from twins.can_ids.runtime import simd
from twins.can_ids.runtime.grid import Grid, widened
from twins.can_ids.runtime.simd import QUARTER_BYTES, VECTOR_BYTES

_RUNS = 3
_FULL = 255
_PATCHES = SIDE // 2
_PADDING_CODE = 512
_PITCH = 1 + VECTOR_BYTES // 2  # At stride 2, only the top and left padding is ever read.
_PLANE = (1 + _PATCHES) * _PITCH
_MOST_TABLE_BYTES = 2**20  # Beyond the cache, counting is quicker than looking up.


def _signs(bits: int) -> NDArray[np.float32]:
    """Row v is the bits of v as -1 and +1."""
    return (np.arange(2**bits)[:, None] >> np.arange(bits) & 1).astype(np.float32) * 2 - 1


def _blocks(channels: int) -> tuple[int, int]:
    """The fewest blocks that hold the channels, and the fewest quarter vectors a block."""
    blocks = -(-channels // VECTOR_BYTES)
    return blocks, -(-channels // (blocks * QUARTER_BYTES))


@inlined
def _row_shift(quarters: int) -> int:
    """A table row takes two to this power bytes."""
    return 3 + min(quarters, 3)


class _Tables:
    """Dot products that are sums of `terms[run, step, code]` over three runs of codes.

    Sums are saturating bytes that start 255 short of the threshold. A channel whose threshold is
    further than that from its least sum counts down from its greatest; `exact` says if all fit.
    """

    def __init__(self, terms: NDArray[np.float32], thresholds: NDArray[np.int32]) -> None:
        least = terms.min(axis=2, keepdims=True)
        rises = (terms - least) / 2  # Flipping an input moves a sum by an even amount.
        greatest = rises.max(axis=2, keepdims=True)
        upward = np.ceil((thresholds - least.sum(axis=(0, 1, 2))) / 2)
        flipped = upward > _FULL
        needed = np.where(flipped, greatest.sum(axis=(0, 1, 2)) - upward + 1, upward)
        self.exact = bool((needed <= _FULL).all())
        rows = np.where(flipped, greatest - rises, rises).clip(0, _FULL).astype(np.uint8)
        blocks, quarters = _blocks(len(thresholds))

        def in_blocks(lanes: NDArray[Any], size: int) -> NDArray[Any]:
            lanes = widened(lanes, -1, blocks * quarters * QUARTER_BYTES)
            return widened(lanes.reshape(*lanes.shape[:-1], blocks, -1), -1, size)

        self.quarters = (0,) * quarters
        self.packed = (
            aligned_copy(in_blocks(rows, 1 << _row_shift(quarters)).transpose(3, 1, 0, 2, 4)),
            in_blocks((_FULL - needed).clip(0, _FULL).astype(np.uint8), VECTOR_BYTES),
            np.packbits(in_blocks(flipped, VECTOR_BYTES), bitorder="little").view(np.uint64),
        )


class ImageLayers:
    """Conv1, and Conv2 too where tables give it exactly: `depth` says which."""

    def __init__(self, conv1: FoldedLayer, conv2: FoldedLayer) -> None:
        outputs, planes = conv1.weights.shape[:2]
        sums = _signs(9) @ conv1.weights.reshape(outputs, planes, 9).transpose(1, 2, 0)
        if planes == 1 and (tables := _fused(sums[0] >= conv1.thresholds, conv2)).exact:
            self.depth, self._run_stride, first = 2, _PITCH, 0
        else:
            terms = widened(np.concatenate([sums, sums[:, :1]], axis=1), 0, _RUNS)
            tables = _Tables(terms[:, None], conv1.thresholds)
            self.depth, self._run_stride, first = 1, _PLANE, _PITCH + 1
        corners = np.arange(0, _PATCHES, self.depth)
        self._origins = (corners[:, None] * _PITCH + corners).ravel() + first
        self._tables = tables
        self.output = Grid(len(corners), len((conv1, conv2)[self.depth - 1].weights), border=1)

    def __call__(self, rows: Rows, starts: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The activations of the windows that begin at `starts`, laid out as `output`."""
        output = self.output.allocate(len(starts))
        places = self._origins, self._run_stride, self.output.pixels
        _from_rows(rows, starts, *places, self._tables.quarters, *self._tables.packed, output)
        return output


def _fused(fires: NDArray[np.bool_], conv2: FoldedLayer) -> _Tables:
    activations = np.full((_PADDING_CODE + 1, fires.shape[1]), -1, np.float32)
    activations[:_PADDING_CODE][fires] = 1
    return _Tables(activations @ conv2.weights.transpose(2, 3, 1, 0), conv2.thresholds)


class ByteLayer:
    """A 3×3 convolution in which each input byte picks a row. Use it only where it `suits`."""

    @staticmethod
    def suits(layer: FoldedLayer, source: Grid) -> bool:
        """Whether every sum fits a byte from one end or the other, and the tables are small."""
        outputs, inputs, size, _ = layer.weights.shape
        blocks, quarters = _blocks(outputs)
        table_bytes = 9 * source.pixel_bytes * 256 * blocks << _row_shift(quarters)
        fits = 9 * inputs * largest_weight(layer.bits) <= 2 * _FULL
        return size == _RUNS and fits and table_bytes <= _MOST_TABLE_BYTES

    def __init__(self, layer: FoldedLayer, source: Grid, border: int) -> None:
        outputs = len(layer.weights)
        by_byte = widened(layer.weights.transpose(2, 3, 1, 0), 2, 8).reshape(_RUNS, -1, 8, outputs)
        self._tables = _Tables(_signs(8) @ by_byte, layer.thresholds)
        corners = source.corners(_RUNS, layer.stride)
        self.output = Grid(len(corners), outputs, border)
        self._places = source.offsets(corners), source.row_bytes, self.output.pixels

    def __call__(self, source: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The activations, laid out as `output`."""
        output = self.output.allocate(len(source))
        _from_bytes(source, *self._places, self._tables.quarters, *self._tables.packed, output)
        return output


@inlined
def _sum_rows(
    codes: NDArray[Any],
    code_bytes: int,
    table_bytes: int,
    origins: NDArray[np.int64],
    run_stride: int,
    targets: NDArray[np.int64],
    quarters: tuple[int, ...],
    tables: NDArray[np.uint8],
    head_starts: NDArray[np.uint8],
    flips: NDArray[np.uint64],
    output: NDArray[np.uint8],
) -> None:
    """One image. Unused lanes write zeros over the next pixels, which are written afterwards.

    A tuple's length is part of its type, so there is one compiled loop for each width.
    """
    for pixel in range(len(origins)):
        table = 0
        for block in range(len(tables)):
            sums = simd.load_part(quarters, head_starts, block * VECTOR_BYTES)
            for step in range(tables.shape[1]):
                for run in range(_RUNS):
                    code = codes[np.uint64(origins[pixel] + run * run_stride + step)]
                    sums = simd.add_saturating(
                        sums, simd.load_part(quarters, tables, table + code * code_bytes)
                    )
                    table += table_bytes
            simd.store(
                output,
                targets[pixel] + 2 * len(quarters) * block,
                simd.saturated_bytes(sums) ^ flips[block],
            )


@kernel
def _from_rows(
    rows: Rows,
    starts: NDArray[np.int64],
    origins: NDArray[np.int64],
    run_stride: int,
    targets: NDArray[np.int64],
    quarters: tuple[int, ...],
    tables: NDArray[np.uint8],
    head_starts: NDArray[np.uint8],
    flips: NDArray[np.uint64],
    output: NDArray[np.uint8],
) -> None:
    shift = _row_shift(len(quarters))  # Codes are kept as byte offsets into a table.
    codes = np.empty(_RUNS * _PLANE, np.uint16)
    for at in range(len(codes)):
        codes[at] = _PADDING_CODE << shift
    for image in range(len(starts)):
        for plane in range(rows.shape[1]):
            above = np.int64(0)
            for y in range(_PATCHES):
                top = np.uint64(starts[image] + 2 * y)
                middle = np.int64(rows[top, plane]) << 1
                below = np.int64(rows[top + np.uint64(1), plane]) << 1
                line = simd.bit_triples(above, shift)
                line = simd.bit_or(line, simd.bit_triples(middle, shift + 3))
                line = simd.bit_or(line, simd.bit_triples(below, shift + 6))
                simd.store(codes, 2 * (plane * _PLANE + (y + 1) * _PITCH + 1), line)
                above = below
        _sum_rows(
            codes, 1, (_PADDING_CODE + 1) << shift, origins, run_stride, targets,
            quarters, tables, head_starts, flips, output[image],
        )  # fmt: skip


@kernel
def _from_bytes(
    source: NDArray[np.uint8],
    origins: NDArray[np.int64],
    run_stride: int,
    targets: NDArray[np.int64],
    quarters: tuple[int, ...],
    tables: NDArray[np.uint8],
    head_starts: NDArray[np.uint8],
    flips: NDArray[np.uint64],
    output: NDArray[np.uint8],
) -> None:
    row_bytes = 1 << _row_shift(len(quarters))
    for image in range(len(source)):
        _sum_rows(
            source[image], row_bytes, 256 * row_bytes, origins, run_stride, targets,
            quarters, tables, head_starts, flips, output[image],
        )  # fmt: skip
