"""A model's scores on held-out windows: as figures, and as tables and a chart for people."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from foundation.report import Section
from foundation.units import HOUR
from twins.can_ids.layers import CONVOLUTIONS
from twins.can_ids.model import CanModel
from twins.can_ids.training.evaluation import confusion, threshold_curve
from twins.can_ids.training.pruning import Cut
from twins.can_ids.training.windows import LabelledWindows
from twins.detection.metrics import (
    accuracy,
    class_scores,
    confusion_matrix,
    detection_scores,
    ratio,
)


def scores(model: CanModel, windows: LabelledWindows) -> dict[str, Any]:
    """`detection` scores alarms whatever class they name, as does `rules`, the baseline."""
    counts = confusion(model, windows)
    attack, alarms = windows.labels > 0, windows.rule_alarms
    baseline = confusion_matrix(attack, alarms, 2)
    return {
        "channels": list(model.architecture.channels),
        "weights": model.weight_count(),
        "convolution_weights": model.weight_count(CONVOLUTIONS),
        "windows": len(windows),
        "accuracy": accuracy(counts),
        "verdicts": list(model.verdicts),
        "confusion": counts.tolist(),
        "classes": class_scores(counts, model.verdicts),
        "detection": _detection(counts, windows.step_ns),
        "rules": {
            **_detection(baseline, windows.step_ns),
            "missed": {
                name: int((~alarms & (windows.labels == index)).sum())
                for index, name in enumerate(model.classes[1:], 1)
            },
        },
        "threshold": int(model.coarse[-1].thresholds[0]),
        "threshold_curve": [asdict(point) for point in threshold_curve(model, windows)],
    }


def percent(share: float | None, digits: int = 2) -> str | None:
    return None if share is None else f"{share:.{digits}%}"


def score_sections(figures: dict[str, Any], note: str) -> list[Section]:
    """Tables and the threshold curve from what `scores` returned."""
    shares = ("precision", "recall", "f1")
    names = figures["verdicts"]
    by_class = [
        [
            name,
            *(percent(each[key]) for key in shares),
            each["tp"],
            each["fp"],
            each["fn"],
            each["tn"],
        ]
        for name, each in figures["classes"].items()
    ]
    alarms = [
        [
            name,
            *(percent(each[key]) for key in shares),
            each["fp"],
            _rounded(each["false_alarms_per_hour"]),
        ]
        for name, each in (("this model", figures["detection"]), ("rules", figures["rules"]))
    ]
    overall = f"Accuracy {figures['accuracy']:.3%} on {figures['windows']:,} windows. {note}"
    return [
        Section(
            "Each class",
            overall,
            ("class", "precision", "recall", "F1", "TP", "FP", "FN", "TN"),
            by_class,
        ),
        Section(
            "Confusion",
            "The truth is by row, and the verdict by column.",
            ("", *names),
            [[name, *row] for name, row in zip(names, figures["confusion"], strict=True)],
        ),
        Section(
            "Attack or not",
            "The rules are an ID whitelist and timing limits, learned from the same traffic.",
            ("detector", "precision", "recall", "F1", "false alarms", "per driving hour"),
            alarms,
        ),
        Section(
            "Threshold curve",
            "The dotted line is the model's, chosen on validation windows.",
            figure=_curve(figures),
        ),
    ]


def cuts_section(cuts: Sequence[Cut]) -> Section:
    rows = [
        [
            index or "original",
            "/".join(map(str, cut.channels)),
            f"{cut.weights:,}",
            percent(1 - cut.weights / cuts[0].weights),
            percent(cut.accuracy, 3),
            "yes" if cut.kept else "no",
        ]
        for index, cut in enumerate(cuts)
    ]
    header = ("cut", "channels", "weights", "removed", "accuracy", "kept")
    note = "Weights are those of the convolutions. Accuracy is on the validation windows."
    return Section("Pruning", note, header, rows)


def _detection(counts: NDArray[np.int64], step_ns: float) -> dict[str, Any]:
    found, hours = detection_scores(counts), int(counts[0].sum()) * step_ns / HOUR
    return {**found, "false_alarms_per_hour": ratio(found["fp"], hours)}


def _rounded(value: float | None) -> str | None:
    return None if value is None else f"{value:,.1f}"


def _curve(figures: dict[str, Any]) -> go.Figure:
    points = figures["threshold_curve"]
    thresholds = [point["threshold"] for point in points]
    figure = go.Figure()
    for key, name in ("false_alarms", "false alarms"), ("missed", "attack windows missed"):
        figure.add_scatter(x=thresholds, y=[point[key] for point in points], name=name)
    figure.add_vline(figures["threshold"], line_dash="dot")
    figure.update_xaxes(title="coarse threshold")
    figure.update_yaxes(title="windows", type="log")
    return figure
