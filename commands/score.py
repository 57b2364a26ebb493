"""`score`: any detector's verdicts on a CAN log, beside ours."""

from pathlib import Path
from typing import Annotated

import typer

from commands.detection_output import (
    AttackKind,
    Bus,
    Labels,
    Normal,
    Shift,
    print_notes,
    print_scores,
)
from commands.output import AsJson, Plugins, console, print_json, use_plugins
from twins.detection import WINDOW


def score(
    log: Annotated[Path, typer.Argument(help="A labelled CAN log, such as `export` writes.")],
    verdicts: Annotated[
        list[Path],
        typer.Argument(help="CSV files of first_frame,last_frame,verdict, or of frame,verdict."),
    ],
    model: Annotated[
        str, typer.Option(help="The model, or a plug-in's detector, to compare with.")
    ] = "sedan",
    shift: Shift = WINDOW,
    labels: Labels = None,
    attack_kind: AttackKind = None,
    bus: Bus = None,
    normal: Normal = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Score your own CAN detector's verdicts on the same attacks as ours."""
    from twins.scoring.logs.evaluation import score_log
    from twins.scoring.logs.watched import LogSource

    use_plugins(plugins)
    source = LogSource(log, labels, attack_kind, bus)
    figures = score_log(source, verdicts, model, shift, normal or ())
    if as_json:
        print_json(figures)
        return
    console.print(f"Read {figures['frames']:,} frames as {figures['read_as']}")
    print_scores(figures["detectors"])
    print_notes(figures["notes"])
