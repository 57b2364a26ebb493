"""The baseline that a network has to beat: a whitelist of IDs, and limits on their timing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import kernel
from foundation.units import MILLISECOND, SECOND
from sim.can.frames import REMOTE, WireFrames
from twins.can_ids.encoder import find
from twins.can_ids.encoding import Rows, id_keys
from twins.detection import WINDOW
from twins.detection.detectors import CanDetector, CanVerdicts

VERDICTS = ("normal", "suspension", "spoof", "fuzzy", "dos")
"""A window takes the last of these that any of its frames earns."""
_OVERDUE, _EARLY, _STRANGE, _FLOOD = range(1, 5)

_MARGIN = 2
"""A gap is too short at half the shortest in clean traffic, and too long at twice the longest."""
_FEWEST_GAPS = 5
_ALWAYS_ENOUGH_NS = 50 * MILLISECOND  # A slow frame that a flood held up leaves a short gap.
_SLOWEST_WATCHED_NS = 250 * MILLISECOND
_LONGEST_REST_NS = 5 * SECOND  # ECUs power down a few seconds apart; longer is no such thing.
_PAUSE_NS = SECOND  # A bus this quiet was switched off, or its log was cut.
_LAST_FRAME_NS, _LAST_STRANGER, _SUSPECT = range(3)
_UNSEEN = -(2**62)


@dataclass(frozen=True)
class TimingLimits:
    known_ids: NDArray[np.uint32]
    """Sorted keys, as in a model's encoding."""
    shortest_ns: NDArray[np.int64]
    longest_ns: NDArray[np.int64]
    """Both are 0 for an ID that keeps no such limit."""


def learn_rules(logs: Iterable[WireFrames]) -> TimingLimits:
    """From stretches of attack-free traffic on one bus. No frame of them breaks the rules."""
    gaps: dict[int, list[NDArray[np.int64]]] = {}
    stopped_ns: dict[int, int] = {}
    running_ns = 0
    for frames in (stretch for log in logs for stretch in _between_pauses(log)):
        keys, end_ns = id_keys(frames.can_id, frames.flags), int(frames.time_ns[-1])
        running_ns += end_ns - int(frames.time_ns[0])
        order = np.argsort(keys, kind="stable")
        found, starts = np.unique(keys[order], return_index=True)
        for key, rows in zip(found.tolist(), np.split(order, starts[1:]), strict=True):
            times = frames.time_ns[rows[frames.flags[rows] & REMOTE == 0]]
            gaps.setdefault(key, []).append(np.diff(times))
            silent_ns = end_ns - int(times[-1]) if len(times) else 0
            stopped_ns[key] = max(stopped_ns.get(key, 0), silent_ns)
    known = sorted(gaps)
    limits = [_limits(np.concatenate(gaps[key]), stopped_ns[key], running_ns) for key in known]
    return TimingLimits(
        np.array(known, np.uint32), *np.array(limits, np.int64).reshape(-1, 2).T.copy()
    )


def _between_pauses(log: WireFrames) -> Iterator[WireFrames]:
    """The detector forgets its IDs at a pause, so no gap is measured across one."""
    steps = np.diff(log.time_ns)
    cuts = np.flatnonzero((steps < 0) | (steps > _PAUSE_NS)) + 1
    return (log[start:end] for start, end in pairwise([0, *cuts, len(log)]) if start < end)


def _limits(gaps: NDArray[np.int64], stopped_ns: int, running_ns: int) -> tuple[int, int]:
    """`stopped_ns` is the longest that the bus ran on after the ID's last frame."""
    if len(gaps) < _FEWEST_GAPS:
        return 0, 0
    low, period, high = np.quantile(gaps, [0.1, 0.5, 0.9])
    if not period / _MARGIN < low <= high < period * _MARGIN:
        return 0, 0
    silence_ns = max(int(gaps.max()), stopped_ns)
    comes_and_goes = silence_ns > _LONGEST_REST_NS or _MARGIN * len(gaps) * period < running_ns
    watched = period <= _SLOWEST_WATCHED_NS and not comes_and_goes
    shortest = min(int(gaps.min()) // _MARGIN, _ALWAYS_ENOUGH_NS)
    return shortest, silence_ns * _MARGIN if watched else 0


class RuleDetector(CanDetector):
    """Frames earn verdicts: an unknown ID is `fuzzy`, or `dos` if the last unknown ID was the
    same; a frame that comes too soon is `spoof`; any frame while an ID is overdue, `suspension`.
    """

    verdicts = VERDICTS
    macs = 16 * WINDOW

    def learn(self, normal: Iterable[WireFrames]) -> None:
        self.obey(learn_rules(normal))

    def obey(self, rules: TimingLimits) -> Self:
        """Start afresh, with limits that are already learnt."""
        self._rules = rules
        self._seen_ns = np.full((self.vehicles, len(rules.known_ids)), _UNSEEN, np.int64)
        self._state = np.tile(np.array([_UNSEEN, -1, 0], np.int64), (self.vehicles, 1))
        return self

    def rows(self, frames: WireFrames, offsets: NDArray[np.int64]) -> Rows:
        rules, earned = self._rules, np.zeros((len(frames), 1), np.uint64)
        _check(
            np.require(frames.time_ns, requirements=("C", "W")),
            id_keys(frames.can_id, frames.flags),
            frames.flags & REMOTE != 0,
            offsets,
            rules.known_ids,
            rules.shortest_ns,
            rules.longest_ns,
            self._seen_ns,
            self._state,
            earned,
        )
        return earned

    def judge(
        self, rows: Rows, starts: NDArray[np.int64], vehicle: NDArray[np.int64]
    ) -> CanVerdicts:
        worst = rows[:, 0].astype(np.uint8)[starts[:, None] + np.arange(WINDOW)].max(axis=1)
        return CanVerdicts(worst, np.zeros(len(starts), np.bool_))


@kernel
def _check(
    time_ns: NDArray[np.int64],
    keys: NDArray[np.uint32],
    remote: NDArray[np.bool_],
    offsets: NDArray[np.int64],
    known: NDArray[np.uint32],
    shortest_ns: NDArray[np.int64],
    longest_ns: NDArray[np.int64],
    seen_ns: NDArray[np.int64],
    state: NDArray[np.int64],
    earned: Rows,
) -> None:
    for stream in range(len(offsets) - 1):
        for frame in range(offsets[stream], offsets[stream + 1]):
            now, key = time_ns[frame], keys[frame]
            if not 0 <= now - state[stream, _LAST_FRAME_NS] <= _PAUSE_NS:
                for other in range(len(known)):
                    seen_ns[stream, other] = _UNSEEN
            state[stream, _LAST_FRAME_NS] = now

            # One ID is looked at a frame, and stays the suspect for as long as it is overdue.
            suspect = state[stream, _SUSPECT]
            if seen_ns[stream, suspect] != _UNSEEN and (
                0 < longest_ns[suspect] < now - seen_ns[stream, suspect]
            ):
                earned[frame, 0] = _OVERDUE
            else:
                state[stream, _SUSPECT] = suspect + 1 if suspect + 1 < len(known) else 0

            slot = find(known, key)
            if slot < 0:
                earned[frame, 0] = _FLOOD if key == state[stream, _LAST_STRANGER] else _STRANGE
                state[stream, _LAST_STRANGER] = key
            elif not remote[frame]:
                if now - seen_ns[stream, slot] < shortest_ns[slot]:
                    earned[frame, 0] = _EARLY
                seen_ns[stream, slot] = now
