"""Beacons sent faster than allowed (VeReMi classes 13 to 15)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foundation.units import Acceleration
from sim.beacons.attacks.base import ANY_HEARD, BeaconAttack, Surroundings, invent
from sim.beacons.attacks.position import AnywhereAttack
from sim.beacons.attacks.speed import AnySpeedAttack
from sim.beacons.messages import ACCELERATION, HEADING, POSITION, VELOCITY

Multiple = Annotated[int, Field(ge=1, le=100)]


class BeaconDos(BeaconAttack):
    """Sends true claims too often."""

    multiple: Multiple = 4
    """How many messages it sends for each honest one."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["multiple"] = self.multiple


class DosRandom(BeaconDos, AnywhereAttack, AnySpeedAttack):
    """Floods with claims in which every value is made up."""

    top_acceleration: Annotated[Acceleration, Field(le=100)] = 2.0
    """The largest made-up acceleration on each axis."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        super().plan(plan, stage)
        invent(plan, POSITION, *stage.area(self.extent))
        invent(plan, VELOCITY, 0, self.top_speed, self.any_direction(stage))
        invent(plan, ACCELERATION, 0, self.top_acceleration, self.any_direction(stage))
        invent(plan, HEADING, -1, 1)


class DosDisruptive(BeaconDos):
    """Floods with messages that it heard lately."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        super().plan(plan, stage)
        plan["source"] = ANY_HEARD
