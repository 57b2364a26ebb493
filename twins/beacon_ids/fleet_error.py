"""Measures the position error that the senders in a file share, as a file names no receiver.

Claimed confidences are not read, and the figure is that of the ordinary senders, so a liar gains
nothing by claiming a large error or by having one.
"""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foundation.randomness import stream
from foundation.units import SECOND
from sim.beacons.settings import SensorSettings
from sim.roads.geometry import pieces
from sim.roads.maps import RoadMap
from twins.beacon_ids.position_error import NO_ERROR, PositionError
from twins.beacon_ids.settings import TESTED_ERROR_M
from twins.beacon_ids.windows import RoadDistance

_FASTEST_DRIFT = 2.5  # m/s. Beyond it, the error is as large as a forged speed
_FEWEST_SENDERS, _FEWEST_STEPS = 5, 10
_MOST_MESSAGES = 200_000
_LONGEST_STEP_S = 2.5
_RAYLEIGH_MEDIAN = math.sqrt(2 * math.log(2))
_LANE_POINTS = 4000


def measure_error(
    table: pl.DataFrame, roads: RoadMap | None = None, distance: RoadDistance | None = None
) -> PositionError:
    """`distance` is from `roads`, in the table's coordinates. Too few senders give NO_ERROR."""
    steps = _steps(table)
    drifts = steps.group_by("pseudonym").agg(pl.len(), value=pl.median("miss") / _RAYLEIGH_MEDIAN)
    drifts = _ordinary(drifts.filter(pl.col("len") >= _FEWEST_STEPS), _FASTEST_DRIFT)
    if len(drifts) < _FEWEST_SENDERS:
        return NO_ERROR
    drift = float(np.median(drifts["value"].to_numpy()))
    size = TESTED_ERROR_M
    if roads and distance:
        steps = steps.join(drifts, "pseudonym", "semi")
        steps = steps.with_columns(value=distance(steps.select("x", "y").to_numpy()))
        distances = steps.group_by("pseudonym").agg(pl.mean("value"))
        distances = _ordinary(distances, TESTED_ERROR_M)
        enough = len(distances) >= _FEWEST_SENDERS
        size = _size_that_gives(distances["value"].to_numpy(), roads) if enough else 0.0
    # Jitter and rough driving pass for drift, so the wander time is never taken as short.
    wander_s = max(size * math.pi / 2 / max(drift, 1e-3), SensorSettings().wander / SECOND)
    return PositionError(size, drift, wander_s=wander_s)


def _steps(table: pl.DataFrame) -> pl.DataFrame:
    """About one a second. `miss` is how far, in m/s, the implied velocity is from the claimed."""
    every = len(table) // _MOST_MESSAGES + 1
    gap = pl.col("time_ns").diff() / SECOND
    residuals = {
        f"r{axis}": pl.col(axis).diff() / gap - pl.col(f"v{axis}").rolling_mean(2) for axis in "xy"
    }
    # A forged speed leaves a steady residual, where wander leaves none on average.
    east, north = (pl.col(name) - pl.mean(name).over("pseudonym") for name in residuals)
    return (
        table.lazy()
        .filter(pl.col("pseudonym").hash() % every == 0)
        .select("pseudonym", "time_ns", "x", "y", "vx", "vy")
        .sort("pseudonym", "time_ns")
        .filter(pl.struct("pseudonym", pl.col("time_ns") // SECOND).is_first_distinct())
        .with_columns(**residuals)
        .filter(
            pl.col("pseudonym") == pl.col("pseudonym").shift(),
            gap < _LONGEST_STEP_S,
            (pl.col("x").diff() != 0) | (pl.col("y").diff() != 0),
        )
        .select("pseudonym", "x", "y", miss=(east**2 + north**2).sqrt())
        .collect()
    )


def _ordinary(senders: pl.DataFrame, most: float) -> pl.DataFrame:
    """Those whose `value` is possible, and like that of the better ones."""
    value = pl.col("value")
    return senders.filter(value <= most).filter(value <= 4 * value.quantile(0.25)).sort("pseudonym")


def _size_that_gives(distances: NDArray[np.float64], roads: RoadMap) -> float:
    """Other lanes hide much of an error, so errors of known sizes are tried on the same map."""
    random = stream(0, "errors on lanes")
    points = random.choice(pieces(roads.lanes, 10.0)[0], _LANE_POINTS)
    errors = random.standard_normal(points.shape)
    sizes = np.linspace(0, TESTED_ERROR_M, 11)
    means = [roads.distance_from_road(points + size * errors).mean() for size in sizes]
    return float(np.interp(distances.mean(), np.maximum.accumulate(means), sizes))
