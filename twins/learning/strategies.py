"""The Flower strategies that a scenario can name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from foundation.plugins import Registry

if TYPE_CHECKING:
    from flwr.serverapp.strategy import Strategy

    from twins.learning.settings import TrainingSettings

_FLOWER: dict[str, tuple[str, Callable[["TrainingSettings"], dict[str, Any]]]] = {
    "fedavg": ("FedAvg", lambda settings: {}),
    "fedprox": ("FedProx", lambda settings: {"proximal_mu": settings.proximal_mu}),
    "fedadam": ("FedAdam", lambda settings: {"eta": settings.server_learning_rate}),
    "krum": ("Krum", lambda settings: {}),
    "multikrum": ("MultiKrum", lambda settings: {}),
    "median": ("FedMedian", lambda settings: {}),
    "trimmed_mean": ("FedTrimmedAvg", lambda settings: {"beta": settings.tolerate}),
    "bulyan": ("Bulyan", lambda settings: {}),
}
"""Each name's class in Flower, and its arguments."""
STRATEGIES: Registry[Any] = Registry("STRATEGIES", "strategy", _FLOWER)
LINEAR = ("fedavg", "fedprox", "fedadam")
"""These need only the mean of the updates."""


def build_strategy(settings: "TrainingSettings") -> "Strategy":
    from flwr.serverapp import strategy

    from twins.learning.bulyan import Bulyan

    if settings.strategy not in _FLOWER:
        factory, plugin = (
            STRATEGIES[settings.strategy],
            STRATEGIES.plugin(settings.strategy),
        )
        with plugin.blamed("when called with no arguments"):
            made = factory()
        if not isinstance(made, strategy.Strategy):
            raise plugin.fault(f"made a {type(made).__name__}, not a flwr.serverapp Strategy")
        return made
    name, arguments = _FLOWER[settings.strategy]
    kind = Bulyan if name == "Bulyan" else getattr(strategy, name)
    return cast("Strategy", kind(min_train_nodes=1, min_available_nodes=1, **arguments(settings)))


def fit_to_updates(strategy: Any, settings: "TrainingSettings", updates: int) -> None:
    """Flower fixes the number of attackers in advance, but on the road a cohort's size varies."""
    if settings.strategy in ("krum", "multikrum", "bulyan"):
        strategy.num_malicious_nodes = attackers = int(settings.tolerate * updates + 1e-9)
        if settings.strategy == "multikrum":
            strategy.num_nodes_to_select = updates - attackers


def fewest_nodes(strategy: object) -> int:
    """With fewer than this, the strategy would wait for more, in real time, for ever."""
    wrapped = getattr(strategy, "strategy", None)
    own = (getattr(strategy, name, 1) for name in ("min_train_nodes", "min_available_nodes"))
    return max(1, *own, 1 if wrapped is None else fewest_nodes(wrapped))
