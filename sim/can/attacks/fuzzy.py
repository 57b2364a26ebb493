"""Frames with random IDs and payloads."""

from typing import Annotated, Literal

from pydantic import Field

from foundation.errors import SettingError
from foundation.units import MICROSECOND
from sim.can.attacks.base import Injection
from sim.can.attacks.tactic import Action, Content, Tactic
from sim.can.car import Car
from sim.can.frames import EXTENDED, Label
from sim.can.settings import LARGEST_ID, LARGEST_STANDARD_ID, CanId


class Fuzzy(Injection):
    label = Label.FUZZY
    usual_gap = 500 * MICROSECOND

    kind: str = "can.fuzzy"
    lowest_id: CanId = 0
    """The lowest ID that is drawn."""
    highest_id: CanId | None = None
    """The highest. Left out, the highest that there is."""
    extended: bool = False
    """Whether the IDs have 29 bits."""
    length: Annotated[int, Field(ge=0, le=8)] | Literal["random"] = 8
    """The payload's bytes."""

    def plan(self, car: Car) -> Tactic:
        largest = LARGEST_ID if self.extended else LARGEST_STANDARD_ID
        highest = largest if self.highest_id is None else self.highest_id
        for key, can_id in (("lowest_id", self.lowest_id), ("highest_id", highest)):
            if can_id > largest:
                raise SettingError("an ID above 0x7FF needs `extended: true`", key)
        if self.lowest_id > highest:
            raise SettingError("is above `highest_id`", "lowest_id")
        plan = Tactic(
            Action.INJECT,
            Content.RANDOM,
            can_id=self.lowest_id,
            highest_id=highest,
            flags=EXTENDED if self.extended else 0,
            length=-1 if self.length == "random" else self.length,
        )
        return self.paced(plan)
