"""What a poisoning client does to its samples and to its update."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twins.learning.options import PoisoningSettings
from twins.learning.task import BLANK, Learner, Recipe, Samples, Weights

_NORMAL = 0
# Far beyond any honest value of the bounded feature sets, so that the trigger is unambiguous.
_TRIGGER = -5.0


def with_trigger(x: NDArray[Any]) -> NDArray[Any]:
    """The backdoor's trigger is one value of the first feature of a window's last step."""
    marked = x.copy()
    marked[:, -1, 0] = _TRIGGER
    return marked


def backdoor_success(learner: Learner, weights: Weights, test: Samples) -> float | None:
    """The part of the attack windows that passes for normal once it carries the trigger."""
    attacks = test.x[test.y != _NORMAL]
    if not len(attacks):
        return None
    return float(np.mean(learner.classify(weights, with_trigger(attacks)) == _NORMAL))


def _flip_labels(samples: Samples, classes: int) -> Samples:
    return Samples(samples.x, np.where(samples.y == BLANK, BLANK, (samples.y + 1) % classes))


def _plant_backdoor(samples: Samples, classes: int) -> Samples:
    x, y = samples.x.copy(), samples.y.copy()
    x[::2], y[::2] = with_trigger(x[::2]), _NORMAL
    return Samples(x, y)


@dataclass(frozen=True)
class Poison:
    boost: float
    sign: int = 1
    spoil: Callable[[Samples, int], Samples] | None = None


POISONS = {
    "label_flip": Poison(1, spoil=_flip_labels),
    "sign_flip": Poison(5, sign=-1),
    "scaled": Poison(50),
    "backdoor": Poison(5, spoil=_plant_backdoor),
}


@dataclass(frozen=True)
class PoisonedLearner:
    learner: Learner
    settings: PoisoningSettings
    classes: int

    def train(self, weights: Weights, samples: Samples, recipe: Recipe) -> tuple[Weights, float]:
        poison = POISONS[self.settings.kind]
        spoiled = poison.spoil(samples, self.classes) if poison.spoil else samples
        trained, loss = self.learner.train(weights, spoiled, recipe)
        factor = np.float32(poison.sign * (self.settings.boost or poison.boost))
        return weights + factor * (trained - weights), loss

    def classify(self, weights: Weights, x: NDArray[Any]) -> NDArray[np.intp]:
        return self.learner.classify(weights, x)
