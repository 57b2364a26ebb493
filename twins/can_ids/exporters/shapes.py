"""A trained detector's layer shapes, which is all that the hardware models read."""

from collections.abc import Sequence
from pathlib import Path

from accelerators.networks import NETWORKS, read_network
from accelerators.shapes import LayerShape, Shapes
from foundation.errors import InputError, unknown
from foundation.settings import bundled_names
from twins.can_ids import layers
from twins.can_ids.encoding import SIDE
from twins.can_ids.model import MODELS, SUFFIX, CanModel, load_model


def load_shapes(name: str) -> Shapes:
    """Of a trained detector or of a network file, bundled or not."""
    path, networks = Path(name), bundled_names(NETWORKS, ".yaml")
    if name in networks or path.suffix.lower() in (".yaml", ".yml"):
        return read_network(name)
    if name == path.stem and name not in (models := bundled_names(MODELS, SUFFIX)):
        raise InputError(unknown("bundled model", name, [*models, *networks]))
    return shapes_of(load_model(name))


def shapes_of(model: CanModel) -> Shapes:
    image = LayerShape("image", SIDE, SIDE, 1, model.encoding.planes, kernel=1)
    trunk = _chain(image, model.trunk)
    fine = _chain(trunk[-1], model.fine)
    scores = fine[-1].then(layers.FINE[-1], len(model.classes), output_bits=0)
    # Counting the set pixels under a mask is a dense layer with weights of 0 and 1.
    masked = (image.then("unknown", 1, weight_bits=2),) if model.unknown else ()
    return Shapes(trunk, (*fine, scores), _chain(trunk[-1], model.coarse), masked)


def _chain(before: LayerShape, folded: Sequence[layers.FoldedLayer]) -> tuple[LayerShape, ...]:
    chain = [before]
    for layer in folded:
        outputs, _, side, _ = layer.weights.shape
        kernel = side if layer.name in layers.CONVOLUTIONS else 0
        geometry = (kernel, layer.stride, layer.padding)
        chain.append(chain[-1].then(layer.name, outputs, *geometry, weight_bits=layer.bits))
    return tuple(chain[1:])
