"""How much memory a run will need, so that one that cannot fit is refused before it starts."""

from collections.abc import Mapping
from pathlib import Path

import psutil

from foundation.errors import InputError
from foundation.units import SECOND
from scenarios.schema import Scenario
from scenarios.tasks.table import task_of
from sim.can.car import Car

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_GB = 1e9
_DRIVER = 0.7 * _GB
_RAY = 0.5 * _GB
_ACTOR = 0.25 * _GB
_VEHICLE = 4_000
_FRAME_IN_A_TICK = 150
_NEIGHBOURS = 60
_TRACK = 600
_UPDATE = 1_000_000


def memory_needed(scenario: Scenario, cars: Mapping[str, Car]) -> dict[str, float]:
    """Bytes by purpose, for a run that trains in its own process. It is rough."""
    vehicles = scenario.fleet_size()
    frames = sum(
        group.count * cars[group.name].frame_rate(bus) * scenario.tick / SECOND
        for group in scenario.vehicles
        if group.can
        for bus in range(len(cars[group.name].buses))
    )
    neighbours = min(vehicles - 1, _NEIGHBOURS)
    needs = {
        "the program": _DRIVER,
        "vehicles": vehicles * _VEHICLE,
        "one tick's CAN frames": frames * _FRAME_IN_A_TICK,
    }
    if scenario.learning or scenario.beacons.detector:
        needs["tracks of neighbours"] = vehicles * neighbours * _TRACK
    if task := task_of(scenario):
        learning = task.learning
        heard = neighbours * scenario.beacons.rate * scenario.duration / SECOND
        needs["training samples"] = vehicles * task.sample_bytes(heard)
        needs["one round's updates"] = (
            min(vehicles, learning.clients_per_round or vehicles) * _UPDATE
        )
    return needs


def refuse_if_too_large(
    scenario: Scenario, cars: Mapping[str, Car], actors: int = 0, copies: int = 1
) -> None:
    """`copies` of the run at once, each with `actors` training for it."""
    needs = memory_needed(scenario, cars)
    if actors and scenario.learning:
        needs["Ray's workers"] = _RAY + actors * _ACTOR
    total, here = copies * sum(needs.values()), _memory_here()
    if total > here:
        largest = max(needs, key=needs.__getitem__)
        at_once = f" with {copies} workers" if copies > 1 else ""
        raise InputError(
            f"{scenario.name} needs about {total / _GB:,.1f} GB of memory{at_once}, "
            f"{copies * needs[largest] / _GB:,.1f} GB of it for {largest}, "
            f"but this machine has {here / _GB:,.1f} GB"
        )


def _memory_here() -> int:
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    total = psutil.virtual_memory().total
    return total if limit == "max" else min(total, int(limit))
