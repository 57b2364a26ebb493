"""Folding: how much of each layer is built side by side."""

from collections.abc import Mapping
from functools import cache
from math import isqrt
from typing import Annotated

from pydantic import Field

from accelerators.settings import FOLDINGS
from accelerators.shapes import LayerShape, Shapes
from foundation.documents import Document
from foundation.errors import SettingError, under
from foundation.settings import Settings, locate

_WIDEST_STREAM = 8191
_LONGEST_VECTOR = 1024

_Count = Annotated[int, Field(ge=1)]
_Depth = Annotated[int, Field(ge=0, le=2**20)]


class Fold(Settings):
    """One layer's share of the chip."""

    pe: _Count
    """Outputs computed side by side. It must divide their number."""
    simd: _Count
    """Terms of a dot product added each cycle. It must divide their number."""
    parallel_window: bool = False
    """Send a whole window a cycle, rather than `window_simd` channels of one pixel."""
    window_simd: _Count | None = None
    """Channels a cycle through the padding and the sliding window. The default is all."""
    fifo: _Depth | None = None
    """Words in the FIFO before the layer; 0 omits it. The default is deep enough never to fill."""
    window_fifo: _Depth | None = None
    """The same, for the FIFO between the sliding window and the matrix unit."""


Folding = tuple[Fold, ...]
"""In the order of `Shapes.layers`."""


class FoldingFile(Settings):
    layers: dict[str, Fold]
    """By layer name."""


def read_folding(name: str, shapes: Shapes) -> Folding:
    """A bundled folding or a file. It may hold heads that this network leaves out."""
    document = Document.read(locate(name, "folding", FOLDINGS, ".yaml"))
    folds = document.validate(FoldingFile).layers
    with document.locating(), under("layers"):
        return fold_layers(shapes, folds)


def fold_layers(shapes: Shapes, folds: Mapping[str, Fold]) -> Folding:
    for layer in shapes.layers:
        if layer.name not in folds:
            raise SettingError(f"the network has a layer {layer.name!r}, which is not folded here")
        with under(layer.name):
            _check(layer, folds[layer.name])
    return tuple(folds[layer.name] for layer in shapes.layers)


def folding_file(shapes: Shapes, folding: Folding) -> FoldingFile:
    names = (layer.name for layer in shapes.layers)
    return FoldingFile(layers=dict(zip(names, folding, strict=True)))


@cache
def divisors(number: int) -> tuple[int, ...]:
    small = [factor for factor in range(1, isqrt(number) + 1) if number % factor == 0]
    return tuple(sorted({*small, *(number // factor for factor in small)}))


def synthesisable(layer: LayerShape, pe: int, simd: int) -> bool:
    """Within the limits of the HLS matrix unit on stream width and on its input buffer."""
    widest = simd * max(pe * layer.weight_bits, layer.input_bits)
    return widest <= _WIDEST_STREAM and layer.depth <= simd * _LONGEST_VECTOR


def _check(layer: LayerShape, fold: Fold) -> None:
    wholes = {"pe": layer.outputs, "simd": layer.depth, "window_simd": layer.channels}
    for key, whole in wholes.items():
        part = getattr(fold, key) or whole
        if whole % part:
            nearest = min(divisors(whole), key=lambda divisor: abs(divisor - part))
            raise SettingError(f"{part} does not divide {whole}; the nearest is {nearest}", key)
    if not synthesisable(layer, fold.pe, fold.simd):
        raise SettingError(
            f"FINN needs simd of at least 1/{_LONGEST_VECTOR} of the {layer.depth} terms, "
            f"and at most {_WIDEST_STREAM} bits of weights a cycle"
        )
    if not layer.windowed and (fold.parallel_window or fold.window_simd or fold.window_fifo):
        raise SettingError("this layer has no sliding window")
