import numpy as np
import polars as pl
import pytest

from foundation.units import SECOND
from tests.sim.beacons.fleet import beaconing_of, campaign, messages, ticks
from tests.twins.beacon_ids.tables import table_windows
from twins.beacon_ids.features.table import FEATURES, window_shape
from twins.beacon_ids.replay_detection import ReplayDetection
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.windows import keep_claims


def track(seconds, x, vx, pseudonym=1):
    columns = {"time_ns": np.array(seconds) * SECOND, "pseudonym": pseudonym, "x": x, "vx": vx}
    return pl.DataFrame(columns).with_columns(pl.col("x", "vx").cast(float), y=7.0, vy=0.0)


def test_raw_windows_are_the_claims_with_the_oldest_repeated():
    table = track([2, 0, 1, 1], [20, 0, 10, 99], [3, 1, 2, 9], [1, 1, 1, 2])
    x, rows = table_windows(table, WindowSpec("raw", 2))
    assert rows.tolist() == [2, 0]
    assert x.tolist() == [
        [[0, 7, 1, 0], [0, 7, 1, 0], [10, 7, 2, 0]],
        [[0, 7, 1, 0], [10, 7, 2, 0], [20, 7, 3, 0]],
    ]


def test_the_residual_is_zero_under_even_acceleration_across_lost_beacons():
    seconds = np.array([0, 1, 4, 5])
    honest, fast = (track(seconds, seconds**2, 2 * seconds + lie) for lie in (0, 4))
    spec = WindowSpec("motion", 2)
    assert not table_windows(honest, spec)[0][..., 0].any()
    assert table_windows(fast, spec)[0][..., 0] == pytest.approx(np.log(1 + 4 / 0.5) / 2)


def test_a_long_silence_starts_a_new_track():
    table = track([0, 1, 70, 71], [0, 1, 70, 71], [1, 1, 1, 1])
    x, rows = table_windows(table, WindowSpec("kinematic", 10))
    assert rows.tolist() == [1, 3] and np.array_equal(x[0], x[1])


@pytest.mark.parametrize("features", ["motion", "kinematic", "kinematic-19", "plausibility"])
def test_features_ignore_place_and_compass(features):
    attacks = [campaign("random_speed", [0]), campaign("constant_position", [1])]
    table, turn = messages(beaconing_of(4, attacks), 15), np.exp(2j)
    position = (table["x"].to_numpy() + 1j * table["y"].to_numpy()) * turn + (4e5 + 5e6j)
    velocity = (table["vx"].to_numpy() + 1j * table["vy"].to_numpy()) * turn
    moved = table.with_columns(x=position.real, y=position.imag, vx=velocity.real, vy=velocity.imag)
    here, there = (table_windows(each, WindowSpec(features, 10))[0] for each in (table, moved))
    assert here == pytest.approx(there, abs=1e-3, rel=1e-4)


@pytest.mark.parametrize("features", sorted(FEATURES.keys() - {"plausibility"}))
@pytest.mark.parametrize("lags", [1, 10])
def test_absurd_claims_give_finite_windows(features, lags):
    spec = WindowSpec(features, lags)
    x, _ = table_windows(track([0, 0, 1], [0.0, 1e300, -1e300], [1e300, 0.0, 0.0]), spec)
    assert np.isfinite(x).all()
    assert x.shape == (4 - FEATURES[features].fewest_messages, *window_shape(spec))
    assert len(table_windows(track([0], [0], [0]).clear(), spec)[0]) == 0


def test_a_replay_needs_the_receiver_to_have_heard_the_original():
    beaconing, replays = beaconing_of(8, [campaign("disruptive", [0, 1])]), ReplayDetection()
    last_heard, outcomes = {}, set()
    for _, sent, heard in ticks(beaconing, 20, loss=0.4):
        claims = keep_claims(sent.time_ns, sent.claim, None)
        both, rows = replays.as_heard(claims, heard.message.astype(np.int64), heard.receiver)
        for row, message, receiver in zip(rows, heard.message, heard.receiver, strict=True):
            key, now_ns = (receiver, *sent.claim[message, :2]), sent.time_ns[message]
            expected = now_ns - last_heard.get(key, -(10**12)) <= 5 * SECOND
            last_heard[key] = now_ns
            assert both[row]["replayed"] == expected and both[row]["time_ns"] == now_ns
            outcomes.add((bool(sent.label[message]), bool(expected)))
    assert {(True, True), (True, False), (False, False)} <= outcomes
