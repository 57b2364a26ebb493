"""Larq Compute Engine on a 64-bit Arm processor."""

from collections.abc import Mapping
from typing import ClassVar

from accelerators.device import Clock, Constant, Count, Device, Estimate, ceil_div
from accelerators.sequence import LayerTime, in_sequence
from accelerators.settings import AcceleratorSettings
from accelerators.shapes import LayerShape, Shapes
from foundation.errors import SettingError
from foundation.settings import Settings
from foundation.units import SECOND

_WORD_BITS = 32
_TILE_OUTPUTS, _TILE_PIXELS, _TILE_WORDS = 8, 4, 4
_WORK_A_THREAD = 32768


class CpuCycles(Settings):
    gather: Constant
    """To copy one word into the im2col matrix and on into the kernel's layout."""
    layer: Constant
    """For the interpreter to set up a layer."""
    thread: Constant
    """To wake one more thread for a layer and wait for it."""
    shared_tile: Constant
    """Lost on each tile that another core takes, whose cache must first fetch its operands."""


class Cpu(Device):
    options: ClassVar[tuple[str, ...]] = ("threads",)
    fitted: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "latency": ("cycles", *CpuCycles.model_fields)
    }

    clock: Clock
    cores: Count
    threads: Count
    """Used unless a scenario says otherwise."""
    tile_cycles: Count
    """For 8 outputs × 4 pixels × 128 bits."""
    pack_cycles: Count
    """To binarise one input word of up to 32 channels."""
    cycles: CpuCycles

    def check(self, settings: AcceleratorSettings, batch: int = 1) -> None:
        super().check(settings, batch)
        if self._threads(settings) > self.cores:
            raise SettingError(f"{self.board} has {self.cores} cores", "threads")

    def disturbed(self, settings: AcceleratorSettings) -> bool:
        """With every core taken, a layer waits for whichever the operating system borrows."""
        return 1 < self._threads(settings) == self.cores

    def estimate(self, shapes: Shapes, settings: AcceleratorSettings, batch: int = 1) -> Estimate:
        # The two stages are separate models, so the fine one binarises its input again.
        entries = {shapes.trunk[0], *shapes.unknown[:1], *shapes.fine[: bool(shapes.coarse)]}
        return in_sequence(
            shapes,
            lambda layer: self._layer(layer, self._threads(settings), layer in entries),
            lambda time_ns, load: self._cost(time_ns, time_ns, load),
        )

    def _threads(self, settings: AcceleratorSettings) -> int:
        return settings.threads or self.threads

    def _layer(self, layer: LayerShape, most_threads: int, packs: bool) -> LayerTime:
        pixel_words = ceil_div(layer.channels, _WORD_BITS)
        words = ceil_div(layer.depth, _WORD_BITS) if layer.dense else layer.taps * pixel_words
        deep = ceil_div(words, _TILE_WORDS)
        work = layer.outputs * layer.pixels * deep * _TILE_WORDS
        threads = min(max(work // _WORK_A_THREAD, 1), most_threads)
        tiles = ceil_div(layer.outputs, _TILE_OUTPUTS) * ceil_div(layer.pixels, _TILE_PIXELS) * deep
        shared = float(tiles * self.tile_cycles)
        if layer.weight_bits * layer.input_bits > 1:  # LCE has no kernel for these
            tiles, packs, shared = 0, False, layer.operations * self.clock / self.float_work.rate
        alone = self.cycles.layer + self.cycles.gather * layer.pixels * words
        if packs:
            alone += self.pack_cycles * layer.height * layer.width * pixel_words
        sharing = (self.cycles.thread + self.cycles.shared_tile * tiles / threads) * (threads - 1)
        cycles = alone + shared / threads + sharing
        return LayerTime(
            cycles / self.clock * SECOND,
            shared / cycles / self.cores,  # the vector kernel is what draws the power
            {"im2col_words": layer.pixels * words, "tiles": tiles, "threads": threads},
        )
