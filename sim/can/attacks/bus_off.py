"""Corrupting a victim's frames until its error counter takes its whole ECU off the bus."""

from sim.can.attacks.base import Aimed
from sim.can.attacks.tactic import Action, Tactic
from sim.can.car import Car
from sim.can.frames import Label


class BusOff(Aimed):
    label = Label.BUS_OFF

    kind: str = "can.bus_off"

    def plan(self, car: Car) -> Tactic:
        return Tactic(Action.JAM, targets=self.victims(car))
