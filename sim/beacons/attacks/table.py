"""The beacon attacks by the `kind` that a scenario gives them."""

from typing import Any

from foundation.plugins import Registry

_BUILT_IN = {
    "v2x.constant_position": "sim.beacons.attacks.position:ConstantPosition",
    "v2x.constant_position_offset": "sim.beacons.attacks.position:ConstantPositionOffset",
    "v2x.random_position": "sim.beacons.attacks.position:RandomPosition",
    "v2x.random_position_offset": "sim.beacons.attacks.position:RandomPositionOffset",
    "v2x.constant_speed": "sim.beacons.attacks.speed:ConstantSpeed",
    "v2x.constant_speed_offset": "sim.beacons.attacks.speed:ConstantSpeedOffset",
    "v2x.random_speed": "sim.beacons.attacks.speed:RandomSpeed",
    "v2x.random_speed_offset": "sim.beacons.attacks.speed:RandomSpeedOffset",
    "v2x.eventual_stop": "sim.beacons.attacks.replay:EventualStop",
    "v2x.disruptive": "sim.beacons.attacks.replay:Disruptive",
    "v2x.data_replay": "sim.beacons.attacks.replay:DataReplay",
    "v2x.delayed": "sim.beacons.attacks.replay:Delayed",
    "v2x.dos": "sim.beacons.attacks.flood:BeaconDos",
    "v2x.dos_random": "sim.beacons.attacks.flood:DosRandom",
    "v2x.dos_disruptive": "sim.beacons.attacks.flood:DosDisruptive",
    "v2x.grid_sybil": "sim.beacons.attacks.sybil:GridSybil",
    "v2x.data_replay_sybil": "sim.beacons.attacks.sybil:DataReplaySybil",
    "v2x.dos_random_sybil": "sim.beacons.attacks.sybil:DosRandomSybil",
    "v2x.dos_disruptive_sybil": "sim.beacons.attacks.sybil:DosDisruptiveSybil",
}
ATTACKS: Registry[Any] = Registry(
    "ATTACKS", "attack", _BUILT_IN, "sim.beacons.attacks.base:BeaconAttack"
)
