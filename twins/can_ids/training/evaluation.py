"""How a model does on labelled windows, as the packed engine runs it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twins.can_ids.model import CanModel
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.training.windows import LabelledWindows
from twins.detection import metrics


@dataclass(frozen=True)
class OperatingPoint:
    """What both stages together would do at one coarse threshold, without the unknown head."""

    threshold: int
    errors: int
    false_alarms: int
    missed: int


def confusion(model: CanModel, windows: LabelledWindows) -> NDArray[np.int64]:
    """Windows by true class (rows) and verdict (columns), both in the order of `verdicts`."""
    verdicts = Engine(model).classify(windows.rows, windows.starts)
    return metrics.confusion_matrix(windows.labels, verdicts, len(model.verdicts))


def accuracy(model: CanModel, windows: LabelledWindows) -> float:
    return metrics.accuracy(confusion(model, windows))


def fine_accuracy(model: CanModel, windows: LabelledWindows) -> float:
    """Of the five convolutions and FC1 alone, which is the paper's original model."""
    _, classes = Engine(model).both_stages(windows.rows, windows.starts)
    return float((classes == windows.labels).mean())


def threshold_curve(model: CanModel, windows: LabelledWindows) -> list[OperatingPoint]:
    """A point for each threshold from the lowest coarse sum to one above the highest."""
    sums, classes = Engine(model).both_stages(windows.rows, windows.starts)
    attack, named = windows.labels > 0, classes > 0
    lowest, span = int(sums.min()), int(np.ptp(sums)) + 2

    def alarmed(chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.bincount(sums[chosen] - lowest, minlength=span)[::-1].cumsum()[::-1]

    false_alarms = alarmed(named & ~attack)
    missed = attack.sum() - alarmed(named & attack)
    errors = false_alarms + attack.sum() - alarmed(attack & (classes == windows.labels))
    table = np.column_stack([lowest + np.arange(span), errors, false_alarms, missed])
    return [OperatingPoint(*row) for row in table.tolist()]
