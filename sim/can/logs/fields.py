"""Text as rows of fields, parsed a column at a time.

Everything here is a few NumPy passes over a block of lines. That reads millions of rows a second
and, unlike a compiled kernel, costs a small file nothing at start-up.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]

MARGIN = 256
"""Spare bytes around a block, so that a read of fixed width never leaves it."""

_BAD = 0x80
_EVERY_BYTE = 0x0101010101010101
_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_LAST_BYTES = ~_FIRST_BYTES[::-1]
_POWERS = 10 ** np.arange(19)
_LATEST_NS = 9 * 10**18


class DamagedRows(Exception):
    """Rows that failed one check. `cause(i)` words it for the i-th of `lines`."""

    def __init__(self, lines: Integers, cause: Callable[[int], str]) -> None:
        self.lines = lines
        self.cause = cause


@dataclass(frozen=True)
class TextBlock:
    """Some bytes, and where each of their fields starts and ends."""

    raw: bytes
    start: Integers
    end: Integers

    def at(self, positions: Integers, kind: DTypeLike) -> NDArray[Any]:
        """The values of NumPy type `kind` that begin at these byte positions."""
        size = len(self.raw) - np.dtype(kind).itemsize + 1
        return np.ndarray(size, kind, self.raw, strides=(1,))[positions]


@dataclass(frozen=True)
class Rows:
    block: TextBlock
    first: Integers
    """The index in the block of each row's first field."""
    count: Integers
    line: Integers

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: Mask) -> "Rows":
        if chosen.all():
            return self
        return Rows(self.block, self.first[chosen], self.count[chosen], self.line[chosen])

    def column(self, index: int | Integers) -> "Column":
        """Each row's field number `index`; empty where the row is too short."""
        field = self.first + index
        start = self.block.start.take(field, mode="clip")
        end = self.block.end.take(field, mode="clip")
        return Column(self, start, np.where(index < self.count, end, start))

    def require(self, good: Mask, cause: str | Callable[[int], str]) -> None:
        """Raise DamagedRows unless every row is `good`. A callable gets the row's index."""
        if not good.all():
            bad = np.flatnonzero(~good)
            raise DamagedRows(
                self.line[bad], lambda i: cause if isinstance(cause, str) else cause(bad[i])
            )

    def byte_fields(
        self, index: int | Integers, length: Integers, base: int = 16
    ) -> NDArray[np.uint8]:
        """Payloads written as one field a byte, from field number `index` on."""
        present = np.maximum(self.count - index, 0)
        self.require(present >= length, lambda row: wrong_length(length[row], present[row]))
        start = self.block.start.take(self.first + index, mode="clip")
        end = self.block.end.take(self.first + index + length - 1, mode="clip")
        data, regular = _hex_bytes(self.block, start, length, 3, payload_width(length))
        regular &= (end - start == 3 * length - 1) & (base == 16)
        if (other := ~regular & (length > 0)).any():
            # Decimal, spaced more widely, or a spreadsheet has dropped leading zeros.
            first, count = (self.first + index)[other], length[other]
            rows = Rows(self.block, first, count, self.line[other])
            for place in range(count.max()):
                column = rows.column(place)
                values, valid = column.try_number(base)
                column.require((place >= count) | valid & (values < 256), "data byte", "a byte")
                data[other, place] = values
        return data


@dataclass(frozen=True)
class Column:
    """One field, or part of one, from each row."""

    rows: Rows
    start: Integers
    end: Integers

    @cached_property
    def size(self) -> Integers:
        return self.end - self.start

    @cached_property
    def word(self) -> NDArray[np.uint64]:
        """The first eight bytes in lower case, as one number."""
        raw = self.rows.block.at(self.start, "<u8") & _FIRST_BYTES.take(self.size, mode="clip")
        return np.frombuffer(raw.tobytes().lower(), "<u8")

    def text(self, row: int) -> str:
        return self.rows.block.raw[self.start[row] : self.end[row]].decode(errors="replace")

    def trimmed(self, left: Any = 0, right: Any = 0) -> "Column":
        """Without so many bytes at each end."""
        start = np.minimum(self.start + left, self.end)
        return replace(self, start=start, end=np.maximum(self.end - right, start))

    def starts_with(self, prefix: str) -> Mask:
        return np.asarray(self.word & _FIRST_BYTES[len(prefix)] == _as_word(prefix))

    def ends_with(self, letter: str) -> Mask:
        last = self.rows.block.at(self.end - 1, "u1")
        return np.asarray((last | 0x20 == ord(letter) | 0x20) & (self.size > 0))

    def among(self, *words: str) -> Mask:
        """Whether the field is one of `words`, going by eight letters of either case."""
        return np.asarray(np.logical_or.reduce([self.word == _as_word(word) for word in words]))

    def cut(self, mark: bytes) -> tuple["Column", "Column", Mask]:
        """What comes before and after `mark`, and whether there is one; of several, any."""
        text = np.frombuffer(self.rows.block.raw, np.uint8)
        # Usually the mark is as far from the start in every row as in the first.
        offset = self.text(0).encode().find(mark) if len(self.start) else 0
        place = self.start + offset
        if not (offset >= 0 and (text.take(place, mode="clip") == ord(mark)).all()):
            places = np.flatnonzero(text == ord(mark))
            place = np.append(places, len(text))[np.searchsorted(places, self.start)]
        before = replace(self, end=np.minimum(place, self.end))
        return before, replace(self, start=np.minimum(place + 1, self.end)), place < self.end

    def require(self, good: Mask, what: str, expected: str) -> None:
        def cause(row: int) -> str:
            text = self.text(row)
            return (
                f"the {what} {text[:40]!r} is not {expected}" if text else f"the {what} is missing"
            )

        self.rows.require(good, cause)

    def try_number(self, base: int = 10) -> tuple[Integers, Mask]:
        """The values, and which of them are valid."""
        values, valid = _digits(self.rows.block, self.start, self.end, base)
        return values, valid & (self.size > 0)

    def number(self, what: str, most: int, base: int = 10, least: int = 0) -> Integers:
        values, valid = self.try_number(base)
        if base == 10 and not valid.all():
            # pandas writes 8 as 8.0 in a column that once had gaps.
            point_zero = self.trimmed(left=np.maximum(self.size - 2, 0)).among(".0", ",0")
            values, valid = self.trimmed(right=2 * point_zero).try_number()
        limits = (
            f"hexadecimal, up to {most:X}" if base == 16 else f"a number from {least} to {most}"
        )
        self.require(valid & (values >= least) & (values <= most), what, limits)
        return values

    def choice(self, what: str, meanings: Mapping[str, int]) -> NDArray[np.uint8]:
        """What each field stands for. Its first eight letters decide, in either case."""
        values = np.zeros(len(self.start), np.uint8)
        known = np.zeros(len(self.start), np.bool_)
        for word, meaning in meanings.items():
            found = self.among(word)
            values[found] = meaning
            known |= found
            if known.all():
                break
        self.require(known, what, f"one of {', '.join(filter(None, meanings))}")
        return values

    def time_ns(self, decimals: int = 9) -> Integers:
        """Exact times, from a unit that is 10**decimals nanoseconds."""
        block = self.rows.block
        whole, fraction, _ = self.cut(b".")
        if not fraction.size.any():
            whole, fraction, _ = self.cut(b",")
        units, valid = whole.try_number()
        kept = np.minimum(fraction.size, decimals)
        parts, valid_parts = _digits(block, fraction.start, fraction.start + kept, 10)
        valid &= valid_parts & (units < _LATEST_NS // 10**decimals)
        if (fraction.size > decimals).any():
            valid &= _digits(block, fraction.start + kept, fraction.end, 10)[1]
        times = units * 10**decimals + parts * _POWERS[decimals - kept]
        for row in np.flatnonzero(~valid).tolist():
            if (time := _unusual_time(self.text(row), decimals)) is not None:
                times[row], valid[row] = time, True
        unit = "seconds" if decimals == 9 else "milliseconds"
        self.require(valid, "time", f"a number of {unit}, written in full")
        return np.asarray(times)

    def payload(self) -> tuple[NDArray[np.uint8], Integers]:
        """The bytes, and how many, of fields such as `0A1B2C` or `0A 1B 2C`."""
        block = self.rows.block
        spaced = (block.at(self.start + 2, "u1") == ord(" ")) & (self.size > 2)
        length = np.where(spaced, (self.size + 1) // 3, self.size // 2)
        good = (self.size == np.where(spaced, 3 * length - 1, 2 * length)) & (length <= 64)
        length = np.minimum(length, 64)
        data, valid = _hex_bytes(block, self.start, length * ~spaced, 2, payload_width(length))
        good &= valid
        if spaced.any():
            more, valid = _hex_bytes(block, self.start, length * spaced, 3, data.shape[1])
            gaps = _window(block, self.start, 3 * data.shape[1])[:, 2::3] != ord(" ")
            gaps &= _leading(np.maximum(length * spaced - 1, 0), data.shape[1])
            good &= valid & ~_any_in_row(gaps)
            data |= more
        self.require(good, "data", "up to 64 bytes of two hexadecimal digits each")
        return data, length


def payload_width(length: NDArray[Any]) -> int:
    return 64 if length.max(initial=0) > 8 else 8


def wrong_length(stated: int, found: int) -> str:
    return f"the length is {stated}, but the row has {found} data bytes"


def _as_word(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(text.lower().encode()[:8], "little"))


@cache
def _digit_values(base: int) -> bytes:
    digits = "0123456789abcdef"[:base]
    return bytes(
        digits.index(letter) if (letter := chr(byte).lower()) in digits else _BAD
        for byte in range(256)
    )


@cache
def _hex_pairs() -> NDArray[np.uint16]:
    """The byte that two letters spell, or over 255."""
    digits = np.frombuffer(_digit_values(16), np.uint8).astype(np.uint16)
    digits[digits == _BAD] = 256
    return (digits[:, None] + 16 * digits).ravel()


def _window(block: TextBlock, start: Integers, width: int) -> NDArray[np.uint8]:
    return block.at(start, f"V{width}").view(np.uint8).reshape(-1, width)


def _leading(count: Integers, width: int) -> Mask:
    """Rows whose first `count` places are true."""
    return np.tri(width + 1, width, -1, np.bool_).take(count, axis=0)


def _any_in_row(mask: Mask) -> Mask:
    return np.asarray(mask.view(np.uint64).any(axis=1))


def _hex_bytes(
    block: TextBlock, start: Integers, length: Integers, step: int, width: int
) -> tuple[NDArray[np.uint8], Mask]:
    """Bytes whose two digits come every `step` letters, and which rows have only such."""
    letters = _window(block, start, step * width).reshape(-1, step)
    values = _hex_pairs().take(letters[:, :2].view("<u2")).reshape(-1, width)
    values *= _leading(length, width)
    return values.astype(np.uint8), ~_any_in_row(values > 255)


def _digits(block: TextBlock, start: Integers, end: Integers, base: int) -> tuple[Integers, Mask]:
    """Numbers of up to 15 digits, eight digits at a time in one word. Empty is a valid 0."""
    size = end - start
    word = np.frombuffer(block.at(end - 8, "<u8").tobytes().translate(_digit_values(base)), "<u8")
    word = word & _LAST_BYTES.take(size, mode="clip")
    valid = word & (_BAD * _EVERY_BYTE) == 0
    word = (word * base + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * base**2 + (word >> 16)) & 0x0000FFFF0000FFFF
    values = ((word * base**4 + (word >> 32)) & 0xFFFFFFFF).astype(np.int64)
    if size.max(initial=0) > 8:
        high, valid_high = _digits(block, np.clip(start, end - 16, end - 8), end - 8, base)
        return high * base**8 + values, valid & valid_high & (size < 16)
    return values, valid


def _unusual_time(text: str, decimals: int) -> int | None:
    """Signs and exponents, unless a spreadsheet has cut the time to something like 1.48E+09."""
    try:
        number = Decimal(text.replace(",", "."))
        if not number.is_finite() or int(number.as_tuple().exponent) > 0 or "_" in text:
            return None
    except InvalidOperation:
        return None
    time = int(number.scaleb(decimals))
    return time if abs(time) < _LATEST_NS else None
