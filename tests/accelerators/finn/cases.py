"""The designs whose cycles were measured on FINN's RTL, and the form in which they are stored."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from accelerators.finn.blocks import Converter, Fifo, Padding, ParallelWindow, Window
from accelerators.finn.folding import Fold, divisors, read_folding
from accelerators.finn.pipeline import Design, Pipeline, sized_design
from accelerators.finn.timing import FREE, Rule
from accelerators.networks import read_network
from accelerators.shapes import LayerShape, Shapes

MEASURED = Path(__file__).with_name("rtl_cycles.json")
SEEDS = range(32)
KINDS = ("window", "parallel", "padding", "converter", "fifo")
NO_GAPS = ([0] * 64, [0] * 64)


@dataclass(frozen=True)
class Case:
    pipeline: Pipeline
    gaps: tuple = NO_GAPS
    """Cycles that the source, then the sinks, rest before beat k of an image, for k modulo 64."""
    images: int = 3
    idle: int = 0

    @property
    def streams(self):
        return [0, *(placed.streams[1] for placed in self.pipeline.blocks)]

    def modelled(self):
        stalls = []
        for stream, gaps in zip((0, self.streams[-1]), self.gaps, strict=True):
            beat = np.arange(self.pipeline.beats[stream], dtype=np.int32)
            rests = np.array(gaps)[beat % 64]
            for rest in set(gaps):
                stalls.append(
                    Rule(stream, stream, np.where(rests == rest, beat - 1, FREE), 1 + rest)
                )
        cycles = self.pipeline.run(self.images, self.idle, stalls)
        return [cycles[stream] for stream in self.streams]


def image_ends(case, cycles):
    """The cycle on which each image leaves each stream that no block reads."""
    read = {placed.streams[0] for placed in case.pipeline.blocks}
    outputs = (
        times for stream, times in zip(case.streams, cycles, strict=True) if stream not in read
    )
    return np.concatenate([times.reshape(case.images, -1)[:, -1] for times in outputs]) - case.idle


def summarise(case, cycles):
    """The images' ends, and a digest of the cycle of every beat on every stream."""
    digest = hashlib.sha256(np.concatenate(cycles).astype("<i8").tobytes()).hexdigest()[:12]
    return f"{' '.join(map(str, image_ends(case, cycles)))} {digest}"


def stored_cases():
    cases = {f"{kind} {seed}": block_case(kind, seed) for kind in KINDS for seed in SEEDS}
    cases |= {f"pipeline {seed}": whole_case(random_design(seed)) for seed in range(8)}
    for name in ("original", "ch-pruned", "sa-pruned"):
        shapes = read_network(name)
        cases[f"pipeline {name}"] = whole_case(sized_design(shapes, read_folding(name, shapes)))
    return cases


def whole_case(design):
    return Case(design.pipeline, idle=500)


def random_design(seed):
    """A small two-stage network, folded at random, with FIFOs shallow enough to push back."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return int(rng.choice(options))

    image = LayerShape("", 12, 14, 1, pick(1, 3), 1)
    first = image.then("first", pick(4, 6), 3, pick(1, 2), 1)
    second = first.then("second", pick(4, 6, 9), 3, 2, 1)
    third, head = second.then("third", 8, 3), second.then("head", 6, weight_bits=2)
    shapes = Shapes(
        (first, second),
        fine=(third, third.then("classes", 4, output_bits=0)),
        coarse=(head, head.then("alarm", 1)),
        unknown=(image.then("unknown", 1),) if seed % 2 else (),
    )
    folding = []
    for layer in shapes.layers:
        simds = [simd for simd in divisors(layer.depth) if 2 <= simd <= 36]
        fold = {"pe": pick(*divisors(layer.outputs)), "simd": pick(*simds), "fifo": pick(0, 2, 32)}
        if layer.windowed:
            fold["window_fifo"] = pick(0, 2, 32)
            fold["parallel_window"] = layer.pixels > 2 and bool(pick(0, 1))
            fold["window_simd"] = (
                None if fold["parallel_window"] else pick(*divisors(layer.channels))
            )
        folding.append(Fold(**fold))
    return Design(shapes, tuple(folding))


def block_case(kind, seed):
    rng = np.random.default_rng([KINDS.index(kind), seed])
    block = _block(kind, rng)
    pipeline = Pipeline(block.beats[0])
    pipeline.add(block, 0)
    # Neither end stalls, or one, or the other, or both.
    shares = rng.uniform(0.1, 0.8, (2, 1)) * [[seed & 1], [seed >> 1 & 1]]
    gaps = (rng.random((2, 64)) < shares) * rng.integers(1, rng.choice([3, 16]), (2, 64))
    return Case(pipeline, tuple(gaps.tolist()), idle=int(rng.integers(0, 30)))


def _block(kind, rng):
    def pick(*options):
        return int(rng.choice(options))

    if kind == "converter":
        bits, out_bits = rng.choice([1, 2, 3, 4, 6, 9, 12, 13, 27], 2, replace=False).tolist()
        return Converter(out_bits * pick(1, 2, 5), bits, out_bits)
    if kind == "fifo":
        return Fifo(pick(40, 150), pick(1, 8, 16), pick(2, 3, 5, 6, 16, 32, 33, 64, 100))
    while True:
        height, width = rng.integers(3, 15, 2).tolist()
        geometry = (pick(2, 3, 3, 4), pick(1, 2, 2, 3), pick(1, 2) if kind == "padding" else 0)
        layer = LayerShape(
            "", height, width, pick(1, 2, 3, 4, 6), 1, *geometry, input_bits=pick(1, 2)
        )
        simd = layer.channels if kind == "parallel" else pick(*divisors(layer.channels))
        if kind == "padding":
            return Padding(layer, simd)
        window = (ParallelWindow if kind == "parallel" else Window)(layer, simd)
        if layer.kernel <= min(height, width) and window.buildable:
            return window
