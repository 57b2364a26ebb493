"""Faults of the claimed velocity (VeReMi classes 5 to 8)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foundation.units import Speed
from sim.beacons.attacks.base import (
    BeaconAttack,
    DirectedAttack,
    Spread,
    Surroundings,
    disturb,
    fix,
    invent,
)
from sim.beacons.messages import VELOCITY

ForgedSpeed = Annotated[Speed, Field(gt=0, le=1000)]


class AnySpeedAttack(DirectedAttack):
    top_speed: ForgedSpeed = 40.0
    """The largest made-up speed on each axis."""


class SpeedOffsetAttack(BeaconAttack):
    offset: ForgedSpeed = 7.0
    """The mean size of the offset on each axis."""
    spread: Spread = 0.55
    """How far an offset may lie from the mean, as a part of it."""


class ConstantSpeed(AnySpeedAttack):
    """Claims one made-up velocity throughout."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        fix(plan, VELOCITY, self.aimed(stage.random.uniform(0, self.top_speed, 2), stage))


class ConstantSpeedOffset(SpeedOffsetAttack, DirectedAttack):
    """Adds one offset to every velocity."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["shift"][VELOCITY] = self.aimed(stage.around(self.offset, self.spread), stage)


class RandomSpeed(AnySpeedAttack):
    """Claims a new made-up velocity in every message."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        invent(plan, VELOCITY, 0, self.top_speed, self.any_direction(stage))


class RandomSpeedOffset(SpeedOffsetAttack):
    """Adds a new offset, of either sign, to every velocity."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        low, high = self.offset * (1 - self.spread), self.offset * (1 + self.spread)
        disturb(plan, VELOCITY, low, high, either_sign=True)
