"""What a fleet's vehicles carry: detectors, the accelerators that run them, and responses."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from accelerators.float_work import FloatWork, Work
from accelerators.settings import AcceleratorSettings
from sim.can.car import Car
from sim.can.frames import WireFrames
from twins.beacon_ids.settings import FlaggingSettings, WatchSettings
from twins.beacon_ids.watch import AirVerdicts, BeaconWatch
from twins.beacon_ids.windows import RoadDistance
from twins.can_ids.model import CanModel
from twins.can_ids.runtime.car_match import match_car
from twins.can_ids.runtime.detectors import NetworkDetector, open_detector
from twins.can_ids.runtime.monitor import BusVerdicts, Monitor
from twins.can_ids.settings import MonitorSettings
from twins.detection.alarms import NO_CAN_ALARMS, Alarms, joined
from twins.detection.detectors import CanDetector
from twins.detection.observations import AirObservation, Observations
from twins.responses.actions import Action, Ignore, Mute
from twins.responses.reporting import with_reporting
from twins.responses.responder import Responder
from twins.responses.table import ResponseSettings


class WatchedBus(NamedTuple):
    settings: MonitorSettings
    car: Car
    test_drives: Iterable[WireFrames]
    """Attack-free traffic, as the car's maker would record it. Read once at most."""


@dataclass(frozen=True)
class Equipment:
    """What the vehicles of one group are built with."""

    vehicles: range
    accelerator: AcceleratorSettings
    bus: WatchedBus | None = None
    responses: Sequence[ResponseSettings] = ()


class Verdicts(NamedTuple):
    """All that the detectors said in one tick."""

    buses: dict[str, BusVerdicts]
    """By group."""
    air: AirVerdicts
    alarms: Alarms


class Twins:
    """Observations in; alarms and actions out. A vehicle is a number, and never an object.

    Each group has its own CAN detector. Beacons are judged for all groups together, because
    receivers that heard the same messages share one window.
    """

    def __init__(
        self, groups: Mapping[str, Equipment], beacons: WatchSettings, roads: RoadDistance
    ) -> None:
        self._groups = groups
        self.devices = [each.accelerator for each in groups.values() for _ in each.vehicles]
        fleet = len(self.devices)
        self.monitors: dict[str, Monitor] = {}
        for name, group in groups.items():
            if group.bus and (detector_name := group.bus.settings.detector):
                detector = open_detector(detector_name, len(group.vehicles))
                detector.learn(group.bus.test_drives)
                self._monitor(name, detector)
        self.watch = BeaconWatch(beacons, fleet, roads)
        self._responders = _responders(groups.values(), beacons.flagging, fleet)
        self._unready = NO_CAN_ALARMS
        self._ignored_ns: dict[tuple[int, int], int] = {}
        self._muted_ns = np.zeros(fleet, np.int64)

    def observe(self, observations: Observations) -> Verdicts:
        now_ns, buses, air = observations
        on_buses = {
            name: monitor.observe(buses[name])
            for name, monitor in self.monitors.items()
            if not monitor.off
        }
        on_air = self.watch.observe(self._without_ignored(air))
        # An alarm reaches the responses only once the accelerator has finished with its window.
        raised = joined(NO_CAN_ALARMS, [self._unready, *(one.alarms for one in on_buses.values())])
        if len(raised):
            ready = raised["time_ns"] <= now_ns
            raised, self._unready = (raised[rows].view(np.recarray) for rows in (ready, ~ready))
        return Verdicts(on_buses, on_air, Alarms(now_ns, raised, on_air.alarms))

    def respond(self, alarms: Alarms) -> list[Action]:
        """Twins carry out what needs nobody else, from the next tick."""
        actions = [action for each in self._responders for action in each.respond(alarms)]
        for action in actions:
            if isinstance(action, Mute):
                self._muted_ns[action.vehicle] = max(
                    self._muted_ns[action.vehicle], action.until_ns
                )
            elif isinstance(action, Ignore):
                pair = action.vehicle, action.pseudonym
                self._ignored_ns[pair] = max(self._ignored_ns.get(pair, 0), action.until_ns)
        self._ignored_ns = {
            pair: end for pair, end in self._ignored_ns.items() if end > alarms.now_ns
        }
        return actions

    def muted(self, now_ns: int) -> NDArray[np.bool_]:
        """The vehicles that send no beacon in the tick that starts now."""
        return self._muted_ns > now_ns

    def start_with(self, model: CanModel, trained: bool) -> None:
        """Before the first tick, put this network on every bus, for a fleet that will train it."""
        for name, group in self._groups.items():
            if group.bus:
                self._monitor(name, NetworkDetector(model, len(group.vehicles), trained))

    def install(self, vehicles: Sequence[int], model: CanModel) -> None:
        """These vehicles have received a new version of that network."""
        for monitor in self.monitors.values():
            own = [each - monitor.vehicles.start for each in vehicles if each in monitor.vehicles]
            if own and isinstance(monitor.detector, NetworkDetector):
                monitor.detector.install(own, model)

    def beacon_work(self) -> list[Work]:
        """What judging beacons has cost each vehicle's hardware."""
        float_work, watch = cache(FloatWork), self.watch
        counts = zip(self.devices, watch.macs_by.tolist(), watch.judged_by.tolist(), strict=True)
        return [
            float_work(device).inference(macs // max(judged, 1), judged)
            for device, macs, judged in counts
        ]

    def _monitor(self, name: str, detector: CanDetector) -> None:
        group = self._groups[name]
        assert group.bus is not None
        settings, car, _ = group.bus
        off = False
        if isinstance(detector, NetworkDetector) and not settings.any_car:
            off = match_car(detector.model.encoding, car).wrong
        self.monitors[name] = Monitor(
            detector, settings.shift, group.accelerator, group.vehicles, off
        )

    def _without_ignored(self, air: AirObservation) -> AirObservation:
        if not self._ignored_ns:
            return air
        vehicle, pseudonym = np.array(list(self._ignored_ns)).T
        # Pseudonyms have 48 random bits, so adding a receiver's index keeps pairs apart.
        heard = (air.pseudonym[air.message] << 15) + air.receiver
        ignored = np.isin(heard, (pseudonym << 15) + vehicle)
        return air._replace(
            disbelieved=ignored if air.disbelieved is None else ignored | air.disbelieved
        )


def _responders(
    groups: Iterable[Equipment], flagging: FlaggingSettings, fleet: int
) -> list[Responder]:
    """Groups with equal settings share one response."""
    settings: dict[str, ResponseSettings] = {}
    vehicles: defaultdict[str, list[int]] = defaultdict(list)
    for group in groups:
        for each in with_reporting(group.responses, flagging.abnormal, flagging.last):
            settings[key := each.model_dump_json()] = each
            vehicles[key] += group.vehicles
    return [Responder(each, vehicles[key], fleet) for key, each in settings.items()]
