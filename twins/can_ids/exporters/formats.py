"""The table of model formats, and writing one into a folder."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from accelerators.settings import AcceleratorSettings
from foundation.errors import InputError
from foundation.files import refuse_overwrite, replacing
from twins.can_ids.exporters import lce, qonnx
from twins.can_ids.model import CanModel, load_model

EXPORTERS: dict[str, Callable[[CanModel, AcceleratorSettings], dict[str, bytes]]] = {
    "qonnx": qonnx.files,
    "lce": lce.files,
}


def export_model(
    model: str | Path,
    format: str,
    out: Path | None = None,
    force: bool = False,
    settings: AcceleratorSettings | None = None,
) -> list[Path]:
    """Write the format's files into the folder `out`. `settings` choose an FPGA's folding."""
    folder = out or Path(f"{Path(model).stem}-{format}")
    if folder.is_file() or folder.suffix in (".onnx", ".tflite"):
        raise InputError("names a file, but a model is exported as a folder of files", folder)
    files = EXPORTERS[format](load_model(model), settings or AcceleratorSettings())
    for name in files:
        refuse_overwrite(folder / name, force)
    with ExitStack() as all_or_none:
        for name, content in files.items():
            all_or_none.enter_context(replacing(folder / name)).write_bytes(content)
    return [folder / name for name in files]
