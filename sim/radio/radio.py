"""Carries each tick's beacons to the vehicles that can decode them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import kernel
from foundation.randomness import stream_keys
from sim.fleet import Motion
from sim.radio.air import BAND_M, NEVER, Delivery, Packets, Technology
from sim.radio.dsrc import Dsrc
from sim.radio.neighbours import gather
from sim.radio.settings import RadioSettings
from sim.radio.sidelink import Sidelink

TECHNOLOGIES: dict[str, Callable[[RadioSettings, int, NDArray[np.uint64]], Technology]] = {
    "802.11p": Dsrc,
    "c-v2x": Sidelink,
}


class Receptions(NamedTuple):
    """One row for each beacon that a vehicle decoded."""

    message: NDArray[np.int32]
    """Ascending indices into the messages that were broadcast."""
    receiver: NDArray[np.int32]


class Radio:
    def __init__(
        self, settings: RadioSettings, beacon_bytes: int, names: Sequence[str], seed: int
    ) -> None:
        settings.check_size(beacon_bytes)
        self._name = settings.technology
        keys = stream_keys(seed, "radio", names)
        self._technology = TECHNOLOGIES[self._name](settings, beacon_bytes, keys)
        self._offered, self._delivered = np.zeros(
            (2, int(self._technology.reach) // BAND_M + 2), np.int64
        )
        self._sent = self._expired = 0
        self._first_ns, self._last_ns = np.full((2, len(names)), [[-NEVER], [NEVER]])

    def broadcast(self, time_ns: NDArray[Any], sender: NDArray[Any], motion: Motion) -> Receptions:
        """Send one tick's messages, given in any order, from and to the active vehicles."""
        order = np.flatnonzero(motion.active[sender])
        if len(order) == 0:
            return Receptions(np.empty(0, np.int32), np.empty(0, np.int32))
        order = order[time_ns[order].argsort(kind="stable")]
        origins = motion.position[sender[order]]
        times, senders = time_ns[order].astype(np.int64), sender[order].astype(np.int64)
        crowd = gather(motion, origins, self._technology.reach)
        room = np.empty((crowd.spans[..., 1] - crowd.spans[..., 0]).sum(), np.int32)
        delivery = Delivery(
            room, np.empty((len(order), 2), np.int64), self._offered, self._delivered
        )
        packets = Packets(times, senders, *origins.T.copy())
        self._expired += self._technology.carry(packets, crowd, delivery)
        self._sent += len(order)
        self._first_ns[crowd.vehicle] = np.minimum(self._first_ns[crowd.vehicle], times[0])
        self._last_ns[crowd.vehicle] = times[-1]

        spans = np.zeros((len(sender), 2), np.int64)
        spans[order] = delivery.spans
        heard = Receptions(*np.empty((2, np.diff(spans).sum()), np.int32))
        _list_by_message(spans, room, heard)
        return heard

    def busy_ns(self) -> NDArray[np.float64]:
        """For each vehicle, the channel time so far in which it sensed a transmission."""
        return self._technology.busy_ns()

    def summary(self) -> dict[str, Any]:
        listened_ns = (self._last_ns - self._first_ns).clip(0).sum(dtype=np.float64)
        bands = np.flatnonzero(
            self._offered[: int(self._technology.channel.sensing_range) // BAND_M]
        )
        load = min(1, self.busy_ns().sum() / listened_ns) if listened_ns else None
        return {
            "technology": self._name,
            "sent": self._sent,
            "expired": self._expired,
            "received": int(self._delivered.sum()),
            "channel_load": load and round(float(load), 4),
            "delivery_by_distance": {
                f"{band * BAND_M} m": round(float(self._delivered[band] / self._offered[band]), 4)
                for band in bands
            },
        }


@kernel
def _list_by_message(
    spans: NDArray[np.int64], receivers: NDArray[np.int32], heard: Receptions
) -> None:
    row = 0
    for message in range(len(spans)):
        for place in range(spans[message, 0], spans[message, 1]):
            heard.message[row], heard.receiver[row] = message, receivers[place]
            row += 1
