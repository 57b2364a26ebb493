"""What detectors tell responses. Both kinds are record arrays: loop over one, or take a column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Records = np.recarray[Any, Any]

_SHARED = [("time_ns", np.int64), ("vehicle", np.int64), ("verdict", object)]
CAN_ALARM = np.dtype(_SHARED)
"""`time_ns` is when the accelerator finished, and `verdict` the detector's word for the attack."""
BEACON_ALARM = np.dtype(
    [*_SHARED, ("pseudonym", np.int64), ("strikes", np.uint64), ("track", np.int64)]
)
"""`vehicle` is the receiver. `strikes` has a bit for each of the pseudonym's last 64 messages,
newest lowest, that is set if it raised an alarm. `track` is a small number that stands for this
receiver and pseudonym, until the pseudonym has been quiet for a minute."""


class Alarms(NamedTuple):
    """Those raised in the tick that ends at `now_ns`."""

    now_ns: int
    can: Records
    beacons: Records

    def of(self, chosen: NDArray[np.bool_]) -> "Alarms":
        """Only those of some vehicles, which `chosen` marks in the fleet."""
        can, beacons = (
            each[chosen[each["vehicle"]]] if len(each) else each
            for each in (self.can, self.beacons)
        )
        return Alarms(self.now_ns, can, beacons)


def records(kind: np.dtype[Any], *columns: NDArray[Any]) -> Records:
    """Alarms of one kind, from a column for each of its fields."""
    alarms = np.empty(len(columns[0]) if columns else 0, kind)
    for name, column in zip(kind.names or (), columns, strict=bool(columns)):
        alarms[name] = column
    return alarms.view(np.recarray)


def joined(none: Records, parts: Sequence[Records]) -> Records:
    """`none` is an empty array of their kind."""
    parts = [part for part in parts if len(part)] or [none]
    return parts[0] if len(parts) == 1 else np.concatenate(parts).view(np.recarray)


NO_CAN_ALARMS, NO_BEACON_ALARMS = records(CAN_ALARM), records(BEACON_ALARM)
