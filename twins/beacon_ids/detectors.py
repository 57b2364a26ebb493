"""Beacon detectors by name: a trained network, the rules, or a plug-in's."""

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError, unknown
from foundation.settings import locate, refuse_unknown_name
from sim.beacons.messages import LABELS, NORMAL
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.settings import MODEL_SUFFIX, MODELS, MOST_LAGS, WindowSpec
from twins.detection.detectors import (
    BEACON_DETECTORS,
    BeaconDetector,
    certain,
    check_description,
    check_verdicts,
)


def load_detector(name: str) -> BeaconDetector:
    """An entry of the table, a bundled model or a model file."""
    if name in BEACON_DETECTORS.built_in:
        return BEACON_DETECTORS[name]()
    if name in BEACON_DETECTORS:
        return _PluginDetector(name)
    refuse_unknown_name(name, "beacon detector", MODELS, MODEL_SUFFIX, BEACON_DETECTORS)
    return load_model(name)


def load_model(name: str) -> BeaconModel:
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
    labels = np.array([LABELS.index(name) for name in detector.verdicts], np.int8)
    scores = detector.scores(x)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return labels[scores.argmax(axis=1)], odds[:, labels != NORMAL].sum(axis=1) / odds.sum(axis=1)


class _PluginDetector(BeaconDetector):
    """Checks what a user's detector answers, and names it in whatever it raises."""

    def __init__(self, name: str) -> None:
        kind, plugin = BEACON_DETECTORS[name], BEACON_DETECTORS.plugin(name)
        with plugin.blamed("when it was made"):
            self._theirs, self._plugin = kind(), plugin
            self.features, self.lags = self._theirs.features, self._theirs.lags
        self._verdicts, self._macs = check_description(self._theirs, plugin)
        if strange := sorted(set(self._verdicts) - set(LABELS)):
            raise plugin.fault(f"has an {unknown('verdict', strange[0], LABELS)}")
        if str(self.features) not in FEATURES:
            raise plugin.fault(f"reads {unknown('features', self.features, FEATURES)}")
        if not isinstance(self.lags, int) or not 1 <= self.lags <= MOST_LAGS:
            raise plugin.fault(f"must have `lags` from 1 to {MOST_LAGS}, not {self.lags!r}")

    @property
    def verdicts(self) -> tuple[str, ...]:
        return self._verdicts

    @property
    def macs(self) -> int:
        return self._macs

    def scores(self, windows: Values, /) -> Values:
        theirs, plugin, shape = self._theirs, self._plugin, (len(windows), len(self._verdicts))
        if type(theirs).scores is BeaconDetector.scores:
            with plugin.blamed("to judge"):
                said = theirs.classify(windows)
            return certain(check_verdicts(said, *shape, plugin), shape[1])
        with plugin.blamed("to judge"):
            scores = np.asarray(theirs.scores(windows), np.float32)
        if scores.shape != shape or not np.isfinite(scores).all():
            raise plugin.fault(f"must give finite scores of shape {shape}, and gave {scores.shape}")
        return scores
