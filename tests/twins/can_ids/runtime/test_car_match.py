from dataclasses import replace

import numpy as np
import pytest

from foundation.errors import InputError
from foundation.units import MICROSECOND, SECOND
from scenarios.engine.world import _test_drives
from sim.can.attacks.dos import Dos
from sim.can.attacks.fuzzy import Fuzzy
from sim.can.build import build_car
from sim.can.drives import Variation, record_drive
from sim.can.frames import Frames, Label
from sim.can.logs.read import read_log
from sim.can.settings import BusSettings
from twins.can_ids.model import load_model
from twins.can_ids.recipe import CanTraining
from twins.can_ids.runtime.car_match import MatchCheck, check_match
from twins.can_ids.runtime.rules import learn_rules
from twins.can_ids.settings import MonitorSettings
from twins.can_ids.training.simulated import Drives


def car(name="sedan", **more):
    return build_car(BusSettings(database=name, **more))


def wrong(frames):
    check = MatchCheck(load_model("sedan").encoding)
    for at in range(0, len(frames), 7_000):
        check.read_on(frames[at : at + 7_000])
    check.finish()
    return check.wrong


def test_a_scenario_is_told_when_the_model_is_another_cars():
    assert check_match(MonitorSettings(), car()) == []
    assert check_match(MonitorSettings(detector="rules"), car("hatchback")) == []
    (note,) = check_match(MonitorSettings(), car("hatchback"))
    assert "another car" in note and "switched off" in note
    (note,) = check_match(MonitorSettings(any_car=True), car("hatchback"))
    assert "another car" in note and "switched off" not in note


def test_diagnostics_do_not_make_it_another_car():
    (note,) = check_match(MonitorSettings(), car(diagnostics=SECOND // 20))
    assert "does not know" in note and "another car" not in note


@pytest.mark.parametrize("name", ["hatchback", "compact"])
def test_another_cars_log_is_recognised_even_under_attack(name):
    flood = Fuzzy(target="car", start=SECOND, duration=SECOND // 2)
    assert wrong(record_drive(car(name), [flood], 5 * SECOND, 0).frames)


@pytest.mark.parametrize(
    "attack",
    [
        Dos(target="car", every=100 * MICROSECOND),
        Dos(target="car", every=10_000 * MICROSECOND),
        Fuzzy(target="car", every=100 * MICROSECOND),
        Fuzzy(target="car", every=100 * MICROSECOND, highest_id=0x3F),
        Fuzzy(target="car", every=5_000 * MICROSECOND, highest_id=0x00F),
    ],
)
def test_a_flood_from_the_first_frame_is_no_other_car(attack):
    frames = record_drive(car(), [attack], 5 * SECOND, 0).frames
    assert (frames.label != Label.NORMAL).any()
    assert wrong(frames) is None


@pytest.mark.parametrize("alone", [False, True])
def test_a_fuzzer_that_sweeps_ids_in_order_is_no_other_car(alone):
    sweep = Frames.zeros(12_000)
    sweep.time_ns[:] = np.arange(len(sweep)) * 400 * MICROSECOND
    sweep.can_id[:] = np.arange(len(sweep)) % 128
    own = [] if alone else [record_drive(car(), [], 5 * SECOND, 0).frames]
    frames = Frames.join([sweep, *own])
    assert wrong(frames[np.argsort(frames.time_ns, kind="stable")]) is None


def test_a_car_that_has_shown_itself_stays_itself():
    own = record_drive(car(), [], 10 * SECOND, 0, Variation(absent=(0x2B0,))).frames
    other = record_drive(car("compact"), [], 10 * SECOND, 0).frames
    assert wrong(Frames.join([own, replace(other, time_ns=other.time_ns + 10 * SECOND)])) is None


@pytest.mark.parametrize(
    ("name", "foreign"),
    [
        ("car_hacking_normal.csv", False),
        ("car_hacking_dos.csv", False),
        ("car_hacking_rpm.csv", False),
        ("car_hacking_fuzzy_resaved.csv", False),
        ("otids_attack_free.txt", True),
        ("can_train_and_test_dos.csv", True),
        ("road_fuzzing_attack_1.log", True),
    ],
)
def test_real_logs(shared, name, foreign):
    assert bool(wrong(read_log(shared / "data/can" / name))) == foreign


@pytest.mark.parametrize("attack", [Dos, Fuzzy])
def test_a_played_captures_own_attack_is_no_part_of_the_car(attack):
    log = record_drive(car(), [attack(target="car", start=SECOND)], 2 * SECOND, 0).frames
    played = build_car(BusSettings(capture_mode="play"), log)
    assert check_match(MonitorSettings(), played) == []
    assert learn_rules(_test_drives(played)).known_ids.tolist() == car().ids
    with pytest.raises(InputError, match="holds attacks"):
        Drives(played, [attack(target="car")], CanTraining(), 0)
