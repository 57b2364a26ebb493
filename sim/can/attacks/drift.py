"""A signal that is led away from the truth too slowly for any one frame to look wrong."""

from dataclasses import replace

from foundation.errors import under
from sim.can.attacks.base import CanAttack
from sim.can.attacks.tactic import Tactic
from sim.can.car import Car
from sim.can.frames import Label


class Drift(CanAttack):
    label = Label.DRIFT

    kind: str = "can.drift"
    signal: str
    """The `Message.Signal` that drifts, in the real frames themselves."""
    by: float
    """The error that it has reached at the end, in the database's unit."""

    def plan(self, car: Car) -> Tactic:
        with under("signal"):
            tactic, signal = self.rewriting(car, self.signal)
        return replace(tactic, raw_value=self.by / signal.scale, relative=True)
