"""Checks a `learning` block against the rest of its scenario.

Settings that cannot work are refused. A world in which no round can train, such as one with no
coverage, is a fair end of a sweep, so it runs with a note.
"""

from collections.abc import Iterator, Sequence

from accelerators.devices import read_device
from foundation.errors import SettingError, under
from foundation.units import SECOND, TIME
from scenarios.schema import Scenario
from scenarios.tasks.base import TaskChecks
from sim.attacks import Attack, Campaign
from sim.roads.maps import RoadMap
from twins.learning.settings import LearningSettings
from twins.learning.strategies import STRATEGIES

_LARGEST_MODEL_BYTES = 1_000_000
"""More than any built-in network takes."""


def check_rounds(
    task: TaskChecks, roads: RoadMap, campaigns: Sequence[Campaign[Attack]]
) -> Iterator[str]:
    """Yields notes for the author. Keys are from the scenario's root."""
    scenario, learning = task.scenario, task.learning
    with under("learning"):
        fitting = scenario.rounds_opening()
        if fitting == 0:
            raise SettingError(
                f"the first round opens at {TIME.format(learning.round_every)}, "
                f"but the run ends at {TIME.format(scenario.duration)}",
                "round_every",
            )
        _refuse_unfit_schedule(scenario, learning)
        _refuse_unfit_cohort(task, roads)
    if obstacle := next(_obstacles(task, roads, campaigns), None):
        yield f"no learning round can train: {obstacle}"
    vehicles = scenario.fleet_size()
    if learning.clients and learning.clients > vehicles:
        yield f"learning.clients is {learning.clients:,}, but the fleet has {vehicles:,} vehicles"
    if fitting < learning.rounds and learning.schedule != "async":
        yield f"only {fitting} of the {learning.rounds} learning rounds open before the run ends"


def _obstacles(
    task: TaskChecks, roads: RoadMap, campaigns: Sequence[Campaign[Attack]]
) -> Iterator[str]:
    scenario, learning, last = task.scenario, task.learning, task.scenario.last_invitation()
    aggregates = learning.schedule != "personal"
    if aggregates and _only_units(scenario) and not _has_coverage(scenario, roads):
        yield "no unit covers a road; add one under `rsus`, or set radio.updates_via: cellular"
    by_then = f"before the last round opens, at {TIME.format(last)}"
    if learning.labels and learning.labels.delay >= last:
        yield f"with this labels.delay, no label comes {by_then}"
    if not (present := _present(task)):
        yield f"no vehicle that could train arrives {by_then}"
    if aggregates:
        yield from _short_deadline(task)
    yield from task.obstacles(present, campaigns)


def _only_units(scenario: Scenario) -> bool:
    return scenario.radio.updates_via == "rsu" or (
        scenario.learning is not None and scenario.learning.schedule == "rsu"
    )


def _has_coverage(scenario: Scenario, roads: RoadMap) -> bool:
    units = scenario.rsus
    if not units.positions or (units.count or 0) > len(units.positions):
        return units.count != 0
    from sim.roads.rsus import place_rsus

    return place_rsus(units, roads).road_coverage > 0


def _refuse_unfit_schedule(scenario: Scenario, learning: LearningSettings) -> None:
    if learning.schedule == "rsu" and scenario.radio.updates_via == "cellular":
        raise SettingError("`rsu` needs updates to pass through roadside units", "schedule")
    vehicles = scenario.fleet_size()
    if learning.schedule == "async" and learning.buffer > vehicles:
        raise SettingError(f"would never fill from {vehicles} vehicles", "buffer")
    with under("twin_accelerator"):
        read_device(learning.twin_accelerator)


def _present(task: TaskChecks) -> int:
    """The vehicles that could train, and arrive in time to."""
    last, groups = task.scenario.last_invitation(), filter(task.can_train, task.scenario.vehicles)
    return sum(group.count for group in groups if group.arrive_from < last)


def _refuse_unfit_cohort(task: TaskChecks, roads: RoadMap) -> None:
    scenario, learning = task.scenario, task.learning
    present = _present(task) or scenario.fleet_size()
    clients = min(present, learning.clients or present)
    invited = min(clients, learning.clients_per_round or clients)
    if learning.secure_aggregation and invited < 2:
        raise SettingError("the sum of one update is that update", "secure_aggregation")
    if learning.strategy not in STRATEGIES.built_in:
        from sim.roads.rsus import place_rsus
        from twins.learning.contract import try_strategy

        merged = learning.buffer if learning.schedule == "async" else invited
        if learning.schedule == "rsu":
            merged = len(place_rsus(scenario.rsus, roads).positions)
        try_strategy(learning, invited, merged)


def _short_deadline(task: TaskChecks) -> Iterator[str]:
    """Even for a vehicle that has the air to itself, and trains in no time."""
    scenario, learning = task.scenario, task.learning
    left = scenario.duration - learning.round_every
    # Finding a model's size loads Numba, which `check` is spared wherever any size would fit.
    if _transfer_time(scenario, learning, _LARGEST_MODEL_BYTES) < min(left, learning.turn_ns):
        return
    needed = _transfer_time(scenario, learning, task.fewest_model_bytes())
    if learning.schedule != "async" and needed >= (window := learning.turn_ns):
        yield f"a vehicle has {TIME.format(window)}, but transfers take {_brief(needed)} or more"
    if needed >= left:
        cause = f"the run ends {TIME.format(left)} after the first round opens"
        yield f"{cause}, but transfers take {_brief(needed)} or more"


def _transfer_time(scenario: Scenario, learning: LearningSettings, model_bytes: int) -> int:
    down = 8 * model_bytes * SECOND
    up, trips = (0 if learning.compression else down), 2
    if learning.training_at == "twin":  # Only samples must cross the air.
        down, up, trips = 0, 0, 1
    units, cell = scenario.rsus, scenario.radio.cellular
    by_unit = trips * units.latency + (down + up) // units.capacity
    by_cell = trips * cell.latency + down // cell.downlink + up // cell.uplink
    ways = {"rsu": by_unit, "cellular": by_cell, "either": min(by_unit, by_cell)}
    return ways[scenario.radio.updates_via]


def _brief(time_ns: int) -> str:
    return f"{time_ns / SECOND:.3g} s"
