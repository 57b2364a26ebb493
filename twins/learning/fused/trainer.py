"""Training and inference through a `Passes`."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foundation.alignment import aligned_zeros
from foundation.randomness import stream
from twins.learning.batches import batches_an_epoch, check_labels, class_weights, epoch_orders
from twins.learning.fused import kernels
from twins.learning.fused.matmul import Floats
from twins.learning.fused.passes import Passes
from twins.learning.layers import FloatNetwork
from twins.learning.task import BLANK, Recipe, Samples, Weights

LANES_AT_ONCE = 128
"""A private batch is large. Taken in parts of this size, it stays in cache."""
_INFERENCE_BATCH = 64


@lru_cache(maxsize=8)
def passes_for(
    network: FloatNetwork, batch_size: int, training: bool, bf16: bool = False
) -> Passes:
    if bf16:
        from twins.learning.fused.bf16 import rounded_product

        return Passes(network, batch_size, training, rounded_product)
    return Passes(network, batch_size, training)


def train(
    network: FloatNetwork, weights: Weights, samples: Samples, recipe: Recipe, bf16: bool = False
) -> tuple[Weights, float]:
    """Adam from a fresh state. Returns the new weights and the last epoch's mean loss."""
    if recipe.clip is None:
        passes, gradients = passes_for(network, recipe.batch_size, True, bf16), _gradients
    else:  # Always in fp32, as rounding after the clip could lengthen a gradient.
        passes, gradients = passes_for(network, LANES_AT_ONCE, True, False), private_gradients
    passes.load(weights)
    passes.dropout_key[0] = recipe.seed
    # Lanes that a short batch leaves unused must not hold an earlier job's infinities.
    passes.inputs.fill(0)
    passes.gradient.fill(0)  # the entries that no pass writes may hold an earlier job's noise
    first = passes.weights.copy() if recipe.proximal_mu else None
    state = passes.weights, passes.gradient, *aligned_zeros(2, len(passes.weights))
    spans = [[array[span] for array in state] for span in passes.moving]
    losses = []
    for step, loss in enumerate(gradients(passes, samples, recipe), start=1):
        losses.append(loss)
        if first is not None:
            passes.gradient += np.float32(recipe.proximal_mu) * (passes.weights - first)
        for moving, gradient, mean, square in spans:
            kernels.adam(moving, gradient, mean, square, recipe.learning_rate, step)
    return passes.unload(), sum(losses[-len(losses) // recipe.epochs :]) / len(samples)


def scores(network: FloatNetwork, weights: Weights, x: Floats) -> Floats:
    """(samples, classes). A sample's scores do not depend on which others come with it."""
    passes = passes_for(network, _INFERENCE_BATCH, False)
    passes.load(weights)
    rows, out = _rows(x), np.empty((len(x), network.classes), np.float32)
    for start in range(0, len(rows), _INFERENCE_BATCH):
        batch = rows[start : start + _INFERENCE_BATCH]
        passes.run_forward(batch)
        out[start : start + len(batch)] = passes.scores[:, : len(batch)].T
    return out


def _gradients(passes: Passes, samples: Samples, recipe: Recipe) -> Iterator[float]:
    """Leave each batch's mean gradient in `passes`, and yield its summed loss."""
    x, labels = _rows(samples.x), samples.y.astype(np.intp)
    weight = class_weights(labels, len(passes.scores), recipe.balance)
    calls = passes.backward + passes.weighing
    for order in epoch_orders(len(labels), recipe):
        shuffled_x, shuffled_y = x[order], labels[order]
        for start in range(0, len(order), recipe.batch_size):
            y = shuffled_y[start : start + recipe.batch_size]
            passes.run_forward(shuffled_x[start : start + recipe.batch_size])
            loss = kernels.cross_entropy(passes.score_gradient, passes.scores, y, weight)
            for call in calls:
                call()
            yield len(y) * loss


def private_gradients(passes: Passes, samples: Samples, recipe: Recipe) -> Iterator[float]:
    """As `_gradients`, clipped and noised. Each sample joins each batch by its own draw."""
    assert recipe.clip is not None
    x, labels = _rows(samples.x), samples.y.astype(np.intp)
    # Such a sample is drawn like any other and has no gradient, so the update cannot betray it.
    teaches = (labels != BLANK) & np.isfinite(x).all(axis=1)
    check_labels(np.where(teaches, labels, 0), len(passes.scores))
    sampling, noise = stream(recipe.seed, "batches"), stream(recipe.seed, "gradient noise")
    batches, deviation = batches_an_epoch(len(x), recipe.batch_size), recipe.noise * recipe.clip
    for _ in range(recipe.epochs * batches):
        batch = sampling.choice(len(x), sampling.binomial(len(x), 1 / batches), replace=False)
        batch = batch[teaches[batch]]
        loss = clipped_sum(passes, x[batch], labels[batch], recipe.clip)
        passes.gradient += deviation * noise.standard_normal(len(passes.gradient), np.float32)
        passes.gradient *= batches / len(x)  # the batch's expected size, as its own is secret
        yield loss


def _rows(x: Floats) -> Floats:
    return np.asarray(x, np.float32).reshape(len(x), x.shape[1] * x.shape[2])


def clipped_sum(passes: Passes, x: Floats, y: NDArray[np.intp], clip: float) -> float:
    """Set `passes.gradient` to the sum of the samples' clipped gradients; return their loss.

    No sample's gradient is ever formed. For a matrix it is Σₜ δₜ xₜᵀ, so its squared norm is
    Σₛₜ (δₛ·δₜ)(xₛ·xₜ). Scaling the sample's lane of every δ then clips it, before the products
    that sum over the batch.
    """
    passes.gradient.fill(0)
    total, loss = np.zeros_like(passes.gradient), 0.0
    squares, classes = np.empty(passes.lanes, np.float32), len(passes.scores)
    slopes = list({slope.ctypes.data: slope for uses in passes.uses for slope, _ in uses}.values())
    for start in range(0, len(y), passes.lanes):
        labels = y[start : start + passes.lanes]
        passes.run_forward(x[start : start + passes.lanes])
        undo_mean = np.full(classes, len(labels), np.float32)
        loss += kernels.cross_entropy(passes.score_gradient, passes.scores, labels, undo_mean)
        for call in passes.backward:
            call()
        squares.fill(0)
        for uses in passes.uses:
            for step, (slope, inputs) in enumerate(uses):
                for other, (other_slope, other_inputs) in enumerate(uses[: step + 1]):
                    times = 1 if other == step else 2
                    kernels.add_overlap(squares, slope, other_slope, inputs, other_inputs, times)
        factors = clip / np.sqrt(np.maximum(squares, clip * clip))
        for slope in slopes:
            slope *= factors
        for call in passes.weighing:
            call()
        total += passes.gradient
    passes.gradient[:] = total
    return loss
