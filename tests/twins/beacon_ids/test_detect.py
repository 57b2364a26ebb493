"""The bundled detectors, on simulated traffic that they never saw and on real rows."""

import numpy as np
import polars as pl
import pytest

from foundation.errors import InputError
from sim.beacons.dataset import simulate_messages
from sim.beacons.messages import CAN_INDUCED, CLASSES, FAULT_CLASSES, UNLABELLED
from sim.roads.maps import build_roads
from sim.roads.settings import GridSettings, RingSettings, RoadSettings
from twins.beacon_ids.detectors import load_detector
from twins.beacon_ids.map_frame import fit_map
from twins.beacon_ids.training.curriculum import CURRICULA, Curriculum
from twins.scoring.beacon_verdicts import UNDECIDED, judge_table, score_verdicts
from twins.scoring.veremi import detect_veremi


@pytest.fixture(scope="module")
def roads():
    return build_roads(RoadSettings(grid=GridSettings(columns=6, rows=5, block=230)))


@pytest.fixture(scope="module")
def table(roads):
    return simulate_messages(90, 5000, roads=roads)


def figures(table, detector, distance=None):
    verdicts = judge_table(table, load_detector(detector), distance)
    return score_verdicts(verdicts, table["label"].to_numpy())


def test_simulated_classes_have_equal_senders(table):
    senders = table.group_by("label").agg(pl.col("vehicle").n_unique()).sort("label")
    assert senders.rows() == [(label, 10) for label in range(9)]


@pytest.mark.parametrize(("detector", "least"), [("kinematic", 0.985), ("rules", 0.95)])
def test_the_faults_are_named_given_the_map(table, roads, detector, least):
    scores = figures(table, detector, roads.distance_from_road)
    assert scores["judged"] == len(table) - 90
    assert scores["balanced_accuracy"] > least


def test_without_a_map_only_the_constant_offset_is_missed(table):
    scores = figures(table.sample(fraction=0.7, seed=1), "kinematic")
    assert scores["called_abnormal"]["constant_position_offset"] < 0.01
    del scores["recall"]["constant_position_offset"]
    assert min(scores["recall"].values()) > 0.98


def test_the_larger_model_sees_replays_floods_and_sybils(roads):
    table = simulate_messages(200, 5000, CLASSES, roads)
    scores = figures(table, "kinematic-19", roads.distance_from_road)
    assert scores["judged"] == len(table)
    assert scores["called_abnormal"].pop("normal") < 0.02
    del scores["called_abnormal"]["delayed"]
    assert min(scores["called_abnormal"].values()) > 0.8


def test_scores_leave_out_the_undecided_and_the_unlabelled():
    labels = np.array([0, 0, 1, 1, CAN_INDUCED, UNLABELLED, 1], np.int8)
    scores = score_verdicts(np.array([0, 0, 1, 3, 5, 0, UNDECIDED], np.int8), labels)
    assert (scores["judged"], scores["labelled"], scores["accuracy"]) == (6, 5, 0.8)
    assert scores["recall"] == {"normal": 1, "constant_position": 0.5, "can_induced": 1}
    assert scores["verdicts"]["undecided"] == 1


@pytest.mark.parametrize("frame", ["the map's own", "from the map's lower left", "Veins'"])
def test_a_map_is_found_under_each_frame(table, roads, frame):
    true = table.select("x", "y").to_numpy()
    west, south, _, north = roads.bounds
    seen = {
        "the map's own": true,
        "from the map's lower left": true - (west - 25, south - 25),
        "Veins'": (true - (west - 27, north + 24)) * (1, -1),
    }[frame]
    distance, _ = fit_map(roads, seen, "grid")
    honest = table["label"].to_numpy() == 0
    assert np.quantile(distance(seen[honest]), 0.99) < 2.5


def test_another_places_map_is_refused(table):
    ring = build_roads(RoadSettings(ring=RingSettings()))
    with pytest.raises(InputError, match="is not the map of these messages"):
        fit_map(ring, table.select("x", "y").to_numpy(), "ring.net.xml")


@pytest.mark.parametrize(
    ("sample", "messages", "labelled"),
    [("constant_position.csv", 33_257, 32_888), ("random_position_offset", 3_231, 1_866)],
)
def test_real_veremi_rows_are_judged_rightly(shared, sample, messages, labelled):
    detection = detect_veremi(shared / "data/veremi" / sample, "kinematic")
    assert detection.verdicts["message_id"].n_unique() == len(detection.verdicts) == messages
    assert detection.metrics["judged"] >= 0.95 * messages
    assert detection.metrics["accuracy"] >= 0.998 > detection.metrics["baseline"]["accuracy"]
    assert detection.metrics["labelled"] == detection.metrics["baseline"]["labelled"] == labelled


def test_a_constant_offset_is_taught_only_with_a_map():
    mapped, unmapped = Curriculum("kinematic", FAULT_CLASSES, episodes=2).messages(seed=1)
    assert mapped.distance and set(mapped.table["label"]) == {UNLABELLED, *range(9)}
    assert unmapped.distance is None and 2 not in unmapped.table["label"]


@pytest.mark.parametrize(
    ("model", "source"), [("kinematic", "curriculum"), ("kinematic-19", "curriculum-19")]
)
def test_bundled_models_came_from_their_curricula(model, source):
    recipe = load_detector(model).recipe
    assert recipe["data"] == [source]
    assert recipe.items() >= CURRICULA[source].training.items()
