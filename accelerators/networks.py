"""Networks described in a file, so that one can be costed before it is trained."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from accelerators.shapes import LayerShape, Shapes
from foundation.documents import Document
from foundation.errors import SettingError
from foundation.settings import Settings, locate

NETWORKS = Path(__file__).with_name("networks")

_Side = Annotated[int, Field(ge=1, le=512)]
_Channels = Annotated[int, Field(ge=1, le=16384)]
_Bits = Annotated[int, Field(ge=1, le=8)]
_MOST_LAYERS = 32


class InputSettings(Settings):
    height: _Side = 1
    """Rows of the image."""
    width: _Side = 1
    """Columns of the image."""
    channels: _Channels = 1
    """Planes of the image, or the length of a plain vector."""
    bits: _Bits = 1
    """Of each value."""


class LayerSettings(Settings):
    name: Annotated[str, Field(min_length=1)]
    """What tables and folding files call the layer."""
    outputs: _Channels
    """Output channels, or neurons."""
    kernel: Annotated[int, Field(ge=0, le=15)] = 0
    """The side of a convolution's window. Without it the layer is dense."""
    stride: Annotated[int, Field(ge=1, le=15)] = 1
    """Pixels between windows."""
    padding: Annotated[int, Field(ge=0, le=14)] = 0
    """Pixels added on each side."""
    weight_bits: _Bits = 1
    """Of each weight."""
    output_bits: Annotated[int, Field(ge=0, le=8)] = 1
    """Of each activation; 0 leaves a last layer's sums as they are."""


_Layers = Annotated[tuple[LayerSettings, ...], Field(max_length=_MOST_LAYERS)]


class NetworkFile(Settings):
    input: InputSettings
    """What the first layer reads."""
    trunk: Annotated[_Layers, Field(min_length=1)]
    """The layers that every image passes. A plain network needs no others."""
    fine: _Layers = ()
    """Layers after the trunk that are needed only on an alarm."""
    coarse: _Layers = ()
    """The head that raises the alarm."""
    unknown: _Layers = ()
    """A head for unknown attacks, which reads the image itself."""

    def shapes(self) -> Shapes:
        image = self.input
        source = LayerShape(
            "", image.height, image.width, 1, image.channels, 1, output_bits=image.bits
        )
        names: set[str] = set()
        trunk = self._chain("trunk", source, names)
        fine, coarse = (self._chain(key, trunk[-1], names) for key in ("fine", "coarse"))
        return Shapes(trunk, fine, coarse, self._chain("unknown", source, names))

    def _chain(self, key: str, layer: LayerShape, names: set[str]) -> tuple[LayerShape, ...]:
        layers = []
        for index, settings in enumerate(getattr(self, key)):
            layer = layer.then(**dict(settings))
            if problem := _problem(layer, names):
                raise SettingError(problem, key, index)
            names.add(layer.name)
            layers.append(layer)
        return tuple(layers)


def read_network(name: str) -> Shapes:
    """A bundled network, or a file."""
    document = Document.read(locate(name, "network", NETWORKS, ".yaml"))
    with document.locating():
        return document.validate(NetworkFile).shapes()


def _problem(layer: LayerShape, names: set[str]) -> str | None:
    if layer.name in names:
        return f"there is already a layer named {layer.name!r}"
    if layer.input_bits == 0:
        return "the layer before has output_bits: 0, which only a last layer may have"
    if layer.dense and (layer.stride > 1 or layer.padding):
        return "stride and padding need a kernel"
    if max(layer.kernel, layer.stride) > min(layer.height, layer.width) + 2 * layer.padding:
        return f"the kernel or stride is larger than the {layer.height}×{layer.width} input"
    return None
