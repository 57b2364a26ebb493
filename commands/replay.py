"""`replay`: the interactive page of one run, or of two side by side."""

from pathlib import Path
from typing import Annotated

import typer

from commands.output import Force, console
from foundation.files import refuse_overwrite


def replay(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    other: Annotated[Path | None, typer.Argument(help="A second run, to compare.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The page. Left out, it goes into the first run's folder.")
    ] = None,
    show: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
    force: Force = False,
) -> None:
    """Draw a run's replay, or two runs on one clock, as one offline HTML file."""
    import webbrowser

    from sim.replay.page import write_replay
    from sim.results.folder import open_run, reading_tables

    runs = [open_run(folder) for folder in (run, other) if folder is not None]
    if out is not None:
        refuse_overwrite(out, force)
    elif other is not None:
        out = run / f"against-{other.resolve().name}.html"
    else:
        out = runs[0].replay
    with reading_tables(*runs):
        write_replay(runs, out)
    console.print(f"Replay: {out}")
    if show:
        webbrowser.open(out.resolve().as_uri())
