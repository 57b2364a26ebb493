"""Beacons and their senders as the simulation knows them, which no receiver can."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import COLUMNS


@dataclass(frozen=True)
class Beacons:
    """Messages in time order. A receiver sees only the time, the pseudonym and the claim."""

    message_id: NDArray[np.int64]
    time_ns: NDArray[np.int64]
    sender: NDArray[np.int32]
    pseudonym: NDArray[np.int64]
    label: NDArray[np.int8]
    """What was done to this message, as an index of LABELS."""
    sender_class: NDArray[np.int8]
    """The attack that the sender makes at some time in the run."""
    claim: NDArray[np.float64]
    """(messages, STATE)."""
    truth: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Beacons"]) -> "Beacons":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.message_id)

    def columns(self) -> dict[str, NDArray[Any]]:
        """The messages as a table with COLUMNS."""
        header = self.message_id, self.time_ns, self.sender, self.pseudonym, self.label
        values: tuple[Any, ...] = *header, self.sender_class, *self.claim.T, *self.truth.T
        return dict(zip(COLUMNS, values, strict=True))


@dataclass(frozen=True)
class Senders:
    """The truth about who sends: for labels and scores, never for a twin's verdict."""

    names: tuple[str, ...]
    classes: NDArray[np.int8]
    """Each vehicle's attack, as an index of CLASSES."""
    first_lie_ns: NDArray[np.int64]
    """When each first sent a message that was not normal; -1 until then. Updated in place."""

    def honest(self, vehicle: int) -> bool:
        return bool(self.first_lie_ns[vehicle] < 0)
