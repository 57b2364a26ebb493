"""What a beacon says, and the classes that it can belong to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CLASSES = (
    "normal",
    "constant_position",
    "constant_position_offset",
    "random_position",
    "random_position_offset",
    "constant_speed",
    "constant_speed_offset",
    "random_speed",
    "random_speed_offset",
    "eventual_stop",
    "disruptive",
    "data_replay",
    "delayed",
    "dos",
    "dos_random",
    "dos_disruptive",
    "grid_sybil",
    "data_replay_sybil",
    "dos_random_sybil",
    "dos_disruptive_sybil",
)
"""Each name's index is its class number in VeReMi Extension."""
FAULT_CLASSES = CLASSES[:9]
"""Normal, and the eight faults of position and speed."""
LABELS = (*CLASSES, "can_induced")

NORMAL = 0
CAN_INDUCED = LABELS.index("can_induced")
UNLABELLED = -1
ATTACK = -2
"""The label of a message that a file calls false without naming its class."""

STATE = ("x", "y", "vx", "vy", "ax", "ay", "hx", "hy")
"""Position, velocity, acceleration and heading, each a vector of east and north."""
POSITION, VELOCITY, ACCELERATION, HEADING = (slice(axis, axis + 2) for axis in (0, 2, 4, 6))

COLUMNS: dict[str, Any] = {
    "message_id": np.int64,
    "time_ns": np.int64,
    "vehicle": np.int32,
    "pseudonym": np.int64,
    "label": np.int8,
    "sender_class": np.int8,
    **dict.fromkeys(STATE, np.float64),
    **{f"true_{name}": np.float64 for name in STATE},
}
"""A table of messages."""


@dataclass(frozen=True)
class Beacons:
    """Messages in time order. A receiver sees only the time, the pseudonym and the claim."""

    message_id: NDArray[np.int64]
    time_ns: NDArray[np.int64]
    sender: NDArray[np.int32]
    pseudonym: NDArray[np.int64]
    label: NDArray[np.int8]
    """What was done to this message, as an index of LABELS."""
    sender_class: NDArray[np.int8]
    """The attack that the sender makes at some time in the run."""
    claim: NDArray[np.float64]
    """(messages, STATE)."""
    truth: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Beacons"]) -> "Beacons":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.message_id)

    def columns(self) -> dict[str, NDArray[Any]]:
        """The messages as a table with COLUMNS."""
        header = self.message_id, self.time_ns, self.sender, self.pseudonym, self.label
        values: tuple[Any, ...] = *header, self.sender_class, *self.claim.T, *self.truth.T
        return dict(zip(COLUMNS, values, strict=True))


@dataclass(frozen=True)
class Senders:
    """The truth about who sends: for labels and scores, never for a twin's verdict."""

    names: tuple[str, ...]
    classes: NDArray[np.int8]
    """Each vehicle's attack, as an index of CLASSES."""
    first_lie_ns: NDArray[np.int64]
    """When each first sent a message that was not normal; -1 until then. Updated in place."""

    def honest(self, vehicle: int) -> bool:
        return bool(self.first_lie_ns[vehicle] < 0)


@dataclass(frozen=True)
class Report:
    """A receiver's accusation of a pseudonym."""

    time_ns: int
    reporter: int
    suspect: int
    """The vehicle behind the pseudonym, which only the authority can look up."""
