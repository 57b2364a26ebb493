"""A capture's messages, with their ECUs and payloads. `timing` later adds their exact times."""

import math
from dataclasses import replace

import numpy as np

from foundation.errors import SettingError
from sim.can.captures.checksums import with_checksums
from sim.can.captures.grouping import group
from sim.can.captures.tracks import message_key, skipped_frames, split
from sim.can.car import MOST_MESSAGES, Ecu, Message, message_name
from sim.can.described import unnamed_ecu
from sim.can.frames import EXTENDED, REMOTE, Frames
from sim.can.j1939 import match_groups
from sim.can.settings import LARGEST_STANDARD_ID, Segment

_IRREGULAR_DEPTH = 16
_NOTABLE_LOSS = 0.01
_COUNTER_CYCLES = (*range(2, 17), 32, 64, 128, 256)


def captured_messages(
    capture: Frames, described: list[Message], segment: Segment, notes: list[str]
) -> list[Message]:
    """The captured messages, and after them, with the period 0, those only the database has."""
    tracks = split(capture)
    if len(tracks) > MOST_MESSAGES:
        raise SettingError(
            f"has {len(tracks):,} IDs, and a twin at most {MOST_MESSAGES:,}; if it holds an "
            "unlabelled attack, stop before that with `capture_until`",
            "capture",
        )
    plays = segment.capture_mode == "play"
    drift = 0 if plays else segment.clock_drift
    phase = 0 if plays or segment.ecu_phases == "captured" else None
    known = {message_key(message.can_id, message.flags): message for message in described}
    frame_counts = {key: len(track.rows) for key, track in tracks.items()}
    entries = _entries(frame_counts, known)
    ids = [key >> 2 for key in tracks]
    messages = []
    for (key, track), leader in zip(tracks.items(), group(list(tracks.values())), strict=True):
        entry, payloads = entries.get(key), capture[track.rows]
        name = entry.name if entry else message_name(key >> 2) + ("_remote" if key & REMOTE else "")
        sender = unnamed_ecu(ids[leader])
        if entry and entry.ecu.name != unnamed_ecu(entry.can_id):
            sender = entry.ecu.name
        signals = entry.signals.values() if entry else ()
        bits = 8 * int(payloads.length.max())
        messages.append(
            Message(
                name,
                key >> 2,
                Ecu(sender, fifo=True, clock_drift=drift, phase_ns=phase),
                payloads if plays else payloads[: _seamless_rows(payloads)],
                track.period_ns,
                depth=segment.queue_depth if track.regular else _IRREGULAR_DEPTH,
                signals={s.name: s for s in signals if max(s.positions) < bits},
                learned=True,
            )
        )
    if described:
        note = f"the database names {len(entries)} of the capture's {len(messages)} messages"
        by_group = len(entries.keys() - known.keys())
        notes.append(f"{note}, {by_group} of them by J1939 parameter group" if by_group else note)
    skipped = sum(skipped_frames(capture.time_ns[t.rows]) for t in tracks.values() if not t.regular)
    if (share := skipped / (skipped + len(capture))) >= _NOTABLE_LOSS and not plays:
        notes.append(
            f"{share:.0%} of the frames seem to be missing from the capture, as if its logger had "
            "lost them; the twin leaves them out too, which a detector may take for suspension"
        )
    for message in messages:
        if message.can_id > LARGEST_STANDARD_ID and not message.flags & EXTENDED:
            notes.append(
                f"{message.name} has more than 11 bits; it is sent under that ID, with the "
                "length of 0x7FF and the lowest priority"
            )
    used = {entry.can_id for entry in entries.values() if entry.flags & EXTENDED}
    unsent = [
        replace(message, period_ns=0, sources={})
        for key, message in known.items()
        if key not in tracks and not (message.flags & EXTENDED and message.can_id in used)
    ]
    return [with_checksums(message) for message in messages] + unsent


def _entries(frame_counts: dict[int, int], known: dict[int, Message]) -> dict[int, Message]:
    """What the database says of each captured message, by `message_key`."""
    extended = {
        key >> 2: count
        for key, count in frame_counts.items()
        if key & (EXTENDED | REMOTE) == EXTENDED
    }
    by_group = match_groups(extended, [m for m in known.values() if m.flags & EXTENDED])
    exact = {key: known[key] for key in frame_counts if key in known}
    return {message_key(can_id, EXTENDED): entry for can_id, entry in by_group.items()} | exact


def _seamless_rows(payloads: Frames) -> int:
    """How many rows to loop, so that rolling counters do not jump where the loop closes."""
    sample = payloads.data[:1024]
    parts = np.hstack([sample & 0x03, sample & 0x0F, sample & 0xC0, sample & 0xF0, sample])
    parts = parts[:, np.any(parts != parts[0], axis=0)]
    loop = 1
    for cycle in _COUNTER_CYCLES:
        if 3 * cycle > 2 * len(parts) or not parts.size:
            break
        repeats = np.all(parts[cycle:] == parts[:-cycle], axis=0)
        if repeats.any() and math.lcm(loop, cycle) <= len(payloads):
            loop = math.lcm(loop, cycle)
        parts = parts[:, ~repeats]
    return len(payloads) // loop * loop
