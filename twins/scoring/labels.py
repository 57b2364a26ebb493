"""The label source of the beacon task, which is the twins' only way to the truth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream, stream_keys
from sim.beacons.messages import CLASSES, FAULT_CLASSES, LABELS
from sim.beacons.truth import Beacons, Senders
from twins.detection.labels import MessageLabels


class LabelSource:
    """Every label, as in the paper, though a share of them may be wrong. No deployment has this.

    If it is `private`, what a sender does decides neither the classes nor who is held out.
    """

    def __init__(
        self,
        senders: Senders,
        held_out: float,
        seed: int,
        noise: float | None = None,
        private: bool = False,
        classes: Sequence[str] | None = None,
    ) -> None:
        """`classes` are those of a model that the fleet starts with."""
        in_use = np.unique(senders.classes)
        others = (LABELS[label] for label in in_use if label >= len(FAULT_CLASSES))
        self.classes = tuple(classes or (CLASSES if private else (*FAULT_CLASSES, *others)))
        """What the fleet's model tells apart."""
        if private:
            in_use = np.unique([LABELS.index(name) for name in self.classes])
        self._noise, self._in_use, self._seed = noise, in_use.astype(np.int8), seed
        kinds = np.zeros_like(senders.classes) if private else senders.classes
        self._held_out = choose_held_out(senders.names, kinds, held_out, seed)

    def label(self, sent: Beacons) -> MessageLabels:
        return MessageLabels(self._taught(sent), self._held_out[sent.sender], sent.label)

    def _taught(self, sent: Beacons) -> NDArray[np.int8]:
        """A wrong label is another of those in use."""
        labels = self._in_use
        if not self._noise or len(labels) < 2:
            return sent.label
        random = stream(self._seed, "label noise", int(sent.message_id[0]))
        wrong = (random.random(len(sent)) < self._noise) & np.isin(sent.label, labels)
        shift = random.integers(1, len(labels), len(sent))
        other = labels[(labels.searchsorted(sent.label) + shift) % len(labels)]
        return np.where(wrong, other, sent.label)


def choose_held_out(
    names: Sequence[str], classes: NDArray[np.int8], share: float, seed: int
) -> NDArray[np.bool_]:
    """`share` of each class's senders: at least one, but never all of them."""
    lots = stream_keys(seed, "held-out senders", names)
    held_out = np.zeros(len(lots), np.bool_)
    for sender_class in np.unique(classes):
        members = np.flatnonzero(classes == sender_class)
        count = min(max(1, round(share * len(members))), len(members) - 1)
        held_out[members[lots[members].argsort()[:count]]] = True
    return held_out
