"""The road map that a scenario asks for, and what other layers want to know of it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.units import SECOND
from sim.roads import generated
from sim.roads.fcd import Trace, scan_trace
from sim.roads.layout import Layout, Points
from sim.roads.osm import read_osm
from sim.roads.settings import MOST_GRID_JUNCTIONS, GridSettings, Groups, RoadSettings
from sim.roads.sumo_net import read_sumo_net
from sim.roads.xml_stream import Element, elements

READERS: dict[str, Callable[[Iterable[Element], RoadSettings], Layout]] = {
    "net": read_sumo_net,
    "osm": read_osm,
}
"""By the file's root element."""

_MOST_LANES = 200_000
_MOST_LANE_METRES = 2e7
_VEHICLES_A_JUNCTION = 2.5
_TYPICAL_TRIP_NS = 120e9
_INDEXED_PIECE = 4.0
_NEAR_ROAD, _LEAST_NEAR_ROAD = 4.0, 0.4
_SMALLEST_CIRCUIT = 0.2
"""Of the largest. Fewer roads than that would keep their vehicles away from all others."""


class RoadMap:
    """A layout, a trace, or a trace on its layout. Costly views are made when first used."""

    def __init__(self, layout: Layout, trace: Trace | None = None) -> None:
        self.layout = layout
        self.trace = trace
        tracks = trace.tracks if trace else []
        self.lanes = [lane for road in layout.roads for lane in road.lanes] or tracks
        corners = np.concatenate(self.lanes)
        west, south, east, north = map(float, (*corners.min(axis=0), *corners.max(axis=0)))
        self.bounds = west, south, east, north

    @cached_property
    def polylines(self) -> list[Points]:
        """For drawing: a line for each road, from mid-junction to mid-junction."""
        roads = self.layout.roads
        lines = [road.lanes[len(road.lanes) // 2] for road in roads]
        ends = defaultdict(list)
        for road, line in zip(roads, lines, strict=True):
            ends[road.start].append(line[0])
            ends[road.end].append(line[-1])
        middle = {junction: np.mean(points, axis=0) for junction, points in ends.items()}
        return [
            np.vstack((middle[road.start], line, middle[road.end]))
            for road, line in zip(roads, lines, strict=True)
        ] or self.lanes

    @cached_property
    def graph(self) -> Any:
        """A networkx MultiDiGraph of junctions, whose edges are roads keyed by name."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        for road, line in zip(self.layout.roads, self.polylines, strict=False):
            graph.add_edge(
                road.start,
                road.end,
                road.name,
                length=road.length,
                lanes=len(road.lanes),
                speed_limit=max(road.speed_limits),
                geometry=line,
            )
        return graph

    @cached_property
    def circuits(self) -> list[list[int]]:
        """The sizeable sets of roads that all lead to each other: those who stay drive on one."""
        if self.layout.known_connected:
            return [list(range(len(self.layout.roads)))]
        import networkx as nx

        turns = nx.DiGraph((turn.road, turn.to_road) for turn in self.layout.turns)
        parts = sorted(
            sorted(part)
            for part in nx.strongly_connected_components(turns)
            if len(part) > 1 or turns.has_edge(*part, *part)
        )
        lengths = [sum(self.layout.roads[road].length for road in part) for part in parts]
        shortest = _SMALLEST_CIRCUIT * max(lengths, default=0)
        return [part for part, length in zip(parts, lengths, strict=True) if length >= shortest]

    @property
    def notes(self) -> list[str]:
        if self.trace:
            end_s, step_s = self.trace.duration_ns / SECOND, self.trace.step_ns / SECOND
            notes = [f"the trace moves {self.trace.vehicles:,} vehicles, and ends at {end_s:g} s"]
            if step_s > 1:
                notes.append(
                    f"the trace's steps are {step_s:g} s apart, so vehicles stray from the road "
                    "between them; set beacons.use_map: false, or a detector may flag honest ones"
                )
            return notes
        circling = set(itertools.chain(*self.circuits))
        apart = sum(road.length for i, road in enumerate(self.layout.roads) if i not in circling)
        note = f"{apart / 1000:,.2f} km of road has no way in or out; only single trips use it"
        return [note] if apart else []

    def distance_from_road(self, xy: Points) -> NDArray[np.float64]:
        """Metres from each point to the nearest centre of a lane or of a way across a junction."""
        tree, starts, steps = self._index
        nearest = tree.query(xy)[1]
        step, offset = steps[nearest], xy - starts[nearest]
        along = np.einsum("ij,ij->i", offset, step) / (np.einsum("ij,ij->i", step, step) + 1e-12)
        offset -= step * along.clip(0, 1)[:, None]
        return np.asarray(np.hypot(offset[:, 0], offset[:, 1]))

    @cached_property
    def _index(self) -> tuple[Any, Points, Points]:
        from scipy.spatial import KDTree

        from sim.roads.geometry import pieces, turn_shapes

        crossings = turn_shapes(self.layout, self.layout.turns)[:, ::4]
        starts, steps = pieces([*self.lanes, *crossings], _INDEXED_PIECE)
        return KDTree(starts + steps / 2), starts, steps


def build_roads(settings: RoadSettings, groups: Groups = ()) -> RoadMap:
    """Read or generate the map. The groups only size the default grid."""
    trace = scan_trace(settings.trace) if settings.trace else None
    if settings.file:
        layout = _read(settings.file, settings)
    elif settings.ring:
        layout = generated.ring(settings.ring)
    elif settings.highway:
        layout = generated.highway(settings.highway)
    elif trace:
        layout = Layout([], [])
    else:
        layout = generated.grid(settings.grid or _grid_for(groups))
    roads = RoadMap(layout, trace)
    if trace and settings.file:
        _check_trace_on_map(roads, trace, settings.file)
    return roads


def _check_trace_on_map(roads: RoadMap, trace: Trace, file: Path) -> None:
    near = np.mean(roads.distance_from_road(np.concatenate(trace.tracks)) < _NEAR_ROAD)
    if near < _LEAST_NEAR_ROAD:
        raise InputError(
            f"only {near:.0%} of {trace.path.name} lies on these roads; name the SUMO network "
            "that the trace was made on, or leave roads.file out",
            file,
        )


def _read(path: Path, settings: RoadSettings) -> Layout:
    if path.suffix.lower() == ".pbf":
        raise InputError("PBF is not read; convert it with `osmium cat IN.pbf -o OUT.osm`", path)
    stream = elements(path)
    root = next(stream)
    if root.tag not in READERS:
        hint = "; name a trace with `roads.trace`" if root.tag == "fcd-export" else ""
        cause = f"not a SUMO network or OpenStreetMap file: it starts with <{root.tag}>{hint}"
        raise root.error(cause)
    layout = READERS[root.tag](stream, settings)
    if not layout.roads:
        raise InputError("has no roads that cars may use", path)
    if (
        sum(len(road.lanes) for road in layout.roads) > _MOST_LANES
        or sum(len(road.lanes) * road.length for road in layout.roads) > _MOST_LANE_METRES
    ):
        limit = f"{_MOST_LANES:,} lanes or {_MOST_LANE_METRES / 1000:,.0f} km of lane"
        raise InputError(f"has over {limit}; cut out a smaller area", path)
    return layout


def _grid_for(groups: Groups) -> GridSettings:
    at_once = 0.0
    for group, count in groups:
        staying_ns = (group.trips_each or math.inf) * _TYPICAL_TRIP_NS
        at_once += count * min(1, staying_ns / (group.arrive_over or 1))
    junctions = min(at_once / _VEHICLES_A_JUNCTION, MOST_GRID_JUNCTIONS)
    side = max(4, round(math.sqrt(junctions)))
    return GridSettings(columns=side, rows=side)
