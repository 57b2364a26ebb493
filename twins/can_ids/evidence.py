"""The timing and payload planes: bars that grow as a frame strays from its ID's habits.

Normal traffic leaves both planes nearly blank. Each row has four fields. Timing: early, crowded
(several short gaps in a row), late, and some ID overdue. Payload: out of range, jumped, held since
a jump, and frozen.
"""

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel
from foundation.units import MILLISECOND, SECOND
from sim.can.frames import REMOTE, WireFrames
from twins.can_ids.encoding import MOST_CROWDED_GAPS, Encoding, Habits, Rows

FIELD = 12
EARLY, CROWDED, _LATE, _OVERDUE = (FIELD * place for place in range(4))
_OUTSIDE, _JUMPED, _HELD, _FROZEN = (FIELD * place for place in range(4))
_PIXELS_A_BYTE = 4

RECENT_NS = 110 * MILLISECOND
"""Frames further apart are not compared, so that an attack's trace fades within this time."""
_SILENCE_NS = SECOND
"""A bus this quiet was switched off, or its log was cut: history starts afresh."""
_LONGEST_HOLD_NS = 10 * SECOND
_TRUSTED_AFTER = 16
"""Payload habits apply once an ID has kept them this often in a row."""
_TRUSTED_FOR_EACH_DOUBTED = 4
"""With fewer, these are another car's payloads under the same IDs, and none is judged."""
_EXPECTED_AFTER = 4
"""An ID can be overdue once it has come on time this often in a row, as a fuzzed one never does."""
_BURSTY = 5
"""An ID whose gaps shrink to a fifth of its period comes in bursts, and is never crowded."""
_NEVER = np.iinfo(np.int64).max

_SEEN, _LAST_NS, _BEATS = range(3)
_KEPT, _DOUBTED, _DISTURBED, _STRAYS, _HELD_BYTES, _HELD_SINCE_NS = range(3, 9)
_GAPS_NS = 9
"""An ID's latest gaps follow from here, the newest first."""
_NOW_NS, _DUE_NS, _TRUSTED_IDS, _DOUBTED_IDS = range(4)


def _crowding(encoding: Encoding, habits: Habits) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each ID, how many gaps are added up, and the least that they should come to.

    A logger's clock can hide a short gap, but not several in a row.
    """
    shortest = habits.shortest_gap_ns
    period = np.zeros_like(shortest) if encoding.periods_ns is None else encoding.periods_ns
    earlier = np.minimum((RECENT_NS - shortest) // period.clip(1), encoding.crowded_gaps - 1)
    regular = (habits.longest_gap_ns > 0) & (period < _BURSTY * shortest) & (earlier > 0)
    return 1 + earlier, np.where(regular, earlier * period + shortest, 0)


class Evidence:
    def __init__(self, encoding: Encoding, streams: int) -> None:
        assert encoding.habits is not None
        self._habits = habits = encoding.habits
        self._counted, self._shortest_span_ns = _crowding(encoding, habits)
        ids, width = habits.lowest.shape
        self._buses = np.zeros((streams, _DOUBTED_IDS + 1), np.int64)
        self._history = np.zeros((streams, ids, _GAPS_NS + MOST_CROWDED_GAPS), np.int64)
        self._payloads = np.zeros((streams, ids, width), np.uint8)
        self._runs = np.zeros((streams, ids, width), np.int32)

    def draw(
        self, frames: WireFrames, slots: NDArray[np.int32], offsets: NDArray[np.int64], rows: Rows
    ) -> None:
        """Fill planes 1 and 2 of `rows`. `slots` are places in the habits, or -1."""
        habits = self._habits
        time_ns = np.require(frames.time_ns, requirements=("C", "W"))
        slots = np.where(frames.flags & REMOTE, np.int32(-1), slots)
        gaps = np.empty(len(frames), np.int64)
        _draw_timing(
            time_ns,
            slots,
            offsets,
            habits.shortest_gap_ns,
            self._counted,
            self._shortest_span_ns,
            habits.longest_gap_ns,
            self._buses,
            self._history,
            gaps,
            rows,
        )
        _draw_payloads(
            time_ns,
            np.require(frames.data, requirements=("C", "W")),
            slots,
            offsets,
            gaps,
            habits.lowest,
            habits.highest,
            habits.largest_step,
            habits.longest_run,
            self._buses,
            self._history,
            self._payloads,
            self._runs,
            rows,
        )


@inlined
def _bar(length: float, start: int) -> int:
    return ((1 << int(min(max(length, 0.0), FIELD))) - 1) << start


@kernel
def _draw_timing(
    time_ns: NDArray[np.int64],
    slots: NDArray[np.int32],
    offsets: NDArray[np.int64],
    shortest: NDArray[np.int64],
    counted: NDArray[np.int64],
    shortest_span: NDArray[np.int64],
    longest: NDArray[np.int64],
    buses: NDArray[np.int64],
    histories: NDArray[np.int64],
    gaps: NDArray[np.int64],
    rows: Rows,
) -> None:
    for stream in range(len(offsets) - 1):
        bus, history = buses[stream], histories[stream]
        for frame in range(offsets[stream], offsets[stream + 1]):
            now, slot = time_ns[frame], slots[frame]
            if abs(now - bus[_NOW_NS]) > _SILENCE_NS:
                for other in range(len(history)):
                    history[other, _SEEN] = history[other, _BEATS] = 0
            bus[_NOW_NS] = now
            row, gap = 0, _NEVER
            if slot >= 0:
                if history[slot, _SEEN]:
                    gap = max(now - history[slot, _LAST_NS], 0)
                    soonest = min(shortest[slot], RECENT_NS)
                    if gap < soonest:
                        row |= _bar((1 - gap / soonest) * (FIELD + 1), EARLY)
                    elif 0 < longest[slot] < gap:
                        row |= _bar((gap / longest[slot] - 1) * 8, _LATE)
                span = newer = min(gap, RECENT_NS)
                for place in range(_GAPS_NS, _GAPS_NS + counted[slot] - 1):
                    newer, history[slot, place] = history[slot, place], newer
                    span += newer
                if span < shortest_span[slot]:
                    row |= _bar((1 - span / shortest_span[slot]) * 3 * FIELD, CROWDED)
                if history[slot, _BEATS] < _EXPECTED_AFTER:
                    on_time = longest[slot] // 3 < gap <= longest[slot]
                    history[slot, _BEATS] = history[slot, _BEATS] + 1 if on_time else 0
                history[slot, _SEEN], history[slot, _LAST_NS] = 1, now
                if longest[slot]:
                    bus[_DUE_NS] = min(bus[_DUE_NS], now + longest[slot])
            if now > bus[_DUE_NS]:
                # Only now can anything be overdue, which spares most frames the search.
                worst, bus[_DUE_NS] = 0.0, _NEVER
                for other in range(len(history)):
                    if history[other, _BEATS] == _EXPECTED_AFTER:
                        due = history[other, _LAST_NS] + longest[other]
                        bus[_DUE_NS] = min(bus[_DUE_NS], due)
                        worst = max(worst, (now - due) / longest[other])
                row |= _bar(worst * 8, _OVERDUE)
            rows[frame, 1], gaps[frame] = row, gap


@inlined
def _try_out(bus: NDArray[np.int64], own: NDArray[np.int64], strayed: bool) -> None:
    """Count a frame of an ID that is not trusted yet."""
    own[_KEPT] = 0 if strayed else own[_KEPT] + 1
    trusted = own[_KEPT] == _TRUSTED_AFTER
    doubted = int(not trusted and (strayed or own[_DOUBTED] == 1))
    bus[_TRUSTED_IDS] += trusted
    bus[_DOUBTED_IDS] += doubted - own[_DOUBTED]
    own[_DOUBTED] = doubted


@kernel
def _draw_payloads(
    time_ns: NDArray[np.int64],
    data: NDArray[np.uint8],
    slots: NDArray[np.int32],
    offsets: NDArray[np.int64],
    gaps: NDArray[np.int64],
    lowest: NDArray[np.uint8],
    highest: NDArray[np.uint8],
    largest_step: NDArray[np.uint8],
    longest_run: NDArray[np.int32],
    buses: NDArray[np.int64],
    histories: NDArray[np.int64],
    payloads: NDArray[np.uint8],
    runs: NDArray[np.int32],
    rows: Rows,
) -> None:
    for stream in range(len(offsets) - 1):
        bus, history = buses[stream], histories[stream]
        previous, run = payloads[stream], runs[stream]
        for frame in range(offsets[stream], offsets[stream + 1]):
            slot = slots[frame]
            if slot < 0:
                continue
            recent = gaps[frame] <= RECENT_NS
            trusted = history[slot, _KEPT] >= _TRUSTED_AFTER
            outside = strays = jumps = jumped = frozen = changed = 0
            for byte in range(min(data.shape[1], lowest.shape[1])):
                value = int(data[frame, byte])
                step = (value - int(previous[slot, byte])) & 255
                previous[slot, byte] = value
                run[slot, byte] = run[slot, byte] + 1 if recent and step == 0 else 1
                leap = min(step, 256 - step) > largest_step[slot, byte]
                # An odometer or a temperature creeps out of any range, so only leaving it by a
                # leap counts.
                counts = leap or not trusted or history[slot, _STRAYS] >> byte & 1 == 1
                if counts and (value < lowest[slot, byte] or value > highest[slot, byte]):
                    outside += 1
                    strays |= 1 << byte
                frozen += 0 < longest_run[slot, byte] < run[slot, byte]
                changed |= int(step != 0) << byte
                if recent and leap:
                    jumps += 1
                    jumped |= 1 << byte

            # A forged value jumps once and then stays. The hold ends when it moves, as on the
            # jump back, and neither an interleaved frame nor the real one after it starts one.
            held = history[slot, _HELD_BYTES]
            early = int(rows[frame, 1]) & 1 << EARLY
            stale = time_ns[frame] - history[slot, _HELD_SINCE_NS] > _LONGEST_HOLD_NS
            if early or not recent or held & changed or (held and stale):
                held = 0
            elif jumped and not held and not history[slot, _DISTURBED]:
                held, history[slot, _HELD_SINCE_NS] = jumped, time_ns[frame]
            history[slot, _DISTURBED], history[slot, _STRAYS] = early | jumped, strays

            if not trusted:
                _try_out(bus, history[slot], outside + jumps + frozen > 0)
                continue
            history[slot, _HELD_BYTES] = held
            if bus[_TRUSTED_IDS] < _TRUSTED_FOR_EACH_DOUBTED * bus[_DOUBTED_IDS]:
                continue
            rows[frame, 2] = (
                _bar(outside * _PIXELS_A_BYTE, _OUTSIDE)
                | _bar(jumps * _PIXELS_A_BYTE, _JUMPED)
                | _bar(FIELD if held else 0, _HELD)
                | _bar(frozen * _PIXELS_A_BYTE, _FROZEN)
            )
