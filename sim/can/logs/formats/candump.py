"""The log of can-utils' `candump -l`, which ROAD uses too: `(time) interface ID#data`."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from sim.can.frames import (
    BIT_RATE_SWITCH,
    ERROR_FRAME,
    ERROR_PASSIVE,
    EXTENDED,
    FD,
    REMOTE,
    Frames,
)
from sim.can.logs.building import (
    LARGEST_ID,
    BusNumbers,
    LogFormat,
    Writer,
    check_lengths,
    make_frames,
    refuse,
    refuse_impossible,
)
from sim.can.logs.fields import Column, Integers, Rows
from sim.can.logs.printing import digits, lines, only, payload, seconds
from sim.can.logs.source import LogFile
from sim.can.logs.splitting import split_words

_ROW = re.compile(r"\s*\(\S+\)\s+\S+\s+[\da-f]+#", re.I)
_ERROR_BIT = 0x20000000
# Linux's classes of error. python-can takes a frame without CAN_ERR_BUSERROR for data.
_PROTOCOL_ERROR, _NO_ACKNOWLEDGEMENT, _BUS_ERROR = 0x08, 0x20, 0x80
_FD_BIT_RATE_SWITCH, _FD_ERROR_PASSIVE = 1, 2


def interface_buses(names: Column, numbers: BusNumbers) -> NDArray[np.uint8]:
    endings = names.trimmed(left=np.maximum(names.size - 8, 0)).word
    return numbers.assign(names.word * 31 + endings, names.text)


def bracketed_time(column: Column) -> Integers:
    column.require(column.starts_with("(") & column.ends_with(")"), "time", "in brackets")
    return column.trimmed(1, 1).time_ns()


def socketcan_id(column: Column) -> tuple[Integers, Integers]:
    """IDs and flags. An error frame's ID is its class of error."""
    can_id = column.number("ID", _ERROR_BIT | LARGEST_ID, 16)
    error = can_id >= _ERROR_BIT
    return can_id & LARGEST_ID, np.where(error, ERROR_FRAME, EXTENDED * (column.size > 3))


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    if not log_file.find(_ROW):
        return None
    numbers = BusNumbers(log_file)
    return log_file.parse(
        split_words, lambda rows: _parse(rows, numbers), log_file.skip_titles(_ROW)
    )


def _parse(rows: Rows, numbers: BusNumbers) -> Frames:
    time_ns = bracketed_time(rows.column(0))
    name, body, found = rows.column(2).cut(b"#")
    rows.column(2).require(found, "frame", "of the form ID#data")
    if (rows.count > 3).any():
        direction = rows.column(3)
        direction.require(direction.among("", "r", "t") & (rows.count <= 4), "ending", "R or T")
    rows.require(name.size <= 8, "CAN XL frames, and IDs of over 8 digits, are not supported")
    can_id, flags = socketcan_id(name)

    fd, remote = body.starts_with("#"), body.starts_with("r")
    if fd.any():
        bits, valid = body.trimmed(1, body.size - 2).try_number(16)
        body.require(valid | ~fd, "CAN FD frame", "of the form ID##<flags><data>")
        flags |= fd * (
            FD
            | BIT_RATE_SWITCH * (bits & _FD_BIT_RATE_SWITCH > 0)
            | ERROR_PASSIVE * (bits & _FD_ERROR_PASSIVE > 0)
        )
    # A classic frame's length code of 9 to 15 follows its 8 bytes, as in `_C`.
    body = body.trimmed(2 * fd + remote, 2 * body.trimmed(right=1).ends_with("_"))
    data, length = body.trimmed(left=body.size * remote).payload()
    if remote.any():
        requested, valid = body.try_number()
        body.require(~remote | (body.size == 0) | valid & (requested <= 8), "length", "0 to 8")
        length = np.where(remote, requested, length)
    flags |= REMOTE * remote
    check_lengths(rows, length, flags)
    bus = interface_buses(rows.column(1), numbers)
    return make_frames(time_ns, can_id, flags, length, data, bus)


def _write(file: IO[bytes], chunks: Iterable[Frames]) -> None:
    for frames in chunks:
        refuse(frames.time_ns < 0, "has a negative time")
        refuse_impossible(frames)
        error = frames.flags & ERROR_FRAME > 0
        bare_error = error & (frames.can_id == 0) & (frames.length == 0)
        flags = frames.flags * ~error
        fd_bits = _FD_BIT_RATE_SWITCH * (flags & BIT_RATE_SWITCH > 0)
        fd_bits |= _FD_ERROR_PASSIVE * (flags & ERROR_PASSIVE > 0)
        on_the_wire = (frames.can_id == 0) | (
            frames.can_id & (_PROTOCOL_ERROR | _NO_ACKNOWLEDGEMENT) > 0
        )
        can_id = frames.can_id | error * (_ERROR_BIT | _BUS_ERROR * on_the_wire)
        file.write(
            lines(
                "(",
                seconds(frames.time_ns),
                ") can",
                digits(frames.bus),
                " ",
                digits(can_id, np.where(flags & EXTENDED, 8, 3), 16),
                "#",
                only(flags & FD, "#", digits(fd_bits)),
                only(flags & REMOTE, "R", digits(frames.length, 0)),
                payload(frames),
                only(bare_error, "00" * 8),
            )
        )


FORMAT = LogFormat("candump", "candump log", _open, Writer(".log", _write))
