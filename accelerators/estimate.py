"""A network on a device: the estimate, and what a twin's queue needs of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from accelerators.device import Cost, Device, Estimate
from accelerators.devices import read_device
from accelerators.finn.folding import Folding
from accelerators.finn.fpga import Fpga
from accelerators.finn.pipeline import Design
from accelerators.finn.search import DesignPoint, search
from accelerators.queue import Service, WindowCost
from accelerators.settings import AcceleratorSettings
from accelerators.shapes import Shapes
from foundation.errors import SettingError


@dataclass(frozen=True)
class Appraisal:
    """An estimate, with what it was made for and the choices made on the way."""

    device: Device
    settings: AcceleratorSettings
    estimate: Estimate
    folding: Folding | None = None
    front: Sequence[DesignPoint] = ()


def estimate(shapes: Shapes, settings: AcceleratorSettings, batch: int = 1) -> Estimate:
    return appraise(shapes, settings, batch).estimate


def appraise(
    shapes: Shapes, settings: AcceleratorSettings, batch: int = 1, searching: bool = False
) -> Appraisal:
    """A search takes the smallest design within `settings.latency`, or else the fastest."""
    device = read_device(settings, batch)
    if searching and (settings.folding or not isinstance(device, Fpga)):
        raise SettingError("a search chooses an FPGA's folding, so it needs an FPGA and no folding")
    if not isinstance(device, Fpga):
        return Appraisal(device, settings, device.estimate(shapes, settings, batch))
    if front := search(shapes, device) if searching else ():
        within = [one for one in front if device.latency_ns(one.latency) <= (settings.latency or 0)]
        design = Design(shapes, (within or front[:1])[-1].folding)
    else:
        design = device.design(shapes, settings)
    return Appraisal(device, settings, device.describe(design), design.folding, front)


def service(settings: AcceleratorSettings, shapes: Shapes) -> Service:
    appraisal = appraise(shapes, settings)
    device, found = appraisal.device, appraisal.estimate
    if (share := found.figures.get("share_of_device", 0)) > 1:
        raise SettingError(f"this folding takes {share:.0%} of {device.board}", "folding")
    return Service(_window_cost(found.coarse), _window_cost(found.fine), device.power.idle)


def _window_cost(cost: Cost) -> WindowCost:
    return WindowCost(round(cost.latency_ns), round(cost.interval_ns), cost.energy_j)
