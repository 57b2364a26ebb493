"""The table of model formats, and writing one into a folder."""

from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from accelerators.settings import AcceleratorSettings
from foundation.errors import InputError
from foundation.files import refuse_overwrite, replacing
from twins.can_ids.model import load_model

MODEL_FORMATS = {"qonnx": ("onnx",), "lce": ("flatbuffers", "tflite")}
"""Each is the module of that name in this package, and needs these of the `export` extra."""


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
    if missing := [library for library in MODEL_FORMATS[format] if find_spec(library) is None]:
        needs = " and ".join(missing)
        raise InputError(f"--format {format} needs {needs}: pip install 'fleet-twin[export]'")
    exporter = import_module(f"{__package__}.{format}")
    files: dict[str, bytes] = exporter.files(load_model(model), settings or AcceleratorSettings())
    for name in files:
        refuse_overwrite(folder / name, force)
    with ExitStack() as all_or_none:
        for name, content in files.items():
            all_or_none.enter_context(replacing(folder / name)).write_bytes(content)
    return [folder / name for name in files]
