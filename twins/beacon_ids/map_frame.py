"""Lays a file's coordinates over a map. Veins moves a map's corner to the origin, and flips it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from sim.beacons.messages import VEINS_MARGIN
from sim.roads.maps import RoadMap
from twins.beacon_ids.windows import RoadDistance

Points = NDArray[np.float64]

_POINTS_TRIED = 400
_ON_ROAD_M = 4.0
_LEAST_ON_ROAD = 0.4
# Veins measures from the network's stated boundary, which lies some metres from its lanes'.
_NUDGES_M = (4.0, 1.0, 0.25)
_AROUND = np.mgrid[-3:4, -3:4].reshape(2, -1).T


def fit_map(roads: RoadMap, positions: Points, file: Path) -> tuple[RoadDistance, str]:
    """Distance from the road in the frame that suits `positions` best, and that frame's name."""
    sample = positions[:: max(1, len(positions) // _POINTS_TRIED)]
    west, south, _, north = roads.bounds
    west, south, north = west - VEINS_MARGIN, south - VEINS_MARGIN, north + VEINS_MARGIN
    upright, flipped = np.array([1, 1]), np.array([1, -1])
    frames = {
        "the map's own": (upright, np.zeros(2)),
        "from the map's lower left": (upright, np.array([west, south])),
        "Veins'": (flipped, _nudged(roads, sample * flipped, np.array([west, north]))),
    }
    distances = {
        name: roads.distance_from_road(sample * signs + origin)
        for name, (signs, origin) in frames.items()
    }
    best = min(frames, key=lambda name: _misfit(distances[name]))
    if (on_road := np.mean(distances[best] < _ON_ROAD_M)) < _LEAST_ON_ROAD:
        cause = f"is not the map of these messages: only {on_road:.0%} of them lie on its roads"
        raise InputError(cause, file)
    signs, origin = frames[best]
    return lambda points: roads.distance_from_road(points * signs + origin), best


def _misfit(distances: Points) -> float:
    """Capped, so that forged positions cannot pull the fit."""
    return float(np.minimum(distances, 2 * _ON_ROAD_M).mean())


def _nudged(roads: RoadMap, points: Points, origin: Points) -> Points:
    for step in _NUDGES_M:
        tried = origin + step * _AROUND
        origin = tried[np.argmin([_misfit(roads.distance_from_road(points + at)) for at in tried])]
    return origin
