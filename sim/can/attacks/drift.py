"""A signal that is led away from the truth too slowly for any one frame to look wrong."""

from typing import Literal

from foundation.errors import under
from sim.can.attacks.base import CanAttack, require_sent
from sim.can.attacks.tactic import Action, Tactic
from sim.can.car import Car, find_signal
from sim.can.frames import Label


class Drift(CanAttack):
    label = Label.DRIFT

    kind: Literal["can.drift"] = "can.drift"
    signal: str
    """The `Message.Signal` that drifts, in the real frames themselves."""
    by: float
    """The error that it has reached at the end, in the database's unit."""

    def plan(self, car: Car) -> Tactic:
        with under("signal"):
            message, signal = find_signal(car.known_on(self.bus_in(car)), self.signal)
            require_sent(car, message)
        return Tactic(
            Action.REWRITE,
            targets=(message,),
            can_id=message.can_id,
            base=message,
            signal=signal,
            raw_value=self.by / signal.scale,
            relative=True,
            seals=not message.has_checksum_in(signal),
        )
