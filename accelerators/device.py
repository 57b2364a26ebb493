"""What every kind of device has, and what it says about a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field

from accelerators.settings import AcceleratorSettings
from accelerators.shapes import Shapes
from foundation.errors import SettingError
from foundation.settings import Settings
from foundation.units import SECOND, Duration, Frequency, Power

Constant = Annotated[float, Field(ge=0)]
"""Fitted by `calibrate`, which relies on each prediction being linear in its constants."""
Clock = Annotated[Frequency, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]


class Cost(NamedTuple):
    """Of one image."""

    latency_ns: float
    interval_ns: float
    chip_w: float
    board_w: float

    @property
    def energy_j(self) -> float:
        return self.board_w * self.interval_ns / SECOND


class Step(NamedTuple):
    """A bar of the timeline: a layer, or a block of one."""

    layer: str
    part: str
    start_ns: float
    end_ns: float
    figures: Mapping[str, int | str]


@dataclass(frozen=True)
class Estimate:
    coarse: Cost
    """A clean verdict."""
    fine: Cost
    """An alarm, with its class."""
    steps: tuple[Step, ...]
    figures: Mapping[str, float] = field(default_factory=dict)
    """What else the platform knows of the whole design, such as `luts`."""


class PowerSettings(Settings):
    rest_of_board: Power
    """What the plug supplies beyond the chip."""
    idle: Power
    """The whole board, between inferences."""
    base_w: Constant
    """The chip's power while it infers, apart from `load_w`."""
    load_w: Constant
    """Added in proportion to the share of the cores, warps or LUTs in use."""


class FloatSettings(Settings):
    rate: Clock
    """Multiply-accumulates a second that small float networks sustain."""
    call: Duration
    """To start one pass over a batch."""
    power: Power
    """Added to the idle board meanwhile."""


class Error(Settings):
    mean: Constant
    worst: Constant


class Device(Settings, ABC):
    """A board, as its file describes it. Each platform adds its hardware and its model."""

    options: ClassVar[tuple[str, ...]]
    """The accelerator settings that mean something here."""
    fitted: ClassVar[Mapping[str, tuple[str, ...]]]
    """For each measured quantity, the block and then the keys of the constants that set it."""

    platform: str
    """`fpga`, `cpu` or `gpu`."""
    board: str
    """Its name in reports."""
    power: PowerSettings
    float_work: FloatSettings
    held_out: dict[str, Error] = Field(default_factory=dict)
    """The relative errors to expect, as `calibrate` found them."""
    tuned: tuple[str, ...] = ()
    """Those of `held_out` that predict nothing, as the foldings were chosen to match them."""

    @abstractmethod
    def estimate(self, shapes: Shapes, settings: AcceleratorSettings, batch: int = 1) -> Estimate:
        """Costs are for one image of a batch; its latency is the whole batch's."""

    def check(self, settings: AcceleratorSettings, batch: int = 1) -> None:
        """Refuse settings that this device would ignore or cannot meet."""
        given = {key: getattr(settings, key) for key in ("folding", "latency", "threads", "mode")}
        for key, value in (given | {"batch": batch if batch > 1 else None}).items():
            if value is not None and key not in self.options:
                raise SettingError(f"{key} does not apply to {self.board} ({self.platform})", key)

    def disturbed(self, settings: AcceleratorSettings) -> bool:
        """Whether something outside the model would decide a measurement."""
        return False

    def _cost(self, latency_ns: float, interval_ns: float, load: float, scale: float = 1) -> Cost:
        chip_w = scale * (self.power.base_w + self.power.load_w * load)
        return Cost(latency_ns, interval_ns, chip_w, chip_w + self.power.rest_of_board)


def ceil_div(amount: int, size: int) -> int:
    return -(-amount // size)
