import numpy as np
import polars as pl
import pytest
import simpy

from accelerators.float_work import FloatWork
from accelerators.settings import AcceleratorSettings
from foundation.units import MILLISECOND, SECOND
from sim.fleet import Motion
from sim.radio.network import AccessNetwork
from sim.radio.settings import RadioSettings
from sim.recorder import Recorder
from sim.roads.rsus import Rsus
from sim.roads.settings import RsuSettings
from tests.twins.learning.toy import ToyTask, rows
from twins.learning.executor import InlineExecutor
from twins.learning.federation import Federation
from twins.learning.settings import LearningSettings

FAR = 10_000
WIDTH = 250  # 1,000 bytes of weights: one second alone on the unit below


class Fleet:
    """Parked vehicles near one unit. `moves` maps a second to {vehicle: metres from the unit}."""

    def __init__(self, folder, held, seconds, moves=None, **settings):
        env, motion = simpy.Environment(), Motion.at_rest(len(held))
        rsus = Rsus(RsuSettings(capacity=8_000, latency=0), np.zeros((1, 2)), 1)
        network = AccessNetwork(env, RadioSettings(), rsus, motion)
        self.task = ToyTask(env, held)
        settings = LearningSettings(**{"rounds": 1, "round_every": 10 * SECOND} | settings)
        names = [f"car/{index}" for index in range(len(held))]
        devices = [AcceleratorSettings()] * len(held)

        def drive():
            for second in range(seconds):
                for vehicle, metres in (moves or {}).get(second, {}).items():
                    motion.position[vehicle, 0] = metres
                network.advance(env.now, motion)
                yield env.timeout(SECOND)

        with Recorder(folder) as recorder:
            federation = Federation(
                env, settings, self.task, network, InlineExecutor(), names, 0, recorder, devices
            )
            env.run(env.process(drive()))
            federation.finish()
        self.summary = federation.summary()
        self.rounds = pl.read_parquet(folder / "rounds.parquet")
        self.participation = pl.read_parquet(folder / "participation.parquet")
        self.confusion = pl.read_parquet(folder / "confusion.parquet")


def test_an_update_takes_its_airtime_and_its_devices_time(tmp_path):
    fleet = Fleet(tmp_path, [rows(1, 100, WIDTH)], 25, local_epochs=3)
    work = FloatWork(AcceleratorSettings()).training(ToyTask.macs, 300, 64)
    (row,) = fleet.participation.to_dicts()
    assert row["downloaded_ns"] == pytest.approx(11 * SECOND, abs=10)
    assert row["trained_ns"] - row["downloaded_ns"] == work.time_ns
    assert row["uploaded_ns"] - row["trained_ns"] == pytest.approx(SECOND, abs=10)
    assert fleet.summary["training_energy_j"] == work.energy_j
    assert fleet.summary["bytes_up"] == fleet.summary["bytes_down"] == 1_000


def test_only_updates_that_arrive_are_averaged_and_every_miss_has_its_reason(tmp_path):
    held = [
        rows(value, count, WIDTH) for value, count in [(1, 30), (5, 10), (9, 9), (9, 9), (9, 9)]
    ]
    held.append(rows(9, 0, WIDTH))
    # Four share the unit. One leaves while downloading, and one after it has the model.
    moves = {0: {2: FAR}, 11: {3: FAR}, 14: {4: FAR}}
    fleet = Fleet(tmp_path, held, 25, moves)
    assert fleet.participation["outcome"].to_list() == [
        *("joined", "joined", "out_of_coverage", "download_late", "upload_late", "no_samples")
    ]
    np.testing.assert_allclose(fleet.task.saved, (30 * 1 + 10 * 5) / 40)
    assert fleet.rounds.select("invited", "updates", "outcome").row(0) == (4, 2, "aggregated")


def test_training_that_outlasts_the_deadline_misses_it(tmp_path):
    held = [rows(1, 10_000, WIDTH)]
    fleet = Fleet(tmp_path, held, 25, deadline=1_001 * MILLISECOND, local_epochs=100)
    assert fleet.summary["missed"] == {"training_late": 1}
    assert fleet.summary["rounds_failed"] == {"no_updates": 1}
    assert fleet.task.saved is None and fleet.summary["accuracy"] is None


def test_a_round_with_nobody_in_range_is_recorded_and_survived(tmp_path):
    fleet = Fleet(tmp_path, [rows(1, 10, WIDTH)], 35, {0: {0: FAR}, 15: {0: 0}}, rounds=2)
    assert fleet.rounds["outcome"].to_list() == ["no_clients", "aggregated"]
    assert fleet.summary["rounds_completed"] == 1


def test_a_nan_update_is_recorded_and_left_out(tmp_path):
    fleet = Fleet(tmp_path, [rows(np.nan, 10, WIDTH), rows(2, 10, WIDTH)], 25)
    assert fleet.participation["outcome"].to_list() == ["not_finite", "joined"]
    np.testing.assert_allclose(fleet.task.saved, 2)


def test_twins_get_a_model_only_by_download_and_never_an_untrained_one(tmp_path):
    held = [rows(1, 10, WIDTH), rows(1, 10, WIDTH)]
    fleet = Fleet(tmp_path, held, 55, {0: {1: FAR}, 35: {1: 0}}, rounds=2)
    installed = [
        (vehicle, round(at / SECOND), model) for vehicle, at, model in fleet.task.installed
    ]
    assert installed == [(0, 21, 1.0), (0, 31, 2.0), (1, 41, 2.0)]


def test_the_end_of_the_run_closes_a_round_with_what_has_arrived(tmp_path):
    fleet = Fleet(tmp_path, [rows(1, 10, WIDTH)], 15)
    assert fleet.rounds.select("time_ns", "outcome").row(0) == (15 * SECOND, "aggregated")


def test_accuracy_is_balanced_over_the_held_out_classes(tmp_path):
    fleet = Fleet(tmp_path, [rows(1, 10, WIDTH)], 25)
    assert fleet.confusion.drop("round").rows() == [("normal", "odd", 1), ("odd", "odd", 3)]
    assert fleet.summary["accuracy"] == 0.5


def test_a_cohort_is_drawn_afresh_each_round(tmp_path):
    fleet = Fleet(tmp_path, [rows(1, 10, 2)] * 12, 45, rounds=3, clients_per_round=3)
    joined = fleet.participation.filter(outcome="joined").group_by("round").agg("vehicle")
    cohorts = {tuple(vehicles) for vehicles in joined["vehicle"]}
    assert len(cohorts) == 3 and {len(cohort) for cohort in cohorts} == {3}


@pytest.mark.parametrize("limit", ["clients", "clients_per_round"])
def test_vehicles_that_rounds_leave_out_get_each_model_once(tmp_path, limit):
    fleet = Fleet(tmp_path, [rows(1, 10, WIDTH)] * 3, 40, rounds=3, **{limit: 1})
    # Each round adds 1 to the weights. Rounds 1 and 2 close at 20 s and 30 s.
    for vehicle in range(3):
        got = [(at, weight) for who, at, weight in fleet.task.installed if who == vehicle]
        assert [(at // (10 * SECOND), weight) for at, weight in got] == [(2, 1), (3, 2)]
    assert fleet.rounds["updates"].to_list() == [1, 1, 1]
