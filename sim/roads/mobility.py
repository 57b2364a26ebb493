"""Moves the fleet from tick to tick, by simulated driving or from a recorded trace."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from foundation.units import MILLISECOND, SECOND
from sim.fleet import Motion
from sim.roads import driving
from sim.roads.demand import check_groups
from sim.roads.journeys import plan_journeys
from sim.roads.links import build_links
from sim.roads.maps import RoadMap
from sim.roads.playback import Playback
from sim.roads.settings import Groups
from sim.roads.tally import absent_fleet, traffic_summary

_LONGEST_STEP_NS = 100 * MILLISECOND


class Mobility(Protocol):
    motion: Motion

    def advance(self, end_ns: int) -> None:
        """Bring `motion` up to this time."""

    def summary(self) -> dict[str, Any]: ...


def build_mobility(roads: RoadMap, groups: Groups, names: Sequence[str], seed: int) -> Mobility:
    check_groups(roads, groups)
    if roads.trace:
        return Playback(roads.trace.path, len(names))
    return RoadTraffic(roads, groups, names, seed)


class RoadTraffic:
    """Simulated driving. A tick's work follows the vehicles on the road, not the whole fleet."""

    def __init__(self, roads: RoadMap, groups: Groups, names: Sequence[str], seed: int) -> None:
        streets = build_links(roads.layout)
        self._cars, routes = plan_journeys(roads, streets, groups, names, seed)
        self._roster = np.zeros((4, len(names)), np.int32)
        # Of those who start together, leaders enter first, so that each can match the one ahead.
        self._roster[driving.BY_START] = np.lexsort((-self._cars["s"], self._cars["starts_at"]))
        self._books = np.zeros(1, driving.BOOKS)[0]
        self._state = (self._cars, streets, routes, self._roster, self._books)
        self._now_ns = self._gone = 0
        self.motion = absent_fleet(len(names))
        driving.admit(*self._state, 0.0)
        self._publish()

    def advance(self, end_ns: int) -> None:
        steps = math.ceil((end_ns - self._now_ns) / _LONGEST_STEP_NS)
        for remaining in range(steps, 0, -1):
            step_ns = (end_ns - self._now_ns) // remaining
            driving.decide(*self._state, self._now_ns / SECOND, step_ns / SECOND)
            driving.move(*self._state, self._now_ns / SECOND, step_ns / SECOND)
            self._now_ns += step_ns
            driving.admit(*self._state, self._now_ns / SECOND)
        self._publish()

    def summary(self) -> dict[str, Any]:
        books = self._books
        return {
            **traffic_summary(
                int(books["gone"] + books["driving"]),
                int(books["gone"]),
                int(books["most_at_once"]),
                float(books["metres"]),
                float(books["vehicle_seconds"]),
            ),
            "waiting_to_enter": int(books["waiting"]),
            "never_entered": int(books["never_entered"]),
            "gave_up_in_jams": int(books["gave_up"]),
        }

    def _publish(self) -> None:
        motion, books = self.motion, self._books
        fields = (motion.position, motion.speed, motion.acceleration, motion.heading)
        driving.publish(
            self._cars,
            self._roster[driving.DRIVING, : books["driving"]],
            self._roster[driving.GONE, self._gone : books["gone"]],
            motion.active,
            *fields,
            motion.yaw_rate,
        )
        self._gone = int(books["gone"])
