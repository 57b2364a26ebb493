"""From a receiver's alarms about a pseudonym to its report of it."""

import numpy as np

from foundation.units import MINUTE
from twins.detection.alarms import Alarms
from twins.detection.flagging import AccusingSettings
from twins.responses.actions import Report
from twins.responses.table import Response, ResponseSettings

_AGAIN_NS = MINUTE
"""No longer than a track outlives its last message, so a new track is never held back."""


class ReportSettings(AccusingSettings, ResponseSettings):
    """`report` accuses a pseudonym when `abnormal` of its `last` messages raised an alarm."""


class Reporting(Response):
    """A receiver accuses a pseudonym, and again each minute while the evidence lasts."""

    Settings = ReportSettings

    def __init__(self, settings: ReportSettings) -> None:
        super().__init__(settings)
        self._last_bits = np.uint64(2**settings.last - 1)
        self._due_ns = np.zeros(0, np.int64)

    def respond(self, alarms: Alarms) -> list[Report]:
        if not len(alarms.beacons):
            return []
        raised = np.asarray(alarms.beacons)
        track = raised["track"]
        if (size := int(track.max()) + 1) > len(self._due_ns):
            self._due_ns = np.pad(self._due_ns, (0, size))
        guilty = np.bitwise_count(raised["strikes"] & self._last_bits) >= self.settings.abnormal
        due = np.flatnonzero(guilty & (raised["time_ns"] >= self._due_ns[track]))
        if not len(due):
            return []
        first = raised[np.sort(due[np.unique(track[due], return_index=True)[1]])]
        self._due_ns[first["track"]] = first["time_ns"] + _AGAIN_NS
        return list(map(Report, *(first[name].tolist() for name in Report._fields)))
