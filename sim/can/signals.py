"""Where a signal lies in a payload. A payload is one little-endian integer here."""

import math
import struct
from dataclasses import dataclass

_LARGEST_RAW = 2.0**63 - 1024
_LARGEST_FLOAT32 = 3.4e38


@dataclass(frozen=True)
class Pattern:
    """Some bits of a payload, and their values."""

    mask: int = 0
    bits: int = 0

    def __or__(self, other: "Pattern") -> "Pattern":
        return Pattern(self.mask | other.mask, other.onto(self.bits))

    def onto(self, payload: int) -> int:
        return payload & ~self.mask | self.bits


@dataclass(frozen=True)
class Signal:
    name: str
    start: int
    """As in a DBC: the lowest bit, or the highest of a big-endian signal."""
    width: int
    big_endian: bool = False
    signed: bool = False
    is_float: bool = False
    scale: float = 1.0
    offset: float = 0.0
    minimum: float | None = None
    maximum: float | None = None
    unit: str | None = None
    pages: tuple[Pattern, ...] = (Pattern(),)
    """The multiplexer values under which a frame holds it."""

    @property
    def positions(self) -> list[int]:
        """The payload bit of each of its bits, lowest first."""
        if not self.big_endian:
            return list(range(self.start, self.start + self.width))
        highest = self.start ^ 7  # Counted in the order of the wire, such a signal is contiguous.
        return [bit ^ 7 for bit in reversed(range(highest, highest + self.width))]

    @property
    def raw_range(self) -> tuple[float, float]:
        """What its bits can hold."""
        if self.is_float:
            largest = _LARGEST_FLOAT32 if self.width == 32 else float("inf")
            return -largest, largest
        low = -(2.0 ** (self.width - 1)) if self.signed else 0.0
        return low, min(low + 2.0**self.width - 1, _LARGEST_RAW)

    @property
    def declared_raw_range(self) -> tuple[float, float]:
        """What its bits can hold and its database allows. [0|1] is an editor's default."""
        low, high = self.raw_range
        if self.minimum is None or self.maximum is None:
            return low, high
        least, most = sorted((self.to_raw(self.minimum), self.to_raw(self.maximum)))
        least, most = max(low, least), min(high, most)
        unset = {self.minimum, self.maximum} == {0, 1}
        return (least, most) if least < most and not unset else (low, high)

    @property
    def quantity_raw_range(self) -> tuple[float, float]:
        """The declared range, unless it is only what some number of bits can count.

        Editors write such a range for a new signal, and leave it when the signal is widened or
        scaled: opendbc has speeds with [0|1], [0|7] and [0|255].
        """
        ends = self.minimum or 0, self.maximum or 0
        raw_ends = self.to_raw(ends[0]), self.to_raw(ends[1])
        if all(map(_is_binary_limit, ends)) or all(map(_is_binary_limit, raw_ends)):
            return self.raw_range
        return self.declared_raw_range

    def to_raw(self, value: float) -> float:
        raw = (value - self.offset) / self.scale
        return raw if self.is_float else round(raw, 0)

    def pattern(self, raw: float) -> Pattern:
        if self.is_float:
            raw = int.from_bytes(struct.pack(">f" if self.width == 32 else ">d", raw))
        positions = self.positions
        bits = sum((int(raw) >> bit & 1) << place for bit, place in enumerate(positions))
        return Pattern(sum(1 << place for place in positions), bits)


def _is_binary_limit(end: float) -> bool:
    """Whether it is, apart from its sign, one less than a power of two, or such a power from 8."""
    size = abs(end)
    return math.frexp(size + 1)[0] == 0.5 or (size >= 8 and math.frexp(size)[0] == 0.5)
