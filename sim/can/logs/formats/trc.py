"""PEAK's TRC, versions 1.0 to 3.0, without CAN XL.

A letter names each column: N number, O offset in ms, T type, B bus, I ID, d direction,
L length code, l length, D data.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from foundation.errors import InputError
from foundation.units import MICROSECOND
from sim.can.frames import BIT_RATE_SWITCH, ERROR_FRAME, ERROR_PASSIVE, FD, REMOTE, Frames
from sim.can.logs.building import (
    FD_LENGTHS,
    LogFormat,
    channel_bus,
    check_lengths,
    hex_id,
    in_file_order,
    make_frames,
)
from sim.can.logs.fields import Column, Integers, Rows, wrong_length
from sim.can.logs.source import LogFile
from sim.can.logs.splitting import split_words

_VERSION = re.compile(r";\$FILEVERSION=([\d.]+)", re.I)
_START = re.compile(r";\$STARTTIME=(\d{1,5}(?:[.,]\d+)?)\s*$", re.I)
_COLUMNS = re.compile(r";\$COLUMNS=([\w, ]+)", re.I)
_FIRST_VERSION_ROW = re.compile(r"\s*\d+\)\s+\d+\s+[\da-f]{4,8}\s+\d\b", re.I)
_FIXED_COLUMNS = {"1.0": "NOILD", "1.1": "NOTILD", "1.2": "NOBTILD", "1.3": "NOBTIRLD"}
_EVENT = 255
_TYPES = {
    "DT": 0,
    "Rx": 0,
    "Tx": 0,
    "FD": FD,
    "FB": FD | BIT_RATE_SWITCH,
    "FE": FD | ERROR_PASSIVE,
    "BI": FD | BIT_RATE_SWITCH | ERROR_PASSIVE,
    "RR": REMOTE,
    **dict.fromkeys(("ER", "Error"), ERROR_FRAME),
    **dict.fromkeys(("ST", "EC", "EV", "PE", "OF", "EN", "Warng"), _EVENT),
}


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    stated = log_file.find(_VERSION)
    if not (stated or log_file.find(_FIRST_VERSION_ROW)):
        return None
    listed = log_file.find(_COLUMNS)
    fixed = _FIXED_COLUMNS.get(stated[1] if stated else "1.0", "")
    columns = re.sub("[, ]", "", listed[1]) if listed else fixed
    if not (set("OID") <= set(columns) and "l" in columns.lower()):
        raise InputError("needs a $COLUMNS line that has O, I, D, and L or l", log_file.path)
    skip = log_file.head_lines.index(stated.string) if stated else 0
    return log_file.parse(split_words, _Reader(log_file, columns).parse, skip)


class _Reader:
    def __init__(self, log_file: LogFile, columns: str) -> None:
        self._log_file = log_file
        self._columns = columns
        self._start_ns = 0
        if start := log_file.find(_START):
            moment = datetime(1899, 12, 30) + timedelta(float(start[1].replace(",", ".")))
            since_1970 = moment - datetime(1970, 1, 1)
            self._start_ns = since_1970 // timedelta(microseconds=1) * MICROSECOND

    def parse(self, rows: Rows) -> Frames:
        rows = rows[~rows.column(0).starts_with(";")]
        time_ns = self._start_ns + self._column(rows, "O").time_ns(decimals=6)
        if "T" in self._columns:
            kind = self._column(rows, "T").choice("type", _TYPES)
        else:
            kind = (_EVENT * self._column(rows, "I").among("ffffffff")).astype(np.uint8)
        error = kind == ERROR_FRAME
        message = ~error & (kind != _EVENT)
        errors = make_frames(time_ns[error], 0, ERROR_FRAME, 0, bus=self._bus(rows[error]))
        frames = in_file_order(
            (rows.line[message], self._messages(rows[message], time_ns[message], kind[message])),
            (rows.line[error], errors),
        )
        self._log_file.passed_over["events that are not CAN frames"] += len(rows) - len(frames)
        return frames

    def _messages(self, rows: Rows, time_ns: Integers, kind: np.ndarray) -> Frames:
        can_id, flags = hex_id(self._column(rows, "I"))
        flags |= kind | REMOTE * self._column(rows, "D").among("rtr")
        if "l" in self._columns:
            length = self._column(rows, "l").number("length", 64)
        else:
            code = self._column(rows, "L").number("length code", 15)
            length = np.where(flags & FD, FD_LENGTHS[code], np.minimum(code, 8))
        check_lengths(rows, length, flags)
        first_byte, remote = self._columns.index("D"), flags & REMOTE > 0
        found = rows.count - first_byte
        rows.require(remote | (found == length), lambda row: wrong_length(length[row], found[row]))
        data = rows.byte_fields(first_byte, length * ~remote)
        return make_frames(time_ns, can_id, flags, length, data, self._bus(rows))

    def _bus(self, rows: Rows) -> Integers | int:
        return channel_bus(self._column(rows, "B")) if "B" in self._columns else 0

    def _column(self, rows: Rows, letter: str) -> Column:
        return rows.column(self._columns.index(letter))


FORMAT = LogFormat("trc", "PEAK TRC", _open)
