import csv

import numpy as np
import polars as pl
import pytest
from scipy import stats

from foundation.errors import InputError
from scenarios import load, open_run, run, sweep
from scenarios.sweeps import workers
from scenarios.sweeps.cells import parse_vary
from scenarios.sweeps.report import mean_and_margin

QUICK = "duration: 5 s\nvehicles: [{name: car, count: 2, can: null}]\n"
COUNTS = {"vehicles.car.count": [2, 3]}


@pytest.fixture
def quick(tmp_path):
    (tmp_path / "quick.yaml").write_text(QUICK)
    return tmp_path / "quick.yaml"


@pytest.fixture
def started(monkeypatch):
    """The fleet sizes that were run. One of 13 vehicles fails."""
    sizes = []

    def watched(plan, *arguments, **options):
        sizes.append(len(plan.names))
        if sizes[-1] == 13:
            raise RuntimeError("unlucky")
        return run(plan, *arguments, **options)

    monkeypatch.setattr(workers, "run", watched)
    return sizes


def test_a_cell_is_the_run_that_its_settings_give(quick, tmp_path):
    table = sweep(quick, COUNTS, tmp_path / "sweep", seeds=2, executor="inline").table
    assert table.select("vehicles.car.count", "seed", "v2x.sent").rows() == [
        (2, 0, 10),
        (2, 1, 10),
        (3, 0, 15),
        (3, 1, 15),
    ]
    alone = run(load(quick, ["vehicles.0.count=3", "seed=1"]), tmp_path / "alone", replay=False)
    assert open_run(tmp_path / "sweep" / "cells" / table["folder"][-1]).summary == alone.summary


def test_only_missing_failed_and_changed_cells_are_run_again(quick, tmp_path, started):
    def go(counts):
        return sweep(quick, {"vehicles.0.count": counts}, tmp_path / "sweep", executor="inline")

    first = go([2, 13, 3])
    assert first.table["error"].to_list() == [None, "RuntimeError: unlucky", None]
    assert "unlucky" in first.page.read_text()
    go([2, 13, 3, 4])
    quick.write_text(QUICK.replace("5 s", "6 s"))
    go([2, 3, 4])
    assert started == [2, 13, 3, 13, 4, 2, 3, 4]


def test_a_wrong_value_stops_the_sweep_before_any_cell(quick, tmp_path, started):
    with pytest.raises(InputError, match=r"--vary vehicles\.0\.count=0"):
        sweep(quick, {"vehicles.0.count": [2, 0]}, tmp_path / "sweep", executor="inline")
    with pytest.raises(InputError, match="is no sweep"):
        sweep(quick, COUNTS, tmp_path, executor="inline")
    assert started == []


def test_values_may_come_from_numpy(quick, tmp_path):
    vary = {"vehicles.0.count": np.arange(2, 3), "beacons.held_out": np.linspace(0.1, 0.2, 2)}
    table = sweep(quick, vary, tmp_path / "sweep", executor="inline").table
    assert table.select(*vary).rows() == [(2, 0.1), (2, 0.2)]


def test_a_sweep_says_once_what_its_cells_assumed(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "run", None)  # Every cell fails at once.
    learning, said = ["learning={rounds: 1, round_every: 2 s}"], []
    options = {"overrides": learning, "seeds": 2, "executor": "inline", "progress": said.append}
    sweep(quick, {"learning.clients": [2, 50]}, tmp_path / "sweep", **options)
    assert said.count("note: learning.clients is 50, but the fleet has 2 vehicles") == 1


def test_names_stay_text_in_the_csv(quick, tmp_path):
    sweep(quick, {"name": ["=1+1", "@x"]}, tmp_path / "sweep", executor="inline")
    with (tmp_path / "sweep" / "table.csv").open() as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", "'@x"]


def test_values_are_yaml():
    parsed = parse_vary(["a.b=1,2.5", "wait=30 s, 1 min", "c={x: 1, y: 2},null"])
    assert parsed == {"a.b": [1, 2.5], "wait": ["30 s", "1 min"], "c": [{"x": 1, "y": 2}, None]}


def test_bands_are_students_interval():
    values = [0.91, 0.95, 0.88, 0.93]
    table = pl.DataFrame({"key": [1, 1, 1, 1, 2], "figure": [*values, 0.5]})
    several, single = mean_and_margin(table, ["key"], pl.col("figure")).rows(named=True)
    interval = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert several["mean"] + several["margin"] == pytest.approx(interval.high)
    assert single["margin"] is None
