"""Every group's CAN buses and the detectors on them, advanced together."""

from typing import TYPE_CHECKING, Any

from scenarios.plan import Plan
from sim.can.attacks.base import CanAttack
from sim.can.bus_speed import BusSpeed
from sim.can.buses import Buses
from sim.fleet import Motion
from sim.results.recorder import Recorder
from twins.can_ids.runtime.monitor import Monitor

if TYPE_CHECKING:
    from twins.can_ids.federated.task import CanTask

_ALWAYS_REPORTED = (
    "frames",
    "windows",
    "attacks",
    "attacks_detected",
    "attacks_late",
    "attacks_by_chance",
    "attacks_unwatched",
    "attacks_not_carried",
    "false_alarms",
)


class CanLayer:
    def __init__(self, plan: Plan, recorder: Recorder) -> None:
        scenario = plan.scenario
        campaigns = plan.campaigns_of(CanAttack)  # type: ignore[type-abstract]
        self._members = members = scenario.members()
        self.buses: dict[str, Buses] = {}
        self.monitors: dict[str, Monitor] = {}
        self.task = _federated_task(plan)
        self._aimed_at = {
            group: sum(vehicle in vehicles for each in campaigns for vehicle in each.vehicles)
            for group, vehicles in members.items()
        }
        for group in scenario.vehicles:
            if group.can is None:
                continue
            car, vehicles = plan.cars[group.name], members[group.name]
            buses = Buses(car, vehicles, plan.names, campaigns, scenario.seed, recorder)
            self.buses[group.name] = buses
            network = self.task.detector_for(vehicles) if self.task else None
            if network or group.can.detector is not None:
                self.monitors[group.name] = monitor = Monitor(
                    group.can, group.accelerator, buses, vehicles, campaigns, recorder, network
                )
                monitor.on_windows = self.task.collect if self.task else None

    def advance(self, end_ns: int, motion: Motion) -> None:
        for group, buses in self.buses.items():
            traffic = buses.advance(end_ns, motion)
            if group in self.monitors:
                self.monitors[group].observe(traffic, end_ns)

    def bus_speeds(self) -> list[BusSpeed]:
        """For the groups whose beacons take their speed from the bus."""
        return [buses.bus_speed for buses in self.buses.values() if buses.bus_speed is not None]

    def summary(self) -> dict[str, Any]:
        """Counts over the whole fleet, and under `groups` each group's own figures."""
        groups = {group: buses.summary() for group, buses in self.buses.items()}
        for group, monitor in self.monitors.items():
            groups[group] |= monitor.summary()
        for group, figures in groups.items():
            carried = len(self.buses[group].carried)
            figures["attacks_unwatched"] = carried - figures.get("attacks", 0)
            figures["attacks_not_carried"] = self._aimed_at[group] - carried
            if group not in self.monitors:
                figures["unwatched_vehicles"] = len(self._members[group])
        totals: dict[str, float] = dict.fromkeys(_ALWAYS_REPORTED, 0)
        for figures in groups.values():
            for name, value in figures.items():
                if isinstance(value, int | float):
                    totals[name] = totals.get(name, 0) + value
        return {**totals, "groups": groups}


def _federated_task(plan: Plan) -> "CanTask | None":
    scenario = plan.scenario
    if scenario.learning is None or scenario.learning.task != "can":
        return None
    from twins.can_ids.federated.task import CanTask

    name, can = next((group.name, group.can) for group in scenario.vehicles if group.can)
    campaigns = plan.campaigns_of(CanAttack)  # type: ignore[type-abstract]
    recipe, fleet = scenario.can_training, len(plan.names)
    return CanTask(can, plan.cars[name], campaigns, recipe, fleet, scenario.seed)
