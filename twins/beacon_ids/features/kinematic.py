"""Summaries of how consistently a sender moves, over up to ten steps.

Nothing here depends on place or compass direction, so a model moves between cities. Steps count
by how short they are: across lost beacons an honest car may have turned or braked.
"""

import numpy as np

from twins.beacon_ids.features.history import History, Values, squash, stillness
from twins.beacon_ids.features.table import FeatureSet

_REPEAT = 0.002
"""Metres, or m/s, under which two claims are the same one."""
_ON_ROAD_M = 4.0


def kinematic(history: History) -> Values:
    """(windows, 1, features). The last columns describe the road, and are zero without a map."""
    real, gap = history.real_steps, history.gap
    weight = real / np.maximum(gap, np.float32(1)) ** 2
    weight /= np.maximum(weight.sum(axis=0), np.float32(1e-9))

    def mean(values: Values) -> Values:
        return np.einsum("sw,sw->w", values, weight)  # type: ignore[no-any-return]

    residual, change = np.abs(history.residual), np.abs(history.change)
    moved, implied, claimed = map(np.abs, (history.moved, history.implied, history.claimed))
    sizes = [
        squash(residual, 0.25),
        squash(residual * gap),
        squash(implied),
        squash(claimed),
        squash(change, 0.25),
        stillness(moved, _REPEAT),
        stillness(change, _REPEAT),
        squash(gap, 0.25),
    ]
    # A window's second step stands in for its last where it has only one.
    before = [np.where(real[-2:][0], size[-2:][0], size[-1]) for size in sizes[:5]]

    bias = mean(history.residual.real) + 1j * mean(history.residual.imag)
    drift = history.residual[-1] - history.residual[-2:][0]
    pace_error = np.abs(implied - claimed)
    columns = [
        *(size[-1] for size in sizes),
        *before,
        *(mean(size) for size in sizes),
        *(np.where(real, size, size[-1]).min(axis=0) for size in sizes[:5]),
        *((real * size).max(axis=0) for size in sizes[:5]),
        squash(np.abs(bias), 0.25),
        mean(squash(np.abs(history.residual - bias), 0.25)),
        squash(np.abs(drift) * real[-2:][0], 0.25),
        squash(pace_error[-1], 0.25),
        mean(squash(pace_error, 0.25)),
        squash(np.abs(history.implied[-1] - history.velocity[-1]), 0.25),
        squash(np.abs(history.velocity[-1])),
        squash(np.abs(history.velocity[-2])),
        1 / np.maximum(history.length - 1, 0.5),
        *_road(history),
    ]
    return np.stack(columns, axis=-1, dtype=np.float32)[:, None]


def kinematic_with_replays(history: History) -> Values:
    """Adds what shows replays and Sybils, whose claims are plausible but someone else's."""
    replayed = history.claims["replayed"]
    heard_before = (replayed[1:] & history.real_steps).sum(axis=0) / np.maximum(
        history.length - 1, 1
    )
    columns = [replayed[-1], replayed[-2], heard_before, history.length == 1]
    replays = np.stack(columns, axis=-1, dtype=np.float32)[:, None]
    return np.concatenate([kinematic(history), replays], axis=-1)


def _road(history: History) -> list[Values]:
    distance = history.off_road
    known = ~np.isnan(distance[-1])
    size = squash(np.nan_to_num(distance))
    off = distance > _ON_ROAD_M
    return [
        known.astype(np.float32),
        size[-1],
        size.mean(axis=0),
        size.min(axis=0),
        size.max(axis=0),
        off.mean(axis=0, dtype=np.float32),
    ]


KINEMATIC = FeatureSet(kinematic, reads_map=True)
# Two of the Sybil attacks never send a second message under one pseudonym.
KINEMATIC_19 = FeatureSet(
    kinematic_with_replays, reads_map=True, reads_replays=True, fewest_messages=1
)
