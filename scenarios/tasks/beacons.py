"""Whether a fleet can train its beacon detector together.

Models and features load Numba, so they are imported only where a check needs them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from foundation.errors import SettingError, under
from foundation.units import SECOND
from scenarios.tasks.base import TaskChecks
from sim.attacks import Attack, Campaign
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.messages import FAULT_CLASSES
from sim.can.car import Car
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.networks import NETWORKS
from twins.beacon_ids.settings import WindowSpec
from twins.detection.detectors import BEACON_DETECTORS
from twins.learning.layers import FloatNetwork

if TYPE_CHECKING:
    from twins.beacon_ids.model import BeaconModel

_SMALL_FLEET = 20
"""Any larger one has two senders that are not held out."""
_VALUES_A_MESSAGE = 8


class BeaconChecks(TaskChecks):
    judges_beacons = True

    def check(self, cars: Mapping[str, Car]) -> list[str]:
        with under("learning"):
            if self.learning.schedule == "personal" and not self._start:
                cause = "`personal` fine-tunes a model; name one in beacons.detector"
                raise SettingError(cause, "schedule")
            if self.learning.privacy:
                self._refuse_unfit_privacy()
        return []

    def obstacles(self, clients: int, campaigns: Sequence[Campaign[Attack]]) -> Iterator[str]:
        if clients == 1:
            yield "one vehicle alone hears no beacons, and no other arrives in time"
        yield from self._no_windows()
        yield from self._lone_sender(campaigns)

    def fewest_model_bytes(self) -> int:
        learning = self.learning
        if self._start:
            return (
                4 * self._start.network.size if isinstance(self._start.network, FloatNetwork) else 0
            )
        if learning.model not in NETWORKS:
            return 0
        shape, flat = window_shape(self._windows), learning.window == "flat"
        return 4 * FloatNetwork(NETWORKS[learning.model], *shape, len(FAULT_CLASSES), flat).size

    def sample_bytes(self, beacons_heard: float) -> float:
        kept = min(beacons_heard, self.scenario.beacons.samples_kept)
        return kept * 4 * (self.learning.lags + 1) * _VALUES_A_MESSAGE

    @cached_property
    def _start(self) -> "BeaconModel | None":
        """The model that the fleet goes on training."""
        name = self.scenario.beacons.detector
        if name is None or name in BEACON_DETECTORS:
            return None
        from twins.beacon_ids.detectors import load_model

        return load_model(name)

    @property
    def _windows(self) -> WindowSpec:
        source = self._start or self.learning
        return WindowSpec(source.features, source.lags)

    def _no_windows(self) -> Iterator[str]:
        beacons, labels = self.scenario.beacons, self.learning.labels
        gap = SECOND / beacons.rate
        too_early = self.scenario.last_invitation() <= (labels.delay if labels else 0) + gap
        changes = (beacons.pseudonym_every or math.inf) <= gap
        if (too_early or changes) and FEATURES[self._windows.features].fewest_messages > 1:
            cause = "the last round opens" if too_early else "beacons.pseudonym_every changes it"
            yield f"a sample needs two messages under one pseudonym, but {cause} first"

    def _lone_sender(self, campaigns: Sequence[Campaign[Attack]]) -> Iterator[str]:
        """If all other senders are held out, the one that is left hears nothing to train on."""
        scenario, learning, names = self.scenario, self.learning, self.scenario.vehicle_names()
        if len(names) > _SMALL_FLEET or not (learning.secure_aggregation or learning.clients):
            return
        from twins.learning.server import pick
        from twins.scoring.labels import choose_held_out

        classes, seed = np.zeros(len(names), np.int8), scenario.seed
        for campaign in campaigns:
            if isinstance(campaign.attack, BeaconAttack) and not learning.privacy:
                classes[list(campaign.vehicles)] = campaign.attack.label
        left = np.flatnonzero(~choose_held_out(names, classes, scenario.beacons.held_out, seed))
        clients = pick(names, range(len(names)), learning.clients or len(names), seed, "clients")
        if len(left) == 1 and len(set(clients) - {left[0]}) < 1 + learning.secure_aggregation:
            yield f"all senders but {names[left[0]]} are held out, so too few clients get samples"

    def _refuse_unfit_privacy(self) -> None:
        from twins.learning.budget import Budget

        learning, start = self.learning, self._start
        if start and learning.privacy and learning.privacy.unit == "message":
            if FEATURES[start.features].reads_replays:
                cause = "the starting model's features let one message change any number of windows"
                raise SettingError(cause, "privacy")
            if not isinstance(start.network, FloatNetwork):
                raise SettingError("DP-SGD cannot train a plug-in's starting model", "privacy")
        budget = Budget(learning, self._windows.lags + 1, learning.releases())
        budget.refuse_if_unaffordable(self.scenario.beacons.samples_kept)
