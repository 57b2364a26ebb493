"""The error that a receiver expects of honest positions, and how much of a claim it explains.

A twin expects the error of its own position sensor. A sender has no say, so a liar cannot widen
it. What the error explains is taken out before any detector sees a window.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import kernel
from foundation.units import SECOND
from sim.beacons.settings import SensorSettings

Values = NDArray[np.float32]

_SIGMAS = 5.5
"""An honest claim lies further out than this many standard deviations under once in a million."""
# Detectors cope with this much unaided, so under it they see the claims as they are.
_PLAIN_SIZE_M = 0.55
_PLAIN_DRIFT = 0.25  # m/s
_PLAIN_JITTER_M = 0.2
_ON_LANE_M = 1.5
_LEAST_JITTER_M = 0.005
_FLICKER_M = 0.02

# A cumulative sum test, in standard deviations times wander times. Error wanders back to the
# road and an offset does not, so this finds offsets that no single claim would prove.
_USUAL_SIGMAS = 2.0
_PROOF = 6.5
_SUSPECT_SIGMAS = 3.3


@dataclass(frozen=True)
class PositionError:
    """Standard deviations on each axis. The defaults are too small to explain anything."""

    size: float = 0.0
    """Of the whole error, in metres."""
    drift: float = 0.0
    """Of the speed at which it wanders, in m/s."""
    jitter: float = 0.0
    """Of the part that is new in each message."""
    wander_s: float = 1.0
    smooth: bool = False
    """Whether the sensors are known to have next to no jitter."""

    @classmethod
    def of(cls, sensors: SensorSettings) -> Self:
        wander_s = sensors.wander / SECOND
        drift = sensors.position * math.pi / 2 / wander_s
        size = math.hypot(sensors.position, sensors.jitter)
        return cls(size, drift, sensors.jitter, wander_s, sensors.jitter < _LEAST_JITTER_M)

    @property
    def blurs_roads(self) -> bool:
        return self.size > _PLAIN_SIZE_M

    @property
    def blurs_steps(self) -> bool:
        return self._roughness > 1

    @property
    def _roughness(self) -> float:
        return max(self.drift / _PLAIN_DRIFT, self.jitter / _PLAIN_JITTER_M)

    def add_flicker(self, claims: NDArray[np.void]) -> None:
        """Detectors tell a waiting car from a frozen claim by its jitter, so supply any that the
        sensors lack. A repeat stays exact, except at rest with no error, where it is honest."""
        if self.smooth:
            phase = claims["position"].real * 1e9 + claims["position"].imag * 1e8
            if self.size == 0:
                phase += claims["time_ns"] * (claims["velocity"] == 0)
            claims["position"] += _FLICKER_M * np.exp(1j * phase)

    def unexplained_distance(self, off_road: Values, astray: NDArray[np.bool_]) -> Values:
        """A claim counts as on its lane unless it, or its track so far, is too far out for that."""
        proven = astray | (off_road > _SIGMAS * self.size)
        return np.where(proven, off_road, np.minimum(off_road, np.float32(_ON_LANE_M)))

    def unexplained_share(self, miss: Values, gap: Values) -> Values:
        """For steps that end `miss` metres from where the claimed velocity leads: 1 if the error
        cannot explain that, or else the factor that scales it down to a good sensor's."""
        wandered = np.minimum(self.drift * gap, math.sqrt(2) * self.size)
        expected = np.sqrt(wandered**2 + 2 * self.jitter**2)
        # Cut off as well as scaled, or a model that learns would take rare errors for lies.
        explained = expected / np.maximum(miss, expected) / self._roughness
        return np.where(miss > _SIGMAS * expected, np.float32(1), explained)

    def looks_astray(self, off_road: Values) -> NDArray[np.bool_]:
        """Stands in for `weigh_distances` in training samples. They accuse nobody, and privacy's
        accountant needs each to depend on its own messages alone."""
        return (off_road > _SUSPECT_SIGMAS * self.size) & self.blurs_roads

    def weigh_distances(
        self,
        evidence: Values,
        track: NDArray[np.int64],
        off_road: Values,
        gap_ns: NDArray[np.int64],
    ) -> NDArray[np.bool_]:
        """Add each claim in turn to its track's `evidence`, and say if the track is then astray."""
        weight = np.minimum(gap_ns / (self.wander_s * SECOND), 1)
        # One wild claim says nothing about the next.
        sigmas = np.minimum(np.nan_to_num(off_road) / self.size, _SIGMAS)
        return _accumulate(evidence, track, weight * (sigmas - _USUAL_SIGMAS))


NO_ERROR = PositionError()


@kernel
def _accumulate(
    evidence: Values, track: NDArray[np.int64], added: NDArray[np.float64]
) -> NDArray[np.bool_]:
    astray = np.empty(len(track), np.bool_)
    for row in range(len(track)):
        total = min(max(evidence[track[row]] + added[row], 0.0), 2 * _PROOF)
        evidence[track[row]] = total
        astray[row] = total >= _PROOF
    return astray
