"""Streams SUMO's floating car data: every vehicle's state at each time step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foundation.errors import InputError
from foundation.units import SECOND
from sim.roads.layout import Points
from sim.roads.xml_stream import Element, elements

ROOT = "fcd-export"
_SKETCH_CELL = 1.5
"""Small enough that neighbouring lanes share no cell, or the sketch would show only one."""


def time_steps(path: Path) -> Iterator[tuple[int, list[Element]]]:
    """Each step's <vehicle> elements, with its time in nanoseconds since the first step."""
    stream = elements(path)
    root = next(stream)
    if root.tag != ROOT:
        raise root.error(f"not a SUMO FCD trace: it starts with <{root.tag}>, not <{ROOT}>")
    origin, time_ns = None, 0
    vehicles: dict[str, Element] = {}
    for element in stream:
        if element.tag == "vehicle":
            if origin is None:
                raise element.error("<vehicle> is outside any <timestep>")
            if vehicles.setdefault(element.text("id"), element) is not element:
                raise element.error(f"vehicle {element.text('id')!r} is in this step twice")
        elif element.tag == "timestep":
            now = round(element.seconds("time") * 1e6) * (SECOND // 10**6)
            if origin is None:
                origin = now
                continue
            if now - origin <= time_ns:
                raise element.error(f"time {element.text('time')} is not after the step before")
            yield time_ns, list(vehicles.values())
            time_ns, vehicles = now - origin, {}
    yield time_ns, list(vehicles.values())


def state(vehicle: Element) -> tuple[float, float, float, float]:
    """East, north, speed and heading. SUMO's angle is in degrees, clockwise from north."""
    heading = math.radians(90 - vehicle.number("angle"))
    return vehicle.number("x"), vehicle.number("y"), vehicle.number("speed"), heading


@dataclass(frozen=True)
class Trace:
    path: Path
    vehicles: int
    duration_ns: int
    step_ns: int
    """The mean time between its steps."""
    tracks: list[Points]
    """A sketch of the roads: the stretches that each vehicle was the first to drive."""


def scan_trace(path: Path) -> Trace:
    """Check a whole trace, in memory that grows with its map and fleet but not its length."""
    latest: dict[str, tuple[int, list[tuple[float, float]]]] = {}
    tracks: list[list[tuple[float, float]]] = []
    seen = set()
    step = time_ns = 0
    moved = driven = False
    for step, (time_ns, vehicles) in enumerate(time_steps(path)):  # noqa: B007
        for vehicle in vehicles:
            x, y, speed, _ = state(vehicle)
            last_step, track = latest.get(vehicle.text("id"), (-2, []))
            cell = (x // _SKETCH_CELL, y // _SKETCH_CELL)
            moved |= bool(track) and math.dist(track[-1], (x, y)) > 1
            driven |= bool(track) and speed > 5
            if last_step != step - 1:
                track = [(x, y)]
            elif cell not in seen:
                seen.add(cell)
                if len(track) == 1:
                    tracks.append(track)
                track.append((x, y))
            elif math.dist(track[-1], (x, y)) > 2 * _SKETCH_CELL:
                track = [(x, y)]
            latest[vehicle.text("id")] = step, track
    if not tracks:
        raise InputError("no vehicle appears in two time steps running", path)
    if driven and not moved:
        cause = "positions are in degrees; export the trace without --fcd-output.geo"
        raise InputError(cause, path)
    return Trace(path, len(latest), time_ns, time_ns // step, [np.array(track) for track in tracks])
