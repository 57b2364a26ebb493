"""The response to misbehaviour: reports travel through RSUs, and a quorum revokes the sender."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.units import SECOND
from sim.beacons.messages import Report
from sim.beacons.settings import RevocationSettings
from sim.beacons.truth import Beacons, Senders
from sim.radio.radio import Receptions
from sim.results.recorder import Recorder

_NEVER = np.iinfo(np.int64).max


class Authority:
    """Links pseudonyms to vehicles, so a revocation covers all of a sender's pseudonyms.

    A report waits on board until its maker has a connection. A vehicle ignores a revoked sender
    only once it has fetched the list, which also takes a connection. Without settings, it does
    nothing.
    """

    def __init__(
        self, settings: RevocationSettings | None, senders: Senders, recorder: Recorder
    ) -> None:
        self._settings = settings
        self._senders = senders
        self._waiting: list[Report] = []
        self._reported_ns: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._revoked_ns = np.full(len(senders.names), _NEVER)
        self._list_fetched_ns = np.full(len(senders.names), -1)
        self._delays_ns: dict[int, int | None] = {}
        self._delivered = self._ignored = 0
        self._table = recorder.table(
            "revocations", time_ns=np.int64, vehicle=np.int32, honest=np.bool_, delay_ns=np.int64
        )

    def screen(self, sent: Beacons, heard: Receptions) -> Receptions:
        """Drop the receptions of senders that the receiver knows to be revoked."""
        if not self._delays_ns:
            return heard
        kept = self._revoked_ns[sent.sender][heard.message] > self._list_fetched_ns[heard.receiver]
        self._ignored += len(kept) - int(kept.sum())
        return Receptions(heard.message[kept], heard.receiver[kept])

    def advance(self, now_ns: int, reports: Iterable[Report], connected: NDArray[np.bool_]) -> None:
        if self._settings is None:
            return
        oldest_ns = now_ns - self._settings.within
        current = [report for report in (*self._waiting, *reports) if report.time_ns >= oldest_ns]
        self._waiting = [report for report in current if not connected[report.reporter]]
        for report in current:
            if connected[report.reporter]:
                self._delivered += 1
                if self._witnesses(report, oldest_ns) >= self._settings.quorum:
                    self._revoke(report.suspect, now_ns)
        self._list_fetched_ns[connected] = now_ns

    def summary(self) -> dict[str, Any]:
        if self._settings is None:
            return {"revocation": None}
        names, revoked = self._senders.names, sorted(self._delays_ns)
        delays = [delay / SECOND for delay in self._delays_ns.values() if delay is not None]
        return {
            "revocation": {
                "reports_delivered": self._delivered,
                "revoked_senders": [names[vehicle] for vehicle in revoked],
                "honest_revoked": [
                    names[vehicle] for vehicle in revoked if self._delays_ns[vehicle] is None
                ],
                "misbehaving_senders": int((self._senders.first_lie_ns >= 0).sum()),
                "mean_time_to_revocation_s": float(np.mean(delays)) if delays else None,
                "longest_time_to_revocation_s": max(delays, default=None),
                "receptions_ignored": self._ignored,
            }
        }

    def _witnesses(self, report: Report, oldest_ns: int) -> int:
        """File a report, and count the unrevoked vehicles whose reports still stand."""
        if report.suspect in self._delays_ns:
            return 0
        reported_ns = self._reported_ns[report.suspect]
        reported_ns[report.reporter] = report.time_ns
        return sum(
            time_ns >= oldest_ns and reporter not in self._delays_ns
            for reporter, time_ns in reported_ns.items()
        )

    def _revoke(self, vehicle: int, now_ns: int) -> None:
        honest = self._senders.honest(vehicle)
        delay_ns = None if honest else now_ns - int(self._senders.first_lie_ns[vehicle])
        self._revoked_ns[vehicle] = now_ns
        self._delays_ns[vehicle] = delay_ns
        del self._reported_ns[vehicle]
        self._table.append(time_ns=now_ns, vehicle=vehicle, honest=honest, delay_ns=delay_ns)
