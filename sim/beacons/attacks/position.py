"""Faults of the claimed position (VeReMi classes 1 to 4)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foundation.units import Length
from sim.beacons.attacks.base import (
    BeaconAttack,
    DirectedAttack,
    Spread,
    Surroundings,
    disturb,
    fix,
    invent,
)
from sim.beacons.messages import POSITION

Distance = Annotated[Length, Field(gt=0, le=1e6)]


class AnywhereAttack(BeaconAttack):
    extent: Distance | None = None
    """The side of the square, from the map's lower left, in which made-up positions lie. Left
    out, they lie anywhere on the map, or within 1500 m with the VeReMi preset."""


class ConstantPosition(AnywhereAttack):
    """Claims one made-up position throughout."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        fix(plan, POSITION, stage.random.uniform(*stage.area(self.extent)))


class ConstantPositionOffset(DirectedAttack):
    """Adds one offset to every position."""

    offset: Distance = 70.0
    """The mean offset on each axis."""
    spread: Spread = 0.55
    """How far a sender's offset may lie from the mean, as a part of it."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["shift"][POSITION] = self.aimed(stage.around(self.offset, self.spread), stage)


class RandomPosition(AnywhereAttack):
    """Claims a new made-up position in every message."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        invent(plan, POSITION, *stage.area(self.extent))


class RandomPositionOffset(BeaconAttack):
    """Adds a new offset to every position."""

    offset: Distance = 35.0
    """The largest offset on each axis, either way."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        disturb(plan, POSITION, -self.offset, self.offset)
