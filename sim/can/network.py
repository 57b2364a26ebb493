"""Cars of one model under attack: the engine, and the outages that its attacks cause."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sim.attacks import Campaign
from sim.can.attacks.base import CanAttack
from sim.can.attacks.tactic import Action
from sim.can.captures.timing import with_captured_timing
from sim.can.car import Car
from sim.can.engine.faults import WENT_BUS_OFF
from sim.can.engine.fleet import BusEngine, recovery_ns
from sim.can.engine.rules import Strike
from sim.can.frames import ERROR_FRAME, Traffic


class CanNetwork:
    """Vehicles are numbered by their place in `names`, in the campaigns too."""

    def __init__(
        self, car: Car, names: Sequence[str], campaigns: Sequence[Campaign[CanAttack]], seed: int
    ) -> None:
        self.car = car = with_captured_timing(car)
        self.strikes = [
            Strike(
                c.index,
                c.attack,
                c.attack.checked_plan(car),
                c.attack.bus_in(car),
                c.vehicles,
                c.start_ns,
                c.end_ns,
            )
            for c in campaigns
            if c.vehicles and c.start_ns < c.end_ns
        ]
        self.engine = BusEngine(car, names, self.strikes, seed)
        self.bus_offs = 0

    def advance(
        self, end_ns: int, active: NDArray[np.bool_], drive: NDArray[np.float64]
    ) -> tuple[Traffic, NDArray[np.int64]]:
        """Every bus's frames, and the outages that began, as rows in the order of `Outages`."""
        start_ns = self.engine.now_ns
        traffic = self.engine.advance(end_ns, active, drive)
        outages = self._suspensions(start_ns, end_ns) + self._bus_offs(traffic)
        return traffic, np.array(outages, np.int64).reshape(-1, 5)

    def monitored(self, traffic: Traffic) -> Traffic:
        """What a receiver on the monitored bus is handed."""
        frames = traffic.frames
        if len(self.car.buses) == 1 and not np.any(frames.flags & ERROR_FRAME):
            return traffic
        heard = np.flatnonzero(
            (frames.bus == self.car.monitored) & (frames.flags & ERROR_FRAME == 0)
        )
        return Traffic(
            frames[heard], np.searchsorted(heard, traffic.offsets), traffic.campaign[heard]
        )

    def _suspensions(self, start_ns: int, end_ns: int) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = []
        for strike in self.strikes:
            if strike.plan.action != Action.SILENCE:
                continue
            burst, whole = strike.attack.burst, strike.end_ns - strike.start_ns
            length, cycle = (burst.length, burst.length + burst.pause) if burst else (whole, whole)
            first = max(strike.start_ns, start_ns + (strike.start_ns - start_ns) % cycle)
            rows += [
                (
                    vehicle,
                    begin,
                    min(begin + length, strike.end_ns),
                    strike.attack.label,
                    strike.campaign,
                )
                for begin in range(first, min(end_ns, strike.end_ns), cycle)
                for vehicle in strike.vehicles
            ]
        return rows

    def _bus_offs(self, traffic: Traffic) -> list[tuple[int, ...]]:
        frames = traffic.frames
        errors = np.flatnonzero(frames.flags & ERROR_FRAME)
        fatal = errors[frames.can_id[errors] & WENT_BUS_OFF != 0]
        self.bus_offs += len(fatal)
        rows: list[tuple[int, ...]] = []
        for row in fatal[frames.label[fatal] != 0]:
            vehicle = int(np.searchsorted(traffic.offsets, row, "right")) - 1
            time, bus = int(frames.time_ns[row]), int(frames.bus[row])
            back = time + recovery_ns(self.car.buses[bus])
            rows.append((vehicle, time, back, int(frames.label[row]), int(traffic.campaign[row])))
        return rows
