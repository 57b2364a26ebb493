"""Labelled tables of messages from mobility and beaconing alone, for training and studies."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from foundation.units import MINUTE, SECOND
from sim.attacks import Campaign
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.attacks.table import ATTACKS
from sim.beacons.beaconing import Beaconing
from sim.beacons.messages import FAULT_CLASSES
from sim.beacons.settings import BeaconSettings
from sim.beacons.truth import Beacons
from sim.fleet import Motion
from sim.roads.maps import RoadMap, build_roads
from sim.roads.mobility import build_mobility
from sim.roads.settings import DrivingSettings, GridSettings, RoadSettings

_EARSHOT_M = 300.0
_ARRIVAL_GAP_NS = 2 * SECOND
_LAST_TRIP_NS = 5 * MINUTE


class Moving(Protocol):
    motion: Motion

    def advance(self, end_ns: int) -> None: ...


def car_names(count: int) -> list[str]:
    return [f"car/{index}" for index in range(count)]


def simulate_messages(
    senders: int,
    seed: int,
    classes: Sequence[str] = FAULT_CLASSES,
    roads: RoadMap | None = None,
    settings: BeaconSettings | None = None,
) -> pl.DataFrame:
    """Senders that arrive one by one, make one trip and leave, in equal numbers of each class.

    The defaults are a street grid of VeReMi's size, and its preset.
    """
    roads = roads or build_roads(RoadSettings(grid=GridSettings(columns=8, rows=8)))
    arrivals_ns = senders * _ARRIVAL_GAP_NS
    end_ns = arrivals_ns + _LAST_TRIP_NS
    campaigns = [
        Campaign(index, attack_of(name), tuple(range(index, senders, len(classes))), 0, end_ns)
        for index, name in enumerate(classes)
        if name != "normal"
    ]
    groups = [(DrivingSettings(arrive_over=arrivals_ns), senders)]
    mobility = build_mobility(roads, groups, car_names(senders), seed)
    settings = settings or BeaconSettings(preset="veremi")
    return drive_and_send(mobility, roads, settings, campaigns, end_ns, seed)


def attack_of(name: str) -> BeaconAttack:
    """The attack of a class, with its default settings."""
    attack: BeaconAttack = ATTACKS[f"v2x.{name}"](kind=f"v2x.{name}", target="car")
    return attack


def drive_and_send(
    mobility: Moving,
    roads: RoadMap,
    settings: BeaconSettings,
    campaigns: Sequence[Campaign[BeaconAttack]],
    duration_ns: int,
    seed: int,
    tick_ns: int = SECOND,
) -> pl.DataFrame:
    """Every message that a fleet sends. Attackers that replay hear all within a fixed range."""
    names = car_names(len(mobility.motion.active))
    beaconing = Beaconing(settings, names, campaigns, roads.bounds, seed)
    ticks = []
    for start_ns in range(0, duration_ns, tick_ns):
        end_ns = min(start_ns + tick_ns, duration_ns)
        sent = beaconing.send(start_ns, end_ns, mobility.motion)
        _overhear(beaconing, sent, mobility.motion)
        ticks.append(sent)
        mobility.advance(end_ns)
    return pl.DataFrame(Beacons.joined(ticks).columns())


def _overhear(beaconing: Beaconing, sent: Beacons, motion: Motion) -> None:
    listeners = np.flatnonzero(beaconing.forgers.listening & motion.active).astype(np.int32)
    if len(listeners) and len(sent):
        sources, ears = KDTree(motion.position[sent.sender]), KDTree(motion.position[listeners])
        pairs = sources.sparse_distance_matrix(ears, _EARSHOT_M, output_type="ndarray")
        pairs = pairs[pairs["i"].argsort()]
        message, receiver = pairs["i"].astype(np.int32), listeners[pairs["j"]]
        others = sent.sender[message] != receiver
        beaconing.forgers.overhear(sent, message[others], receiver[others])
