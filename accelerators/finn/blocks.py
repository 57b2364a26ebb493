"""FINN's stream blocks, each as timing rules between the beats at its ports.

A word is one beat's worth of channels. Widths are in bits.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from accelerators.finn.timing import FREE, Rule
from accelerators.shapes import LayerShape

IN, OUT, INNER = range(3)
"""The streams that a block's rules name. `INNER` has one event for each output beat."""


@dataclass(frozen=True)
class StreamBlock(ABC):
    kind: ClassVar[str]
    first_output: ClassVar[int] = 0
    """The earliest cycle after reset, which matters only if it needs no input."""

    @property
    @abstractmethod
    def beats(self) -> tuple[int, int]:
        """Input and output beats an image."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Of the output."""

    @abstractmethod
    def rules(self) -> list[Rule]: ...

    @property
    def cycles(self) -> int:
        """Spent working on an image."""
        return max(self.beats)

    def _rule(
        self,
        stream: int,
        source: int,
        after: NDArray[np.integer] | int,
        delay: int,
        only: NDArray[np.integer] | slice | int = slice(None),
    ) -> Rule:
        beats = np.full(self.beats[stream != IN], FREE, dtype=np.int32)
        beats[only] = after
        return Rule(stream, source, beats, delay)


@dataclass(frozen=True)
class Fifo(StreamBlock):
    kind = "FIFO"
    smallest: ClassVar[int] = 5
    """FINN's shift register has at least four stages, and an output register."""

    words: int
    bits: int
    depth: int

    @property
    def beats(self) -> tuple[int, int]:
        return self.words, self.words

    @property
    def width(self) -> int:
        return self.bits

    @property
    def in_block_ram(self) -> bool:
        return self.depth > 257 and self.bits > 4

    @property
    def delay(self) -> int:
        return 3 if self.in_block_ram else 2

    def rules(self) -> list[Rule]:
        beat = np.arange(self.words)
        return [
            self._rule(OUT, IN, beat, self.delay),
            self._rule(IN, OUT, beat - max(self.depth, self.smallest), 1),
        ]


@dataclass(frozen=True)
class Tap(Fifo):
    """One output of the broadcaster. Taps share their input, so the slowest holds back all."""

    kind = "broadcaster"
    smallest = 2

    @property
    def delay(self) -> int:
        return 1


@dataclass(frozen=True)
class Converter(StreamBlock):
    """Holds one input and one output word, and takes input while it has no more than the latter."""

    kind = "width converter"
    words: int
    bits: int
    out_bits: int

    @property
    def beats(self) -> tuple[int, int]:
        return self.words, self.words * self.bits // self.out_bits

    @property
    def width(self) -> int:
        return self.out_bits

    def rules(self) -> list[Rule]:
        taken, given = (np.arange(count) for count in self.beats)
        return [
            self._rule(OUT, IN, ((given + 1) * self.out_bits - 1) // self.bits, 1),
            self._rule(IN, OUT, (taken * self.bits - 1) // self.out_bits - 1, 1),
        ]


@dataclass(frozen=True)
class _OverImage(StreamBlock):
    layer: LayerShape
    simd: int

    @property
    def words(self) -> int:
        """A pixel."""
        return self.layer.channels // self.simd

    @property
    def padded(self) -> tuple[int, int]:
        return self.layer.height + 2 * self.layer.padding, self.layer.width + 2 * self.layer.padding

    @property
    def width(self) -> int:
        return self.simd * self.layer.input_bits

    def _words(self) -> NDArray[np.int64]:
        """The padded image's beats by row, column and word."""
        rows, columns = self.padded
        return np.arange(rows * columns * self.words).reshape(rows, columns, self.words)


@dataclass(frozen=True)
class Padding(_OverImage):
    """An output register and a one-word skid buffer. It sends the border without being asked."""

    kind = "padding"
    first_output = 1

    @property
    def beats(self) -> tuple[int, int]:
        rows, columns = self.padded
        return self.layer.height * self.layer.width * self.words, rows * columns * self.words

    def rules(self) -> list[Rule]:
        inside = slice(self.layer.padding, -self.layer.padding)
        passed = self._words()[inside, inside].ravel()
        previous = np.concatenate([passed[-1:] - self.beats[OUT], passed[:-1]])
        return [
            self._rule(OUT, IN, np.arange(len(passed)), 1, only=passed),
            self._rule(IN, OUT, previous - 1, 1),
        ]


@dataclass(frozen=True)
class Window(_OverImage):
    """The sliding window that replays a cyclic buffer, a word a cycle."""

    kind = "sliding window"

    @property
    def beats(self) -> tuple[int, int]:
        rows, columns = self.padded
        return rows * columns * self.words, self.layer.pixels * self.layer.taps * self.words

    @property
    def span(self) -> int:
        """Words from a window's first to its last."""
        return ((self.layer.kernel - 1) * self.padded[1] + self.layer.kernel) * self.words

    @property
    def depth(self) -> int:
        """Words buffered: a window, and part of what a stride skips."""
        skipped, taps = self.layer.stride - 1, self.layer.taps
        ahead = max(0, skipped - taps) + max(0, skipped * self.padded[1] - taps)
        return self.span + ahead * self.words

    @property
    def buildable(self) -> bool:
        """FINN refuses a window whose step to the next row is longer than its buffer."""
        layer = self.layer
        step = (layer.stride * self.padded[1] - (layer.out_width - 1) * layer.stride) * self.words
        return self._counted_rightly() and layer.kernel > 1 and step - self.span + 1 <= self.depth

    def rules(self) -> list[Rule]:
        windows = self._windows()
        fetched = windows.ravel()
        # A word may be overwritten once both the next fetch and the next window lie beyond it.
        next_window = np.append(windows[1:, 0], windows[-1, -1]).repeat(windows.shape[1])
        needed = np.minimum(fetched[1:], next_window[:-1])
        late = np.arange(self.depth, self.beats[IN])
        freeing = np.searchsorted(needed, late - self.depth, side="right")
        return [
            self._rule(OUT, IN, fetched, 2),
            self._rule(IN, OUT, freeing - 1, 1, only=late),
            self._rule(IN, IN, fetched[freeing], 2, only=late),
            self._rule(IN, OUT, -1, 1, only=0),
        ]

    def _counted_rightly(self) -> bool:
        """FINN 1.6.1 miscounts the rows or columns left over when they are half the image."""
        layer = self.layer
        sides = zip(self.padded, (layer.out_height, layer.out_width), strict=True)
        return all(2 * (layer.kernel + (count - 1) * layer.stride) > side for side, count in sides)

    def _windows(self) -> NDArray[np.int64]:
        words, size, stride = self._words(), self.layer.kernel, self.layer.stride
        corners = words[::stride, ::stride, 0][: self.layer.out_height, : self.layer.out_width]
        return corners.reshape(-1, 1) + words[:size, :size].ravel()


@dataclass(frozen=True)
class ParallelWindow(Window):
    """The sliding window that shifts pixels through line buffers and sends a window a beat."""

    kind = "parallel window"

    @property
    def beats(self) -> tuple[int, int]:
        return super().beats[IN], self.layer.pixels

    @property
    def width(self) -> int:
        return super().width * self.layer.taps

    @property
    def depth(self) -> int:
        return self.span + 1

    @property
    def buildable(self) -> bool:
        return self._counted_rightly() and self.words == 1 and self.layer.pixels > 2

    def rules(self) -> list[Rule]:
        last = self._windows()[:, -1]
        shifting = last[last + 1 < self.beats[IN]] + 1
        return [
            self._rule(OUT, IN, last, 1),
            self._rule(IN, OUT, np.arange(len(shifting)), 0, only=shifting),
            self._rule(IN, OUT, -1, 1, only=0),
        ]


@dataclass(frozen=True)
class MatrixUnit(StreamBlock):
    """`pe` dot products at a time, `simd` terms a cycle. It reads a vector once and replays it.

    FINN builds it by high-level synthesis, so `stages` and `restart` are estimates.
    """

    kind = "matrix unit"
    layer: LayerShape
    pe: int
    simd: int

    @property
    def words(self) -> int:
        """An input vector."""
        return self.layer.depth // self.simd

    @property
    def passes(self) -> int:
        """Over each vector."""
        return self.layer.outputs // self.pe

    @property
    def beats(self) -> tuple[int, int]:
        return self.layer.pixels * self.words, self.layer.pixels * self.passes

    @property
    def cycles(self) -> int:
        return self.layer.pixels * self.passes * self.words

    @property
    def sum_bits(self) -> int:
        layer = self.layer
        largest = layer.depth * ((1 << layer.weight_bits) - 1) * ((1 << layer.input_bits) - 1)
        return largest.bit_length()

    @property
    def width(self) -> int:
        return self.pe * (self.layer.output_bits or self.sum_bits)

    @property
    def stages(self) -> int:
        """Cycles from a pass's last term to its result: two, and two adder levels a cycle."""
        return 2 + ((self.simd - 1).bit_length() + 1) // 2

    @property
    def restart(self) -> int:
        """Idle cycles between images, while the loop drains and starts again."""
        return self.stages + 3

    @property
    def in_flight(self) -> int:
        """Results that the pipeline and its output register slice can hold."""
        return self.stages // self.words + 2

    def rules(self) -> list[Rule]:
        result = np.arange(self.beats[OUT])
        first_pass = result[:: self.passes]
        first_word = np.arange(0, self.beats[IN], self.words)
        last_word = first_word + self.words - 1
        return [
            self._rule(IN, INNER, first_pass - 1, 1, only=first_word),
            self._rule(IN, INNER, -1, 1 + self.restart, only=0),
            self._rule(IN, OUT, first_pass - self.in_flight, 1, only=last_word),
            self._rule(INNER, IN, last_word, 0, only=first_pass),
            self._rule(INNER, INNER, result - 1, self.words),
            self._rule(INNER, OUT, result - self.in_flight, 1),
            self._rule(OUT, INNER, result, self.stages),
        ]
