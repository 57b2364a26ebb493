"""Larq Compute Engine models: one for the coarse stage and one for the fine.

LCE's fast kernel pads with +1, and at stride 2 only below and to the right. The detector pads
with -1, and its windows reach only the padding above and to the left. So the coarse model first
negates the image and turns it half a circle, and every activation from there on is negated and
turned in the same way.
"""

from collections.abc import Sequence

import numpy as np
import tflite
from numpy.typing import NDArray

from accelerators.device import ceil_div
from accelerators.settings import AcceleratorSettings
from accelerators.shapes import LayerShape
from twins.can_ids.exporters.chains import ExportedLayer, chains, verdict_rule
from twins.can_ids.exporters.tflite_file import TfliteFile
from twins.can_ids.model import CanModel

_WORD_BITS = 32
_ABSENT = -1


def files(model: CanModel, settings: AcceleratorSettings) -> dict[str, bytes]:
    """The coarse model gives `features`, `coarse` and `unknown`; the fine one reads `features`."""
    branches = chains(model)
    coarse = TfliteFile()
    image = _input(coarse, "image", branches["trunk"][0].shape)
    turned = image
    for axis in (1, 2):
        inputs = [turned, coarse.constant(np.array([axis], np.int32))]
        turned = coarse.builtin("REVERSE_V2", inputs, _like(coarse, image, f"flipped{axis}"))
    bits = _pack(coarse, coarse.builtin("NEG", [turned], _like(coarse, image, "negated")))
    features = bits
    for exported in branches["trunk"]:
        features = _layer(coarse, exported, features)
    outputs = [_unpack(coarse, features, branches["fine"][0].shape, "features")]
    outputs.append(_head(coarse, branches["coarse"], features, "coarse"))
    if "unknown" in branches:
        outputs.append(_head(coarse, branches["unknown"], bits, "unknown"))

    fine = TfliteFile()
    given = _input(fine, "features", branches["fine"][0].shape)
    sums = _head(fine, branches["fine"], _pack(fine, given), "fine")
    return {
        "coarse.tflite": coarse.finish([image], outputs),
        "fine.tflite": fine.finish([given], [sums]),
    } | verdict_rule(model, "-1.0 and +1.0")


def _head(file: TfliteFile, chain: Sequence[ExportedLayer], bits: int, name: str) -> int:
    for exported in chain[:-1]:
        bits = _layer(file, exported, bits)
    return _layer(file, chain[-1], bits, output=name)


def _layer(file: TfliteFile, exported: ExportedLayer, bits: int, output: str = "") -> int:
    """Packed activations; or, for a named `output`, each sum's margin over its threshold."""
    layer, weights = exported.shape, exported.weights[:, ::-1, ::-1]
    shape = (1, layer.out_height, layer.out_width, layer.outputs)
    # Sums are whole, so with this bias a margin is never 0.
    bias = np.zeros(layer.outputs) if exported.thresholds is None else 0.5 - exported.thresholds
    if layer.weight_bits > 1:
        sign = -1 if output else 1  # the inputs are negated, and only activations stay so
        floats = file.tensor(output or f"{layer.name}_margins", shape, "float32")
        _float_convolution(file, layer, bits, sign * weights, -sign * bias, floats)
        return floats if output else _pack(file, floats)
    if output:
        scale = np.full(layer.outputs, -1, np.float32)
        extra = [file.constant(scale), file.constant(bias.astype(np.float32)), _ABSENT]
        result = file.tensor(output, shape, "float32")
    else:
        assert exported.thresholds is not None
        # LCE sets a bit, meaning -1, when more than this many inputs differ from their weights.
        differing = (layer.depth + exported.thresholds + 1) // 2 - 1
        extra = [_ABSENT, _ABSENT, file.constant(differing.astype(np.int32))]
        result = file.tensor(layer.name, _packed(shape), "int32")
    return file.custom(
        "LceBconv2d",
        [bits, file.constant(_words(weights < 0)), *extra],
        result,
        channels_in=layer.channels,
        stride_height=layer.stride,
        stride_width=layer.stride,
        dilation_height_factor=1,
        dilation_width_factor=1,
        padding=tflite.Padding.SAME if layer.padding else tflite.Padding.VALID,
        pad_values=1,
        fused_activation_function=tflite.ActivationFunctionType.NONE,
    )


def _float_convolution(
    file: TfliteFile,
    layer: LayerShape,
    bits: int,
    weights: NDArray[np.int64],
    bias: NDArray[np.float64],
    output: int,
) -> None:
    """For weights of more than one bit, which LCE leaves to TensorFlow Lite's own kernel."""
    floats = _unpack(file, bits, layer, f"{layer.name}_input")
    if pad := layer.padding:
        amounts = file.constant(np.array([[0, 0], [0, pad], [0, pad], [0, 0]], np.int32))
        shape = (1, layer.height + pad, layer.width + pad, layer.channels)
        padded = file.tensor(f"{layer.name}_padded", shape, "float32")
        one = file.constant(np.array(1, np.float32))
        floats = file.builtin("PADV2", [floats, amounts, one], padded)
    constants = (file.constant(values.astype(np.float32)) for values in (weights, bias))
    file.builtin(
        "CONV_2D",
        [floats, *constants],
        output,
        "Conv2DOptions",
        Padding=tflite.Padding.VALID,
        StrideH=layer.stride,
        StrideW=layer.stride,
    )


def _input(file: TfliteFile, name: str, reader: LayerShape) -> int:
    return file.tensor(name, (1, reader.height, reader.width, reader.channels), "float32")


def _like(file: TfliteFile, tensor: int, name: str) -> int:
    return file.tensor(name, file.shapes[tensor], "float32")


def _pack(file: TfliteFile, floats: int) -> int:
    packed = file.tensor(f"bits{floats}", _packed(file.shapes[floats]), "int32")
    return file.custom("LceQuantize", [floats], packed)


def _unpack(file: TfliteFile, bits: int, reader: LayerShape, name: str) -> int:
    return file.custom("LceDequantize", [bits], _input(file, name, reader))


def _packed(shape: Sequence[int]) -> tuple[int, ...]:
    return *shape[:-1], ceil_div(shape[-1], _WORD_BITS)


def _words(bits: NDArray[np.bool_]) -> NDArray[np.int32]:
    padded = np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % _WORD_BITS)])
    return np.ascontiguousarray(np.packbits(padded, axis=-1, bitorder="little")).view(np.int32)
