"""Changes to training windows that leave their class alone, so that real logs hold no surprise."""

import numpy as np
from numpy.typing import NDArray

from twins.can_ids.encoding import SIDE, Rows
from twins.can_ids.evidence import CROWDED, EARLY, FIELD
from twins.can_ids.recipe import CanTraining

_INFORMATIVE_ROWS = 4
_WITHOUT_PAYLOADS = 0.3


def augmented(windows: Rows, recipe: CanTraining, rng: np.random.Generator) -> Rows:
    count, _, planes = windows.shape
    spread = recipe.shuffle * rng.integers(2, size=(count, 1))
    order = np.argsort(np.arange(SIDE) + spread * rng.standard_normal((count, SIDE)), axis=1)
    windows = np.take_along_axis(windows, order[..., None], axis=1)
    if planes > 1:
        # Another car's payloads are not judged, so timing alone must be able to name an attack.
        told_by_timing = np.count_nonzero(windows[..., 1], axis=1) >= _INFORMATIVE_ROWS
        windows[told_by_timing & (rng.random(count) < _WITHOUT_PAYLOADS), :, 2] = 0
    if planes > 1 and recipe.noise:
        noisy = rng.random((count, 1)) < recipe.noise
        # A logger that stamps frames in batches hides early ones, but not that they are crowded.
        smeared = noisy & (rng.random((count, 1)) < 0.5) & (windows[..., 1] >> CROWDED & 1 == 1)
        windows[..., 1][smeared] &= ~np.uint64((1 << FIELD) - 1 << EARLY)
        # A logger's clock strays a little. A payload outside what a short capture showed strays
        # by any amount, and often.
        _add_strays(windows[..., 1], noisy, rng, mean_length=2, most_rows=0.03)
        _add_strays(windows[..., 2], noisy, rng, mean_length=8, most_rows=0.6)
    return windows


def _add_strays(
    plane: Rows,
    chosen: NDArray[np.bool_],
    rng: np.random.Generator,
    mean_length: float,
    most_rows: float,
) -> None:
    for start in range(0, SIDE, FIELD):
        share = most_rows * rng.random(chosen.shape) ** 2
        hit = chosen & (rng.random(plane.shape) < share)
        length = hit * rng.geometric(1 / mean_length, plane.shape).clip(0, FIELD)
        plane |= (((1 << length) - 1) << start).astype(np.uint64)
