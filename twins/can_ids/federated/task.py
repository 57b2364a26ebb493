"""The CAN detector as a task for federated rounds. Labels are the ground truth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream_key
from foundation.units import SECOND
from sim.attacks import Campaign
from sim.can.attacks.base import CanAttack
from sim.can.car import Car
from sim.can.drives import record_drive
from sim.can.frames import Label
from twins.can_ids.encoder import Encoder, known_rows
from twins.can_ids.encoding import SIDE, Encoding, Rows
from twins.can_ids.exporters.shapes import shapes_of
from twins.can_ids.federated.checks import attack_classes
from twins.can_ids.federated.learner import CanLearner
from twins.can_ids.federated.store import WindowStore
from twins.can_ids.model import CanModel, load_model, save_model
from twins.can_ids.recipe import CanTraining
from twins.can_ids.runtime.windows import Windows
from twins.can_ids.settings import MonitorSettings
from twins.can_ids.training.pipeline import untrained
from twins.can_ids.training.simulated import Drives
from twins.detection.labels import WindowLabels
from twins.learning.task import Learner, Samples, Weights

MODEL_FILE = "can_model.safetensors"
_HELD_OUT_WINDOWS = 5_000
_REFERENCE_DRIVES, _FRAMES_A_DRIVE, _REFERENCE_NS = 64, 24 * SIDE, 2 * SECOND


class CanTask:
    """Tunes the settings' detector, or without one trains a new model as `recipe` lays it out."""

    overlap = 1
    """The windows that twins keep share no frame."""

    def __init__(
        self,
        settings: MonitorSettings,
        car: Car,
        campaigns: Sequence[Campaign[CanAttack]],
        recipe: CanTraining,
        fleet: int,
        seed: int,
        deliver: Callable[[Sequence[int], CanModel], None],
    ) -> None:
        """`deliver` gives some vehicles a new version of the model."""
        attacks, detector = [campaign.attack for campaign in campaigns], settings.detector
        self._drives = drives = Drives(car, attacks, recipe, seed)
        self._recipe, self._campaigns, self._seed = recipe, campaigns, seed
        if detector is None:
            start = untrained(drives.encoding(), drives.classes, recipe, seed)
        else:
            start = load_model(detector)
        reference = _test_drives(car, start.encoding, seed)
        self._learner = CanLearner(start, detector is not None, reference, recipe.false_alarm_cost)
        self.start, self.classes, self._deliver = start, start.classes, deliver
        self._class_of = [self.classes.index(name) for name in attack_classes(attacks, recipe)]
        shapes = shapes_of(start)
        self.macs = sum(each.operations for each in (*shapes.trunk, *shapes.coarse, *shapes.fine))
        self._store = WindowStore(fleet, self.classes, start.encoding.planes)
        self._seen, self._every = np.zeros(fleet, np.int64), -(-SIDE // settings.shift)
        self._newest: tuple[Weights, CanModel] | None = None

    def collect(self, vehicles: range, windows: Windows, labels: WindowLabels) -> None:
        """Keep windows that do not overlap. Attacks too faint to see would teach false alarms."""
        vehicle = vehicles.start + windows.stream
        frames = windows.first[:, None] + np.arange(SIDE)
        images = windows.columns["rows"][frames]
        label = np.zeros(len(vehicle), np.uint8)
        keep = labels.label == Label.NORMAL
        if (hostile := np.flatnonzero(~keep)).size:
            for campaign, index in zip(self._campaigns, self._class_of, strict=True):
                its = labels.label[hostile] == campaign.attack.label
                its &= labels.last_ns[hostile] >= campaign.start_ns
                its &= labels.first_ns[hostile] <= campaign.end_ns
                if its.any():
                    label[hostile[its & np.isin(vehicle[hostile], campaign.vehicles)]] = index
            injected = np.count_nonzero(labels.of_frames[frames[hostile]], axis=1)
            shows = (injected == 0) | (injected >= self._recipe.faintest)
            shows |= images[hostile, :, 1:].any(axis=(1, 2))
            shows |= ~np.isin(images[hostile, :, 0], self._known_rows).all(axis=1)
            keep[hostile] = shows & (label[hostile] > 0)
        ordinal = self._seen[vehicle] + np.arange(len(vehicle)) - np.searchsorted(vehicle, vehicle)
        self._seen += np.bincount(vehicle, minlength=len(self._seen))
        keep &= ordinal % self._every == 0
        self._store.add(vehicle[keep], label[keep], labels.last_ns[keep], images[keep])

    def initial_weights(self, seed: int) -> Weights:
        return self._learner.initial_weights()

    def sample_counts(self) -> NDArray[np.int64]:
        """A twin that has met no attack sits out: all it could teach is never to alarm."""
        held = self._store.held()
        return np.where((held[:, 0] > 0) & held[:, 1:].any(axis=1), held.sum(axis=1), 0)

    def samples(self, vehicle: int) -> Samples:
        return self._store.samples(vehicle)

    def learner(self, cohort: Sequence[Samples]) -> Learner:
        return self._learner

    def install(self, vehicles: Sequence[int], weights: Weights) -> None:
        if self._newest is None or self._newest[0] is not weights:
            self._newest = weights, self._learner.model(weights)
        self._deliver(vehicles, self._newest[1])

    def held_out(self) -> Samples:
        return self._test

    def save(self, weights: Weights, folder: Path) -> None:
        model = self._learner.model(weights)
        origin = {**self._drives.origin, "seed": self._seed}
        save_model(
            replace(model, recipe={**model.recipe, "federated": origin}), folder / MODEL_FILE
        )

    @cached_property
    def _known_rows(self) -> NDArray[np.uint64]:
        return known_rows(self._learner.start.encoding)

    @cached_property
    def _test(self) -> Samples:
        """From drives of cars outside the fleet, with the scenario's attacks as written."""
        encoding = self._learner.start.encoding
        windows = self._drives.windows(encoding, self.classes, "held out", _HELD_OUT_WINDOWS)
        return Samples(windows.images(), windows.labels.astype(np.int64))


def _test_drives(car: Car, encoding: Encoding, seed: int) -> Rows:
    """The rows of some attack-free drives, each with its own ECU phases."""
    drives = []
    for drive in range(_REFERENCE_DRIVES):
        own_seed = stream_key(seed, "reference", drive)
        frames = record_drive(car, (), _REFERENCE_NS, own_seed).frames
        rows = Encoder(encoding).rows(frames)
        drives.append(np.resize(rows, (_FRAMES_A_DRIVE, encoding.planes)))
    return np.stack(drives)
