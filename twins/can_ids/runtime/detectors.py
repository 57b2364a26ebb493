"""What the twin and the log reader ask of a CAN detector, and the network as one."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sim.can.frames import Frames
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import Rows
from twins.can_ids.model import CanModel
from twins.can_ids.runtime.engine import Engine, Verdicts


class CanDetector(Protocol):
    """Watches several streams of frames, keeping each one's history between calls."""

    @property
    def verdicts(self) -> tuple[str, ...]:
        """The first is `normal`."""

    def rows(self, frames: Frames, offsets: NDArray[np.int64]) -> Rows:
        """What it makes of each frame. Stream i runs from `offsets[i]` to `offsets[i + 1]`."""

    def judge(self, rows: Rows, starts: NDArray[np.int64], stream: NDArray[np.int64]) -> Verdicts:
        """Verdicts on the windows that begin at `starts`."""


class NetworkDetector:
    """A binarised network, of which each stream may run its own version.

    A `silent` one judges every window normal until a version is installed.
    """

    def __init__(self, model: CanModel, streams: int = 1, silent: bool = False) -> None:
        self.model = model
        self.verdicts = model.verdicts
        self._encoder = Encoder(model.encoding, streams)
        self._engines = {} if silent else {0: Engine(model)}
        self._version = np.zeros(streams, np.int64)

    @property
    def armed(self) -> NDArray[np.bool_]:
        """Which streams have a model to run."""
        return np.isin(self._version, list(self._engines))

    def install(self, streams: Sequence[int], model: CanModel) -> None:
        """Give these streams new weights. The encoding and the verdicts must be the same."""
        held = (version for version, engine in self._engines.items() if engine.model is model)
        if (version := next(held, None)) is None:
            version = max(self._engines, default=0) + 1
            self._engines[version] = Engine(model)
        self._version[list(streams)] = version
        self._engines = {
            key: engine for key, engine in self._engines.items() if key in self._version
        }

    def rows(self, frames: Frames, offsets: NDArray[np.int64]) -> Rows:
        return self._encoder.rows(frames, offsets)

    def judge(self, rows: Rows, starts: NDArray[np.int64], stream: NDArray[np.int64]) -> Verdicts:
        verdict, fine = np.zeros(len(starts), np.uint8), np.zeros(len(starts), np.bool_)
        for version, engine in self._engines.items():
            if (its := self._version[stream] == version).any():
                verdict[its], fine[its] = engine.judge(rows, starts[its])
        return Verdicts(verdict, fine)
