"""VeReMi Extension data as a table of messages, with the columns that a run records."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.streams import DataFile
from foundation.units import SECOND
from sim.beacons.messages import ATTACK, COLUMNS, UNLABELLED
from sim.beacons.veremi import csv_tables, json_logs
from sim.beacons.veremi.columns import CLAIMS, CONFIDENCES

_JSON_LINE = re.compile(r"[\s\[]*\{")
# Not the time: each receiver's log gives the moment of reception as the send time.
_SAME_IN_EVERY_COPY = ("message_id", "pseudonym", "x", "y", "vx", "vy")


def read_veremi(path: Path, need: Sequence[str] = (), extras: bool = False) -> pl.DataFrame:
    """All the messages at once. See `stream_veremi`.

    Labels of only 0 and 1, outside VeReMi's own `class`, may say no and yes. 1 then becomes ATTACK,
    unless those messages do claim constant positions, which is class 1.
    """
    table = pl.concat(stream_veremi(path, need, extras), how="diagonal")
    zero_or_one = table["label"].max() == 1 and (table["sender_class"] == UNLABELLED).all()
    if zero_or_one and not _positions_repeat(table.filter(label=1)):
        return table.with_columns(pl.col("label").replace(1, ATTACK))
    return table


def _positions_repeat(table: pl.DataFrame) -> bool:
    if not {"x", "y"} <= set(table.columns):
        return False
    moved = pl.any_horizontal(pl.col("x", "y").diff() != 0).over("vehicle")
    return bool(table.select(moved.mean().fill_null(1)).item() < 0.1)


def stream_veremi(
    path: Path, need: Sequence[str] = (), extras: bool = False
) -> Iterator[pl.DataFrame]:
    """Each distinct message of a CSV, a JSON log or a folder of logs once, in the files' order.

    A claimed value that the data lacks has no column, and is an error if it is in `need`.
    A sender without a class has the label UNLABELLED. `extras` adds the confidences (`x_conf`…)
    and, where ground truth lies beside the data, the true values (`true_x`…).
    """
    seen = _Seen()
    count = 0
    for table in _tables(path, extras):
        _check_columns(table, need, path)
        if "message_id" in table.columns:
            keys = table.select(name for name in _SAME_IN_EVERY_COPY if name in table.columns)
            if not (new := seen.add(keys.hash_rows().to_numpy())).all():
                table = table.filter(new)
        else:
            table = table.with_columns(message_id=pl.int_range(count, count + len(table)))
        count += len(table)
        if len(table):
            yield _completed(table)
    if not count:
        raise InputError("holds no messages that a vehicle received", path)


def _tables(path: Path, extras: bool) -> Iterator[pl.DataFrame]:
    if path.is_dir():
        if not (logs := json_logs.logs_among(path.rglob("traceJSON-*"))):
            raise InputError("has no traceJSON-*.json logs; unpack any ZIP archives first", path)
        return _from_logs(logs, json_logs.sender_classes(logs), extras)
    if json_logs.TRUTH_NAME.fullmatch(path.name):
        raise InputError("holds true values, not what was claimed; name its folder instead", path)
    if DataFile(path).find(_JSON_LINE):
        siblings = json_logs.logs_among(path.parent.iterdir())
        return _from_logs([path], json_logs.sender_classes(siblings), extras)
    tables = csv_tables.read_messages(path, extras)
    if (truth := csv_tables.truth_file_of(path)).is_file():
        return _with_truth(tables, csv_tables.read_truth(truth, extras))
    return tables


def _from_logs(logs: list[Path], classes: dict[int, int], extras: bool) -> Iterator[pl.DataFrame]:
    known = pl.col("vehicle").replace_strict(classes, default=UNLABELLED, return_dtype=pl.Int64)
    for folder, its_logs in groupby(logs, lambda log: log.parent):
        received = json_logs.read_received(its_logs, extras)
        for table in _with_truth(received, json_logs.read_truth(folder, extras)):
            yield table.with_columns(sender_class=known) if "vehicle" in table.columns else table


def _with_truth(
    tables: Iterable[pl.DataFrame], truths: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Add the truth about each message, or nulls where there is none."""
    parts = [part for part in truths if len(part)]
    if not parts:
        yield from tables
        return
    truth = pl.concat(parts, rechunk=True)
    del parts
    if not truth["message_id"].is_sorted():
        truth = truth.sort("message_id")
    ids, truth = truth["message_id"].to_numpy(), truth.drop("message_id")
    for table in tables:
        if "message_id" in table.columns:
            wanted = table["message_id"].to_numpy()
            rows = np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)
            found = pl.select(pl.when(pl.Series(ids[rows] == wanted)).then(pl.Series(rows)))
            table = table.with_columns(truth.select(pl.all().gather(found.to_series())))
        yield table


def _check_columns(table: pl.DataFrame, need: Sequence[str], path: Path) -> None:
    if not {"vehicle", "pseudonym"} & set(table.columns):
        raise InputError("needs a sender or a senderPseudo column", path)
    missing = [
        theirs for theirs, ours in CLAIMS.items() if ours in need and ours not in table.columns
    ]
    if missing:
        raise InputError(f"lacks the columns {', '.join(missing)}", path)


def _completed(table: pl.DataFrame) -> pl.DataFrame:
    def first_of(*names: str) -> pl.Expr:
        return pl.coalesce(*(name for name in names if name in table.columns), pl.lit(UNLABELLED))

    table = table.with_columns(
        time_ns=(pl.col("time_s") * SECOND).round().cast(pl.Int64),
        vehicle=first_of("vehicle", "pseudonym"),
        pseudonym=first_of("pseudonym", "vehicle"),
        sender_class=first_of("sender_class").cast(pl.Int8),
        label=first_of("label", "sender_class").cast(pl.Int8),
    )
    return table.select(name for name in (*COLUMNS, *CONFIDENCES.values()) if name in table.columns)


class _Seen:
    """A set of 64-bit keys, as sorted runs that merge as they grow. It costs 8 bytes a key."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.uint64]] = []

    def add(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """Which of `keys` are met for the first time."""
        fresh, first = np.unique(keys, return_index=True)
        for run in self._runs:
            absent = run.take(np.searchsorted(run, fresh), mode="clip") != fresh
            fresh, first = fresh[absent], first[absent]
        while self._runs and len(self._runs[-1]) <= 4 * len(fresh):
            fresh = np.sort(np.concatenate([self._runs.pop(), fresh]), kind="stable")
        if len(fresh):
            self._runs.append(fresh)
        new = np.zeros(len(keys), np.bool_)
        new[first] = True
        return new
