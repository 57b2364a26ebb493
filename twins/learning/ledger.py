"""The record of a federation's rounds: its tables and its summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from accelerators.float_work import Work
from foundation.units import SECOND
from sim.radio.network import Transfer
from sim.recorder import Recorder
from twins.detection.metrics import Confusion, Scores
from twins.learning.server import ClosedRound

_MOMENTS = ("downloaded_ns", "trained_ns", "uploaded_ns")
_NO_WORK = Work(0, 0.0)


@dataclass
class Attempt:
    """How far one vehicle got in one round."""

    outcome: str
    """`joined`, or why it missed the round."""
    samples: int = 0
    download: Transfer | None = None
    upload: Transfer | None = None
    downloaded_ns: int | None = None
    trained_ns: int | None = None
    uploaded_ns: int | None = None
    staleness: int = 0
    """How many rounds closed between the model that it trained and its update."""
    work: Work = _NO_WORK
    """Its training on board; once it has ended, the part that was done."""
    ended: bool = False
    _work_from_ns: int = 0

    def start_work(self, work: Work, now_ns: int) -> None:
        self.work, self._work_from_ns = work, now_ns

    def end(self, now_ns: int) -> None:
        self.ended = True
        for transfer in (self.download, self.upload):
            if transfer is not None:
                transfer.cancel()
        if (spent_ns := now_ns - self._work_from_ns) < self.work.time_ns:
            self.work = Work(spent_ns, self.work.energy_j * spent_ns / self.work.time_ns)


@dataclass(frozen=True)
class Quality:
    """How the model stands after a round."""

    confusion: Confusion
    held_out: int
    epsilon: float | None
    fleet_epsilon: float | None
    backdoor_success: float | None


class Ledger:
    def __init__(self, recorder: Recorder, classes: Sequence[str]) -> None:
        self.completed = 0
        """Rounds that changed a model."""
        self._classes = classes
        self._latest: dict[str, Any] = {"accuracy": None, "macro_f1": None, "held_out": 0}
        self._outcomes: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        self._bytes_down = self._bytes_up = self._training_ns = 0
        self._energy_j = 0.0
        self._rounds = recorder.table(
            "rounds",
            round=np.int32,
            opened_ns=np.int64,
            time_ns=np.int64,
            invited=np.int32,
            updates=np.int32,
            outcome=str,
            held_out=np.int64,
            **dict.fromkeys(("loss", "accuracy", "macro_f1", "epsilon", "fleet_epsilon"), float),
            backdoor_success=float,
        )
        self._participation = recorder.table(
            "participation",
            round=np.int32,
            vehicle=np.int32,
            outcome=str,
            samples=np.int64,
            **dict.fromkeys(_MOMENTS, np.int64),
            staleness=np.int32,
            energy_j=np.float64,
        )
        self._confusion = recorder.table(
            "confusion", round=np.int32, actual=str, predicted=str, count=np.int64
        )

    def record(
        self,
        number: int,
        span_ns: tuple[int, int],
        closed: ClosedRound,
        attempts: Sequence[tuple[int, Attempt]],
        quality: Quality,
    ) -> None:
        if closed.outcome in ("aggregated", "personal"):
            self.completed += 1
        else:
            self._failures[closed.outcome] += 1
        scores = Scores.of(quality.confusion) if quality.held_out else None
        self._latest = {
            "accuracy": scores and scores.recall,
            "macro_f1": scores and scores.f1,
            "held_out": quality.held_out,
            "backdoor_success": quality.backdoor_success,
        }
        self._rounds.append(
            round=number,
            opened_ns=span_ns[0],
            time_ns=span_ns[1],
            invited=sum(attempt.samples > 0 for _, attempt in attempts),
            updates=closed.updates,
            outcome=closed.outcome,
            loss=closed.loss,
            epsilon=quality.epsilon,
            fleet_epsilon=quality.fleet_epsilon,
            **self._latest,
        )
        actual, predicted = np.nonzero(quality.confusion)
        self._confusion.append(
            round=number,
            actual=[self._classes[index] for index in actual.tolist()],
            predicted=[self._classes[index] for index in predicted.tolist()],
            count=quality.confusion[actual, predicted],
        )
        self.record_attempts(number, attempts)

    def record_attempts(self, number: int, attempts: Sequence[tuple[int, Attempt]]) -> None:
        each = [attempt for _, attempt in attempts]
        self._participation.append(
            round=number,
            vehicle=[vehicle for vehicle, _ in attempts],
            energy_j=[attempt.work.energy_j for attempt in each],
            **{
                column: [getattr(attempt, column) for attempt in each]
                for column in ("outcome", "samples", "staleness", *_MOMENTS)
            },
        )
        self._outcomes.update(attempt.outcome for attempt in each)
        self._energy_j += sum(attempt.work.energy_j for attempt in each)
        self._training_ns += sum(attempt.work.time_ns for attempt in each)
        self._bytes_down += sum(one.download.moved_bytes for one in each if one.download)
        self._bytes_up += sum(one.upload.moved_bytes for one in each if one.upload)

    def summary(self) -> dict[str, Any]:
        missed = {why: count for why, count in sorted(self._outcomes.items()) if why != "joined"}
        return {
            "rounds_completed": self.completed,
            "rounds_failed": dict(sorted(self._failures.items())),
            **self._latest,
            "updates": self._outcomes["joined"],
            "missed": missed,
            "bytes_down": self._bytes_down,
            "bytes_up": self._bytes_up,
            "training_time_s": self._training_ns / SECOND,
            "training_energy_j": self._energy_j,
        }
