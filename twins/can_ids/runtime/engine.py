"""The binarised network on packed bits, with the verdicts that Brevitas gives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.threads import in_threads, most_threads
from twins.can_ids.encoding import SIDE, Rows
from twins.can_ids.layers import FoldedLayer
from twins.can_ids.model import CanModel
from twins.can_ids.runtime.grid import Grid
from twins.can_ids.runtime.tables import ByteLayer, ImageLayers
from twins.can_ids.runtime.xnor import XnorLayer
from twins.detection.detectors import CanVerdicts

_CHUNK = 512  # Windows whose activations stay in cache from one layer to the next.

Starts = NDArray[np.int64]


class Engine:
    """Runs a model on windows: the 48 `rows` from each of `starts`.

    Without `starts`, `rows` is whole windows, (n, 48, planes). Large batches are shared among
    `threads`, by default one a core (or NUMBA_NUM_THREADS), which changes no result.
    """

    def __init__(self, model: CanModel, threads: int | None = None) -> None:
        self.model = model
        self._threads = threads or most_threads()
        self._image = ImageLayers(*model.trunk[:2])
        self._trunk: list[ByteLayer | XnorLayer] = []
        source = self._image.output
        for layer in model.trunk[self._image.depth :]:
            kind = ByteLayer if ByteLayer.suits(layer, source) else XnorLayer
            self._trunk.append(kind(layer, source, border=int(layer is not model.trunk[-1])))
            source = self._trunk[-1].output
        self._features = source
        self._coarse = _chain(model.coarse, source)
        self._padded = Grid(source.side, source.channels, border=1)
        weights = model.scores.weights[:, :, None, None]
        scores = FoldedLayer("fc1", weights, np.zeros(len(weights), np.int32), 1, 0, 1)
        self._fine = _chain((*model.fine, scores), self._padded)

    def judge(self, rows: Rows, starts: Starts | None = None) -> CanVerdicts:
        """Coarse to fine: the fine stage runs only where the coarse head alarms."""
        return CanVerdicts(*self._in_chunks(self._judge, rows, starts))

    def classify(self, rows: Rows, starts: Starts | None = None) -> NDArray[np.uint8]:
        return self.judge(rows, starts).verdict

    def both_stages(
        self, rows: Rows, starts: Starts | None = None
    ) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """For every window, FC3's sum, which alarms from its threshold up, and the fine class."""
        sums, classes = self._in_chunks(self._both_stages, rows, starts)
        return sums, classes

    def _in_chunks(
        self, work: Callable[[Rows, Starts], Any], rows: Rows, starts: Starts | None
    ) -> list[NDArray[Any]]:
        if starts is None:
            starts = np.arange(len(rows)) * SIDE
            rows = rows.reshape(-1, rows.shape[-1])
        rows = np.require(rows, np.uint64, ("C", "W"))
        starts = np.require(starts, np.int64, ("C", "W"))
        # The kernels check no bounds.
        if rows.shape[1:] != (self.model.encoding.planes,):
            raise ValueError(f"rows of shape {rows.shape} do not have the model's planes")
        if len(starts) and not 0 <= starts.min() <= starts.max() <= len(rows) - SIDE:
            raise ValueError("a window lies outside the rows")
        chunks = [starts[at : at + _CHUNK] for at in range(0, max(len(starts), 1), _CHUNK)]
        threads = min(self._threads, len(chunks) // 2)
        parts = in_threads(lambda chunk: work(rows, chunk), chunks, threads)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _judge(self, rows: Rows, starts: Starts) -> CanVerdicts:
        features = _through(self._trunk, self._image(rows, starts))
        alarm = _through(self._coarse, features)[:, 0] > 0
        verdict = np.zeros(len(starts), np.uint8)
        if alarm.any():
            verdict[alarm] = self._fine_class(features[alarm])
        if (unknown := self.model.unknown) is not None:
            windows = rows[starts[:, None] + np.arange(SIDE)].reshape(-1, SIDE * rows.shape[1])
            strange = np.bitwise_count(windows & np.tile(unknown.masks, SIDE)).sum(axis=1)
            verdict[(verdict == 0) & (strange > unknown.limit)] = len(self.model.classes)
        return CanVerdicts(verdict, alarm)

    def _both_stages(
        self, rows: Rows, starts: Starts
    ) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        features = _through(self._trunk, self._image(rows, starts))
        hidden, last = self._coarse
        return last.dots(hidden(features))[:, 0], self._fine_class(features)

    def _fine_class(self, features: NDArray[np.uint8]) -> NDArray[np.uint8]:
        padded = self._padded.allocate(len(features))
        self._padded.view(padded)[:] = self._features.view(features)
        dots = self._fine[-1].dots(_through(self._fine[:-1], padded))
        scores = self.model.scores
        best: NDArray[np.intp] = (scores.scale * dots + scores.bias).argmax(axis=1)
        return best.astype(np.uint8)


def _chain(layers: Sequence[FoldedLayer], source: Grid) -> list[XnorLayer]:
    chain = []
    for layer in layers:
        chain.append(XnorLayer(layer, source))
        source = chain[-1].output
    return chain


def _through(
    layers: Sequence[ByteLayer | XnorLayer], activations: NDArray[np.uint8]
) -> NDArray[np.uint8]:
    for layer in layers:
        activations = layer(activations)
    return activations
