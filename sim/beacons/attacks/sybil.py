"""One sender that poses as many (VeReMi classes 16 to 19)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foundation.units import Length
from sim.beacons.attacks.base import (
    GHOSTS,
    NAME_A_GHOST,
    NAME_A_MESSAGE,
    NAME_A_VICTIM,
    BeaconAttack,
    Spread,
    Surroundings,
)
from sim.beacons.attacks.flood import BeaconDos, DosDisruptive, DosRandom, Multiple
from sim.beacons.attacks.replay import DataReplay

_CAR_SIZE = np.array([5.0, 1.8])

Gap = Annotated[Length, Field(le=1000)]


class GridSybil(BeaconAttack):
    """Besides its own beacons, makes up two columns of cars that trail a neighbour."""

    ghosts: Annotated[int, Field(ge=1, le=99)] = 5
    """How many cars it makes up, each with a pseudonym and the honest rate."""
    gap_ahead: Gap = 5.0
    """The mean gap between a ghost and the car ahead of it."""
    gap_beside: Gap = 2.0
    """The mean gap between the columns."""
    spread: Spread = 0.55
    """How far a sender's gaps may lie from the means, as a part of them."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["source"] = GHOSTS
        plan["identity"] = NAME_A_GHOST
        plan["multiple"] = self.ghosts + 1
        gaps = stage.around(1, self.spread) * (self.gap_ahead, self.gap_beside)
        plan["spacing"] = _CAR_SIZE + gaps


class DataReplaySybil(DataReplay):
    """Replays each victim under a new pseudonym."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        super().plan(plan, stage)
        plan["identity"] = NAME_A_VICTIM


class SybilFlood(BeaconDos):
    multiple: Multiple = 2
    """How many messages it sends for each honest one."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        super().plan(plan, stage)
        plan["identity"] = NAME_A_MESSAGE


class DosRandomSybil(SybilFlood, DosRandom):
    """Floods with made-up claims, each under a new pseudonym."""


class DosDisruptiveSybil(SybilFlood, DosDisruptive):
    """Floods with overheard claims, each under a new pseudonym."""
