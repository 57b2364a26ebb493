"""DTU's can-train-and-test: `timestamp,arbitration_id,data_field,attack`."""

from collections.abc import Iterator

from sim.can.frames import Frames
from sim.can.logs.building import LogFormat, fd_if_long, hex_id, make_frames
from sim.can.logs.fields import Rows
from sim.can.logs.labels import YES_OR_NO
from sim.can.logs.source import LogFile
from sim.can.logs.tables import CsvTable, find_table


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    table = find_table(log_file, "datafield") or find_table(log_file, "arbitrationid", "attack")
    if table and "dlc" in table and "datafield" not in table:
        return None
    return table.frames(lambda rows: _parse(rows, table)) if table else None


def _parse(rows: Rows, table: CsvTable) -> Frames:
    time_ns = table.column(rows, "timestamp").time_ns()
    can_id, flags = hex_id(table.column(rows, "arbitrationid"))
    data, length = table.column(rows, "datafield").payload()
    frames = make_frames(time_ns, can_id, flags | fd_if_long(rows, length), length, data)
    if "attack" in table:
        frames.label[:] = table.column(rows, "attack").choice("attack flag", YES_OR_NO)
    return frames


FORMAT = LogFormat("can-train-and-test", "can-train-and-test CSV", _open)
