"""What `candump -ta` prints, saved to a file: `(time) interface ID [length] byte …`."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from foundation.errors import InputError
from sim.can.frames import BIT_RATE_SWITCH, ERROR_PASSIVE, FD, REMOTE, Frames
from sim.can.logs.building import BusNumbers, LogFormat, check_lengths, make_frames
from sim.can.logs.fields import Rows, wrong_length
from sim.can.logs.formats.candump import bracketed_time, interface_buses, socketcan_id
from sim.can.logs.source import LogFile
from sim.can.logs.splitting import split_words

_ROW = re.compile(r"\s*(\(\S+\))?\s*\S+\s+(?:[RT]X \S \S\s+)?[\da-f]{3,8}\s+\[\d+\]", re.I)
_TIME = re.compile(r"\s*\((\d+\.\d+)\)")


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    if not (row := log_file.find(_ROW)):
        return None
    if row[1] is None:
        raise InputError("has no times; record with `candump -l` or `candump -ta`", log_file.path)
    if _has_gaps_for_times(log_file):
        raise InputError(
            "has the gaps between frames for times, as `candump -td` prints them; record with "
            "`candump -l` or `candump -ta`",
            log_file.path,
        )
    numbers = BusNumbers(log_file)
    return log_file.parse(
        split_words, lambda rows: _parse(rows, numbers), log_file.skip_titles(_ROW)
    )


def _has_gaps_for_times(log_file: LogFile) -> bool:
    """Gaps are short, and fall about as often as they rise. Times seldom fall."""
    times = [float(time[1]) for line in log_file.head_lines if (time := _TIME.match(line))]
    falls = sum(later < earlier for earlier, later in pairwise(times))
    return 4 * falls > len(times) and median(times) < 1


def _parse(rows: Rows, numbers: BusNumbers) -> Frames:
    time_ns = bracketed_time(rows.column(0))
    # With -x, the direction and two marks for CAN FD come before the ID.
    marked = rows.column(2).among("rx", "tx")
    at = 2 + 3 * marked
    can_id, flags = socketcan_id(rows.column(at))
    bracketed = rows.column(at + 1)
    bracketed.require(bracketed.starts_with("[") & bracketed.ends_with("]"), "length", "in [ ]")
    length = bracketed.trimmed(1, 1).number("length", 64)
    remote = rows.column(at + 2).among("remote")
    flags |= REMOTE * remote | FD * (bracketed.size == len("[08]"))
    flags |= BIT_RATE_SWITCH * (marked & rows.column(3).among("b"))
    flags |= ERROR_PASSIVE * (marked & rows.column(4).among("e"))
    check_lengths(rows, length, flags)
    data = rows.byte_fields(at + 2, length * ~remote)
    after = rows.column(at + 2 + length)
    rows.require(
        remote | after.among("", "errorframe") | after.starts_with("'"),
        lambda row: wrong_length(length[row], (rows.count - at - 2)[row]),
    )
    bus = interface_buses(rows.column(1), numbers)
    return make_frames(time_ns, can_id, flags, length, data, bus)


FORMAT = LogFormat("candump-screen", "candump screen output", _open)
