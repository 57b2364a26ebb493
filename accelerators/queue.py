"""Each vehicle's accelerator as a server with a finite first-in, first-out queue."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import kernel
from foundation.units import SECOND

DROPPED = -1
_FREE_AT, _SERVED, _FINE, _DROPPED, _BUSY, _WAITED, _LONGEST_WAIT = range(7)


class WindowCost(NamedTuple):
    """What one window costs."""

    latency_ns: int
    interval_ns: int
    """From its start to the earliest start of the next window."""
    energy_j: float
    """At the board's plug, over the interval."""


@dataclass(frozen=True)
class Service:
    """A network on a device. `fine` is a window that needs the fine stage, coarse included."""

    coarse: WindowCost
    fine: WindowCost
    idle_w: float


class Served(NamedTuple):
    """One entry a window. Both are `DROPPED` where the queue was full."""

    start_ns: NDArray[np.int64]
    done_ns: NDArray[np.int64]


class Queues:
    """The accelerators of `count` vehicles, with room for `capacity` waiting windows each."""

    def __init__(self, service: Service, count: int, capacity: int) -> None:
        self._service = service
        self._times = np.array([service.coarse[:2], service.fine[:2]], dtype=np.int64)
        self._state = np.zeros((count, 7), dtype=np.int64)
        self._starts = np.zeros((count, capacity), dtype=np.int64)

    def serve(
        self, vehicle: NDArray[np.integer], ready_ns: NDArray[np.int64], fine: NDArray[np.bool_]
    ) -> Served:
        """Offer windows, each vehicle's in time order. How calls are batched changes nothing."""
        served = Served(np.empty(len(vehicle), np.int64), np.empty(len(vehicle), np.int64))
        _serve(
            np.ascontiguousarray(vehicle, dtype=np.int64),
            np.ascontiguousarray(ready_ns, dtype=np.int64),
            np.ascontiguousarray(fine, dtype=np.bool_),
            self._times,
            self._state,
            self._starts,
            *served,
        )
        return served

    def totals(self, end_ns: int) -> dict[str, NDArray[np.int64] | NDArray[np.float64]]:
        """Columns with a row a vehicle. `energy_j` adds the idle board to `inference_energy_j`."""
        _, served, fine, dropped, busy, waited, longest = self._state.T.copy()
        service = self._service
        working = (served - fine) * service.coarse.energy_j + fine * service.fine.energy_j
        return {
            "served": served,
            "fine": fine,
            "dropped": dropped,
            "busy_ns": busy,
            "queueing_ns": waited,
            "longest_queueing_ns": longest,
            "inference_energy_j": working,
            "energy_j": working + np.maximum(end_ns - busy, 0) / SECOND * service.idle_w,
        }


@kernel
def _serve(
    vehicle: NDArray[np.int64],
    ready_ns: NDArray[np.int64],
    fine: NDArray[np.bool_],
    times: NDArray[np.int64],
    states: NDArray[np.int64],
    starts: NDArray[np.int64],
    start_ns: NDArray[np.int64],
    done_ns: NDArray[np.int64],
) -> None:
    capacity = starts.shape[1]
    for window in range(len(vehicle)):
        owner, ready = vehicle[window], ready_ns[window]
        start = max(ready, states[owner, _FREE_AT])
        slot = states[owner, _SERVED] % max(capacity, 1)
        # The queue is full while the window admitted `capacity` places earlier has not started.
        if (starts[owner, slot] if capacity else start) > ready:
            start_ns[window] = done_ns[window] = DROPPED
            states[owner, _DROPPED] += 1
            continue
        if capacity:
            starts[owner, slot] = start
        stage = 1 if fine[window] else 0
        start_ns[window], done_ns[window] = start, start + times[stage, 0]
        states[owner, _FREE_AT] = start + times[stage, 1]
        states[owner, _SERVED] += 1
        states[owner, _FINE] += stage
        states[owner, _BUSY] += times[stage, 1]
        states[owner, _WAITED] += start - ready
        states[owner, _LONGEST_WAIT] = max(states[owner, _LONGEST_WAIT], start - ready)
