"""VeReMi's CSV, or any subset of its columns, in blocks."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import polars as pl

from foundation.errors import InputError
from foundation.streams import DataFile, Header, count_bytes, map_ahead, plain_name
from sim.beacons.veremi.class_names import LABEL_COLUMNS, expected_labels, label_of
from sim.beacons.veremi.columns import (
    EXTRAS,
    IDENTITIES,
    LARGEST_MEASURE,
    MEASURES,
    OWN_STATE,
    TRUTHS,
)

_BLOCK_BYTES = 1 << 23
_CLASSES = ("sender_class", "label")


def truth_file_of(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix('.gz')}.truth.csv")


def read_messages(path: Path, extras: bool) -> Iterator[pl.DataFrame]:
    measures = MEASURES | EXTRAS if extras else MEASURES
    return _Table(path, "sendTime", {**IDENTITIES, "type": "type"}, measures).blocks()


def read_truth(path: Path, extras: bool) -> Iterator[pl.DataFrame]:
    return _Table(path, "messageID", {"messageID": "message_id"}, TRUTHS if extras else {}).blocks()


class _Table:
    def __init__(
        self, path: Path, key: str, whole: Mapping[str, str], measures: Mapping[str, str]
    ) -> None:
        """`whole` and `measures` give our names for the columns to read, where they are present."""
        self._file = DataFile(path)
        self._header = header = self._find_header(key)
        for name in [name for name in LABEL_COLUMNS if name in header.names][:1]:
            # VeReMi's own column holds the sender's class. Any other is taken as the message's.
            whole = {**whole, name: "sender_class" if name == "class" else "label"}
        self._their_names = {ours: theirs for theirs, ours in {**whole, **measures}.items()}
        self._places: dict[str, int] = {}
        for ours, theirs in self._their_names.items():
            if header.names.count(plain_name(theirs)) > 1:
                raise InputError(f"two columns are named {theirs}", path, header.line)
            if plain_name(theirs) in header.names:
                self._places[ours] = header.names.index(plain_name(theirs))
        self._places = dict(sorted(self._places.items(), key=lambda item: item[1]))
        self._types = {
            name: pl.Int64() if name in whole.values() else pl.Float64() for name in self._places
        }
        self._labels = [name for name in _CLASSES if name in self._places]
        self._decimal_comma = header.separator != "," and not self._file.find(
            re.compile(r".*\d\.\d")
        )

    def _find_header(self, key: str) -> Header:
        if header := self._file.find_header(plain_name(key)):
            return header
        if not self._file.head.strip():
            raise InputError("is empty", self._file.path)
        raise InputError(f"is not VeReMi data: no header has the column {key}", self._file.path)

    def blocks(self) -> Iterator[pl.DataFrame]:
        return map_ahead(self._parse, self._file.blocks(_BLOCK_BYTES, self._header.line))

    def _parse(self, block: tuple[bytes, int]) -> pl.DataFrame:
        table = self._parse_regular(block[0])
        if table is None:
            table = self._parse_carefully(*block)
        if "type" in table.columns:
            return table.filter(pl.col("type") != OWN_STATE).drop("type")
        return table

    def _sound(self, name: str) -> pl.Expr:
        column = pl.col(name)
        if self._types[name].is_integer():
            return column.is_not_null()
        return (column.abs() < LARGEST_MEASURE).fill_null(False)

    def _read_labels(self, table: pl.DataFrame) -> pl.DataFrame:
        """Turn their text into numbers, or into null where it is not understood."""
        for name in self._labels:
            cells = table[name].fill_null("")
            labels = {cell: label_of(cell, self._their_names[name]) for cell in cells.unique()}
            table = table.with_columns(cells.replace_strict(labels, return_dtype=pl.Int64))
        return table

    def _parse_regular(self, lines: bytes) -> pl.DataFrame | None:
        """The fast way, which gives None for anything but full rows of sound numbers."""
        width = len(self._header.names)
        schema: dict[str, pl.DataType] = {f"_{place}": pl.String() for place in range(width)}
        schema |= {f"_{place}": self._types[name] for name, place in self._places.items()}
        schema |= {f"_{self._places[name]}": pl.String() for name in self._labels}
        with suppress(pl.exceptions.PolarsError):
            table = (
                pl.scan_csv(
                    lines,
                    has_header=False,
                    separator=self._header.separator,
                    schema=schema,
                    decimal_comma=self._decimal_comma,
                )
                .select(**{name: f"_{place}" for name, place in self._places.items()})
                .collect()
                .pipe(self._read_labels)
            )
            full = count_bytes(lines, self._header.separator) == len(table) * (width - 1)
            if full and all(table.select(self._sound(name).all() for name in self._types).row(0)):
                return table
        return None

    def _parse_carefully(self, lines: bytes, first_line: int) -> pl.DataFrame:
        """Allows padding, empty rows and repeated headers, and names the line of any damage."""
        numbers, rows = self._split(lines, first_line)
        text = pl.DataFrame(rows, dict.fromkeys(self._places, pl.String), orient="row")
        plain = pl.all().str.replace(",", ".") if self._decimal_comma else pl.all()
        table = text.select(plain.str.replace(r"^(-?\d+)\.0*$", "$1"))
        table = self._read_labels(table).cast(pl.Schema(self._types), strict=False)
        sound = table.select(map(self._sound, self._types))
        good = sound.select(pl.all_horizontal(pl.all())).to_series()
        if "type" in table.columns:
            good |= table["type"].eq_missing(OWN_STATE)
        for row in (~good).arg_true()[:1]:
            name = next(name for name in self._types if not sound[row, name])
            raise InputError(self._complaint(name, text[row, name]), self._file.path, numbers[row])
        return table

    def _complaint(self, name: str, cell: str) -> str:
        if not cell:
            return f"{self._their_names[name]} is missing"
        expected = (
            "a whole number" if self._types[name].is_integer() else "a number between -9e9 and 9e9"
        )
        if name in _CLASSES:
            expected = f"{expected_labels(self._their_names[name])}; correct or rename the column"
        return f"{self._their_names[name]} is {cell[:40]!r}, not {expected}"

    def _split(self, lines: bytes, first_line: int) -> tuple[list[int], list[list[str]]]:
        names = self._header.names
        named = max(place for place, name in enumerate(names) if name) + 1
        reader = csv.reader(
            lines.decode(errors="replace").split("\n"),
            delimiter=self._header.separator,
            skipinitialspace=True,
        )
        numbers, rows = [], []
        try:
            for cells in reader:
                if not "".join(cells).strip():
                    continue
                if len(cells) < named or "".join(cells[len(names) :]).strip():
                    raise csv.Error(f"the row has {len(cells)} cells, but the header has {named}")
                if plain_name(cells[named - 1]) != names[named - 1]:
                    numbers.append(first_line + reader.line_num - 1)
                    rows.append([cells[place].strip() for place in self._places.values()])
        except csv.Error as error:
            raise InputError(
                str(error), self._file.path, first_line + reader.line_num - 1
            ) from None
        return numbers, rows
