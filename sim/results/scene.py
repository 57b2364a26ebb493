"""The tables that set a run's scene: the fleet, the map, the attacks and who was where."""

from collections.abc import Mapping, Sequence

import numpy as np

from foundation.units import SECOND
from sim.attacks import Attack, Campaign
from sim.fleet import Motion
from sim.recorder import Recorder
from sim.roads.maps import RoadMap
from sim.roads.rsus import Rsus


def record_scene(
    recorder: Recorder,
    members: Mapping[str, range],
    names: list[str],
    roads: RoadMap,
    rsus: Rsus,
    campaigns: Sequence[Campaign[Attack]],
) -> None:
    recorder.table("vehicles", vehicle=np.int32, name=str, group=str).append(
        vehicle=np.arange(len(names)),
        name=names,
        group=[group for group, vehicles in members.items() for _ in vehicles],
    )
    points = np.concatenate([np.empty((0, 2)), *roads.polylines])
    recorder.table("roads", road=np.int32, x=np.float64, y=np.float64).append(
        road=np.repeat(np.arange(len(roads.polylines)), [len(line) for line in roads.polylines]),
        x=points[:, 0],
        y=points[:, 1],
    )
    recorder.table("rsus", x=np.float64, y=np.float64, range_m=np.float64).append(
        x=rsus.positions[:, 0], y=rsus.positions[:, 1], range_m=rsus.range
    )
    attacks = recorder.table(
        "attacks",
        attack=np.int32,
        vehicle=np.int32,
        kind=str,
        start_ns=np.int64,
        end_ns=np.int64,
        label=str,
    )
    for campaign in campaigns:
        attacks.append(
            attack=campaign.index,
            vehicle=list(campaign.vehicles),
            kind=campaign.attack.kind,
            start_ns=campaign.start_ns,
            end_ns=campaign.end_ns,
            label=campaign.attack.label_name,
        )


class TrackLog:
    """The true position and speed of each vehicle on the road, once a second."""

    def __init__(self, recorder: Recorder) -> None:
        self._due_ns = 0
        self._table = recorder.table(
            "tracks",
            time_ns=np.int64,
            vehicle=np.int32,
            x=np.float64,
            y=np.float64,
            speed=np.float32,
        )

    def record(self, time_ns: int, motion: Motion, last: bool = False) -> None:
        if time_ns < self._due_ns and not last:
            return
        self._due_ns = (time_ns // SECOND + 1) * SECOND
        vehicles = np.flatnonzero(motion.active)
        x, y = motion.position[vehicles].T
        self._table.append(
            time_ns=time_ns, vehicle=vehicles, x=x, y=y, speed=motion.speed[vehicles]
        )
