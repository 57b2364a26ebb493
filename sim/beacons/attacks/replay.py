"""Claims that were true once, or of someone else (VeReMi classes 9 to 12)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foundation.units import MINUTE, SECOND, Duration
from sim.beacons.attacks.base import ANY_HEARD, PAST, STOPPED, VICTIM, BeaconAttack, Surroundings


class EventualStop(BeaconAttack):
    """At some message, claims to have stopped dead, and stays there."""

    chance: Annotated[float, Field(gt=0, le=1)] = 0.05
    """The chance of stopping at each message."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["source"] = STOPPED
        plan["chance"] = self.chance


class Disruptive(BeaconAttack):
    """Sends, as its own, any message that it heard lately."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["source"] = ANY_HEARD


class DataReplay(BeaconAttack):
    """Repeats one neighbour's claims for a while, then another's."""

    messages: Annotated[int, Field(ge=1, le=1_000_000)] = 7
    """How many messages it sends before it picks another victim."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["source"] = VICTIM
        plan["count"] = self.messages


class Delayed(BeaconAttack):
    """Sends its own state of some time ago, or its oldest until it has one so old."""

    delay: Annotated[Duration, Field(gt=0, le=5 * MINUTE)] = MINUTE
    """The age of the claims, rounded to whole beacons."""

    def plan(self, plan: np.void, stage: Surroundings) -> None:
        plan["source"] = PAST
        plan["count"] = max(1, round(self.delay / SECOND * stage.rate))
