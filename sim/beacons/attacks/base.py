"""What every beacon attack is: settings that turn into a plan for the sending kernel.

A forged claim is `keep * source + shift + a fresh draw from [low, high]`, on each value of the
state. The source is the sender's own sensors, its past, or a message that it overheard. What no
plan can express, an attack does in `rewrite`, which Python calls for each message.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foundation.errors import unknown
from sim.attacks import Attack
from sim.beacons.messages import CLASSES, LABELS, OTHER, STATE, VEINS_MARGIN, veins_origin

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

_VEREMI_EXTENT = 1500.0

Vector = NDArray[np.float64]
Spread = Annotated[float, Field(ge=0, le=1)]


def honest_plans(vehicles: int) -> NDArray[np.void]:
    plans = np.zeros(vehicles, PLAN)
    plans["multiple"] = 1
    plans["keep"] = 1
    return plans


@dataclass(frozen=True)
class Surroundings:
    """What an attack knows of one of its vehicles."""

    random: np.random.Generator
    corners: Vector
    """The map's lower left and upper right, (2, 2)."""
    veremi: bool
    rate: float
    memory: dict[str, Any] = field(default_factory=dict)
    """The attack's own notes on this vehicle, kept from one message to the next."""

    def area(self, extent: float | None) -> tuple[Vector, Vector]:
        """The box in which made-up positions lie."""
        if extent is None and not self.veremi:
            return veins_origin(self.corners[0]), self.corners[1] + VEINS_MARGIN
        origin = veins_origin(self.corners[0])
        return origin, origin + (extent or _VEREMI_EXTENT)

    def around(self, size: float, spread: float) -> Vector:
        return size * self.random.uniform(1 - spread, 1 + spread, 2)


@dataclass(slots=True)
class Claim:
    """What one message says. Each vector is east and north, in metres and seconds."""

    position: Vector
    velocity: Vector
    acceleration: Vector
    heading: Vector
    elapsed: int
    """Nanoseconds since the attack's start."""
    alias: int = 0
    """Each number but 0 stands for a further pseudonym, under which the message is then sent."""


class BeaconAttack(Attack):
    """A subclass defines `plan`, `rewrite` or both."""

    veremi_class: ClassVar[str | None] = None
    """The class that its messages belong to. Left out, the one that `kind` names, or `other`."""

    @property
    def label(self) -> int:
        name = self.veremi_class or self.kind.removeprefix("v2x.")
        return CLASSES.index(name) if name in CLASSES[1:] else OTHER

    @property
    def label_name(self) -> str:
        return LABELS[self.label]

    @classmethod
    def defines(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(BeaconAttack, method)

    @classmethod
    def flaw(cls) -> str | None:
        if "label" in cls.model_fields or cls.defines("label"):
            return "cannot have a `label`; name its class in `veremi_class`"
        if cls.veremi_class not in (None, *CLASSES[1:]):
            return f"has an {unknown('veremi_class', cls.veremi_class, CLASSES[1:])}"
        if not (cls.defines("plan") or cls.defines("rewrite")):
            return "must define rewrite() or plan()"
        return None

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        """Change an honest vehicle's PLAN record into this attacker's."""

    def rewrite(self, claim: Claim, stage: Surroundings) -> None:
        """Change a message that is sent during the attack. One that is left alone is no lie."""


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
