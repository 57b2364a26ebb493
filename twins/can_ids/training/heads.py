"""What is fitted once the convolutions are final: the two heads and the coarse threshold."""

from dataclasses import astuple, replace

import numpy as np
import torch

from foundation.errors import InputError
from foundation.randomness import stream
from twins.can_ids.encoding import SIDE
from twins.can_ids.layers import COARSE, with_alarm_threshold
from twins.can_ids.model import CanModel, UnknownHead
from twins.can_ids.network import Bnn
from twins.can_ids.training import fast_forward
from twins.can_ids.training.augmentation import augmented
from twins.can_ids.training.descent import (
    NORM_WINDOWS,
    Descent,
    best_device,
    cosine,
    recalibrate_norms,
)
from twins.can_ids.training.evaluation import threshold_curve
from twins.can_ids.training.fitting import TrainingContext, misclassified, with_revisits
from twins.can_ids.training.splits import Splits

_HEAD_WINDOWS = 20_000
_HEAD_EPOCHS = 4
_FROZEN_BATCH = 256
_RARE_COLUMN = 2e-4
"""A column that is set in fewer of the normal windows is watched by the unknown head."""
_UNKNOWN_FALSE_ALARMS = 2e-4
_NORMAL_WINDOWS = 100_000


def fit_heads(model: CanModel, context: TrainingContext) -> CanModel:
    context.progress("training the coarse head on the frozen trunk")
    model = with_best_threshold(fit_coarse(model, context), context)
    if context.recipe.unknown_head:
        model = replace(
            model, unknown=fit_unknown(context.splits, stream(context.seed, "unknown head"))
        )
    return model


def fit_coarse(model: CanModel, context: TrainingContext) -> CanModel:
    """Train FC2 and FC3 on normal against attack. No other layer changes."""
    recipe, training, rng = (
        context.recipe,
        context.splits.training,
        stream(context.seed, "coarse head"),
    )
    picked = rng.permutation(len(training))[: min(_HEAD_WINDOWS, recipe.shown)]
    windows = training[
        with_revisits(picked, misclassified(model, training, rng), recipe.revisit, rng)
    ]
    images = augmented(windows.images(), recipe, rng)
    network = Bnn.of(model).to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    with torch.no_grad():
        batches = np.array_split(images, max(1, len(images) // _FROZEN_BATCH))
        features = torch.cat([fast_forward.trunk(network, batch).bool() for batch in batches])

    descent = Descent(network.train())
    passes = np.concatenate([rng.permutation(len(images)) for _ in range(_HEAD_EPOCHS)])
    steps = np.array_split(passes, max(1, len(passes) // _FROZEN_BATCH))
    for step, batch in enumerate(steps):
        rate = cosine(recipe.rate, step / len(steps))
        descent.step_coarse(features[torch.from_numpy(batch)].float(), windows.labels[batch], rate)
    recalibrate_norms(network, images[:NORM_WINDOWS], COARSE)
    return replace(model, parameters=network.export())


def with_best_threshold(model: CanModel, context: TrainingContext) -> CanModel:
    """The coarse threshold that costs least on validation; of several, the middle one.

    False alarms come in clusters, from a few drives' phases. Validation has too few drives to
    meet them, so the normal training windows are counted too, with the same weight in all.
    """
    validation, training = context.splits.validation, context.splits.training
    normal = training[training.labels == 0].sample(
        _NORMAL_WINDOWS, stream(context.seed, "threshold")
    )
    curve, further = threshold_curve(model, validation), threshold_curve(model, normal)
    thresholds, errors, false_alarms, _ = np.array([astuple(point) for point in curve]).T
    share = (validation.labels == 0).sum() / len(normal)
    clustered = share * np.interp(
        thresholds, *np.array([(p.threshold, p.false_alarms) for p in further]).T
    )
    costs = errors - false_alarms + context.recipe.false_alarm_cost * (false_alarms + clustered) / 2
    cheapest = np.flatnonzero(costs == costs.min())
    threshold = int(thresholds[cheapest[len(cheapest) // 2]])
    parameters = with_alarm_threshold(model.architecture, model.parameters, threshold)
    return replace(model, parameters=parameters)


def fit_unknown(splits: Splits, rng: np.random.Generator) -> UnknownHead:
    """Reads normal windows only: training ones choose the columns, validation ones the limit."""
    usual, held_out = (
        windows[windows.calm].sample(_NORMAL_WINDOWS, rng)
        for windows in (splits.training, splits.validation)
    )
    if not len(usual) or not len(held_out):
        raise InputError("the unknown head needs some traffic with no attack near it")
    bits = np.uint64(1) << np.arange(SIDE, dtype=np.uint64)
    rare = (usual.columns()[..., None] & bits > 0).mean(axis=0) <= _RARE_COLUMN
    masks = (rare * bits).sum(axis=1)
    counts = np.bitwise_count(held_out.images() & masks).sum(axis=(1, 2))
    return UnknownHead(masks, int(np.quantile(counts, 1 - _UNKNOWN_FALSE_ALARMS, method="higher")))
