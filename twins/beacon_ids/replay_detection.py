"""Finds claims that a receiver has just heard already, to the last bit: the mark of a replay."""

import numpy as np
from numpy.typing import NDArray

from foundation.units import SECOND

_REMEMBERED_NS = 5 * SECOND
_MIXERS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])


def find_replays(claims: NDArray[np.void]) -> NDArray[np.bool_]:
    """For one receiver that heard all of `claims`, in any order."""
    return _repeats(_digests(claims), claims["time_ns"])


class ReplayDetection:
    """The same for every receiver of a run, tick by tick."""

    def __init__(self) -> None:
        self._keys = self._time_ns = np.zeros(0, np.int64)

    def as_heard(
        self, claims: NDArray[np.void], message: NDArray[np.int64], receiver: NDArray[np.int32]
    ) -> tuple[NDArray[np.void], NDArray[np.int64]]:
        """Each claim twice, as new and as a replay, and which of them each reception is."""
        recent = self._time_ns >= claims["time_ns"][0] - _REMEMBERED_NS
        keys = _digests(claims)[message] + receiver
        self._keys = np.concatenate([self._keys[recent], keys])
        self._time_ns = np.concatenate([self._time_ns[recent], claims["time_ns"][message]])
        both = claims.repeat(2)
        both["replayed"][1::2] = True
        return both, 2 * message + _repeats(self._keys, self._time_ns)[-len(message) :]


def _digests(claims: NDArray[np.void]) -> NDArray[np.int64]:
    bits = np.ascontiguousarray(claims["position"]).view(np.int64).reshape(-1, 2)
    return np.asarray(bits @ _MIXERS, np.int64)


def _repeats(keys: NDArray[np.int64], time_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
    order = np.lexsort((time_ns, keys))
    repeats = np.zeros(len(keys), np.bool_)
    repeats[order[1:]] = (np.diff(keys[order]) == 0) & (np.diff(time_ns[order]) <= _REMEMBERED_NS)
    return repeats
