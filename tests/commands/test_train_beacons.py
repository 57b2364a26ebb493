import json

import numpy as np
import polars as pl
import pytest

from commands.train_beacons import train_beacons
from foundation.errors import InputError
from scenarios import load, run
from scenarios.training.beacons import read_messages, training_settings
from sim.beacons.messages import CAN_INDUCED
from twins.beacon_ids.model import BeaconModel

QUICK = ["model=mlp-1hl", "clients=4", "rounds=6", "learning_rate=0.02"]


def write_messages(path, classes=(0, 1, 7), senders=45, label=True):
    """Straight drives in VeReMi's layout. Class 1 claims one position and class 7 any speed."""
    random, tables = np.random.default_rng(0), []
    for sender in range(senders):
        kind, seconds = classes[sender % len(classes)], np.arange(30.0)
        speed = np.tile(random.uniform(5, 15, 2), (30, 1))
        position = random.uniform(0, 1000, 2) + speed * seconds[:, None] * (kind != 1)
        speed = random.uniform(0, 40, (30, 2)) if kind == 7 else speed
        columns = dict(zip(("posx", "posy", "spdx", "spdy"), (*position.T, *speed.T), strict=True))
        tables.append(
            pl.DataFrame({"sendTime": seconds, "sender": sender, "class": kind, **columns})
        )
    table = pl.concat(tables)
    (table if label else table.drop("class")).write_csv(path)
    return str(path)


def test_a_file_gives_a_model_and_its_baselines(tmp_path, capsys):
    source, out = write_messages(tmp_path / "m.csv"), tmp_path / "m.safetensors"
    train_beacons([source], out, [*QUICK, "skew=0.02"], True, executor="inline", as_json=True)
    figures = json.loads(capsys.readouterr().out)
    assert figures["classes"] == ["normal", "constant_position", "random_speed"]
    assert figures["held_out_senders"] == 9
    recall = {name: scores["recall"] for name, scores in figures["results"].items()}
    assert recall["centralised"] > 0.95 and recall["federated"] > recall["local_only"]
    assert BeaconModel.load(out).recipe["data"] == ["m.csv"]

    with pytest.raises(InputError, match="already exists"):
        train_beacons([source], out, QUICK, executor="inline")


def test_a_private_model_states_its_epsilon(tmp_path, capsys):
    source, out = write_messages(tmp_path / "m.csv"), tmp_path / "m.safetensors"
    overrides = [*QUICK, "privacy.epsilon=3"]
    train_beacons([source], out, overrides, executor="inline", as_json=True)
    spent = json.loads(capsys.readouterr().out)["privacy"]
    assert spent["epsilon"] == pytest.approx(3, abs=1e-3)
    recipe = BeaconModel.load(out).recipe
    assert recipe["privacy_spent"] == spent and "seed" not in recipe


@pytest.mark.parametrize(
    ("options", "overrides", "cause"),
    [
        ({"label": False}, [], "no message has a class"),
        ({"classes": (0,)}, [], "two classes or more"),
        ({"senders": 3}, [], "none can be held out"),
        ({}, ["secure_aggregation=true", "clients=1"], "the sum of one update"),
        ({}, ["privacy={}", "skew=0.3"], "skew: deals senders by their labels"),
        ({}, ["privacy={}", "senders_per_class=3"], "deals senders by their labels"),
        ({}, ["privacy={}", "undersample=true"], "deals senders by their labels"),
        ({}, ["privacy.noise_multiplier=0.5"], "raise noise_multiplier"),
        ({}, ["modle=gru-3l"], "did you mean 'model'"),
        (
            {},
            ["clients=40", "keep=if_better", "local_test=0.2"],
            "--set clients=40: clients: no client",
        ),
    ],
)
def test_what_cannot_be_trained_is_explained(tmp_path, options, overrides, cause):
    source, out = write_messages(tmp_path / "m.csv", **options), tmp_path / "m.safetensors"
    with pytest.raises(InputError, match=cause):
        train_beacons([source], out, overrides, executor="inline")
    assert not out.exists()


def test_beacons_falsified_through_the_bus_are_no_class(tmp_path, capsys):
    source = write_messages(tmp_path / "m.csv", classes=(0, 1, CAN_INDUCED))
    train_beacons([source], tmp_path / "m.safetensors", QUICK, executor="inline", as_json=True)
    assert json.loads(capsys.readouterr().out)["classes"] == ["normal", "constant_position"]


def write_scenario(tmp_path, more=""):
    (tmp_path / "s.yaml").write_text(
        "duration: 5 s\nvehicles: [{name: car, count: 4, can: null}]\n"
        "attacks: [{kind: v2x.constant_position_offset, target: car/0}]\n" + more
    )
    return str(tmp_path / "s.yaml")


@pytest.mark.parametrize("use_map", [True, False])
def test_a_run_folder_gives_what_its_scenario_gives(tmp_path, use_map):
    source = write_scenario(tmp_path, f"beacons: {{use_map: {use_map}}}")
    run(load(source), tmp_path / "run", replay=False)
    fresh, stored = read_messages([source, str(tmp_path / "run")], "kinematic", None, 0)
    assert fresh.table.equals(stored.table)
    assert (fresh.distance is not None) == (stored.distance is not None) == use_map


def test_a_map_that_would_be_ignored_is_refused(tmp_path):
    with pytest.raises(InputError, match="motion features take no --map"):
        read_messages(["m.csv"], "motion", tmp_path / "city.net.xml", 0)
    with pytest.raises(InputError, match="has its own roads"):
        read_messages(["demo"], "kinematic", tmp_path / "city.net.xml", 0)


def test_a_scenario_lends_the_settings_that_it_states_for_beacons(tmp_path):
    source = write_scenario(tmp_path, "learning: {rounds: 5, lags: 3, round_every: 2 s}")
    assert training_settings([source], ["lags=4"]).data == {"rounds": 5, "lags": 4}
    assert training_settings(["federated-can"], []).data == {}
