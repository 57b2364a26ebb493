"""The networks that judge beacons. The first six are the federated LSTM paper's."""

from typing import Any

from foundation.plugins import Registry
from twins.learning.layers import CustomNetwork, FloatNetwork, HiddenLayer

NETWORKS: dict[str, tuple[HiddenLayer, ...]] = {
    "mlp-3hl": (
        HiddenLayer("dense", 256, 0.2),
        HiddenLayer("dense", 64, 0.1),
        HiddenLayer("dense", 32, 0.1),
    ),
    "mlp-2hl": (HiddenLayer("dense", 128, 0.15), HiddenLayer("dense", 32)),
    "gru-3l": (HiddenLayer("gru", 128), HiddenLayer("gru", 64), HiddenLayer("dense", 128, 0.2)),
    "gru-4l": (
        HiddenLayer("gru", 64),
        HiddenLayer("gru", 32),
        HiddenLayer("dense", 32, 0.1),
        HiddenLayer("dense", 16),
    ),
    "lstm-3l": (
        HiddenLayer("lstm", 128, 0.1),
        HiddenLayer("dense", 64, 0.2),
        HiddenLayer("dense", 32),
    ),
    "lstm-4l": (
        HiddenLayer("lstm", 128),
        HiddenLayer("lstm", 64),
        HiddenLayer("dense", 32, 0.15),
        HiddenLayer("dense", 16),
    ),
    # Privacy's noise falls on every weight, so few weights learn best under it.
    "mlp-1hl": (HiddenLayer("dense", 64),),
}
MODELS: Registry[Any] = Registry("MODELS", "model", NETWORKS)


def build_network(
    name: str, steps: int, features: int, classes: int, flat: bool = False
) -> FloatNetwork | CustomNetwork:
    if name in NETWORKS:
        return FloatNetwork(NETWORKS[name], steps, features, classes, flat)
    return CustomNetwork(MODELS[name], steps, features, classes, MODELS.plugin(name))
