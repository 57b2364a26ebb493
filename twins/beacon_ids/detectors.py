"""What a beacon detector is, how to get one by name, and when its verdict is right."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError, unknown
from foundation.settings import locate
from sim.beacons.messages import ATTACK, CAN_INDUCED, LABELS, NORMAL
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import window_shape
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.rules import PlausibilityRules
from twins.beacon_ids.settings import MODEL_SUFFIX, MODELS, RULES, WindowSpec


class BeaconDetector(Protocol):
    @property
    def features(self) -> str: ...

    @property
    def lags(self) -> int: ...

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def macs(self) -> int:
        """The work of one verdict, in multiply-accumulates."""

    def scores(self, x: Values, /) -> Values:
        """Logits, (windows, classes)."""


def load_detector(name: str) -> BeaconDetector:
    """`rules`, a bundled model's name, or a model file."""
    if name == RULES:
        return PlausibilityRules()
    path = locate(name, "beacon detector", MODELS, MODEL_SUFFIX)
    model = BeaconModel.load(path)
    if strange := sorted(set(model.classes) - set(LABELS)):
        raise InputError(f"has an {unknown('class', strange[0], LABELS)}", path)
    if (model.network.steps, model.network.features) != window_shape(spec_of(model)):
        raise InputError(f"does not fit this release's {model.features} features", path)
    return model


def spec_of(detector: BeaconDetector) -> WindowSpec:
    return WindowSpec(detector.features, detector.lags)


def judge(detector: BeaconDetector, x: Values) -> tuple[NDArray[np.int8], Values]:
    """Each window's verdict, as an index of LABELS, and the chance that it is not normal."""
    labels = np.array([LABELS.index(name) for name in detector.classes], np.int8)
    scores = detector.scores(x)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return labels[scores.argmax(axis=1)], odds[:, labels != NORMAL].sum(axis=1) / odds.sum(axis=1)


def is_right(verdict: NDArray[np.int8], label: NDArray[np.int8]) -> NDArray[np.bool_]:
    """The class must match, but any abnormal verdict fits a lie that has no class of VeReMi's."""
    right = np.where(
        (label == CAN_INDUCED) | (label == ATTACK), verdict != NORMAL, verdict == label
    )
    return np.asarray(right, np.bool_)
