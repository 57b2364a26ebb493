"""Vector's ASC: one event a line, of which CAN, CAN FD and error frames are read.

Times are the file's own, counted from the start of the measurement. The header's date is local
time in an unknown zone, so a file written here states its calendar origin in a comment too.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO

import numpy as np

from foundation.units import SECOND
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
    FD_LENGTHS,
    LARGEST_ID,
    LARGEST_SHORT_ID,
    LogFormat,
    Writer,
    channel_bus,
    check_lengths,
    clock_origin,
    in_file_order,
    make_frames,
    refuse,
)
from sim.can.logs.fields import Column, Integers, Mask, Rows
from sim.can.logs.printing import beside, digits, lines, only, payload, seconds
from sim.can.logs.source import LogFile
from sim.can.logs.splitting import split_words
from sim.can.settings import LARGEST_STANDARD_ID

_BASE = re.compile(r"\s*base\s+(hex|dec)\b(\s+timestamps\s+relative)?", re.I)
_FRAME = re.compile(r"\s*\d+\.\d+\s+(\d+\s+\w+\s+[RT]x\s+[dr]\b|CANFD\s+\d+\s+[RT]x)", re.I)
_ORIGIN = re.compile(r"// Unix time at the start: (\d{1,10}) s")
_HEADINGS = ("date", "base", "internal", "no", "begin", "end")
_LONGEST_HEXLIKE_NAME = 6
"""More digits are a 29-bit ID that lacks its `x`."""
_FLAG_REMOTE, _FLAG_FD, _FLAG_BIT_RATE_SWITCH, _FLAG_ERROR_PASSIVE = 0x10, 0x1000, 0x2000, 0x4000


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    settings = log_file.find(_BASE)
    first = settings or log_file.find(_FRAME)
    if first is None:
        return None
    origin = log_file.find(_ORIGIN)
    reader = _Reader(
        log_file,
        base=10 if settings and settings[1].lower() == "dec" else 16,
        relative=bool(settings and settings[2]),
        origin_ns=int(origin[1]) * SECOND if origin else 0,
    )
    skip = log_file.head_lines.index(settings.string) if settings else log_file.skip_titles(_FRAME)
    return log_file.parse(split_words, reader.parse, skip)


class _Reader:
    def __init__(self, log_file: LogFile, base: int, relative: bool, origin_ns: int) -> None:
        self._log_file = log_file
        self._base = base
        self._relative = relative
        self._origin_ns = origin_ns

    def parse(self, rows: Rows) -> Frames:
        opening = rows.column(0)
        rows = rows[~(opening.among(*_HEADINGS) | opening.starts_with("//"))]
        time_ns = rows.column(0).time_ns()
        if self._relative:
            time_ns = np.cumsum(time_ns)
        time_ns += self._origin_ns
        classic, fd, error, fd_error = self._sort(rows)

        frames = in_file_order(
            (rows.line[classic], self._classic(rows[classic], time_ns[classic])),
            (rows.line[fd], self._fd(rows[fd], time_ns[fd])),
            *(
                (rows.line[kind], _errors(rows[kind].column(at), time_ns[kind]))
                for kind, at in ((error, 1), (fd_error, 2))
            ),
        )
        if self._relative and len(rows):
            self._origin_ns = int(time_ns[-1])
        self._log_file.passed_over["events that are not CAN frames"] += len(rows) - len(frames)
        return frames

    def _sort(self, rows: Rows) -> tuple[Mask, Mask, Mask, Mask]:
        """Anything that partly looks like a frame is taken for one, so that its damage shows."""
        second, third, fourth, fifth = map(rows.column, range(1, 5))
        on_channel, in_fd_layout = second.try_number()[1], second.among("canfd")
        requested = fourth.among("txrq")
        directed = fourth.among("rx", "tx")
        rows.require(rows.count > 1, "the row has only a time")
        rows.require(~second.among("canxl"), "CAN XL frames are not supported")
        error = on_channel & third.among("errorframe") & ~(directed | requested)
        fd_error = in_fd_layout & fifth.among("errorframe")
        has_id = _without_x(third).try_number(16)[1] | (third.size == 0)
        classic = on_channel & (has_id | directed) | directed & fifth.among("d", "r")
        return (
            classic & ~requested & ~in_fd_layout,
            in_fd_layout & ~fd_error & ~requested,
            error,
            fd_error,
        )

    def _classic(self, rows: Rows, time_ns: Integers) -> Frames:
        """`time channel ID direction d length byte … [Length = … ID = …]`, or `r [length]`."""
        _check_direction(rows.column(3))
        flags = rows.column(4).choice("frame type", {"d": 0, "r": REMOTE}).astype(np.int64)
        remote = flags & REMOTE > 0
        code, stated = rows.column(5).try_number(self._base)
        length = np.minimum(code * stated, 8)
        # Older tools log CAN FD in this layout, with either the length code or the length.
        fd = (code > 8) & ~remote & self._is_byte(rows.column(6 + 8))
        rows.column(5).require(np.where(stated, (code < 16) | fd, remote), "length code", "0 to 15")
        length = np.where(fd, np.where(code < 16, FD_LENGTHS.take(code, mode="clip"), code), length)
        flags |= FD * fd
        check_lengths(rows, length, flags)
        data = rows.byte_fields(6, length * ~remote, self._base)
        after = rows.column(6 + length)
        numeric = after.trimmed(right=after.size - 1).try_number()[1]
        rows.require(
            remote | ~(self._is_byte(after) | numeric & (after.size > 0)),
            lambda row: f"the length is {length[row]}, but more data bytes or numbers follow",
        )
        can_id, extended = self._id(rows, rows.column(2), 5 + length * ~remote)
        bus = channel_bus(rows.column(1))
        return make_frames(time_ns, can_id, flags | extended, length, data, bus)

    def _fd(self, rows: Rows, time_ns: Integers) -> Frames:
        """`time CANFD channel direction ID [name] BRS ESI code length byte … ns bits flags …`."""
        _check_direction(rows.column(3))
        at = 5 + ~rows.column(5).among("0", "1")
        flags = rows.column(at).choice("BRS bit", {"0": 0, "1": BIT_RATE_SWITCH}).astype(np.int64)
        flags |= rows.column(at + 1).choice("ESI bit", {"0": 0, "1": ERROR_PASSIVE})
        code_column = rows.column(at + 2)
        code, valid = code_column.try_number(16)
        code = np.where(code_column.size == 2, code_column.try_number()[0], code)
        code_column.require(valid & (code < 16), "length code", "0 to F")
        length = rows.column(at + 3).number("length", 64)
        data = rows.byte_fields(at + 4, length, self._base)
        tail = at + 4 + length
        can_id, extended = self._id(rows, rows.column(4), tail)
        flags |= extended

        # A channel in FD mode logs its classic frames in this layout too.
        bits, stated = rows.column(tail + 2).try_number(16)
        stated &= ~rows.column(tail + 1).among("=")
        remote = (length == 0) & ((code > 0) | stated & (bits & _FLAG_REMOTE > 0))
        only_fd = (length > 8) | (flags & (BIT_RATE_SWITCH | ERROR_PASSIVE) > 0)
        fd = only_fd | ~stated | (bits == 0) | (bits & _FLAG_FD > 0)
        flags |= np.where(remote, REMOTE, FD * fd)
        rows.require(
            remote | (length == np.where(fd, FD_LENGTHS[code], np.minimum(code, 8))),
            lambda row: f"the length code {code[row]:X} does not stand for {length[row]} bytes",
        )
        length = np.where(remote, np.minimum(code, 8), length)
        check_lengths(rows, length, flags)
        return make_frames(time_ns, can_id, flags, length, data, channel_bus(rows.column(2)))

    def _is_byte(self, column: Column) -> Mask:
        return column.try_number(self._base)[1] & (column.size <= 3)

    def _id(self, rows: Rows, column: Column, tail: Integers) -> tuple[Integers, Integers]:
        """A log in symbolic mode has a name in `column`, which may look like hex, as `ACC` does.

        No name begins with a digit. For anything else, a decimal `ID = 291` among the fields
        from `tail` on decides.
        """
        can_id, valid = _without_x(column).try_number(self._base)
        extended = column.ends_with("x")
        first = rows.block.at(column.start, "u1")
        doubtful = ~valid | (first > ord("9"))
        if (place := _stated_id_place(rows, np.where(doubtful, tail, rows.count))).any():
            stated = rows.column(np.where(place, place, rows.count))
            decimal, named = _without_x(stated).try_number()
            same = valid & (can_id == decimal)
            extended = np.where(named, stated.ends_with("x") | extended & same, extended)
            can_id = np.where(named, decimal, can_id)
            valid, doubtful = valid | named, doubtful & ~named
        column.require(valid & (can_id <= LARGEST_ID), "ID", f"a CAN ID in base {self._base}")
        wide = (can_id > LARGEST_STANDARD_ID) & (can_id != LARGEST_SHORT_ID) & ~extended
        is_name = doubtful & wide & (column.size <= _LONGEST_HEXLIKE_NAME)
        if is_name.any() and not self._log_file.find(_ORIGIN):  # A file written here has no names.
            remedy = "if it is a message's name, export the log with numeric IDs"
            column.require(~is_name, "ID", f"one of 11 bits; {remedy}")
        return can_id, EXTENDED * extended


def _stated_id_place(rows: Rows, tail: Integers) -> Integers:
    """The field after `ID =`, or 0. It is nearly always the last, so the search starts there."""
    place, at = np.zeros(len(rows), np.int64), rows.count - 3
    while (sought := (place == 0) & (at >= tail)).any():
        found = sought & rows.column(at).among("id") & rows.column(at + 1).among("=")
        place, at = np.where(found, at + 2, place), at - 1
    return place


def _without_x(column: Column) -> Column:
    return column.trimmed(right=column.ends_with("x"))


def _check_direction(column: Column) -> None:
    column.require(column.among("rx", "tx"), "direction", "Rx or Tx")


def _errors(channel: Column, time_ns: Integers) -> Frames:
    return make_frames(time_ns, 0, ERROR_FRAME, 0, bus=channel_bus(channel))


def _write(file: IO[bytes], chunks: Iterable[Frames]) -> None:
    origin = None
    for frames in chunks:
        if origin is None:
            origin = clock_origin(frames)
            file.write(_header(origin).encode())
        refuse(frames.time_ns < origin, "is earlier than the start of the measurement")
        refuse(frames.flags & (FD | REMOTE) == FD | REMOTE, "is both a remote and a CAN FD frame")
        file.write(_lines(replace(frames, time_ns=frames.time_ns - origin)))
    file.write(b"End TriggerBlock\n")


def _header(origin_ns: int) -> str:
    weekday, month, day, time, year = (
        datetime.fromtimestamp(origin_ns // SECOND, UTC).ctime().split()
    )
    date = f"{weekday} {month} {day} {time}.000 {year}"
    return (
        f"date {date}\nbase hex  timestamps absolute\ninternal events logged\n"
        f"// Unix time at the start: {origin_ns // SECOND} s\n"
        f"Begin Triggerblock {date}\n   0.000000 Start of measurement\n"
    )


def _lines(frames: Frames) -> bytes:
    error = frames.flags & ERROR_FRAME > 0
    flags = frames.flags * ~error
    fd, remote = flags & FD > 0, flags & REMOTE > 0
    switch, passive = flags & BIT_RATE_SWITCH > 0, flags & ERROR_PASSIVE > 0
    channel = digits(frames.bus.astype(np.int64) + 1)
    can_id = beside(digits(frames.can_id, base=16), only(flags & EXTENDED, "x"))
    length = digits(frames.length)
    pieces = [
        only(error, channel, "  ErrorFrame"),
        only(~error & ~fd, channel, "  ", can_id, "  Rx   "),
        only(remote, "r ", length),
        only(~error & ~fd & ~remote, "d ", length),
    ]
    ending = []
    if fd.any():
        code = digits(np.searchsorted(FD_LENGTHS, frames.length), base=16)
        marks = beside(digits(switch), " ", digits(passive), " ", code, " ", length)
        pieces.append(only(fd, "CANFD ", channel, " Rx ", can_id, "  ", marks))
        bits = _FLAG_FD | _FLAG_BIT_RATE_SWITCH * switch | _FLAG_ERROR_PASSIVE * passive
        ending.append(only(fd, " 0 0 ", digits(bits, base=16), " 0 0 0 0 0"))
    data = only(~error, payload(frames, " "))
    return lines("   ", seconds(frames.time_ns), " ", *pieces, data, *ending)


FORMAT = LogFormat("asc", "Vector ASC", _open, Writer(".asc", _write))
