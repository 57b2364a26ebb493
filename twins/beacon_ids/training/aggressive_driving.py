"""A second style of driving for the curriculum: abrupt, and at full speed round corners.

SUMO drives so on networks without turning limits, and VeReMi was recorded on one. A detector
that has seen only careful drivers takes such a corner for a forged speed.
"""

import numpy as np
from numpy.typing import NDArray

from foundation.units import MILLISECOND, SECOND
from sim.beacons.dataset import Moving
from sim.fleet import Motion

_STEP_NS = 100 * MILLISECOND
_STEP_S = _STEP_NS / SECOND
_PATH_STEP_NS = 300 * MILLISECOND
_DESIRED_SPEED_STEPS = 100


class AggressiveTraffic:
    """Covers the paths of `careful` traffic at its own pace, heedless of other vehicles.

    As in SUMO, the heading is that of the whole car and so lags in a turn, and a turn may be
    drawn longer than the distance that the speed accounts for.
    """

    def __init__(self, careful: Moving, duration_ns: int, random: np.random.Generator) -> None:
        paths, top_speed = _record_paths(careful, duration_ns * 3 // 2)
        self._speed = _speeds(top_speed, duration_ns // _STEP_NS + 1, random)
        travelled = self._speed.cumsum(axis=0) * _STEP_S
        body, turn_excess = random.uniform(1, 7), random.uniform(0, 1.2)
        self._front, self._back = np.zeros((2, *travelled.shape), complex)
        self._active = np.zeros(travelled.shape, np.bool_)
        for vehicle, path in enumerate(paths.T):
            path = path[np.abs(np.diff(path, prepend=np.inf)) > 1e-3]
            steps = np.diff(path)
            if len(steps) < 2:
                continue
            turn = np.abs(np.angle(steps * np.append(steps[0], steps[:-1]).conj()))
            counted = np.abs(steps) / (1 + turn_excess * np.minimum(10 * turn / np.abs(steps), 1))
            along, driven = np.append(0, counted.cumsum()), travelled[:, vehicle] + body
            self._front[:, vehicle] = np.interp(driven, along, path)
            self._back[:, vehicle] = np.interp(driven - body, along, path)
            self._active[:, vehicle] = driven < along[-1]
        self.motion = Motion.at_rest(len(top_speed))
        self.advance(0)

    def advance(self, end_ns: int) -> None:
        step, motion = end_ns // _STEP_NS, self.motion
        motion.active[:] = self._active[step]
        motion.position[:] = np.column_stack([self._front[step].real, self._front[step].imag])
        motion.speed[:] = self._speed[step]
        motion.heading[:] = np.angle(self._front[step] - self._back[step])


def _record_paths(
    traffic: Moving, duration_ns: int
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """The places that each vehicle passes, (times, vehicles), and its highest speed."""
    places, top_speed = [], np.zeros(len(traffic.motion.speed))
    for end_ns in range(_PATH_STEP_NS, duration_ns, _PATH_STEP_NS):
        traffic.advance(end_ns)
        places.append(np.where(traffic.motion.active, traffic.motion.position @ [1, 1j], np.nan))
        top_speed = np.maximum(top_speed, traffic.motion.speed)
    return np.array(places), top_speed


def _speeds(
    top_speed: NDArray[np.float64], steps: int, random: np.random.Generator
) -> NDArray[np.float64]:
    """Each vehicle chases a desired speed, which changes now and then and is sometimes zero."""
    vehicles = len(top_speed)
    acceleration, deceleration = random.uniform(1.5, 3.5, vehicles), random.uniform(3, 7, vehicles)
    speeds, desired = np.empty((steps, vehicles)), top_speed * random.random(vehicles)
    speed = desired
    for step in range(steps):
        change, stop, pace, dawdle = random.random((4, vehicles))
        fresh = np.where(stop < 0.2, 0, top_speed * (0.5 + 0.7 * pace))
        desired = np.where(change < 1 / _DESIRED_SPEED_STEPS, fresh, desired)
        speed = np.clip(desired, speed - deceleration * _STEP_S, speed + acceleration * _STEP_S)
        speeds[step] = speed = np.maximum(speed - dawdle * acceleration * _STEP_S / 2, 0)
    return speeds
