import numpy as np
import polars as pl
import pytest

from accelerators.settings import AcceleratorSettings
from foundation.units import MILLISECOND, SECOND
from scenarios.engine.world import _test_drives
from sim.attacks import Campaign
from sim.can.attacks.dos import Dos
from sim.can.attacks.fuzzy import Fuzzy
from sim.can.attacks.spoof import Spoof
from sim.can.attacks.suspension import Suspension
from sim.can.build import build_car
from sim.can.buses import Buses
from sim.can.settings import BusSettings
from sim.fleet import Motion
from sim.recorder import Recorder
from twins.beacon_ids.settings import WatchSettings
from twins.can_ids.settings import MonitorSettings
from twins.detection.observations import AirObservation, BusObservation, Observations
from twins.scoring.buses import BusScores
from twins.twins import Equipment, Twins, WatchedBus

DOS = Dos(target="car")


def watch(folder, attacks, tick=100 * MILLISECOND, car="sedan", device=None, **settings):
    """The group is vehicles 2 and on. Its n-th has the n-th attack, from 1 s to 2 s of 3."""
    vehicles = range(2, 3 + len(attacks))
    names = [f"car/{index}" for index in range(vehicles.stop)]
    campaigns = [
        Campaign(index, attack, (vehicles[index],), SECOND, 2 * SECOND)
        for index, attack in enumerate(attacks)
    ]
    model, device = build_car(BusSettings(database=car)), device or AcceleratorSettings()
    bus = WatchedBus(MonitorSettings(**settings), model, _test_drives(model))
    groups = {"van": Equipment(range(2), device), "car": Equipment(vehicles, device, bus)}
    twins = Twins(groups, WatchSettings(), np.zeros_like)
    silence = AirObservation(*np.zeros((5, 0), int))
    folder.mkdir(exist_ok=True)
    with Recorder(folder) as recorder:
        buses = Buses(model, vehicles, names, campaigns, 5, recorder)
        scores = BusScores({"car": buses}, twins.monitors, campaigns, recorder)
        for end_ns in range(tick, 3 * SECOND + 1, tick):
            traffic = buses.advance(end_ns, Motion.at_rest(len(names)))
            seen = {"car": BusObservation(traffic.frames.on_the_wire(), traffic.offsets)}
            verdicts = twins.observe(Observations(end_ns, seen, silence))
            scores.score(end_ns - tick, {"car": traffic}, verdicts.buses)
        scores.finish(3 * SECOND)
    summary = scores.summary()
    del summary["groups"]
    tables = ("can_alerts", "can_attacks", "accelerators")
    return summary, *(pl.read_parquet(folder / f"{name}.parquet") for name in tables)


def test_an_attack_raises_an_alert_with_its_delay_in_parts(tmp_path):
    summary, alerts, attacks, devices = watch(tmp_path, [DOS])
    (attack,) = attacks.to_dicts()
    assert (attack["vehicle"], attack["detected"], attack["named"]) == (2, True, "dos")
    assert attack["delay_ns"] == attack["fill_ns"] + attack["queueing_ns"] + attack["inference_ns"]
    assert attack["queueing_ns"] == 0 and 10_000 < attack["inference_ns"] < 100_000
    first = alerts.filter(outcome="attack").sort("time_ns").row(0, named=True)
    assert 0 < attack["start_ns"] - SECOND < MILLISECOND
    assert (first["time_ns"], first["attack"]) == (attack["start_ns"] + attack["delay_ns"], 0)
    assert len(first["ids"]) == 48 and 0 in first["ids"]
    assert devices["vehicle"].to_list() == [2, 3]
    assert devices["served"].sum() == summary["windows"] > 200
    assert (devices["energy_j"] > devices["inference_energy_j"]).all()


def test_the_tick_changes_nothing(tmp_path):
    short, long = (
        watch(tmp_path / str(tick), [DOS, Fuzzy(target="car")], tick * MILLISECOND, shift=13)
        for tick in (10, 1000)
    )
    assert short[0] == long[0]
    assert short[1].sort("time_ns").equals(long[1].sort("time_ns"))
    assert short[2].equals(long[2])


def test_a_slow_device_falls_behind_at_a_shift_of_one(tmp_path):
    slow = AcceleratorSettings(device="gpu", mode="7 W", queue=4)
    fast, *_ = watch(tmp_path / "fast", [DOS], shift=1)
    summary, _, _, devices = watch(tmp_path / "slow", [DOS], shift=1, device=slow)
    assert fast["dropped_windows"] == 0
    assert summary["windows"] == fast["windows"]
    assert summary["dropped_windows"] == devices["dropped"].sum() > 0
    assert devices["longest_queueing_ns"][0] > 0


@pytest.mark.parametrize("car", ["sedan", "hatchback"])
def test_the_rules_name_attacks_on_any_car(tmp_path, car):
    victim = {"sedan": 0x316, "hatchback": 0x18E}[car]
    attacks = [
        DOS,
        Fuzzy(target="car"),
        Spoof(target="car", id=victim, data="ff"),
        Suspension(target="car", id=victim),
    ]
    summary, _, found, _ = watch(tmp_path, attacks, car=car, detector="rules")
    assert found["named"].to_list() == ["dos", "fuzzy", "spoof", "suspension"]
    assert (summary["attacks_detected"], summary["false_alarms"]) == (4, 0)


def test_another_cars_model_is_off_unless_asked_for(tmp_path):
    off, alerts, *_ = watch(tmp_path / "off", [DOS], car="hatchback")
    assert (off["unwatched_vehicles"], off["attacks"], off["attacks_detected"]) == (2, 0, 0)
    assert alerts.is_empty()
    forced, *_ = watch(tmp_path / "on", [DOS], car="hatchback", any_car=True)
    assert forced["unwatched_vehicles"] == 0 and forced["false_alarms"] > 0
