"""A compromised ECU stops sending."""

from typing import Literal

from sim.can.attacks.base import Aimed
from sim.can.attacks.tactic import Action, Tactic
from sim.can.car import Car
from sim.can.frames import Label


class Suspension(Aimed):
    label = Label.SUSPENSION

    kind: Literal["can.suspension"] = "can.suspension"

    def plan(self, car: Car) -> Tactic:
        return Tactic(Action.SILENCE, targets=self.victims(car))
