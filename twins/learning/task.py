"""What federated learning needs to know of the thing that it trains."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]
"""A model's whole state as one flat vector."""
BLANK = -1
"""The label of a sample that teaches nothing. Under privacy it stays, so that no count tells."""


@dataclass(frozen=True, eq=False)
class Samples:
    """A twin's labelled samples at one moment. The arrays must not change afterwards."""

    x: NDArray[Any]
    y: NDArray[Any]
    tested: int = 0
    """How many of the last rows are the local test, on which nobody trains."""
    messages: NDArray[np.int64] | None = None
    """For the privacy accountant: a row of keys for each sample, naming the messages that it was
    cut from, newest last. Left out, a sample may come from any message."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def training(self) -> "Samples":
        return Samples(self.x[: len(self) - self.tested], self.y[: len(self) - self.tested])

    @property
    def test(self) -> "Samples":
        return Samples(self.x[len(self) - self.tested :], self.y[len(self) - self.tested :])

    @property
    def labelled(self) -> "Samples":
        known = self.y != BLANK
        return self if known.all() else Samples(self.x[known], self.y[known])

    @cached_property
    def digest(self) -> bytes:
        """Names the contents, so that a worker that already holds them is not sent them again."""
        digest = hashlib.sha256(repr((self.x.shape, self.tested)).encode())
        for array in (self.x, self.y):
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()


@dataclass(frozen=True)
class Recipe:
    """How one job trains."""

    epochs: int
    batch_size: int
    learning_rate: float
    balance: bool
    seed: int
    proximal_mu: float = 0.0
    """FedProx: adds μ/2 ‖w − w₀‖² to the loss."""
    clip: float | None = None
    """DP-SGD: the largest norm of one sample's gradient."""
    noise: float = 0.0
    """DP-SGD: the deviation of the noise on a batch's summed gradient, as a multiple of `clip`."""


class Learner(Protocol):
    """The part of a task that travels to workers. It is small, and its methods are pure."""

    def train(self, weights: Weights, samples: Samples, recipe: Recipe) -> tuple[Weights, float]:
        """The weights after training on all of `samples`, and the last epoch's mean loss."""

    def classify(self, weights: Weights, x: NDArray[Any]) -> NDArray[np.intp]:
        """The class of each row."""


class Task(Protocol):
    """A detector that the fleet trains. Vehicles are indexed as in the whole fleet."""

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def macs(self) -> int:
        """Multiply-accumulates in one sample's forward pass; it sets the simulated duration."""

    @property
    def overlap(self) -> int:
        """The most samples of one twin that one message can lie in."""

    def initial_weights(self, seed: int) -> Weights: ...

    def sample_counts(self) -> NDArray[np.int64]:
        """How many samples each vehicle holds now. One with none is not invited."""

    def samples(self, vehicle: int) -> Samples: ...

    def learner(self, cohort: Sequence[Samples]) -> Learner:
        """Called once, with the samples of the first round's clients, from which to fit scalers."""

    def install(self, vehicles: Sequence[int], weights: Weights) -> None:
        """These vehicles have received a model. One version is always the same array object."""

    def held_out(self) -> Samples:
        """Samples on which nobody trains."""

    def save(self, weights: Weights, folder: Path) -> None: ...


@runtime_checkable
class PrivateTask(Task, Protocol):
    """A task that can be trained under differential privacy."""

    def note_privacy(self, spent: dict[str, Any]) -> None:
        """What the training has cost, for the saved model to state."""
