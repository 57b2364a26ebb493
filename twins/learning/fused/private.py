"""DP-SGD's gradient, without ever forming one sample's.

A sample's gradient for a matrix is Σₜ δₜ xₜᵀ, so its squared norm is Σₛₜ (δₛ·δₜ)(xₛ·xₜ). Scaling
the sample's lane of every δ then clips it, before the products that sum over the batch.
"""

import numpy as np
from numpy.typing import NDArray

from twins.learning.fused import kernels
from twins.learning.fused.matmul import Floats
from twins.learning.fused.passes import Passes

LANES_AT_ONCE = 128
"""A private batch is large. Taken in parts of this size, it stays in cache."""


def clipped_sum(plan: Passes, x: Floats, y: NDArray[np.intp], clip: float) -> float:
    """Set the plan's gradient to the sum of the samples' clipped gradients; return their loss."""
    plan.gradient.fill(0)
    total, loss = np.zeros_like(plan.gradient), 0.0
    squares, classes = np.empty(plan.lanes, np.float32), len(plan.scores)
    slopes = list({slope.ctypes.data: slope for uses in plan.uses for slope, _ in uses}.values())
    for start in range(0, len(y), plan.lanes):
        labels = y[start : start + plan.lanes]
        plan.run_forward(x[start : start + plan.lanes])
        undo_mean = np.full(classes, len(labels), np.float32)
        loss += kernels.cross_entropy(plan.score_gradient, plan.scores, labels, undo_mean)
        for call in plan.backward:
            call()
        squares.fill(0)
        for uses in plan.uses:
            for step, (slope, inputs) in enumerate(uses):
                for other, (other_slope, other_inputs) in enumerate(uses[: step + 1]):
                    times = 1 if other == step else 2
                    kernels.add_overlap(squares, slope, other_slope, inputs, other_inputs, times)
        factors = clip / np.sqrt(np.maximum(squares, clip * clip))
        for slope in slopes:
            slope *= factors
        for call in plan.weighing:
            call()
        total += plan.gradient
    plan.gradient[:] = total
    return loss
