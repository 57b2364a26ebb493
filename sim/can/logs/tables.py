"""Logs whose columns are found by their names in a header."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from foundation.errors import InputError
from sim.can.frames import BIT_RATE_SWITCH, ERROR_FRAME, EXTENDED, FD, REMOTE, Frames
from sim.can.logs.fields import Column, Mask, Rows
from sim.can.logs.headers import cells_of, refuse_whole_times
from sim.can.logs.source import LogFile, Parsed
from sim.can.logs.splitting import split_cells

_BUS_COLUMNS = ("bus", "buschannel", "canbus", "channel", "chn", "interface", "iface")
_FLAG_COLUMNS = {
    **dict.fromkeys(("ide", "ext", "isextended", "isextendedid", "extended"), EXTENDED),
    **dict.fromkeys(("rtr", "remote", "isremote", "isremoteframe"), REMOTE),
    **dict.fromkeys(("error", "iserror", "iserrorframe"), ERROR_FRAME),
    **dict.fromkeys(("fd", "isfd", "canfd", "edl", "fdf"), FD),
    **dict.fromkeys(("brs", "bitrateswitch"), BIT_RATE_SWITCH),
}


@dataclass(frozen=True)
class CsvTable:
    log_file: LogFile
    line: int
    separator: str
    names: list[str]
    """In lower case, with only letters and digits."""

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def column(self, rows: Rows, name: str) -> Column:
        if name not in self.names:
            raise InputError(f"the header lacks the column {name}", self.log_file.path, self.line)
        if self.names.count(name) > 1:
            raise InputError(f"two columns are named {name}", self.log_file.path, self.line)
        return rows.column(self.names.index(name))

    def parse(self, parse_rows: Callable[[Rows], Parsed]) -> Iterator[Parsed]:
        """Parse the rows below the header. Joined files repeat the header, which is left out."""
        split = split_cells(self.separator)
        heading = split(self.log_file.head_lines[self.line - 1].encode() + b"\n", self.line)
        named = next(index for index, name in enumerate(self.names) if name)
        width = len(self.names)

        def parse_body(rows: Rows) -> Parsed:
            rows.require(
                rows.count <= width,
                lambda row: f"the row has {rows.count[row]} cells, but the header has {width}",
            )
            return parse_rows(rows[rows.column(named).word != heading.column(named).word])

        above = self.log_file.head_lines[: self.line - 1]
        self.log_file.passed_over["lines above the header"] += sum(map(bool, above))
        return self.log_file.parse(split, parse_body, self.line, stateless=True)

    def frames(self, parse_rows: Callable[[Rows], Frames]) -> Iterator[Frames]:
        """Parse a data set's table, unless its further columns say that the frames are others."""
        self.log_file.refuse_other_time_unit(self.line - 1)
        if "timestamp" in self:
            time = self.names.index("timestamp")
            refuse_whole_times(self.log_file, self.line, self.separator, time)
        body = cells_of(self.log_file.head_lines[self.line :], self.separator)
        first = dict(zip(self.names, next(filter(any, body), []), strict=False))

        def parse_checked(rows: Rows) -> Frames:
            frames = parse_rows(rows)
            for name in self.names:
                if name in _FLAG_COLUMNS:
                    marked = self.column(rows, name).among("1", "1.0", "true", "yes")
                    unread = marked & (frames.flags & _FLAG_COLUMNS[name] == 0)
                    self._refuse(rows, unread, f"marks a kind of frame under {name}")
                elif name in _BUS_COLUMNS:
                    other = ~self.column(rows, name).among(first.get(name, ""))
                    self._refuse(rows, other, f"names a second bus under {name}")
            return frames

        return self.parse(parse_checked)

    def _refuse(self, rows: Rows, unread: Mask, what: str) -> None:
        if unread.any():
            raise InputError(
                f"the row {what}, a column that is not read; leave such rows out, or save the "
                "log as candump, ASC or BLF",
                self.log_file.path,
                int(rows.line[np.argmax(unread)]),
            )


def find_table(log_file: LogFile, *required: str) -> CsvTable | None:
    header = log_file.find_header(*required)
    return CsvTable(log_file, header.line, header.separator, header.names) if header else None
