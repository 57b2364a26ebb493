"""The CAN layer of a run: the networks of one group of vehicles, driven by their motion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.units import SECOND
from sim.attacks import Campaign
from sim.can.attacks.base import CanAttack
from sim.can.bus_speed import BusSpeed
from sim.can.car import Car
from sim.can.drivetrain import sensor_values
from sim.can.frames import ERROR_FRAME, Traffic
from sim.can.network import CanNetwork
from sim.can.outages import Outages
from sim.can.recording import FrameLog, LoadLog, SignalLog, record_latencies, record_outages
from sim.fleet import Motion
from sim.recorder import Recorder

_OUTAGE_MEMORY = 10 * SECOND


class Buses:
    def __init__(
        self,
        car: Car,
        vehicles: Sequence[int],
        names: Sequence[str],
        campaigns: Sequence[Campaign[CanAttack]],
        seed: int,
        recorder: Recorder,
    ) -> None:
        """`vehicles` are the group's numbers in the fleet, whose `names` are all given."""
        self.car, self.vehicles, self._recorder = car, vehicles, recorder
        self._vehicles = np.array(vehicles, np.int64)
        places = {vehicle: place for place, vehicle in enumerate(vehicles)}
        own = [
            replace(campaign, vehicles=tuple(places[v] for v in campaign.vehicles if v in places))
            for campaign in campaigns
        ]
        self._network = network = CanNetwork(car, [names[v] for v in vehicles], own, seed)
        self._distance = np.zeros(len(vehicles))
        self._frame_log = FrameLog(network, self._vehicles, recorder)
        self._load_log = LoadLog(network, self._vehicles, recorder)
        self._signal_log = SignalLog(network, self._vehicles, recorder)
        self._outages = np.zeros((0, 5), np.int64)
        self._injected = self._errors = 0
        self.bus_speed = (
            BusSpeed(car, car.beacon_speed, self._vehicles) if car.beacon_speed else None
        )
        record_outages(self.outages, recorder)

    @property
    def outages(self) -> Outages:
        """The suspensions and forced bus-offs that have begun, until ten seconds after they end."""
        return Outages.from_rows(self._outages)

    @property
    def carried(self) -> NDArray[np.int64]:
        """Rows of vehicle, campaign and when its first frame or outage was on a bus."""
        rows = self._network.engine.carried()
        rows[:, 0] = self._vehicles[rows[:, 0]]
        return rows

    def advance(self, end_ns: int, motion: Motion) -> Traffic:
        """What the monitored bus carries before `end_ns`. It is overwritten by the next call."""
        start_ns, own = self._network.engine.now_ns, self._vehicles
        active, speed = motion.active[own], motion.speed[own]
        drive = sensor_values(speed, motion.acceleration[own], motion.yaw_rate[own], self._distance)
        self._distance += active * speed * ((end_ns - start_ns) / SECOND)
        traffic, outages = self._network.advance(end_ns, active, drive[:, None].copy())

        errors = np.flatnonzero(traffic.frames.flags & ERROR_FRAME)
        self._errors += len(errors)
        labels = traffic.frames.label
        self._injected += int(np.count_nonzero(labels) - np.count_nonzero(labels[errors]))
        self._outages = self._outages[self._outages[:, 2] > start_ns - _OUTAGE_MEMORY]
        if len(outages):
            outages[:, 0] = own[outages[:, 0]]
            self._outages = np.concatenate([self._outages, outages])
            record_outages(Outages.from_rows(outages), self._recorder)
        self._frame_log.record(traffic, start_ns, end_ns)
        self._load_log.record(active, start_ns, end_ns)
        self._signal_log.record(traffic, start_ns, end_ns)
        if self.bus_speed:
            self.bus_speed.update(traffic, start_ns, end_ns)
        return self._network.monitored(traffic)

    def finish(self) -> None:
        """Write the last tables."""
        self._load_log.flush(self._network.engine.now_ns)
        record_latencies(self._network, int(self._vehicles[0]), self._recorder)
        vehicle, attack, start_ns = self.carried.T
        table = self._recorder.table(
            "can_carried", attack=np.int32, vehicle=np.int32, start_ns=np.int64
        )
        table.append(attack=attack, vehicle=vehicle, start_ns=start_ns)

    def summary(self) -> dict[str, Any]:
        engine = self._network.engine
        return {
            "frames": int(engine.state.buses["frames"].sum()),
            "injected_frames": self._injected,
            "error_frames": self._errors,
            "dropped_frames": int(engine.latency()["dropped"][:, : len(self.car.messages)].sum()),
            "bus_offs": self._network.bus_offs,
            **self._load_log.summary(),
        }
