"""What each block takes from the chip, counted from its structure, before calibration."""

from collections.abc import Iterable
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from accelerators.device import ceil_div
from accelerators.finn.blocks import (
    Converter,
    Fifo,
    MatrixUnit,
    ParallelWindow,
    StreamBlock,
    Window,
)

_BRAM_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
"""The depths and widths that an 18 Kib block can take."""
_SMALL_MEMORY_BITS = 1024
_WORDS_A_LUT = 32
_CONTROL = 100
"""LUTs for a block's counters and handshakes."""


class Area(NamedTuple):
    luts: float
    brams: float
    """Of 18 Kib."""


def total(areas: Iterable[Area]) -> Area:
    return Area(*map(sum, zip(*areas, strict=True)))


@lru_cache(maxsize=4096)
def area(block: StreamBlock) -> Area:
    match block:
        case MatrixUnit():
            return _matrix_unit(block)
        case ParallelWindow():
            kernel, pixel = block.layer.kernel, block.width // block.layer.taps
            lines = [_memory(block.padded[1] - kernel, pixel)] * (kernel - 1)
            return total([Area(_CONTROL + block.width, 0), *lines])
        case Window():
            return total([Area(2 * _CONTROL, 0), _memory(block.depth, block.width)])
        case Converter():
            # Widths that do not divide each other need a rotator as well as the buffer.
            common = gcd(block.bits, block.out_bits)
            rotates = common < min(block.bits, block.out_bits)
            rotator = rotates * block.bits * ceil_div(block.bits // common - 1, 3)
            return Area(block.bits + block.out_bits + rotator, 0)
        case Fifo() if block.in_block_ram:
            return total([Area(_CONTROL / 2, 0), _memory(block.depth, block.width)])
        case Fifo():
            return Area(_CONTROL / 4 + block.width * ceil_div(block.depth, _WORDS_A_LUT), 0)
        case _:
            return Area(_CONTROL / 2 + block.width, 0)


def _matrix_unit(unit: MatrixUnit) -> Area:
    layer = unit.layer
    input_bits = max(layer.input_bits, min(layer.weight_bits, 2))  # as the export widens them
    # A bit product and its share of the adder tree take about three LUTs.
    products = 3 * unit.pe * unit.simd * layer.weight_bits * input_bits
    thresholds = 2**layer.output_bits - 1
    sums = unit.pe * unit.sum_bits * (1 + thresholds * (1 + ceil_div(unit.passes, 64)))
    replay = layer.depth * layer.input_bits / 4 if unit.passes > 1 else 0
    weights = _memory(unit.words * unit.passes, unit.pe * unit.simd * layer.weight_bits)
    return total([Area(2 * _CONTROL + products + sums + replay, 0), weights])


def _memory(depth: int, width: int) -> Area:
    if depth * width <= _SMALL_MEMORY_BITS or depth == 1:
        return Area(width * ceil_div(depth, _WORDS_A_LUT), 0)
    return Area(
        0, min(ceil_div(depth, deep) * ceil_div(width, wide) for deep, wide in _BRAM_SHAPES)
    )
