"""Reads the streets that cars may use from an OpenStreetMap XML extract."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from sim.roads.layout import Layout, Points, distances_along, without_repeats
from sim.roads.osm_objects import Way, read_objects
from sim.roads.settings import RoadSettings
from sim.roads.streets import Street, lay_out
from sim.roads.xml_stream import Element

# By falling right of way, each with the limit in km/h that is assumed where none is tagged.
_CLASSES = {
    "motorway": 120,
    "trunk": 90,
    "primary": 70,
    "secondary": 50,
    "tertiary": 50,
    "unclassified": 50,
    "residential": 30,
    "service": 20,
    "living_street": 10,
}
_ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")
_SIGNAL_REACH = 40.0
"""Signals are often mapped at the stop line; one this near to a junction belongs to it."""
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.006_694_38


def read_osm(elements: Iterable[Element], settings: RoadSettings) -> Layout:
    """Coordinates are metres from the south-west corner of the streets."""
    degrees, signals, ways = read_objects(elements)
    # An extract may cut a way, and leave out its nodes beyond the cut.
    runs = [
        (way, nodes)
        for way in ways
        if _admits_cars(way.tags, settings.private_roads)
        for known, run in itertools.groupby(way.nodes, degrees.__contains__)
        if known and len(nodes := list(run)) > 1
    ]
    if not runs:
        return Layout([], [])
    runs = _without_overlaps(runs)
    uses = Counter(node for _, nodes in runs for node in nodes)
    metres = dict(zip(uses, _project(np.array([degrees[node] for node in uses])), strict=True))
    arms = Counter(node for _, nodes in runs for pair in itertools.pairwise(nodes) for node in pair)
    lit = {
        _signalled_junction(place, nodes, metres, arms)
        for _, nodes in runs
        for place, node in enumerate(nodes)
        if node in signals
    }
    streets: list[Street] = []
    for way, nodes in runs:
        cuts = {i for i, node in enumerate(nodes) if uses[node] > 1 or node in lit}
        for first, last in itertools.pairwise(sorted(cuts | {0, len(nodes) - 1})):
            line = without_repeats(np.array([metres[node] for node in nodes[first : last + 1]]))
            if len(line) == 1:
                line = np.concatenate((line, line + 0.01))
            streets.extend(_directions(way, first, nodes[first], nodes[last], line))
    return lay_out(streets, lit)


def _without_overlaps(runs: list[tuple[Way, list[str]]]) -> list[tuple[Way, list[str]]]:
    """A stretch between two nodes goes to one way: a two-way one first, then the higher class."""

    def claim(index: int) -> tuple[bool, float]:
        tags = runs[index][0].tags
        return not all(_driven(tags)), -_rank(tags)

    taken: set[tuple[str, str]] = set()
    kept: list[list[list[str]]] = [[] for _ in runs]
    for index in sorted(range(len(runs)), key=claim):
        way, nodes = runs[index]
        driven, pieces = _driven(way.tags), [[nodes[0]]]
        for start, end in itertools.pairwise(nodes):
            arcs = set(itertools.compress(((start, end), (end, start)), driven))
            if arcs <= taken:
                pieces.append([])
            pieces[-1].append(end)
            taken |= arcs
        kept[index] = [piece for piece in pieces if len(piece) > 1]
    return [(way, piece) for (way, _), pieces in zip(runs, kept, strict=True) for piece in pieces]


def _admits_cars(tags: dict[str, str], private_roads: bool) -> bool:
    if tags.get("highway", "").removesuffix("_link") not in _CLASSES or tags.get("area") == "yes":
        return False
    access = next((tags[key] for key in _ACCESS_KEYS if key in tags), "yes")
    return access != "no" and (private_roads or access != "private")


def _project(degrees: Points) -> Points:
    """A local plane on the WGS 84 ellipsoid, true to a part in 1,000 across a city."""
    longitude, latitude = np.radians(degrees).T
    east = (longitude - longitude[0] + math.pi) % math.tau
    middle = latitude.mean()
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(middle) ** 2
    across = _EQUATOR_RADIUS / math.sqrt(flattening)
    along = across * (1 - _ECCENTRICITY_SQUARED) / flattening
    plane = np.column_stack(((east - east.mean()) * across * np.cos(latitude), latitude * along))
    return np.asarray(plane - plane.min(axis=0))


def _signalled_junction(
    place: int, nodes: list[str], metres: dict[str, Points], arms: Counter[str]
) -> str:
    along = distances_along(np.array([metres[node] for node in nodes]))
    near = [
        (away, node)
        for node, away in zip(nodes, np.abs(along - along[place]), strict=True)
        if arms[node] > 2 and away < _SIGNAL_REACH
    ]
    return min(near)[1] if near else nodes[place]


def _is_roundabout(tags: dict[str, str]) -> bool:
    return tags.get("junction") in ("roundabout", "circular")


def _driven(tags: dict[str, str]) -> tuple[bool, bool]:
    """Whether cars go along the way, and whether against it."""
    implied = _is_roundabout(tags) or tags["highway"].startswith("motorway")
    one_way = tags.get("oneway", "yes" if implied else "no")
    return one_way not in ("-1", "reverse"), one_way not in ("yes", "true", "1")


def _rank(tags: dict[str, str]) -> float:
    kind = tags["highway"].removesuffix("_link")
    is_link = kind != tags["highway"]
    return 1 if _is_roundabout(tags) else -list(_CLASSES).index(kind) - is_link / 2


def _directions(way: Way, part: int, start: str, end: str, line: Points) -> Iterator[Street]:
    tags = way.tags
    kind, rank = tags["highway"].removesuffix("_link"), _rank(tags)
    forward, backward = _driven(tags)
    two_way = forward and backward
    usual_lanes = 2 if two_way or tags["highway"] == "motorway" else 1
    each_way = _count(tags.get("lanes"), usual_lanes) // (1 + two_way)
    for side, driven in (("forward", forward), ("backward", backward)):
        lanes = min(max(_count(tags.get(f"lanes:{side}"), each_way), 1), 8)
        limit = _speed(tags.get(f"maxspeed:{side}", tags.get("maxspeed", "")), _CLASSES[kind])
        name = f"{'-' * (side == 'backward')}{way.name}#{part}"
        if driven:
            yield Street(name, start, end, line, lanes, limit, two_way, rank)
        start, end, line = end, start, line[::-1]


def _count(text: str | None, otherwise: int) -> int:
    return int(text) if text and text.isdecimal() else otherwise


def _speed(text: str, otherwise_km_h: float) -> float:
    """Words such as `none` or `FR:urban` leave the class's usual limit."""
    number = re.match(r"[1-9]\d{0,2}(\.\d+)?", text)
    if number is None:
        return otherwise_km_h / 3.6
    return float(number[0]) * (0.44704 if "mph" in text else 1 / 3.6)
