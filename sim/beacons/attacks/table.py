"""The beacon attacks by the `kind` that a scenario gives them."""

from sim.beacons.attacks import flood, position, replay, speed, sybil
from sim.beacons.attacks.base import BeaconAttack

ATTACKS: dict[str, type[BeaconAttack]] = {
    "v2x.constant_position": position.ConstantPosition,
    "v2x.constant_position_offset": position.ConstantPositionOffset,
    "v2x.random_position": position.RandomPosition,
    "v2x.random_position_offset": position.RandomPositionOffset,
    "v2x.constant_speed": speed.ConstantSpeed,
    "v2x.constant_speed_offset": speed.ConstantSpeedOffset,
    "v2x.random_speed": speed.RandomSpeed,
    "v2x.random_speed_offset": speed.RandomSpeedOffset,
    "v2x.eventual_stop": replay.EventualStop,
    "v2x.disruptive": replay.Disruptive,
    "v2x.data_replay": replay.DataReplay,
    "v2x.delayed": replay.Delayed,
    "v2x.dos": flood.BeaconDos,
    "v2x.dos_random": flood.DosRandom,
    "v2x.dos_disruptive": flood.DosDisruptive,
    "v2x.grid_sybil": sybil.GridSybil,
    "v2x.data_replay_sybil": sybil.DataReplaySybil,
    "v2x.dos_random_sybil": sybil.DosRandomSybil,
    "v2x.dos_disruptive_sybil": sybil.DosDisruptiveSybil,
}
