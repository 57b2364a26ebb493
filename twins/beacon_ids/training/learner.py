"""A beacon detector as federated learning sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import LABELS
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.scalers import Scaler
from twins.beacon_ids.training.settings import BeaconTraining
from twins.learning import backends
from twins.learning.backends import Backend
from twins.learning.layers import CustomNetwork, FloatNetwork
from twins.learning.task import BLANK, Recipe, Samples, Weights


def class_of_label(classes: Sequence[str]) -> NDArray[np.int8]:
    """Turns an index of LABELS into one of `classes`, or into BLANK."""
    places = [classes.index(name) if name in classes else BLANK for name in LABELS]
    # The entry after the last answers for UNLABELLED.
    return np.array([*places, BLANK], np.int8)


@dataclass(frozen=True)
class BeaconLearner:
    """Takes unscaled windows, so that a twin's cached samples outlive any scaler."""

    network: FloatNetwork | CustomNetwork
    scaler: Scaler
    backend: Backend

    def train(self, weights: Weights, samples: Samples, recipe: Recipe) -> tuple[Weights, float]:
        if recipe.clip is None:
            samples = samples.labelled
        if not len(samples):
            return weights, 0.0
        scaled = Samples(self.scaler(samples.x), samples.y)
        return self.backend.train(self.network, weights, scaled, recipe)

    def classify(self, weights: Weights, x: NDArray[Any]) -> NDArray[np.intp]:
        scores = backends.scores(self.network, weights, self.scaler(x))
        predicted: NDArray[np.intp] = scores.argmax(axis=1)
        return predicted

    def model(
        self,
        weights: Weights,
        settings: BeaconTraining,
        classes: Sequence[str],
        seed: int,
        **recipe: Any,
    ) -> BeaconModel:
        recipe = settings.model_dump(mode="json") | {"backend": str(self.backend)} | recipe
        if not settings.privacy:  # The seed would let a reader work out the noise.
            recipe["seed"] = seed
        described = settings.features, settings.lags, tuple(classes)
        return BeaconModel(settings.model, self.network, *described, self.scaler, weights, recipe)
