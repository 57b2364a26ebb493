"""Learns a car's IDs and their habits from normal traffic, and makes its encoding from them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.units import SECOND
from sim.can.frames import REMOTE, Frames, Label
from twins.can_ids.encoding import EXTENDED_KEY, Encoding, Habits, id_keys
from twins.can_ids.evidence import RECENT_NS

MOST_IDS = 4096
_WIDEST = 64
_QUIET_NS = SECOND // 2
"""An attack delays normal frames, so habits are learned only this long after one."""
_OUTLIERS = 0.002
_FEWEST_GAPS = 8
_PERIODIC_SPREAD = 3.0
"""An ID whose longest gap is more than this many mean gaps is taken to be sent on events."""
_LARGEST_SMOOTH_STEP = 20
"""A byte that has moved further at once is the low end of a signal, or a checksum."""
_LONGEST_RUN_NS = SECOND // 2
"""A byte that has stood still for longer may do so for ever."""


def _per_byte(value: int) -> NDArray[np.int64]:
    return np.full(_WIDEST, value, np.int64)


@dataclass
class _Record:
    gaps: int = 0
    total_ns: int = 0
    shortest_ns: int = RECENT_NS
    longest_ns: int = 0
    lowest: NDArray[np.int64] = field(default_factory=lambda: _per_byte(255))
    highest: NDArray[np.int64] = field(default_factory=lambda: _per_byte(0))
    step: NDArray[np.int64] = field(default_factory=lambda: _per_byte(0))
    run: NDArray[np.int64] = field(default_factory=lambda: _per_byte(0))

    @property
    def period_ns(self) -> int:
        return self.total_ns // self.gaps if self.gaps else 0

    def add(
        self, time_ns: NDArray[np.int64], data: NDArray[np.uint8], joined: NDArray[np.bool_]
    ) -> None:
        """`joined` says which frames follow the one before them with nothing left out."""
        used = slice(data.shape[1])
        self.lowest[used] = np.minimum(self.lowest[used], data.min(axis=0))
        self.highest[used] = np.maximum(self.highest[used], data.max(axis=0))
        if not joined.any():
            return
        gaps = np.diff(time_ns)[joined]
        self.gaps += len(gaps)
        self.total_ns += int(gaps.sum())
        shortest, longest = np.quantile(gaps, [_OUTLIERS, 1 - _OUTLIERS])
        self.shortest_ns = min(self.shortest_ns, int(shortest))
        self.longest_ns = max(self.longest_ns, int(longest))
        steps = np.abs(np.diff(data, axis=0).view(np.int8).astype(np.int64))
        self.step[used] = np.maximum(self.step[used], steps[joined].max(axis=0))
        places = np.arange(1, len(data))[:, None]
        began = np.maximum.accumulate(np.where((steps > 0) | ~joined[:, None], places, 0))
        self.run[used] = np.maximum(self.run[used], (places - began).max(axis=0) + 1)


class TrafficProfile:
    def __init__(self) -> None:
        self._records: dict[int, _Record] = {}
        self._width = 8

    def admit(self, keys: NDArray[np.uint32]) -> None:
        """Count these IDs as the car's own."""
        for key in np.unique(keys).tolist():
            if key not in self._records:
                self._records[key] = _Record()
            if len(self._records) > MOST_IDS:
                raise InputError(f"normal traffic has more than the limit of {MOST_IDS:,} IDs")

    def add(self, frames: Frames) -> None:
        """One unbroken segment of one bus. Frames labelled as attacks teach nothing."""
        normal = (frames.label == Label.NORMAL) | (frames.label == Label.UNLABELLED)
        keys = id_keys(frames.can_id, frames.flags)
        self.admit(keys[normal])
        self._width = max(self._width, frames.data.shape[1])

        last_attack = np.maximum.accumulate(np.where(normal, -1, np.arange(len(frames))))
        quiet = (last_attack < 0) | (frames.time_ns - frames.time_ns[last_attack] > _QUIET_NS)
        step_ns = np.diff(frames.time_ns, prepend=frames.time_ns[:1])
        segment = np.cumsum(~quiet | (np.abs(step_ns) > SECOND))
        usable = np.flatnonzero(quiet & (frames.flags & REMOTE == 0))
        usable = usable[np.argsort(keys[usable], kind="stable")]
        for own in np.split(usable, np.flatnonzero(np.diff(keys[usable])) + 1):
            if len(own):
                record = self._records[int(keys[own[0]])]
                record.add(frames.time_ns[own], frames.data[own], np.diff(segment[own]) == 0)

    def encoding(self, image: str, crowded_gaps: int = 2) -> Encoding:
        """The encoding for a recipe's `image`. One 29-bit ID brings the 29-bit digits."""
        if not self._records:
            raise InputError("there is no normal traffic to learn the car's IDs from")
        keys = sorted(self._records)
        records = [self._records[key] for key in keys]
        return Encoding(
            known_ids=np.array(keys, np.uint32),
            digits="extended" if keys[-1] & EXTENDED_KEY else "hex",
            marked=image != "paper",
            habits=self._habits(records) if image == "plus" else None,
            periods_ns=np.array([record.period_ns for record in records], np.int64),
            crowded_gaps=crowded_gaps,
        )

    def _habits(self, records: list[_Record]) -> Habits:
        """What was seen, with room to spare. An ID seen too seldom gets no limits."""
        gaps, period, shortest, longest = np.array(
            [(each.gaps, each.period_ns, each.shortest_ns, each.longest_ns) for each in records]
        ).T
        lowest, highest, step, run = np.array(
            [(each.lowest, each.highest, each.step, each.run) for each in records]
        ).transpose(1, 0, 2)[..., : self._width]
        seen = gaps >= _FEWEST_GAPS
        periodic = seen & (longest < _PERIODIC_SPREAD * period)
        room = (highest - lowest + 1) // 2
        smooth = seen[:, None] & (step <= _LARGEST_SMOOTH_STEP)
        restless = seen[:, None] & (run * period[:, None] < _LONGEST_RUN_NS)
        return Habits(
            shortest_gap_ns=np.where(seen, shortest.clip(0), 0),
            longest_gap_ns=np.where(periodic, longest + period // 4, 0),
            lowest=np.where(seen[:, None], lowest - room, 0).clip(0, 255).astype(np.uint8),
            highest=np.where(seen[:, None], highest + room, 255).clip(0, 255).astype(np.uint8),
            largest_step=np.where(smooth, 2 * step + 1, 128).astype(np.uint8),
            longest_run=np.where(restless, 2 * run + 1, 0).astype(np.int32),
        )
