"""The training, validation and test splits, and which segments of a log go to each.

Each kind of attack is shared out by itself, and so is the clean traffic. A log's one short attack
could otherwise miss validation, where a model that never alarms would then score 100%.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twins.can_ids.encoding import SIDE
from twins.can_ids.training.windows import LabelledWindows

TRAINING, VALIDATION, TEST = range(3)
_SPLITS = np.array([0, 0, 0, TEST, 0, 0, VALIDATION, 0, TEST, 0])
FEWEST_WINDOWS = len(_SPLITS)
"""Of one kind, for it to be in all three splits."""
_LONGEST = 100_000 // SIDE
_LULL = 20
"""Clean windows this soon after an attack go with it, so that a sparse one is not cut to bits."""


@dataclass(frozen=True)
class Splits:
    """Cut from separate drives, or from separate segments of a log."""

    training: LabelledWindows
    validation: LabelledWindows
    test: LabelledWindows


def window_kinds(labels: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """The highest label in each whole window of a log, from its frames' labels in chunks."""
    kinds, waiting = [np.zeros(0, np.uint8)], np.zeros(0, np.uint8)
    for chunk in labels:
        joined = np.concatenate([waiting, chunk])
        whole, waiting = np.split(joined, [len(joined) // SIDE * SIDE])
        kinds.append(whole.reshape(-1, SIDE).max(axis=1))
    return np.concatenate(kinds)


def cut_segments(kinds: NDArray[np.uint8]) -> Iterator[tuple[int, int]]:
    """Each segment's split and its number of frames, in the log's order."""
    places = np.arange(len(kinds))
    latest = np.maximum.accumulate(np.where(kinds > 0, places, -_LULL - 1))
    leader = np.where(places - latest <= _LULL, latest, places)
    splits = np.zeros(len(kinds), np.int64)
    for kind in np.unique(kinds):
        own = np.flatnonzero((kinds == kind) & (leader == places))
        parts = len(_SPLITS) * -(-len(own) // (len(_SPLITS) * _LONGEST))
        splits[own] = _SPLITS[np.arange(len(own)) * parts // len(own) % len(_SPLITS)]
    splits = splits[leader]
    starts = np.flatnonzero((np.diff(splits, prepend=-1) != 0) | (places % _LONGEST == 0))
    lengths = np.diff(starts, append=len(kinds)) * SIDE
    return zip(splits[starts].tolist(), lengths.tolist(), strict=True)
