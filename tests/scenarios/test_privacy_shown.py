"""Wherever ε is shown, the fleet-wide one stands beside it."""

import polars as pl

from scenarios import load, run
from scenarios.studies import fleet_trials, privacy
from scenarios.sweeps.report import sweep_report
from sim.replay.figures import learning_curve
from sim.results.privacy import describe_privacy, epsilon_text
from tests.commands.test_train_beacons import write_messages
from tests.twins.beacon_ids.test_task import SCENARIO


def test_words_never_promise_more_than_was_earned():
    spent = {"unit": "message", "epsilon": 2.0, "delta": 1e-5}
    assert describe_privacy(spent) == "ε = 2 for one message at one client; δ = 1e-05"
    words = describe_privacy(spent | {"fleet_epsilon": 9.4301, "most_holders": 14})
    assert words.startswith("ε = 9.44 fleet-wide") and "14 clients" in words
    words = describe_privacy(spent | {"fleet_epsilon": None, "most_holders": 900})
    assert words.startswith("no guarantee fleet-wide")


def test_the_replay_gives_each_rounds_fleet_wide_epsilon(tmp_path):
    (tmp_path / "s.yaml").write_text(SCENARIO)
    scenario = load(tmp_path / "s.yaml", ["learning.privacy={}", "learning.local_epochs=1"])
    result = run(scenario, tmp_path / "run", executor="inline", replay=False)
    spent = result.summary["learning"]["privacy"]
    last = learning_curve(result)["data"][0]["hovertext"][-1]
    assert spent["fleet_epsilon"] > 5 and f"{epsilon_text(spent['fleet_epsilon'])} fleet" in last


def test_a_sweep_reports_the_worst_seed():
    table = pl.DataFrame(
        {
            "learning.privacy.epsilon": [2, 2, 90, 90],
            "error": pl.Series([None] * 4, dtype=pl.String),
            "learning.privacy.epsilon.measured": [1.5, 2.0, 90.0, 90.0],
            "learning.privacy.most_holders": [9, 14, 9, 14],
            "learning.privacy.fleet_epsilon": [5.0, 9.4, 400.0, None],
        }
    )
    report = sweep_report(load("demo"), table, ["learning.privacy.epsilon"], 0.9)
    (section,) = (each for each in report.sections if each.title == "Privacy spent")
    assert section.rows == [(2, "ε = 2", 14, "ε = 9.4"), (90, "ε = 90", 14, "no guarantee")]


def test_the_study_sets_shared_senders_beside_unshared_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet_trials, "SEEDS", (1, 2))
    monkeypatch.setitem(privacy._EPSILONS, "quick", {"message": (2.0,), "vehicle": (), "paper": ()})
    write_messages(tmp_path / "m.csv", senders=60)
    report = privacy.study("quick", tmp_path / "m.csv", tmp_path, lambda line: None)
    shared, apart = report.figures["conditions"]
    assert (shared["most_holders"], apart["most_holders"]) == (40, 1)
    assert shared["fleet_epsilon"] == shared["epsilon_if_heard_by"]["40"]
    assert apart["fleet_epsilon"] == apart["epsilon"]
