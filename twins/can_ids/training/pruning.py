"""Channel pruning by cosine similarity: sensitivity, cut, fine-tune, and again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream, stream_key
from twins.can_ids.layers import CONVOLUTIONS, FINE, TRUNK, latent, quantise
from twins.can_ids.model import CanModel
from twins.can_ids.network import Bnn
from twins.can_ids.training.descent import best_device, recalibrate_norms
from twins.can_ids.training.evaluation import accuracy, fine_accuracy
from twins.can_ids.training.fitting import TrainingContext, fit
from twins.can_ids.training.heads import fit_heads

RATIOS = tuple(tenths / 10 for tenths in range(1, 10))
_READERS = (*TRUNK[1:], *FINE)
"""The layer that reads each convolution's channels."""
_SENSITIVITY_WINDOWS = 2000
_RENORMALISING_WINDOWS = 256


@dataclass(frozen=True)
class Cut:
    channels: tuple[int, ...]
    weights: int
    """In the convolutions, as the paper counts them."""
    accuracy: float
    """On validation, after fine-tuning."""
    kept: bool


def importance(model: CanModel, layer: int) -> NDArray[np.float64]:
    """For each channel of a convolution, the cosine between the real and the quantised weights
    with which the next layer reads it."""
    reader = _READERS[layer]
    real = latent(model.parameters[f"{reader}.weight"]).astype(np.float64)
    quantised = quantise(model.parameters[f"{reader}.weight"], model.architecture.bits(reader))
    axes = (0, 2, 3)
    lengths = np.sqrt((real**2).sum(axes) * (quantised.astype(np.float64) ** 2).sum(axes))
    cosines: NDArray[np.float64] = (real * quantised).sum(axes) / np.maximum(lengths, 1e-12)
    return cosines


def narrowed(model: CanModel, channels: Sequence[int]) -> CanModel:
    """The model with only the most important `channels[i]` of each convolution."""
    parameters = dict(model.parameters)
    for layer, (name, count) in enumerate(zip(CONVOLUTIONS, channels, strict=True)):
        kept = np.sort(np.argsort(-importance(model, layer), kind="stable")[:count])
        parameters[f"{name}.weight"] = parameters[f"{name}.weight"][kept]
        parameters[f"{name}.norm"] = parameters[f"{name}.norm"][:, kept]
        for reader in (_READERS[layer], *(["fc2"] if name == TRUNK[-1] else [])):
            parameters[f"{reader}.weight"] = parameters[f"{reader}.weight"][:, kept]
    architecture = replace(model.architecture, channels=tuple(channels))
    return replace(model, architecture=architecture, parameters=parameters)


def accuracy_without(model: CanModel, layer: int, ratio: float, context: TrainingContext) -> float:
    """Validation accuracy with `ratio` of one layer's channels cut, before any fine-tuning."""
    rng = stream(context.seed, "sensitivity")
    channels = list(model.architecture.channels)
    channels[layer] = _remaining(channels[layer], ratio)
    cut = narrowed(model, channels)
    if context.recipe.pruning.renormalise:
        network = Bnn.of(cut).to(best_device())
        recalibrate_norms(
            network,
            context.splits.training.sample(
                _RENORMALISING_WINDOWS, stream(context.seed, "norms")
            ).images(),
        )
        cut = replace(cut, parameters=network.export())
    return fine_accuracy(cut, context.splits.validation.sample(_SENSITIVITY_WINDOWS, rng))


def next_channels(model: CanModel, context: TrainingContext) -> tuple[int, ...]:
    """Each layer cut by the last ratio before accuracy first falls under the threshold."""
    pruning = context.recipe.pruning
    channels = list(model.architecture.channels)
    for layer, whole in enumerate(channels[: pruning.layers]):
        for ratio in RATIOS:
            if channels[layer] <= pruning.narrowest:
                break
            if accuracy_without(model, layer, ratio, context) < pruning.threshold:
                break
            channels[layer] = max(_remaining(whole, ratio), pruning.narrowest)
    return tuple(channels)


def prune_channels(model: CanModel, context: TrainingContext) -> tuple[CanModel, list[Cut]]:
    """The narrowest model within the tolerance, and every cut tried, the original first."""
    pruning = context.recipe.pruning
    recipe = context.recipe.model_copy(update={"shown": pruning.shown, "epochs": pruning.epochs})
    cuts = [_measured(model, context, 0.0)]
    least = cuts[0].accuracy - pruning.tolerance
    for iteration in range(1, pruning.iterations + 1):
        context.progress(f"iteration {iteration}: measuring each layer's sensitivity")
        whole, channels = model.architecture.channels, next_channels(model, context)
        for attempt in range(pruning.retries + 1):
            if channels == whole:
                return model, cuts
            context.progress(
                f"iteration {iteration}: fine-tuning {'/'.join(map(str, channels))} channels"
            )
            seed = stream_key(context.seed, "fine-tuning", iteration, attempt)
            candidate = fit(narrowed(model, channels), replace(context, recipe=recipe, seed=seed))
            if pruning.both_stages:
                candidate = fit_heads(candidate, context)
            cuts.append(_measured(candidate, context, least))
            if cuts[-1].kept:
                model = candidate
                break
            channels = tuple(
                math.ceil(math.sqrt(a * b)) for a, b in zip(whole, channels, strict=True)
            )
        else:
            break
    return model, cuts


def _remaining(channels: int, ratio: float) -> int:
    return max(1, channels - int(channels * ratio + 1e-9))


def _measured(model: CanModel, context: TrainingContext, least: float) -> Cut:
    measure = accuracy if context.recipe.pruning.both_stages else fine_accuracy
    reached = measure(model, context.splits.validation)
    weights = model.weight_count(CONVOLUTIONS)
    return Cut(model.architecture.channels, weights, reached, reached >= least - 1e-12)
