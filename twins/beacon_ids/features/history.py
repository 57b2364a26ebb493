"""A sender's recent claims as one receiver heard them, and how well each follows the last."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foundation.units import SECOND
from twins.beacon_ids.position_error import NO_ERROR, PositionError

Values = NDArray[np.float32]
Vectors = NDArray[np.complex64]

CLAIM = np.dtype(
    [
        ("time_ns", np.int64),
        ("position", np.complex128),
        ("velocity", np.complex64),
        ("off_road", np.float32),
        ("replayed", np.bool_),
    ],
    align=True,
)
"""What a twin keeps of a message. Vectors are east + i·north; `off_road` is NaN with no map.
A replay claims exactly a position that the same receiver heard moments ago."""

_SHORTEST_GAP_S = 1e-3


@dataclass(frozen=True)
class History:
    """Arrays are (messages, windows), oldest first. Those of steps have one row fewer.

    A window with too few messages repeats its oldest at the front.
    """

    claims: NDArray[np.void]
    length: NDArray[np.int64]
    """How many different messages each window has."""
    error: PositionError = NO_ERROR
    """What it explains is left out of `off_road`, `implied` and `residual`."""
    astray: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(1, np.bool_))
    """Whether each window's track has kept off the road for longer than the error explains."""

    @classmethod
    def example(cls, lags: int) -> "History":
        """One window of a sender that speeds up steadily, on which no feature divides by zero."""
        claims, seconds = np.zeros((lags + 1, 1), CLAIM), np.arange(1, lags + 2)[:, None]
        claims["time_ns"], claims["velocity"] = seconds * SECOND, seconds
        claims["position"] = seconds**2 / 2
        return cls(claims, np.array([lags + 1]))

    @cached_property
    def off_road(self) -> Values:
        distance: Values = self.claims["off_road"]
        if not self.error.blurs_roads:
            return distance
        return self.error.unexplained_distance(distance, self.astray)

    @cached_property
    def real_steps(self) -> NDArray[np.bool_]:
        steps = len(self.claims) - 1
        return np.arange(steps)[:, None] > steps - self.length

    @cached_property
    def velocity(self) -> Vectors:
        return np.ascontiguousarray(self.claims["velocity"])

    @cached_property
    def gap(self) -> Values:
        """Seconds from one message to the next."""
        seconds: Values = np.diff(self.claims["time_ns"], axis=0).astype(np.float32) / np.float32(
            SECOND
        )
        return seconds.clip(min=_SHORTEST_GAP_S)

    @cached_property
    def moved(self) -> Vectors:
        return np.diff(self.claims["position"], axis=0).astype(np.complex64)

    @cached_property
    def implied(self) -> Vectors:
        """The velocity that the positions imply."""
        implied = self.moved * (1 / self.gap)
        if not self.error.blurs_steps:
            return implied
        residual = implied - self.claimed
        share = self.error.unexplained_share(np.abs(residual) * self.gap, self.gap)
        # No error explains a position that repeats exactly.
        return np.where(self.moved == 0, implied, self.claimed + share * residual)

    @cached_property
    def claimed(self) -> Vectors:
        """The mean of the velocities claimed at a step's two ends."""
        return (self.velocity[1:] + self.velocity[:-1]) * np.float32(0.5)

    @cached_property
    def residual(self) -> Vectors:
        """Near zero for an honest sender."""
        return self.implied - self.claimed

    @cached_property
    def change(self) -> Vectors:
        """Of the claimed velocity."""
        return np.diff(self.velocity, axis=0)


def squash(size: Values, unit: float = 1.0) -> Values:
    """A size on a log scale: 0 at nothing, 1 at about 6 units, and 3 at about 400."""
    logarithm: Values = np.log1p(size * np.float32(1 / unit))
    return logarithm * np.float32(0.5)


def stillness(size: Values, unit: float) -> Values:
    """1 for an exact repeat, fading as `size` grows past `unit`. Real sensors never repeat."""
    return np.float32(unit) / (np.float32(unit) + size)
