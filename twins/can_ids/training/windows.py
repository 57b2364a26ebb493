"""Encoded traffic kept on disk, and the labelled windows cut from it."""

import tempfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from foundation.kernels import kernel, random_bits
from foundation.units import SECOND
from sim.can.frames import Frames
from twins.can_ids.encoder import Encoder, find
from twins.can_ids.encoding import SIDE, Rows
from twins.can_ids.runtime.rules import RuleDetector

_CALM_FRAMES = 10 * SIDE


@dataclass(frozen=True)
class LabelledWindows:
    rows: Rows
    starts: NDArray[np.int64]
    labels: NDArray[np.uint8]
    """Class numbers; 0 is normal."""
    attack_frames: NDArray[np.uint8]
    calm: NDArray[np.bool_]
    """Whether there was no attack in the window, nor in the ten windows before it."""
    rule_alarms: NDArray[np.bool_]
    """The rule baseline's alarms, where it was run."""
    step_ns: float
    """The mean time from one window to the next."""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, picked: slice | NDArray[Any]) -> "LabelledWindows":
        return replace(
            self,
            starts=self.starts[picked],
            labels=self.labels[picked],
            attack_frames=self.attack_frames[picked],
            calm=self.calm[picked],
            rule_alarms=self.rule_alarms[picked],
        )

    def images(self) -> Rows:
        """(windows, 48, planes), in memory."""
        images: Rows = self.rows[self.starts[:, None] + np.arange(SIDE)]
        return images

    def sample(self, count: int, rng: np.random.Generator) -> "LabelledWindows":
        """At most `count` of them, in random order."""
        return self[rng.choice(len(self), min(count, len(self)), replace=False)]

    def distinct(self) -> "LabelledWindows":
        """The first of each set of equal images that have the same label."""
        _, first = np.unique(_digests(self.rows, self.starts) + self.labels, return_index=True)
        return self[np.sort(first)]

    def holding_other_than(self, id_rows: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """Which windows have an ID row that is not among the sorted `id_rows`."""
        return _holds_other(self.rows, self.starts, id_rows)

    def columns(self) -> Rows:
        """(windows, planes): the columns in which any row has a pixel set."""
        return _columns(self.rows, self.starts)


class Spool:
    """Collects unbroken pieces of traffic in a scratch file. No window spans two pieces."""

    def __init__(self, planes: int, shift: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (the memory map outlives any block)
        self._planes, self._shift = planes, shift
        self._columns: list[tuple[NDArray[Any], ...]] = []
        self._frames = self._duration_ns = self.count = 0

    def add(
        self,
        frames: Frames,
        classes: NDArray[np.uint8],
        encoder: Encoder,
        baseline: RuleDetector | None = None,
    ) -> None:
        """`classes` has the class of each frame's attack, or 0."""
        rows = encoder.rows(frames)
        if len(rows) < SIDE:
            return
        starts = np.arange(0, len(rows) - SIDE + 1, self._shift)
        labels = sliding_window_view(classes, SIDE)[:: self._shift].max(axis=1)
        before = np.concatenate([[0], np.cumsum(classes > 0)])
        attack_frames = (before[starts + SIDE] - before[starts]).astype(np.uint8)
        calm = before[starts + SIDE] == before[np.maximum(starts - _CALM_FRAMES, 0)]
        alarms = np.zeros(len(starts), np.bool_)
        if baseline is not None:
            earned = baseline.rows(frames, np.array([0, len(frames)]))
            alarms = baseline.judge(earned, starts, np.zeros_like(starts)).verdict > 0
        self._columns.append((starts + self._frames, labels, attack_frames, calm, alarms))
        self._file.write(rows.tobytes())
        self._frames += len(rows)
        # Breaks, where a log was cut or joined, are no driving time.
        gaps = np.diff(frames.time_ns)
        self._duration_ns += int(gaps[np.abs(gaps) <= SECOND].sum())
        self.count += len(starts)

    def windows(self) -> LabelledWindows:
        """All that was added, which must be at least one window."""
        with self._file:
            self._file.flush()
            rows = np.memmap(self._file, np.uint64, "r+", shape=(self._frames, self._planes))
        starts, labels, attack_frames, calm, alarms = map(
            np.concatenate, zip(*self._columns, strict=True)
        )
        step_ns = self._duration_ns * self._shift / self._frames
        return LabelledWindows(
            np.asarray(rows), starts, labels, attack_frames, calm, alarms, step_ns
        )


@kernel
def _digests(rows: Rows, starts: NDArray[np.int64]) -> NDArray[np.uint64]:
    digests = np.zeros(len(starts), np.uint64)
    for window, start in enumerate(starts):
        for frame in range(start, start + SIDE):
            for plane in range(rows.shape[1]):
                digests[window] = random_bits(digests[window] ^ rows[frame, plane], 0)
    return digests


@kernel
def _columns(rows: Rows, starts: NDArray[np.int64]) -> Rows:
    columns = np.zeros((len(starts), rows.shape[1]), np.uint64)
    for window, start in enumerate(starts):
        for frame in range(start, start + SIDE):
            for plane in range(rows.shape[1]):
                columns[window, plane] |= rows[frame, plane]
    return columns


@kernel
def _holds_other(
    rows: Rows, starts: NDArray[np.int64], id_rows: NDArray[np.uint64]
) -> NDArray[np.bool_]:
    holds = np.zeros(len(starts), np.bool_)
    for window, start in enumerate(starts):
        for frame in range(start, start + SIDE):
            holds[window] |= find(id_rows, rows[frame, 0]) < 0
    return holds
