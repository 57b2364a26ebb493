"""The baseline: hand-set plausibility checks, with nothing learned."""

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import FAULT_CLASSES
from twins.beacon_ids.features.history import Values
from twins.detection.detectors import BeaconDetector

_SPEED_TOLERANCE = 3.5  # m/s between claimed and implied velocity, over one second
_POSITION_TOLERANCE = 3.5  # m: a change of lane
_TELEPORT = 150.0  # m
_ERRATIC = 20.0  # m
_HARDEST_ACCELERATION = 9.0  # m/s²
_TOP_SPEED = 32.0  # m/s, above which an erratic speed is taken as wholly made up
_OFF_ROAD = 6.0  # m


class PlausibilityRules(BeaconDetector):
    """The first check that a sender fails names the class."""

    features = "plausibility"
    lags = 3
    verdicts = FAULT_CLASSES

    def classify(self, x: Values, /) -> NDArray[np.intp]:
        gap, moved, residual, jump, acceleration, change, speed, off_road = x[:, 0].T
        # An honest car strays further from its claim the longer it goes unheard.
        inconsistent = residual > np.maximum(_SPEED_TOLERANCE * gap, _POSITION_TOLERANCE / gap)
        erratic_speed = (acceleration > _HARDEST_ACCELERATION) & (change > _SPEED_TOLERANCE)
        checks = {
            "constant_position": moved == 0,
            "random_position": inconsistent & (jump > _TELEPORT),
            "constant_speed": inconsistent & (change == 0),
            "random_speed": erratic_speed & (speed > _TOP_SPEED),
            "random_speed_offset": erratic_speed,
            "random_position_offset": inconsistent & (jump > _ERRATIC),
            "constant_speed_offset": inconsistent,
            "constant_position_offset": off_road > _OFF_ROAD,
        }
        named = [self.verdicts.index(name) for name in checks]
        return np.select(list(checks.values()), named, self.verdicts.index("normal"))
