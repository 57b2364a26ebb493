from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from foundation.units import MILLISECOND, SECOND
from sim.beacons.messages import CAN_INDUCED, CLASSES, COLUMNS
from sim.recorder import Recorder
from tests.sim.beacons.fleet import beaconing_of, campaign, circling, messages


@pytest.mark.parametrize("rate", [1, 2.5, 10])
def test_times_do_not_depend_on_the_tick(rate):
    fine, coarse = (
        messages(beaconing_of(9, [campaign("dos", [0])], rate=rate), 6, tick_ns=tick_ns)
        for tick_ns in (30 * MILLISECOND, SECOND)
    )
    header = ["message_id", "time_ns", "vehicle", "pseudonym", "label"]
    assert fine.select(header).equals(coarse.select(header))
    assert fine["time_ns"].is_sorted() and fine["time_ns"].is_unique().all()
    assert len(fine) == 6 * rate * (8 + 4)
    assert np.abs(fine["x"] - coarse["x"]).max() < 0.4


def test_an_attack_changes_nobody_elses_messages():
    attacks = [campaign(name, [index]) for index, name in enumerate(CLASSES[1:])]
    calm, attacked = (
        messages(beaconing_of(25, campaigns), 5).filter(pl.col("vehicle") >= 19).drop("message_id")
        for campaigns in ([], attacks)
    )
    assert calm.equals(attacked)


def test_sensor_errors_have_the_sizes_asked_for():
    sensors = {"position": 2.0, "jitter": 0, "speed": 0.01, "heading_degrees": 3}
    table = messages(beaconing_of(200, sensors=sensors), 40).sort("vehicle", "time_ns")
    east = (table["x"] - table["true_x"]).to_numpy().reshape(200, 40)
    assert east.std() == pytest.approx(2, rel=0.1)
    assert np.diff(east).std() < 0.5
    gain = np.hypot(table["vx"], table["vy"]) / np.hypot(table["true_vx"], table["true_vy"])
    assert gain.std() == pytest.approx(0.01, rel=0.1)
    turn = table["hy"] * table["true_hx"] - table["hx"] * table["true_hy"]
    assert np.degrees(turn.std()) == pytest.approx(3, rel=0.1)


def test_pseudonyms_change_on_time_and_are_never_shared():
    table = messages(beaconing_of(30, pseudonym_every=10 * SECOND), 40)
    spells = table.group_by("pseudonym").agg(pl.len(), pl.col("vehicle").n_unique())
    assert spells["len"].max() == 10 and spells["vehicle"].max() == 1
    assert spells["len"].n_unique() > 5, "vehicles must not all change at once"


def test_a_vehicle_off_the_road_is_silent():
    motion = circling(4, 0)
    motion.active[1:3] = False
    assert sorted(beaconing_of(4).send(0, SECOND, motion).sender) == [0, 3]


def test_beacons_carry_the_speed_on_the_bus():
    # True speeds are 6, 7, 8, 9, 10 and 11 m/s. The last vehicle has no bus.
    speed = np.array([39.0, 7.1, 8.1, 3.0, np.nan])
    forged, stale = np.array([[1, 0, 0, 0, 0], [0, 0, 1, 1, 0]], bool)
    bus = SimpleNamespace(
        vehicles=np.arange(5),
        at=lambda who, _: SimpleNamespace(speed=speed[who], forged=forged[who], stale=stale[who]),
    )
    table = messages(beaconing_of(6), 1, bus_speeds=[bus]).sort("vehicle")
    claimed = np.hypot(table["vx"], table["vy"]).to_list()
    assert claimed == pytest.approx([39, 7.1, 8.1, 3, 10, 11], rel=0.01)
    assert table["label"].to_list() == [CAN_INDUCED, 0, 0, CAN_INDUCED, 0, 0]


def test_tables_and_summary_agree(tmp_path):
    with Recorder(tmp_path) as recorder:
        attacks = [campaign("random_speed", [2], start_s=3)]
        beaconing = beaconing_of(4, attacks, recorder, record_receptions=True)
        sent = messages(beaconing, 40)
        beaconing.finish()
        summary = beaconing.summary()
    assert pl.read_parquet(tmp_path / "beacons.parquet").equals(sent.select(*COLUMNS))
    assert summary["received"] == len(pl.read_parquet(tmp_path / "receptions.parquet")) == 480
    assert summary["sent_by_class"] == {"normal": 123, "random_speed": 37}
    assert beaconing.senders.first_lie_ns.tolist() == [
        -1,
        -1,
        sent.filter(label=7)["time_ns"][0],
        -1,
    ]
