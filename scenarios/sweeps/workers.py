"""Runs cells, here or on Ray. A cell's files travel with it, so no disk need be shared."""

import os
from collections.abc import Generator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from foundation.files import scratch_folder
from scenarios.engine.running import run
from scenarios.inputs import Parcel, relocated, unpack
from scenarios.loading import load_plan
from scenarios.sweeps.cells import Cell
from twins.learning.launcher import open_cluster

_CANCEL_TIMEOUT_S = 10

Outcome = dict[str, bytes] | str
"""A finished cell's files by name, or why it failed."""


def run_here(cells: Sequence[Cell]) -> Generator[tuple[Cell, Outcome], None, None]:
    for cell in cells:
        yield cell, _run_cell(cell, _pack(cell.inputs.all()))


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
                    running[remote.remote(cell, parcels(tuple(cell.inputs.all())))] = cell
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


def _run_cell_on_one_core(cell: Cell, parcel: Parcel) -> Outcome:
    # Read when Numba and Polars load, which is after this in a fresh worker.
    os.environ.update(NUMBA_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    return _run_cell(cell, parcel)


def _run_cell(cell: Cell, parcel: Parcel) -> Outcome:
    try:
        with scratch_folder() as scratch:
            moved = unpack(parcel, scratch)
            plugins = [Path(moved[str(plugin)]) for plugin in cell.inputs.plugins]
            plan = load_plan(relocated(cell.scenario, moved), plugins=plugins)
            result = run(plan, scratch / "run", executor="inline", replay=False)
            return {path.name: path.read_bytes() for path in result.folder.glob("[!.]*")}
    except Exception as error:
        return _describe(error)


def _pack(paths: Sequence[Path]) -> Parcel:
    return {path: path.read_bytes() for path in paths}


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
