"""Verdicts as CSV: `first_frame,last_frame,verdict`, with a log's frames counted from 0."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foundation.errors import InputError
from sim.can.frames import Label
from sim.can.logs.fields import Column, DamagedRows, Integers, Rows
from sim.can.logs.labels import LABEL_WORDS
from sim.can.logs.source import LogFile
from sim.can.logs.tables import CsvTable, find_table
from twins.can_ids.model import NORMAL

HEADER = b"first_frame,last_frame,verdict\n"

_LAST_FRAME = 10**14
_LONGEST_LATENCY_NS = 10**13
_MOST_WORDS = 100
_MEANINGS = {word.lower(): Label(label).name.lower() for word, label in LABEL_WORDS.items()}
_MEANINGS |= dict.fromkeys(("benign", "clean", "ok", "no", "none", "legitimate"), NORMAL)
_SCORE = re.compile(r"|-\d+(\.\d*)?|[-+]?\d*[.,]\d+(e[-+]?\d+)?|[-+]?\d+e[-+]?\d+|nan|null|n/?a")


@dataclass(frozen=True)
class VerdictFile:
    """Another detector's verdicts, in the order of their last frames."""

    path: Path
    verdicts: tuple[str, ...]
    line: Integers
    first: Integers
    last: Integers
    verdict: NDArray[np.uint8]
    latency_ns: Integers
    """From the last frame to the verdict; 0 unless the file has a `latency_us` column."""


def write_verdicts(
    file: IO[bytes],
    first: Integers,
    last: Integers,
    verdict: NDArray[np.uint8],
    names: Sequence[str],
) -> None:
    rows = pl.DataFrame([first, last, pl.Series(names).gather(verdict)], orient="col")
    rows.write_csv(file, include_header=False)


def read_verdicts(path: Path) -> VerdictFile:
    """A row is about `first_frame` to `last_frame`, or about one `frame`."""
    source = LogFile(path)
    table = find_table(source, "firstframe", "lastframe", "verdict")
    table = table or find_table(source, "frame", "verdict")
    if table is None:
        raise InputError(
            "needs the columns first_frame, last_frame and verdict, or frame and verdict", path
        )
    names = [NORMAL]
    blocks = [block for block in table.parse(lambda rows: _parse(rows, table, names)) if block.size]
    if not blocks:
        raise InputError("holds no verdicts", path)
    columns = np.hstack(blocks)
    line, first, last, verdict, latency = columns[:, np.lexsort(columns[1:3])].copy()
    if (again := np.flatnonzero((np.diff(first) == 0) & (np.diff(last) == 0))).size:
        cause = f"line {line[again[0]]} already judged these frames"
        raise InputError(cause, path, int(line[again[0] + 1]))
    return VerdictFile(path, tuple(names), line, first, last, verdict.astype(np.uint8), latency)


def _parse(rows: Rows, table: CsvTable, names: list[str]) -> Integers:
    ends = ("firstframe", "lastframe") if "firstframe" in table else ("frame", "frame")
    first, last = (table.column(rows, end).number("frame number", _LAST_FRAME) for end in ends)
    rows.require(first <= last, "the first frame comes after the last")
    latency = np.zeros_like(first)
    if "latencyus" in table:
        try:
            latency = table.column(rows, "latencyus").time_ns(decimals=3)
        except DamagedRows as damage:
            raise DamagedRows(damage.lines, lambda _: "latency_us is not a number") from None
        plausible = (latency >= 0) & (latency < _LONGEST_LATENCY_NS)
        rows.require(plausible, "the latency is negative, or hours long")
    return np.stack(
        [rows.line, first, last, _number(table.column(rows, "verdict"), names), latency]
    )


def _number(column: Column, names: list[str]) -> Integers:
    """Each verdict's place in `names`, which grows as new words are met."""
    column.require(column.size > 0, "verdict", "a word")
    ending = column.trimmed(left=np.maximum(column.size - 8, 0)).word
    _, examples, word_of = np.unique(
        column.word * np.uint64(31) + ending, return_index=True, return_inverse=True
    )
    words = [unicodedata.normalize("NFKC", column.text(row)) for row in examples.tolist()]
    words = [word.strip().rstrip(".!").lower() for word in words]
    words = [_MEANINGS.get(word, word) for word in words]
    plain = np.array([word.isprintable() and not _SCORE.fullmatch(word) for word in words], bool)
    column.require(plain[word_of], "verdict", "a class; write `normal`, or a name for an alarm")
    fresh = [word for word in dict.fromkeys(words) if word not in names]
    room = np.full(len(word_of), len(names) + len(fresh) <= _MOST_WORDS)
    column.rows.require(room, f"there are over {_MOST_WORDS} different verdicts")
    names += fresh
    return np.array([names.index(word) for word in words], np.int64)[word_of]
