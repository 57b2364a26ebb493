"""Scores from a confusion matrix, for both detectors, in training, in a run and on a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Confusion = NDArray[np.int64]
"""Counts, with the actual class by row and the predicted one by column."""


def confusion_matrix(actual: NDArray[Any], predicted: NDArray[Any], classes: int) -> Confusion:
    cells = actual.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


@dataclass(frozen=True)
class Scores:
    """Fractions. All but `accuracy` are means over the classes that occur in the test."""

    accuracy: float
    recall: float
    """Also called balanced accuracy."""
    precision: float
    f1: float

    @classmethod
    def of(cls, confusion: Confusion) -> "Scores":
        each = [one for one in _by_class(confusion) if one["recall"] is not None]
        means = (
            np.mean([one[name] or 0 for one in each]) for name in ("recall", "precision", "f1")
        )
        return cls(accuracy(confusion), *map(float, means))


def accuracy(confusion: Confusion) -> float:
    return float(confusion.trace() / confusion.sum())


def ratio(part: float, whole: float) -> float | None:
    """None where there is nothing to count, so that no score is made up."""
    return part / whole if whole else None


def _scores(tp: int, fp: int, fn: int, tn: int) -> dict[str, Any]:
    return {
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
    }


def class_scores(confusion: Confusion, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each class against the rest."""
    return dict(zip(names, _by_class(confusion), strict=True))


def detection_scores(confusion: Confusion) -> dict[str, Any]:
    """Attack against normal, which is the first row and column. It need not be square."""
    tp, fp, fn = confusion[1:, 1:].sum(), confusion[0, 1:].sum(), confusion[1:, 0].sum()
    return _scores(int(tp), int(fp), int(fn), int(confusion[0, 0]))


def _by_class(confusion: Confusion) -> list[dict[str, Any]]:
    right = confusion.diagonal()
    fp, fn = confusion.sum(axis=0) - right, confusion.sum(axis=1) - right
    counts = np.column_stack([right, fp, fn, confusion.sum() - right - fp - fn])
    return [_scores(*row) for row in counts.tolist()]
