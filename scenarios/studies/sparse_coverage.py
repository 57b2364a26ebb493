"""Time to 90% accuracy for synchronous, RSU-level and asynchronous rounds, with few units."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import plotly.graph_objects as go
import polars as pl

from foundation.errors import InputError
from foundation.report import Findings, Section
from foundation.units import SECOND
from scenarios.engine.running import run
from scenarios.loading import load_plan
from sim.results.folder import SUMMARY, Run, open_run

_TARGET = 0.9
_SEEDS = {"quick": 3, "full": 10}
_SCHEDULES = {
    "synchronous": [],
    "RSU-level": ["learning.schedule=rsu"],
    # A round is here only a full buffer, and 120 give as many updates as the units' rounds.
    "asynchronous": ["learning.schedule=async", "learning.rounds=120"],
}


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    if data is not None:
        raise InputError("this study simulates its fleet, so it takes no --data")
    figure, results, rows = go.Figure(), {}, []
    for name, overrides in _SCHEDULES.items():
        runs = []
        for seed in range(1, _SEEDS[scale] + 1):
            progress(f"{name}, seed {seed}")
            runs.append(_run([*overrides, f"seed={seed}"], folder / f"{name}-{seed}"))
        rounds = runs[0].table("rounds")
        figure.add_scatter(
            x=rounds["time_ns"] / SECOND, y=rounds["accuracy"], name=name, line_shape="hv"
        )
        results[name] = result = _figures(runs)
        times = ", ".join("never" if at is None else f"{at:.0f}" for at in result["time_to_90_s"])
        costs = f"{result['updates']:.0f}", f"{result['airtime_s']:.0f}"
        rows.append([name, times, f"{result['accuracy']:.2%}", *costs])
    figure.add_hline(_TARGET, line_dash="dot").update_xaxes(title="simulated seconds")
    figure.update_yaxes(title="balanced accuracy, seed 1", tickformat=".0%")
    note = (
        "The bundled scenario sparse-coverage, simulated; its units cover "
        f"{runs[0].summary['rsus']['road_coverage']:.0%} of the roads. Balanced accuracy on "
        "held-out senders. Times are by seed, and the other columns are means."
    )
    header = ["Rounds", "Seconds to 90%", "Final accuracy", "Updates", "Airtime (s)"]
    section = Section("Time to accuracy", note, header, rows, figure)
    return Findings("Learning under sparse coverage", [section], {"schedules": results})


def _run(overrides: list[str], out: Path) -> Run:
    if (out / SUMMARY).exists():
        return open_run(out)
    plan = load_plan("sparse-coverage", overrides)
    return run(plan, out, executor="inline", force=True, replay=False)


def _figures(runs: list[Run]) -> dict[str, Any]:
    reached = [
        each.table("rounds").filter(pl.col("accuracy") >= _TARGET)["time_ns"] for each in runs
    ]
    return {
        "time_to_90_s": [times[0] / SECOND if len(times) else None for times in reached],
        "accuracy": fmean(each.summary["learning"]["accuracy"] or 0 for each in runs),
        "updates": fmean(each.summary["learning"]["updates"] for each in runs),
        "airtime_s": fmean(each.summary["transfers"]["airtime_s"] for each in runs),
    }
