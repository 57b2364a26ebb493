"""Which stretches of a log train, validate and test.

Each kind of attack is shared out by itself, and so is the clean traffic. A log's one short attack
could otherwise miss validation, where a model that never alarms would then score 100%.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from twins.can_ids.encoding import SIDE

TRAINING, VALIDATION, TEST = range(3)
_ROLES = np.array([0, 0, 0, TEST, 0, 0, VALIDATION, 0, TEST, 0])
FEWEST_WINDOWS = len(_ROLES)
"""Of one kind, for it to have all three roles."""
_LONGEST = 100_000 // SIDE
_LULL = 20
"""Clean windows this soon after an attack go with it, so that a sparse one is not cut to bits."""


def window_kinds(labels: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """The highest label in each whole window of a log, from its frames' labels in chunks."""
    kinds, waiting = [np.zeros(0, np.uint8)], np.zeros(0, np.uint8)
    for chunk in labels:
        joined = np.concatenate([waiting, chunk])
        whole, waiting = np.split(joined, [len(joined) // SIDE * SIDE])
        kinds.append(whole.reshape(-1, SIDE).max(axis=1))
    return np.concatenate(kinds)


def cut_stretches(kinds: NDArray[np.uint8]) -> Iterator[tuple[int, int]]:
    """Each stretch's role and its number of frames, in the log's order."""
    places = np.arange(len(kinds))
    latest = np.maximum.accumulate(np.where(kinds > 0, places, -_LULL - 1))
    leader = np.where(places - latest <= _LULL, latest, places)
    roles = np.zeros(len(kinds), np.int64)
    for kind in np.unique(kinds):
        own = np.flatnonzero((kinds == kind) & (leader == places))
        parts = len(_ROLES) * -(-len(own) // (len(_ROLES) * _LONGEST))
        roles[own] = _ROLES[np.arange(len(own)) * parts // len(own) % len(_ROLES)]
    roles = roles[leader]
    starts = np.flatnonzero((np.diff(roles, prepend=-1) != 0) | (places % _LONGEST == 0))
    lengths = np.diff(starts, append=len(kinds)) * SIDE
    return zip(roles[starts].tolist(), lengths.tolist(), strict=True)
