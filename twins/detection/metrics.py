"""Scores from a confusion matrix, which is all that a client has to report of its test."""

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
        present = confusion.any(axis=1)
        right = confusion.diagonal()[present]
        actual, predicted = confusion.sum(axis=1)[present], confusion.sum(axis=0)[present]
        return cls(
            float(right.sum() / actual.sum()),
            float(np.mean(right / actual)),
            float(np.mean(right / np.maximum(predicted, 1))),
            float(np.mean(2 * right / (actual + predicted))),
        )
