"""Real frames, taped just before the attack and sent again in a loop."""

from typing import Annotated

from pydantic import Field

from foundation.errors import SettingError, under
from foundation.settings import Fraction
from foundation.units import MILLISECOND, SECOND, Duration
from sim.can.attacks.base import Injection
from sim.can.attacks.tactic import Action, Content, Tactic
from sim.can.car import Car, find_message
from sim.can.frames import Label
from sim.can.settings import MessageName


class Replay(Injection):
    """The frames keep their original pace, unless `every` or `rate` gives another."""

    label = Label.REPLAY
    usual_gap = 0

    kind: str = "can.replay"
    record: Annotated[Duration, Field(ge=MILLISECOND, le=30 * SECOND)] = SECOND
    """How long the attacker listens before `start`."""
    ids: tuple[MessageName, ...] = ()
    """The messages to tape, by ID or name. Left out, all."""
    jitter: Fraction = 0.0
    """The share of a gap by which it varies either way."""

    def plan(self, car: Car) -> Tactic:
        sent = car.on(self.bus_in(car))
        with under("ids"):
            targets = tuple([find_message(sent, name) for name in self.ids] or sent)
        tape_ns = min(self.record, self.start)
        if not any(0 < message.period_ns <= tape_ns for message in targets):
            key = "record" if self.record < self.start else "start"
            raise SettingError("leaves less than one period in which to tape a frame", key)
        return self.paced(Tactic(Action.INJECT, Content.TAPED, targets, tape_ns=tape_ns))
