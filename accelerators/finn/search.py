"""Choosing a folding: quickly for one latency, or thoroughly for the latency–area front."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from math import log, sqrt
from typing import NamedTuple, Protocol

from accelerators.finn.blocks import Converter, Fifo, MatrixUnit, Window
from accelerators.finn.folding import Fold, Folding, divisors, synthesisable
from accelerators.finn.pipeline import Design
from accelerators.finn.resources import Area, area, total
from accelerators.shapes import LayerShape, Shapes
from foundation.errors import SettingError

_FIFO = 32
"""The deepest FIFO that takes one LUT a bit."""
_LUTS_A_BRAM = 50
"""What a block RAM counts for when folds are compared."""
_COARSE_SHARE = 0.4
"""Nearly every image ends at the coarse head, so it gets fewer cycles than its size would earn."""
_RUNG = 0.88
_DEADLINES = (0.5, 1.1, 1.25, 1.5, 1.9, 2.4, 3.2, 5)
"""Relative to the fastest balanced design. There is one descent for each."""
_LATE_WEIGHT, _EARLY_WEIGHT = 16, 0.05
"""Per cent of area worth one per cent of latency, beyond the deadline and within it."""
_BEATS_A_DESCENT = 30_000_000
_BEATS_A_DESIGN = 20_000
"""The fixed cost of trying a design, as so many simulated beats."""
_FRONT_SPACING = 1.03


class Capacity(Protocol):
    """What a search must know of an FPGA."""

    @property
    def board(self) -> str: ...
    @property
    def luts(self) -> int: ...
    @property
    def brams(self) -> int: ...
    def used(self, counted: Area) -> tuple[float, float]: ...
    def fits(self, design: Design) -> bool: ...


class DesignPoint(NamedTuple):
    latency: int
    luts: float
    brams: float
    folding: Folding


def fold_for(shapes: Shapes, device: Capacity, cycles: float) -> Design:
    """A small design that answers within `cycles`, or else the fastest tried that fits."""
    slowest = max(layer.operations for layer in shapes.layers)
    budget = max(min(cycles, slowest), _floor(shapes))
    while not device.fits(design := Design(shapes, balanced(shapes, budget))):
        if budget > slowest:
            raise _too_large(design, device)
        budget /= _RUNG
    while design.latency > cycles and (budget := budget * _RUNG) >= _floor(shapes):
        faster = Design(shapes, balanced(shapes, budget))
        if not device.fits(faster):
            break
        design = min(design, faster, key=lambda tried: tried.latency)
    return design


def search(shapes: Shapes, device: Capacity) -> list[DesignPoint]:
    """The designs that fit and that no other beats in both latency and LUTs, fastest first.

    Balanced designs are the starting points. Each descent then changes one layer at a time while
    that pays. Work is counted in beats, not seconds, so the answer is the same on any machine.
    """
    tried: dict[Folding, DesignPoint | None] = {}
    work = 0

    def attempt(folding: Folding) -> DesignPoint | None:
        nonlocal work
        if folding not in tried:
            tried[folding], design = None, Design(shapes, folding)
            work += _BEATS_A_DESIGN
            with suppress(SettingError):  # FINN cannot build it, or it is too long to simulate
                if device.fits(design):
                    tried[folding] = DesignPoint(design.latency, *device.used(design.area), folding)
                    work += sum(design.pipeline.beats)
        return tried[folding]

    fastest = fold_for(shapes, device, 0)
    attempt(fastest.folding)
    for rung in range(-6, 20):
        attempt(balanced(shapes, fastest.latency / _RUNG**rung))
    for deadline in _DEADLINES:
        score = partial(_score, deadline * fastest.latency)
        best, before = min(filter(None, tried.values()), key=score), None
        limit = work + _BEATS_A_DESCENT
        while best != before:
            before = best
            for index, layer in enumerate(shapes.layers):
                for fold in _neighbours(layer, best.folding[index]):
                    folding = (*best.folding[:index], fold, *best.folding[index + 1 :])
                    if work < limit and (point := attempt(folding)):
                        best = min(best, point, key=score)
    return _front([point for point in tried.values() if point])


def balanced(shapes: Shapes, cycles: float) -> Folding:
    """Fold each layer into its share of `cycles`.

    Layers overlap but for their last row, and area goes as operations over cycles. Area for a
    given latency is then least when cycles go as the root of operations times rows.
    """
    weights = [sqrt(layer.operations * layer.out_height) for layer in shapes.layers]
    shares = (min(1, 2 * weight / max(weights)) for weight in weights)
    return tuple(
        _cheapest(layer, int(cycles * share * (_COARSE_SHARE if layer in shapes.coarse else 1)))
        for layer, share in zip(shapes.layers, shares, strict=True)
    )


def _score(deadline: float, point: DesignPoint) -> float:
    lateness = log(point.latency / deadline)
    weight = _LATE_WEIGHT if lateness > 0 else _EARLY_WEIGHT
    return weight * lateness + log(point.luts + _LUTS_A_BRAM * point.brams)


def _floor(shapes: Shapes) -> float:
    """A budget below which nothing is gained, since the image arrives a pixel a cycle."""
    return max(1, shapes.trunk[0].height * shapes.trunk[0].width / 4)


def _cheapest(layer: LayerShape, cycles: int) -> Fold:
    pixel_bits = layer.channels * layer.input_bits

    def rank(unit: MatrixUnit) -> tuple[int, float]:
        feed = [Converter(1, pixel_bits, unit.simd * layer.input_bits)] * layer.windowed
        luts, brams = total(map(area, [unit, Fifo(1, unit.simd * layer.input_bits, _FIFO), *feed]))
        return max(unit.cycles, cycles), luts + _LUTS_A_BRAM * brams

    fitting = (
        next((unit for unit in row if unit.cycles <= cycles), row[-1]) for row in _units(layer)
    )
    unit = min(fitting, key=rank)
    if not layer.windowed:
        return Fold(pe=unit.pe, simd=unit.simd, fifo=_FIFO)
    serial = Window(layer, layer.channels)
    # A serial window waits while a row's worth is read, so it needs cycles to spare.
    parallel = not serial.buildable or (layer.pixels > 2 and 1.2 * serial.cycles > cycles)
    return Fold(pe=unit.pe, simd=unit.simd, parallel_window=parallel, fifo=0, window_fifo=_FIFO)


@lru_cache(maxsize=128)
def _units(layer: LayerShape) -> list[list[MatrixUnit]]:
    """The units that FINN can build, by PE and then by SIMD."""
    rows = [
        [
            MatrixUnit(layer, pe, simd)
            for simd in divisors(layer.depth)
            if synthesisable(layer, pe, simd)
        ]
        for pe in divisors(layer.outputs)
    ]
    if not any(rows):
        raise SettingError(f"FINN cannot fold the {layer.depth:,} inputs of {layer.name}")
    return [row for row in rows if row]


def _neighbours(layer: LayerShape, fold: Fold) -> Iterator[Fold]:
    """Units of about the same size in another shape, and other FIFOs and windows."""
    lanes = fold.pe * fold.simd
    units = [unit for row in _units(layer) for unit in row]
    sizes = sorted({unit.pe * unit.simd for unit in units})
    near = sizes[max(sizes.index(lanes) - 2, 0) : sizes.index(lanes) + 3]
    changes: list[Mapping[str, object]] = [{"fifo": 0 if fold.fifo else _FIFO}]
    if layer.windowed:
        narrow = next(simd for simd in divisors(layer.channels)[::-1] if fold.simd % simd == 0)
        changes += [
            {"parallel_window": not fold.parallel_window, "window_simd": None},
            {"window_simd": None if fold.window_simd else narrow},
            *({"window_fifo": depth} for depth in (0, _FIFO, 16 * _FIFO)),
        ]
    for size in near:
        shaped = [unit for unit in units if unit.pe * unit.simd == size]
        for unit in dict.fromkeys((shaped[0], shaped[len(shaped) // 2], shaped[-1])):
            changes.append({"pe": unit.pe, "simd": unit.simd})
    return (fold.model_copy(update=change) for change in changes)


def _front(points: list[DesignPoint]) -> list[DesignPoint]:
    front: list[DesignPoint] = []
    for point in sorted(points, key=lambda point: point[:3]):
        if not front or point.luts * _FRONT_SPACING < front[-1].luts:
            front.append(point)
    return front


def _too_large(design: Design, device: Capacity) -> SettingError:
    luts, brams = device.used(design.area)
    return SettingError(
        f"the network does not fit {device.board}: even fully folded it takes {luts:,.0f} of "
        f"{device.luts:,} LUTs and {brams:,.0f} of {device.brams:,} block RAMs"
    )
