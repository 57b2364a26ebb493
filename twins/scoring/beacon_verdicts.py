"""A detector's verdicts on a table of messages, and their scores against its labels."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sim.beacons.messages import ATTACK, CAN_INDUCED, LABELS, NORMAL, OTHER, UNLABELLED
from twins.beacon_ids.detectors import judge, spec_of
from twins.beacon_ids.position_error import NO_ERROR, PositionError
from twins.beacon_ids.windows import RoadDistance, TableWindows
from twins.detection.detectors import BeaconDetector
from twins.detection.metrics import Scores, class_scores, confusion_matrix

UNDECIDED = -1
VERDICTS = (*LABELS, "undecided")

_WINDOWS_AT_ONCE = 65_536


def judge_table(
    table: pl.DataFrame,
    detector: BeaconDetector,
    distance: RoadDistance | None = None,
    error: PositionError = NO_ERROR,
) -> NDArray[np.int8]:
    """An index of VERDICTS for each row, as one receiver that heard them all would judge."""
    windows = TableWindows(table, spec_of(detector), distance, error)
    verdicts = np.full(len(table), UNDECIDED, np.int8)
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        part = slice(start, start + _WINDOWS_AT_ONCE)
        verdicts[windows.rows[part]] = judge(detector, windows[part])[0]
    return verdicts


def is_right(verdict: NDArray[np.int8], label: NDArray[np.int8]) -> NDArray[np.bool_]:
    """The class must match, but any abnormal verdict fits a lie that has no class of VeReMi's."""
    unnamed = (label == CAN_INDUCED) | (label == OTHER) | (label == ATTACK)
    return np.asarray(np.where(unnamed, verdict != NORMAL, verdict == label), np.bool_)


def score_verdicts(verdicts: NDArray[np.int8], labels: NDArray[np.int8]) -> dict[str, Any]:
    """Counts, and where there are labels, fractions of the messages that were judged."""
    judged = verdicts != UNDECIDED
    named, counts = np.unique(verdicts, return_counts=True)
    figures = {
        "messages": len(verdicts),
        "judged": int(judged.sum()),
        "verdicts": {VERDICTS[name]: int(count) for name, count in zip(named, counts, strict=True)},
    }
    scored = judged & (labels != UNLABELLED)
    if not scored.any():
        return figures
    verdicts, labels = verdicts[scored], labels[scored]
    # A label that names no class takes the last row, and any right verdict counts as its class.
    names = (*LABELS, "attack")
    actual = np.where(labels == ATTACK, len(LABELS), labels)
    said = np.where(is_right(verdicts, labels), actual, verdicts)
    confusion = confusion_matrix(actual, said, len(names))
    # In the order of the labels' numbers.
    rows = {names[row]: row for row in (len(LABELS), *range(len(LABELS))) if confusion[row].any()}
    scores, by_class = Scores.of(confusion), class_scores(confusion, names)
    return figures | {
        "labelled": len(labels),
        "labelled_by_class": {name: int(confusion[row].sum()) for name, row in rows.items()},
        "accuracy": scores.accuracy,
        "balanced_accuracy": scores.recall,
        "recall": {name: by_class[name]["recall"] for name in rows},
        "called_abnormal": {
            name: float(confusion[row, NORMAL + 1 :].sum() / confusion[row].sum())
            for name, row in rows.items()
        },
    }
