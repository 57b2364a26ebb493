"""What every receiver remembers of every pseudonym that it hears.

Each message is stored once, and a track lists the ones that its receiver heard. Receivers that
heard the same messages therefore have equal chains, whose window need be cut and judged only once.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from twins.beacon_ids.features.history import CLAIM
from twins.beacon_ids.position_error import PositionError
from twins.beacon_ids.settings import TRACK_MEMORY_NS
from twins.beacon_ids.windows import NO_MESSAGE, Rows

_MIXERS = np.random.default_rng(0).integers(2**62, size=64) * 2 + 1
_SWEEP_EVERY_NS = TRACK_MEMORY_NS // 4


@dataclass(frozen=True)
class Heard:
    """Receptions that complete a window, with at most one a track."""

    reception: Rows
    """The place of each among the receptions that were followed."""
    message: NDArray[np.int32]
    receiver: NDArray[np.int32]
    track: Rows
    chain: Rows
    """An index of `chains`."""
    chains: Rows
    """The different chains, as rows of `Tracks.claims`."""
    astray: NDArray[np.bool_]
    """For each of `chains`, whether its tracks have kept off the road beyond the position error."""

    def only(self, kept: NDArray[np.bool_]) -> "Heard":
        columns = ("reception", "message", "receiver", "track", "chain")
        return replace(self, **{name: getattr(self, name)[kept] for name in columns})


class Tracks:
    def __init__(self, lags: int, fewest_messages: int, error: PositionError) -> None:
        self._fewest_messages, self._error = fewest_messages, error
        self.claims = np.zeros(1024, CLAIM)
        """The messages of the last TRACK_MEMORY_NS or so, in time order."""
        self._strikes = np.zeros(0, np.uint64)
        """For each track, a bit a message, newest lowest: whether it was judged abnormal."""
        self._off_road_evidence = np.zeros(0, np.float32)
        self._stored = self._swept_ns = 0
        self._chains = np.zeros((0, lags + 1), np.int64)
        self._free = np.zeros(0, np.int64)
        # A sorted index of tracks. Its last key is above all others, so a search always lands.
        self._keys = np.array([np.iinfo(np.int64).max])
        self._tracks = np.array([-1])

    def store(self, claims: NDArray[np.void]) -> int:
        """Keep a tick's messages, and return the row of the first."""
        now_ns = int(claims["time_ns"][0])
        if now_ns - self._swept_ns >= _SWEEP_EVERY_NS:
            self._forget(now_ns - TRACK_MEMORY_NS)
            self._swept_ns = now_ns
        first, self._stored = self._stored, self._stored + len(claims)
        if self._stored > len(self.claims):
            self.claims = np.resize(self.claims, 2 * self._stored)
        self.claims[first : self._stored] = claims
        return first

    def follow(
        self,
        message: NDArray[np.int32],
        receiver: NDArray[np.int32],
        pseudonym: NDArray[np.int64],
        row: Rows,
    ) -> Heard:
        """Extend tracks by the stored `row` of each reception. No two may share a track."""
        # Pseudonyms have 48 random bits, so adding a receiver's index keeps keys apart.
        track = self._find((pseudonym << 15) + receiver)
        chains = self._chains[track]
        chains[:, :-1] = chains[:, 1:]
        chains[:, -1] = row
        self._chains[track] = chains

        times = self.claims["time_ns"]
        chains[times[chains] < times[row, None] - TRACK_MEMORY_NS] = NO_MESSAGE
        ready = np.flatnonzero(chains[:, -self._fewest_messages] != NO_MESSAGE)
        astray = self._find_astray(track, chains)
        digests = (chains @ _MIXERS[: chains.shape[1]] + astray)[ready]
        _, first, chain = np.unique(digests, return_index=True, return_inverse=True)
        message, receiver = message[ready], receiver[ready]
        distinct = ready[first]
        return Heard(
            ready, message, receiver, track[ready], chain, chains[distinct], astray[distinct]
        )

    def _find_astray(self, track: Rows, chains: Rows) -> NDArray[np.bool_]:
        if not self._error.blurs_roads:
            return np.zeros(len(track), np.bool_)
        before, row = chains[:, -2], chains[:, -1]
        follows, times = before != NO_MESSAGE, self.claims["time_ns"]
        self._off_road_evidence[track[~follows]] = 0
        gap_ns, off_road = (times[row] - times[before]) * follows, self.claims["off_road"][row]
        return self._error.weigh_distances(self._off_road_evidence, track, off_road, gap_ns)

    def strike(self, track: Rows, alarm: NDArray[np.bool_]) -> NDArray[np.uint64]:
        """Note whether each track's newest message raised an alarm, and return their bits."""
        strikes: NDArray[np.uint64] = self._strikes[track] << np.uint64(1) | alarm
        self._strikes[track] = strikes
        return strikes

    def _find(self, keys: Rows) -> Rows:
        places = self._keys.searchsorted(keys)
        tracks = self._tracks[places]
        new = np.flatnonzero(self._keys[places] != keys)
        if len(new):
            new = new[keys[new].argsort()]
            tracks[new] = self._open(len(new))
            self._keys = np.insert(self._keys, places[new], keys[new])
            self._tracks = np.insert(self._tracks, places[new], tracks[new])
        return tracks

    def _open(self, count: int) -> Rows:
        if count > len(self._free):
            held = len(self._chains)
            size = 2 * held + count
            self._chains = np.resize(self._chains, (size, self._chains.shape[1]))
            self._strikes = np.resize(self._strikes, size)
            self._off_road_evidence = np.resize(self._off_road_evidence, size)
            self._free = np.concatenate([self._free, np.arange(held, size)])
        tracks, self._free = self._free[:count], self._free[count:]
        self._chains[tracks] = NO_MESSAGE
        self._strikes[tracks] = 0
        return tracks

    def _forget(self, before_ns: int) -> None:
        """Drop older messages, and the tracks that this leaves empty."""
        dropped = int(self.claims["time_ns"][: self._stored].searchsorted(before_ns))
        self._stored -= dropped
        self.claims[: self._stored] = self.claims[dropped : dropped + self._stored]
        self._chains = np.maximum(self._chains - dropped, NO_MESSAGE)
        empty = np.flatnonzero(self._chains[self._tracks[:-1], -1] == NO_MESSAGE)
        self._free = np.concatenate([self._free, self._tracks[empty]])
        self._keys = np.delete(self._keys, empty)
        self._tracks = np.delete(self._tracks, empty)
