"""The Flower strategies that a scenario can name."""

from typing import Any

from foundation.plugins import Registry

_FLOWER: dict[str, tuple[str, dict[str, str]]] = {
    "fedavg": ("FedAvg", {}),
    "fedprox": ("FedProx", {"proximal_mu": "proximal_mu"}),
    "fedadam": ("FedAdam", {"eta": "server_learning_rate"}),
    "krum": ("Krum", {}),
    "multikrum": ("MultiKrum", {}),
    "median": ("FedMedian", {}),
    "trimmed_mean": ("FedTrimmedAvg", {"beta": "tolerate"}),
    "bulyan": ("Bulyan", {}),
}
"""Each name's class in Flower, and the setting behind each of its arguments."""
STRATEGIES: Registry[Any] = Registry("STRATEGIES", "strategy", _FLOWER)
LINEAR = ("fedavg", "fedprox", "fedadam")
"""These need only the mean of the updates."""
