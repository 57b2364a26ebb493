"""Scores a run's beacon verdicts, flags and revocations against who really lied."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from accelerators.float_work import Work
from foundation.units import SECOND
from sim.beacons.truth import Beacons, Senders
from sim.recorder import Recorder
from twins.beacon_ids.watch import AirVerdicts
from twins.responses.authority import Accusation, Authority, Rulings
from twins.scoring.beacon_verdicts import is_right


class AirScores:
    def __init__(self, senders: Senders, recorder: Recorder) -> None:
        self._senders, self._recorder = senders, recorder
        self._judged = self._right = 0
        self._honest_when_flagged: dict[int, bool] = {}
        self._revoked_after_ns: dict[int, int | None] = {}
        """From the first lie. None for a sender that had told none."""
        self._work: Sequence[Work] = ()
        shared = {"time_ns": np.int64, "vehicle": np.int32, "pseudonym": np.int64, "verdict": str}
        self._flags = recorder.table("flags", **shared, honest=np.bool_)
        self._reports = recorder.table("reports", **shared, suspect=np.int32)
        self._revocations = recorder.table(
            "revocations", time_ns=np.int64, vehicle=np.int32, honest=np.bool_, delay_ns=np.int64
        )

    def score(self, now_ns: int, sent: Beacons, verdicts: AirVerdicts, rulings: Rulings) -> None:
        for message, verdict in verdicts.judged:
            self._judged += len(verdict)
            self._right += int(is_right(verdict, sent.label[message]).sum())
        if rulings.accusations:
            suspects = [suspect for _, suspect in rulings.accusations]
            self._reports.append(**_columns(rulings.accusations), suspect=suspects)
        for report, suspect in rulings.flagged:
            honest = self._honest_when_flagged[suspect] = self._senders.honest(suspect)
            self._flags.append(**report._replace(vehicle=suspect)._asdict(), honest=honest)
        for vehicle in rulings.revoked:
            honest = self._senders.honest(vehicle)
            delay_ns = None if honest else now_ns - int(self._senders.first_lie_ns[vehicle])
            self._revoked_after_ns[vehicle] = delay_ns
            self._revocations.append(
                time_ns=now_ns, vehicle=vehicle, honest=honest, delay_ns=delay_ns
            )

    def finish(self, judged: Sequence[int], work: Sequence[Work]) -> None:
        """Note how many beacons each vehicle judged, and what that took."""
        self._work = work
        busy_ns, energy_j = map(list, zip(*work, strict=True))
        types = {"vehicle": np.int32, "judged": np.int64, "busy_ns": np.int64}
        self._recorder.table("beacon_inference", **types, energy_j=np.float64).append(
            vehicle=np.arange(len(work)), judged=list(judged), busy_ns=busy_ns, energy_j=energy_j
        )

    def summary(self, authority: Authority) -> dict[str, Any]:
        names, flagged = self._senders.names, sorted(self._honest_when_flagged.items())
        return {
            "judged": self._judged,
            "accuracy": self._right / self._judged if self._judged else None,
            "flagged_senders": [names[vehicle] for vehicle, _ in flagged],
            "liars": self._liars(),
            "liars_flagged": sum(not honest for _, honest in flagged),
            "honest_flagged": [names[vehicle] for vehicle, honest in flagged if honest],
            "inference_s": sum(time_ns for time_ns, _ in self._work) / SECOND,
            "inference_energy_j": sum(energy_j for _, energy_j in self._work),
            "revocation": authority.revocation and self._revocation(authority),
        }

    def _liars(self) -> int:
        return int((self._senders.first_lie_ns >= 0).sum())

    def _revocation(self, authority: Authority) -> dict[str, Any]:
        names, revoked = self._senders.names, sorted(self._revoked_after_ns.items())
        delays = [each / SECOND for each in self._revoked_after_ns.values() if each is not None]
        return {
            "reports_delivered": authority.reports_delivered,
            "revoked_senders": [names[vehicle] for vehicle, _ in revoked],
            "honest_revoked": [names[vehicle] for vehicle, delay in revoked if delay is None],
            "misbehaving_senders": self._liars(),
            "mean_time_to_revocation_s": float(np.mean(delays)) if delays else None,
            "longest_time_to_revocation_s": max(delays, default=None),
            "receptions_ignored": authority.receptions_ignored,
        }


def _columns(accusations: Sequence[Accusation]) -> dict[str, list[Any]]:
    reports = [report for report, _ in accusations]
    return dict(zip(reports[0]._fields, map(list, zip(*reports, strict=True)), strict=True))
