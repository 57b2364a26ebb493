"""The studies of learning in a fleet, each run for real on a few small, simulated clients."""

import json
import math
from functools import partial
from importlib import import_module

import pytest

from foundation.errors import InputError
from foundation.units import SECOND
from scenarios.studies import client_count, fleet_trials, privacy, sparse_coverage
from scenarios.study_table import STUDIES
from sim.results.folder import open_run

SMALL_TOWN = ["vehicles.0.count=40", "roads.grid.columns=4", "roads.grid.rows=4"]


@pytest.fixture(autouse=True)
def few_senders(monkeypatch):
    monkeypatch.setattr(fleet_trials, "_SENDERS", 180)
    monkeypatch.setattr(fleet_trials, "SEEDS", (1, 2))
    # Three of 15 clients poison, and that is just enough clients for Bulyan.
    schedule = {"clients": 15, "senders_per_class": 1, "rounds": 5, "learning_rate": 0.02}
    monkeypatch.setitem(fleet_trials.SCHEDULES, "quick", schedule)


def figures_of(name, folder, data=None):
    """What `reproduce NAME --json` would print."""
    report = import_module(STUDIES[name]).study("quick", data, folder, lambda line: None)
    assert all(len(row) == len(part.header) for part in report.sections for row in part.rows)
    return json.loads(json.dumps(report.figures, allow_nan=False))


def test_compression_saves_what_its_code_says_and_costs_accuracy_only_when_harsh(
    tmp_path, monkeypatch
):
    figures = figures_of("compression", tmp_path)
    points = {point["code"]: point for point in figures["points"]}
    weights = points["float32"]["upload_bytes"] // 4
    assert points["8 bits"]["upload_bytes"] == 4 + weights
    assert points["3 bits"]["upload_bytes"] == 4 + math.ceil(3 * weights / 8)
    assert points["8 bits"]["ratio"] == pytest.approx(4, rel=0.01)
    assert points["top 2%, 4 bits"]["ratio"] > 80
    assert min(points[code]["accuracy"] for code in ("float32", "8 bits", "3 bits")) > 0.85
    assert points["top 2%, 4 bits"]["accuracy"] < 0.7

    monkeypatch.delattr(fleet_trials.Trials, "_train")
    assert figures_of("compression", tmp_path) == figures


def test_poison_ruins_the_mean_but_not_the_robust_strategies(tmp_path):
    cells = {(c["strategy"], c["attack"]): c for c in figures_of("poisoning", tmp_path)["cells"]}
    assert len(cells) == 8 * 5
    assert cells["fedavg", "none"]["accuracy"] > 0.85
    assert cells["fedavg", "none"]["backdoor_success"] < 0.1
    assert cells["fedavg", "backdoor"]["backdoor_success"] > 0.8
    for attack in ("sign_flip", "scaled"):
        assert cells["fedavg", attack]["accuracy"] < 0.4
    for strategy in ("krum", "multikrum", "median", "trimmed_mean", "bulyan"):
        assert cells[strategy, "backdoor"]["backdoor_success"] < 0.4
        for attack in ("label_flip", "sign_flip", "scaled"):
            assert cells[strategy, attack]["accuracy"] > 0.8


def test_privacy_costs_accuracy_and_shared_senders_cost_privacy(tmp_path, monkeypatch):
    few = {"clients": 4, "rounds": 2, "batch_size": 256}
    for schedule, changes in (
        (privacy._FORTY, few | {"senders_per_client": 100}),
        (privacy._APART, few),
        (privacy._THOUSAND, {"clients": 20, "senders_per_client": 5, "rounds": 2}),
    ):
        for key, value in changes.items():
            monkeypatch.setitem(schedule, key, value)
    epsilons = {"message": (2.0, 0.2), "vehicle": (2.0,), "paper": (0.8,)}
    monkeypatch.setitem(privacy._EPSILONS, "quick", epsilons)
    figures = figures_of("privacy", tmp_path)

    vehicle, strict, loose, plain, *papers = figures["points"]
    assert [point["nominal_epsilon"] for point in (vehicle, strict, loose)] == [2, 0.2, 2]
    for point in (vehicle, strict, loose):
        assert 0.95 * point["nominal_epsilon"] < point["epsilon"] <= point["nominal_epsilon"]
    assert strict["accuracy"] + 0.05 < loose["accuracy"] < plain["accuracy"]
    assert loose["accuracy"] > 0.85
    assert [point["epsilon"] for point in (plain, *papers)] == [None] * 3
    assert max(point["accuracy"] for point in (vehicle, *papers)) < 0.6

    shared, apart, unmapped = figures["conditions"]
    assert (shared["most_holders"], apart["most_holders"]) == (4, 1)
    assert shared["fleet_epsilon"] > 2 >= apart["fleet_epsilon"] == apart["epsilon"]
    assert unmapped["plain"]["accuracy"] < shared["plain"]["accuracy"] - 0.05


def test_under_sparse_coverage_freer_schedules_learn_sooner_for_more_airtime(tmp_path, monkeypatch):
    smaller = [*SMALL_TOWN, "duration=150 s", "learning.learning_rate=0.01"]
    for name, overrides in sparse_coverage._SCHEDULES.items():
        monkeypatch.setitem(sparse_coverage._SCHEDULES, name, [*overrides, *smaller])
    monkeypatch.setitem(sparse_coverage._SEEDS, "quick", 1)
    results = figures_of("sparse-coverage", tmp_path)["schedules"]

    for name, result in results.items():
        rounds = open_run(tmp_path / f"{name}-1").table("rounds").to_dicts()
        reached = min(row["time_ns"] for row in rounds if (row["accuracy"] or 0) >= 0.9)
        assert result["time_to_90_s"] == [reached / SECOND]
    together, by_unit, free = (results[n] for n in ("synchronous", "RSU-level", "asynchronous"))
    assert free["time_to_90_s"] < together["time_to_90_s"]
    assert together["updates"] < by_unit["updates"] < free["updates"]
    assert together["airtime_s"] < by_unit["airtime_s"] < free["airtime_s"]
    assert together["accuracy"] > 0.9


def test_more_clients_buy_accuracy_with_bytes(tmp_path, monkeypatch):
    smaller = [*SMALL_TOWN, "vehicles.0.count=50", "rsus.count=4", "duration=70 s"]
    sweep = partial(client_count.sweep, overrides=smaller, executor="inline")
    monkeypatch.setattr(client_count, "sweep", sweep)
    monkeypatch.setattr(client_count, "CLIENTS", (2, 8))
    monkeypatch.setitem(client_count._SEEDS, "quick", 1)
    few, many = figures_of("client-count", tmp_path)["cells"]

    for cell, clients in ((few, 2), (many, 8)):
        assert (cell["learning.clients"], cell["error"]) == (clients, None)
        assert cell["learning.updates"] == clients * cell["learning.rounds_completed"] > 0
    assert many["learning.held_out"] == few["learning.held_out"]
    assert many["learning.bytes_up"] == 4 * few["learning.bytes_up"]
    assert many["learning.accuracy"] > max(few["learning.accuracy"], 0.9)


@pytest.mark.parametrize("name", ["sparse-coverage", "client-count"])
def test_a_study_of_a_simulated_fleet_refuses_data(name, tmp_path):
    with pytest.raises(InputError, match="takes no --data"):
        figures_of(name, tmp_path, data=tmp_path)
