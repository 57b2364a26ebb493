"""HCRL's OTIDS, and Car-Hacking's attack-free file: `Timestamp: 0.1 ID: 0316 000 DLC: 8 05 …`.

The three digits after the ID are 100 for a remote frame. The files hold no labels.
"""

import re
from collections.abc import Iterator

from sim.can.frames import REMOTE, Frames
from sim.can.logs.building import LogFormat, hex_id, make_frames
from sim.can.logs.fields import Rows, wrong_length
from sim.can.logs.source import LogFile
from sim.can.logs.splitting import split_words

_ROW = re.compile(r"\s*Timestamp:\s+\S+\s+ID:", re.I)
_CAPTIONS = {0: "Timestamp:", 2: "ID:", 5: "DLC:"}
_FIRST_BYTE = 7


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    if not log_file.find(_ROW):
        return None
    return log_file.parse(split_words, _parse, log_file.skip_titles(_ROW), stateless=True)


def _parse(rows: Rows) -> Frames:
    for index, caption in _CAPTIONS.items():
        column = rows.column(index)
        column.require(column.among(caption), f"word number {index + 1}", repr(caption))
    time_ns = rows.column(1).time_ns()
    can_id, flags = hex_id(rows.column(3))
    remote = rows.column(4).choice("frame type", {"000": 0, "100": REMOTE})
    length = rows.column(6).number("length", 8)
    found = rows.count - _FIRST_BYTE
    rows.require(
        (found == length) | (remote > 0) & (found == 0),
        lambda row: wrong_length(length[row], found[row]),
    )
    data = rows.byte_fields(_FIRST_BYTE, length * (remote == 0))
    return make_frames(time_ns, can_id, flags | remote, length, data)


FORMAT = LogFormat("otids", "OTIDS text", _open)
