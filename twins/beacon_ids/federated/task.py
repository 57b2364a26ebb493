"""Joins the twins' beacon samples to federated learning."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from foundation.errors import under
from twins.beacon_ids.features.table import window_shape
from twins.beacon_ids.federated.collector import Collector
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.networks import build_network
from twins.beacon_ids.scalers import Scaler
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.training.learner import BeaconLearner
from twins.beacon_ids.training.settings import BeaconTraining
from twins.beacon_ids.watch import BeaconWatch, Sampled
from twins.detection.labels import MessageLabels
from twins.detection.observations import AirObservation
from twins.learning import backends
from twins.learning.task import Samples, Weights

MODEL_FILE = "beacon_model.safetensors"


class BeaconTask:
    """A fleet that starts with a model goes on training that one, with its features and scaler."""

    def __init__(
        self,
        settings: BeaconTraining,
        watch: BeaconWatch,
        classes: Sequence[str],
        kept: int,
        label_delay_ns: int,
    ) -> None:
        """Each twin has room for `kept` samples."""
        self._watch, self.classes = watch, classes
        self._start = watch.start if isinstance(watch.start, BeaconModel) else None
        self._spent: dict[str, Any] = {}
        if start := self._start:
            its = {"model": start.network_name, "features": start.features, "lags": start.lags}
            its |= {"scaler": start.scaler.kind, "window": start.recipe.get("window", "sequence")}
            settings = settings.model_copy(update=its)
        spec, private = WindowSpec(settings.features, settings.lags), settings.privacy is not None
        watch.sample(spec, private)
        vehicles = len(watch.judged_by)
        self._collector = Collector(spec, classes, vehicles, kept, label_delay_ns, private)
        self._settings, self.overlap = settings, spec.lags + 1
        shape = *window_shape(spec), len(self.classes), settings.window == "flat"
        self._network = start.network if start else build_network(settings.model, *shape)
        with under("learning"):
            self.backend = backends.choose_backend(settings, self._network)
            self.macs = backends.count_macs(self._network)
        for note in self.backend.notes:
            logging.getLogger(__name__).warning(note)
        self._models: WeakValueDictionary[int, BeaconModel] = WeakValueDictionary()

    def collect(
        self, air: AirObservation, sampled: Sequence[Sampled], labels: MessageLabels
    ) -> None:
        for windows in sampled:
            self._collector.collect(air, windows, labels)

    def initial_weights(self, seed: int) -> Weights:
        self._seed = seed
        if self._start:
            return self._start.weights
        return backends.initial_weights(self._network, seed, self._settings.init)

    def sample_counts(self) -> NDArray[np.int64]:
        return self._collector.sample_counts()

    def samples(self, vehicle: int) -> Samples:
        return self._collector.samples(vehicle)

    def learner(self, cohort: Sequence[Samples]) -> BeaconLearner:
        held = (samples.x for samples in cohort)
        scaler = self._start.scaler if self._start else Scaler.fit(self._settings.scaler, held)
        self._learner = BeaconLearner(self._network, scaler, self.backend)
        return self._learner

    def install(self, vehicles: Sequence[int], weights: Weights) -> None:
        self._watch.install(vehicles, self._model(weights), self._collector.normal_windows)

    def held_out(self) -> Samples:
        return self._collector.held_out()

    def note_privacy(self, spent: dict[str, Any]) -> None:
        self._spent = {"privacy_spent": spent}

    def save(self, weights: Weights, folder: Path) -> None:
        model = self._model(weights)
        replace(model, recipe=model.recipe | self._spent).save(folder / MODEL_FILE)

    def _model(self, weights: Weights) -> BeaconModel:
        """One object for each version, as the watch batches twins by it."""
        model = self._models.get(id(weights))
        if model is None:
            model = self._learner.model(weights, self._settings, self.classes, self._seed)
            self._models[id(weights)] = model
        return model
