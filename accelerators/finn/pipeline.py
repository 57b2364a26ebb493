"""A folded network as connected blocks, and what an image does in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from accelerators.finn import resources, timing
from accelerators.finn.blocks import (
    IN,
    OUT,
    Converter,
    Fifo,
    MatrixUnit,
    Padding,
    ParallelWindow,
    StreamBlock,
    Tap,
    Window,
)
from accelerators.finn.folding import Fold, Folding
from accelerators.finn.timing import MOST_BEATS, Rule
from accelerators.shapes import LayerShape, Shapes
from foundation.errors import SettingError

Cycles = list[NDArray[np.int64]]

_IDLE = 1_000_000
"""Cycles from reset to the image, in which padding blocks send what they can."""
_STREAMED_IMAGES = 5
_UNLIMITED = 2**28


class Placed(NamedTuple):
    block: StreamBlock
    streams: tuple[int, ...]
    """What the block's `IN`, `OUT` and `INNER` are in the pipeline."""
    layer: str = ""
    sized_by: str = ""
    """The key of `Fold` that holds a FIFO's depth."""

    def rules(self) -> list[Rule]:
        streams = self.streams
        return [
            Rule(streams[stream], streams[source], after, delay)
            for stream, source, after, delay in _rules(self.block)
        ]


class Activity(NamedTuple):
    """A block's part in one image, in cycles from the image's first beat."""

    placed: Placed
    start: int
    end: int
    starved: int
    """Ready for input, with none offered."""
    stalled: int
    """Offering output that was not taken."""


class Pipeline:
    """Blocks joined by streams. Stream 0 carries the image."""

    def __init__(self, beats: int) -> None:
        self.blocks: list[Placed] = []
        self.beats = [beats]

    def add(self, block: StreamBlock, source: int, layer: str = "", sized_by: str = "") -> int:
        """Connect `block` to the stream `source`, and return its output stream."""
        output, added = len(self.beats), 2 if isinstance(block, MatrixUnit) else 1
        self.blocks.append(Placed(block, (source, *range(output, output + added)), layer, sized_by))
        self.beats += [block.beats[OUT]] * added
        return output

    def run(self, images: int = 1, idle: int = _IDLE, stalls: Sequence[Rule] = ()) -> Cycles:
        """Offer images back to back, `idle` cycles after reset."""
        if sum(self.beats) > MOST_BEATS // _STREAMED_IMAGES:
            raise SettingError(
                f"this design moves {sum(self.beats):,} beats an image, "
                f"and at most {MOST_BEATS // _STREAMED_IMAGES:,} can be simulated"
            )
        earliest = [idle] + [0] * (len(self.beats) - 1)
        for placed in self.blocks:
            earliest[placed.streams[OUT]] = placed.block.first_output
        rules = [rule for placed in self.blocks for rule in placed.rules()]
        return timing.solve(self.beats, earliest, [*rules, *stalls], images)


@dataclass(frozen=True)
class Design:
    """A network as FINN would build it. Times are in cycles, and computed on first use."""

    shapes: Shapes
    folding: Folding

    @cached_property
    def pipeline(self) -> Pipeline:
        folds = dict(zip(self.shapes.layers, self.folding, strict=True))
        first = self.shapes.trunk[0]
        width = _input_width(first, folds[first])
        pipeline = Pipeline(first.height * first.width * first.channels * first.input_bits // width)

        def extend(layers: Sequence[LayerShape], stream: int, width: int) -> tuple[int, int]:
            for layer in layers:
                for block, key in _layer_blocks(layer, folds[layer], pipeline.beats[stream], width):
                    stream, width = pipeline.add(block, stream, layer.name, key), block.width
            return stream, width

        def fork(stream: int, width: int, *branches: Sequence[LayerShape]) -> list[tuple[int, int]]:
            present, ends = [branch for branch in branches if branch], []
            for branch in present:
                tap = Tap(pipeline.beats[stream], width, 2)
                start = pipeline.add(tap, stream, branch[0].name) if len(present) > 1 else stream
                ends.append(extend(branch, start, width))
            return ends

        trunk, *_ = fork(0, width, self.shapes.trunk, self.shapes.unknown)
        fork(*trunk, self.shapes.coarse, self.shapes.fine)
        return pipeline

    @cached_property
    def area(self) -> resources.Area:
        return resources.total(resources.area(placed.block) for placed in self.pipeline.blocks)

    @cached_property
    def outputs(self) -> dict[str, int]:
        """The stream that leaves each layer."""
        return {placed.layer: placed.streams[OUT] for placed in self.pipeline.blocks}

    @cached_property
    def one_image(self) -> Cycles:
        return self.pipeline.run()

    @property
    def latency(self) -> int:
        """From the image's first beat to the last result, both included."""
        return self._finish(self.shapes.layers)

    @property
    def coarse_latency(self) -> int:
        """To a clean verdict, on which the fine stage is reset."""
        return self._finish(self.shapes.always)

    @cached_property
    def interval(self) -> int:
        """Between results when images follow back to back and every branch runs to its end."""
        cycles = self.pipeline.run(_STREAMED_IMAGES)
        ends = (cycles[out].reshape(_STREAMED_IMAGES, -1)[:, -1] for out in self.outputs.values())
        return max(int(end[-1] - end[-2]) for end in ends)

    @cached_property
    def activity(self) -> list[Activity]:
        return [_activity(placed, self.one_image) for placed in self.pipeline.blocks]

    def _finish(self, layers: Sequence[LayerShape]) -> int:
        last = max(self.one_image[self.outputs[layer.name]][-1] for layer in layers)
        return int(last - self.one_image[IN][0]) + 1


@lru_cache(maxsize=256)
def sized_design(shapes: Shapes, folding: Folding) -> Design:
    """With each open FIFO as deep as one image fills it, which is how FINN sizes them."""
    unlimited = Design(shapes, folding)
    folds = dict(zip((layer.name for layer in shapes.layers), folding, strict=True))
    for placed in unlimited.pipeline.blocks:
        if isinstance(placed.block, Fifo) and placed.block.depth == _UNLIMITED:
            entered, left = (unlimited.one_image[stream] for stream in placed.streams)
            held = np.arange(1, len(entered) + 1) - np.searchsorted(left, entered)
            depth = {placed.sized_by: max(int(held.max()), Fifo.smallest)}
            folds[placed.layer] = folds[placed.layer].model_copy(update=depth)
    return Design(shapes, tuple(folds.values()))


def _activity(placed: Placed, cycles: Cycles) -> Activity:
    ports = placed.streams[:2]
    taken, given = (cycles[stream] for stream in ports)
    wanted, offered = (timing.allowed(placed.rules(), stream, cycles) for stream in ports)
    start = max(int(taken[0]), _IDLE)
    return Activity(
        placed,
        start - _IDLE,
        int(given[-1]) + 1 - _IDLE,
        starved=int((taken - np.maximum(wanted, start)).clip(0).sum()),
        stalled=int((given - np.maximum(offered, start)).clip(0).sum()),
    )


def _window(layer: LayerShape, fold: Fold) -> Window:
    style = ParallelWindow if fold.parallel_window or layer.kernel == 1 else Window
    return style(layer, fold.window_simd or layer.channels)


def _input_width(layer: LayerShape, fold: Fold) -> int:
    return layer.input_bits * (
        (fold.window_simd or layer.channels) if layer.windowed else fold.simd
    )


def _layer_blocks(
    layer: LayerShape, fold: Fold, words: int, bits: int
) -> list[tuple[StreamBlock, str]]:
    """The blocks that take `words` words of `bits` through a layer, and each FIFO's key."""
    blocks: list[tuple[StreamBlock, str]] = []

    def arriving() -> tuple[int, int]:
        return (blocks[-1][0].beats[OUT], blocks[-1][0].width) if blocks else (words, bits)

    def convert(width: int) -> None:
        if arriving()[1] != width:
            blocks.append((Converter(*arriving(), width), ""))

    def buffer(key: str) -> None:
        if (depth := getattr(fold, key)) != 0:
            blocks.append((Fifo(*arriving(), depth or _UNLIMITED), key))

    convert(_input_width(layer, fold))
    buffer("fifo")
    if layer.windowed:
        window = _window(layer, fold)
        if not window.buildable:
            raise SettingError(
                f"FINN cannot build a {window.kind} for {layer.name}: a parallel one needs all "
                "channels at once and three windows or more, and either kind a shorter stride"
            )
        if layer.padding:
            blocks.append((Padding(layer, window.simd), ""))
        blocks.append((window, ""))
        convert(fold.simd * layer.input_bits)
        buffer("window_fifo")
    return [*blocks, (MatrixUnit(layer, fold.pe, fold.simd), "")]


@lru_cache(maxsize=128)
def _rules(block: StreamBlock) -> list[Rule]:
    return block.rules()
