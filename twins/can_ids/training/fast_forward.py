"""A cheaper way through the Brevitas network, with the same outputs and training gradients.

Two things make it cheap. Activations are 0 and 1 in place of -1 and +1, so the convolution's own
zero padding is the -1 padding, and normalisation absorbs the difference. And Conv1, which has
most of the activations, is computed once for each distinct 3×3 patch of a batch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from foundation.kernels import kernel
from twins.can_ids.encoding import SIDE, Rows
from twins.can_ids.layers import COARSE, FINE, NORM_EPSILON, TRUNK
from twins.can_ids.network import BinaryConvolution, Bnn

_HALF = SIDE // 2
_BUCKET_BITS = 17


def trunk(network: Bnn, windows: Rows) -> Tensor:
    """Conv3's activations, as 0 and 1."""
    first, *rest = (network.blocks[name] for name in TRUNK)
    values = _first_layer(first, windows)
    for block in rest:
        values = _step(_normalised(block, values))
    return values


def coarse(network: Bnn, features: Tensor) -> Tensor:
    return _head(network, COARSE, features).flatten()


def fine(network: Bnn, features: Tensor) -> Tensor:
    return _head(network, FINE, features).flatten(1)


def _head(network: Bnn, names: tuple[str, ...], values: Tensor) -> Tensor:
    for name in names[:-1]:
        values = _step(_normalised(network.blocks[name], values))
    return _normalised(network.blocks[names[-1]], values)


class _Step(torch.autograd.Function):
    """(sign + 1) / 2 with the straight-through gradient."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        context.save_for_backward(values)
        return torch.ge(values, 0, out=torch.empty_like(values))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.hardtanh_backward(gradient, *context.saved_tensors, -1, 1).mul_(0.5)


def _weights(block: BinaryConvolution) -> Tensor:
    weights: Tensor = block.conv.quant_weight().value
    return weights


def _normalised(block: BinaryConvolution, values: Tensor) -> Tensor:
    weights = _weights(block)
    if block.strided:
        sums = F.conv2d(values, weights, stride=2, padding=1)
    else:
        flat = values.permute(0, 2, 3, 1).flatten(1), weights.permute(0, 2, 3, 1).flatten(1)
        sums = F.linear(*flat)[..., None, None]
    norm = block.norm
    if block.training:
        return F.batch_norm(sums, None, None, norm.weight, norm.bias, True, eps=NORM_EPSILON / 4)
    _, _, mean, variance = block.norm_rows()
    mean = (mean + weights.detach().sum((1, 2, 3))) / 2
    return F.batch_norm(sums, mean, variance / 4, norm.weight, norm.bias, eps=NORM_EPSILON / 4)


def _first_layer(block: BinaryConvolution, windows: Rows) -> Tensor:
    weights = _weights(block).flatten(1)
    places, codes, counts = (
        torch.from_numpy(values).to(weights.device)
        for values in _distinct_patches(np.ascontiguousarray(windows))
    )
    patches = (codes[:, None] >> torch.arange(weights.shape[1], device=weights.device)) & 1
    sums = (2.0 * patches - 1) @ weights.T
    _, _, mean, variance = block.norm_rows()
    if block.training:
        shares = counts / len(places)
        mean = shares @ sums
        variance = shares @ (sums - mean) ** 2
    scale = block.norm.weight * torch.rsqrt(variance + NORM_EPSILON)
    table = _step((sums - mean) * scale + block.norm.bias)
    values = _lookup(table, places)
    return values.view(len(windows), _HALF, _HALF, -1).permute(0, 3, 1, 2)


class _Lookup(torch.autograd.Function):
    """`table[places]`, whose gradient torch would add up one slow row at a time."""

    @staticmethod
    def forward(context: Any, table: Tensor, places: Tensor) -> Tensor:
        context.places, context.shape = places, table.shape
        return table.index_select(0, places)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        total = gradient.new_zeros(context.shape)
        if gradient.is_cuda:
            return total.index_add_(0, context.places, gradient), None
        _add_rows(gradient.contiguous().numpy(), context.places.numpy(), total.numpy())
        return total, None


_step: Callable[[Tensor], Tensor] = _Step.apply
_lookup: Callable[[Tensor, Tensor], Tensor] = _Lookup.apply


@kernel
def _add_rows(
    rows: NDArray[np.float32], places: NDArray[np.int64], total: NDArray[np.float32]
) -> None:
    for index in range(len(places)):
        source, target = rows[index], total[places[index]]
        for column in range(len(source)):
            target[column] += source[column]


@kernel
def _distinct_patches(windows: Rows) -> tuple[NDArray[np.int64], ...]:
    """Each Conv1 position's place among the distinct patches, their bits, and their counts."""
    total = len(windows) * _HALF * _HALF
    places, codes = np.empty(total, np.int64), np.empty(total, np.int64)
    counts, chain = np.empty(total, np.int64), np.empty(total, np.int64)
    buckets = np.zeros(1 << _BUCKET_BITS, np.int32)
    line = np.empty(_HALF, np.int64)
    distinct = position = 0
    for window in range(len(windows)):
        for down in range(_HALF):
            line[:] = 0
            for plane in range(windows.shape[2]):
                for tap in range(1 if down == 0 else 0, 3):
                    padded = int(np.int64(windows[window, 2 * down + tap - 1, plane])) << 1
                    for across in range(_HALF):
                        line[across] |= (padded >> 2 * across & 7) << 9 * plane + 3 * tap
            for code in line:
                bucket = (code * 0x9E3779B1 & 0xFFFFFFFF) >> 32 - _BUCKET_BITS
                place = buckets[bucket] - 1
                while place >= 0 and codes[place] != code:
                    place = chain[place]
                if place < 0:
                    place, distinct = distinct, distinct + 1
                    codes[place], counts[place], chain[place] = code, 0, buckets[bucket] - 1
                    buckets[bucket] = distinct
                counts[place] += 1
                places[position] = place
                position += 1
    return places, codes[:distinct], counts[:distinct]
