"""`convert`: from any CAN log that can be read to one that can be written."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from commands.output import AsJson, Force, console, messages, print_json
from foundation.errors import InputError
from foundation.files import replacing

_MOST_ROWS_PRINTED = 100


def convert(
    log: Annotated[Path, typer.Argument(help="A CAN log; its format is recognised.")],
    out: Annotated[
        Path,
        typer.Argument(help="Ends in .log (candump), .asc, .blf, .csv (Car-Hacking) or .parquet."),
    ],
    format: Annotated[
        str | None,
        typer.Option(
            help="candump, asc, blf, car-hacking or parquet, if OUT's ending does not say."
        ),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="A labels CSV or ROAD's metadata, if not beside the log.")
    ] = None,
    attack_kind: Annotated[
        str | None, typer.Option(help="The kind of the frames that the log marks as injected.")
    ] = None,
    bus: Annotated[
        int | None, typer.Option(min=0, max=255, help="Keep only this bus, counted from 0.")
    ] = None,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Report damaged rows and go on without them.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Convert a CAN log to another format, with its labels."""
    from sim.can.logs.read import Log
    from sim.can.logs.side_file import attacks_file_of, find_attacks_file
    from sim.can.logs.write import write_log

    damaged = 0

    def report(error: InputError) -> None:
        nonlocal damaged
        damaged += 1
        if damaged <= _MOST_ROWS_PRINTED:
            messages.print(f"skipped {error}")

    if out.exists() and log.exists() and out.samefile(log):
        raise InputError("is the log being read; choose another name", out)
    source = Log(log, labels, attack_kind, report if skip_damaged else None)
    chunks = source if bus is None else source.of_bus(bus)
    with ExitStack() as stack:
        # Copied first: a log and its gzipped copy may share this file, and writing clears it.
        if attacks := find_attacks_file(log):
            stack.enter_context(replacing(attacks_file_of(out))).write_bytes(attacks.read_bytes())
        written = write_log(out, chunks, format, force)
    notes = source.notes + [f"damaged rows left out: {damaged}"] * bool(damaged)
    files = [str(file) for file in written.files]
    if attacks is not None:
        files.append(str(attacks_file_of(out)))
    if as_json:
        print_json(
            {
                "read_as": source.format.name,
                "frames": written.frames,
                "damaged_rows": damaged,
                "files": files,
                "notes": notes,
            }
        )
        return
    console.print(
        f"Read {source.format.title}; wrote {written.frames:,} frames to {', '.join(files)}"
    )
    for note in notes:
        console.print(f"Note: {note}")
