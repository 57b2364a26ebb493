"""SAE J1939: an ID is a priority, a parameter group, perhaps a destination, and a source."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sim.can.car import Message

_ANY_ADDRESS = 0xFE
"""The null address, which databases write where any will do."""
_EVERYONE = 0xFF
_FIRST_BROADCAST_FORMAT = 0xF0
_PROPRIETARY_FORMATS = (0xEF, 0xFF)
_NAMES_SHOWN = 3


def parameter_group(can_id: int) -> int:
    """The PGN. In the PDU1 formats its low byte is a destination, and counts as zero."""
    group = can_id >> 8 & 0x3FFFF
    return group if _format(can_id) >= _FIRST_BROADCAST_FORMAT else group & ~0xFF


def match_groups(captured: Mapping[int, int], described: Sequence[Message]) -> dict[int, Message]:
    """The message that describes each captured 29-bit ID, given with its number of frames.

    Of several IDs with one description, the closest and then the busiest has its name. The
    others have the name followed by their ID.
    """
    groups = defaultdict(list)
    for message in described:
        groups[parameter_group(message.can_id)].append(message)
    ids_of = defaultdict(list)
    for can_id, count in captured.items():
        fitting = [m for m in groups[parameter_group(can_id)] if _describes(m, can_id)]
        if fitting:
            closeness = {message: _closeness(message.can_id, can_id) for message in fitting}
            best = max(closeness, key=closeness.__getitem__)
            ids_of[best].append((closeness[best], count, -can_id))
    return {
        -negated: replace(message, name=f"{message.name}_{-negated:08X}") if place else message
        for message, ids in ids_of.items()
        for place, (_, _, negated) in enumerate(sorted(ids, reverse=True))
    }


def no_transport(messages: Sequence[Message]) -> str:
    """Why these messages of over eight bytes cannot be sent."""
    names = ", ".join(message.name for message in messages[:_NAMES_SHOWN])
    if len(messages) > _NAMES_SHOWN:
        names += f" and {len(messages) - _NAMES_SHOWN} more"
    return f"the J1939 transport protocol is not simulated, and over 8 bytes need it: {names}"


def _format(can_id: int) -> int:
    return can_id >> 16 & 0xFF


def _describes(message: Message, can_id: int) -> bool:
    """For an ID of its group. A proprietary group means what its source makes of it."""
    source = message.can_id & 0xFF
    if message.can_id == can_id or source == _ANY_ADDRESS:  # Also where no attribute says J1939.
        return True
    proprietary = _format(can_id) in _PROPRIETARY_FORMATS
    return message.j1939 and (not proprietary or source == can_id & 0xFF)


def _closeness(described: int, captured: int) -> tuple[bool, ...]:
    """The source counts most, then the destination, then the priority."""
    differs = described ^ captured
    return (
        not differs & 0xFF,
        described & 0xFF == _ANY_ADDRESS,
        not differs & 0xFF00,
        described >> 8 & 0xFF in (_ANY_ADDRESS, _EVERYONE),
        not differs >> 26,
    )
