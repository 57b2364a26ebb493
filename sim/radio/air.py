"""What a radio technology is given for one tick, and what it hands back."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sim.radio.neighbours import Crowd
from sim.radio.propagation import Channel

Records = Any
"""A structured array, or one of its rows. Kernels read the fields as attributes."""

BAND_M = 25
"""Delivery is tallied in bands of this width, centred on its multiples."""
NEVER = -(2**60)


class Packets(NamedTuple):
    """In order of time."""

    time_ns: NDArray[np.int64]
    sender: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]


class Delivery(NamedTuple):
    receivers: NDArray[np.int32]
    """Room for every neighbour of every packet."""
    spans: NDArray[np.int64]
    """(packets, 2): the slice of `receivers` that decoded each packet."""
    offered: NDArray[np.int64]
    """By band of distance: pairs of a packet and a vehicle there."""
    delivered: NDArray[np.int64]


class Technology(Protocol):
    channel: Channel
    reach: float
    """How far from a sender a vehicle can affect, or be affected by, its packet."""

    def carry(self, packets: Packets, crowd: Crowd, delivery: Delivery) -> int:
        """Fill in `delivery`. Returns how many packets expired without being sent."""

    def busy_ns(self) -> NDArray[np.float64]:
        """For each vehicle, the channel time so far in which it sensed a transmission."""
