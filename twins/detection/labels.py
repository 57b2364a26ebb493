"""What a label source tells a learning task. Detectors and responses never see these."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class MessageLabels(NamedTuple):
    """One entry for each beacon of a tick. Labels are indices of `LABELS`."""

    taught: NDArray[np.int8]
    """What twins are told, which may be wrong."""
    held_out: NDArray[np.bool_]
    """Whether its sender is kept for the test."""
    tested: NDArray[np.int8]
    """What the test holds it to be."""


class WindowLabels(NamedTuple):
    """One entry for each CAN window of a tick, and then the label of each frame in them."""

    label: NDArray[np.uint8]
    first_ns: NDArray[np.int64]
    last_ns: NDArray[np.int64]
    of_frames: NDArray[np.uint8]
