import numpy as np
import pytest
import simpy

from foundation.units import SECOND
from sim.fleet import Motion
from sim.radio.network import AccessNetwork
from sim.radio.settings import RadioSettings
from sim.roads.rsus import Rsus
from sim.roads.settings import RsuSettings

MEGABIT = 125_000


def network(metres, latency=0, **radio):
    """Units of 1 Mbit/s at 0 m and 1,000 m, with a range of 100 m."""
    motion = Motion.at_rest(len(metres))
    motion.position[:, 0] = metres
    settings = RsuSettings(range=100, capacity=1_000_000, latency=latency)
    rsus = Rsus(settings, np.array([[0.0, 0], [1_000, 0]]), 1)
    return AccessNetwork(simpy.Environment(), RadioSettings(**radio), rsus, motion)


def seconds_until(net, transfer):
    net.env.run(transfer)
    return net.env.now / SECOND


def move(net, seconds, vehicle, metres):
    net.env.run(round(seconds * SECOND))
    net.motion.position[vehicle, 0] = metres
    net.advance(net.env.now, net.motion)


def test_transfers_share_their_own_unit_only():
    net = network([0, 10, 1_000])
    short, long = net.transfer(0, MEGABIT, "up"), net.transfer(1, 3 * MEGABIT, "down")
    elsewhere = net.transfer(2, MEGABIT, "up")
    assert [seconds_until(net, each) for each in (elsewhere, short, long)] == [1, 2, 4]
    assert long.airtime_ns == pytest.approx(3 * SECOND)
    summary = net.summary()
    assert (summary["bytes_up"], summary["completed"], summary["airtime_s"]) == (2 * MEGABIT, 3, 5)


def test_a_transfer_pauses_between_units_and_resumes():
    net = network([0], latency=SECOND // 4)
    transfer = net.transfer(0, 2 * MEGABIT, "up")
    move(net, 0.5, 0, 500)
    assert not net.connected[0]
    move(net, 10, 0, 950)
    assert transfer.moved_bytes == MEGABIT // 2
    assert seconds_until(net, transfer) == 11.75
    assert net.summary()["pauses"] == 1


def test_cancelling_frees_the_channel_and_is_harmless_twice():
    net = network([0, 0])
    dropped, kept = net.transfer(0, 9 * MEGABIT, "up"), net.transfer(1, 2 * MEGABIT, "up")
    net.env.run(SECOND)
    dropped.cancel()
    dropped.cancel()
    assert seconds_until(net, kept) == 2.5
    kept.cancel()
    net.env.run()
    assert not dropped.triggered
    assert (net.summary()["cancelled"], net.summary()["bytes_up"]) == (1, 2.5 * MEGABIT)


def test_either_path_falls_back_to_the_mobile_network():
    cellular = {"uplink": 500_000, "latency": 0}
    net = network([0, 500], updates_via="either", cellular=cellular)
    assert net.connected.all()
    transfer = net.transfer(0, 2 * MEGABIT, "up")
    move(net, 1, 0, 500)
    assert seconds_until(net, transfer) == 3


def test_cellular_needs_no_unit_but_ends_when_the_vehicle_leaves():
    net = network([0, 500], updates_via="cellular")
    net.motion.active[0] = False
    gone, going = (net.transfer(vehicle, 20 * MEGABIT, "down") for vehicle in (0, 1))
    assert seconds_until(net, going) == 1.05
    assert gone.moved_bytes == 0
