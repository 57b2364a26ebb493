"""A trained beacon detector, and its file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from foundation.errors import InputError
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.networks import MODELS, build_network
from twins.beacon_ids.scalers import Scaler
from twins.beacon_ids.settings import MOST_LAGS
from twins.detection.detectors import BeaconDetector
from twins.detection.model_files import ModelFormat
from twins.learning import backends
from twins.learning.layers import CustomNetwork, FloatNetwork, HiddenLayer
from twins.learning.task import Weights

FORMAT = ModelFormat(
    "beacon detector", "train beacons", kind="fleet-twin beacon detector", version="1", nested=True
)


class _Header(BaseModel):
    network: str
    hidden: tuple[HiddenLayer, ...] | None
    """None for a plug-in's network, which only the plug-in can build."""
    steps: Annotated[int, Field(ge=1, le=MOST_LAGS + 1)]
    flat: bool = False
    features: str
    lags: Annotated[int, Field(ge=1, le=MOST_LAGS)]
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    scaler: str
    recipe: dict[str, Any]


@dataclass(frozen=True, eq=False)
class BeaconModel(BeaconDetector):
    network_name: str
    network: FloatNetwork | CustomNetwork
    features: str
    lags: int
    classes: tuple[str, ...]
    scaler: Scaler
    weights: Weights
    recipe: dict[str, Any] = field(default_factory=dict)
    """How it was trained."""

    @property
    def verdicts(self) -> tuple[str, ...]:
        return self.classes

    @cached_property
    def macs(self) -> int:
        return backends.count_macs(self.network)

    def scores(self, x: NDArray[np.float32], /) -> NDArray[np.float32]:
        """Logits, (windows, classes), of unscaled windows, (windows, steps, features)."""
        if x.shape[1:] != (self.network.steps, self.network.features):
            wanted = f"{self.network.steps} × {self.network.features}"
            raise InputError(f"the model takes windows of {wanted}, not {x.shape[1:]}")
        return backends.scores(self.network, self.weights, self.scaler(x))

    def predict(self, x: NDArray[np.float32]) -> NDArray[np.intp]:
        predicted: NDArray[np.intp] = self.scores(x).argmax(axis=1)
        return predicted

    def save(self, path: Path) -> None:
        header = _Header(
            network=self.network_name,
            hidden=self.network.hidden if isinstance(self.network, FloatNetwork) else None,
            steps=self.network.steps,
            flat=isinstance(self.network, FloatNetwork) and self.network.flat,
            features=self.features,
            lags=self.lags,
            classes=self.classes,
            scaler=self.scaler.kind,
            recipe=self.recipe,
        )
        tensors = {
            "weights": self.weights,
            "scaler.centre": self.scaler.centre,
            "scaler.spread": self.scaler.spread,
        }
        FORMAT.write(path, header.model_dump(mode="json"), tensors)

    @classmethod
    def load(cls, path: Path) -> "BeaconModel":
        with FORMAT.reading(path) as (described, tensors):
            header = _Header.model_validate(described)
            weights, centre, spread = (
                tensors[name].astype(np.float32)
                for name in ("weights", "scaler.centre", "scaler.spread")
            )
        if header.features not in FEATURES:
            cause = (
                f"needs the plug-in features {header.features!r}; install them, or pass --plugin"
            )
            raise InputError(cause, path)
        shape = header.steps, centre.size, len(header.classes)
        network: FloatNetwork | CustomNetwork
        if header.hidden:
            try:
                network = FloatNetwork(header.hidden, *shape, header.flat)
            except ValueError as error:
                raise InputError(f"is damaged: {error}", path) from None
            size = network.size
        elif header.network in MODELS:
            network = build_network(header.network, *shape)
            size = len(backends.initial_weights(network, 0))
        else:
            cause = f"needs the plug-in model {header.network!r}; install it, or pass --plugin"
            raise InputError(cause, path)
        if weights.shape != (size,) or not centre.shape == spread.shape == (centre.size,):
            raise InputError("is damaged: its weights do not fit its architecture", path)
        if not (np.isfinite(np.concatenate([weights, centre, spread])).all() and spread.all()):
            raise InputError("is damaged: it holds numbers that are not finite", path)
        scaler = Scaler(header.scaler, centre, spread)
        inputs = header.features, header.lags
        return cls(header.network, network, *inputs, header.classes, scaler, weights, header.recipe)
