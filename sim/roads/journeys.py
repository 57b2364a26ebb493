"""Gives every vehicle its driver, start and first goal, and the travel times to the goals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.special import ndtri

from foundation.errors import InputError
from foundation.randomness import stream, stream_keys
from sim.roads.cars import CAR, ENDLESS, FAR
from sim.roads.demand import Trip, read_demand, standing_places, starts_on_road
from sim.roads.links import NOBODY, Records, Streets
from sim.roads.maps import RoadMap
from sim.roads.settings import DriverSettings, DrivingSettings, Groups
from sim.roads.wayfinding import Routes

_GOALS_AT_ONCE = 64
_LANE_CHANGE_S = 1.0
_CHANGE_ROOM, _CHANGE_BRAKING = 25.0, 3.3
_HURRIED_CHANGE_METRE_S = 150.0
"""A change costs more the shorter the road, so that drivers get into lane early."""


Indices = NDArray[np.int64]

_FEWEST_GOALS, _ROUTE_CELLS = 256, 2_000_000
_NEXT_GOALS = 4_096
_ATTEMPTS = 12
_SHORTEST_TRIP = 0.25
"""Of the map's diagonal, as the crow flies."""
_JUNCTION_MARGIN = 8.0


def plan_journeys(
    roads: RoadMap, streets: Streets, groups: Groups, names: Sequence[str], seed: int
) -> tuple[Records, Routes]:
    demands = [read_demand(g.demand, roads, count) if g.demand else [] for g, count in groups]
    planner = _Planner(roads, streets, groups, seed, {t.goal for trips in demands for t in trips})
    cars = np.zeros(len(names), CAR)
    first = 0
    for (group, count), trips in zip(groups, demands, strict=True):
        members, owners = cars[first : first + count], names[first : first + count]
        first += count
        members["key"] = stream_keys(seed, "driving", owners)
        members["trips_left"] = group.trips_each or ENDLESS
        _seat_drivers(members, group.driver)
        if trips:
            planner.follow(members, trips, group)
        else:
            planner.invent(members, group)
    cars["goal_road"] = planner.routes.goal_roads[cars["goal"]]
    return cars, planner.routes


def _draws(cars: Records, purpose: str, attempt: int = 0) -> NDArray[np.float64]:
    """One draw from [0, 1) for each car, from its own key."""
    odd = stream(0, purpose, attempt).integers(2**63, size=2, dtype=np.uint64) * 2 + 1
    mixed = cars["key"] * odd[0]
    return np.asarray((((mixed ^ (mixed >> 32)) * odd[1]) >> 11) * 2.0**-53)


def _pick(weights: NDArray[np.float64], draws: NDArray[np.float64]) -> Indices:
    return np.searchsorted(weights.cumsum() / weights.sum(), draws, "right").clip(
        0, len(weights) - 1
    )


def _seat_drivers(cars: Records, driver: DriverSettings) -> None:
    deviation = ndtri(_draws(cars, "pace")).clip(-2, 2)
    cars["speed_factor"] = driver.speed_factor * (1 + driver.speed_spread * deviation)
    cars["most_acceleration"] = driver.acceleration * (0.85 + 0.3 * _draws(cars, "vigour"))
    cars["top_speed"], cars["length"] = driver.top_speed, driver.length
    cars["braking"], cars["headway"] = driver.deceleration, driver.headway / 1e9


class _Planner:
    def __init__(
        self, roads: RoadMap, streets: Streets, groups: Groups, seed: int, demanded: set[int]
    ) -> None:
        self._roads, self._streets = roads, streets
        every = roads.layout.roads
        self._widths = np.diff(streets.first_lanes)
        self._starts = np.array([road.lanes[0][0] for road in every])
        self._ends = np.array([road.lanes[0][-1] for road in every])
        self._kerb = self._widths * np.array([road.length for road in every]) + 1e-9
        # Wide, fast roads carry most of the traffic that crosses a map's edge.
        self._flow = (self._widths * np.array([max(road.speed_limits) for road in every])) ** 2
        self._entries = np.isin(np.arange(len(every)), roads.layout.entries)
        self._exits = np.isin(np.arange(len(every)), roads.layout.exits)
        self.routes = self._route(seed, demanded)
        place, places = standing_places(roads, groups)
        lanes = streets.links[: streets.first_lanes[-1]]
        # The inner lanes of a bend are shorter than the road.
        fitting = (lanes["length"] // (place - 0.5)).astype(np.int64)
        self._places = np.minimum([places.get(road, 0) for road in lanes["road"]], fitting)
        self._taken: set[int] = set()

    def _route(self, seed: int, demanded: set[int]) -> Routes:
        """Every road is a goal on a small map; on a large one, a sample bounds the table."""
        circuits, circuit_of = self._roads.circuits, np.full(len(self._kerb), NOBODY)
        for row, circuit in enumerate(circuits):
            circuit_of[circuit] = row
        most = max(_FEWEST_GOALS, _ROUTE_CELLS // self._streets.first_lanes[-1])
        shuffled = stream(seed, "goals").permutation(len(circuit_of))
        chosen = [shuffled[kind[shuffled]][:most] for kind in (self._exits, circuit_of == NOBODY)]
        for row in range(len(circuits)):
            chosen.append(shuffled[circuit_of[shuffled] == row][: most // len(circuits) + 1])
        goals = np.unique(np.concatenate([*chosen, np.array(list(demanded), np.int64)]))
        spread = np.linspace(0, 1, _NEXT_GOALS, endpoint=False)
        next_goals = np.empty((len(circuits), _NEXT_GOALS), np.int64)
        for row in range(len(circuits)):
            next_goals[row] = _pick((self._kerb * (circuit_of == row))[goals], spread)
        return Routes(_times_to_goals(self._streets, goals), goals, next_goals, circuit_of)

    def follow(self, cars: Records, trips: list[Trip], group: DrivingSettings) -> None:
        start, origin, goal, position, speed = map(np.array, zip(*trips, strict=True))
        cars["starts_at"], cars["speed"] = group.arrive_from / 1e9 + start, speed.clip(0)
        cars["goal"] = np.searchsorted(self.routes.goal_roads, goal)
        self._start_on(cars, origin, position)
        if len(lost := np.flatnonzero(~self._reaches(cars["goal"], origin))):
            ends = (self._roads.layout.roads[end[lost[0]]].name for end in (origin, goal))
            raise InputError("no route leads from road {!r} to {!r}".format(*ends), group.demand)

    def invent(self, cars: Records, group: DrivingSettings) -> None:
        span = group.arrive_over or 0
        cars["starts_at"] = (group.arrive_from + span * _draws(cars, "arrival")) / 1e9
        single, circuit_of = group.trips_each == 1, self.routes.circuit_of
        if starts_on_road(group):
            self._spread_out(cars)
            origin = self._streets.links["road"][cars["plan"][:, 0]].astype(np.int64)
            if single:
                self._choose_trips(cars, group.through_traffic, origin)
        else:
            from_outside = np.zeros(len(cars), np.bool_)
            if single:
                origin, from_outside = self._choose_trips(cars, group.through_traffic, None)
            else:
                origin = _pick(self._kerb * (circuit_of != NOBODY), _draws(cars, "origin"))
            length = self._streets.links["length"][self._streets.first_lanes[origin]]
            self._start_on(cars, origin, np.where(from_outside, 0, _draws(cars, "kerb") * length))
            cars["speed"] = np.where(from_outside, FAR, 0)
        if not single:
            column = (_draws(cars, "goal") * _NEXT_GOALS).astype(np.int64)
            cars["goal"] = self.routes.next_goals[circuit_of[origin], column]

    def _choose_trips(
        self, cars: Records, through: float, given_origin: Indices | None
    ) -> tuple[Indices, NDArray[np.bool_]]:
        """Set the goals of single trips. Returns the origins, and which are entries to the map."""
        goals, kerb = self.routes.goal_roads, self._kerb
        west, south, east, north = self._roads.bounds
        shortest = _SHORTEST_TRIP * np.hypot(east - west, north - south)
        enters = _draws(cars, "enters") < through * self._entries.any()
        leaves = _draws(cars, "leaves") < through * self._exits.any()
        # Failing all attempts, a vehicle drives just the road that it starts on.
        cars["goal"] = _pick(kerb[goals], _draws(cars, "fallback"))
        origin = goals[cars["goal"]] if given_origin is None else given_origin
        from_outside, settled = np.zeros((2, len(cars)), np.bool_)
        for attempt in range(_ATTEMPTS):
            first, last = _draws(cars, "origin", attempt), _draws(cars, "goal", attempt)
            start, goal = _pick(kerb, first), _pick(kerb[goals], last)
            if enters.any():
                start = np.where(enters, _pick(self._flow * self._entries, first), start)
            if leaves.any():
                goal = np.where(leaves, _pick((self._flow * self._exits)[goals], last), goal)
            start = start if given_origin is None else given_origin
            better = ~settled & self._reaches(goal, start)
            origin, from_outside = np.where(better, start, origin), from_outside | better & enters
            cars["goal"][better] = goal[better]
            apart = np.hypot(*(self._ends[goals[goal]] - self._starts[start]).T)
            settled |= better & (apart > shortest)
        return origin, from_outside

    def _reaches(self, goal: Indices, origin: Indices) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.routes.times[goal, self._streets.first_lanes[origin]]))

    def _start_on(self, cars: Records, road: Indices, position: NDArray[np.float64]) -> None:
        across = (_draws(cars, "lane") * self._widths[road]).astype(np.int64)
        cars["plan"][:, 0] = lane = self._streets.first_lanes[road] + across
        farthest = self._streets.links["length"][lane] - _JUNCTION_MARGIN
        cars["s"] = np.minimum(position, farthest).clip(0)

    def _spread_out(self, cars: Records) -> None:
        """Give each car a free place of its own, already rolling."""
        ends = self._places.cumsum()
        chosen = (_draws(cars, "place") * ends[-1]).astype(np.int64)
        for car, place in enumerate(chosen.tolist()):
            while place in self._taken:
                place = (place + 1) % ends[-1]
            self._taken.add(place)
            chosen[car] = place
        cars["plan"][:, 0] = lane = np.searchsorted(ends, chosen, "right")
        spacing = self._streets.links["length"][lane] / self._places[lane]
        cars["s"] = (chosen - ends[lane] + self._places[lane] + 0.8) * spacing
        cars["speed"] = FAR


def _times_to_goals(streets: Streets, goals: NDArray[np.int64]) -> NDArray[np.float32]:
    """(goals, lanes): seconds from a lane's start to the goal road's end; inf if cut off."""
    count = streets.first_lanes[-1]
    lanes, turns = streets.links[:count], streets.links[count:]
    every = np.arange(count)
    # The lanes of a road count as equally long, or all traffic would hug the inside of a bend.
    drive = lanes["length"][lanes["first_lane"]] / lanes["speed_limit"]
    origin = np.repeat(every, lanes["turns"])
    # Counting on a change that there is never room for would circle a roundabout for ever.
    roomy = lanes["length"] > _CHANGE_ROOM + lanes["speed_limit"] ** 2 / (2 * _CHANGE_BRAKING)
    inner = every[(every != lanes["first_lane"]) & roomy & np.roll(roomy, 1)]
    change = _LANE_CHANGE_S + _HURRIED_CHANGE_METRE_S / lanes["length"][inner]
    arcs = (
        (origin, turns["to_lane"], drive[origin] + turns["cost"]),
        (inner, inner - 1, change),
        (inner - 1, inner, change),
        (every, count + lanes["road"], drive),  # one more node for the end of each road
    )
    start, end, seconds = (np.concatenate(column) for column in zip(*arcs, strict=True))
    nodes = count + len(streets.first_lanes) - 1
    backwards = csr_array((seconds, (end, start)), shape=(nodes, nodes))
    times = np.empty((len(goals), count), np.float32)
    for first in range(0, len(goals), _GOALS_AT_ONCE):
        batch = slice(first, first + _GOALS_AT_ONCE)
        times[batch] = dijkstra(backwards, indices=count + goals[batch])[:, :count]
    return times
