"""Speeds on a SUMO network beside SUMO's own, for the trips of its trace and for random ones.

Usage: python -m benchmarks.roads [NET FCD]. The default is the LuST cut in ../shared.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import wasserstein_distance

from commands.output import print_table
from foundation.units import SECOND
from sim.roads import fcd
from sim.roads.maps import build_roads
from sim.roads.mobility import build_mobility
from sim.roads.settings import DrivingSettings, RoadSettings

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "roads"
SEEDS = (1, 2, 3)
BANDS = (0, 0.5, 5, 10, 13, 16, np.inf)


def simulated_speeds(roads, group, count, duration_ns, seed):
    """Every vehicle's speed each second, as a trace would hold them."""
    mobility = build_mobility(roads, [(group, count)], [f"car/{i}" for i in range(count)], seed)
    speeds = []
    for end_ns in range(SECOND, duration_ns + 1, SECOND):
        mobility.advance(end_ns)
        speeds.append(mobility.motion.speed[mobility.motion.active])
    return np.concatenate(speeds)


def row(name, runs, reference):
    speeds, means = np.concatenate(runs), [run.mean() for run in runs]
    shares = np.histogram(speeds, BANDS)[0] / len(speeds)
    return (
        name,
        f"{speeds.mean():.2f} ({min(means):.2f}-{max(means):.2f})",
        f"{speeds.mean() / reference.mean() - 1:+.1%}",
        *(f"{share:.0%}" for share in shares),
        f"{wasserstein_distance(speeds, reference):.2f}",
    )


def main(net=DATA / "lust_nano.net.xml", trace_file=DATA / "lust_nano_0700.fcd.xml.gz"):
    roads, trace = build_roads(RoadSettings(file=net)), fcd.scan_trace(Path(trace_file))
    steps = fcd.time_steps(trace.path)
    sumo = np.array([vehicle.number("speed") for _, vehicles in steps for vehicle in vehicles])
    rows = [row("SUMO", [sumo], sumo)]
    for name, group in (
        ("same trips", DrivingSettings(demand=trace.path)),
        ("random trips", DrivingSettings(arrive_over=trace.duration_ns)),
    ):
        runs = [simulated_speeds(roads, group, trace.vehicles, trace.duration_ns, s) for s in SEEDS]
        rows.append(row(name, runs, sumo))
    print_table(
        "Speeds in m/s (target: mean within 15% of SUMO's)",
        ("", "mean (seeds)", "gap", "<0.5", "-5", "-10", "-13", "-16", ">16", "Wasserstein"),
        rows,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
