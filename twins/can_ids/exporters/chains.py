"""A detector as chains of integer layers, each beside its shape: what every exporter reads."""

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from accelerators.shapes import LayerShape
from twins.can_ids.encoding import SIDE, pixels
from twins.can_ids.exporters.shapes import shapes_of
from twins.can_ids.model import CanModel


class ExportedLayer(NamedTuple):
    shape: LayerShape
    weights: NDArray[np.int64]
    """(outputs, rows, columns, inputs), for activations of -1 and +1."""
    thresholds: NDArray[np.int64] | None
    """An output is +1 from this sum up. Without them, the sums are the output."""


def chains(model: CanModel) -> dict[str, list[ExportedLayer]]:
    """Named as the branches of `Shapes` are. `unknown` is there only if the model has it."""
    shapes = shapes_of(model)
    found = {
        name: [
            ExportedLayer(shape, _last(layer.weights), layer.thresholds.astype(np.int64))
            for shape, layer in zip(getattr(shapes, name), getattr(model, name), strict=False)
        ]
        for name in ("trunk", "coarse", "fine")
    }
    found["fine"].append(
        ExportedLayer(shapes.fine[-1], _last(model.scores.weights[..., None, None]), None)
    )
    if model.unknown is not None:
        mask = _last(pixels(np.tile(model.unknown.masks, (1, SIDE, 1))) > 0)
        # Each set pixel under the mask adds 1 to the sum, and each clear one takes 1 away.
        threshold = np.array([2 * (model.unknown.limit + 1) - mask.sum()])
        found["unknown"] = [ExportedLayer(shapes.unknown[0], mask, threshold)]
    return found


def _last(weights: NDArray[np.int8] | NDArray[np.bool_]) -> NDArray[np.int64]:
    """With the channels last."""
    return weights.transpose(0, 2, 3, 1).astype(np.int64)


def verdict_rule(
    model: CanModel, activations: str, sum_scale: int = 1, sum_offset: int = 0
) -> dict[str, bytes]:
    """The file that says how outputs become a verdict, given how fine outputs become sums."""
    scores = model.scores
    rule = {
        "rule": "If coarse > 0, the verdict is classes[argmax(scale * fine + bias)], and otherwise "
        "classes[0]. If that is classes[0] and unknown > 0, the verdict is 'unknown'.",
        "input": f"rows × columns × planes, as {activations}",
        "classes": model.classes,
        "scale": (scores.scale * sum_scale).tolist(),
        "bias": (scores.bias + scores.scale * sum_offset).tolist(),
    }
    return {"verdict.json": json.dumps(rule, indent=2).encode()}
