"""Joins each stream's consecutive alarms into alerts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accelerators.queue import DROPPED
from foundation.kernels import kernel
from twins.can_ids.runtime.monitor import Judged
from twins.scoring.attribution import NO_ATTACK
from twins.scoring.scoreboard import AlarmOutcome, Scored

_FIELDS = ("stream", "time_ns", "end_ns", "windows", "outcome", "attack", "verdict", "opened")
ALERT = np.dtype([(name, np.int64) for name in _FIELDS])
"""`time_ns` and `end_ns` are its first and last alarms, and `verdict` the one it gave most.
`attack` is the first that one of its alarms counts for, or else follows.
`opened` is its first window's place in the batch that ended it, or -1 if it began earlier."""


class Alerts:
    """An alert ends at the next clean verdict. A dropped window neither ends nor starts one."""

    def __init__(self, verdicts: Sequence[str], streams: int) -> None:
        self.open: NDArray[Any] = np.zeros(streams, ALERT)
        """One a stream; `windows` is 0 where there is none."""
        self._votes = np.zeros((streams, len(verdicts)), np.int64)
        self._ended = np.zeros(len(AlarmOutcome), np.int64)

    def add(self, stream: NDArray[np.int64], judged: Judged, scored: Scored) -> NDArray[Any]:
        """The alerts that these windows ended."""
        ended = np.empty(len(stream), ALERT)
        self.open["opened"] = -1
        count = _join(
            stream, judged.verdict, judged.done_ns, *scored, self.open, self._votes, ended
        )
        self._ended += np.bincount(ended["outcome"][:count], minlength=len(AlarmOutcome))
        return ended[:count]

    def counts(self) -> dict[str, int]:
        """Those still open are included."""
        totals = self._ended + np.bincount(self.open["outcome"], minlength=len(AlarmOutcome))
        return {"alerts": int(totals[1:].sum()), "false_alerts": int(totals[AlarmOutcome.FALSE])}


@kernel
def _join(
    stream: NDArray[np.int64],
    verdict: NDArray[np.uint8],
    done_ns: NDArray[np.int64],
    outcome: NDArray[np.uint8],
    attack: NDArray[np.int64],
    alerts: NDArray[Any],
    votes: NDArray[np.int64],
    ended: NDArray[Any],
) -> int:
    count = 0
    for window in range(len(stream)):
        owner, named = stream[window], verdict[window]
        alert = alerts[owner]
        if outcome[window]:
            if alert["windows"] == 0:
                alert["stream"], alert["time_ns"], alert["opened"] = owner, done_ns[window], window
            alert["end_ns"] = done_ns[window]
            alert["windows"] += 1
            if outcome[window] > alert["outcome"] or alert["attack"] == NO_ATTACK:
                alert["attack"] = attack[window]
            alert["outcome"] = max(alert["outcome"], outcome[window])
            votes[owner, named] += 1
            if votes[owner, named] > votes[owner, alert["verdict"]]:
                alert["verdict"] = named
        elif alert["windows"] and done_ns[window] != DROPPED:
            ended[count] = alert
            count += 1
            alert["windows"] = alert["outcome"] = alert["verdict"] = 0
            for other in range(votes.shape[1]):
                votes[owner, other] = 0
    return count
