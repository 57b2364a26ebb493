"""What readers share: the contract of a format, and turning parsed columns into frames."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.units import SECOND
from sim.can import lengths
from sim.can.frames import ERROR_FRAME, EXTENDED, FD, REMOTE, Frames, Label
from sim.can.logs.fields import Column, Integers, Rows
from sim.can.logs.source import LogFile

_YEAR_1990_NS = 631_152_000 * SECOND

MOST_BUSES = 256
LARGEST_ID = 0x1FFFFFFF
LARGEST_SHORT_ID = 0xFFF
"""Past 11 bits, because ROAD has thousands of frames with the ID FFF."""

FD_LENGTHS = np.array(lengths.FD_LENGTHS)
"""Payload bytes by data length code."""


class Inexpressible(Exception):
    """A writer cannot hold frame `row` of the chunk that it last took."""

    def __init__(self, row: int, reason: str) -> None:
        self.row = row
        self.reason = reason


@dataclass(frozen=True)
class Writer:
    suffix: str
    write: Callable[[IO[bytes], Iterable[Frames]], None]
    """Takes chunks, none of them empty."""
    keeps: Literal["no labels", "attack or not", "labels"] = "no labels"
    may_be_gzipped: bool = True


@dataclass(frozen=True)
class LogFormat:
    name: str
    title: str
    open: Callable[[LogFile], Iterator[Frames] | None]
    """The frames in chunks, or None if the file's opening is not of this format."""
    writer: Writer | None = None


class BusNumbers:
    """Gives a bus the number that ends its name, or the lowest free one if that will not do."""

    def __init__(self, log_file: LogFile) -> None:
        self._log_file = log_file
        self._numbers: dict[str, int] = {}

    def assign(self, keys: NDArray[Any], name_of: Callable[[int], str]) -> NDArray[np.uint8]:
        """Rows with equal keys are on one bus. `name_of` takes a row's index."""
        if len(keys) and (keys == keys[0]).all():
            return np.full(len(keys), self._number(name_of(0)), np.uint8)
        _, rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
        numbers = {row: self._number(name_of(row)) for row in sorted(rows)}
        return np.array([numbers[row] for row in rows], np.uint8)[inverse]

    def _number(self, name: str) -> int:
        if name not in self._numbers:
            free = set(range(MOST_BUSES)) - set(self._numbers.values())
            if not free:
                raise InputError(f"has more than {MOST_BUSES} buses", self._log_file.path)
            ending = re.search(r"-?\d{1,9}$", name)
            self._numbers[name] = int(ending[0]) if ending and int(ending[0]) in free else min(free)
        return self._numbers[name]


def refuse(frames: NDArray[Any], reason: str) -> None:
    """Raise Inexpressible for the first frame whose value is not zero."""
    if frames.any():
        raise Inexpressible(int(np.flatnonzero(frames)[0]), reason)


def refuse_impossible(frames: Frames) -> None:
    """For text formats, in which these would be read back as other frames."""
    short = frames.flags & (EXTENDED | ERROR_FRAME) == 0
    refuse(short & (frames.can_id > LARGEST_SHORT_ID), "has a long ID but is not marked extended")
    refuse(frames.flags & (FD | REMOTE) == FD | REMOTE, "is both a remote and a CAN FD frame")


def make_frames(
    time_ns: Any,
    can_id: Any,
    flags: Any,
    length: Any,
    data: NDArray[np.uint8] | None = None,
    bus: Any = 0,
    label: Any = Label.UNLABELLED,
) -> Frames:
    """Frames from columns of any integer type. A single value fills its column."""
    frames = Frames.zeros(len(time_ns), 8 if data is None else data.shape[1])
    frames.time_ns[:] = time_ns
    frames.can_id[:] = can_id
    frames.flags[:] = flags
    frames.length[:] = length
    frames.data[:] = 0 if data is None else data
    frames.bus[:] = bus
    frames.label[:] = label
    return frames


def in_file_order(*parts: tuple[Integers, Frames]) -> Frames:
    """Merge frames that were parsed kind by kind. Each part comes with its places in the file."""
    filled = [frames for _, frames in parts if len(frames)]
    if len(filled) < 2:
        return filled[0] if filled else Frames.zeros(0)
    return Frames.join(filled)[np.argsort(np.concatenate([places for places, _ in parts]))]


def channel_bus(column: Column) -> Integers:
    """Vector and PEAK count their channels from 1."""
    return column.number("channel", MOST_BUSES, least=1) - 1


def clock_origin(frames: Frames) -> int:
    """The whole second at which a log of calendar times starts, or 0 for any other log."""
    earliest = int(frames.time_ns.min())
    return earliest // SECOND * SECOND if earliest >= _YEAR_1990_NS else 0


def hex_id(column: Column) -> tuple[Integers, Integers]:
    """IDs and their flags, in formats where only its width says that an ID has 29 bits."""
    column = column.trimmed(left=2 * column.starts_with("0x"))
    can_id = column.number("ID", LARGEST_ID, 16)
    return can_id, EXTENDED * ((column.size > 4) | (can_id > LARGEST_SHORT_ID))


def check_lengths(rows: Rows, length: Integers, flags: Any) -> None:
    if length.max(initial=0) > 8:
        rows.require(
            (length <= 8) | (flags & FD > 0) & np.isin(length, FD_LENGTHS),
            lambda row: f"this kind of frame cannot have {length[row]} data bytes",
        )


def fd_if_long(rows: Rows, length: Integers) -> Integers:
    """The flags, in formats where only its length says that a frame is CAN FD."""
    flags = FD * (length > 8)
    check_lengths(rows, length, flags)
    return flags
