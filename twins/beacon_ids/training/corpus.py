"""The labelled windows of one or more tables of messages, cut only when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foundation.errors import InputError
from sim.beacons.messages import CAN_INDUCED, CLASSES, LABELS
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.training.learner import class_of_label
from twins.beacon_ids.training.partitions import Rows, group_senders
from twins.beacon_ids.windows import RoadDistance, TableWindows
from twins.learning.task import BLANK, Samples

COLUMNS = ("time_ns", "vehicle", "pseudonym", "label", "x", "y", "vx", "vy")


@dataclass(frozen=True)
class Messages:
    """A table with COLUMNS, and the map that it was driven on, if that is known."""

    table: pl.DataFrame
    distance: RoadDistance | None = None
    world: int = 0
    """Tables of the same world number their senders alike, and may repeat one."""


class Corpus:
    """Windows whose label is among `classes`: by default, all the misbehaviours that occur.

    Nothing about a `private` one depends on a claim or a label, but for each window's own values.
    Its classes are by default all that exist, a window of none stays as a blank, and its senders
    form one group.
    """

    def __init__(
        self,
        sources: Sequence[Messages],
        spec: WindowSpec,
        classes: Sequence[str] | None = None,
        private: bool = False,
    ) -> None:
        if private:
            sources, classes = _each_once(sources), classes or CLASSES
        self.private, self._shape = private, window_shape(spec)
        self._windows = [TableWindows(source.table, spec, source.distance) for source in sources]
        self._starts = np.cumsum([0, *map(len, self._windows)])
        described = pl.concat(
            source.table.select(
                pl.col("label").cast(pl.Int64),
                pl.col("vehicle").cast(pl.Int64),
                world=pl.lit(source.world),
            )[windows.rows]
            for source, windows in zip(sources, self._windows, strict=True)
        )
        label = described["label"].to_numpy()
        # As in a run: a beacon falsified through the bus looks like one of the speed classes.
        occurring = np.unique(label[(label >= 0) & (label != CAN_INDUCED)])
        self.classes = tuple(classes or (LABELS[at] for at in occurring))
        y = class_of_label(self.classes)[label].astype(np.int64)
        self._window = np.flatnonzero((y != BLANK) | private)
        self.y = y[self._window]
        if not len(self.y) or (not private and len(np.unique(self.y)) < 2):
            found = ", ".join(self.classes[at] for at in np.unique(self.y)) or "none"
            raise InputError(
                "training needs labelled messages of two classes or more, from senders that sent "
                f"several; found {found}"
            )
        sender = described.select(pl.struct("world", "vehicle").rank("dense")).to_series()
        self.groups = group_senders(
            np.zeros_like(self.y) if private else self.y,
            sender.to_numpy().astype(np.int64)[self._window],
        )
        self._messages = None
        if private and not FEATURES[spec.features].reads_replays:
            firsts = np.cumsum([0, *(len(source.table) for source in sources)])
            self._messages = np.concatenate(
                [
                    first + _with_earlier(source.table, spec.lags)[windows.rows]
                    for first, source, windows in zip(firsts, sources, self._windows, strict=False)
                ]
            )

    def samples(self, rows: Rows, tested: int = 0) -> Samples:
        wanted = self._window[rows]
        source = np.searchsorted(self._starts, wanted, side="right") - 1
        x = np.empty((len(rows), *self._shape), np.float32)
        for index, windows in enumerate(self._windows):
            x[source == index] = windows[wanted[source == index] - self._starts[index]]
        messages = None if self._messages is None else self._messages[wanted]
        return Samples(x, self.y[rows], tested, messages)


def _each_once(sources: Sequence[Messages]) -> list[Messages]:
    """A message that the files repeat would lie in more windows than the accountant allows for."""
    names = pl.col("vehicle", "pseudonym", "time_ns").cast(pl.Int64)
    keys = pl.concat(source.table.select(names, world=pl.lit(source.world)) for source in sources)
    is_first = keys.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    parts = np.split(is_first, np.cumsum([len(source.table) for source in sources])[:-1])
    return [
        replace(source, table=source.table.filter(part))
        for source, part in zip(sources, parts, strict=True)
        if part.any()
    ]


def _with_earlier(table: pl.DataFrame, lags: int) -> Rows:
    """For each row, those of its pseudonym's last messages, newest last. Its own fills any gap."""
    row = pl.col("row")
    earlier = (
        row.shift(lag).over("pseudonym").fill_null(row).alias(str(lag))
        for lag in range(lags, -1, -1)
    )
    in_order = table.with_row_index("row").sort("time_ns", maintain_order=True)
    return in_order.select(earlier).sort("0").to_numpy().astype(np.int64)
