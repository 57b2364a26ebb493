"""`sweep`: many runs, one table, one report."""

from pathlib import Path
from typing import Annotated

import typer

from commands.output import (
    AsJson,
    ExecutorKind,
    Force,
    Overrides,
    Plugins,
    RayAddress,
    ScenarioName,
    Workers,
    messages,
    print_json,
    print_report,
)


def sweep(
    scenario: ScenarioName,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="A setting and its values. Several multiply."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each combination.")] = 1,
    out: Annotated[
        Path | None, typer.Option(help="The sweep's folder. Cells that it holds are not run again.")
    ] = None,
    overrides: Overrides = None,
    target_accuracy: Annotated[
        float, typer.Option(min=0, max=1, help="The accuracy whose time is reported.")
    ] = 0.9,
    executor: ExecutorKind = "ray",
    workers: Workers = None,
    ray_address: RayAddress = None,
    plugins: Plugins = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a scenario over values and seeds, in parallel. Exits with 1 if a cell failed."""
    from scenarios.sweeps import sweep as sweeping
    from scenarios.sweeps.cells import parse_vary

    result = sweeping.sweep(
        scenario,
        parse_vary(vary or ()),
        out,
        seeds=seeds,
        overrides=overrides or (),
        target_accuracy=target_accuracy,
        executor=executor,
        workers=workers,
        ray_address=ray_address,
        plugins=plugins or (),
        force=force,
        progress=messages.print,
    )
    if as_json:
        print_json(result.report.figures)
    else:
        print_report(result.report)
    messages.print(f"Table:  {result.folder / 'table.csv'}\nReport: {result.page}")
    if result.table["error"].count():
        raise typer.Exit(1)
