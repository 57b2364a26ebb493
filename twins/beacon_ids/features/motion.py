"""Residuals between consecutive claims, which do not depend on place or direction."""

import numpy as np

from twins.beacon_ids.features.history import History, Values, squash, stillness
from twins.beacon_ids.features.table import FeatureSet


def motion(history: History) -> Values:
    """(windows, lags, 8), one step for each pair of messages. A missing step repeats the oldest."""
    moved, change = np.abs(history.moved), np.abs(history.change)
    residual = np.abs(history.residual)
    steps = np.stack(
        [
            squash(residual, 0.5),
            squash(np.abs(history.implied)),
            squash(np.abs(history.claimed)),
            squash(change),
            squash(residual * history.gap),
            stillness(moved, 0.002),
            stillness(change, 0.002),
            squash(history.gap, 0.5),
        ],
        axis=-1,
    )
    first_real = len(steps) + 1 - history.length
    taken = np.maximum(np.arange(len(steps)), first_real[:, None])
    return steps[taken, np.arange(len(taken))[:, None]]


MOTION = FeatureSet(motion)
