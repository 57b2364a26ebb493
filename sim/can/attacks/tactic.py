"""What an attack asks of the bus. Every kind of attack is one arrangement of these parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from foundation.units import MILLISECOND
from sim.can.car import Message
from sim.can.frames import BIT_RATE_SWITCH, EXTENDED, FD
from sim.can.settings import LARGEST_STANDARD_ID
from sim.can.signals import Pattern, Signal


class Action(IntEnum):
    INJECT = 0
    """Queue frames at a pace."""
    FOLLOW = 1
    """Queue a frame as each target frame ends."""
    REWRITE = 2
    """Change target frames before they are queued."""
    SILENCE = 3
    """Keep target frames from being queued."""
    JAM = 4
    """Overwrite a bit of each target frame on the wire."""


class Content(IntEnum):
    FORGED = 0
    """The latest real payload of `base`, or zeros, with the pattern and the signal on top."""
    RANDOM = 1
    TAPED = 2
    """In a loop, the tactic's `tape`, or else the target frames from before the attack."""


def fitting_flags(can_id: int, length: int) -> int:
    """The plainest kind of frame that has room for this ID and length."""
    extended = EXTENDED if can_id > LARGEST_STANDARD_ID else 0
    return extended | (FD | BIT_RATE_SWITCH if length > 8 else 0)


@dataclass(frozen=True)
class Frame:
    """A frame of the attack's own making."""

    can_id: int
    data: bytes
    gap: float = MILLISECOND
    """Nanoseconds until the next frame is queued."""
    flags: int = 0
    """Those that the ID and the length call for are added."""

    @property
    def all_flags(self) -> int:
        return self.flags | fitting_flags(self.can_id, 0 if self.flags & FD else len(self.data))


@dataclass(frozen=True)
class Tactic:
    action: Action
    content: Content = Content.FORGED
    targets: tuple[Message, ...] = ()
    gap_ns: float = 0
    """Between injected frames. At 0, taped frames keep their pace."""
    last_gap_ns: float = 0
    """What the gap has become by the end. At 0, it stays as it is."""
    jitter: float = 0
    can_id: int = 0
    highest_id: int = 0
    """Random IDs lie between `can_id` and this."""
    flags: int = 0
    length: int = 8
    """At -1, a random frame's length is random too."""
    base: Message | None = None
    pattern: Pattern = field(default_factory=Pattern)
    signal: Signal | None = None
    raw_value: float = 0
    relative: bool = False
    """The value is added to the real one, growing from nothing to all of it by the end."""
    seals: bool = False
    """The base message's checksums are made right again."""
    tape_ns: int = 0
    """How long the targets are taped before the start."""
    tape: Sequence[Frame] = ()
    raw_values: Sequence[float] = ()
    """In place of `raw_value`, one for each frame, in a loop. Relative ones do not grow."""

    @property
    def longest(self) -> int:
        """The most payload bytes in a frame that it makes."""
        return max([self.length, *(len(frame.data) for frame in self.tape)])
