"""The speed that a vehicle's V2X unit reads off its bus, which an attack can forge or starve."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim.can.car import Car, find_signal
from sim.can.frames import Traffic
from sim.can.readings import SignalReader, Watch
from sim.can.sources import unit_factor

_PERIODS_UNTIL_STALE = 3


@dataclass(frozen=True)
class SpeedReadings:
    speed: NDArray[np.float64]
    """In m/s, or NaN before the first frame."""
    forged: NDArray[np.bool_]
    """It came from an attacker's frame."""
    stale: NDArray[np.bool_]
    """It is more than three periods old."""
    age_ns: NDArray[np.int64]
    campaign: NDArray[np.int16]
    """The attack that forged it, or `NO_CAMPAIGN`."""


class BusSpeed:
    def __init__(self, car: Car, signal_name: str, vehicles: NDArray[np.int64]) -> None:
        """`vehicles` are the group's numbers in the fleet."""
        message, signal = find_signal(car.on(car.monitored), signal_name)
        source = message.sources[signal.name]
        self.vehicles = vehicles
        self._by_number = np.argsort(vehicles)
        self._watch = Watch(SignalReader(message, signal), len(vehicles))
        self._offset = source.offset
        self._gain = unit_factor(source.follows, signal.unit)[0] * source.scale
        pages = {page for other in message.signals.values() for page in other.pages if page.mask}
        turns = len(pages) if signal.pages[0].mask else 1
        self.stale_ns = _PERIODS_UNTIL_STALE * message.period_ns * turns

    def update(self, traffic: Traffic, start_ns: int, end_ns: int) -> None:
        self._watch.update(traffic, start_ns, end_ns)

    def at(self, vehicle: NDArray[np.integer], time_ns: NDArray[np.int64]) -> SpeedReadings:
        """What these vehicles had last read at these moments of the latest tick."""
        places = self._by_number[np.searchsorted(self.vehicles, vehicle, sorter=self._by_number)]
        read = self._watch.at(places, time_ns)
        age_ns = time_ns - read.time_ns
        stale = (age_ns > self.stale_ns) & ~np.isnan(read.value)
        speed = (read.value - self._offset) / self._gain
        return SpeedReadings(speed, read.forged, stale, age_ns, read.campaign)
