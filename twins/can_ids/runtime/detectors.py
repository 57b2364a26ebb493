"""CAN detectors by name: the binarised network, the rules, or a plug-in's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.settings import refuse_unknown_name
from sim.can.frames import WireFrames
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import Rows
from twins.can_ids.exporters.shapes import shapes_of
from twins.can_ids.model import CanModel, load_model
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.settings import MODEL_SUFFIX, MODELS
from twins.detection.detectors import (
    CAN_DETECTORS,
    LONGEST_PAYLOAD,
    CanDetector,
    CanVerdicts,
    check_description,
    check_verdicts,
)
from twins.detection.versions import Versions

_WINDOWS_AT_ONCE = 4096  # A plug-in is handed a copy of each window's 48 frames.


def open_detector(name: str, vehicles: int = 1) -> CanDetector:
    """An entry of the table, a bundled model or a model file. It has yet to `learn`."""
    if name in CAN_DETECTORS.built_in:
        return CAN_DETECTORS[name](vehicles)
    if name in CAN_DETECTORS:
        return _PluginDetector(name, vehicles)
    refuse_unknown_name(name, "CAN detector", MODELS, MODEL_SUFFIX, CAN_DETECTORS)
    return NetworkDetector(load_model(name), vehicles)


def needs_normal_traffic(name: str) -> bool:
    return name in CAN_DETECTORS and CAN_DETECTORS[name].learn is not CanDetector.learn


class NetworkDetector(CanDetector):
    """A binarised network, of which each vehicle may run its own version.

    If it is not `trained`, a vehicle has nothing to run until a version is installed.
    """

    def __init__(self, model: CanModel, vehicles: int = 1, trained: bool = True) -> None:
        super().__init__(vehicles)
        self.model, self.shapes, self._trained = model, shapes_of(model), trained
        self._encoder = Encoder(model.encoding, vehicles)
        self._engines = Versions(vehicles, Engine(model) if trained else None)

    @property
    def verdicts(self) -> tuple[str, ...]:
        return self.model.verdicts

    @property
    def armed(self) -> NDArray[np.bool_] | None:
        return None if self._trained else self._engines.armed

    def install(self, vehicles: Sequence[int], model: CanModel) -> None:
        """Give these vehicles new weights. The encoding and the verdicts must be the same."""
        built = (engine for engine in self._engines.in_use if engine.model is model)
        self._engines.install(vehicles, next(built, None) or Engine(model))

    def rows(self, frames: WireFrames, offsets: NDArray[np.int64]) -> Rows:
        return self._encoder.rows(frames, offsets)

    def judge(
        self, rows: Rows, starts: NDArray[np.int64], vehicle: NDArray[np.int64]
    ) -> CanVerdicts:
        verdict, fine = np.zeros(len(starts), np.uint8), np.zeros(len(starts), np.bool_)
        for engine, its in self._engines.batches(vehicle):
            verdict[its], fine[its] = engine.judge(rows, starts[its])
        return CanVerdicts(verdict, fine)


class _PluginDetector(CanDetector):
    """Checks what a user's detector answers, and names it in whatever it raises."""

    def __init__(self, name: str, vehicles: int) -> None:
        super().__init__(vehicles)
        kind, self._plugin = CAN_DETECTORS[name], CAN_DETECTORS.plugin(name)
        with self._plugin.blamed("when it was made"):
            self._theirs = kind(vehicles)
        self._verdicts, self._macs = check_description(self._theirs, self._plugin)
        self.shapes = self._theirs.shapes

    @property
    def verdicts(self) -> tuple[str, ...]:
        return self._verdicts

    @property
    def macs(self) -> int:
        return self._macs

    def learn(self, normal: Iterable[WireFrames]) -> None:
        if type(self._theirs).learn is CanDetector.learn:
            return
        # A list that it can read twice, with payloads as wide as those of its windows.
        stretches = [
            replace(
                each, data=np.pad(each.data, ((0, 0), (0, LONGEST_PAYLOAD - each.data.shape[1])))
            )
            for each in normal
        ]
        with self._plugin.blamed("to learn"):
            self._theirs.learn(stretches)

    def rows(self, frames: WireFrames, offsets: NDArray[np.int64]) -> NDArray[Any]:
        with self._plugin.blamed("to read frames"):
            # Copies, as scoring reads the same arrays and the bus writes to them again.
            rows = np.asarray(self._theirs.rows(frames[np.arange(len(frames))], offsets.copy()))
        if rows.shape[:1] != (len(frames),) or rows.dtype.hasobject:
            raise self._plugin.fault("must give one row of numbers for each frame")
        return rows

    def judge(
        self, rows: NDArray[Any], starts: NDArray[np.int64], vehicle: NDArray[np.int64]
    ) -> CanVerdicts:
        verdict, fine = np.zeros(len(starts), np.uint8), np.zeros(len(starts), np.bool_)
        for first in range(0, len(starts), _WINDOWS_AT_ONCE):
            part = slice(first, first + _WINDOWS_AT_ONCE)
            with self._plugin.blamed("to judge"):
                said, fine[part] = self._theirs.judge(
                    rows, starts[part].copy(), vehicle[part].copy()
                )
            count, verdicts = len(starts[part]), len(self._verdicts)
            verdict[part] = check_verdicts(said, count, verdicts, self._plugin)
        return CanVerdicts(verdict, fine)
