"""Each misbehaviour against its published description, read from the table of messages."""

import numpy as np
import polars as pl
import pytest

from foundation.units import SECOND
from sim.beacons.attacks.table import ATTACKS
from sim.beacons.messages import CLASSES, STATE
from tests.sim.beacons.fleet import BOUNDS, beaconing_of, campaign, messages

EXACT = {"position": 0, "jitter": 0, "speed": 0, "heading_degrees": 0}
POSITION, VELOCITY = ("x", "y"), ("vx", "vy")
ORIGIN = np.array(BOUNDS[:2]) - 25


def attack(name, attackers=1, honest=0, seconds=30, preset="veremi", **settings):
    campaigns = [campaign(name, range(attackers), **settings)]
    beaconing = beaconing_of(attackers + honest, campaigns, preset=preset, sensors=EXACT)
    table = messages(beaconing, seconds)
    return table.filter(pl.col("vehicle") < attackers), table.filter(pl.col("vehicle") >= attackers)


def error(table, axes):
    return table.select(axes).to_numpy() - table.select(f"true_{a}" for a in axes).to_numpy()


def states(table):
    return [tuple(row) for row in table.select(STATE).to_numpy()]


def test_every_class_but_normal_has_an_attack():
    kinds = [f"v2x.{name}" for name in CLASSES[1:]]
    assert [ATTACKS[kind](kind=kind, target="car").label for kind in kinds] == [*range(1, 20)]


@pytest.mark.parametrize(
    ("name", "axes", "low", "high"),
    [
        ("constant_position", POSITION, 0, 1500),
        ("constant_position_offset", POSITION, 31.5, 108.5),
        ("random_position", POSITION, 0, 1500),
        ("random_position_offset", POSITION, -35, 35),
        ("constant_speed", VELOCITY, 0, 40),
        ("constant_speed_offset", VELOCITY, 3.15, 10.85),
        ("random_speed", VELOCITY, 0, 40),
        ("random_speed_offset", VELOCITY, 3.15, 10.85),
    ],
)
def test_the_preset_draws_veremis_ranges(name, axes, low, high):
    table = attack(name, attackers=400, seconds=3)[0].sort("vehicle", "time_ns")
    if name.endswith("offset"):
        drawn = error(table, axes)
    else:
        drawn = table.select(axes).to_numpy() - (ORIGIN if axes == POSITION else 0)
    if name == "random_speed_offset":
        assert (drawn < 0).mean(axis=0) == pytest.approx(0.5, abs=0.05)
        drawn = np.abs(drawn)

    share = (drawn - low) / (high - low)
    assert share.min() >= 0 and share.max() <= 1
    quantiles = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
    assert np.abs(np.quantile(share, quantiles, axis=0).T - quantiles).max() < 0.07
    assert abs(np.corrcoef(share.T)[0, 1]) < 0.15
    moves = np.ptp(drawn.reshape(400, 3, 2), axis=1) > 1e-9
    assert moves.all() if name.startswith("random") else not moves.any()
    assert not error(table, [axis for axis in STATE if axis not in axes]).any()
    assert set(table["label"]) == {CLASSES.index(name)}


@pytest.mark.parametrize(
    ("name", "axes"),
    [("constant_position_offset", POSITION), ("constant_speed_offset", VELOCITY)],
)
def test_offsets_point_anywhere_by_default(name, axes):
    east, north = error(attack(name, 400, seconds=1, preset=None)[0], axes).T
    octants = np.histogram(np.arctan2(north, east), 8, (-np.pi, np.pi))[0]
    assert octants.min() > 25
    assert error(attack(name, 50, preset=None, direction="positive")[0], axes).min() > 0


def test_made_up_positions_cover_the_map_by_default():
    claimed = attack("random_position", 100, preset=None)[0].select(POSITION).to_numpy()
    assert [*claimed.min(axis=0), *claimed.max(axis=0)] == pytest.approx(BOUNDS, abs=26)


def test_an_eventual_stop_is_normal_until_it_freezes():
    table = attack("eventual_stop", attackers=200, seconds=60, chance=0.2)[0]
    before, after = table.filter(label=0), table.filter(label=9)
    assert not error(before, STATE).any()
    assert len(before) / 200 == pytest.approx(4, abs=1)
    assert not after.select("vx", "vy", "ax", "ay").to_numpy().any()
    assert after.select("vehicle", "x", "y").n_unique() == 200
    assert set(table["sender_class"]) == {9}


def test_delayed_claims_are_the_senders_own_past():
    table = attack("delayed", seconds=20, delay=5 * SECOND)[0]
    true = table["true_x"].to_list()
    assert table["x"].to_list() == [true[0]] * 5 + true[:-5]


@pytest.mark.parametrize(
    ("name", "rate", "pseudonyms"),
    [
        ("dos", 4, 1),
        ("dos_random", 4, 1),
        ("dos_disruptive", 4, 1),
        ("grid_sybil", 6, 6),
        ("dos_random_sybil", 2, 60),
        ("dos_disruptive_sybil", 2, 60),
    ],
)
def test_floods_have_veremis_rates_and_identities(name, rate, pseudonyms):
    table = attack(name, honest=5)[0]
    assert np.diff(table["time_ns"]) == pytest.approx(SECOND / rate, abs=1)
    assert table["pseudonym"].n_unique() == pseudonyms


@pytest.mark.parametrize("name", ["disruptive", "dos_disruptive", "dos_disruptive_sybil"])
def test_disruptive_claims_are_overheard_from_many(name):
    table, others = attack(name, honest=6)
    owner = dict(zip(states(others), others["vehicle"], strict=True))
    victims = [owner[state] for state in states(table.filter(pl.col("time_ns") > SECOND))]
    assert np.mean(np.diff(victims) != 0) > 0.6


@pytest.mark.parametrize("name", ["data_replay", "data_replay_sybil"])
def test_a_replay_follows_one_victim_at_a_time(name):
    table, others = attack(name, honest=20, seconds=41, messages=5)
    owner = dict(zip(states(others), others["vehicle"], strict=True))
    table = table.filter(pl.col("label") > 0)
    victims = np.array([owner[state] for state in states(table)])
    assert not np.diff(victims.reshape(8, 5)).any()
    assert len(set(victims)) > 4
    renamed = np.diff(table["pseudonym"]) != 0
    assert (renamed == ((np.diff(victims) != 0) & name.endswith("sybil"))).all()


def test_a_replay_with_nobody_in_earshot_stays_normal():
    table = attack("data_replay")[0]
    assert set(table["label"]) == {0} and not error(table, STATE).any()


def test_ghosts_trail_a_neighbour_in_two_columns():
    table, victim = attack("grid_sybil", honest=1, spread=0)
    ghosts = table.filter(pl.col("label") == 16, pl.col("time_ns") > SECOND)
    pairs = ghosts.join(victim, on=["vx", "vy"])
    assert len(pairs) == len(ghosts)
    east, north = pl.col("x") - pl.col("x_right"), pl.col("y") - pl.col("y_right")
    places = pairs.select(
        behind=(-(east * pl.col("hx") + north * pl.col("hy")) / 10).round().cast(int),
        beside=((east * pl.col("hy") - north * pl.col("hx")) / 3.8).round().cast(int),
    )
    assert set(places.rows()) == {(0, 1), (1, 0), (1, 1), (2, 0), (2, 1)}
    assert not error(table.filter(label=0), STATE).any()


def test_an_attack_holds_only_between_its_start_and_end():
    table = attack("dos_random", start_s=10, end_s=20)[0]
    during = pl.col("time_ns").is_between(10 * SECOND, 20 * SECOND, closed="left")
    assert table.filter(during)["label"].to_list() == [14] * 40
    assert table.filter(~during)["label"].to_list() == [0] * 20
    assert not error(table.filter(~during), STATE).any()
