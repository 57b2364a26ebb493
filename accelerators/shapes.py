"""A binarised network as the hardware models see it: layer shapes and bit widths, no weights."""

from dataclasses import dataclass, replace
from itertools import pairwise


@dataclass(frozen=True)
class LayerShape:
    """A convolution, or a dense layer over its whole flattened input, and its thresholds."""

    name: str
    height: int
    width: int
    channels: int
    outputs: int
    kernel: int = 0
    """0 makes the layer dense."""
    stride: int = 1
    padding: int = 0
    weight_bits: int = 1
    input_bits: int = 1
    output_bits: int = 1
    """0 leaves the sums as they are, as the last layer of a head does."""

    @property
    def dense(self) -> bool:
        return self.kernel == 0

    @property
    def windowed(self) -> bool:
        """Whether its input must be cut into windows, which a plain 1×1 convolution's need not."""
        return not self.dense and (self.kernel, self.stride, self.padding) != (1, 1, 0)

    @property
    def out_height(self) -> int:
        return self._slide(self.height)

    @property
    def out_width(self) -> int:
        return self._slide(self.width)

    @property
    def pixels(self) -> int:
        """Output positions an image."""
        return self.out_height * self.out_width

    @property
    def taps(self) -> int:
        """Input positions that one output reads."""
        return self.height * self.width if self.dense else self.kernel**2

    @property
    def depth(self) -> int:
        """The length of one dot product."""
        return self.taps * self.channels

    @property
    def weights(self) -> int:
        return self.depth * self.outputs

    @property
    def operations(self) -> int:
        """Multiply-accumulates an image."""
        return self.weights * self.pixels

    def then(
        self,
        name: str,
        outputs: int,
        kernel: int = 0,
        stride: int = 1,
        padding: int = 0,
        weight_bits: int = 1,
        output_bits: int = 1,
    ) -> "LayerShape":
        """The layer that reads this one's output."""
        geometry = (self.out_height, self.out_width, self.outputs, outputs, kernel, stride, padding)
        return LayerShape(name, *geometry, weight_bits, self.output_bits, output_bits)

    def _slide(self, length: int) -> int:
        return 1 if self.dense else (length + 2 * self.padding - self.kernel) // self.stride + 1


@dataclass(frozen=True)
class Shapes:
    """A trunk and its branches. `unknown` reads the image, and the others the trunk's output.

    `fine` is needed only after `coarse` alarms. Without that head it runs on every image.
    """

    trunk: tuple[LayerShape, ...]
    fine: tuple[LayerShape, ...] = ()
    coarse: tuple[LayerShape, ...] = ()
    unknown: tuple[LayerShape, ...] = ()

    @property
    def always(self) -> tuple[LayerShape, ...]:
        """The layers that a clean image passes."""
        return self.trunk + self.unknown + (self.coarse or self.fine)

    @property
    def layers(self) -> tuple[LayerShape, ...]:
        return self.trunk + self.unknown + self.coarse + self.fine

    def single_stage(self) -> "Shapes":
        """Without the coarse head, as a network is before it is split."""
        return replace(self, coarse=())

    def __post_init__(self) -> None:
        if len({layer.name for layer in self.layers}) < len(self.layers):
            raise ValueError("layers need names of their own")
        for chain in (self.trunk + self.fine, self.trunk + self.coarse, self.unknown):
            for before, layer in pairwise(chain):
                given = (before.out_height, before.out_width, before.outputs, before.output_bits)
                if given != (layer.height, layer.width, layer.channels, layer.input_bits):
                    raise ValueError(f"{layer.name} does not fit the output of {before.name}")
