"""Runs a sweep into a folder, leaving out the cells that it already holds."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from foundation.errors import InputError
from foundation.files import clear_abandoned, locked, replacing
from foundation.report import Findings
from foundation.settings import locate
from scenarios import reports
from scenarios.loading import PluginFiles
from scenarios.schema import Scenario
from scenarios.sources import BUNDLED, SUFFIX
from scenarios.stored import stored_text
from scenarios.sweeps.cells import Cell, Values, identity_in, plan_cells
from scenarios.sweeps.report import sweep_report
from scenarios.sweeps.table import for_spreadsheets, tidy_table
from scenarios.sweeps.workers import run_here, run_on_ray
from sim.replay.report_page import write_report
from sim.results import folder as files
from twins.learning.executor import ExecutorKind, workers_here


@dataclass(frozen=True)
class Sweep:
    folder: Path
    table: pl.DataFrame
    """One row a cell: the varied keys, `seed`, `error`, `folder` and every figure."""
    report: Findings

    @property
    def page(self) -> Path:
        return self.folder / reports.PAGE


def sweep(
    scenario: Scenario | Path | str,
    vary: Values,
    out: Path | str | None = None,
    *,
    seeds: int = 1,
    overrides: Sequence[str] = (),
    target_accuracy: float = 0.9,
    executor: ExecutorKind = "ray",
    workers: int | None = None,
    ray_address: str | None = None,
    plugins: PluginFiles = (),
    force: bool = False,
    progress: Callable[[str], None] = lambda line: None,
) -> Sweep:
    """Run every combination of `vary`, such as {"vehicles.0.count": [10, 20]}, on each seed.

    Seeds count up from the scenario's. A cell that fails gets an `error`, and the rest go on.
    Only with `force` is a table replaced that has rows which this sweep would not make again.
    """
    at_once = max(1, workers_here(executor, workers, ray_address))
    cells = plan_cells(scenario, vary, seeds, overrides, plugins, at_once)
    for note in dict.fromkeys(note for cell in cells for note in cell.notes):
        progress(f"note: {note}")
    first = cells[0].scenario
    question = _Question(scenario, overrides, cells)
    folder = Path(out) if out else _default_folder(question, force)
    kept = folder / "cells"
    clear_abandoned(folder)
    if not (force or _takes_sweeps(folder)):
        raise InputError("already exists and is no sweep; choose another --out", folder)
    folder.mkdir(parents=True, exist_ok=True)

    with locked(folder):
        reports.claim(folder, force or question.extends(folder))
        kept.mkdir(exist_ok=True)
        cells = _as_kept(cells, kept)
        missing = [cell for cell in cells if not (kept / cell.name / files.SUMMARY).exists()]
        progress(f"{len(cells)} cells, of which {len(cells) - len(missing)} are already finished")
        on_ray = executor == "ray" and missing
        errors = {}
        outcomes = run_on_ray(missing, workers, ray_address) if on_ray else run_here(missing)
        with closing(outcomes):
            for done, (cell, outcome) in enumerate(outcomes, 1):
                if isinstance(outcome, str):
                    errors[cell.name] = outcome
                else:
                    _keep(cell, outcome, kept / cell.name)
                progress(f"[{done}/{len(missing)}] {cell.name}: {errors.get(cell.name, 'done')}")

        table = tidy_table(cells, kept, errors, target_accuracy)
        result = Sweep(folder, table, sweep_report(first, table, list(vary), target_accuracy))
        # The three take their names together, once all are written.
        with (
            replacing(folder / reports.TABLE) as parquet,
            replacing(folder / reports.CSV) as csv,
            replacing(result.page) as page,
        ):
            table.write_parquet(parquet)
            for_spreadsheets(table).write_csv(csv)
            write_report(result.report, page)
            finished = [cell for cell in cells if cell.name not in errors]
            reports.record(folder, replace(question, cells=finished).described(folder))
    return result


@dataclass(frozen=True)
class _Question:
    source: Scenario | Path | str
    overrides: Sequence[str]
    cells: Sequence[Cell]

    def described(self, folder: Path) -> dict[str, Any]:
        if isinstance(self.source, Scenario):
            source = [self.source.name]
        else:
            file = locate(str(self.source), "scenario", BUNDLED, SUFFIX)
            source = [file.stem] if file.parent == BUNDLED else reports.whereabouts(file, folder)
        return {
            "sweep": source,
            "set": sorted(self.overrides),
            "cells": {identity_in(cell.name): cell.point for cell in self.cells},
        }

    def extends(self, folder: Path) -> bool:
        """Whether each row of the folder's table comes again, as it is or brought up to date."""
        old, new = reports.recorded(folder), self.described(folder)
        if "sweep" not in old:
            return False
        same_command = reports.same_place(old["sweep"], new["sweep"]) and old["set"] == new["set"]
        same_points = set(old["cells"].values()) <= set(new["cells"].values())
        return (same_command and same_points) or old["cells"].keys() <= new["cells"].keys()


def _default_folder(question: _Question, force: bool) -> Path:
    """Of `runs/NAME-sweep`, `runs/NAME-sweep-2`…, the one that holds this sweep, or a free one."""
    stem = files.folder_name(f"{question.cells[0].scenario.name}-sweep")
    folder, numbers, last = Path("runs", stem), itertools.count(2), None
    while folder.exists():
        if _takes_sweeps(folder):
            if not reports.holds_report(folder) or question.extends(folder):
                return folder
            last = folder if force else None
        folder = Path("runs", f"{stem}-{next(numbers)}")
    return last or folder


def _takes_sweeps(folder: Path) -> bool:
    return not folder.is_dir() or (folder / "cells").is_dir() or not any(folder.iterdir())


def _as_kept(cells: Sequence[Cell], kept: Path) -> list[Cell]:
    """A cell that is there already keeps its folder, however its values are written now."""
    names = {identity_in(path.name): path.name for path in sorted(kept.glob("*/"))}
    return [replace(cell, name=names.get(identity_in(cell.name), cell.name)) for cell in cells]


def _keep(cell: Cell, contents: dict[str, bytes], folder: Path) -> None:
    # The worker's own scenario names the copies of the input files, which are gone.
    contents = contents | {files.SCENARIO: stored_text(cell.scenario, cell.inputs, folder).encode()}
    with files.writing_run(folder, force=True) as staging:
        for name, content in contents.items():
            (staging.files / name).write_bytes(content)
