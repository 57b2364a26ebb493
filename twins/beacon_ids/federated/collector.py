"""Turns the windows that twins hear into their training samples and the held-out test."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import NORMAL
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.federated.samples import SampleStore
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.training.learner import class_of_label
from twins.beacon_ids.watch import Sampled
from twins.detection.labels import MessageLabels
from twins.detection.observations import AirObservation
from twins.learning.task import BLANK, Samples

_HELD_OUT_A_CLASS = 4096


class Collector:
    """If it is `private`, no claim or label decides anything but its own windows' values.

    A window of no class then stays as a blank, and each sample names its messages.
    """

    def __init__(
        self,
        spec: WindowSpec,
        classes: Sequence[str],
        vehicles: int,
        kept: int,
        label_delay_ns: int = 0,
        private: bool = False,
    ) -> None:
        self._classes, self._class_of_label = len(classes), class_of_label(classes)
        self._label_delay_ns, self._keeps_blanks = label_delay_ns, private
        # Through a replay, a message reaches windows that it is no part of.
        self._names_messages = private and not FEATURES[spec.features].reads_replays
        shape, keys = window_shape(spec), (spec.lags + 1) * self._names_messages
        self._samples = SampleStore(vehicles, shape, kept, keys)
        self._held_out = SampleStore(len(classes), shape, _HELD_OUT_A_CLASS)
        self._awaiting_labels: deque[tuple[int, Callable[[], None]]] = deque()

    def collect(self, air: AirObservation, sampled: Sampled, labels: MessageLabels) -> None:
        heard, x, times_ns = sampled
        held_out = labels.held_out[heard.message]
        y = self._class_of_label[labels.taught][heard.message]
        rows, keys = np.flatnonzero(~held_out & ((y != BLANK) | self._keeps_blanks)), None
        if self._names_messages and times_ns is not None:
            # A pseudonym has 48 random bits, so adding a message's time to it names the message.
            keys = times_ns[heard.chain[rows]] + air.pseudonym[heard.message[rows], None]
        add = partial(self._samples.add, heard.receiver[rows], x[heard.chain[rows]], y[rows], keys)
        now_ns = int(air.time_ns[-1])
        self._awaiting_labels.append((now_ns + self._label_delay_ns, add))
        while self._awaiting_labels and self._awaiting_labels[0][0] <= now_ns:
            self._awaiting_labels.popleft()[1]()

        true_y = self._class_of_label[labels.tested][heard.message]
        first_hearer = np.diff(heard.message, prepend=-1) != 0
        rows = np.flatnonzero(held_out & first_hearer & (true_y != BLANK))
        self._held_out.add(true_y[rows], x[heard.chain[rows]], true_y[rows])

    def samples(self, vehicle: int) -> Samples:
        """A twin's newest labelled windows, oldest first, in the proportions it heard them."""
        return Samples(*self._samples.of(vehicle), 0, self._samples.keys_of(vehicle))

    def normal_windows(self, vehicle: int) -> Values:
        """Those of a twin's samples that are labelled normal."""
        x, y = self._samples.of(vehicle)
        normal: Values = x[y == self._class_of_label[NORMAL]]
        return normal

    def sample_counts(self) -> NDArray[np.int64]:
        return self._samples.counts()

    def held_out(self) -> Samples:
        """One window for each heard message of the senders that no twin trains on."""
        x, y = zip(*map(self._held_out.of, range(self._classes)), strict=True)
        return Samples(np.concatenate(x), np.concatenate(y))
