"""The settings that CAN attacks share: their bus, bursts, pace and victims."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from foundation.errors import SettingError, under, unknown
from foundation.settings import Fraction, Settings
from foundation.units import HOUR, MICROSECOND, MILLISECOND, SECOND, Duration, Frequency
from sim.attacks import Attack, Method
from sim.can.attacks.limits import breaches
from sim.can.attacks.table import ATTACKS
from sim.can.attacks.tactic import Action, Content, Frame, Tactic
from sim.can.car import Car, Message, find_message, find_signal
from sim.can.frames import Label
from sim.can.settings import CanId
from sim.can.signals import Signal

Gap = Annotated[Duration, Field(ge=20 * MICROSECOND, le=HOUR)]


class Burst(Settings):
    length: Annotated[Duration, Field(ge=MILLISECOND, le=HOUR)]
    """How long the attacker acts."""
    pause: Annotated[Duration, Field(ge=MILLISECOND, le=HOUR)]
    """How long it then rests."""


class CanAttack(Attack):
    """A subclass defines `plan`."""

    label: ClassVar[Label] = Label.INJECTED

    bus: str | None = None
    """The bus that is attacked. Left out, the monitored one."""
    burst: Burst | None = None
    """Act and rest in turn. Left out, the attack is continuous."""

    @property
    def label_name(self) -> str:
        return self.label.name.lower()

    @classmethod
    def flaw(cls) -> str | None:
        label = getattr(cls, "label", None)
        if not isinstance(label, Label) or label in (Label.NORMAL, Label.UNLABELLED):
            return "needs a `label` that is an attack's, as in `label = Label.SPOOF`"
        return "must define plan()" if cls.plan is CanAttack.plan else None

    def bus_in(self, car: Car) -> int:
        if self.bus is None:
            return car.monitored
        names = [bus.name for bus in car.buses]
        if self.bus not in names:
            raise SettingError(unknown("bus", self.bus, names), "bus")
        return names.index(self.bus)

    @abstractmethod
    def plan(self, car: Car) -> Tactic:
        """What this attack does to `car`. Raises SettingError if it cannot apply."""

    def checked_plan(self, car: Car) -> Tactic:
        """`plan`, as only the engine may be given it: kernels check no bounds."""
        plan = Method(ATTACKS, self.kind, self.plan)
        with _read_only(() if self.kind in ATTACKS.built_in else car.messages + car.silent):
            tactic = plan(car, settings_may_fail=True)
        if breach := next(breaches(tactic, car, self.bus_in(car)), None):
            raise plan.fault(breach)
        return tactic

    def find(self, car: Car, name: str | int) -> Message:
        """A message that an ECU sends on the attacked bus, by name or ID."""
        return find_sent(car, self.bus_in(car), name)

    def inject(self, frames: Iterable[Frame], behind: Message | None = None) -> Tactic:
        """Send these frames in a loop: at their gaps, or one after each frame of `behind`."""
        action, targets = (Action.FOLLOW, (behind,)) if behind else (Action.INJECT, ())
        return Tactic(action, Content.TAPED, targets, tape=tuple(frames))

    def replace_payloads(self, message: Message, payloads: Iterable[bytes]) -> Tactic:
        """Give the message's real frames these payloads, in a loop."""
        tape = tuple(Frame(message.can_id, payload) for payload in payloads)
        return Tactic(Action.REWRITE, Content.TAPED, (message,), tape=tape)

    def replace_signal(self, car: Car, name: str, values: Iterable[float]) -> Tactic:
        """Give `Message.Signal` these values in the real frames, in a loop."""
        tactic, signal = self.rewriting(car, name)
        return replace(tactic, raw_values=_some(raw_within(signal, name, one) for one in values))

    def offset_signal(self, car: Car, name: str, offsets: Iterable[float]) -> Tactic:
        """Add these to `Message.Signal` in the real frames, in a loop."""
        tactic, signal = self.rewriting(car, name)
        raw = _some(offset / signal.scale for offset in offsets)
        return replace(tactic, raw_values=raw, relative=True)

    def rewriting(self, car: Car, name: str) -> tuple[Tactic, Signal]:
        """A tactic that lacks only its values, and keeps the message's checksums right."""
        message, signal = find_signal(car.known_on(self.bus_in(car)), name)
        tactic = Tactic(
            Action.REWRITE,
            targets=(require_sent(car, message),),
            can_id=message.can_id,
            base=message,
            signal=signal,
            seals=not message.has_checksum_in(signal),
        )
        return tactic, signal


class Injection(CanAttack):
    """An attack by a node of its own, whose frames compete for the bus like any other."""

    usual_gap: ClassVar[int] = 0
    """At 0, a tape keeps its own pace."""

    every: Gap | None = None
    """The gap between frames. Left out: 0.3 ms for DoS, 0.5 ms for fuzzing, 1 ms for spoofing."""
    rate: Annotated[Frequency, Field(ge=0.001, le=50_000)] | None = None
    """Frames a second, as another way to give `every`."""
    ramp_to: Gap | None = None
    """The gap at the attack's end, reached linearly."""
    jitter: Fraction = 0.05
    """The share of a gap by which it varies either way."""

    @model_validator(mode="after")
    def _check_pace(self) -> Self:
        if self.every is not None and self.rate is not None:
            raise SettingError("give `every` or `rate`, not both", "rate")
        return self

    def paced(self, plan: Tactic) -> Tactic:
        gap = SECOND / self.rate if self.rate else self.every or self.usual_gap
        if self.ramp_to and not gap:
            raise SettingError("a ramp needs `every` or `rate` to start from", "ramp_to")
        return replace(plan, gap_ns=gap, last_gap_ns=self.ramp_to or gap, jitter=self.jitter)


class Aimed(CanAttack):
    """An attack on one message, or on all of one ECU's."""

    id: CanId | None = None
    """The victim, by ID."""
    message: str | None = None
    """The victim, by name."""
    ecu: str | None = None
    """An ECU, all of whose messages are victims."""

    def victims(self, car: Car) -> tuple[Message, ...]:
        sent = originals(car, self.bus_in(car))
        given = [key for key in ("id", "message", "ecu") if getattr(self, key) is not None]
        if len(given) != 1:
            raise SettingError("name the victim with one of `id`, `message` and `ecu`", *given[1:2])
        if self.ecu is None:
            with under(given[0]):
                return (find_sent(car, self.bus_in(car), getattr(self, given[0])),)
        if own := tuple(message for message in sent if message.ecu.name == self.ecu):
            return own
        raise SettingError(unknown("ECU", self.ecu, (message.ecu.name for message in sent)), "ecu")


@contextmanager
def _read_only(messages: Sequence[Message]) -> Iterator[None]:
    """The whole group shares its messages, so a plug-in must not change them for its victims."""
    held = (each for one in messages for each in (one.delays_ns, *vars(one.payloads).values()))
    arrays = [each for each in held if isinstance(each, np.ndarray) and each.flags.writeable]
    for each in arrays:
        each.flags.writeable = False
    try:
        yield
    finally:
        # A view can be made writeable only after the array that it looks at.
        for each in sorted(arrays, key=lambda each: each.base is not None):
            each.flags.writeable = True


def originals(car: Car, bus: int) -> list[Message]:
    """The messages that ECUs send on a bus, which leaves out the gateway's copies."""
    return [message for message in car.on(bus) if message.forwarded_from is None]


def find_sent(car: Car, bus: int, name: str | int) -> Message:
    return require_sent(car, find_message(car.known_on(bus), name))


def require_sent(car: Car, message: Message) -> Message:
    """For attacks that work on an ECU's real frames."""
    if message.forwarded_from is not None:
        origin = car.buses[message.forwarded_from].name
        raise SettingError(f"{message.name} is only forwarded here; attack it with `bus: {origin}`")
    if message not in car.messages:
        raise SettingError(f"{message.name} is in the database, but this car never sends it")
    return message


def raw_within(signal: Signal, name: str, value: float) -> float:
    raw, (low, high) = signal.to_raw(value), signal.raw_range
    if not low <= raw <= high:
        least, most = sorted(end * signal.scale + signal.offset for end in (low, high))
        holds = f"{least:g} to {most:g} {signal.unit or ''}".rstrip()
        raise SettingError(f"{name} holds {holds}, not {value:g}")
    return raw


def _some(values: Iterable[float]) -> tuple[float, ...]:
    if found := tuple(values):
        return found
    raise ValueError("the signal needs at least one value")
