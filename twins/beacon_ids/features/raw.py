"""The paper's input: each message's claimed position and velocity."""

import numpy as np

from twins.beacon_ids.features.history import History, Values
from twins.beacon_ids.features.table import FeatureSet


def raw(history: History) -> Values:
    """(windows, lags + 1, 4): x, y, vx, vy."""
    position, velocity = history.claims["position"].T, history.velocity.T
    axes = position.real, position.imag, velocity.real, velocity.imag
    return np.stack(axes, axis=-1, dtype=np.float32)


RAW = FeatureSet(raw)
