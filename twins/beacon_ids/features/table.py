"""The sets of features by name. Each is imported on first use, which keeps `check` quick."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from foundation.plugins import Registry
from twins.beacon_ids.settings import WindowSpec

if TYPE_CHECKING:
    from twins.beacon_ids.features.history import History


@dataclass(frozen=True)
class FeatureSet:
    """Turns a `History` into an array of (windows, steps, features), each window by itself."""

    compute: Callable[["History"], NDArray[np.float32]]
    reads_map: bool = False
    """Whether it reads `off_road`."""
    reads_replays: bool = False
    """Whether it reads the claims' `replayed`."""
    fewest_messages: int = 2
    """A window with fewer is not judged."""

    def __post_init__(self) -> None:
        if self.fewest_messages not in (1, 2):
            raise ValueError("fewest_messages must be 1 or 2")


_HERE = "twins.beacon_ids.features"
FEATURES: Registry[FeatureSet] = Registry(
    "FEATURES",
    "feature set",
    {
        "raw": f"{_HERE}.raw:RAW",
        "motion": f"{_HERE}.motion:MOTION",
        "kinematic": f"{_HERE}.kinematic:KINEMATIC",
        "kinematic-19": f"{_HERE}.kinematic:KINEMATIC_19",
        "plausibility": f"{_HERE}.plausibility:PLAUSIBILITY",
    },
    FeatureSet,
    instances=True,
)
_shapes: dict[tuple[FeatureSet, int], tuple[int, ...]] = {}
"""What each plug-in has made of windows of so many messages."""


def compute_features(name: str, history: "History") -> NDArray[np.float32]:
    if name in FEATURES.built_in:
        return FEATURES[name].compute(history)
    features, plugin, windows = FEATURES[name], FEATURES.plugin(name), len(history.length)
    with plugin.blamed("to compute"):
        x = np.ascontiguousarray(features.compute(history), np.float32)
    if x.ndim != 3 or len(x) != windows or 0 in x.shape[1:]:
        raise plugin.fault(f"must give an array of ({windows}, steps, features), not {x.shape}")
    if x.shape[1:] != (first := _shapes.setdefault((features, len(history.claims)), x.shape[1:])):
        raise plugin.fault(f"gave windows of {first} at first, and then of {x.shape[1:]}")
    if not np.isfinite(x).all():
        raise plugin.fault("gave a value that is not finite; `off_road` is NaN with no map")
    return x


def window_shape(spec: WindowSpec) -> tuple[int, int]:
    """The steps of one window, and the features of one step."""
    from twins.beacon_ids.features.history import History

    _, steps, features = compute_features(spec.features, History.example(spec.lags)).shape
    return steps, features
