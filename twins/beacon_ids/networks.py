"""The networks that judge beacons. The first six are the federated LSTM paper's."""

from twins.learning.layers import CustomNetwork, Layer, Network
from twins.learning.plugins import Registry

NETWORKS: dict[str, tuple[Layer, ...]] = {
    "mlp-3hl": (Layer("dense", 256, 0.2), Layer("dense", 64, 0.1), Layer("dense", 32, 0.1)),
    "mlp-2hl": (Layer("dense", 128, 0.15), Layer("dense", 32)),
    "gru-3l": (Layer("gru", 128), Layer("gru", 64), Layer("dense", 128, 0.2)),
    "gru-4l": (Layer("gru", 64), Layer("gru", 32), Layer("dense", 32, 0.1), Layer("dense", 16)),
    "lstm-3l": (Layer("lstm", 128, 0.1), Layer("dense", 64, 0.2), Layer("dense", 32)),
    "lstm-4l": (
        Layer("lstm", 128),
        Layer("lstm", 64),
        Layer("dense", 32, 0.15),
        Layer("dense", 16),
    ),
    # Privacy's noise falls on every weight, so few weights learn best under it.
    "mlp-1hl": (Layer("dense", 64),),
}
MODELS = Registry("model", "fleet_twin.models", NETWORKS)


def build_network(
    name: str, steps: int, features: int, classes: int, flat: bool = False
) -> Network | CustomNetwork:
    if name in NETWORKS:
        return Network(NETWORKS[name], steps, features, classes, flat)
    return CustomNetwork(MODELS.factory(name), steps, features, classes, MODELS.plugin(name))
