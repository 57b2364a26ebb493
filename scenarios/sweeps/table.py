"""A sweep's tidy table: one row a cell."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from foundation.units import SECOND
from scenarios.sweeps.cells import Cell
from sim.results.folder import Run, open_run

_FORMULA_START = r"^([=+\-@\t\r])"


def tidy_table(
    cells: Sequence[Cell], folder: Path, errors: Mapping[str, str], target_accuracy: float
) -> pl.DataFrame:
    """Numbers of the summaries keep their dotted names; a list of vehicles becomes its length."""
    figures = []
    for cell in cells:
        row = {"seed": cell.scenario.seed, "error": errors.get(cell.name), "folder": cell.name}
        if cell.name not in errors:
            run = open_run(folder / cell.name)
            row |= _derived(run, target_accuracy) | dict(_numbers(run.summary))
        figures.append(row)
    table = pl.from_dicts(figures, infer_schema_length=None, schema_overrides={"error": pl.String})
    varied = [_column(key, [cell.values[key] for cell in cells]) for key in cells[0].values]
    # A setting and a result can share a name, as a privacy budget and the ε that was spent do.
    measured = {key: f"{key}.measured" for key in cells[0].values}
    table = table.drop("seed") if "seed" in measured else table
    return pl.DataFrame([*varied, *table.rename(measured, strict=False)])


def for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    header = pl.Series(table.columns).str.replace(_FORMULA_START, "'$1")
    safe = table.with_columns(pl.col(pl.String).str.replace(_FORMULA_START, "'$1"))
    return safe.rename(dict(zip(table.columns, header, strict=True)))


def _column(key: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values))
    if kinds <= {int, float}:
        return pl.Series(key, values, pl.Float64 if float in kinds else pl.Int64)
    texts = (one if isinstance(one, str | Path) else json.dumps(one) for one in values)
    return pl.Series(key, map(str, texts), pl.String)


def _derived(run: Run, target_accuracy: float) -> dict[str, Any]:
    can = run.summary["can"]
    figures = {"wall_s": run.timing["wall_s"]}
    if can["windows"]:
        figures["false_alarms_per_10k"] = _ratio(10_000 * can["false_alarms"], can["clean_windows"])
        figures["detection_rate"] = _ratio(can["attacks_detected"], can["attacks"])
        delay_ns = run.table("can_attacks")["delay_ns"].mean()
        figures["detection_delay_ms"] = delay_ns / 1e6 if isinstance(delay_ns, float) else None
    v2x = run.summary["v2x"]
    if v2x["accuracy"] is not None:
        figures["flagged_rate"] = _ratio(v2x["liars_flagged"], v2x["liars"])
        figures["honest_flagged"] = len(v2x["honest_flagged"])
        figures["judged_rate"] = v2x["judged"] / v2x["received"]
    if "rounds" in run.tables:
        rounds = run.table("rounds")
        reached = rounds.filter(pl.col("accuracy") >= target_accuracy)["time_ns"]
        figures["time_to_accuracy_s"] = reached[0] / SECOND if len(reached) else None
        figures["participation"] = _ratio(rounds["updates"].sum(), rounds["invited"].sum())
    return figures


def _ratio(part: Any, whole: Any) -> float | None:
    return part / whole if whole else None


def _numbers(block: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        if isinstance(value, dict) and key != "groups":
            yield from _numbers(value, f"{prefix}{key}.")
        elif key.endswith("_senders") and isinstance(value, list):
            yield prefix + key, len(value)
        elif isinstance(value, int | float) and key != "format_version":
            yield prefix + key, value
