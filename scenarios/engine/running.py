"""Runs a scenario into a run folder."""

import platform
import time
from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from foundation.units import SECOND
from scenarios.inputs import fingerprint
from scenarios.loading import PluginFiles, load_plan
from scenarios.memory import refuse_if_too_large
from scenarios.plan import Plan
from scenarios.schema import Scenario
from scenarios.stored import stored_text
from sim.results import folder as files
from sim.results.folder import Run
from twins.learning.executor import ExecutorKind, open_executor, workers_here
from twins.learning.store import JobStore


def run(
    scenario: Scenario | Plan | Path | str,
    out: Path | str | None = None,
    *,
    executor: ExecutorKind = "ray",
    workers: int | None = None,
    ray_address: str | None = None,
    plugins: PluginFiles = (),
    resume: bool = False,
    force: bool = False,
    replay: bool = True,
    on_tick: Callable[[int], None] = lambda time_ns: None,
) -> Run:
    """Simulate a scenario and return its run folder, by default a new one under `runs/`.

    The executor, the workers and resuming change how long it takes, never the result.
    `plugins` are Python files, as for `--plugin`.
    """
    started = time.perf_counter()
    plan = scenario if isinstance(scenario, Plan) else load_plan(scenario, plugins=plugins)
    settings = plan.scenario
    folder = files.default_folder(settings.name, force or resume) if out is None else Path(out)
    identity = fingerprint(settings, plan.inputs)
    if resume and _is_finished(folder, identity):
        files.tidy(folder)
        finished = files.open_run(folder)
        if replay and not finished.replay.exists():
            _draw(finished)
        return finished
    files.refuse_to_replace(plan.inputs.named, folder)
    refuse_if_too_large(settings, plan.cars, actors=workers_here(executor, workers, ray_address))

    def add_replay() -> None:
        # The results are safe by now, whatever becomes of the page.
        if replay:
            _draw(Run(folder))
            wall_s = time.perf_counter() - started
            files.write_json(folder / files.TIMING, timing | {"wall_s": wall_s})

    with files.writing_run(folder, force, resume, then=add_replay) as staging:
        store = JobStore(staging.work, identity)
        trainers = open_executor(executor, workers, ray_address, store)
        with trainers if settings.learning else nullcontext() as pool:
            # Ray is starting in the background while these load.
            from scenarios.engine.world import World
            from sim.recorder import Recorder

            with Recorder(staging.files) as recorder:
                world = World(plan, recorder, pool)
                built = time.perf_counter()
                layers = world.run(on_tick)
            simulated = time.perf_counter()
        stored = stored_text(settings, plan.inputs, folder)
        (staging.files / files.SCENARIO).write_text(stored, encoding="utf-8")
        files.write_json(staging.files / files.SUMMARY, _heading(plan) | layers)
        timing = {
            "wall_s": time.perf_counter() - started,
            "build_s": built - started,
            "simulation_s": simulated - built,
            "executor": executor if settings.learning else None,
            "workers": workers,
            "jobs_reused": store.reused,
            "fingerprint": identity,
            **_platform(settings),
            "trainer": world.trainer,
        }
        files.write_json(staging.files / files.TIMING, timing)
    return Run(folder)


def _draw(result: Run) -> None:
    from sim.replay.page import write_replay

    write_replay([result], result.replay)


def _is_finished(folder: Path, identity: str) -> bool:
    return (folder / files.SUMMARY).exists() and Run(folder).timing["fingerprint"] == identity


def _heading(plan: Plan) -> dict[str, Any]:
    return {
        "format_version": files.FORMAT_VERSION,
        "name": plan.scenario.name,
        "description": plan.scenario.description,
        "seed": plan.scenario.seed,
        "simulated_s": plan.scenario.duration / SECOND,
        "vehicles": len(plan.names),
        "notes": plan.notes,
    }


def _platform(scenario: Scenario) -> dict[str, Any]:
    """What must be equal for two runs to be bit-identical."""
    from llvmlite.binding import get_host_cpu_name

    learning = scenario.learning
    return {
        "machine": f"{platform.system()} {platform.machine()} {get_host_cpu_name()}",
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in ("numpy", "numba", "torch", "flwr")},
        "precision": learning and learning.precision,
    }
