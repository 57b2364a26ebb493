"""The attacks in a log: as `export` lists them beside it, or else as its labels show them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.units import SECOND
from sim.can.frames import NO_CAMPAIGN, Label
from sim.can.logs.fields import Integers, Rows
from sim.can.logs.labels import LABEL_WORDS, YES_OR_NO
from sim.can.logs.side_file import find_attacks_file
from sim.can.logs.source import LogFile
from sim.can.logs.tables import find_table
from sim.can.outages import Outages
from twins.scoring.attribution import attack_spans

_PAUSE_NS = SECOND
"""Injected frames of one kind that are further apart belong to separate attacks."""


class LogAttacks:
    def __init__(self, log: Path) -> None:
        self.file = find_attacks_file(log)
        listed = _read(self.file) if self.file else np.zeros((0, 4), np.int64)
        silent = listed[:, 3] == 1
        ends = ((0, 0), (0, NO_CAMPAIGN))
        rows = np.pad(listed[silent, :3], ((0, 0), (1, 1)), constant_values=ends)
        self.outages = Outages.from_rows(rows)
        self._spans: list[list[int]] = sorted(listed[~silent, :3].tolist())
        self._latest: dict[int, list[int]] = {}

    @property
    def spans(self) -> NDArray[Any]:
        """The attacks so far, for a scoreboard."""
        rows = enumerate(self._spans)
        return attack_spans([(0, start, end, label, index) for index, (start, end, label) in rows])

    def scored_from(self, first_ns: int, last_ns: int) -> list[int | None]:
        """When a log of this extent first carries each attack. None if it lies outside."""
        return [
            max(start, first_ns) if start <= last_ns and first_ns <= end else None
            for start, end, _ in self._spans
        ]

    def read_on(self, clock_ns: NDArray[np.int64], labels: NDArray[np.uint8]) -> bool:
        """Take in the log's next frames, and say whether they changed the spans."""
        injected = (labels != Label.NORMAL) & (labels != Label.UNLABELLED)
        if self.file or not injected.any():
            return False
        begun = []
        for label in np.unique(labels[injected]).tolist():
            times = clock_ns[labels == label]
            for burst in np.split(times, np.flatnonzero(np.diff(times) > _PAUSE_NS) + 1):
                start, end = int(burst[0]), int(burst[-1])
                if label in self._latest and start - self._latest[label][1] <= _PAUSE_NS:
                    self._latest[label][1] = end
                else:
                    self._latest[label] = [start, end, label]
                    begun.append(self._latest[label])
        self._spans += sorted(begun)
        return True


def _read(path: Path) -> Integers:
    """Rows of start, end, label and whether it is an outage."""
    table = find_table(LogFile(path), "label", "starts", "ends", "outage")
    if table is None:
        raise InputError("needs the columns label, start_s, end_s and outage", path)

    def parse(rows: Rows) -> Integers:
        start, end = (table.column(rows, name).time_ns() for name in ("starts", "ends"))
        rows.require(start <= end, "the attack ends before it starts")
        label = table.column(rows, "label").choice("label", LABEL_WORDS)
        rows.require((label != Label.NORMAL) & (label != Label.UNLABELLED), "that is no attack")
        outage = table.column(rows, "outage").choice("outage", YES_OR_NO) != 0
        return np.column_stack([start, end, label, outage])

    return np.concatenate([np.zeros((0, 4), np.int64), *table.parse(parse)])
