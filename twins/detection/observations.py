"""All that twins are told of the world. No type here has room for a label or a true position."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.can.frames import WireFrames


class BusObservation(NamedTuple):
    """What the monitored buses of one group carried in a tick."""

    frames: WireFrames
    offsets: NDArray[np.int64]
    """The group's i-th vehicle has the frames from `offsets[i]` to `offsets[i + 1]`."""


class AirObservation(NamedTuple):
    """A tick's beacons in time order, and then one entry for each reception of one."""

    time_ns: NDArray[np.int64]
    pseudonym: NDArray[np.int64]
    claim: NDArray[np.float64]
    message: NDArray[np.int32]
    """Which of the beacons was received."""
    receiver: NDArray[np.int32]
    disbelieved: NDArray[np.bool_] | None = None
    """Whether the receiver has been told to ignore that sender. None if no receiver has."""


class Observations(NamedTuple):
    now_ns: int
    """The end of the tick."""
    buses: Mapping[str, BusObservation]
    """By group."""
    air: AirObservation
