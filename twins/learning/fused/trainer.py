"""Training and inference through a `Passes`."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from foundation.alignment import aligned_zeros
from foundation.randomness import stream
from twins.learning.batches import batches_an_epoch, check_labels, class_weights, epoch_orders
from twins.learning.fused import kernels
from twins.learning.fused.matmul import Floats
from twins.learning.fused.passes import Passes
from twins.learning.fused.private import LANES_AT_ONCE, clipped_sum
from twins.learning.layers import FloatNetwork
from twins.learning.task import BLANK, Recipe, Samples, Weights

_INFERENCE_BATCH = 64


@lru_cache(maxsize=8)
def plan_for(network: FloatNetwork, batch_size: int, training: bool, bf16: bool = False) -> Passes:
    if bf16:
        from twins.learning.fused.bf16 import rounded_product

        return Passes(network, batch_size, training, rounded_product)
    return Passes(network, batch_size, training)


def train(
    network: FloatNetwork, weights: Weights, samples: Samples, recipe: Recipe, bf16: bool = False
) -> tuple[Weights, float]:
    """Adam from a fresh state. Returns the new weights and the last epoch's mean loss."""
    if recipe.clip is None:
        plan, gradients = plan_for(network, recipe.batch_size, True, bf16), _gradients
    else:  # Always in fp32, as rounding after the clip could lengthen a gradient.
        plan, gradients = plan_for(network, LANES_AT_ONCE, True, False), private_gradients
    plan.load(weights)
    plan.dropout_key[0] = recipe.seed
    # Lanes that a short batch leaves unused must not hold an earlier job's infinities.
    plan.inputs.fill(0)
    plan.gradient.fill(0)  # the entries that no pass writes may hold an earlier job's noise
    first = plan.weights.copy() if recipe.proximal_mu else None
    state = plan.weights, plan.gradient, *aligned_zeros(2, len(plan.weights))
    spans = [[array[span] for array in state] for span in plan.moving]
    losses = []
    for step, loss in enumerate(gradients(plan, samples, recipe), start=1):
        losses.append(loss)
        if first is not None:
            plan.gradient += np.float32(recipe.proximal_mu) * (plan.weights - first)
        for moving, gradient, mean, square in spans:
            kernels.adam(moving, gradient, mean, square, recipe.learning_rate, step)
    return plan.unload(), sum(losses[-len(losses) // recipe.epochs :]) / len(samples)


def scores(network: FloatNetwork, weights: Weights, x: Floats) -> Floats:
    """(samples, classes). A sample's scores do not depend on which others come with it."""
    plan = plan_for(network, _INFERENCE_BATCH, False)
    plan.load(weights)
    rows, out = _rows(x), np.empty((len(x), network.classes), np.float32)
    for start in range(0, len(rows), _INFERENCE_BATCH):
        batch = rows[start : start + _INFERENCE_BATCH]
        plan.run_forward(batch)
        out[start : start + len(batch)] = plan.scores[:, : len(batch)].T
    return out


def _gradients(plan: Passes, samples: Samples, recipe: Recipe) -> Iterator[float]:
    """Leave each batch's mean gradient in the plan, and yield its summed loss."""
    x, labels = _rows(samples.x), samples.y.astype(np.intp)
    weight = class_weights(labels, len(plan.scores), recipe.balance)
    calls = plan.backward + plan.weighing
    for order in epoch_orders(len(labels), recipe):
        shuffled_x, shuffled_y = x[order], labels[order]
        for start in range(0, len(order), recipe.batch_size):
            y = shuffled_y[start : start + recipe.batch_size]
            plan.run_forward(shuffled_x[start : start + recipe.batch_size])
            loss = kernels.cross_entropy(plan.score_gradient, plan.scores, y, weight)
            for call in calls:
                call()
            yield len(y) * loss


def private_gradients(plan: Passes, samples: Samples, recipe: Recipe) -> Iterator[float]:
    """As `_gradients`, clipped and noised. Each sample joins each batch by its own draw."""
    assert recipe.clip is not None
    x, labels = _rows(samples.x), samples.y.astype(np.intp)
    # Such a sample is drawn like any other and has no gradient, so the update cannot betray it.
    teaches = (labels != BLANK) & np.isfinite(x).all(axis=1)
    check_labels(np.where(teaches, labels, 0), len(plan.scores))
    sampling, noise = stream(recipe.seed, "batches"), stream(recipe.seed, "gradient noise")
    batches, deviation = batches_an_epoch(len(x), recipe.batch_size), recipe.noise * recipe.clip
    for _ in range(recipe.epochs * batches):
        batch = sampling.choice(len(x), sampling.binomial(len(x), 1 / batches), replace=False)
        batch = batch[teaches[batch]]
        loss = clipped_sum(plan, x[batch], labels[batch], recipe.clip)
        plan.gradient += deviation * noise.standard_normal(len(plan.gradient), np.float32)
        plan.gradient *= batches / len(x)  # the batch's expected size, as its own is secret
        yield loss


def _rows(x: Floats) -> Floats:
    return np.asarray(x, np.float32).reshape(len(x), x.shape[1] * x.shape[2])
