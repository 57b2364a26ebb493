"""A compromised ECU stops sending."""

from sim.can.attacks.base import Aimed
from sim.can.attacks.tactic import Action, Tactic
from sim.can.car import Car
from sim.can.frames import Label


class Suspension(Aimed):
    label = Label.SUSPENSION

    kind: str = "can.suspension"

    def plan(self, car: Car) -> Tactic:
        return Tactic(Action.SILENCE, targets=self.victims(car))
