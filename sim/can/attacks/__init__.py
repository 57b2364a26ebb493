"""Attacks on a simulated CAN bus."""

from sim.can.attacks.base import CanAttack
from sim.can.attacks.bus_off import BusOff
from sim.can.attacks.dos import Dos
from sim.can.attacks.drift import Drift
from sim.can.attacks.fuzzy import Fuzzy
from sim.can.attacks.masquerade import Masquerade
from sim.can.attacks.replay import Replay
from sim.can.attacks.spoof import Spoof
from sim.can.attacks.suspension import Suspension
from sim.can.attacks.table import ATTACKS

__all__ = [
    "ATTACKS",
    "BusOff",
    "CanAttack",
    "Dos",
    "Drift",
    "Fuzzy",
    "Masquerade",
    "Replay",
    "Spoof",
    "Suspension",
]
