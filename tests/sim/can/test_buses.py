import numpy as np
import polars as pl
import pytest

from sim.attacks import Campaign
from sim.can.attacks import BusOff, Dos, Spoof
from sim.can.buses import Buses
from sim.can.drives import Variation, record_drive
from sim.can.frames import ERROR_FRAME, Label
from sim.fleet import Motion
from sim.recorder import Recorder
from tests.sim.can.helpers import MS, SECOND, car_from

NAMES = ["van/0", "car/0", "car/1"]
TICK = 100 * MS
SPEED = "Engine.VehicleSpeed"


def simulate(folder, car, attack=None, each_tick=lambda *_: None):
    """Six seconds at 10 m/s. The attack hits car/1 in the third and fourth."""
    campaigns = [Campaign(7, attack, (0, 2), 2 * SECOND, 4 * SECOND)] if attack else []
    motion = Motion.at_rest(3)
    motion.speed[:] = 10
    with Recorder(folder) as recorder:
        buses = Buses(car, [1, 2], NAMES, campaigns, 0, recorder)
        for end_ns in range(TICK, 6 * SECOND + 1, TICK):
            each_tick(buses, buses.advance(end_ns, motion), end_ns, motion)
        buses.finish()
        return buses.summary()


def speeds_read(folder, attack, car=None):
    rows, random = [], np.random.default_rng(0)

    def read(buses, traffic, end_ns, motion):
        vehicle, times = np.array([2, 1] * 10), end_ns - random.integers(1, TICK, 20)
        rows.append(
            pl.DataFrame(
                {"vehicle": vehicle, "time": times, **vars(buses.bus_speed.at(vehicle, times))}
            )
        )

    simulate(folder, car or car_from(beacon_speed=SPEED), attack, read)
    readings = pl.concat(rows).filter(pl.col("time") > 20 * MS)
    hit = (pl.col("vehicle") == 2) & pl.col("time").is_between(2 * SECOND, 4 * SECOND + 20 * MS)
    calm = readings.filter(~hit)
    assert (
        calm["speed"].to_numpy() == pytest.approx(10) and not (calm["forged"] | calm["stale"]).any()
    )
    return readings.filter(hit)


def test_a_spoof_forges_most_readings_of_the_speed_and_none_before(tmp_path):
    hit = speeds_read(tmp_path, Spoof(target="car", signal=SPEED, value=144))
    assert 0.8 < hit["forged"].mean() < 0.98
    assert hit["speed"].to_numpy() == pytest.approx(np.where(hit["forged"], 40, 10))
    signals = pl.read_parquet(tmp_path / "can_signals.parquet")
    forged = signals.filter("forged").select("vehicle", "campaign", "true_value", "bus_value")
    assert forged.unique().rows() == [(2, 7, 36, 144)]


def test_a_flood_makes_the_speed_stale(tmp_path):
    hit = speeds_read(tmp_path, Dos(target="car", every=200_000))
    assert hit["stale"].mean() > 0.95 and hit["age_ns"].max() > 1.9 * SECOND
    assert not hit["forged"].any()


def test_a_spoof_crosses_the_gateway_to_the_monitored_bus(tmp_path):
    route = {"to": "body", "messages": ["Engine"]}
    car = car_from(buses={"body": {}}, gateway=[route], monitor="body", beacon_speed=SPEED)
    assert car.ids == [0x316]
    hit = speeds_read(tmp_path, Spoof(target="car", bus="main", signal=SPEED, value=144), car)
    assert hit["forged"].mean() > 0.8


def test_the_run_folder_agrees_with_the_traffic(tmp_path):
    counts = []
    summary = simulate(
        tmp_path,
        car_from(),
        Dos(target="car"),
        lambda buses, traffic, *_: counts.append(np.diff(traffic.offsets)),
    )
    frames, load, messages = (
        pl.read_parquet(tmp_path / f"can_{name}.parquet") for name in ("frames", "load", "messages")
    )
    assert summary["frames"] == np.sum(counts) == load["frames"].sum()
    assert set(frames["vehicle"]) == {2} and len(frames) == np.sum(counts[10:50], axis=0)[1]
    assert frames["data"].bin.size().to_list() == frames["length"].to_list()
    assert summary["injected_frames"] == (frames["label"] == Label.DOS).sum()
    assert summary["peak_load"]["main"] > 0.99
    assert load.filter(vehicle=1)["load"].to_numpy() == pytest.approx(0.465, abs=0.01)
    calm, flooded = messages.filter(attacked=False), messages.filter(attacked=True)
    assert (calm["max_latency_ns"] <= calm["bound_ns"]).all() and not calm["dropped"].sum()
    assert flooded["dropped"].sum() == summary["dropped_frames"] > 1000
    assert (flooded["max_latency_ns"] > flooded["bound_ns"]).any()


def test_error_frames_are_recorded_but_reach_no_receiver(tmp_path):
    seen = []

    def look(buses, traffic, end_ns, motion):
        assert not np.any(traffic.frames.flags & ERROR_FRAME)
        assert traffic.offsets[-1] == len(traffic.frames)
        seen.append(buses.outages)

    summary = simulate(tmp_path, car_from(), BusOff(target="car", ecu="SAS"), look)
    frames = pl.read_parquet(tmp_path / "can_frames.parquet")
    assert summary["error_frames"] == len(frames.filter(flags=ERROR_FRAME, label=Label.BUS_OFF)) > 0
    outages = pl.read_parquet(tmp_path / "can_outages.parquet")
    assert len(outages) == len(seen[-1]) == summary["bus_offs"] > 15 and not len(seen[19])
    assert outages.select("vehicle", "campaign").unique().rows() == [(2, 7)]


def test_a_vehicle_off_the_road_is_silent_and_starts_without_a_backlog(tmp_path):
    counts = []

    def park(buses, traffic, end_ns, motion):
        counts.append(traffic.offsets[1])
        motion.active[1] = not SECOND <= end_ns < 3 * SECOND

    summary = simulate(tmp_path, car_from(), each_tick=park)
    assert not any(counts[10:30]) and counts[30:] == pytest.approx([195] * 30, abs=12)
    assert summary["load"]["main"] == pytest.approx(0.465, abs=0.01)


def test_a_drive_varies_as_asked():
    car = car_from()
    plain = record_drive(car, [], 10 * SECOND, 0).frames
    lacking = record_drive(car, [], 10 * SECOND, 0, Variation(absent=[0x2B0])).frames
    assert set(plain.can_id) - set(lacking.can_id) == {0x2B0}
    lossy = record_drive(car, [], 10 * SECOND, 0, Variation(loss=0.1)).frames
    assert len(lossy) / len(plain) == pytest.approx(0.9, abs=0.03)
    shaky = record_drive(
        car, [], 10 * SECOND, 0, Variation(jitter_ns=3 * MS, clock_spread=0.01)
    ).frames
    gaps = [np.diff(frames.time_ns[frames.can_id == 0x2B0]) for frames in (plain, shaky)]
    assert gaps[1].std() > 2 * gaps[0].std() and abs(gaps[1].mean() / gaps[0].mean() - 1) > 5e-4
