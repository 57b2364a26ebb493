"""`reproduce`: a paper's tables and figures beside ours."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from commands.output import AsJson, Force, messages, print_json, print_report
from foundation.errors import InputError, unknown
from scenarios.study_table import STUDIES


def reproduce(
    study: Annotated[str, typer.Argument(help=f"One of: {', '.join(STUDIES)}.")],
    scale: Annotated[
        Literal["quick", "full"], typer.Option(help="`full` follows the paper's schedule.")
    ] = "quick",
    data: Annotated[
        Path | None, typer.Option(exists=True, help="The real data set. Left out, it is simulated.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Where the report and finished work go. Run again to resume."),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make a paper's tables and figures again, beside the published ones."""
    if study not in STUDIES:
        raise InputError(unknown("study", study, STUDIES))
    from foundation.interrupts import uninterrupted
    from scenarios import reports
    from sim.replay.report_page import write_report

    folder = out or Path("runs", "-".join([study, scale, *([data.stem] if data else [])]))
    source = reports.whereabouts(data, folder) if data else []
    earlier = reports.recorded(folder)
    again = earlier.get("study") == [study, scale] and reports.same_place(earlier["data"], source)
    reports.claim(folder, force or again)
    folder.mkdir(parents=True, exist_ok=True)
    report = import_module(STUDIES[study]).study(scale, data, folder, messages.print)
    page = folder / reports.PAGE
    with uninterrupted():
        write_report(report, page)
        reports.record(folder, {"study": [study, scale], "data": source})
    if as_json:
        print_json(report.figures)
    else:
        print_report(report)
    messages.print(f"Report: {page}")
