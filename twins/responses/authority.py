"""The fleet's response to reports: it flags a sender, and at a quorum revokes it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.units import SECOND
from sim.beacons.settings import RevocationSettings
from twins.responses.actions import Report

_NEVER = np.iinfo(np.int64).max
_EVIDENCE_LASTS_NS = 10 * SECOND


class Accusation(NamedTuple):
    report: Report
    suspect: int
    """The vehicle behind the pseudonym, which only the authority can look up."""


class Rulings(NamedTuple):
    """What came of one tick's reports."""

    accusations: list[Accusation]
    flagged: list[Accusation]
    """Those that got their suspects flagged."""
    revoked: list[int]


class Authority:
    """Links pseudonyms to vehicles, so a revocation covers all of a sender's pseudonyms.

    A sender is flagged as soon as `accusers` receivers have reported one of its pseudonyms. For a
    revocation, a report waits on board until its maker has a connection. A vehicle ignores a
    revoked sender only once it has fetched the list, which also takes a connection.
    """

    def __init__(self, accusers: int, revocation: RevocationSettings | None, vehicles: int) -> None:
        self.revocation = revocation
        self.reports_delivered = self.receptions_ignored = 0
        self._accusers_needed = accusers
        self._signed: deque[tuple[int, NDArray[np.int64], NDArray[np.int32]]] = deque()
        self._accusers: defaultdict[int, set[int]] = defaultdict(set)
        self._flagged: set[int] = set()
        self._waiting: list[Accusation] = []
        self._reported_ns: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._revoked: set[int] = set()
        self._revoked_ns = np.full(vehicles, _NEVER)
        self._list_fetched_ns = np.full(vehicles, -1)

    def certify(self, now_ns: int, pseudonym: NDArray[np.int64], holder: NDArray[np.int32]) -> None:
        """Note whose certificates signed a tick's beacons."""
        self._signed.appendleft((now_ns, pseudonym, holder))
        while self._signed[-1][0] < now_ns - _EVIDENCE_LASTS_NS:
            self._signed.pop()

    def on_lists(
        self, message: NDArray[np.int32], receiver: NDArray[np.int32]
    ) -> NDArray[np.bool_] | None:
        """Whether each receiver's list revokes the signer of that one of the newest beacons."""
        if not self._revoked:
            return None
        _, _, holder = self._signed[0]
        listed: NDArray[np.bool_] = (
            self._revoked_ns[holder][message] <= self._list_fetched_ns[receiver]
        )
        self.receptions_ignored += int(listed.sum())
        return listed

    def rule(self, now_ns: int, reports: Sequence[Report], connected: NDArray[np.bool_]) -> Rulings:
        """Reports of pseudonyms that signed nothing lately have no evidence, and are dropped."""
        accusations = self._trace(reports)
        flagged = [accusation for accusation in accusations if self._flags(accusation)]
        revoked = []
        if self.revocation:
            oldest_ns = now_ns - self.revocation.within
            current = [
                one for one in (*self._waiting, *accusations) if one.report.time_ns >= oldest_ns
            ]
            self._waiting = [one for one in current if not connected[one.report.vehicle]]
            for report, suspect in current:
                if connected[report.vehicle]:
                    self.reports_delivered += 1
                    if self._witnesses(report, suspect, oldest_ns) >= self.revocation.quorum:
                        self._revoke(suspect, now_ns)
                        revoked.append(suspect)
            self._list_fetched_ns[connected] = now_ns
        return Rulings(accusations, flagged, revoked)

    def _trace(self, reports: Sequence[Report]) -> list[Accusation]:
        wanted, holders = {report.pseudonym for report in reports}, dict[int, int]()
        for _, pseudonym, holder in self._signed:
            if len(holders) == len(wanted):
                break
            found = np.isin(pseudonym, list(wanted))
            holders |= zip(pseudonym[found].tolist(), holder[found].tolist(), strict=True)
        return [
            Accusation(one, holders[one.pseudonym]) for one in reports if one.pseudonym in holders
        ]

    def _flags(self, accusation: Accusation) -> bool:
        report, suspect = accusation
        if suspect in self._flagged:
            return False
        self._accusers[report.pseudonym].add(report.vehicle)
        if len(self._accusers[report.pseudonym]) < self._accusers_needed:
            return False
        del self._accusers[report.pseudonym]
        self._flagged.add(suspect)
        return True

    def _witnesses(self, report: Report, suspect: int, oldest_ns: int) -> int:
        """File a report, and count the unrevoked vehicles whose reports still stand."""
        if suspect in self._revoked:
            return 0
        reported_ns = self._reported_ns[suspect]
        reported_ns[report.vehicle] = report.time_ns
        return sum(
            time_ns >= oldest_ns and reporter not in self._revoked
            for reporter, time_ns in reported_ns.items()
        )

    def _revoke(self, vehicle: int, now_ns: int) -> None:
        self._revoked.add(vehicle)
        self._revoked_ns[vehicle] = now_ns
        del self._reported_ns[vehicle]
