"""What every beacon attack is: settings that turn into a plan for the sending kernel.

A forged claim is `keep * source + shift + a fresh draw from [low, high]`, on each value of the
state. The source is the sender's own sensors, its past, or a message that it overheard.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim.attacks import Attack
from sim.beacons.messages import CLASSES, STATE

OWN, STOPPED, PAST, ANY_HEARD, VICTIM, GHOSTS = range(6)
"""Sources of a claim."""
OWN_NAME, NAME_A_MESSAGE, NAME_A_VICTIM, NAME_A_GHOST = range(4)
"""Ways of choosing a pseudonym."""

_VALUES = (len(STATE),)
PLAN = np.dtype(
    [
        ("label", np.int64),
        ("start_ns", np.int64),
        ("end_ns", np.int64),
        ("multiple", np.int64),  # of the honest beacon rate
        ("source", np.int64),
        ("identity", np.int64),
        ("count", np.int64),  # PAST: messages back. VICTIM: messages a victim.
        ("chance", np.float64),  # STOPPED: of stopping, at each message
        ("spacing", np.float64, (2,)),  # GHOSTS: along and across the victim's heading
        ("keep", np.float64, _VALUES),
        ("shift", np.float64, _VALUES),
        ("low", np.float64, _VALUES),
        ("high", np.float64, _VALUES),
        ("either_sign", np.uint8, _VALUES),
    ],
    align=True,
)

VEINS_MARGIN = 25.0
_VEREMI_EXTENT = 1500.0

Vector = NDArray[np.float64]
Spread = Annotated[float, Field(ge=0, le=1)]


def honest_plans(vehicles: int) -> NDArray[np.void]:
    plans = np.zeros(vehicles, PLAN)
    plans["multiple"] = 1
    plans["keep"] = 1
    return plans


def veins_origin(lower_left: Vector) -> Vector:
    """Where VeReMi's coordinates start on a map with this corner."""
    return lower_left - VEINS_MARGIN


@dataclass(frozen=True)
class Surroundings:
    """What an attack knows when it plans for one vehicle."""

    random: np.random.Generator
    corners: Vector
    """The map's lower left and upper right, (2, 2)."""
    veremi: bool
    rate: float

    def area(self, extent: float | None) -> tuple[Vector, Vector]:
        """The box in which made-up positions lie."""
        if extent is None and not self.veremi:
            return veins_origin(self.corners[0]), self.corners[1] + VEINS_MARGIN
        origin = veins_origin(self.corners[0])
        return origin, origin + (extent or _VEREMI_EXTENT)

    def around(self, size: float, spread: float) -> Vector:
        return size * self.random.uniform(1 - spread, 1 + spread, 2)


class BeaconAttack(Attack):
    @property
    def label(self) -> int:
        return CLASSES.index(self.kind.removeprefix("v2x."))

    @abstractmethod
    def plan(self, plan: np.void, stage: Surroundings) -> None:
        """Change an honest vehicle's PLAN record into this attacker's."""


class DirectedAttack(BeaconAttack):
    direction: Literal["any", "positive"] | None = None
    """`positive` keeps both axes above zero, a shortcut that models learn. Left out, it is `any`
    unless the VeReMi preset is on."""

    def any_direction(self, stage: Surroundings) -> bool:
        return not stage.veremi if self.direction is None else self.direction == "any"

    def aimed(self, vector: Vector, stage: Surroundings) -> Vector:
        """`vector`, turned by a random angle unless directions are to stay positive."""
        angle = stage.random.uniform(0, math.tau) if self.any_direction(stage) else 0.0
        cos, sin = math.cos(angle), math.sin(angle)
        east, north = vector
        return np.array([cos * east - sin * north, sin * east + cos * north])


def fix(plan: np.void, values: slice, constant: Vector) -> None:
    """Claim the same `values` in every message."""
    plan["keep"][values] = 0
    plan["shift"][values] = constant


def disturb(
    plan: np.void,
    values: slice,
    low: float | Vector,
    high: float | Vector,
    either_sign: bool = False,
) -> None:
    """Add a fresh draw to `values` in every message."""
    plan["low"][values] = low
    plan["high"][values] = high
    plan["either_sign"][values] = either_sign


def invent(
    plan: np.void,
    values: slice,
    low: float | Vector,
    high: float | Vector,
    either_sign: bool = False,
) -> None:
    """Replace `values` by a fresh draw in every message."""
    plan["keep"][values] = 0
    disturb(plan, values, low, high, either_sign)
