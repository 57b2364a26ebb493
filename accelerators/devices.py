"""The table of platforms, and reading a device file."""

from pathlib import Path

from accelerators.btc import Gpu
from accelerators.device import Device
from accelerators.finn.fpga import Fpga
from accelerators.lce import Cpu
from accelerators.settings import DEVICES, AcceleratorSettings
from foundation.documents import Document
from foundation.errors import SettingError, unknown
from foundation.settings import locate

PLATFORMS: dict[str, type[Device]] = {"fpga": Fpga, "cpu": Cpu, "gpu": Gpu}
_ROUNDING = 1e-3


def read_device(settings: AcceleratorSettings, batch: int = 1) -> Device:
    """The device that `settings` name, once they are known to suit it."""
    device = read_device_file(locate(settings.device, "device", DEVICES, ".yaml"))
    device.check(settings, batch)
    return device


def read_device_file(path: Path) -> Device:
    document = Document.read(path)
    platform = str(document.data.get("platform", ""))
    with document.locating():
        if platform not in PLATFORMS:
            raise SettingError(unknown("platform", platform, PLATFORMS), "platform")
    device = document.validate(PLATFORMS[platform])
    return device if "tuned" in document.data else _with_tuned(device)


def _with_tuned(device: Device) -> Device:
    """An older file does not say so, but errors that equal the bundled board's are as tuned."""
    if not (isinstance(device, Fpga) and device.held_out):
        return device
    bundled = read_device_file(DEVICES / "fpga.yaml")
    same = (
        group
        for group in bundled.tuned
        if group in device.held_out
        and abs(device.held_out[group].mean - bundled.held_out[group].mean) < _ROUNDING
        and abs(device.held_out[group].worst - bundled.held_out[group].worst) < _ROUNDING
    )
    return device.model_copy(update={"tuned": tuple(same)})
