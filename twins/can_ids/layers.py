"""The network's shape, and its trained parameters folded into integer layers.

Activations are -1 or +1, sign(0) is +1, and the padding is -1, as in FINN.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

TRUNK = ("conv1", "conv2", "conv3")
COARSE = ("fc2", "fc3")
FINE = ("conv4", "conv5", "fc1")
CONVOLUTIONS = (*TRUNK, *FINE[:-1])
LAYERS = (*TRUNK, *COARSE, *FINE)
STRIDED = CONVOLUTIONS[:-1]
"""These have stride 2 and padding 1, so the side goes 48, 24, 12, 6, 3. Conv5 makes it 1."""
TRUNK_SIDE = 6
PAPER_CHANNELS = (48, 96, 96, 192, 192)
NORM_EPSILON = 1e-5
LATENT_STEPS = 128

Parameters = Mapping[str, NDArray[Any]]
"""For each layer, `NAME.weight` and `NAME.norm`.

`weight` is the real-valued weight behind the quantised one, as int8 (see `latent`). `norm` is
the batch normalisation: float32 rows of scale, shift, mean and variance.
"""


@dataclass(frozen=True)
class Architecture:
    channels: tuple[int, ...] = PAPER_CHANNELS
    """The outputs of Conv1 to Conv5."""
    hidden: int = 32
    """The outputs of FC2."""
    coarse_bits: int = 1
    """The weight width of the coarse stage: Conv1 to Conv3, FC2 and FC3."""

    def bits(self, layer: str) -> int:
        return 1 if layer in FINE else self.coarse_bits

    def weight_shapes(self, planes: int, classes: int) -> dict[str, tuple[int, ...]]:
        """(outputs, inputs, side, side): a dense layer is a convolution over its whole input."""
        inputs = (planes, *self.channels[:-1])
        shapes: dict[str, tuple[int, ...]] = {
            name: (made, read, 3, 3)
            for name, made, read in zip(CONVOLUTIONS, self.channels, inputs, strict=True)
        }
        shapes["fc1"] = (classes, self.channels[-1], 1, 1)
        shapes["fc2"] = (self.hidden, self.channels[len(TRUNK) - 1], TRUNK_SIDE, TRUNK_SIDE)
        shapes["fc3"] = (1, self.hidden, 1, 1)
        return shapes


@dataclass(frozen=True)
class FoldedLayer:
    """An output is +1 where the sum of weights times inputs is at least its threshold."""

    name: str
    weights: NDArray[np.int8]
    """(outputs, inputs, side, side). ±1 at one bit, else from -`largest_weight(bits)` up to it."""
    thresholds: NDArray[np.int32]
    stride: int
    padding: int
    bits: int


@dataclass(frozen=True)
class ClassLayer:
    """The class is the first with the highest `scale * (weights @ inputs) + bias`."""

    weights: NDArray[np.int8]
    """(classes, inputs), ±1."""
    scale: NDArray[np.float64]
    bias: NDArray[np.float64]


def largest_weight(bits: int) -> int:
    return max(1, (1 << bits - 1) - 1)


def latent(stored: NDArray[np.int8]) -> NDArray[np.float32]:
    """The real weights in (-1, 1) that int8 codes stand for: the middles of 256 equal steps."""
    return (stored.astype(np.float32) + np.float32(0.5)) / np.float32(LATENT_STEPS)


def stored(weights: NDArray[np.float32]) -> NDArray[np.int8]:
    """The codes of real weights. Every sign is kept."""
    return np.floor(weights * LATENT_STEPS).clip(-LATENT_STEPS, LATENT_STEPS - 1).astype(np.int8)


def fold(name: str, architecture: Architecture, parameters: Parameters) -> FoldedLayer:
    """Turn normalisation and sign into a threshold. A negative scale negates the weights."""
    bits = architecture.bits(name)
    weights = quantise(parameters[f"{name}.weight"], bits)
    scale, bias = _affine(parameters[f"{name}.norm"])
    scale /= largest_weight(bits)
    weights[scale < 0] *= -1
    reach = weights[0].size * largest_weight(bits)
    constant = np.where(bias >= 0, -np.inf, np.inf)
    crossing = np.divide(-bias, np.abs(scale), out=constant, where=scale != 0)
    thresholds = np.ceil(crossing).clip(-reach, reach + 1).astype(np.int32)
    strided = name in STRIDED
    return FoldedLayer(name, weights, thresholds, 1 + strided, int(strided), bits)


def fold_scores(parameters: Parameters) -> ClassLayer:
    weights = quantise(parameters["fc1.weight"], 1)
    return ClassLayer(weights[:, :, 0, 0], *_affine(parameters["fc1.norm"]))


def with_alarm_threshold(
    architecture: Architecture, parameters: Parameters, threshold: int
) -> Parameters:
    """Shift FC3's normalisation so that the coarse head alarms from a sum of `threshold` up."""
    norm = parameters["fc3.norm"].copy()
    scale, bias = _affine(norm)
    norm[1] -= bias + np.abs(scale) / largest_weight(architecture.coarse_bits) * (threshold - 0.5)
    return {**parameters, "fc3.norm": norm}


def quantise(codes: NDArray[np.int8], bits: int) -> NDArray[np.int8]:
    if bits == 1:
        return np.where(codes >= 0, 1, -1).astype(np.int8)
    return np.rint(latent(codes) * largest_weight(bits)).astype(np.int8)


def _affine(norm: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    gain, shift, mean, variance = norm.astype(np.float64)
    scale = gain / np.sqrt(variance + NORM_EPSILON)
    return scale, shift - scale * mean
