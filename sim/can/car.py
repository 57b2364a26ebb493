"""A model of car as its CAN network: buses, ECUs and messages, with no state of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from foundation.errors import SettingError, unknown
from sim.can.frames import REMOTE, Frames
from sim.can.lengths import shortest_ns
from sim.can.settings import SignalSource
from sim.can.signals import Signal
from sim.can.sources import CHECKSUMS

MOST_MESSAGES = 4_000


class Trigger(IntEnum):
    """What makes an ECU queue a message."""

    CLOCK = 0
    CHANCE = 1
    GATEWAY = 2
    NEVER = 3


@dataclass(frozen=True)
class Ecu:
    name: str
    fifo: bool = False
    """It offers its oldest waiting frame, and not the one of highest priority."""
    jitter_ns: float = 0
    """A task runs up to this late, and the messages that are due together move together."""
    clock_error: float = 0.0
    """By how much its periods are too long in every vehicle, in parts per million."""
    clock_drift: float = 0.0
    """The standard deviation of that error between vehicles."""
    clock_of: str | None = None
    """The ECU whose clock it keeps step with."""
    phase_ns: int | None = None
    """Where its schedule stands at time zero. None draws it for each vehicle."""


@dataclass(frozen=True, eq=False)
class Message:
    """Its k-th frame is queued at `k * period_ns + offset_ns + delays_ns[k]` and carries
    `payloads[k]`, both tables looping, with the `sources` written on top."""

    name: str
    can_id: int
    ecu: Ecu
    payloads: Frames
    period_ns: float = 0.0
    """The mean gap, or 0 if it is not sent."""
    trigger: Trigger = Trigger.CLOCK
    bus: int = 0
    offset_ns: float = 0.0
    delays_ns: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    depth: int = 1
    """How many of its frames may wait."""
    signals: Mapping[str, Signal] = field(default_factory=dict)
    sources: Mapping[str, SignalSource] = field(default_factory=dict)
    forwarded_from: int | None = None
    """The bus of the original, if the gateway sends it. `offset_ns` is then the delay."""
    learned: bool = False
    """Its timing comes from its bus's capture."""
    j1939: bool = False
    """Its database makes it a parameter group on classic CAN."""

    @property
    def needs_transport(self) -> bool:
        return self.j1939 and self.length > 8

    @property
    def flags(self) -> int:
        return int(self.payloads.flags[0])

    @property
    def length(self) -> int:
        return int(self.payloads.length.max())

    def has_checksum_in(self, signal: Signal) -> bool:
        return signal.name in self.sources and self.sources[signal.name].follows in CHECKSUMS


@dataclass(frozen=True, eq=False)
class Bus:
    name: str
    bitrate: int
    data_bitrate: int = 2_000_000
    bit_error_rate: float = 0.0
    bus_off_recovery_ns: int = 0
    capture: Frames | None = None
    """The frames, timed from zero, that its messages' exact timing is taken from."""
    plays_capture: bool = False


@dataclass(frozen=True, eq=False)
class Car:
    buses: tuple[Bus, ...]
    messages: tuple[Message, ...]
    """Those that are sent."""
    silent: tuple[Message, ...] = ()
    """Those that only a database knows. An attacker can still forge them."""
    monitored: int = 0
    beacon_speed: str | None = None
    keep_frames: str = "none"
    notes: tuple[str, ...] = ()
    """What had to be assumed."""

    @property
    def ids(self) -> list[int]:
        """The IDs on the monitored bus."""
        return sorted({message.can_id for message in self.on(self.monitored) if message.period_ns})

    def on(self, bus: int) -> list[Message]:
        return [message for message in self.messages if message.bus == bus]

    def known_on(self, bus: int) -> list[Message]:
        return [message for message in self.messages + self.silent if message.bus == bus]

    def frame_rate(self, bus: int = 0) -> float:
        return sum(1e9 / message.period_ns for message in self.on(bus) if message.period_ns)

    def load(self, bus: int = 0) -> float:
        """The share of time that the bus is busy, before stuff bits add about a tenth."""
        rates = self.buses[bus].bitrate, self.buses[bus].data_bitrate
        return sum(
            shortest_ns(message.flags, message.length, *rates) / message.period_ns
            for message in self.on(bus)
            if message.period_ns
        )


def message_name(can_id: int) -> str:
    """The name of a message that no database describes."""
    return f"0x{can_id:03X}"


def read_as_hex(messages: Sequence[Message], name: str | int) -> str | None:
    """The ID that `name` would be with `0x` before it, if a message has that. Logs omit it."""
    digits = str(name).lower().removeprefix("0x").lstrip("0")
    found = (message.can_id for message in messages if f"{message.can_id:x}" == digits)
    return next(map(message_name, found), None)


def find_message(messages: Sequence[Message], name: str | int) -> Message:
    """By name or ID. Data frames come before the remote frames of the same ID."""
    if isinstance(name, str) and name.isdecimal():  # JSON turns an ID that is a key into text.
        name = int(name)
    for message in sorted(messages, key=lambda message: message.flags & REMOTE):
        if name in (message.name, message.can_id, message_name(message.can_id)):
            return message
    if meant := read_as_hex(messages, name):
        raise SettingError(f"unknown message {name!r}; for the ID in hex, write {meant}")
    if isinstance(name, int):
        ids = (message_name(message.can_id) for message in messages)
        raise SettingError(unknown("ID", message_name(name), ids))
    raise SettingError(unknown("message", name, (message.name for message in messages)))


def find_signal(messages: Sequence[Message], name: str) -> tuple[Message, Signal]:
    """By `Message.Signal`."""
    known = {
        f"{message.name}.{signal.name}": (message, signal)
        for message in reversed(messages)
        for signal in message.signals.values()
    }
    if not known:
        raise SettingError(f"unknown signal {name!r}: this bus has no database that names signals")
    if name not in known:
        # A bare signal name is too far from its full name to be offered as the nearest.
        full = [other for other in known if other.casefold().endswith(f".{name.casefold()}")]
        raise SettingError(unknown("signal", name, full or known))
    return known[name]
