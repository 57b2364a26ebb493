"""Flower's Bulyan, for rounds of any size."""

from collections.abc import Iterable

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord
from flwr.serverapp import strategy
from flwr.serverapp.strategy.bulyan import aggregate_n_closest_weights

from twins.learning.flower import pack, unpack


class Bulyan(strategy.Bulyan):
    """Flower skips a round with fewer than the 4f + 3 updates that Bulyan's proof assumes.

    Its two steps need only 4f + 1, which a `tolerate` under a quarter always leaves. The median
    is then of at least 2f + 1 updates, so it still lies among the honest ones.
    """

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        replies, attackers = list(replies), self.num_malicious_nodes
        if len(replies) >= 4 * attackers + 3:
            return super().aggregate_train(server_round, replies)
        contents = [reply.content for reply in replies]
        chosen = self.selection_rule(contents, attackers, len(replies) - 2 * attackers)
        updates = [[unpack(content.array_records["arrays"])] for content in chosen]
        median = list(np.median(updates, axis=0))
        (weights,) = aggregate_n_closest_weights(median, updates, len(chosen) - 2 * attackers)
        return pack(weights), None
