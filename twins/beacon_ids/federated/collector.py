"""Turns the windows that twins hear into their training samples and the held-out test."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import CLASSES, FAULT_CLASSES, LABELS, NORMAL
from sim.beacons.truth import Beacons, Senders
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.federated.samples import (
    Labels,
    LabelSource,
    SampleStore,
    choose_held_out,
    class_of_label,
)
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.settings import WatchSettings, WindowSpec
from twins.beacon_ids.tracks import Heard, Tracks
from twins.beacon_ids.windows import NO_MESSAGE, Rows
from twins.learning.task import BLANK
from twins.scoring.labels import NoisyLabels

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
        self._settings, self._senders, self._seed = settings, senders, seed
        self._start_classes = start_model and tuple(start_model.classes)
        self._label_source, self._label_delay_ns = label_source, label_delay_ns
        self._awaiting_labels: deque[tuple[int, Callable[[], None]]] = deque()
        self._keeps_blanks = False
        self._tracks: Tracks | None = None
        self._lay_out(_classes(senders), senders)

    def keep_private(self, tracks: Tracks) -> None:
        """From the start, let no claim or label decide anything but its own windows' values.

        The classes are all that exist, senders are held out whatever they do, a window of no class
        stays as a blank, and each sample names its messages for the accountant.
        """
        assert self.spec is not None
        self._keeps_blanks = True
        # Through an echo, a message reaches windows that it is no part of.
        self._tracks = None if FEATURES[self.spec.features].reads_echoes else tracks
        alike = replace(self._senders, classes=np.zeros_like(self._senders.classes))
        self._lay_out(CLASSES, alike, self.spec.lags + 1 if self._tracks else 0)
        if isinstance(self._label_source, NoisyLabels):
            self._label_source = self._label_source.among(list(map(LABELS.index, self.classes)))

    def collect(self, sent: Beacons, heard: Heard, x: Values) -> None:
        held_out = self._is_held_out[sent.sender][heard.message]
        y = self._class_of_label[self._label_source(sent)][heard.message]
        rows = np.flatnonzero(~held_out & ((y != BLANK) | self._keeps_blanks))
        keys = self._message_keys(sent, heard, rows)
        add = partial(self._samples.add, heard.receiver[rows], x[heard.chain[rows]], y[rows], keys)
        now_ns = int(sent.time_ns[-1])
        self._awaiting_labels.append((now_ns + self._label_delay_ns, add))
        while self._awaiting_labels and self._awaiting_labels[0][0] <= now_ns:
            self._awaiting_labels.popleft()[1]()

        true_y = self._class_of_label[sent.label][heard.message]
        first_hearer = np.diff(heard.message, prepend=-1) != 0
        rows = np.flatnonzero(held_out & first_hearer & (true_y != BLANK))
        self._held_out.add(true_y[rows], x[heard.chain[rows]], true_y[rows])

    def messages(self, vehicle: int) -> Rows | None:
        """What each of a twin's samples was cut from, if that is kept."""
        return self._samples.keys_of(vehicle)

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

    def _lay_out(self, classes: tuple[str, ...], senders: Senders, keys: int = 0) -> None:
        self.classes = self._start_classes or classes
        """What a sample's label is an index of."""
        settings, shape = self._settings, window_shape(self.spec) if self.spec else (0, 0)
        self._class_of_label = class_of_label(self.classes)
        self._is_held_out = choose_held_out(senders, settings.held_out, self._seed)
        self._samples = SampleStore(len(senders.names), shape, settings.samples_kept, keys)
        self._held_out = SampleStore(len(self.classes), shape, _HELD_OUT_A_CLASS)

    def _message_keys(self, sent: Beacons, heard: Heard, rows: Rows) -> Rows | None:
        """A pseudonym has 48 random bits, so adding a message's time to it names the message."""
        if self._tracks is None or self.spec is None:
            return None
        chains = heard.chains[heard.chain[rows], -self.spec.lags - 1 :]
        chains = np.where(chains == NO_MESSAGE, chains[:, -1:], chains)
        keys: Rows = self._tracks.claims["time_ns"][chains]
        return keys + sent.pseudonym[heard.message[rows], None]


def _classes(senders: Senders) -> tuple[str, ...]:
    others = [label for label in np.unique(senders.classes) if label >= len(FAULT_CLASSES)]
    return (*FAULT_CLASSES, *(CLASSES[label] for label in others))
