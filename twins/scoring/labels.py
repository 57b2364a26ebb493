"""Labels as a deployment would get them: some of them wrong."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream
from sim.beacons.truth import Beacons


class NoisyLabels:
    """A `LabelSource` that gives a share of the messages another of the labels in use."""

    def __init__(self, share: float, labels: Sequence[int], seed: int) -> None:
        self._share, self._labels, self._seed = share, np.unique(labels).astype(np.int8), seed

    def among(self, labels: Sequence[int]) -> "NoisyLabels":
        return NoisyLabels(self._share, labels, self._seed)

    def __call__(self, sent: Beacons) -> NDArray[np.int8]:
        if len(self._labels) < 2:
            return sent.label
        # Keyed by the tick's first message, so that asking again gives the same answer.
        random = stream(self._seed, "label noise", int(sent.message_id[0]))
        wrong = (random.random(len(sent)) < self._share) & np.isin(sent.label, self._labels)
        shift = random.integers(1, len(self._labels), len(sent))
        other = self._labels[(self._labels.searchsorted(sent.label) + shift) % len(self._labels)]
        return np.where(wrong, other, sent.label)
