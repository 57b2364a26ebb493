"""HCRL's Car-Hacking and Survival Analysis: `time,ID,length,byte,…,flag`, with no header.

The flag, R for a real frame and T for an injected one, follows the last byte wherever that is.
Survival Analysis's attack-free files have no flag, and some hold all the bytes in one cell.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO

import numpy as np
from numpy.typing import NDArray

from sim.can.frames import ERROR_FRAME, EXTENDED, FD, REMOTE, Frames, Label
from sim.can.logs import printing
from sim.can.logs.building import (
    LogFormat,
    Writer,
    fd_if_long,
    hex_id,
    in_file_order,
    make_frames,
    refuse,
    refuse_impossible,
)
from sim.can.logs.fields import Integers, Rows, wrong_length
from sim.can.logs.headers import refuse_other_header, refuse_whole_times
from sim.can.logs.source import LogFile
from sim.can.logs.splitting import split_cells

_ROW = re.compile(
    r"""[ "]* -?\d+(?:[.,]\d+)?(?:e[-+]?\d+)? [ "]*([,;\t|])[ "]* (?:0x)?[\da-f]{1,8} [ "]*\1[ "]*
    \d\d?(?:[.,]0)?? [ "]* (?:$|\1[ "]*(?:[\da-f]{1,2}\b|[rt]\b|\1|$))""",
    re.I | re.X,
)
# pandas' numbered header, `0,1,2,3,…`, looks like a row.
_FIRST_ROW = re.compile(rf"(?!\W*0\W+1\W+2\W+3\W+4\W+5\b){_ROW.pattern}", _ROW.flags)
_COLUMNS = (
    (
        "the time in seconds",
        re.compile(r"(abs|unix|epoch)?(t|ts|time|timestamp)(epoch|unix)?(in)?(s|secs?|seconds)?"),
    ),
    (
        "the ID in hexadecimal",
        re.compile(r"(can|arb|arbitration|frame|msg|message|a)?(id|identifier)(hex)?"),
    ),
    ("the length", re.compile(r"dlc|(data)?(len|length|size)(code)?")),
    (
        "the bytes in hexadecimal and any R or T for real or injected",
        re.compile(
            r"(d|b|db|data|(data)?bytes?|datafield|payload)\d*(hex)?"
            r"|flag|label|class|attack|target|rt|unnamed\d+"
        ),
    ),
)
_FLAGGED = re.compile(r".*[,;\t|][ \"]*[rt]\W*$", re.I)
_FLAGS = {"R": Label.NORMAL, "T": Label.INJECTED}
_FIRST_BYTE = 3


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    if not (row := log_file.find(_ROW)):
        return None
    opening = [line for line in log_file.head_lines if _ROW.match(line)]
    flagged = 2 * sum(bool(_FLAGGED.match(line)) for line in opening) >= len(opening)
    above = log_file.skip_titles(_FIRST_ROW)
    refuse_other_header(log_file, above, row[1], _COLUMNS)
    refuse_whole_times(log_file, above, row[1], 0)
    return log_file.parse(
        split_cells(row[1]), lambda rows: _parse(rows, flagged), above, stateless=True
    )


def _parse(rows: Rows, flagged: bool) -> Frames:
    time_ns = rows.column(0).time_ns()
    can_id, flags = hex_id(rows.column(1))
    length = rows.column(2).number("length", 64)
    flags |= fd_if_long(rows, length)
    frames = make_frames(time_ns, can_id, flags, length)
    if flagged:
        frames.label[:] = rows.column(rows.count - 1).choice("flag at the end of the row", _FLAGS)
        rows = Rows(rows.block, rows.first, rows.count - 1, rows.line)
    in_one_cell = (rows.count == _FIRST_BYTE + 1) & (length > 1)
    parts = []
    for chosen, read_bytes in ((~in_one_cell, _byte_cells), (in_one_cell, _one_cell)):
        if chosen.any():
            part = frames if chosen.all() else frames[chosen]
            data = read_bytes(rows[chosen], length[chosen])
            parts.append((rows.line[chosen], replace(part, data=data)))
    return in_file_order(*parts)


def _byte_cells(rows: Rows, length: Integers) -> NDArray[np.uint8]:
    # Some copies keep the flag in the last column, with empty cells before it.
    found = rows.count - _FIRST_BYTE
    while (padded := (found > length) & (rows.column(_FIRST_BYTE + found - 1).size == 0)).any():
        found = found - padded
    rows.require(found == length, lambda row: wrong_length(length[row], found[row]))
    return rows.byte_fields(_FIRST_BYTE, length)


def _one_cell(rows: Rows, length: Integers) -> NDArray[np.uint8]:
    data, found = rows.column(_FIRST_BYTE).payload()
    rows.require(found == length, lambda row: wrong_length(length[row], found[row]))
    return data


def _write(file: IO[bytes], chunks: Iterable[Frames]) -> None:
    first = None
    for frames in chunks:
        first = first or frames[:1]
        labelled = frames.label != Label.UNLABELLED
        refuse(frames.flags & ERROR_FRAME, "is an error frame")
        refuse(frames.flags & REMOTE, "is a remote frame")
        refuse(frames.flags & FD, "is a CAN FD frame")
        refuse_impossible(frames)
        refuse(frames.bus != first.bus, "is on a second bus")
        refuse(
            labelled != (first.label != Label.UNLABELLED), "mixes labelled and unlabelled frames"
        )
        id_digits = np.where(frames.flags & EXTENDED, 8, 4)
        file.write(
            printing.lines(
                printing.seconds(frames.time_ns),
                ",",
                printing.digits(frames.can_id, id_digits, 16, printing.LOWER),
                ",",
                printing.digits(frames.length),
                printing.payload(frames, ",", printing.LOWER),
                printing.only(frames.label == Label.NORMAL, ",R"),
                printing.only(labelled & (frames.label != Label.NORMAL), ",T"),
            )
        )


FORMAT = LogFormat("car-hacking", "Car-Hacking CSV", _open, Writer(".csv", _write, "attack or not"))
