"""The training loop: legs of gradient steps, each checked on the packed engine and kept."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from foundation.randomness import stream
from twins.can_ids.model import CanModel
from twins.can_ids.network import Bnn
from twins.can_ids.recipe import CanTraining
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.training.augmentation import augmented
from twins.can_ids.training.checkpoints import Arrays, Checkpoints, digest, section
from twins.can_ids.training.descent import (
    NORM_WINDOWS,
    Descent,
    best_device,
    cosine,
    recalibrate_norms,
)
from twins.can_ids.training.evaluation import fine_accuracy
from twins.can_ids.training.splits import Splits
from twins.can_ids.training.windows import LabelledWindows

_LEG_WINDOWS = 20_000
_SEARCHED_WINDOWS = 200_000
_MOST_REVISITS = 10
_EPOCHS_A_HALVING = 5


@dataclass(frozen=True)
class TrainingContext:
    """What every stage of training and pruning works from."""

    splits: Splits
    recipe: CanTraining
    seed: int
    checkpoints: Checkpoints
    progress: Callable[[str], None]


def fit(model: CanModel, context: TrainingContext) -> CanModel:
    """Train on from the model's weights, and keep the leg whose fine stage validates best."""
    recipe, training = context.recipe, context.splits.training
    shown = recipe.shown if recipe.epochs is None else recipe.epochs * len(training)
    legs = math.ceil(shown / _LEG_WINDOWS)
    steps = math.ceil(shown / legs / recipe.batch)
    network = Bnn.of(model).to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    descent = Descent(network)

    key = _key(model, context)
    done, best, best_accuracy = 0, model, -1.0
    if (kept := context.checkpoints.load(key)) is not None:
        _restore(descent, kept)
        done, best_accuracy = int(kept["legs"]), float(kept["accuracy"])
        best = replace(model, parameters=section(kept, "best"))
        context.progress(f"resumed after leg {done} of {legs}")

    for leg in range(done, legs):
        rng = stream(context.seed, "leg", key, leg)
        picked = _in_turn(
            len(training), leg * steps * recipe.batch, steps * recipe.batch, context.seed
        )
        if leg and recipe.revisit:
            wrong = misclassified(replace(model, parameters=network.export()), training, rng)
            picked = with_revisits(picked, wrong, recipe.revisit, rng)
        network.train()
        for step, batch in enumerate(picked.reshape(steps, -1), leg * steps):
            if recipe.epochs is None:
                rate = cosine(recipe.rate, step / (legs * steps))
            else:
                rate = recipe.rate / 2 ** (
                    step * recipe.batch // len(training) // _EPOCHS_A_HALVING
                )
            windows = training[batch]
            descent.step(augmented(windows.images(), recipe, rng), windows.labels, rate)
        recalibrate_norms(network, augmented(training[picked[:NORM_WINDOWS]].images(), recipe, rng))

        latest = replace(model, parameters=network.export())
        accuracy = fine_accuracy(latest, context.splits.validation)
        # An early leg of a short schedule may validate as well, but is worse on sparse attacks.
        mature = recipe.epochs is not None or 3 * (leg + 1) > 2 * legs
        if mature and accuracy >= best_accuracy:
            best, best_accuracy = latest, accuracy
        context.checkpoints.save(key, _state(descent, best, best_accuracy, leg + 1))
        context.progress(f"leg {leg + 1} of {legs}: validation accuracy {accuracy:.3%}")
    return best


def misclassified(
    model: CanModel, windows: LabelledWindows, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Places of windows that either stage gets wrong. The engine finds them far faster than
    gradient steps would meet them."""
    searched = np.sort(rng.choice(len(windows), min(len(windows), _SEARCHED_WINDOWS), False))
    sums, classes = Engine(model).both_stages(windows.rows, windows.starts[searched])
    labels = windows.labels[searched]
    alarms = sums >= model.coarse[-1].thresholds[0]
    wrong: NDArray[np.int64] = searched[(classes != labels) | (alarms != (labels > 0))]
    return wrong


def with_revisits(
    picked: NDArray[np.int64], wrong: NDArray[np.int64], share: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    count = min(int(share * len(picked)), _MOST_REVISITS * len(wrong))
    return rng.permutation(
        np.concatenate([picked[count:], np.resize(rng.permutation(wrong), count)])
    )


def _in_turn(total: int, first: int, count: int, seed: int) -> NDArray[np.int64]:
    """Part of an endless sequence of shuffled passes over `total` windows."""
    epochs = range(first // total, (first + count - 1) // total + 1)
    passes = np.concatenate([stream(seed, "epoch", epoch).permutation(total) for epoch in epochs])
    return passes[first % total :][:count]


def _key(model: CanModel, context: TrainingContext) -> str:
    unread = {"pruning", "false_alarm_cost", "aftermath", "crowded_gaps"}
    settings = context.recipe.model_dump(mode="json", exclude=unread)
    data = [
        values
        for windows in (context.splits.training, context.splits.validation)
        for values in (windows.rows, windows.starts, windows.labels)
    ]
    weights = [model.parameters[name] for name in sorted(model.parameters)]
    return digest([settings, context.seed], *data, *weights)


def _state(descent: Descent, best: CanModel, accuracy: float, legs: int) -> Arrays:
    tensors = {f"network/{name}": each for name, each in descent.network.state_dict().items()}
    for index, moments in descent.optimiser.state_dict()["state"].items():
        tensors |= {f"adam/{index}/{name}": each for name, each in moments.items()}
    return {
        **{name: each.numpy(force=True) for name, each in tensors.items()},
        **{f"best/{name}": each for name, each in best.parameters.items()},
        "accuracy": np.array(accuracy),
        "legs": np.array(legs),
    }


def _restore(descent: Descent, kept: Arrays) -> None:
    def tensors(prefix: str) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(each) for name, each in section(kept, prefix).items()}

    descent.network.load_state_dict(tensors("network"))
    state = descent.optimiser.state_dict()
    for index, parameter in enumerate(descent.network.parameters()):
        # Fused Adam walks raw memory, so the moments must be laid out as their weights are.
        state["state"][index] = {
            name: each if name == "step" else torch.empty_like(parameter).copy_(each)
            for name, each in tensors(f"adam/{index}").items()
        }
    descent.optimiser.load_state_dict(state)
