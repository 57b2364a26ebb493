"""Checks a `learning` block against the rest of its scenario.

Settings that cannot work are refused. A world in which no round can train, such as one with no
coverage, is a fair end of a sweep, so it runs with a note.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from accelerators.devices import read_device
from foundation.errors import SettingError, under
from foundation.units import SECOND, TIME
from scenarios.schema import Scenario
from sim.attacks import Attack, Campaign
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.messages import FAULT_CLASSES
from sim.roads.maps import RoadMap
from twins.beacon_ids.networks import NETWORKS
from twins.beacon_ids.settings import WindowSpec
from twins.detection.detectors import RULES
from twins.learning.layers import FloatNetwork
from twins.learning.settings import LearningSettings
from twins.learning.strategies import STRATEGIES

if TYPE_CHECKING:
    from twins.beacon_ids.model import BeaconModel

_LARGEST_MODEL_BYTES = 1_000_000
"""More than any built-in network takes."""
_SMALL_FLEET = 20
"""Any larger one has two senders that are not held out."""


def check_learning(
    scenario: Scenario, roads: RoadMap, campaigns: Sequence[Campaign[Attack]]
) -> Iterator[str]:
    """Yields notes for the author. Keys are from the scenario's root."""
    learning = scenario.learning
    if learning is None:
        return
    with under("learning"):
        fitting = scenario.rounds_opening()
        if fitting == 0:
            raise SettingError(
                f"the first round opens at {TIME.format(learning.round_every)}, "
                f"but the run ends at {TIME.format(scenario.duration)}",
                "round_every",
            )
        _refuse_unfit_schedule(scenario, learning)
        _refuse_unfit_cohort(scenario, learning, roads)
        if learning.privacy:
            _refuse_unfit_privacy(scenario, learning)
    if obstacle := next(_obstacles(scenario, learning, roads, campaigns), None):
        yield f"no learning round can train: {obstacle}"
    vehicles = scenario.fleet_size()
    if learning.clients and learning.clients > vehicles:
        yield f"learning.clients is {learning.clients:,}, but the fleet has {vehicles:,} vehicles"
    if fitting < learning.rounds and learning.schedule != "async":
        yield f"only {fitting} of the {learning.rounds} learning rounds open before the run ends"


def _obstacles(
    scenario: Scenario,
    learning: LearningSettings,
    roads: RoadMap,
    campaigns: Sequence[Campaign[Attack]],
) -> Iterator[str]:
    aggregates = learning.schedule != "personal"
    if aggregates and _only_units(scenario) and not _has_coverage(scenario, roads):
        yield "no unit covers a road; add one under `rsus`, or set radio.updates_via: cellular"
    yield from _too_few_clients(scenario, learning)
    if aggregates:
        yield from _short_deadline(scenario, learning)
    if learning.task == "beacons":
        yield from _no_windows(scenario, learning)
        yield from _lone_sender(scenario, learning, campaigns)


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


def _starts_trained(scenario: Scenario) -> bool:
    return scenario.beacons.detector not in (None, RULES)


def _refuse_unfit_schedule(scenario: Scenario, learning: LearningSettings) -> None:
    if learning.schedule == "personal" and not (
        learning.task == "can" or _starts_trained(scenario)
    ):
        raise SettingError(
            "`personal` fine-tunes a model; name one in beacons.detector", "schedule"
        )
    if learning.schedule == "rsu" and scenario.radio.updates_via == "cellular":
        raise SettingError("`rsu` needs updates to pass through roadside units", "schedule")
    vehicles = scenario.fleet_size()
    if learning.schedule == "async" and learning.buffer > vehicles:
        raise SettingError(f"would never fill from {vehicles} vehicles", "buffer")
    with under("twin_accelerator"):
        read_device(learning.twin_accelerator)


def _last_call(scenario: Scenario, learning: LearningSettings) -> int:
    """The last moment at which vehicles are invited."""
    if learning.schedule == "async":
        return scenario.duration
    opening = scenario.rounds_opening() * learning.round_every
    return min(opening + _deadline(learning) - _window(learning), scenario.duration)


def _deadline(learning: LearningSettings) -> int:
    return learning.deadline or learning.round_every


def _window(learning: LearningSettings) -> int:
    """How long an invited vehicle has."""
    return _deadline(learning) // (learning.rsu_rounds if learning.schedule == "rsu" else 1)


def _present(scenario: Scenario, learning: LearningSettings) -> int:
    """The vehicles that could train, and arrive in time to."""
    last, beacons = _last_call(scenario, learning), learning.task == "beacons"
    groups = (group for group in scenario.vehicles if beacons or group.can)
    return sum(group.count for group in groups if group.arrive_from < last)


def _too_few_clients(scenario: Scenario, learning: LearningSettings) -> Iterator[str]:
    last, present = _last_call(scenario, learning), _present(scenario, learning)
    by_then = f"before the last round opens, at {TIME.format(last)}"
    if learning.labels and learning.labels.delay >= last:
        yield f"with this labels.delay, no label comes {by_then}"
    if not present:
        yield f"no vehicle that could train arrives {by_then}"
    if learning.task == "beacons" and present == 1:
        yield f"one vehicle alone hears no beacons, and no other arrives {by_then}"


def _refuse_unfit_cohort(scenario: Scenario, learning: LearningSettings, roads: RoadMap) -> None:
    present = _present(scenario, learning) or scenario.fleet_size()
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


def _no_windows(scenario: Scenario, learning: LearningSettings) -> Iterator[str]:
    gap = SECOND / scenario.beacons.rate
    delay = learning.labels.delay if learning.labels else 0
    too_early = _last_call(scenario, learning) <= delay + gap
    if not too_early and (scenario.beacons.pseudonym_every or math.inf) > gap:
        return
    from twins.beacon_ids.features.table import FEATURES

    features = (_start_model(scenario) if _starts_trained(scenario) else learning).features
    if FEATURES[features].fewest_messages > 1:
        cause = "the last round opens" if too_early else "beacons.pseudonym_every changes it"
        yield f"a sample needs two messages under one pseudonym, but {cause} first"


def _lone_sender(
    scenario: Scenario, learning: LearningSettings, campaigns: Sequence[Campaign[Attack]]
) -> Iterator[str]:
    """If all other senders are held out, the one that is left hears nothing to train on."""
    names = scenario.vehicle_names()
    if len(names) > _SMALL_FLEET or not (learning.secure_aggregation or learning.clients):
        return
    from twins.learning.server import pick
    from twins.scoring.labels import choose_held_out

    classes = np.zeros(len(names), np.int8)
    for campaign in campaigns:
        if isinstance(campaign.attack, BeaconAttack) and not learning.privacy:
            classes[list(campaign.vehicles)] = campaign.attack.label
    left = np.flatnonzero(
        ~choose_held_out(names, classes, scenario.beacons.held_out, scenario.seed)
    )
    clients = pick(
        names, range(len(names)), learning.clients or len(names), scenario.seed, "clients"
    )
    if len(left) == 1 and len(set(clients) - {left[0]}) < 1 + learning.secure_aggregation:
        yield f"all senders but {names[left[0]]} are held out, so too few clients get samples"


def _short_deadline(scenario: Scenario, learning: LearningSettings) -> Iterator[str]:
    """Even for a vehicle that has the air to itself, and trains in no time."""
    left = scenario.duration - learning.round_every
    # Finding a model's size loads Numba, which `check` is spared wherever any size would fit.
    if _transfer_time(scenario, learning, _LARGEST_MODEL_BYTES) < min(left, _window(learning)):
        return
    needed = _transfer_time(scenario, learning, _fewest_model_bytes(scenario, learning))
    if learning.schedule != "async" and needed >= (window := _window(learning)):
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


def _fewest_model_bytes(scenario: Scenario, learning: LearningSettings) -> int:
    """0 for a network whose size only PyTorch could tell."""
    if learning.task != "beacons":
        return 0
    if _starts_trained(scenario):
        network = _start_model(scenario).network
        return 4 * network.size if isinstance(network, FloatNetwork) else 0
    if learning.model not in NETWORKS:
        return 0
    from twins.beacon_ids.features.table import window_shape

    shape = window_shape(WindowSpec(learning.features, learning.lags))
    flat = learning.window == "flat"
    return 4 * FloatNetwork(NETWORKS[learning.model], *shape, len(FAULT_CLASSES), flat).size


def _start_model(scenario: Scenario) -> "BeaconModel":
    from twins.beacon_ids.detectors import load_detector

    assert scenario.beacons.detector is not None
    return cast("BeaconModel", load_detector(scenario.beacons.detector))


def _refuse_unfit_privacy(scenario: Scenario, learning: LearningSettings) -> None:
    from twins.beacon_ids.features.table import FEATURES
    from twins.learning.budget import Budget

    assert learning.privacy is not None
    start = _start_model(scenario) if _starts_trained(scenario) else None
    if start and learning.privacy.unit == "message":
        if FEATURES[start.features].reads_echoes:
            cause = "the starting model's features let one message change any number of windows"
            raise SettingError(cause, "privacy")
        if not isinstance(start.network, FloatNetwork):
            raise SettingError("DP-SGD cannot train a plug-in's starting model", "privacy")
    budget = Budget(learning, (start or learning).lags + 1, learning.releases())
    budget.refuse_if_unaffordable(scenario.beacons.samples_kept)
