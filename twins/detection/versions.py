"""Which model each vehicle runs, in a fleet that receives new ones at different moments."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Model = TypeVar("Model")

_NONE = -1


class Versions(Generic[Model]):
    """Vehicles that were given the same object share a version, and are judged in one batch."""

    def __init__(self, vehicles: int, start: Model | None) -> None:
        self._models = {} if start is None else {0: start}
        self._version = np.full(vehicles, _NONE if start is None else 0)

    @property
    def in_use(self) -> list[Model]:
        return list(self._models.values())

    @property
    def armed(self) -> NDArray[np.bool_]:
        """Which vehicles have a model."""
        armed: NDArray[np.bool_] = self._version != _NONE
        return armed

    def install(self, vehicles: Sequence[int], model: Model) -> list[int]:
        """Returns the vehicles that did not have it yet."""
        known = (version for version, held in self._models.items() if held is model)
        version = next(known, max(self._models, default=_NONE) + 1)
        changed = [vehicle for vehicle in vehicles if self._version[vehicle] != version]
        self._version[changed], self._models[version] = version, model
        self._models = {key: held for key, held in self._models.items() if key in self._version}
        return changed

    def batches(self, vehicle: NDArray[np.integer]) -> Iterator[tuple[Model, NDArray[np.intp]]]:
        """Each model in use, with the places in `vehicle` of those that run it."""
        versions = self._version[vehicle]
        for version, model in self._models.items():
            if len(rows := np.flatnonzero(versions == version)):
                yield model, rows
