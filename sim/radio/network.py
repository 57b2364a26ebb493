"""Moves models between vehicles and the server, through roadside units or the mobile network."""

import math
from collections import Counter
from typing import Any, Literal

import numpy as np
import simpy
from numpy.typing import NDArray

from foundation.units import SECOND
from sim.fleet import Motion
from sim.radio.settings import RadioSettings
from sim.roads.rsus import UNCOVERED, Rsus

Direction = Literal["up", "down"]
_CELLULAR = -2
_ROUNDING_BITS = 1e-3


class Transfer(simpy.Event):
    """Succeeds when its last byte arrives. Out of coverage it waits, so race it with a deadline."""

    def __init__(
        self, network: "AccessNetwork", vehicle: int, size: int, direction: Direction
    ) -> None:
        super().__init__(network.env)
        self.vehicle, self.size_bytes, self.direction = vehicle, size, direction
        self.bits_left = 8.0 * size
        self.airtime_ns = 0.0
        """The time for which its bytes so far have had a channel to themselves."""
        self.path, self.rate = UNCOVERED, 0.0
        self._network = network

    @property
    def moved_bytes(self) -> int:
        return self.size_bytes - math.ceil((self.bits_left - _ROUNDING_BITS) / 8)

    def cancel(self) -> None:
        """Free its share of the channel. Harmless once it is finished or cancelled."""
        self._network.withdraw(self)


class AccessNetwork:
    """A fluid model: the transfers through one unit share its capacity equally at every instant."""

    def __init__(
        self, env: simpy.Environment, settings: RadioSettings, rsus: Rsus, motion: Motion
    ) -> None:
        self.env, self.motion = env, motion
        self._settings, self._rsus = settings, rsus
        self._rsu: NDArray[np.int32] | None = None
        self._moving: dict[Transfer, None] = {}
        self._arriving: set[Transfer] = set()
        self._settled_ns = int(env.now)
        self._alarm: simpy.Event | None = None
        self._counts: Counter[str] = Counter()
        self._airtime_ns = 0.0

    @property
    def rsu(self) -> NDArray[np.int32]:
        """Each vehicle's serving unit, or UNCOVERED."""
        if self._rsu is None:
            self._rsu = self._rsus.covering(self.motion)
        return self._rsu

    @property
    def connected(self) -> NDArray[np.bool_]:
        """Which vehicles could move data now."""
        if self._settings.updates_via == "rsu":
            return np.asarray(self.rsu != UNCOVERED)
        return self.motion.active.copy()

    def advance(self, end_ns: int, motion: Motion) -> None:
        """Take up the vehicles' new places: transfers hand over, pause and resume."""
        self.motion, self._rsu = motion, None
        if self._moving:
            self._reshare_soon()

    def transfer(self, vehicle: int, size_bytes: int, direction: Direction) -> Transfer:
        transfer = Transfer(self, vehicle, size_bytes, direction)
        self._reshare_soon()
        self._moving[transfer] = None
        self._counts["transfers"] += 1
        return transfer

    def withdraw(self, transfer: Transfer) -> None:
        if transfer in self._moving or transfer in self._arriving:
            self._reshare_soon()
            self._arriving.discard(transfer)
            self._counts["cancelled"] += 1
        if transfer in self._moving:
            del self._moving[transfer]
            self._counts[f"bytes_{transfer.direction}"] += transfer.moved_bytes

    def summary(self) -> dict[str, Any]:
        self._settle()
        keys = ("transfers", "completed", "cancelled", "pauses", "bytes_up", "bytes_down")
        counts = {key: self._counts[key] for key in keys}
        for transfer in self._moving:
            counts[f"bytes_{transfer.direction}"] += transfer.moved_bytes
        return {**counts, "airtime_s": round(self._airtime_ns / SECOND, 6)}

    def _reshare_soon(self) -> None:
        """Wait for the instant's other changes, so that a round's transfers are shared out once."""
        self._settle()
        self._set_alarm(0)

    def _set_alarm(self, delay_ns: int) -> None:
        self._alarm = self.env.timeout(delay_ns)
        self._alarm.callbacks.append(self._reshare)

    def _settle(self) -> None:
        """Credit the transfers with what has moved since the rates were last set."""
        elapsed_ns = int(self.env.now) - self._settled_ns
        self._settled_ns += elapsed_ns
        for transfer in self._moving if elapsed_ns else ():
            if transfer.rate:
                bits = min(transfer.bits_left, transfer.rate * elapsed_ns / SECOND)
                airtime_ns = bits / self._capacity(transfer) * SECOND
                transfer.bits_left -= bits
                transfer.airtime_ns += airtime_ns
                self._airtime_ns += airtime_ns

    def _reshare(self, alarm: simpy.Event) -> None:
        if alarm is not self._alarm:
            return
        self._settle()
        for transfer in list(self._moving):
            if transfer.rate and transfer.bits_left < _ROUNDING_BITS:
                self._deliver(transfer)
                continue
            path = self._path(transfer.vehicle)
            self._counts["pauses"] += path == UNCOVERED and transfer.path != UNCOVERED
            transfer.path, transfer.rate = path, 0.0
        sharing = Counter(transfer.path for transfer in self._moving)
        soonest_s = math.inf
        for transfer in self._moving:
            if transfer.path != UNCOVERED:
                users = 1 if transfer.path == _CELLULAR else sharing[transfer.path]
                transfer.rate = self._capacity(transfer) / users
                soonest_s = min(soonest_s, transfer.bits_left / transfer.rate)
        if soonest_s < math.inf:
            self._set_alarm(math.ceil(soonest_s * SECOND))

    def _deliver(self, transfer: Transfer) -> None:
        def arrive(_: simpy.Event) -> None:
            if transfer in self._arriving:
                self._arriving.remove(transfer)
                self._counts["completed"] += 1
                transfer.succeed()

        del self._moving[transfer]
        self._arriving.add(transfer)
        transfer.bits_left = 0
        self._counts[f"bytes_{transfer.direction}"] += transfer.size_bytes
        link = self._settings.cellular if transfer.path == _CELLULAR else self._rsus.settings
        self.env.timeout(link.latency).callbacks.append(arrive)

    def _path(self, vehicle: int) -> int:
        via = self._settings.updates_via
        unit = UNCOVERED if via == "cellular" else int(self.rsu[vehicle])
        if unit == UNCOVERED and via != "rsu" and self.motion.active[vehicle]:
            return _CELLULAR
        return unit

    def _capacity(self, transfer: Transfer) -> int:
        if transfer.path != _CELLULAR:
            return self._rsus.settings.capacity
        cellular = self._settings.cellular
        return cellular.uplink if transfer.direction == "up" else cellular.downlink
