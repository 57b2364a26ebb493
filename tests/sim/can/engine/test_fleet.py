from dataclasses import astuple

import numpy as np

from sim.attacks import Campaign
from sim.can.attacks import Dos, Replay
from sim.can.drivetrain import sensor_values
from sim.can.engine import fleet
from sim.can.network import CanNetwork
from tests.sim.can.helpers import MS, car_from

VEHICLES = 200


def advanced(monkeypatch, threads):
    """The flood overflows the buffers, and some vehicles are off the road."""
    monkeypatch.setattr(fleet, "most_threads", lambda: threads)
    window = {"target": "car", "start": 100 * MS, "duration": 200 * MS}
    attacks = Dos(**window, every=200_000), Replay(**window, record=50 * MS)
    campaigns = [
        Campaign(index, attack, tuple(range(index, VEHICLES, 2)), 100 * MS, 300 * MS)
        for index, attack in enumerate(attacks)
    ]
    network = CanNetwork(car_from(), [f"car/{n}" for n in range(VEHICLES)], campaigns, 0)
    assert len(network.engine._shares) == threads
    drive = sensor_values(*np.random.default_rng(0).random((4, VEHICLES, 1)))
    results = []
    for end in range(100 * MS, 400 * MS, 100 * MS):
        traffic, _ = network.advance(end, np.arange(VEHICLES) % 11 > 0, drive)
        results += [*astuple(traffic.frames), traffic.offsets]
    return [*results, network.engine.latency()]


def test_threads_change_no_frame_and_no_latency(monkeypatch):
    alone = advanced(monkeypatch, 1)
    assert alone[-1]["dropped"].any()
    for expected, found in zip(alone, advanced(monkeypatch, 3), strict=True):
        np.testing.assert_array_equal(found, expected)
