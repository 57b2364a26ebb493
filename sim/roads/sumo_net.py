"""Reads the lanes that cars may use, with their turns and lights, from a SUMO network."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from sim.roads.layout import (
    RIGHT_OF_WAY,
    Layout,
    Light,
    Points,
    Road,
    Turn,
    distances_along,
    without_repeats,
)
from sim.roads.settings import RoadSettings
from sim.roads.sumo_lights import is_off, read_light, refuse_unless_cycle
from sim.roads.xml_stream import Element

_LONGEST_LANE = 1e6


@dataclass
class _Parent:
    element: Element
    children: list[Element] = field(default_factory=list)


def read_sumo_net(elements: Iterable[Element], settings: RoadSettings) -> Layout:
    edges: dict[str, _Parent] = {}
    programs: dict[str, _Parent] = {}
    connections = []
    parent = None
    for element in elements:
        if element.tag == "edge":
            if element.text("id") in edges:
                raise element.error(f"edge {element.text('id')!r} is defined twice")
            parent = edges[element.text("id")] = _Parent(element)
        elif element.tag == "tlLogic":
            # As in SUMO, the last program of a light is the one that runs.
            parent = programs[element.text("id")] = _Parent(element)
        elif element.tag in ("lane", "phase") and parent:
            parent.children.append(element)
        elif element.tag == "connection":
            connections.append(element)

    programs = {name: each for name, each in programs.items() if not is_off(each.element)}
    layout = Layout([], [], [read_light(each.element, each.children) for each in programs.values()])
    lanes: dict[tuple[str, int], tuple[int, int]] = {}
    for name, edge in edges.items():
        if edge.element.attributes.get("function", "normal") != "normal":
            continue
        usable = {i: lane for i, lane in enumerate(edge.children) if _admits_cars(lane)}
        lanes.update({(name, i): (len(layout.roads), kept) for kept, i in enumerate(usable)})
        if usable:
            layout.roads.append(_road(edge.element, list(usable.values())))

    lights = {name: index for index, name in enumerate(programs)}
    main_roads = {c.text("from") for c in connections if c.attributes.get("state") in ("M", "O")}
    for connection in connections:
        origin, target = (lanes.get(_end(connection, side, edges)) for side in ("from", "to"))
        if origin and target:
            priority = _priority(connection, connection.text("from") in main_roads)
            signal = _signal(connection, lights, layout.lights)
            layout.turns.append(Turn(*origin, *target, priority, *signal))
    if not settings.trace:  # A trace's vehicles have already obeyed the lights.
        signals = defaultdict(set)
        for turn in layout.turns:
            signals[turn.light].add(turn.signal)
        for index, program in enumerate(programs.values()):
            refuse_unless_cycle(program.element, program.children, signals[index])
    layout.open_dead_ends()
    return layout


def _admits_cars(lane: Element) -> bool:
    cars = {"passenger", "all"}
    allowed = lane.attributes.get("allow", "all").split()
    return not cars.isdisjoint(allowed) and cars.isdisjoint(
        lane.attributes.get("disallow", "").split()
    )


def _road(edge: Element, lanes: list[Element]) -> Road:
    shapes = tuple(map(_shape, lanes))
    for lane in lanes:
        if lane.number("speed") <= 0:
            raise lane.error("a lane's speed must be above 0")
    limits = tuple(lane.number("speed") for lane in lanes)
    length = float(distances_along(shapes[0])[-1])
    return Road(edge.text("id"), edge.text("from"), edge.text("to"), shapes, limits, length)


def _shape(lane: Element) -> Points:
    try:
        points = np.array([point.split(",")[:2] for point in lane.text("shape").split()], float)
    except ValueError:
        points = np.empty(0)
    if points.shape[1:] != (2,) or len(points) < 2 or not np.isfinite(points).all():
        raise lane.error("a lane's shape must be two or more points, as in '0.0,0.0 50.0,0.0'")
    if distances_along(points)[-1] > _LONGEST_LANE:
        raise lane.error(f"this lane is over {_LONGEST_LANE / 1000:,.0f} km long")
    distinct = without_repeats(points)
    return distinct if len(distinct) > 1 else points[:2]


def _end(connection: Element, side: str, edges: dict[str, _Parent]) -> tuple[str, int]:
    name, lane = connection.text(side), int(connection.number(f"{side}Lane"))
    if name not in edges:
        raise connection.error(f"this connection names the edge {name!r}, which is not defined")
    if not 0 <= lane < len(edges[name].children):
        raise connection.error(f"edge {name!r} has no lane {lane}")
    return name, lane


def _priority(connection: Element, from_main_road: bool) -> float:
    if connection.attributes.get("state") in ("M", "O"):
        return RIGHT_OF_WAY
    if from_main_road:
        return RIGHT_OF_WAY - 1
    return float(connection.attributes.get("dir") in ("r", "R", "s"))


def _signal(connection: Element, names: dict[str, int], lights: list[Light]) -> tuple[int, int]:
    # Railway crossings name a light that has no program.
    light = names.get(connection.attributes.get("tl", ""))
    if light is None or (index := int(connection.number("linkIndex"))) < 0:
        return -1, -1
    if index >= len(lights[light].states[0]):
        raise connection.error(f"light {connection.text('tl')!r} has no signal {index}")
    return light, index
