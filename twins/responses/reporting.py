"""From a receiver's alarms about a pseudonym to its report of it."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from foundation.errors import SettingError
from foundation.units import MINUTE
from twins.detection.alarms import Alarms
from twins.responses.actions import Report
from twins.responses.table import REPORT, Response, ResponseSettings

_AGAIN_NS = MINUTE
"""No longer than a track outlives its last message, so a new track is never held back."""


class ReportSettings(ResponseSettings):
    """`report` accuses a pseudonym when `abnormal` of its `last` messages raised an alarm."""

    abnormal: Annotated[int, Field(ge=1, le=64)] | None = None
    """Left out, it is that of `beacons.flagging`."""
    last: Annotated[int, Field(ge=1, le=64)] | None = None
    """Left out, it is that of `beacons.flagging`."""

    def filled(self, abnormal: int, last: int) -> Self:
        """With the fleet's thresholds in place of those left out."""
        abnormal, last = self.abnormal or abnormal, self.last or last
        if abnormal > last:
            raise SettingError(f"{abnormal} abnormal messages do not fit in the last {last}")
        return self.model_copy(update={"abnormal": abnormal, "last": last})


def with_reporting(
    responses: Sequence[ResponseSettings], abnormal: int, last: int
) -> list[ResponseSettings]:
    """A group's responses, among which `report` always is. The thresholds are the fleet's."""
    if not any(each.kind == REPORT for each in responses):
        responses = (ReportSettings(kind=REPORT), *responses)
    return [
        each.filled(abnormal, last) if isinstance(each, ReportSettings) else each
        for each in responses
    ]


class Reporting(Response):
    """A receiver accuses a pseudonym, and again each minute while the evidence lasts."""

    Settings = ReportSettings

    def __init__(self, settings: ReportSettings) -> None:
        super().__init__(settings)
        assert settings.last is not None, "the settings have not been filled"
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
