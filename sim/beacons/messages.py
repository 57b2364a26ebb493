"""What a beacon says, and the classes that it can belong to."""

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
LABELS = (*CLASSES, "can_induced", "other")

NORMAL = 0
CAN_INDUCED = LABELS.index("can_induced")
OTHER = LABELS.index("other")
"""The label of an attack that is none of VeReMi's classes."""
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


VEINS_MARGIN = 25.0


def veins_origin(lower_left: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where VeReMi's coordinates start on a map with this corner."""
    return lower_left - VEINS_MARGIN
