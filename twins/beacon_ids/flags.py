"""From verdicts to accusations, and from accusations to flagged senders."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.units import MINUTE
from sim.beacons.messages import LABELS, Report
from sim.beacons.truth import Beacons, Senders
from sim.results.recorder import Recorder
from twins.beacon_ids.settings import FlaggingSettings
from twins.beacon_ids.tracks import Heard, Tracks

_REPORT_AGAIN_NS = MINUTE


class Flags:
    """A receiver accuses a pseudonym, again each minute while the evidence lasts."""

    def __init__(self, settings: FlaggingSettings, senders: Senders, recorder: Recorder) -> None:
        self._settings = settings
        self._senders = senders
        self._last_bits = np.uint64(2**settings.last - 1)
        self._accusers: defaultdict[int, set[int]] = defaultdict(set)
        self._honest_when_flagged: dict[int, bool] = {}
        shared = {"time_ns": np.int64, "vehicle": np.int32, "pseudonym": np.int64, "verdict": str}
        self._flags = recorder.table("flags", **shared, honest=np.bool_)
        self._reports = recorder.table("reports", **shared, suspect=np.int32)

    def weigh(
        self,
        sent: Beacons,
        heard: Heard,
        tracks: Tracks,
        verdict: NDArray[np.int8],
        strike: NDArray[np.bool_],
    ) -> list[Report]:
        """Note which receptions count against their senders, and return the new reports."""
        strikes = (tracks.strikes[heard.track] << np.uint64(1) | strike) & self._last_bits
        tracks.strikes[heard.track] = strikes
        guilty = np.flatnonzero(strike & (np.bitwise_count(strikes) >= self._settings.abnormal))
        if not len(guilty):
            return []
        accused_ns = tracks.accused_ns[heard.track[guilty]]
        since_ns = sent.time_ns[heard.message[guilty]] - accused_ns
        due = guilty[(accused_ns < 0) | (since_ns >= _REPORT_AGAIN_NS)]

        message, reporter = heard.message[due], heard.receiver[due]
        time_ns, suspect = sent.time_ns[message], sent.sender[message]
        pseudonym, named = sent.pseudonym[message], [LABELS[label] for label in verdict[due]]
        tracks.accused_ns[heard.track[due]] = time_ns
        self._reports.append(
            time_ns=time_ns, vehicle=reporter, pseudonym=pseudonym, verdict=named, suspect=suspect
        )
        reports = list(map(Report, time_ns.tolist(), reporter.tolist(), suspect.tolist()))
        for accusation in zip(reports, pseudonym.tolist(), named, strict=True):
            self._count(*accusation)
        return reports

    def summary(self) -> dict[str, Any]:
        names, flagged = self._senders.names, sorted(self._honest_when_flagged.items())
        return {
            "flagged_senders": [names[vehicle] for vehicle, _ in flagged],
            "liars": int((self._senders.first_lie_ns >= 0).sum()),
            "liars_flagged": sum(not honest for _, honest in flagged),
            "honest_flagged": [names[vehicle] for vehicle, honest in flagged if honest],
        }

    def _count(self, report: Report, pseudonym: int, verdict: str) -> None:
        if report.suspect in self._honest_when_flagged:
            return
        self._accusers[pseudonym].add(report.reporter)
        if len(self._accusers[pseudonym]) >= self._settings.receivers:
            del self._accusers[pseudonym]
            honest = self._senders.honest(report.suspect)
            self._honest_when_flagged[report.suspect] = honest
            self._flags.append(
                time_ns=report.time_ns,
                vehicle=report.suspect,
                pseudonym=pseudonym,
                verdict=verdict,
                honest=honest,
            )
