"""Honest cars with poor sensors are left alone, and liars among them are still found."""

import json

import numpy as np
import polars as pl
import pytest

from foundation.units import SECOND
from scenarios import load, run
from sim.attacks import Campaign
from sim.beacons.dataset import attack_of, car_names, drive_and_send
from sim.beacons.settings import BeaconSettings, SensorSettings
from sim.results.export import export_run
from sim.roads.maps import build_roads
from sim.roads.mobility import build_mobility
from sim.roads.settings import DrivingSettings, GridSettings, RoadSettings
from twins.beacon_ids.fleet_error import measure_error
from twins.beacon_ids.position_error import PositionError
from twins.scoring.veremi import detect_veremi

OFFSET = {"kind": "v2x.constant_position_offset", "target": "car", "share": 0.2, "offset": "30 m"}


def drive(folder, detector, sensors, rate=1, **scenario):
    beacons = {"detector": detector, "sensors": sensors, "rate": f"{rate} Hz"}
    scenario = {
        "duration": "120 s",
        "tick": f"{500 if rate == 1 else 100} ms",
        "vehicles": [{"name": "car", "count": 30, "can": None}],
        "beacons": beacons | ({"revocation": {}} if detector else {}),
    } | scenario
    (folder / "fleet.yaml").write_text(json.dumps(scenario))
    return run(load(folder / "fleet.yaml"), folder / "run", replay=False, executor="inline")


@pytest.mark.parametrize("detector", ["kinematic", "kinematic-19", "rules"])
@pytest.mark.parametrize(
    "sensors",
    [
        {"position": "2.5 m"},
        {"position": "5 m"},
        {"position": "5 m", "wander": "2 s"},
        {"position": "0 m", "jitter": "0 m"},
    ],
    ids=str,
)
def test_only_the_liars_are_flagged(tmp_path, detector, sensors):
    v2x = drive(tmp_path, detector, sensors, attacks=[OFFSET]).summary["v2x"]
    assert (len(v2x["flagged_senders"]), v2x["honest_flagged"]) == (6, [])


@pytest.mark.parametrize(
    ("sensors", "roads"),
    [
        ({"position": "5 m"}, {"ring": {}}),
        ({"position": "5 m", "jitter": "0.4 m"}, {"highway": {}}),
        ({"position": "0.1 m", "jitter": "0 m"}, {}),
    ],
    ids=str,
)
def test_nobody_is_flagged_at_ten_beacons_a_second(tmp_path, sensors, roads):
    result = drive(tmp_path, "kinematic", sensors, rate=10, roads=roads, duration="60 s")
    assert result.summary["v2x"]["flagged_senders"] == []


def test_the_other_faults_are_still_found_at_five_metres(tmp_path):
    kinds = ("constant_position", "random_position_offset", "constant_speed", "random_speed_offset")
    attacks = [{"kind": f"v2x.{kind}", "target": f"car/{at}"} for at, kind in enumerate(kinds)]
    flags = drive(tmp_path, "kinematic", {"position": "5 m"}, attacks=attacks).table("flags")
    assert sorted(flags["vehicle"]) == [0, 1, 2, 3]


def test_a_model_that_goes_on_learning_flags_only_the_liars(tmp_path):
    learning = {"rounds": 3, "round_every": "25 s"}
    result = drive(tmp_path, "kinematic", {"position": "5 m"}, attacks=[OFFSET], learning=learning)
    v2x = result.summary["v2x"]
    assert (len(v2x["flagged_senders"]), v2x["honest_flagged"]) == (6, [])


def test_staying_out_proves_an_offset_that_no_one_claim_does():
    """20 m out at 5 m of error: each wander time adds 4 - 2, and 6.5 takes 26 s."""
    error = PositionError.of(SensorSettings(position=5, jitter=0))
    off_road, track = np.tile(np.float32([20, 9]), 60), np.tile([0, 1], 60)
    astray = error.weigh_distances(np.zeros(2, np.float32), track, off_road, np.full(120, SECOND))
    assert astray[0::2].tolist() == [False] * 25 + [True] * 35 and not astray[1::2].any()


def sent(position, kind, liars, lanes=1):
    roads = build_roads(RoadSettings(grid=GridSettings(columns=5, rows=5, lanes=lanes)))
    mobility = build_mobility(roads, [(DrivingSettings(), 60)], car_names(60), 1)
    settings = BeaconSettings(sensors=SensorSettings(position=position))
    campaigns = [Campaign(0, attack_of(kind), tuple(range(liars)), 0, 120 * SECOND)]
    return drive_and_send(mobility, roads, settings, campaigns, 120 * SECOND, 1), roads


@pytest.mark.parametrize("lanes", [1, 3])
@pytest.mark.parametrize("position", [0.5, 2.5, 5])
@pytest.mark.parametrize("kind", ["constant_position_offset", "random_speed_offset"])
def test_a_files_error_is_measured_past_its_liars(position, kind, lanes):
    table, roads = sent(position, kind, 24, lanes)
    measured = measure_error(table, roads, roads.distance_from_road)
    assert measured.size == pytest.approx(position, rel=0.25)
    assert measured.drift == pytest.approx(position * np.pi / 2 / 8, rel=0.15, abs=0.06)


@pytest.mark.parametrize(
    "kind", ["constant_speed", "constant_speed_offset", "random_speed_offset", "constant_position"]
)
def test_a_file_of_nothing_but_liars_excuses_none(kind):
    assert not measure_error(sent(0.5, kind, 60)[0]).blurs_steps


def test_an_export_is_judged_by_its_real_error_whatever_confidence_is_claimed(tmp_path, shared):
    city = shared / "data/roads/lust_nano.net.xml"
    scenario = {"duration": "5 min", "roads": {"file": str(city)}, "attacks": [OFFSET]}
    result = drive(tmp_path, None, {"position": "5 m"}, **scenario)
    path = export_run(result, "veremi-csv").files[0]
    plain = detect_veremi(path, "kinematic", city)
    for figures in (plain.metrics, plain.metrics["baseline"]):
        assert figures["recall"]["normal"] > 0.998
    assert plain.metrics["position_error_m"] == pytest.approx(5, rel=0.2)
    named = result.table("beacons").join(plain.verdicts, "message_id")
    accused = named.filter(verdict="constant_position_offset")
    assert accused["vehicle"].n_unique() == 6 and accused["label"].min() > 0

    boast = pl.when(pl.col("class") > 0).then(500.0).otherwise(4.0)
    pl.read_csv(path).with_columns(posx_n=boast, posy_n=boast).write_csv(path)
    assert detect_veremi(path, "kinematic", city).verdicts.equals(plain.verdicts)
