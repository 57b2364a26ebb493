"""Chooses who computes a network's training: the fused kernels or eager PyTorch."""

import math
import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foundation.errors import SettingError
from foundation.randomness import stream, stream_key
from twins.learning.layers import GATES, CustomNetwork, FloatNetwork, HiddenLayer, shapes
from twins.learning.settings import TrainingSettings
from twins.learning.task import Recipe, Samples, Weights

_STEEPNESS = 10.0


@dataclass(frozen=True)
class Backend:
    """Results are bit-identical for one back end on one type of machine."""

    fused: bool
    bf16: bool = False
    device: str = "cpu"
    notes: tuple[str, ...] = ()
    """Where it differs from what the settings asked for, and why."""

    def __str__(self) -> str:
        return (
            f"{'fused' if self.fused else 'torch'} {'bf16' if self.bf16 else 'fp32'} {self.device}"
        )

    def train(
        self,
        network: FloatNetwork | CustomNetwork,
        weights: Weights,
        samples: Samples,
        recipe: Recipe,
    ) -> tuple[Weights, float]:
        if self.fused and isinstance(network, FloatNetwork):
            from twins.learning.fused import trainer

            return trainer.train(network, weights, samples, recipe, self.bf16)
        from twins.learning import eager

        return eager.train(network, weights, samples, recipe, self.bf16, self.device)


def choose_backend(settings: TrainingSettings, network: FloatNetwork | CustomNetwork) -> Backend:
    notes = []
    fused = settings.trainer != "torch" and settings.device == "cpu"
    fused = fused and isinstance(network, FloatNetwork)
    if fused and not _can_compile():
        fused = False
        notes.append("Numba's compiler is switched off, so training runs in eager PyTorch")
    if settings.privacy and settings.privacy.unit == "message" and not fused:
        raise SettingError("DP-SGD needs the fused trainer, which cannot run here", "privacy")
    bf16 = settings.precision == "bf16"
    if settings.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise SettingError("PyTorch finds no CUDA device here", "device")
    elif bf16 and not _has_bf16():
        bf16 = False
        notes.append("this CPU has no bf16 instructions, so training runs in fp32")
    return Backend(fused, bf16, settings.device, tuple(notes))


def scores(
    network: FloatNetwork | CustomNetwork, weights: Weights, x: NDArray[np.float32]
) -> NDArray[np.float32]:
    """(samples, classes), in float32 on the CPU, whoever trained the weights."""
    if isinstance(network, FloatNetwork) and _can_compile():
        from twins.learning.fused import trainer

        return trainer.scores(network, weights, x)
    from twins.learning import eager

    return eager.scores(network, weights, x)


def initial_weights(
    network: FloatNetwork | CustomNetwork, seed: int, init: str = "glorot"
) -> Weights:
    """Glorot-uniform matrices and zero biases, but for an LSTM's forget gates, which start open."""
    if isinstance(network, CustomNetwork):
        from twins.learning import eager

        return eager.flatten(eager.build(network, stream_key(seed, "initial weights")))
    random, parts = stream(seed, "initial weights"), []
    for layer, inputs in network.layers():
        for shape in shapes(layer, inputs):
            bound = math.sqrt(6 / sum(shape)) if len(shape) == 2 else 0
            parts.append(random.uniform(-bound, bound, shape))
        if layer.kind == "lstm":
            parts[-1].reshape(GATES["lstm"], -1)[1] = 1
    if init == "thresholds":
        first = network.hidden[0]
        _plant_thresholds(parts[0], parts[1 if first.kind == "dense" else 2], first, random)
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def _plant_thresholds(
    matrix: NDArray[np.float64],
    bias: NDArray[np.float64],
    layer: HiddenLayer,
    random: np.random.Generator,
) -> None:
    """Make half of a layer's units each a steep step on one input, at a random level.

    A road is a hundredth as wide as the spread of positions. From small weights, Adam needs
    tens of thousands of steps to grow units that are sharp enough to tell it from its verge.
    """
    units = np.arange(layer.width // 2)
    watched = random.integers(matrix.shape[1], size=len(units))
    for gate in range(GATES[layer.kind]):
        rows = gate * layer.width + units
        matrix[rows, watched] = random.choice([-_STEEPNESS, _STEEPNESS], len(units))
        bias[rows] = -matrix[rows, watched] * random.normal(size=len(units))


def count_macs(network: FloatNetwork | CustomNetwork) -> int:
    if isinstance(network, FloatNetwork):
        return network.macs
    from twins.learning import eager

    return eager.count_macs(network)


def _can_compile() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"


def _has_bf16() -> bool:
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    return any(features.get(name) for name in ("avx512bf16", "amx-bf16", "bf16"))
