"""The physical quantities that plausibility rules compare with their limits."""

import numpy as np

from twins.beacon_ids.features.history import History, Values
from twins.beacon_ids.features.table import FeatureSet


def plausibility(history: History) -> Values:
    """(windows, 1, 8), in SI units. `Rules.scores` names the columns."""
    real, gap = history.real_steps, history.gap
    columns = [
        gap[-1],
        np.abs(history.moved[-1]),
        np.abs(history.residual[-1]),
        (real * np.abs(history.residual) * gap).max(axis=0),
        (real * np.abs(history.change) / gap).max(axis=0),
        (real * np.abs(history.change)).max(axis=0),
        np.abs(history.velocity).max(axis=0),
        np.nan_to_num(history.off_road).mean(axis=0),
    ]
    return np.stack(columns, axis=-1, dtype=np.float32)[:, None]


PLAUSIBILITY = FeatureSet(plausibility, reads_map=True)
