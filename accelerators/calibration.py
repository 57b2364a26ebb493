"""Fitting each device's few constants to measurements, and the error on a network left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from accelerators.device import Device, Error
from accelerators.measurements import Measurement
from accelerators.settings import FOLDINGS
from foundation.errors import InputError
from foundation.settings import bundled_names

_POWER = ("power", "base_w", "load_w")
_COLUMNS = {"latency": ("latency_us",), "power": ("chip_w", "board_w")}
_DIGITS = 4
_MOST_FOLDS = 8
"""With more networks than this, several are left out together."""


@dataclass(frozen=True)
class Comparison:
    row: Measurement
    quantity: str
    """A column of the file."""
    fitted: float
    held_out: float | None
    """Predicted by constants fitted without this row's network, if there was another."""

    def error(self, prediction: float) -> float:
        return abs(prediction / self.row.values[self.quantity] - 1)

    @property
    def tuned(self) -> bool:
        """The paper gives no foldings, and the bundled ones were chosen to match its figures."""
        return self.row.settings.folding in bundled_names(FOLDINGS, ".yaml")

    @property
    def group(self) -> str:
        """The name that its errors are reported under."""
        platform = self.row.device.platform
        if self.quantity in _COLUMNS["power"]:
            return f"{platform}_power"
        if self.quantity in _COLUMNS["latency"]:
            return f"{platform}_all_cores" if _disturbed(self.row) else platform
        return self.quantity


@dataclass(frozen=True)
class Calibration:
    devices: dict[str, Device]
    """By platform."""
    comparisons: list[Comparison]
    notes: list[str]

    def errors(self, held_out: bool) -> dict[str, Error]:
        return _errors(self.comparisons, held_out)

    @property
    def tuned(self) -> list[str]:
        """The groups whose error is no prediction, even with a network left out of the fit."""
        return sorted({comparison.group for comparison in self.comparisons if comparison.tuned})


def calibrate(measurements: Sequence[Measurement]) -> Calibration:
    calibration = Calibration({}, [], [])
    for platform in dict.fromkeys(row.device.platform for row in measurements):
        rows = [row for row in measurements if row.device.platform == platform]
        if len(files := {row.settings.device for row in rows}) > 1:
            raise InputError(
                f"calibrate one {platform} at a time, not {' and '.join(sorted(files))}"
            )
        device = _fit(rows, calibration.notes)
        comparisons = list(_compare(rows, device))
        refitted = {comparison.group for comparison in comparisons}
        kept = {group: error for group, error in device.held_out.items() if group not in refitted}
        expected = kept | _errors(comparisons, held_out=True)
        tuned = {*device.tuned} - refitted | {each.group for each in comparisons if each.tuned}
        errors = {"held_out": expected, "tuned": tuple(sorted(tuned))}
        calibration.devices[platform] = device.model_copy(update=errors)
        calibration.comparisons.extend(comparisons)
    return calibration


def constants(device: Device) -> dict[str, float]:
    return {
        f"{block}.{key}": getattr(getattr(device, block), key)
        for block, *keys in (*device.fitted.values(), _POWER)
        for key in keys
    }


def _compare(rows: Sequence[Measurement], device: Device) -> Iterator[Comparison]:
    # A network is known by its shapes, so that a second name does not put it in the fit.
    networks = list(dict.fromkeys(row.shapes.single_stage() for row in rows))
    folds = [networks.index(row.shapes.single_stage()) % _MOST_FOLDS for row in rows]
    for fold in sorted(set(folds)):
        others = list(compress(rows, (other != fold for other in folds)))
        measured = {quantity for row in others for quantity in row.values if not _disturbed(row)}
        blind = _fit(others, []) if others else device
        for row in compress(rows, (own == fold for own in folds)):
            fitted, predicted = row.predict(device), row.predict(blind)
            for quantity in row.values:
                held_out = predicted[quantity] if quantity in measured else None
                yield Comparison(row, quantity, fitted[quantity], held_out)


def _fit(rows: Sequence[Measurement], notes: list[str]) -> Device:
    """Power comes last, since the load that sets it follows from the other constants."""
    device = rows[0].device
    for name, (block, *keys) in {**device.fitted, "power": _POWER}.items():
        points = [
            (row, column)
            for row in rows
            for column in _COLUMNS.get(name, (name,))
            if column in row.values and not _disturbed(row)
        ]
        if not points:
            continue
        # Dividing by the measurement makes the fit minimise relative error.
        fixed, *trials = (
            np.array([row.predict(trial)[column] / row.values[column] for row, column in points])
            for values in (np.zeros(len(keys)), *np.eye(len(keys)))
            for trial in [_with(device, block, keys, values)]
        )
        effects = np.column_stack(trials) - fixed[:, None]
        values = np.array([getattr(getattr(device, block), key) for key in keys])
        seen = np.abs(effects).max(axis=0) > 0
        sizes = np.linalg.norm(effects[:, seen], axis=0)
        if np.linalg.matrix_rank(effects[:, seen] / sizes, tol=1e-6) == seen.sum() > 0:
            values[seen] = nnls(effects[:, seen] / sizes, 1 - fixed)[0] / sizes
        else:
            values *= nnls((effects @ values)[:, None], 1 - fixed)[0]
            notes.append(
                f"{device.board}: too few different rows to tell the {name} constants apart, "
                "so they were scaled together"
            )
        if (fixed > 1).any():
            row, column = points[int(fixed.argmax())]
            notes.append(
                f"{device.board}: the {column} of {row.network}, {row.values[column]:g}, is below "
                f"the {fixed.max() * row.values[column]:.4g} that no fitted constant affects; "
                "check the row, and the device file's other figures"
            )
        device = _with(device, block, keys, values)
    return device


def _with(device: Device, block: str, keys: list[str], values: NDArray[np.float64]) -> Device:
    rounded = dict(zip(keys, map(_rounded, values), strict=True))
    return device.model_copy(update={block: getattr(device, block).model_copy(update=rounded)})


def _errors(comparisons: Sequence[Comparison], held_out: bool) -> dict[str, Error]:
    groups: dict[str, list[float]] = {}
    for comparison in comparisons:
        if (prediction := comparison.held_out if held_out else comparison.fitted) is not None:
            groups.setdefault(comparison.group, []).append(comparison.error(prediction))
    return {
        group: Error(mean=_rounded(sum(errors) / len(errors)), worst=_rounded(max(errors)))
        for group, errors in groups.items()
    }


def _disturbed(row: Measurement) -> bool:
    return row.device.disturbed(row.settings)


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
