"""Forged frames beside the real ones, which their ECU goes on sending."""

from dataclasses import replace
from typing import Literal

from foundation.errors import SettingError, under
from foundation.units import MILLISECOND
from sim.can.attacks.base import Injection
from sim.can.attacks.forgery import Forgery
from sim.can.attacks.tactic import Action, Tactic
from sim.can.car import Car, find_message
from sim.can.frames import Label


class Spoof(Injection, Forgery):
    label = Label.SPOOF
    usual_gap = MILLISECOND

    kind: str = "can.spoof"
    timing: Literal["periodic", "behind"] = "periodic"
    """`behind` sends one frame straight after each real one, so that the lie always stands."""

    def plan(self, car: Car) -> Tactic:
        if self.timing == "periodic":
            return self.paced(self.forged(car, Action.INJECT))
        for key in ("every", "rate", "ramp_to"):
            if getattr(self, key) is not None:
                raise SettingError("with `timing: behind`, the real frames set the pace", key)
        plan = self.forged(car, Action.FOLLOW)
        with under(self.victim_key):
            return replace(plan, targets=(find_message(car.on(self.bus_in(car)), plan.can_id),))
