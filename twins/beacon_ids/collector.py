"""Turns the windows that twins hear into their training samples and the held-out test."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import CLASSES, FAULT_CLASSES, LABELS, NORMAL, Beacons, Senders
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import window_shape
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.samples import Labels, LabelSource, SampleStore, choose_held_out
from twins.beacon_ids.settings import WatchSettings, WindowSpec
from twins.beacon_ids.tracks import Heard

_HELD_OUT_A_CLASS = 4096


class Collector:
    def __init__(
        self,
        settings: WatchSettings,
        senders: Senders,
        seed: int,
        spec: WindowSpec | None,
        start_model: BeaconModel | None,
        label_source: LabelSource,
        label_delay_ns: int,
    ) -> None:
        self.spec = spec
        """The windows of the samples, or None if the fleet does not learn."""
        self.classes = tuple(start_model.classes) if start_model else _classes(senders)
        """What a sample's label is an index of."""
        shape = window_shape(spec) if spec else (0, 0)
        self._label_source, self._label_delay_ns = label_source, label_delay_ns
        self._awaiting_labels: deque[tuple[int, Callable[[], None]]] = deque()
        # The entry after the last answers for UNLABELLED.
        places = [self.classes.index(name) if name in self.classes else -1 for name in LABELS]
        self._class_of_label = np.array([*places, -1], np.int8)
        self._is_held_out = choose_held_out(senders, settings.held_out, seed)
        self._samples = SampleStore(len(senders.names), shape, settings.samples_kept)
        self._held_out = SampleStore(len(self.classes), shape, _HELD_OUT_A_CLASS)

    def collect(self, sent: Beacons, heard: Heard, x: Values) -> None:
        held_out = self._is_held_out[sent.sender][heard.message]
        y = self._class_of_label[self._label_source(sent)][heard.message]
        rows = np.flatnonzero(~held_out & (y >= 0))
        add = partial(self._samples.add, heard.receiver[rows], x[heard.chain[rows]], y[rows])
        now_ns = int(sent.time_ns[-1])
        self._awaiting_labels.append((now_ns + self._label_delay_ns, add))
        while self._awaiting_labels and self._awaiting_labels[0][0] <= now_ns:
            self._awaiting_labels.popleft()[1]()

        true_y = self._class_of_label[sent.label][heard.message]
        first_hearer = np.diff(heard.message, prepend=-1) != 0
        rows = np.flatnonzero(held_out & first_hearer & (true_y >= 0))
        self._held_out.add(true_y[rows], x[heard.chain[rows]], true_y[rows])

    def samples(self, vehicle: int) -> tuple[Values, Labels]:
        """A twin's newest labelled windows, oldest first, in the proportions it heard them."""
        return self._samples.of(vehicle)

    def normal_windows(self, vehicle: int) -> Values:
        """Those of a twin's samples that are labelled normal."""
        x, y = self._samples.of(vehicle)
        normal: Values = x[y == self._class_of_label[NORMAL]]
        return normal

    def sample_counts(self) -> NDArray[np.int64]:
        return self._samples.counts()

    def held_out(self) -> tuple[Values, Labels]:
        """One window for each heard message of the senders that no twin trains on."""
        x, y = zip(*map(self._held_out.of, range(len(self.classes))), strict=True)
        return np.concatenate(x), np.concatenate(y)


def _classes(senders: Senders) -> tuple[str, ...]:
    others = [label for label in np.unique(senders.classes) if label >= len(FAULT_CLASSES)]
    return (*FAULT_CLASSES, *(CLASSES[label] for label in others))
