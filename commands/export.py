"""`export`: a run's data, or a CAN model, in the field's formats."""

from pathlib import Path
from typing import Annotated

import typer

from commands.output import AsJson, Force, console, print_json
from foundation.errors import InputError, unknown

_MOST_FILES_LISTED = 6


def export(
    source: Annotated[
        str, typer.Argument(metavar="RUN|MODEL", help="A run folder or a CAN model.")
    ],
    format: Annotated[
        str,
        typer.Option(
            help="For a run: candump, asc, blf, car-hacking, parquet, veremi-csv or veremi-json. "
            "For a model: qonnx or lce."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(help="A folder; for a run, also a file of the format.")
    ] = None,
    vehicle: Annotated[
        list[str] | None, typer.Option(help="Only this vehicle's or group's frames; repeatable.")
    ] = None,
    bus: Annotated[
        int | None, typer.Option(min=0, max=255, help="Only this bus, counted from 0.")
    ] = None,
    accelerator: Annotated[
        str | None, typer.Option(help="For qonnx: the FPGA, as a name or a device file.")
    ] = None,
    folding: Annotated[str | None, typer.Option(help="For qonnx: a folding file.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a run's CAN logs or VeReMi data set, or a model for FINN or LCE."""
    from sim.results.export import RUN_FORMATS, export_run
    from sim.results.folder import SUMMARY, open_run, reading_tables
    from twins.can_ids.exporters.formats import MODEL_FORMATS, export_model

    format = format.lower()
    if (accelerator or folding) and format != "qonnx":
        raise InputError("--accelerator and --folding apply only to --format qonnx")
    if format in MODEL_FORMATS:
        from accelerators.settings import from_options

        if Path(source, SUMMARY).is_file():
            raise InputError(f"is a run, but {format} takes a CAN model", source)
        if vehicle or bus is not None:
            raise InputError("--vehicle and --bus apply to runs, not models")
        settings = from_options(device=accelerator, folding=folding)
        files = export_model(source, format, out, force, settings)
        figures, what, notes = {}, "the model", []
    elif format in RUN_FORMATS:
        if Path(source).suffix in (".yaml", ".yml") and Path(source).is_file():
            raise InputError("is a scenario; `run` it, and export the run's folder", source)
        with reading_tables(run := open_run(source)):
            exported = export_run(run, format, out, vehicle or (), bus, force)
        files, notes = exported.files, list(exported.notes)
        figures, what = {exported.unit: exported.count}, f"{exported.count:,} {exported.unit}"
    else:
        raise InputError(unknown("format", format, [*RUN_FORMATS, *MODEL_FORMATS]))

    if as_json:
        print_json({**figures, "files": list(map(str, files)), "notes": notes})
        return
    if len(files) > _MOST_FILES_LISTED:
        console.print(f"Wrote {what} to {len(files):,} files in {files[0].parent}")
    else:
        console.print(f"Wrote {what} to {', '.join(map(str, files))}")
    for note in notes:
        console.print(f"Note: {note}")
