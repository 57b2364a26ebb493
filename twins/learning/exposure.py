"""What each message has lost to all the twins that trained on it."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
"""Names of messages, sorted and all different."""


class Exposure:
    """Adds up a cost for each message. Adding is cheap; sorting waits for a reader."""

    def __init__(self) -> None:
        self._keys, self._totals = np.empty(0, np.int64), np.empty(0)
        self._pending: list[tuple[Keys, NDArray[np.float64]]] = []

    def add(self, keys: Keys, cost: float | NDArray[np.float64]) -> None:
        self._pending.append((keys, np.broadcast_to(cost, len(keys))))

    def totals(self) -> tuple[Keys, NDArray[np.float64]]:
        if self._pending:
            parts = zip((self._keys, self._totals), *self._pending, strict=True)
            keys, costs = map(np.concatenate, parts)
            self._keys, place = np.unique(keys, return_inverse=True)
            self._totals, self._pending = np.bincount(place, costs).astype(np.float64), []
        return self._keys, self._totals

    def worst(self) -> float:
        return float(self.totals()[1].max(initial=0))
