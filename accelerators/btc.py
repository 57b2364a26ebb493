"""Bit-Tensor-Core kernels on an NVIDIA GPU: one cooperative kernel, synchronised between layers."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import Field

from accelerators.device import Clock, Constant, Count, Device, Estimate, ceil_div
from accelerators.sequence import LayerTime, in_sequence
from accelerators.settings import AcceleratorSettings
from accelerators.shapes import LayerShape, Shapes
from foundation.errors import SettingError, unknown
from foundation.settings import Settings
from foundation.units import SECOND

_WARPS = 32
"""In the one block that each SM runs."""
_IMAGES, _BITS, _DENSE_OUTPUTS, _CONVOLUTION_OUTPUTS = 8, 128, 8, 32


class Mode(Settings):
    clock: Clock
    sms: Count
    """Streaming multiprocessors left on."""
    power_scale: Annotated[float, Field(gt=0)] = 1
    """The chip's power, relative to the mode that the constants were fitted in."""


class GpuCycles(Settings):
    float_tap: Constant
    """For a wave of the float first layer to add one tap to 32 outputs."""
    bmma: Constant
    """For a wave to load and multiply one 8×8×128 block."""
    wave: Constant
    """For a wave to find its place, then threshold and store its results."""
    sync: Constant
    """For the grid synchronisation that ends a layer."""


class Gpu(Device):
    options: ClassVar[tuple[str, ...]] = ("mode", "batch")
    fitted: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "latency": ("cycles", *GpuCycles.model_fields)
    }

    modes: Annotated[dict[str, Mode], Field(min_length=1)]
    """By name. The first is the default."""
    cycles: GpuCycles

    def check(self, settings: AcceleratorSettings, batch: int = 1) -> None:
        super().check(settings, batch)
        self._mode(settings)

    def estimate(self, shapes: Shapes, settings: AcceleratorSettings, batch: int = 1) -> Estimate:
        mode, first = self._mode(settings), shapes.trunk[0]
        return in_sequence(
            shapes,
            lambda layer: self._layer(layer, mode, batch, layer is first and not layer.dense),
            lambda time_ns, load: self._cost(time_ns, time_ns / batch, load, mode.power_scale),
        )

    def _mode(self, settings: AcceleratorSettings) -> Mode:
        for name, mode in self.modes.items():
            if settings.mode is None or _plain(name) == _plain(settings.mode):
                return mode
        raise SettingError(unknown("mode", settings.mode, self.modes), "mode")

    def _layer(self, layer: LayerShape, mode: Mode, batch: int, in_float: bool) -> LayerTime:
        groups = ceil_div(layer.outputs, _CONVOLUTION_OUTPUTS)
        blocks = ceil_div(layer.channels, _BITS) * layer.weight_bits * layer.input_bits
        taps = layer.taps if layer.dense else _taps_inside(layer) / layer.pixels
        if in_float:
            tasks, bmmas = layer.pixels * batch, 0.0
        elif layer.dense:
            tasks = ceil_div(layer.outputs, _DENSE_OUTPUTS) * ceil_div(batch, _IMAGES)
            bmmas = taps * blocks
        else:
            tasks = layer.pixels * groups * ceil_div(batch, _IMAGES)
            bmmas = taps * blocks * _CONVOLUTION_OUTPUTS / _DENSE_OUTPUTS
        # The kernel's float layer is written for three planes at a time.
        float_taps = in_float * taps * groups * ceil_div(layer.channels, 3)
        task = self.cycles.wave + self.cycles.float_tap * float_taps + self.cycles.bmma * bmmas
        waves = ceil_div(tasks, mode.sms * _WARPS)
        return LayerTime(
            (waves * task + self.cycles.sync) / mode.clock * SECOND,
            tasks / (waves * mode.sms * _WARPS),
            {"warp_tasks": tasks, "waves": waves, "bmmas": round(tasks * bmmas)},
        )


def _taps_inside(layer: LayerShape) -> int:
    """Over all windows. The kernel skips those that fall on padding."""

    def along(length: int, windows: int) -> int:
        starts = (window * layer.stride - layer.padding for window in range(windows))
        return sum(max(0, min(start + layer.kernel, length) - max(start, 0)) for start in starts)

    return along(layer.height, layer.out_height) * along(layer.width, layer.out_width)


def _plain(name: str) -> str:
    return name.replace(" ", "").casefold()
