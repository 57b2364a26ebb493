"""Detectors on a log, in one pass and bounded memory, scored as they are in a twin."""

from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.units import SECOND
from twins.can_ids.runtime.monitor import Judged
from twins.can_ids.runtime.windows import Cutter
from twins.detection import WINDOW
from twins.detection.detectors import CanDetector
from twins.scoring.alerts import Alerts
from twins.scoring.logs.attacks import LogAttacks
from twins.scoring.logs.verdict_files import VerdictFile, write_verdicts
from twins.scoring.logs.watched import Chunk
from twins.scoring.scoreboard import AlarmOutcome, Scoreboard
from twins.scoring.window_truth import NEVER, FrameTruth, window_truth

_MOST_ALERTS_LISTED = 100

Indices = NDArray[np.int64]


class Entrant:
    """One detector's record on a log. Subclasses say how it comes by its verdicts."""

    def __init__(
        self, name: str, verdicts: Sequence[str], attacks: LogAttacks, learnt_ns: int = NEVER
    ) -> None:
        self.name = name
        self.notes: list[str] = []
        self.scoreboard = Scoreboard(verdicts, 1, attacks.spans, learnt_ns)
        self._attacks = attacks
        self._alerts = Alerts(verdicts, 1)
        self._listed: list[Any] = []

    def read_on(self, chunk: Chunk) -> None:
        raise NotImplementedError

    def finish(self, frames_in_file: int) -> None:
        """The log has ended."""

    def figures(self, origin_ns: int, attack_class: str | None) -> dict[str, Any]:
        """What `--json` prints. Times count from `origin_ns`, the log's first frame."""
        board, counts = self.scoreboard, self._alerts.counts()
        alerts = [*self._listed, *self._alerts.open[self._alerts.open["windows"] > 0]]
        figures = {
            "detector": self.name,
            "windows": board.counts()["windows"],
            "verdicts": board.verdict_counts(),
            "alerts": counts["alerts"],
            "first_alerts": [
                {
                    "start_s": int(alert["time_ns"] - origin_ns) / SECOND,
                    "end_s": int(alert["end_ns"] - origin_ns) / SECOND,
                    "windows": int(alert["windows"]),
                    "verdict": board.verdicts[alert["verdict"]],
                    "outcome": AlarmOutcome(alert["outcome"]).name.lower(),
                }
                for alert in alerts[:_MOST_ALERTS_LISTED]
            ],
            "metrics": board.metrics(attack_class),
        }
        if isinstance(metrics := figures["metrics"], dict):
            metrics["false_alerts"] = counts["false_alerts"]
            metrics["by_attack"] = [_in_seconds(each, origin_ns) for each in board.attacks()]
        return figures

    def _count(
        self,
        clock_ns: Indices,
        labels: NDArray[np.uint8],
        first: Indices,
        last: Indices,
        verdict: NDArray[np.uint8],
        latency_ns: Indices | int = 0,
    ) -> None:
        stream = np.zeros_like(first)
        frames = FrameTruth(clock_ns, labels)
        truth = window_truth(frames, stream, first, last, self._attacks.outages)
        judged = Judged(verdict, truth.last_ns, truth.last_ns + latency_ns)
        ended = self._alerts.add(stream, judged, self.scoreboard.add(truth, judged))
        self._listed += list(ended[: _MOST_ALERTS_LISTED - len(self._listed)].copy())


def _in_seconds(attack: dict[str, Any], origin_ns: int) -> dict[str, Any]:
    delay = attack["delay_ns"]
    return {
        "label": attack["label"],
        "start_s": (attack["start_ns"] - origin_ns) / SECOND,
        "end_s": (attack["end_ns"] - origin_ns) / SECOND,
        "delay_s": None if delay is None else delay / SECOND,
        **{
            key: attack[key]
            for key in ("detected", "by_chance", "windows", "window_recall", "named")
        },
    }


class Running(Entrant):
    """A detector of ours. Its verdicts come at the window's last frame: no device is modelled."""

    def __init__(
        self, name: str, detector: CanDetector, shift: int, attacks: LogAttacks, learnt_ns: int
    ) -> None:
        super().__init__(name, detector.verdicts, attacks, learnt_ns)
        self.out: IO[bytes] | None = None
        """Where its verdicts are written."""
        self._detector = detector
        self._cutter = Cutter(1, shift)

    def read_on(self, chunk: Chunk) -> None:
        offsets = np.array([0, len(chunk.frames)])
        columns: dict[str, NDArray[Any]] = {
            "rows": self._detector.rows(chunk.frames.on_the_wire(), offsets),
            "label": chunk.frames.label,
            "clock_ns": chunk.clock_ns,
            "number": chunk.number,
        }
        stream, first, _, columns = windows = self._cutter.cut(offsets, columns)
        verdict = self._detector.judge(columns["rows"], first, stream).verdict
        self._count(columns["clock_ns"], columns["label"], first, windows.last, verdict)
        if self.out:
            ends = columns["number"][first], columns["number"][windows.last]
            write_verdicts(self.out, *ends, verdict, self._detector.verdicts)


class Recorded(Entrant):
    """Verdicts from a file. Their windows may be of any length, so it keeps 17 bytes a frame."""

    def __init__(self, file: VerdictFile, attacks: LogAttacks) -> None:
        super().__init__(file.path.name, file.verdicts, attacks)
        self._file = file
        self._columns: list[tuple[NDArray[Any], ...]] = []

    def read_on(self, chunk: Chunk) -> None:
        self._columns.append((chunk.number, chunk.clock_ns, chunk.frames.label))

    def finish(self, frames_in_file: int) -> None:
        file = self._file
        if file.last[-1] >= frames_in_file:
            cause = f"frame {file.last[-1]} is past the log's last, {frames_in_file - 1}"
            raise InputError(f"{cause} (frames count from 0)", file.path, int(file.line[-1]))
        number, clock_ns, labels = map(np.concatenate, zip(*self._columns, strict=True))
        first = np.searchsorted(number, file.first)
        last = np.searchsorted(number, file.last, side="right") - 1
        if unseen := np.count_nonzero(first > last):
            self.notes.append(f"{unseen:,} verdicts are about no frame of this bus; left out")
        given = np.stack([first, last, file.verdict, file.latency_ns])[:, first <= last]

        # A file that lists only its alarms must not earn a perfect recall.
        silent = _unjudged(given[0], given[1], len(number))
        if silent.size:
            frames = int((silent[1] - silent[0] + 1).sum())
            self.notes.append(f"{frames:,} frames have no verdict, and count as judged normal")
        rows = np.hstack([given, np.pad(silent, ((0, 2), (0, 0)))])
        first, last, verdict, latency = rows[:, np.argsort(rows[1], kind="stable")].copy()
        self._count(clock_ns, labels, first, last, verdict.astype(np.uint8), latency)


def _unjudged(first: Indices, last: Indices, frames: int) -> Indices:
    """The first and last frames of windows that tile what the given ones leave uncovered."""
    order = np.argsort(first)
    starts = np.append(0, np.maximum.accumulate(last[order]) + 1)
    ends = np.append(first[order], frames)
    # The remainder at a log's end fills no window of ours either.
    ends[-1] -= (frames - starts[-1]) % WINDOW
    counts = np.maximum(-((starts - ends) // WINDOW), 0)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    tiles = np.repeat(starts, counts) + steps * WINDOW
    return np.stack([tiles, np.minimum(tiles + WINDOW, np.repeat(ends, counts)) - 1])
