"""The server's side of a round. A Flower strategy configures it and aggregates it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from flwr.app import ConfigRecord, Message, RecordDict
from flwr.serverapp.strategy.fedopt import FedOpt
from numpy.typing import NDArray

from foundation.randomness import stream, stream_key, stream_keys
from twins.detection.metrics import Confusion
from twins.learning import secure
from twins.learning.aggregation import fewest_nodes, fit_to_updates
from twins.learning.client import participant
from twins.learning.compression import Codec
from twins.learning.contract import CheckedStrategy, round_config
from twins.learning.flower import pack, payload_of, reply_from, seeded
from twins.learning.grid import TwinGrid
from twins.learning.jobs import Executor
from twins.learning.poisoning import PoisonedLearner
from twins.learning.privacy import NoisyMean
from twins.learning.settings import TrainingSettings
from twins.learning.task import Learner, Samples, Weights

if TYPE_CHECKING:
    from twins.learning.budget import Budget

Outcome = Literal[
    "aggregated", "personal", "no_clients", "no_updates", "too_few", "not_better", "not_finite"
]


@dataclass(frozen=True)
class Roster:
    """Who may train, and what the server must know of their task."""

    names: Sequence[str]
    """Of every twin, by index."""
    clients: Sequence[int]
    classes: int
    overlap: int
    """The most samples of one twin that one message can lie in."""
    releases: int
    """The most updates that one twin can send."""


@dataclass(frozen=True)
class Update:
    twin: int
    weights: Weights
    samples: int
    loss: float | None = None
    accuracy: float | None = None
    """On the twin's local test."""


@dataclass(frozen=True)
class OpenRound:
    """A round whose training has started."""

    number: int
    weights: Weights
    grid: TwinGrid
    config: ConfigRecord
    invited: dict[int, str]
    """Each invited twin's message ID, in vehicle order."""
    download_bytes: int
    upload_bytes: int


@dataclass(frozen=True)
class Collected:
    """What arrived. Under secure aggregation or per-vehicle privacy, one update stands for all."""

    updates: list[Update]
    count: int
    refused: tuple[int, ...] = ()
    """Twins whose update held a NaN or an infinity."""


@dataclass(frozen=True)
class ClosedRound:
    outcome: Outcome
    updates: int = 0
    refused: tuple[int, ...] = ()
    loss: float | None = None


class Server:
    """Holds the global model. It knows no clock: the caller says whose updates arrived."""

    def __init__(
        self,
        settings: TrainingSettings,
        weights: Weights,
        executor: Executor,
        roster: Roster,
        seed: int,
    ) -> None:
        self.weights = weights
        self.local_accuracy = -1.0
        """The clients' mean accuracy on their own tests in the last round."""
        self._settings, self._executor, self._roster, self._seed = settings, executor, roster, seed
        self._checked = CheckedStrategy(settings)
        self._strategy = self._checked.strategy
        self._codec = Codec(settings.compression, len(weights)) if settings.compression else None
        self.budget: Budget | None = None
        self._noisy_mean: NoisyMean | None = None
        if privacy := settings.privacy:
            # Opacus imports PyTorch, which nothing else here needs.
            from twins.learning import budget

            self.budget = budget.Budget(settings, roster.overlap, roster.releases)
            if privacy.unit == "vehicle":
                self._noisy_mean = NoisyMean(privacy, self.budget.noise())
        self.poisoners: list[int] = []
        if poisoning := settings.poisoning:
            count = max(1, round(poisoning.share * len(roster.clients)))
            self.poisoners = pick(roster.names, roster.clients, count, seed, "poisoners")

    def can_afford(self, twin: int, samples: int) -> bool:
        return self.budget is None or self.budget.allows(twin, samples)

    def charge(self, twins: Iterable[int]) -> None:
        """These twins' updates have left them, in whole or in part."""
        if self.budget:
            self.budget.charge(twins)

    def choose(self, number: int, candidates: Sequence[int], most: int | None = None) -> list[int]:
        """The candidates that the strategy will see in round `number`."""
        able = list(candidates)
        most = (self._settings.clients_per_round or len(able)) if most is None else most
        if self._settings.secure_aggregation:
            most = min(most, secure.LARGEST_COHORT)
        if len(able) <= most:
            return able
        return sorted(
            stream(self._seed, "cohort", number).choice(able, most, replace=False).tolist()
        )

    def open(
        self,
        number: int,
        learner: Learner,
        twins: Mapping[int, Samples],
        weights: Weights | None = None,
        part: int = 0,
    ) -> OpenRound:
        """Send out the global model, or `weights`, and start the training.

        Rounds are numbered from 1. A twin that trains twice in one needs two values of `part`.
        """
        weights = self.weights if weights is None else weights
        twins = {
            twin: held for twin, held in twins.items() if self.can_afford(twin, len(held.training))
        }
        grid, config = self._grid(learner, twins), self._config(number, part, twins)
        messages: list[Message] = []
        if len(twins) >= max(fewest_nodes(self._strategy), 2 * self._settings.secure_aggregation):
            with seeded(stream_key(self._seed, "configure", number, part)):
                messages = self._checked.configure(number, weights, config, grid)
        cohort = [message.metadata.dst_node_id for message in messages]
        down, up = weights.nbytes, self._codec.size if self._codec else weights.nbytes
        if self._settings.secure_aggregation and cohort:
            config["secure-keys"] = [each.public_key for each in self._participants(config, cohort)]
            config["secure-samples"] = sum(len(twins[twin].training) for twin in cohort)
            more_down, more_up = secure.overhead_bytes(len(cohort))
            down, up = down + more_down, up + more_up
        if self.budget:
            for twin in cohort:
                self.budget.reserve(twin, twins[twin])
        invited = dict(zip(cohort, grid.push_messages(messages), strict=True))
        return OpenRound(number, weights, grid, config, invited, down, up)

    def close(self, opened: OpenRound, arrived: Collection[int]) -> ClosedRound:
        """Aggregate the updates of the twins that arrived. A failed round changes no weight."""
        if not opened.invited:
            return ClosedRound("no_clients")
        return self.merge(opened.number, self.collect(opened, arrived))

    def collect(self, opened: OpenRound, arrived: Collection[int]) -> Collected:
        """Wait for these twins' training, and undo what they did for the air."""
        self.charge(arrived)
        sent, refused = {}, []
        for reply in opened.grid.pull_messages(opened.invited[twin] for twin in arrived):
            twin, payload = reply.metadata.src_node_id, payload_of(reply)
            if np.isfinite(payload).all():
                sent[twin] = payload, reply.content["metrics"]
            else:
                refused.append(twin)
        random = stream(self._seed, "server noise", opened.number)
        if self._settings.secure_aggregation:
            updates = self._secure_mean(opened, sent, random)
        else:
            updates = [self._update(opened, twin, *sent[twin]) for twin in sent]
            if self._noisy_mean and updates:
                changes = [update.weights - opened.weights for update in updates]
                mean = self._noisy_mean.of_updates(changes, random)
                updates = [Update(updates[0].twin, opened.weights + mean, 1)]
        return Collected(updates, len(sent), tuple(refused))

    def merge(self, number: int, collected: Collected) -> ClosedRound:
        updates = collected.updates
        closed = ClosedRound("not_better", collected.count, collected.refused, mean_loss(updates))
        if not updates:
            failure: Outcome = "not_finite" if collected.refused else "no_updates"
            return replace(closed, outcome="too_few" if collected.count else failure)
        if not self._note_accuracy(updates) and self._settings.keep == "if_better":
            return closed
        return replace(closed, outcome=self._aggregate(number, updates))

    def evaluate(self, learner: Learner, twins: Mapping[int, Samples]) -> list[Confusion]:
        """The global model on the local test of each twin that has one."""
        grid, classes = self._grid(learner, twins), self._roster.classes
        content = RecordDict(
            {"arrays": pack(self.weights), "config": ConfigRecord({"classes": classes})}
        )
        replies = grid.send_and_receive(
            grid.create_message(content, "evaluate", twin, "")
            for twin, samples in twins.items()
            if samples.tested
        )
        counts = (reply.content.metric_records["metrics"]["confusion"] for reply in replies)
        return [np.array(each, np.int64).reshape(classes, classes) for each in counts]

    def _grid(self, learner: Learner, twins: Mapping[int, Samples]) -> TwinGrid:
        learners = dict.fromkeys(twins, learner)
        if poisoning := self._settings.poisoning:
            poisoned = PoisonedLearner(learner, poisoning, self._roster.classes)
            learners |= dict.fromkeys(self.poisoners, poisoned)
        return TwinGrid(self._executor, learners, twins, self._roster.names)

    def _config(self, number: int, part: int, twins: Mapping[int, Samples]) -> ConfigRecord:
        settings = self._settings
        config = round_config(settings, number)
        config["key"] = str(stream_key(self._seed, "round", number, *([part] if part else [])))
        if settings.compression:
            config["compression"] = settings.compression.model_dump_json()
        if self._noisy_mean:
            config["update-clip"] = self._noisy_mean.clip
        elif self.budget and settings.privacy:
            sizes = sorted({len(samples.training) for samples in twins.values()})
            config["gradient-clip"], config["gradient-samples"] = settings.privacy.clip, sizes
            config["gradient-noise"] = [self.budget.noise(size) for size in sizes]
        return config

    def _update(self, opened: OpenRound, twin: int, payload: NDArray[Any], metrics: Any) -> Update:
        weights = opened.weights + self._codec.decode(payload) if self._codec else payload
        accuracy = metrics["correct"] / metrics["tested"] if metrics["tested"] else None
        return Update(twin, weights, metrics["num-examples"], metrics.get("loss"), accuracy)

    def _participants(
        self, config: ConfigRecord, cohort: Iterable[int]
    ) -> list[secure.Participant]:
        return [participant(config, self._roster.names[twin]) for twin in cohort]

    def _secure_mean(
        self, opened: OpenRound, sent: Mapping[int, Any], random: np.random.Generator
    ) -> list[Update]:
        cohort, config = list(opened.invited), cast(Any, opened.config)
        if len(sent) < secure.threshold(len(cohort)):
            return []
        masked = {place: sent[twin][0] for place, twin in enumerate(cohort) if twin in sent}
        revealed = secure.reveal(self._participants(config, cohort), masked)
        total = secure.unmask_sum(masked, revealed, config["secure-keys"])
        samples = sum(metrics["num-examples"] for _, metrics in sent.values())
        if self._noisy_mean:
            mean = self._noisy_mean.of_sum(total * np.float32(len(cohort)), len(sent), random)
        else:
            mean = total * np.float32(config["secure-samples"] / samples)
        return [Update(cohort[0], opened.weights + mean, samples)]

    def _note_accuracy(self, updates: Sequence[Update]) -> bool:
        """Remember the clients' mean accuracy, and say whether it rose."""
        accuracies = [update.accuracy for update in updates if update.accuracy is not None]
        if not accuracies:
            return True
        before, self.local_accuracy = self.local_accuracy, float(np.mean(accuracies))
        return self.local_accuracy > before

    def _aggregate(self, number: int, updates: Sequence[Update]) -> Outcome:
        fit_to_updates(self._strategy, self._settings, len(updates))
        if isinstance(self._strategy, FedOpt):
            # It takes the last model sent out for the global one, which on the road it may not be.
            self._strategy.current_arrays = {"weights": self.weights}
        replies = [reply_from(each.twin, each.weights, each.samples) for each in updates]
        with seeded(stream_key(self._seed, "aggregate", number)):
            weights = self._checked.aggregate(number, replies, self.weights)
        if weights is None:
            return "too_few"
        if not np.isfinite(weights).all():
            return "not_finite"
        self.weights = weights
        return "aggregated"


def mean_loss(updates: Sequence[Update]) -> float | None:
    reported = [(each.loss, each.samples) for each in updates if each.loss is not None]
    if not reported:
        return None
    return sum(loss * samples for loss, samples in reported) / sum(n for _, n in reported)


def pick(
    names: Sequence[str], among: Sequence[int], count: int, seed: int, purpose: str
) -> list[int]:
    """A seeded choice by name, so that a larger count keeps those of a smaller one."""
    lots = stream_keys(seed, purpose, (names[index] for index in among))
    return sorted(among[place] for place in lots.argsort()[:count].tolist())
