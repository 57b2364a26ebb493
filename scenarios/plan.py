"""A scenario checked against its files: all that can be known before any work starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from accelerators.devices import read_device
from foundation.errors import SettingError, under
from scenarios.campaigns import plan_campaigns
from scenarios.inputs import Inputs
from scenarios.memory import refuse_if_too_large
from scenarios.schema import CanSettings, Scenario
from scenarios.tasks.rounds import check_rounds
from scenarios.tasks.table import task_of
from sim.attacks import Attack, Campaign
from sim.can.attacks.base import CanAttack
from sim.can.build import build_car, check_attack
from sim.can.car import Car
from sim.roads.demand import check_groups
from sim.roads.maps import RoadMap, build_roads
from twins.beacon_ids.checks import check_watch
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.settings import WindowSpec
from twins.can_ids.runtime.car_match import check_match
from twins.detection.detectors import BEACON_DETECTORS, CAN_DETECTORS
from twins.responses.reporting import with_reporting
from twins.responses.responder import Responder

Kind = TypeVar("Kind", bound=Attack)


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    names: list[str]
    roads: RoadMap
    cars: dict[str, Car]
    """The CAN network of each group that has one."""
    campaigns: list[Campaign[Attack]]
    notes: list[str]
    """What was assumed, and what the author may not expect."""
    inputs: Inputs

    def campaigns_of(self, kind: type[Kind]) -> list[Campaign[Kind]]:
        return [
            Campaign(each.index, each.attack, each.vehicles, each.start_ns, each.end_ns)
            for each in self.campaigns
            if isinstance(each.attack, kind)
        ]


def make_plan(scenario: Scenario, inputs: Inputs) -> Plan:
    """Raises SettingError with a key from the scenario's root, or InputError for another file."""
    campaigns = plan_campaigns(scenario)
    cars, notes = _build_cars(scenario)
    notes += _check_can_attacks(scenario, cars)
    refuse_if_too_large(scenario, cars)

    groups = [(group, group.count) for group in scenario.vehicles]
    with under("roads"):
        roads = build_roads(scenario.roads, groups)
    with under("vehicles"):
        check_groups(roads, groups)
    notes += [*roads.notes, *_latecomers(scenario)]
    if task := task_of(scenario):
        remarks = task.check(cars)
        notes += [*check_rounds(task, roads, campaigns), *remarks]

    with under("beacons", "size"):
        scenario.radio.check_size(scenario.beacons.size)
    with under("beacons"):
        learns = task is not None and task.judges_beacons
        notes += check_watch(scenario.beacons, scenario.beacons, learns, scenario.tick)
    _try_twins(scenario)
    return Plan(scenario, scenario.vehicle_names(), roads, cars, campaigns, notes, inputs)


def _build_cars(scenario: Scenario) -> tuple[dict[str, Car], list[str]]:
    """Groups with equal settings share a car, so its files are read once."""
    notes: list[str] = []
    cars: dict[str, Car] = {}
    built: list[tuple[CanSettings, Car]] = []
    for index, group in enumerate(scenario.vehicles):
        with under("vehicles", index, "accelerator"):
            read_device(group.accelerator)
        if group.can is None:
            continue
        car = next((car for settings, car in built if settings == group.can), None)
        if car is None:
            with under("vehicles", index, "can"):
                car = build_car(group.can)
                remarks = (*car.notes, *check_match(group.can, car))
            built.append((group.can, car))
            notes += (f"{group.name}: {remark}" for remark in remarks)
        cars[group.name] = car
    return cars, notes


def _check_can_attacks(scenario: Scenario, cars: dict[str, Car]) -> list[str]:
    notes = []
    for index, attack in enumerate(scenario.attacks):
        if isinstance(attack, CanAttack):
            with under("attacks", index):
                group_name = attack.target.partition("/")[0]
                if group_name not in cars:
                    raise SettingError(f"{group_name!r} has no CAN bus to attack", "target")
                remarks = check_attack(cars[group_name], attack)
            notes += [f"attacks.{index}: {remark}" for remark in remarks]
    return notes


def _try_twins(scenario: Scenario) -> None:
    """Make each response, and each plug-in detector. Ours need no trial, and would load Numba."""
    flagging, name = scenario.beacons.flagging, scenario.beacons.detector
    if name in BEACON_DETECTORS and name not in BEACON_DETECTORS.built_in:
        from twins.beacon_ids.detectors import load_detector, spec_of

        window_shape(spec_of(load_detector(str(name))))
    if (learning := scenario.learning) and learning.features not in FEATURES.built_in:
        window_shape(WindowSpec(learning.features, learning.lags))
    for index, group in enumerate(scenario.vehicles):
        with under("vehicles", index, "responses"):
            for settings in with_reporting(group.responses, flagging.abnormal, flagging.last):
                Responder(settings, (), 0)
        name = group.can.detector if group.can else None
        if name in CAN_DETECTORS and name not in CAN_DETECTORS.built_in:
            from twins.can_ids.runtime.detectors import open_detector

            open_detector(str(name), group.count)


def _latecomers(scenario: Scenario) -> Iterator[str]:
    for group in scenario.vehicles:
        if group.arrive_from >= scenario.duration:
            yield f"{group.name}: none arrives before the run ends; see `arrive_from`"
