"""Runs a detector over VeReMi data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foundation.errors import InputError
from sim.beacons.messages import ATTACK, UNLABELLED
from sim.beacons.veremi.read import read_veremi
from sim.roads.maps import build_roads
from sim.roads.settings import RoadSettings
from twins.beacon_ids.detectors import load_detector
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.fleet_error import measure_error
from twins.beacon_ids.map_frame import fit_map
from twins.detection.detectors import RULES
from twins.scoring.beacon_verdicts import VERDICTS, judge_table, score_verdicts


@dataclass(frozen=True)
class BeaconDetection:
    verdicts: pl.DataFrame
    """`message_id` and `verdict`: one row for each distinct message, in the file's order."""
    metrics: dict[str, Any]


def detect_veremi(path: Path, model: str, map_file: Path | None = None) -> BeaconDetection:
    """A message with too little before it under its pseudonym is `undecided`."""
    detector = load_detector(model)
    if map_file and not FEATURES[detector.features].reads_map:
        raise InputError(f"uses {detector.features} features, which take no map", model)
    roads = build_roads(RoadSettings(file=map_file)) if map_file else None
    table = read_veremi(path, need=("x", "y", "vx", "vy"))
    distance = frame = None
    if roads and map_file:
        distance, frame = fit_map(roads, table.select("x", "y").to_numpy(), map_file)

    error = measure_error(table, roads, distance)
    labels = table["label"].to_numpy()

    verdicts = judge_table(table, detector, distance, error)
    metrics = score_verdicts(verdicts, labels)
    baseline = None
    if "accuracy" in metrics and model != RULES:
        by_rules = judge_table(table, load_detector(RULES), distance, error)
        baseline = {"detector": RULES, **score_verdicts(by_rules, labels)}
    metrics |= {
        "baseline": baseline,
        "map_coordinates": frame,
        "position_error_m": error.size if roads else None,
        "notes": _notes(labels, "accuracy" in metrics),
    }
    named = pl.Series("verdict", VERDICTS, pl.Enum(VERDICTS)).gather(verdicts)
    return BeaconDetection(table.select("message_id", named), metrics)


def _notes(labels: NDArray[np.int8], scored: bool) -> list[str]:
    if (labels == UNLABELLED).all():
        return [
            "there is no score, as no message has a label; a CSV gives them in a column such as "
            "`class` or `label`, and JSON logs in the name of each sender's own log"
        ]
    if not scored:
        return ["there is no score, as every labelled message is undecided"]
    if (labels == ATTACK).any():
        return ["the labels name no class of attack, so any abnormal verdict on one is right"]
    return []
