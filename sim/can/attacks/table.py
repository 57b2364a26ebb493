"""The CAN attacks by the `kind` that a scenario gives them."""

from typing import Any

from foundation.plugins import Registry

_BUILT_IN = {
    "can.dos": "sim.can.attacks.dos:Dos",
    "can.fuzzy": "sim.can.attacks.fuzzy:Fuzzy",
    "can.spoof": "sim.can.attacks.spoof:Spoof",
    "can.replay": "sim.can.attacks.replay:Replay",
    "can.suspension": "sim.can.attacks.suspension:Suspension",
    "can.masquerade": "sim.can.attacks.masquerade:Masquerade",
    "can.bus_off": "sim.can.attacks.bus_off:BusOff",
    "can.drift": "sim.can.attacks.drift:Drift",
}
ATTACKS: Registry[Any] = Registry("ATTACKS", "attack", _BUILT_IN, "sim.can.attacks.base:CanAttack")
