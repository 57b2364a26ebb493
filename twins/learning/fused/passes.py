"""Turns a `FloatNetwork` into the fixed lists of calls that make its forward and backward passes.

All buffers are allocated and all views cut here, once, so a step only runs kernels.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from foundation.alignment import aligned_zeros
from twins.learning.fused import kernels
from twins.learning.fused.matmul import Floats, matmul, padded
from twins.learning.layers import GATES, FloatNetwork, HiddenLayer, shapes

Call = Callable[[], object]
Product = Callable[[Floats, Floats, Floats, Floats, bool], Call]
"""Makes the call that computes one `matmul`."""
Use = tuple[Floats, Floats]
"""The gradient of a product's result, and the product's input."""


def exact_product(out: Floats, a: Floats, b: Floats, bias: Floats, add: bool) -> Call:
    return partial(matmul, out, a, b, bias, add)


@dataclass(frozen=True)
class _Signal:
    """What passes between layers: (steps, features, lanes)."""

    value: Floats
    gradient: Floats | None


@dataclass(frozen=True)
class _Parameter:
    value: Floats
    gradient: Floats
    """A matrix's gradient keeps its padding, as products write whole vectors."""


class Passes:
    """The buffers and calls of one network, for batches of up to `batch_size` samples."""

    def __init__(
        self,
        network: FloatNetwork,
        batch_size: int,
        training: bool,
        product: Product = exact_product,
    ) -> None:
        self.lanes = padded(batch_size)
        self.forward: list[Call] = []
        self.backward: list[Call] = []
        """From the scores' gradient to that of every layer's sums."""
        self.weighing: list[Call] = []
        """From those to the gradient of the weights."""
        self.uses: list[list[Use]] = []
        """For each matrix and its bias, every use of them in a pass."""
        self.masks: list[Floats] = []
        self.dropout_key = np.zeros(1, np.uint64)
        self._product = product
        wanted = [shape for entry in network.layers() for shape in shapes(*entry)]
        self._no_bias = aligned_zeros(max(max(shape) for shape in wanted))
        self.weights, self.gradient = aligned_zeros(2, sum(math.prod(_stored(s)) for s in wanted))
        self._parameters = list(self._cut(wanted))
        self.moving = _moving_spans(network)
        """The parts of `weights` that a gradient can reach."""
        self.inputs = aligned_zeros(network.steps * network.features, self.lanes)

        signal = _Signal(self.inputs.reshape(network.time_steps, -1, self.lanes), None)
        layers, unused = list(network.layers()), iter(self._parameters)
        for index, (layer, inputs) in enumerate(layers):
            parameters = [next(unused) for _ in shapes(layer, inputs)]
            if layer.kind == "dense":
                signal = self._dense(signal, *parameters, relu=index < len(network.hidden))
            else:
                signal = self._recurrent(signal, layer, parameters, layers[index + 1][0])
            if training and layer.dropout:
                signal = self._dropout(signal, layer.dropout)
        assert signal.gradient is not None
        self.scores, self.score_gradient = signal.value[0], signal.gradient[0]

    def run_forward(self, batch: Floats) -> None:
        """`batch` is (samples, inputs)."""
        self.inputs[:, : len(batch)] = batch.T
        for call in self.forward:
            call()

    def load(self, weights: Floats) -> None:
        start = 0
        for parameter in self._parameters:
            value = parameter.value
            value[...] = weights[start : start + value.size].reshape(value.shape)
            start += value.size

    def unload(self) -> Floats:
        return np.concatenate([parameter.value.ravel() for parameter in self._parameters])

    def _cut(self, wanted: list[tuple[int, ...]]) -> Iterator[_Parameter]:
        start = 0
        for shape in wanted:
            part = slice(start, start := start + math.prod(_stored(shape)))
            value = self.weights[part].reshape(_stored(shape))[..., : shape[-1]]
            gradient = self.gradient[part].reshape(_stored(shape))
            yield _Parameter(value, gradient)

    def _signal(self, steps: int, width: int) -> tuple[Floats, Floats]:
        return aligned_zeros(steps, width, self.lanes), aligned_zeros(steps, width, self.lanes)

    def _weigh(self, matrix: _Parameter, bias: _Parameter, uses: list[Use]) -> None:
        self.uses.append(uses)
        for step, (slope, _) in enumerate(uses):
            self.weighing.append(partial(kernels.sum_rows, bias.gradient, slope, step > 0))
        turned = aligned_zeros(self.lanes, matrix.gradient.shape[1])
        for step, (slope, x) in enumerate(use for use in uses if len(use[1])):
            self.weighing += [
                partial(kernels.transpose, turned, x),
                self._product(matrix.gradient, slope, turned, self._no_bias, step > 0),
            ]

    def _dense(self, signal: _Signal, *parameters: _Parameter, relu: bool) -> _Signal:
        matrix, bias = parameters
        value, gradient = self._signal(1, len(bias.value))
        x, out, slope = signal.value[0], value[0], gradient[0]
        self.forward.append(self._product(out, matrix.value, x, bias.value, False))
        back: list[Call] = []
        if relu:
            self.forward.append(partial(np.maximum, out, np.zeros_like(out), out=out))
            back.append(partial(kernels.relu_backward, slope.ravel(), out.ravel()))
        self._weigh(matrix, bias, [(slope, x)])
        if signal.gradient is not None:
            below = signal.gradient[0]
            back.append(self._product(below, matrix.value.T, slope, self._no_bias, False))
        self.backward[:0] = back
        return _Signal(value, gradient)

    def _dropout(self, signal: _Signal, rate: float) -> _Signal:
        mask, dropped = self._signal(*signal.value.shape[:2])
        self.masks.append(mask)
        self.forward.append(partial(kernels.draw_mask, mask.reshape(4, -1), rate, self.dropout_key))
        self.forward.append(partial(np.multiply, signal.value, mask, out=dropped))
        assert signal.gradient is not None
        self.backward.insert(0, partial(np.multiply, signal.gradient, mask, out=signal.gradient))
        return _Signal(dropped, signal.gradient)

    def _recurrent(
        self,
        signal: _Signal,
        layer: HiddenLayer,
        parameters: list[_Parameter],
        following: HiddenLayer,
    ) -> _Signal:
        on_input, on_state, input_bias, state_bias = parameters
        steps, count, lstm = len(signal.value), GATES[layer.kind], layer.kind == "lstm"
        every_step = following.kind != "dense"
        # Index 0 is the zero state before the first step.
        hidden, gradient = self._signal(steps + 1, layer.width)
        cell = aligned_zeros(*hidden.shape) if lstm else hidden
        gates = aligned_zeros(steps, count * layer.width, self.lanes)
        # An LSTM adds its two sums; a GRU's reset gate needs them apart.
        recalled = gates if lstm else aligned_zeros(*gates.shape)
        carried = aligned_zeros(layer.width * self.lanes)
        for step, x in enumerate(signal.value):
            known = layer.width if step else 0  # the zero state contributes only the bias
            state, matrix = hidden[step, :known], on_state.value[:, :known]
            sums, before = gates[step].reshape(count, -1), cell[step].ravel()
            operands = (
                (sums, before, cell[step + 1].ravel())
                if lstm
                else (sums, recalled[step].reshape(count, -1), before)
            )
            self.forward += [
                self._product(gates[step], on_input.value, x, input_bias.value, False),
                self._product(recalled[step], matrix, state, state_bias.value, lstm),
                partial(_FORWARD[layer.kind], *operands, hidden[step + 1].ravel()),
            ]
            back: list[Call] = [
                partial(_BACKWARD[layer.kind], *operands, gradient[step + 1].ravel(), carried)
            ]
            if step:
                earlier = gradient[step]
                back.append(
                    self._product(earlier, matrix.T, recalled[step], self._no_bias, every_step)
                )
            if signal.gradient is not None:
                below = signal.gradient[step]
                back.append(
                    self._product(below, on_input.value.T, gates[step], self._no_bias, False)
                )
            self.backward[:0] = back
        self._weigh(on_input, input_bias, list(zip(gates, signal.value, strict=True)))
        states = [hidden[0, :0], *hidden[1:steps]]
        self._weigh(on_state, state_bias, list(zip(recalled, states, strict=True)))
        self.backward.insert(0, partial(carried.fill, 0))
        passed = slice(1 if every_step else steps, None)
        return _Signal(hidden[passed], gradient[passed])


_FORWARD = {"lstm": kernels.lstm_forward, "gru": kernels.gru_forward}
_BACKWARD = {"lstm": kernels.lstm_backward, "gru": kernels.gru_backward}


def _moving_spans(network: FloatNetwork) -> list[slice]:
    """In a single step, the matrix on a recurrent layer's state meets only zeros."""
    spans, start, end = [], 0, 0
    for layer, inputs in network.layers():
        for place, shape in enumerate(shapes(layer, inputs)):
            size = math.prod(_stored(shape))
            if network.time_steps == 1 and layer.kind != "dense" and place == 1:
                spans.append(slice(start, end))
                start = end + size
            end += size
    return [*spans, slice(start, end)]


def _stored(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-1], padded(shape[-1]))
