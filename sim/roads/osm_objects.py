"""The nodes and ways of an OpenStreetMap file, each once, however its extracts were merged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from sim.roads.xml_stream import Element

Degrees = tuple[float, float]
"""Longitude and latitude."""


@dataclass
class Way:
    name: str
    nodes: list[str] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)


def read_objects(elements: Iterable[Element]) -> tuple[dict[str, Degrees], set[str], list[Way]]:
    """The nodes' places, the nodes with traffic signals, and the ways, in their latest versions."""
    degrees: dict[str, Degrees] = {}
    signals: set[str] = set()
    copies: dict[str, list[Way]] = {}
    versions: dict[str, dict[str, float]] = {"node": {}, "way": {}}
    node, way = None, None
    for element in elements:
        if element.tag in ("node", "way", "relation"):
            node, way = None, None
        if element.tag in versions:
            name, latest = element.text("id"), versions[element.tag]
            version = element.number("version", latest.get(name, 0))
            if version < latest.get(name, 0):
                continue
            # Editors and histories keep deleted objects in the file.
            stated = element.attributes
            deleted = stated.get("action") == "delete" or stated.get("visible") == "false"
            if deleted or version > latest.get(name, version):
                if element.tag == "node":
                    degrees.pop(name, None)
                    signals.discard(name)
                else:
                    copies.pop(name, None)
            latest[name] = version
            if deleted:
                continue
            if element.tag == "node":
                node, degrees[name] = name, _place(element)
            else:
                copies.setdefault(name, []).append(way := Way(name))
        elif element.tag == "nd" and way:
            way.nodes.append(element.text("ref"))
            if "lat" in element.attributes:
                degrees[way.nodes[-1]] = _place(element)
        elif element.tag == "tag" and way:
            way.tags[element.text("k")] = element.text("v")
        elif node and element.attributes == {"k": "highway", "v": "traffic_signals"}:
            signals.add(node)
    ways = [way for own in copies.values() for way in _joined(own)]
    return degrees, _merge_nodes(degrees, signals, ways), ways


def _place(element: Element) -> Degrees:
    longitude, latitude = element.number("lon"), element.number("lat")
    if abs(longitude) > 180 or abs(latitude) > 90:
        raise element.error(f"lat={latitude:g} lon={longitude:g} is not a place on Earth")
    return longitude, latitude


def _joined(copies: list[Way]) -> list[Way]:
    """One way's copies, which each extract may have cut at its own border."""
    tags = {key: value for copy in copies for key, value in copy.tags.items()}
    pieces: list[list[str]] = []
    for copy in filter(lambda copy: copy.nodes, copies):
        nodes, apart = copy.nodes, []
        for piece in pieces:
            if whole := _continued(piece, nodes) or _continued(nodes, piece):
                nodes = whole
            elif set(piece).isdisjoint(nodes):
                apart.append(piece)  # Otherwise the way was redrawn, and the later copy stands.
        pieces = [*apart, nodes]
    return [Way(copies[0].name, nodes, tags) for nodes in pieces]


def _continued(nodes: list[str], more: list[str]) -> list[str] | None:
    """Both as one, if `more` begins on `nodes` and follows it as far as either goes."""
    if more[0] not in nodes:
        return None
    rest = nodes[nodes.index(more[0]) :]
    return nodes + more[len(rest) :] if rest[: len(more)] == more[: len(rest)] else None


def _merge_nodes(degrees: dict[str, Degrees], signals: set[str], ways: list[Way]) -> set[str]:
    """Make the roads' nodes at one place one node, as SUMO does. Returns those with signals."""
    first: dict[Degrees, str] = {}
    for way in ways:
        if "highway" in way.tags:
            merged = (first.setdefault(degrees[n], n) if n in degrees else n for n in way.nodes)
            way.nodes = [node for node, _ in groupby(merged)]
    return {first.get(degrees[node], node) for node in signals}
