"""HCRL's Attack & Defense Challenge 2020: `Timestamp,Arbitration_ID,DLC,Data,Class,SubClass`.

The attack-free files have no SubClass.
"""

from collections.abc import Iterator

import numpy as np

from sim.can.frames import Frames, Label
from sim.can.logs.building import LogFormat, fd_if_long, hex_id, make_frames
from sim.can.logs.fields import Rows, wrong_length
from sim.can.logs.labels import LABEL_WORDS
from sim.can.logs.source import LogFile
from sim.can.logs.tables import CsvTable, find_table


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    table = find_table(log_file, "timestamp", "arbitrationid", "dlc", "data")
    table = table or find_table(log_file, "arbitrationid", "subclass")
    # python-can's own CSV has these four names too, but its data is Base64.
    if table is None or "extended" in table:
        return None
    return table.frames(lambda rows: _parse(rows, table))


def _parse(rows: Rows, table: CsvTable) -> Frames:
    time_ns = table.column(rows, "timestamp").time_ns()
    can_id, flags = hex_id(table.column(rows, "arbitrationid"))
    length = table.column(rows, "dlc").number("length", 64)
    data, found = table.column(rows, "data").payload()
    rows.require(found == length, lambda row: wrong_length(length[row], found[row]))
    frames = make_frames(time_ns, can_id, flags | fd_if_long(rows, length), length, data)
    label = frames.label
    if "class" in table:
        label[:] = table.column(rows, "class").choice("class", LABEL_WORDS)
    if "subclass" in table:
        kind = table.column(rows, "subclass").choice(
            "subclass", {"": Label.UNLABELLED, **LABEL_WORDS}
        )
        given = kind != Label.UNLABELLED
        agree = (kind == Label.NORMAL) == (label == Label.NORMAL)
        rows.require(
            agree | ~given | (label == Label.UNLABELLED), "the class contradicts the subclass"
        )
        np.copyto(label, kind, where=given)
    return frames


FORMAT = LogFormat("attack-defense", "Attack & Defense 2020 CSV", _open)
