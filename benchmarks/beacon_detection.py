"""The beacon detectors: `python -m benchmarks.beacon_detection PART`.

The parts are simulated, all-19, real, position-error, spoof and speed.
Repeat --model to compare detectors, or to see the spread over training seeds.
"""

import itertools
import json
import tempfile
import time
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from commands.output import print_table
from foundation.randomness import stream
from foundation.units import MILLISECOND, SECOND
from scenarios import load, run
from sim.beacons.beaconing import Beaconing
from sim.beacons.dataset import car_names, simulate_messages
from sim.beacons.messages import CAN_INDUCED, CLASSES, FAULT_CLASSES
from sim.beacons.settings import BeaconSettings
from sim.radio.radio import Radio
from sim.radio.settings import RadioSettings
from sim.roads.maps import build_roads
from sim.roads.mobility import build_mobility
from sim.roads.settings import DrivingSettings, GridSettings, RoadSettings
from twins.beacon_ids.detectors import load_detector
from twins.beacon_ids.settings import WatchSettings
from twins.beacon_ids.watch import BeaconWatch
from twins.detection.observations import AirObservation
from twins.scoring.beacon_verdicts import judge_table, score_verdicts
from twins.scoring.veremi import detect_veremi

TEST_SEED, SENDERS, LOSS = 1000, 900, 0.1


def scored(roads_settings, preset, classes, models):
    """For each model, its figures with the map and without, on senders that no training saw."""
    roads = build_roads(roads_settings)
    table = simulate_messages(SENDERS, TEST_SEED, classes, roads, BeaconSettings(preset=preset))
    table = table.filter(stream(TEST_SEED, "loss").random(len(table)) >= LOSS)
    return [
        [
            score_verdicts(judge_table(table, detector, distance), table["label"].to_numpy())
            for distance in (roads.distance_from_road, None)
        ]
        for detector in map(load_detector, models)
    ]


def simulated(models, shared):
    cities = {
        "grid": (RoadSettings(grid=GridSettings(columns=8, rows=8)), "98.5%"),
        "Luxembourg": (RoadSettings(file=shared / "data/roads/lust_nano.net.xml"), "97%"),
        "Saclay": (RoadSettings(file=shared / "data/roads/saclay.osm"), "97%"),
    }
    rows = []
    for city, (roads, target) in cities.items():
        for preset in ("veremi", None):
            *ours, rules = (
                [figures["balanced_accuracy"] for figures in both]
                for both in scored(roads, preset, FAULT_CLASSES, [*models, "rules"])
            )
            mapped, unmapped = np.array(ours).T
            spread = f"{mapped.mean():.2%} ({mapped.min():.2%} to {mapped.max():.2%})"
            figures = f"{rules[0]:.2%}", spread, target, f"{unmapped.mean():.2%}"
            rows.append((city, preset or "any direction", *figures))
    header = ("city", "attacks", "rules", "ours", "target", "ours, no map")
    print_table(f"Balanced accuracy, nine classes, {SENDERS} simulated senders", header, rows)


def all_19(models, shared):
    city = RoadSettings(file=shared / "data/roads/lust_nano.net.xml")
    for model, (figures, _) in zip(models, scored(city, "veremi", CLASSES, models), strict=True):
        rows = (
            (name, f"{recall:.1%}", f"{figures['called_abnormal'][name]:.1%}")
            for name, recall in figures["recall"].items()
        )
        title = f"{model}: balanced accuracy {figures['balanced_accuracy']:.2%}, simulated"
        print_table(title, ("class", "right class", "called abnormal"), rows)


def real(models, shared):
    rows = []
    for sample in ("constant_position.csv", "random_position_offset"):
        for model in (*models, "rules"):
            for map_file in (None, shared / "data/roads/lust_nano.net.xml"):
                figures = detect_veremi(shared / "data/veremi" / sample, model, map_file).metrics
                recall = ", ".join(
                    f"{name} {figures['recall'][name]:.2%} of {count:,}"
                    for name, count in figures["labelled_by_class"].items()
                )
                shares = figures["judged"] / figures["messages"], figures["accuracy"]
                named = sample, Path(model).stem, "yes" if map_file else "no"
                judged, right = (f"{share:.2%}" for share in shares)
                rows.append((*named, judged, f"{right} of {figures['labelled']:,}", recall))
    header = ("sample", "detector", "map", "judged", "right", "recall")
    print_table("Real VeReMi rows. Targets, with no map: 95% judged, 99% right", header, rows)


def position_error(models, shared, cars=60, liars=12, minutes=10):
    """Whole runs in which a fifth of the cars add 30 m to their position, in any direction."""
    maps = {
        "grid": {"grid": {"columns": 5, "rows": 5}},
        "ring": {"ring": {}},
        "highway": {"highway": {}},
        "Luxembourg": {"file": str(shared / "data/roads/lust_nano.net.xml")},
        "Saclay": {"file": str(shared / "data/roads/saclay.osm")},
    }
    offset = {"kind": "v2x.constant_position_offset", "offset": f"{30 / 2**0.5} m", "spread": 0}
    rows = []
    for error, model in itertools.product((0.5, 2.5, 5), (*models, "rules")):
        honest, delays = 0, []
        for name, roads in maps.items():
            scenario = {
                "seed": TEST_SEED,
                "duration": f"{minutes} min",
                "tick": "500 ms",
                "roads": roads,
                "vehicles": [{"name": "car", "count": cars, "can": None}],
                "beacons": {"detector": model, "sensors": {"position": f"{error} m"}},
                "attacks": [offset | {"target": "car", "share": liars / cars}],
            }
            with tempfile.TemporaryDirectory() as scratch:
                (path := Path(scratch) / f"{name}.yaml").write_text(json.dumps(scenario))
                flags = run(load(path), f"{scratch}/run", replay=False).table("flags")
            honest += flags["honest"].sum()
            delays += (flags.filter(honest=False)["time_ns"] / SECOND).to_list()
        soon = sum(delay <= 120 for delay in delays)
        rows.append((f"{error} m", model, honest, len(delays), soon, f"{np.median(delays):.0f} s"))
    title = f"{len(maps) * (cars - liars)} honest cars and {len(maps) * liars} liars, simulated"
    header = ("error", "detector", "honest flagged", "liars flagged", "in 2 min", "median delay")
    print_table(title, header, rows)


def spoof(models, shared):
    """CAN detection is off: it has no effect on beacons, and takes most of the time."""
    scenario, rows = shared / "scenarios/spoof_to_fleet.yaml", []
    for seed in range(1, 11):
        changes = [f"seed={seed}", f"beacons.detector={models[0]}", "vehicles.0.can.detector=null"]
        with tempfile.TemporaryDirectory() as scratch:
            calm = run(load(scenario, [*changes, "attacks=[]"]), f"{scratch}/calm", replay=False)
            attacked = run(load(scenario, changes), f"{scratch}/attacked", replay=False)
            start_ns = attacked.table("attacks")["start_ns"][0]
            sent = attacked.table("beacons").filter(vehicle=0)
            forged = sent.filter(label=CAN_INDUCED)["time_ns"] - start_ns
            during = forged.is_between(0, 30 * SECOND).sum()
            delays = (attacked.table("flags")["time_ns"] - start_ns) / SECOND
            flagged = [each.summary["v2x"]["flagged_senders"] for each in (attacked, calm)]
        delay = f"{delays[0]:.1f}" if len(delays) else None
        rows.append((seed, f"{during} of 30", (forged < 0).sum(), flagged[0], delay, flagged[1]))
    header = ("seed", "forged", "before", "flagged", "after, s", "flagged with no attack")
    print_table("Targets: 24 forged, none before; car/0 alone, within 10 s; nobody", header, rows)


def speed(models, _, vehicles=1000, seconds=30, tick_ns=100 * MILLISECOND):
    names, groups = car_names(vehicles), [(DrivingSettings(), vehicles)]
    roads = build_roads(RoadSettings(grid=GridSettings(columns=11, rows=11)))
    mobility = build_mobility(roads, groups, names, 1)
    beaconing = Beaconing(BeaconSettings(), names, [], roads.bounds, 1)
    radio, ticks = Radio(RadioSettings(), BeaconSettings().size, names, 1), []
    for start_ns in range(0, seconds * SECOND, tick_ns):
        sent = beaconing.send(start_ns, start_ns + tick_ns, mobility.motion)
        ticks.append((sent, radio.broadcast(sent.time_ns, sent.sender, mobility.motion)))
        mobility.advance(start_ns + tick_ns)
    receptions, rows = sum(len(heard.message) for _, heard in ticks), []
    for model in (*models, "rules"):
        watch = BeaconWatch(WatchSettings(detector=model), vehicles, roads.distance_from_road)
        spent = []
        for sent, heard in ticks:
            air = AirObservation(
                sent.time_ns, sent.pseudonym, sent.claim, heard.message, heard.receiver
            )
            started = time.process_time()
            watch.observe(air)
            spent.append(time.process_time() - started)
        # The second half has full windows and nothing left to compile.
        cost = 2 * sum(spent[len(spent) // 2 :])
        rows.append((model, f"{cost / receptions * 1e6:.2f}", f"{cost / seconds:.1%}"))
    title = f"{vehicles} twins, each hearing {receptions / vehicles / seconds:.0f} beacons a second"
    print_table(title, ("detector", "µs a reception", "of one core, in real time"), rows)


PARTS = {
    "simulated": simulated,
    "all-19": all_19,
    "real": real,
    "position-error": position_error,
    "spoof": spoof,
    "speed": speed,
}


def main(
    part: Literal["simulated", "all-19", "real", "position-error", "spoof", "speed"],
    model: Annotated[list[str] | None, typer.Option()] = None,
    shared: Path = Path("../shared"),
) -> None:
    PARTS[part](model or ["kinematic-19" if part == "all-19" else "kinematic"], shared.resolve())


if __name__ == "__main__":
    typer.run(main)
