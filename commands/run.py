"""`run`: simulate a scenario."""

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
    progress_bar,
)


def run(
    scenario: ScenarioName,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. Left out, a new one under runs/.")
    ] = None,
    overrides: Overrides = None,
    executor: ExecutorKind = "ray",
    workers: Workers = None,
    ray_address: RayAddress = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish an interrupted run, reusing its training.")
    ] = False,
    plugins: Plugins = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a scenario, and write its tables, summary and replay."""
    from scenarios.engine import running
    from scenarios.loading import load_plan

    plan = load_plan(scenario, overrides or (), plugins or ())
    for note in plan.notes:
        messages.print(f"note: {note}")
    with progress_bar(plan.scenario.name, plan.scenario.duration) as on_tick:
        result = running.run(
            plan,
            out,
            executor=executor,
            workers=workers,
            ray_address=ray_address,
            resume=resume,
            force=force,
            on_tick=on_tick,
        )
    if as_json:
        print_json(result.summary)
    else:
        from commands.run_output import print_run

        print_run(result)
