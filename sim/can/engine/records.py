"""The engine's memory: tables that a car model shares, and the state of each vehicle.

A *source* is anything that queues frames: the car's messages first, then the vehicle's attack
rules. A *node* has a transmit queue: the car's ECUs first, then one attacker a rule.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Record = Any
Records = NDArray[Any]
Words = NDArray[np.uint64]

SOURCE_BITS = 13
NEVER = 1 << 62 - SOURCE_BITS
"""Later than any run, which leaves room beside a time for a source's number in one integer."""


def _record(integers: str, floats: str = "", words: str = "") -> np.dtype[np.void]:
    groups = ((integers, np.int64), (floats, np.float64), (words, np.uint64))
    return np.dtype([(name, kind) for names, kind in groups for name in names.split()], align=True)


MESSAGE = _record(
    "can_id node trigger first_delay delays first_row rows first_field first_checksum end_field",
    "period offset latest",
    "key",
)
ROW = np.dtype([("flags", np.uint8), ("length", np.uint8), ("label", np.uint8)])
FIELD = _record(
    "source word spill_word shift width big_endian signed is_float page_word",
    "gain bias noise low high",
    "mask spill_mask page_mask page_bits",
)
RULE = _record(
    "action content plan campaign carried label bus start end burst cycle base relative seals "
    "can_id highest_id flags length count tape_start tape_first tape_room taped "
    "first_value values forged",
    "gap last_gap jitter value",
    "key",
)
"""`carried` is when it first showed on a bus of its vehicle, or `NEVER`."""
SOURCE = _record("count waiting depth absent")
NODE = _record(
    "bus fifo clock ready off_until transmit_errors receive_errors offered",
    "jitter clock_error clock_drift phase rate shift",
    "key",
)
BUS = _record(
    "next sending failing jammer recovery attempts troubled busy_ns frames",
    "bit_ns data_bit_ns error_scale",
)
FRAME = _record(
    "priority ready queued source rule node bus can_id flags length label bits duration"
)
"""`rule` is the one that made or changed it, or -1."""
VEHICLE = _record("running queued rounds first_rule end_rule", words="key")
LATENCY = _record("frames dropped total worst")


class Model(NamedTuple):
    messages: Records
    delays: NDArray[np.float64]
    rows: Records
    row_words: Words
    fields: Records
    routes: NDArray[np.int64]
    """Rows of (source bus << 32 | ID, the message that is its copy)."""


class Plans(NamedTuple):
    """What the vehicles of one campaign share. A rule's `plan` is its row."""

    targets: NDArray[np.bool_]
    """(plans, messages)."""
    patterns: Words
    """(plans, 2, words): a mask of payload bits, and their values."""
    fields: Records
    """The forged signal; its width is 0 where there is none."""
    tape: Records
    tape_words: Words
    values: NDArray[np.float64]
    """The raw values of the plans that give one for each frame, end to end."""


class State(NamedTuple):
    """One vehicle's arrays, or the fleet's with a leading axis (`rules` are then end to end)."""

    timers: NDArray[np.int64]
    """A tournament tree of `time << SOURCE_BITS | source`, with the earliest at 1."""
    sources: Records
    nodes: Records
    buses: Records
    order: NDArray[np.int64]
    """Slots of `frames`: the waiting ones from oldest to newest, and then the free ones."""
    frames: Records
    words: Words
    genuine: Words
    """Each message's latest payload, before any attack changed it."""
    rules: Records
    latency: Records
    """By source. The fleet has two rows: for vehicles that no attack names, and for the rest."""


class Output(NamedTuple):
    time_ns: NDArray[np.int64]
    can_id: NDArray[np.uint32]
    flags: NDArray[np.uint8]
    length: NDArray[np.uint8]
    words: Words
    bus: NDArray[np.uint8]
    label: NDArray[np.uint8]
    campaign: NDArray[np.int16]
