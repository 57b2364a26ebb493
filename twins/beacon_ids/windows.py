"""Cuts windows from messages, the same way for a twin in a run and for a table from a file."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from twins.beacon_ids.features.history import CLAIM, History, Values
from twins.beacon_ids.features.table import FEATURES, compute_features, window_shape
from twins.beacon_ids.position_error import NO_ERROR, PositionError
from twins.beacon_ids.replay_detection import find_replays
from twins.beacon_ids.settings import TRACK_MEMORY_NS, WindowSpec

if TYPE_CHECKING:
    import polars as pl

RoadDistance = Callable[[NDArray[np.float64]], NDArray[np.float64]]
Rows = NDArray[np.int64]

NO_MESSAGE = -1
_BLOCK = 2048  # windows whose intermediate arrays fit in the cache
_LARGEST_CLAIM = 1e9  # a forged value must not overflow the features


def keep_claims(
    time_ns: NDArray[np.int64], state: NDArray[np.float64], distance: RoadDistance | None
) -> NDArray[np.void]:
    """CLAIM records of messages whose `state` starts with x, y, vx, vy."""
    state = np.clip(state[:, :4], -_LARGEST_CLAIM, _LARGEST_CLAIM)
    claims = np.zeros(len(time_ns), CLAIM)
    claims["time_ns"] = time_ns
    claims["position"] = state[:, 0] + 1j * state[:, 1]
    claims["velocity"] = state[:, 2] + 1j * state[:, 3]
    claims["off_road"] = distance(np.ascontiguousarray(state[:, :2])) if distance else np.nan
    return claims


def cut_windows(
    claims: NDArray[np.void],
    chains: Rows,
    error: PositionError,
    astray: NDArray[np.bool_],
    spec: WindowSpec,
) -> Values:
    """The features of each chain: rows of `claims`, oldest first, after any NO_MESSAGE."""
    chains = chains[:, -spec.lags - 1 :]
    blocks = []
    for start in range(0, len(chains), _BLOCK):
        block = chains[start : start + _BLOCK].T
        present = block != NO_MESSAGE
        length = present.sum(axis=0)
        oldest = block[len(block) - length, np.arange(len(length))]
        taken = claims.take(np.where(present, block, oldest))
        history = History(taken, length, error, astray[start : start + _BLOCK])
        blocks.append(compute_features(spec.features, history))
    return np.concatenate(blocks) if blocks else np.empty((0, *window_shape(spec)), np.float32)


class TableWindows:
    """The windows of a table of messages: one for each message with enough before it.

    A message is known by its pseudonym alone. Slicing cuts only the windows asked for.
    """

    def __init__(
        self,
        table: "pl.DataFrame",
        spec: WindowSpec,
        distance: RoadDistance | None = None,
        error: PositionError = NO_ERROR,
    ) -> None:
        time_ns, pseudonym = table["time_ns"].to_numpy(), table["pseudonym"].to_numpy()
        order = np.lexsort((time_ns, pseudonym))
        state = table.select("x", "y", "vx", "vy").to_numpy()[order]
        self._spec, self._error = spec, error
        self._time_ns, self._pseudonym = time_ns[order], pseudonym[order]
        features = FEATURES[spec.features]
        self._claims = keep_claims(self._time_ns, state, distance if features.reads_map else None)
        if features.reads_replays:
            self._claims["replayed"] = find_replays(self._claims)
        self._astray = self._find_astray()
        needed = np.arange(len(order) - features.fewest_messages + 1)
        newest = needed + features.fewest_messages - 1
        self._newest = newest[self._linked(needed, newest)]
        self.rows: Rows = order[self._newest]
        """The table's row of each window's newest message."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, windows: slice | Rows) -> Values:
        newest = self._newest[windows, None]
        chains = newest + np.arange(-self._spec.lags, 1)
        linked = (chains >= 0) & self._linked(np.maximum(chains, 0), newest)
        chains, astray = np.where(linked, chains, NO_MESSAGE), self._astray[newest[:, 0]]
        return cut_windows(self._claims, chains, self._error, astray, self._spec)

    def _find_astray(self) -> NDArray[np.bool_]:
        if not self._error.blurs_roads:
            return np.zeros(len(self._claims), np.bool_)
        rows = np.arange(len(self._claims))
        before = np.maximum(rows - 1, 0)
        follows = self._linked(before, rows)
        gap_ns = (self._time_ns - self._time_ns[before]) * follows
        evidence, track = np.zeros(len(rows), np.float32), (~follows).cumsum()
        return self._error.weigh_distances(evidence, track, self._claims["off_road"], gap_ns)

    def _linked(self, earlier: Rows, later: Rows) -> NDArray[np.bool_]:
        recent = self._time_ns[later] - self._time_ns[earlier] <= TRACK_MEMORY_NS
        return np.asarray(recent & (self._pseudonym[earlier] == self._pseudonym[later]), np.bool_)
