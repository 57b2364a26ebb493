"""Processors that run one layer after another: the coarse stage, then the fine one if needed."""

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import NamedTuple

from accelerators.device import Cost, Estimate, Step
from accelerators.shapes import LayerShape, Shapes


class LayerTime(NamedTuple):
    time_ns: float
    load: float
    """The mean share of the processor in use."""
    figures: Mapping[str, int | str]


def in_sequence(
    shapes: Shapes, time: Callable[[LayerShape], LayerTime], cost: Callable[[float, float], Cost]
) -> Estimate:
    """`cost` prices a stage from its duration and its mean load."""
    times = [time(layer) for layer in shapes.layers]
    ends = list(accumulate(layer.time_ns for layer in times))
    work = list(accumulate(layer.time_ns * layer.load for layer in times))
    coarse, fine = (
        cost(ends[last], work[last] / ends[last] if ends[last] else 0)
        for last in (len(shapes.always) - 1, -1)
    )
    steps = (
        Step(layer.name, "", end - taken.time_ns, end, taken.figures)
        for layer, taken, end in zip(shapes.layers, times, ends, strict=True)
    )
    return Estimate(coarse, fine, tuple(steps))
