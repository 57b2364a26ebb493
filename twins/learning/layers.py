"""The vocabulary in which a network is defined, once, for every trainer."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from foundation.plugins import Plugin

GATES = {"dense": 1, "gru": 3, "lstm": 4}


@dataclass(frozen=True)
class HiddenLayer:
    """A dense layer with ReLU, or a recurrent one. Recurrent layers come first in a network."""

    kind: Literal["dense", "gru", "lstm"]
    width: int
    dropout: float = 0.0
    """The share of its outputs dropped in training."""


@dataclass(frozen=True)
class FloatNetwork:
    """Hidden layers and a linear head, from windows of `steps` × `features` to class scores.

    A network's weights are one flat vector: PyTorch's parameters, in PyTorch's order.
    """

    hidden: tuple[HiddenLayer, ...]
    steps: int
    features: int
    classes: int
    flat: bool = False
    """Recurrent layers too see a window as one row, in a single step."""

    def __post_init__(self) -> None:
        dense = [layer.kind == "dense" for layer in self.hidden]
        if dense != sorted(dense) or min(layer.width for layer in self.hidden) < 1:
            raise ValueError("layers need a width, and recurrent ones must come first")

    @property
    def time_steps(self) -> int:
        """In how many parts the first layer takes a window."""
        return 1 if self.flat or self.hidden[0].kind == "dense" else self.steps

    def layers(self) -> Iterator[tuple[HiddenLayer, int]]:
        """Each layer, the head included, with the width of its input."""
        inputs = self.features * self.steps // self.time_steps
        for layer in (*self.hidden, HiddenLayer("dense", self.classes)):
            yield layer, inputs
            inputs = layer.width

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for entry in self.layers() for shape in shapes(*entry))

    @property
    def macs(self) -> int:
        """Multiply-accumulates in one sample's forward pass."""
        return sum(
            layer.width * inputs
            if layer.kind == "dense"
            else self.time_steps * GATES[layer.kind] * layer.width * (inputs + layer.width)
            for layer, inputs in self.layers()
        )


@dataclass(frozen=True)
class CustomNetwork:
    """A user's `torch.nn.Module`, made by `build(steps, features, classes)`."""

    build: Callable[[int, int, int], Any]
    steps: int
    features: int
    classes: int
    plugin: Plugin = field(default_factory=Plugin)


def shapes(layer: HiddenLayer, inputs: int) -> list[tuple[int, ...]]:
    """The shapes of a layer's parameters: its matrices, then their biases."""
    rows = GATES[layer.kind] * layer.width
    if layer.kind == "dense":
        return [(rows, inputs), (rows,)]
    return [(rows, inputs), (rows, layer.width), (rows,), (rows,)]
