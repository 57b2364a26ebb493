"""Runs cells, here or on Ray. A cell's files travel with it, so no disk need be shared."""

import os
from collections.abc import Generator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from foundation.files import scratch_folder
from foundation.plugins import load_plugins
from scenarios.engine.running import run
from scenarios.inputs import Parcel, unpack, with_paths
from scenarios.loading import load_plan
from scenarios.schema import Scenario
from scenarios.sweeps.cells import Cell
from twins.learning.launcher import open_cluster

_CANCEL_TIMEOUT_S = 10

Outcome = dict[str, bytes] | str
"""A finished cell's files by name, or why it failed."""


def run_here(cells: Sequence[Cell]) -> Generator[tuple[Cell, Outcome], None, None]:
    for cell in cells:
        yield cell, _run_cell(*_as_data(cell), parcel={})


def run_on_ray(
    cells: Sequence[Cell], workers: int | None, address: str | None
) -> Generator[tuple[Cell, Outcome], None, None]:
    """Yields cells as they finish. Ray runs a cell again if its worker or node is lost."""
    with open_cluster(workers, address) as cluster:
        cluster.connect()
        import ray

        remote: Any = ray.remote(num_cpus=1, max_retries=3)(_run_cell_on_one_core)
        parcels = cache(lambda paths: ray.put(_pack(paths)))
        waiting = sorted(cells, key=lambda cell: cell.work)
        running: dict[Any, Cell] = {}
        try:
            while waiting or running:
                while waiting and len(running) < cluster.workers:
                    cell = waiting.pop()
                    parcel = parcels(tuple(cell.inputs.all()))
                    running[remote.remote(*_as_data(cell), parcel)] = cell
                for task in ray.wait(list(running), timeout=1)[0]:
                    try:
                        outcome = ray.get(task)
                    except ray.exceptions.RayError as error:
                        outcome = _describe(error)
                    yield running.pop(task), outcome
        finally:
            if address and running:
                # Leaving the user's cluster would kill the cells before they clear their files.
                for task in running:
                    ray.cancel(task)
                ray.wait(list(running), num_returns=len(running), timeout=_CANCEL_TIMEOUT_S)


def _as_data(cell: Cell) -> tuple[dict[str, Any], Sequence[Path]]:
    """Its settings and plug-ins. A worker has no plug-in's classes until it has run the file."""
    return cell.scenario.model_dump(mode="json", by_alias=True), cell.inputs.plugins


def _run_cell_on_one_core(
    settings: dict[str, Any], plugins: Sequence[Path], parcel: Parcel
) -> Outcome:
    # Read when Numba and Polars load, which is after this in a fresh worker.
    os.environ.update(NUMBA_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    return _run_cell(settings, plugins, parcel)


def _run_cell(settings: dict[str, Any], plugins: Sequence[Path], parcel: Parcel) -> Outcome:
    """A file that is not in the parcel is read where it lies."""
    moved: dict[str, str] = {}
    try:
        with scratch_folder() as scratch:
            moved = unpack(parcel, scratch)
            load_plugins(plugins := with_paths(plugins, moved))
            scenario = Scenario.model_validate(with_paths(settings, moved))
            plan = load_plan(scenario, plugins=plugins)
            result = run(plan, scratch / "run", executor="inline", replay=False)
            return {path.name: path.read_bytes() for path in result.folder.glob("[!.]*")}
    except Exception as error:
        described = _describe(error)
        for original, copy in moved.items():
            described = described.replace(copy, original)
        return described


def _pack(paths: Sequence[Path]) -> Parcel:
    return {path: path.read_bytes() for path in paths}


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
