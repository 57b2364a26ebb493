"""Convolutions and dense layers by XNOR and popcount, 16 output channels at a time.

An output reads three runs of bytes: a 3×3 kernel's rows, or the thirds of a dense layer's input.
Where a word of each run differs from the weights by x, y and z, a full adder leaves two words to
count in place of three: the sum x^y^z and the carry sum^((x^y)|(x^z)). Those three XORs are
linear, so they are taken of the weights once and of the activations once a pixel.
"""

import numpy as np
from numpy.typing import NDArray

from foundation.alignment import aligned_copy
from foundation.kernels import inlined, kernel
from twins.can_ids.layers import FoldedLayer, largest_weight
from twins.can_ids.runtime import simd
from twins.can_ids.runtime.grid import Grid, widened
from twins.can_ids.runtime.simd import VECTOR_BYTES, WORD_BYTES, WORD_LANES

_RUNS = 3
_SEGMENT_BYTES = 10 * WORD_BYTES  # A byte counter gains at most 24 a word, so ten fit.


class XnorLayer:
    """A layer packed for one input layout. Wider weights are a weighted sum of binary planes."""

    def __init__(self, layer: FoldedLayer, source: Grid, border: int = 0) -> None:
        outputs, _, size, _ = layer.weights.shape
        corners = source.corners(size, layer.stride)
        self.output = Grid(len(corners), outputs, border)

        used = _laid_out(np.ones_like(layer.weights[:1], np.bool_))
        run_bytes = -(-used.shape[1] // _RUNS)
        planes, factors = _binary_planes(layer)
        weights = np.concatenate([_mixed(_laid_out(plane), run_bytes) for plane in planes], axis=1)
        end = run_bytes + -run_bytes % WORD_BYTES
        segments = [
            (start, min(start + _SEGMENT_BYTES, end), factor)
            for factor in factors
            for start in range(0, end, _SEGMENT_BYTES)
        ]
        self._packed = (
            source.offsets(corners),
            source.row_bytes if len(corners) > 1 else run_bytes,
            _three_runs(used, run_bytes, VECTOR_BYTES)[0],
            aligned_copy(weights),
            np.array(segments, np.int32),
        )
        # The weighted mismatches m give the dot product: scale × dot = full - 2m.
        self._full = layer.weights[0].size * sum(factors)
        self._scale = sum(factors) // largest_weight(layer.bits)
        most_mismatches = (self._full - self._scale * layer.thresholds.astype(np.int32)) // 2
        self._head_starts = widened(-most_mismatches - 1, 0, WORD_LANES)

    def __call__(self, source: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The activations, laid out as `output`."""
        output = self.output.allocate(len(source))
        _apply(source, *self._packed, self._head_starts, self.output.pixels, output, False)
        return output

    def dots(self, source: NDArray[np.uint8]) -> NDArray[np.int32]:
        """A dense layer's dot products, (images, outputs)."""
        counts = np.empty((len(source), len(self._head_starts)), np.int32)
        nothing = np.zeros_like(self._head_starts)
        _apply(source, *self._packed, nothing, self.output.pixels, counts.view(np.uint8), True)
        scaled: NDArray[np.int32] = self._full - 2 * counts[:, : self.output.channels]
        return scaled // np.int32(self._scale)


def _binary_planes(layer: FoldedLayer) -> tuple[list[NDArray[np.bool_]], list[int]]:
    """±1 planes whose sum, weighted by the factors, is the weights, or twice wider ones."""
    if layer.bits == 1:
        return [layer.weights > 0], [1]
    largest = largest_weight(layer.bits)
    positive = layer.weights > 0
    rest = np.where(positive, layer.weights, layer.weights + largest)
    powers = [1 << bit for bit in range(layer.bits - 1)]
    return [*((rest & power) > 0 for power in powers), positive], [*powers, largest]


def _laid_out(bits: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Each filter's bits, in the order of its input's."""
    packed = np.packbits(bits.transpose(0, 2, 3, 1), axis=-1, bitorder="little")
    return packed.reshape(len(bits), -1)


def _three_runs(filters: NDArray[np.uint8], run_bytes: int, unit: int) -> NDArray[np.uint8]:
    runs = widened(filters, 1, _RUNS * run_bytes).reshape(len(filters), _RUNS, run_bytes)
    return np.ascontiguousarray(widened(runs, 2, unit))


def _mixed(filters: NDArray[np.uint8], run_bytes: int) -> NDArray[np.uint32]:
    """(blocks, words, 3, 16): the adder's three XORs, for each channel of a block."""
    runs = _three_runs(filters, run_bytes, WORD_BYTES).view(np.uint32)
    first, second, third = runs.transpose(1, 0, 2)
    mixed = np.stack([first ^ second ^ third, first ^ second, first ^ third], axis=-1)
    blocks = widened(mixed, 0, WORD_LANES).reshape(-1, WORD_LANES, *mixed.shape[1:])
    return blocks.transpose(0, 2, 3, 1)


@inlined
def _mix(
    source: NDArray[np.uint8],
    origin: int,
    run_stride: int,
    masks: NDArray[np.uint8],
    mixed: NDArray[np.uint8],
) -> None:
    width = masks.shape[1]
    for at in range(0, width, VECTOR_BYTES):
        first = simd.bit_and(simd.load(source, origin + at), simd.load(masks, at))
        second = simd.load(source, origin + run_stride + at)
        second = simd.bit_and(second, simd.load(masks, width + at))
        third = simd.load(source, origin + 2 * run_stride + at)
        third = simd.bit_and(third, simd.load(masks, 2 * width + at))
        pair = simd.bit_xor(first, second)
        simd.store(mixed, at, simd.bit_xor(pair, third))
        simd.store(mixed, width + at, pair)
        simd.store(mixed, 2 * width + at, simd.bit_xor(first, third))


@kernel
def _apply(
    source: NDArray[np.uint8],
    origins: NDArray[np.int64],
    run_stride: int,
    masks: NDArray[np.uint8],
    weights: NDArray[np.uint32],
    segments: NDArray[np.int32],
    head_starts: NDArray[np.int32],
    targets: NDArray[np.int64],
    output: NDArray[np.uint8],
    keep_counts: bool,
) -> None:
    """Count mismatches from each head start. An output fires where its count stays negative."""
    width = masks.shape[1]
    mixed = np.empty(masks.size, np.uint8)
    for image in range(len(source)):
        for pixel in range(len(origins)):
            _mix(source, image * source.shape[1] + origins[pixel], run_stride, masks, mixed)
            target = image * output.shape[1] + targets[pixel]
            weight = 0
            for block in range(len(weights)):
                counts = simd.load(head_starts, block * VECTOR_BYTES)
                for segment in range(len(segments)):
                    ones = twos = simd.zeros()
                    at = np.int64(segments[segment, 0])
                    while at < segments[segment, 1]:
                        odd = simd.bit_xor(
                            simd.broadcast_word(mixed, at), simd.load(weights, weight)
                        )
                        pair = simd.bit_xor(
                            simd.broadcast_word(mixed, width + at),
                            simd.load(weights, weight + VECTOR_BYTES),
                        )
                        other_pair = simd.bit_xor(
                            simd.broadcast_word(mixed, 2 * width + at),
                            simd.load(weights, weight + 2 * VECTOR_BYTES),
                        )
                        carry = simd.bit_xor(odd, simd.bit_or(pair, other_pair))
                        ones = simd.add_bytes(ones, simd.count_bits(odd))
                        twos = simd.add_bytes(twos, simd.count_bits(carry))
                        at += WORD_BYTES
                        weight += _RUNS * VECTOR_BYTES
                    total = simd.add_bytes(ones, simd.add_bytes(twos, twos))
                    factor = simd.broadcast_word(segments, (3 * segment + 2) * WORD_BYTES)
                    counts = simd.accumulate(counts, total, factor)
                if keep_counts:
                    simd.store(output, target + block * VECTOR_BYTES, counts)
                else:
                    simd.store(output, target + 2 * block, simd.negative_words(counts))
