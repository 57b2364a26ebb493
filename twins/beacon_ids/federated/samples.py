"""The labelled windows that twins train on, and those kept out of all training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twins.beacon_ids.features.history import Values

Labels = NDArray[np.int64]

_MOST_PENDING = 400_000


class SampleStore:
    """The newest `cap` samples of each owner. Adding is cheap; sorting waits for a reader."""

    def __init__(self, owners: int, shape: tuple[int, int], cap: int, keys: int = 0) -> None:
        """A sample comes with this many `keys` of the messages that it was cut from."""
        self._cap = cap
        empty = np.empty((0, *shape), np.float32), np.empty(0, np.int8)
        self._held: list[tuple[NDArray[Any], ...]] = [
            (*empty, np.empty((0, keys), np.int64))
        ] * owners
        self._pending: list[tuple[NDArray[Any], ...]] = []
        self._pending_rows = 0

    def add(
        self,
        owner: NDArray[np.integer],
        x: Values,
        y: NDArray[np.int8],
        keys: NDArray[np.int64] | None = None,
    ) -> None:
        if len(owner):
            keys = np.empty((len(y), 0), np.int64) if keys is None else keys
            self._pending.append((owner, x, y, keys))
            self._pending_rows += len(owner)
        if self._pending_rows >= _MOST_PENDING:
            self._settle()

    def of(self, owner: int) -> tuple[Values, Labels]:
        """Copies, oldest first."""
        self._settle()
        x, y, _ = self._held[owner]
        return x.copy(), y.astype(np.int64)

    def keys_of(self, owner: int) -> NDArray[np.int64] | None:
        self._settle()
        keys = self._held[owner][2]
        return keys if keys.shape[1] else None

    def counts(self) -> NDArray[np.int64]:
        self._settle()
        return np.array([len(y) for _, y, _ in self._held])

    def _settle(self) -> None:
        if not self._pending:
            return
        owners, *columns = (np.concatenate(column) for column in zip(*self._pending, strict=True))
        self._pending, self._pending_rows = [], 0
        order = owners.argsort(kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            owner, rows = owners[rows[0]], rows[-self._cap :]
            held = self._held[owner]
            kept = slice(max(0, len(held[0]) + len(rows) - self._cap), None)
            self._held[owner] = tuple(
                np.concatenate([old[kept], new[rows]])
                for old, new in zip(held, columns, strict=True)
            )
