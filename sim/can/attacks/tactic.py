"""What an attack asks of the bus. Every kind of attack is one arrangement of these parts."""

from dataclasses import dataclass, field
from enum import IntEnum

from sim.can.car import Message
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
    """The target frames that were on the bus before the attack, in a loop."""


@dataclass(frozen=True)
class Tactic:
    action: Action
    content: Content = Content.FORGED
    targets: tuple[Message, ...] = ()
    gap_ns: float = 0
    """Between injected frames. At 0, taped frames keep their pace."""
    last_gap_ns: float = 0
    """What the gap has become by the end."""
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
