"""Under privacy, data sets that differ in one message may differ only in that message's windows."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from commands.train_beacons import train_beacons
from foundation.errors import InputError
from scenarios import load, run
from sim.beacons.beaconing import Beaconing
from sim.beacons.messages import CAN_INDUCED, CLASSES
from tests.commands.test_train_beacons import QUICK, write_messages
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.training.learner import BeaconLearner

OVERLAP = 3
SCENARIO = """
duration: 70 s
tick: 200 ms
roads: {grid: {columns: 4, rows: 4, block: 250 m}}
vehicles: [{name: car, count: 12, can: null}]
beacons: {record_receptions: true, samples_kept: 10000}
attacks: [{kind: v2x.random_position, target: car/1}, {kind: v2x.random_speed, target: car/2}]
learning: {model: mlp-1hl, features: kinematic, rounds: 2, round_every: 30 s, privacy: {}}
"""


@pytest.fixture
def jobs(monkeypatch):
    """Every job's samples and recipe, which with the weights are all that it depends on."""
    seen, train = [], BeaconLearner.train

    def recording(self, weights, samples, recipe):
        seen.append((samples, recipe))
        return train(self, weights, samples, recipe)

    monkeypatch.setattr(BeaconLearner, "train", recording)
    return seen


def drained(jobs, model_file):
    found, jobs[:] = list(jobs), []
    return found, BeaconModel.load(model_file)


def changed_rows(first, second):
    """The samples that differ in each job, once all else is seen to be equal."""
    (jobs, model), (other_jobs, other_model) = first, second
    assert (model.classes, model.recipe) == (other_model.classes, other_model.recipe)
    assert (model.scaler.centre == other_model.scaler.centre).all()
    assert [(len(s), recipe) for s, recipe in jobs] == [(len(s), r) for s, r in other_jobs]
    return [
        int(((one.x != other.x).any(axis=(1, 2)) | (one.y != other.y)).sum())
        for (one, _), (other, _) in zip(jobs, other_jobs, strict=True)
    ]


@pytest.mark.parametrize("unit", ["message", "vehicle"])
@pytest.mark.parametrize(
    "change", [{"class": 1}, {"class": 13}, {"class": CAN_INDUCED}, {"posx": 8e9, "spdy": -8e9}]
)
def test_one_message_of_a_file_changes_only_its_own_windows(tmp_path, jobs, unit, change):
    source, out = write_messages(tmp_path / "m.csv", classes=(0, 7)), tmp_path / "m.safetensors"
    table, results = pl.read_csv(source), []
    for row in (None, 10, 70, 130):
        edited = table.clone()
        for column, value in change.items() if row else ():
            edited[row, column] = value
        edited.write_csv(source)
        overrides = ["model=mlp-1hl", "clients=4", "rounds=1", f"privacy.unit={unit}"]
        train_beacons([source], out, overrides, executor="inline", force=True)
        results.append(drained(jobs, out))
    changed = [sum(changed_rows(results[0], other)) for other in results[1:]]
    assert 0 < max(changed) <= OVERLAP


def test_a_files_only_lie_does_not_decide_whether_there_is_a_model(tmp_path):
    source = write_messages(tmp_path / "m.csv", classes=(0,))
    train_beacons([source], tmp_path / "m.safetensors", [*QUICK, "privacy={}"], executor="inline")
    assert BeaconModel.load(tmp_path / "m.safetensors").classes == CLASSES


def test_a_message_that_files_repeat_is_trained_on_once(tmp_path, jobs):
    sources = [write_messages(tmp_path / name) for name in ("a.csv", "b.csv")]
    out, sizes = tmp_path / "m.safetensors", []
    for count in (1, 2):
        train_beacons(sources[:count], out, [*QUICK, "privacy={}"], executor="inline", force=True)
        sizes.append([len(samples) for samples, _ in drained(jobs, out)[0]])
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    ("deal", "holders"), [([], 1), (["partitions=2"], 2), (["partitions=1"], 4)]
)
def test_train_beacons_reports_the_fleet_wide_epsilon(tmp_path, capsys, deal, holders):
    source, out = write_messages(tmp_path / "m.csv"), tmp_path / "m.safetensors"
    train_beacons([source], out, [*QUICK, "privacy={}", *deal], executor="inline")
    spent = BeaconModel.load(out).recipe["privacy_spent"]
    assert spent["most_holders"] == holders
    expected = spent["epsilon_if_heard_by"].get(str(holders), spent["epsilon"])
    assert spent["fleet_epsilon"] == pytest.approx(expected, rel=0.03)
    assert "fleet-wide" in capsys.readouterr().out


def test_a_maps_frame_is_fitted_to_public_messages_only(tmp_path, jobs):
    nodes = '<node id="1" lat="0" lon="0"/><node id="2" lat="0" lon="0.01"/>'
    way = '<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="primary"/></way>'
    (tmp_path / "m.osm").write_text(f"<osm>{nodes}{way}</osm>")
    source, out = write_messages(tmp_path / "m.csv"), tmp_path / "m.safetensors"
    overrides = [*QUICK, "privacy={}", "features=kinematic"]

    def train(**options):
        train_beacons([source], out, overrides, False, tmp_path / "m.osm", 0, "inline", **options)

    with pytest.raises(InputError, match="pass --frame-from"):
        train()
    with pytest.raises(InputError, match="not public"):
        train(frame_from=tmp_path / "m.csv")
    drive = {"sendTime": np.arange(20.0), "sender": 1, "posx": 30.0 + np.arange(20), "posy": 26.0}
    pl.DataFrame(drive).write_csv(tmp_path / "drive.csv")
    # The private messages lie all over the plane, so a fit to them would have failed.
    train(frame_from=tmp_path / "drive.csv")
    assert jobs


@pytest.fixture
def run_with(tmp_path, jobs):
    (tmp_path / "s.yaml").write_text(SCENARIO)

    def run_scenario(*overrides):
        scenario = load(tmp_path / "s.yaml", overrides)
        run(scenario, tmp_path / "run", executor="inline", replay=False, force=True)
        return drained(jobs, tmp_path / "run" / "beacon_model.safetensors")

    return run_scenario


@pytest.mark.parametrize(
    "setting", ["seed=0", "learning.labels.noise=0.2", "beacons.sensors.position=4 m"]
)
def test_one_lie_by_an_honest_car_changes_only_its_own_windows(run_with, setting):
    attacks = "{kind: v2x.random_position, target: car/1}, {kind: v2x.random_speed, target: car/2}"
    before, changed = run_with(setting), []
    for kind, car in (("eventual_stop", 4), ("constant_position_offset", 5), ("random_speed", 6)):
        lie = f"{{kind: v2x.{kind}, target: car/{car}, start: 10 s, duration: 1 s}}"
        changed += changed_rows(before, run_with(setting, f"attacks=[{attacks}, {lie}]"))
    assert 0 < max(changed) <= OVERLAP


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["learning.schedule=async", "learning.buffer=3"],
        ["learning.schedule=rsu"],
        ["learning.privacy.unit=vehicle", "learning.training_at=twin"],
        ["beacons.detector=kinematic", "beacons.revocation=null"],
    ],
)
def test_a_label_of_no_class_changes_no_count(run_with, monkeypatch, settings):
    before, send = run_with(*settings), Beaconing.send

    def relabelling(*arguments):
        sent = send(*arguments)
        # One message of each of four senders, in case some are held out or out of earshot.
        chosen = (sent.message_id >= 120) & (sent.message_id < 124)
        return replace(sent, label=np.where(chosen, np.int8(CAN_INDUCED), sent.label))

    monkeypatch.setattr(Beaconing, "send", relabelling)
    assert 0 < max(changed_rows(before, run_with(*settings))) <= 4


def test_a_run_reports_the_message_that_most_twins_trained_on(run_with, tmp_path):
    _, model = run_with("learning.rounds=1", "beacons.held_out=0.01", "radio.updates_via=cellular")
    folder = tmp_path / "run"
    spent = json.loads((folder / "summary.json").read_text())["learning"]["privacy"]
    heard = (
        pl.read_parquet(folder / "receptions.parquet")
        .rename({"vehicle": "receiver"})
        .join(pl.read_parquet(folder / "beacons.parquet"), "message_id")
        .filter(pl.col("time_ns") < 29.8e9)
        .filter(pl.len().over("receiver", "vehicle") > 1)
    )
    # One sender is held out, so the worst message is the worst of one of the two worst senders.
    most = Counter()
    for sender, hearers in heard.group_by("vehicle", "message_id").len().drop("message_id").rows():
        most[sender] = max(most[sender], hearers)
    assert spent["most_holders"] in sorted(most.values())[-2:]
    assert 2 < spent["most_holders"] < 11
    assert spent["epsilon"] < spent["fleet_epsilon"] < spent["epsilon_if_heard_by"]["10"]
    assert model.recipe["privacy_spent"] == spent
    rounds = pl.read_parquet(folder / "rounds.parquet")
    assert rounds["fleet_epsilon"].to_list() == [spent["fleet_epsilon"]]


def test_a_revocation_changes_what_is_judged_but_no_sample(run_with, tmp_path):
    results, judged = [], []
    for revocation in ("null", "{quorum: 1}"):
        results.append(run_with("beacons.detector=rules", f"beacons.revocation={revocation}"))
        judged.append(json.loads((tmp_path / "run" / "summary.json").read_text())["v2x"]["judged"])
    assert judged[1] < judged[0] and not any(changed_rows(*results))
