"""A flood of frames that win every arbitration."""

from foundation.units import MICROSECOND
from sim.can.attacks.base import Injection
from sim.can.attacks.forgery import HexBytes, parse_hex
from sim.can.attacks.tactic import Action, Tactic, fitting_flags
from sim.can.car import Car
from sim.can.frames import Label
from sim.can.settings import CanId


class Dos(Injection):
    label = Label.DOS
    usual_gap = 300 * MICROSECOND

    kind: str = "can.dos"
    id: CanId = 0
    """The flood's ID. It holds back only the IDs above it."""
    data: HexBytes = "00 00 00 00 00 00 00 00"
    """The flood's payload, in hex."""

    def plan(self, car: Car) -> Tactic:
        pattern, length = parse_hex(self.data)
        flags = fitting_flags(self.id, length)
        return self.paced(
            Tactic(Action.INJECT, can_id=self.id, flags=flags, length=length, pattern=pattern)
        )
