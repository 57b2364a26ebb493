"""Forged frames in place of the real ones, so that IDs and timing give nothing away."""

from dataclasses import replace

from foundation.errors import SettingError, under
from sim.can.attacks.base import find_sent
from sim.can.attacks.forgery import Forgery
from sim.can.attacks.tactic import Action, Tactic
from sim.can.car import Car
from sim.can.frames import Label


class Masquerade(Forgery):
    label = Label.MASQUERADE

    kind: str = "can.masquerade"

    def plan(self, car: Car) -> Tactic:
        plan = self.forged(car, Action.REWRITE)
        with under(self.victim_key):
            victim = find_sent(car, self.bus_in(car), plan.can_id)
        if plan.length != victim.length:
            raise SettingError(
                f"{victim.name} has {victim.length} bytes, not {plan.length}", "data"
            )
        return replace(plan, targets=(victim,))
