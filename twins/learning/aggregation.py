"""Builds the Flower strategy that settings name, and fits it to cohorts of any size."""

from typing import Any, cast

from flwr.serverapp import strategy as flower
from flwr.serverapp.strategy import Strategy

from twins.learning.bulyan import Bulyan
from twins.learning.settings import TrainingSettings
from twins.learning.strategies import STRATEGIES


def build_strategy(settings: TrainingSettings) -> Strategy:
    if settings.strategy not in STRATEGIES.built_in:
        factory, plugin = STRATEGIES[settings.strategy], STRATEGIES.plugin(settings.strategy)
        with plugin.blamed("when called with no arguments"):
            made = factory()
        if not isinstance(made, Strategy):
            raise plugin.fault(f"made a {type(made).__name__}, not a flwr.serverapp Strategy")
        return made
    name, arguments = STRATEGIES[settings.strategy]
    kind = Bulyan if name == "Bulyan" else getattr(flower, name)
    given = {argument: getattr(settings, key) for argument, key in arguments.items()}
    return cast(Strategy, kind(min_train_nodes=1, min_available_nodes=1, **given))


def fit_to_updates(strategy: Any, settings: TrainingSettings, updates: int) -> None:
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
