"""Calls a strategy, and holds a user's own to what twins can do."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message
from flwr.serverapp import Grid
from flwr.serverapp.exception import AggregationError, InconsistentMessageReplies
from flwr.serverapp.strategy import Bulyan

from foundation.errors import SettingError
from foundation.plugins import PluginCrash, during
from twins.learning.aggregation import build_strategy, fewest_nodes
from twins.learning.flower import cheap_collections, pack, reply_from, seeded, unpack
from twins.learning.grid import ListingGrid
from twins.learning.settings import TrainingSettings
from twins.learning.strategies import STRATEGIES
from twins.learning.task import Weights

_ADJUSTABLE = ("learning-rate", "proximal-mu", "server-round")
_ADJUSTABLE_WITHOUT_PRIVACY = ("epochs", "batch-size", "balance")
_TRIAL_WEIGHTS = 1024


def round_config(settings: TrainingSettings, number: int) -> ConfigRecord:
    """How twins are to train in a round."""
    first, last = settings.learning_rate, settings.final_learning_rate or settings.learning_rate
    left = (1 + math.cos(math.pi * (number - 1) / max(settings.rounds - 1, 1))) / 2
    return ConfigRecord(
        {
            "server-round": number,
            "epochs": settings.local_epochs,
            "batch-size": settings.batch_size,
            "learning-rate": last + (first - last) * left,
            "balance": settings.balance,
            # A client's loss tells of its data, with no noise and no mask.
            "report-loss": not (settings.privacy or settings.secure_aggregation),
        }
    )


class CheckedStrategy:
    def __init__(self, settings: TrainingSettings, strategy: Any = None) -> None:
        self.strategy = strategy or build_strategy(settings)
        self._plugin = STRATEGIES.plugin(settings.strategy)
        self._built_in = settings.strategy in STRATEGIES.built_in
        self._private = settings.privacy is not None
        self._adjustable = _ADJUSTABLE + (() if settings.privacy else _ADJUSTABLE_WITHOUT_PRIVACY)

    def configure(
        self, number: int, weights: Weights, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """One message for each twin that the strategy invites, in vehicle order."""
        asked = deepcopy(dict(config))
        grid = ListingGrid(grid.get_node_ids()) if self._private else grid
        with self._blamed("configure_train", number):
            messages = list(self.strategy.configure_train(number, pack(weights), config, grid))
            if not self._built_in:
                self._check_messages(messages, weights, asked, grid)
        return sorted(messages, key=lambda message: message.metadata.dst_node_id)

    def aggregate(self, number: int, replies: Sequence[Message], like: Weights) -> Weights | None:
        with self._blamed("aggregate_train", number), cheap_collections():
            try:
                arrays, _ = self.strategy.aggregate_train(number, replies)
            except (AggregationError, InconsistentMessageReplies) as error:
                raise self._plugin.fault(f"cannot use these updates: {error}") from None
            return None if arrays is None else self._weights_in(arrays, like, "returns")

    @contextmanager
    def _blamed(self, method: str, number: int) -> Iterator[None]:
        if self._built_in:
            yield
        else:
            with during(f"round {number}"), self._plugin.blamed(f"in {method}"):
                yield

    def _check_messages(
        self, messages: list[Message], weights: Weights, asked: dict[str, Any], grid: Grid
    ) -> None:
        free, fault = set(grid.get_node_ids()), self._plugin.fault
        for message in messages:
            node, content = message.metadata.dst_node_id, message.content
            if node not in free:
                raise fault(f"writes to node {node} twice, or though it is not in the grid")
            free.remove(node)
            if (kind := message.metadata.message_type) != "train":
                raise fault(f"sends a message of type {kind!r}, but twins answer only 'train'")
            if (len(content.array_records), len(content.config_records), len(content)) != (1, 1, 2):
                cause = "but twins read one array record, the model, and one config record"
                raise fault(f"sends the records {', '.join(content) or 'none'}, {cause}")
            (arrays,), (config,) = content.array_records.values(), content.config_records.values()
            self._weights_in(arrays, weights, "sends")
            if unread := sorted(set(config) - set(asked) - set(self._adjustable)):
                cause = "which needs a client mod or a client app, and twins run neither"
                raise fault(f"sends the setting {unread[0]!r}, {cause}")
            for key, value in asked.items():
                if key not in config or (key not in self._adjustable and config[key] != value):
                    raise fault(f"drops or changes {key!r}, which twins must get as it was given")

    def _weights_in(self, arrays: ArrayRecord, like: Weights, verb: str) -> Weights:
        found = {name: tuple(array.shape) for name, array in arrays.items()}
        if found != {"weights": like.shape}:
            cause = f"{verb} the arrays {found}, but a model is {{'weights': {like.shape}}}"
            raise self._plugin.fault(cause)
        return unpack(arrays)


def try_strategy(settings: TrainingSettings, invited: int, merged: int) -> None:
    """Refuse a plug-in that can complete no round.

    At most `invited` twins are offered to it together, and it gets at most `merged` updates.
    """
    if settings.strategy in STRATEGIES.built_in:
        return
    strategy = build_strategy(settings)
    if (fewest := fewest_nodes(strategy)) > invited:
        cause = f"waits for {fewest} clients, but a round has at most {invited}"
        raise SettingError(f"{settings.strategy} {cause}", "strategy")
    if isinstance(strategy, Bulyan) and (needed := 4 * strategy.num_malicious_nodes + 3) > merged:
        cause = f"needs {needed} updates, but a round has at most {merged}"
        raise SettingError(f"{settings.strategy} {cause}", "strategy")
    if getattr(strategy, "fraction_train", 1) == 0:
        raise SettingError(
            f"{settings.strategy} invites nobody: its fraction_train is 0", "strategy"
        )
    if strategy is build_strategy(settings):
        return  # The run would inherit what a trial left in it.
    random = np.random.default_rng(0)
    weights, *updates = random.normal(size=(fewest + 1, _TRIAL_WEIGHTS)).astype(np.float32)
    checked = CheckedStrategy(settings, strategy)
    # It may raise because the weights are made up. If not, the first round will say so.
    with seeded(0), suppress(PluginCrash):
        checked.configure(1, weights, round_config(settings, 1), ListingGrid(range(fewest)))
        checked.aggregate(1, [reply_from(*each, 1) for each in enumerate(updates)], weights)
