"""The simulated traffic on which the bundled detectors train: many small, random worlds.

Each episode draws its own map, drivers, sensors, beacon rate, losses and attack sizes, so that
a model learns what holds in all of them. No real map or message is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foundation.randomness import stream, stream_key
from foundation.units import MILLISECOND, SECOND
from sim.attacks import Campaign
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.dataset import Moving, attack_of, car_names, drive_and_send
from sim.beacons.messages import CLASSES, FAULT_CLASSES, UNLABELLED
from sim.beacons.settings import BeaconSettings, SensorSettings
from sim.roads.maps import build_roads
from sim.roads.mobility import build_mobility
from sim.roads.settings import DriverSettings, DrivingSettings, RoadSettings
from twins.beacon_ids.checks import MOST_SPEED_ERROR
from twins.beacon_ids.settings import MOST_LAGS
from twins.beacon_ids.training.aggressive_driving import AggressiveTraffic
from twins.beacon_ids.training.augmentation import add_artefacts, lose_messages
from twins.beacon_ids.training.corpus import COLUMNS, Messages

_SENDERS, _ATTACKERS = 70, 48
_DURATION_NS = 80 * SECOND
_LABELLED_A_SENDER = 50
_NEEDS_MAP = "constant_position_offset"
_SENSOR_RANGES = {
    "position": (0.15, 2.5),
    "jitter": (0.005, 0.4),
    "speed": (0.0003, MOST_SPEED_ERROR),
}


@dataclass(frozen=True)
class Curriculum:
    features: str
    classes: tuple[str, ...]
    episodes: int = 160

    @property
    def training(self) -> dict[str, Any]:
        """The settings of `train beacons` that make the bundled model."""
        # Honest senders are the largest class, and evening that out would cost false alarms.
        return {
            "model": "mlp-2hl",
            "features": self.features,
            "lags": MOST_LAGS,
            "rounds": 25,
            "learning_rate": 0.005,
            "final_learning_rate": 0.0003,
            "balance": False,
            "undersample": False,
            "held_out": 0.05,
        }

    def messages(self, seed: int) -> list[Messages]:
        return [_episode(number, seed, self.classes) for number in range(self.episodes)]


CURRICULA = {
    "curriculum": Curriculum("kinematic", FAULT_CLASSES),
    "curriculum-19": Curriculum("kinematic-19", CLASSES),
}


def _episode(number: int, seed: int, classes: Sequence[str]) -> Messages:
    """Every other world has no map, and so no constant offsets, which only a map can show."""
    random = stream(seed, "episode", number)
    world_seed = stream_key(seed, "episode world", number)
    has_map = number % 2 == 0
    # A flood is a rate above the honest one, so it can be learned only for one honest rate.
    settings = _beacons(random, any_rate="dos" not in classes)
    duration_ns = _DURATION_NS if settings.rate < 5 else _DURATION_NS // 2
    attacks = [name for name in classes[1:] if has_map or name != _NEEDS_MAP]
    campaigns = _campaigns(random, attacks, duration_ns)
    tick_ns = int(random.choice([100, 200, 1000], p=[0.1, 0.4, 0.5])) * MILLISECOND

    groups = [(DrivingSettings(driver=_driver(random)), _SENDERS)]
    roads = build_roads(_roads(random), groups)
    mobility: Moving = build_mobility(roads, groups, car_names(_SENDERS), world_seed)
    if random.random() < 0.6:
        mobility = AggressiveTraffic(mobility, duration_ns, random)
    table = drive_and_send(mobility, roads, settings, campaigns, duration_ns, world_seed, tick_ns)
    table = lose_messages(add_artefacts(table, random), random)

    # Neither a flood nor a fast rate may outweigh the rest. Unlabelled messages are still history.
    lots = pl.len().over("vehicle") * pl.Series(random.random(len(table)))
    label = pl.when(lots < _LABELLED_A_SENDER).then("label").otherwise(UNLABELLED)
    table = table.with_columns(label=label).select(COLUMNS)
    return Messages(table, roads.distance_from_road if has_map else None, world=-1 - number)


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _roads(random: np.random.Generator) -> RoadSettings:
    shape, lanes = random.random(), int(random.integers(1, 4))
    layout: dict[str, Any]
    if shape < 0.08:
        length, limit = random.uniform(1500, 4000), random.uniform(22, 42)
        layout = {"highway": {"length": length, "lanes": lanes, "speed_limit": limit}}
    elif shape < 0.16:
        length, limit = random.uniform(1500, 4000), random.uniform(10, 28)
        layout = {"ring": {"length": length, "lanes": lanes, "speed_limit": limit, "two_way": True}}
    else:
        block = _log_uniform(random, 90, 400)
        side = max(3, round(random.uniform(400, 1600) / block) + 1)
        grid = {"columns": side, "rows": side, "block": block, "lanes": lanes}
        traffic = {"speed_limit": random.uniform(8.3, 20), "traffic_lights": random.random()}
        layout = {"grid": grid | traffic}
    return RoadSettings.model_validate(layout)


def _driver(random: np.random.Generator) -> DriverSettings:
    return DriverSettings(
        acceleration=random.uniform(1.5, 3.5), deceleration=random.uniform(2.5, 5)
    )


def _beacons(random: np.random.Generator, any_rate: bool) -> BeaconSettings:
    errors = {name: _log_uniform(random, *limits) for name, limits in _SENSOR_RANGES.items()}
    sensors = SensorSettings(wander=round(_log_uniform(random, 4, 30) * SECOND), **errors)
    rate = float(random.choice([1, 2, 5, 10], p=[0.76, 0.08, 0.06, 0.1])) if any_rate else 1
    preset = "veremi" if random.random() < 0.4 else None
    return BeaconSettings.model_validate({"rate": rate, "sensors": sensors, "preset": preset})


def _campaigns(
    random: np.random.Generator, attacks: Sequence[str], duration_ns: int
) -> list[Campaign[BeaconAttack]]:
    """One for each attacker. Some start or stop on the way, and some have unusual sizes."""
    campaigns = []
    for vehicle, name in enumerate(np.resize(random.permutation(attacks), _ATTACKERS)):
        attack = attack_of(str(name))
        if hasattr(attack, "offset") and random.random() < 0.25:
            offset = attack.offset * _log_uniform(random, 0.6, 1.6)
            attack = attack.model_copy(update={"offset": offset})
        span = (0, duration_ns)
        if random.random() < 0.12:
            span = (
                int(random.integers(duration_ns // 3)),
                int(duration_ns * random.uniform(0.7, 1.3)),
            )
        campaigns.append(Campaign(vehicle, attack, (vehicle,), *span))
    return campaigns
