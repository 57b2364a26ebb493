"""Trains a beacon detector on windows that are already in hand, beside two baselines."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from foundation.errors import InputError, SettingError
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.networks import build_network
from twins.beacon_ids.scalers import Scaler
from twins.beacon_ids.training.corpus import Corpus
from twins.beacon_ids.training.learner import BeaconLearner
from twins.beacon_ids.training.partitions import (
    PartitionSettings,
    Rows,
    Share,
    deal,
    hold_out,
    rows_of,
)
from twins.beacon_ids.training.settings import BeaconTraining
from twins.detection.metrics import Confusion, Scores, confusion_matrix
from twins.learning.backends import choose_backend, initial_weights
from twins.learning.contract import try_strategy
from twins.learning.executor import InlineExecutor
from twins.learning.jobs import Executor
from twins.learning.offline import OfflineFederation
from twins.learning.task import Samples

Progress = Callable[[str], None]

_LOCAL_ONLY_CLIENTS = 8
_REMEDIES = {
    "not_finite": "; lower learning_rate",
    "too_few": "; the strategy needs more clients",
    "no_clients": "; too few clients could take part",
}


class TableSettings(BeaconTraining, PartitionSettings):
    """The settings of `train beacons`."""

    rounds: Annotated[int, Field(ge=1, le=100_000)] = 25
    """Rounds of federated training."""

    @model_validator(mode="before")
    @classmethod
    def _no_undersampling_under_privacy(cls, block: Any) -> Any:
        private = isinstance(block, dict) and block.get("privacy") is not None
        return {"undersample": False} | block if private else block

    @model_validator(mode="after")
    def _refuse_unfit_deals(self) -> Self:
        for key in ("undersample", "skew", "senders_per_class"):
            if self.privacy and getattr(self, key):
                cause = "deals senders by their labels, which would leak beyond ε"
                raise SettingError(f"{cause}; senders_per_client reads none", key)
        return self


@dataclass(frozen=True)
class Trained:
    model: BeaconModel
    outcomes: list[str]
    local: list[Confusion]
    """The final model on each client's local test."""


def start_training(
    clients: Sequence[Samples],
    settings: BeaconTraining,
    classes: int,
    executor: Executor,
    seed: int,
) -> tuple[BeaconLearner, OfflineFederation]:
    """Fit the scaler, from summaries of the clients' training rows, and draw the first weights."""
    _, steps, features = clients[0].x.shape
    network = build_network(settings.model, steps, features, classes, settings.window == "flat")
    scaler = Scaler.fit(settings.scaler, (client.training.x for client in clients))
    learner = BeaconLearner(network, scaler, choose_backend(settings, network))
    weights = initial_weights(network, seed, settings.init)
    overlap = settings.lags + 1
    return learner, OfflineFederation(
        settings, learner, weights, clients, classes, overlap, executor, seed
    )


def train_federated(
    clients: Sequence[Samples],
    settings: BeaconTraining,
    classes: Sequence[str],
    seed: int,
    executor: Executor | None = None,
    progress: Progress = lambda line: None,
    **recipe: Any,
) -> Trained:
    """All rounds, on unscaled windows. `recipe` adds to what the model says of its origin."""
    learner, federation = start_training(
        clients, settings, len(classes), executor or InlineExecutor(), seed
    )
    for note in learner.backend.notes:
        progress(note)
    outcomes: list[str] = []
    for number in range(1, settings.rounds + 1):
        closed = federation.run_round(number)
        outcomes.append(closed.outcome)
        loss = "" if closed.loss is None else f", loss {closed.loss:.4f}"
        progress(f"round {number} of {settings.rounds}: {closed.outcome}{loss}")
    if "aggregated" not in outcomes:
        hint = _REMEDIES.get(outcomes[-1], "")
        if outcomes[-1] == "no_clients" and settings.privacy and settings.privacy.noise_multiplier:
            hint += " within the privacy budget; raise noise_multiplier, or leave it out"
        raise InputError(f"no round gave a model: the last ended as {outcomes[-1]}{hint}")
    if budget := federation.server.budget:
        recipe["privacy_spent"] = budget.summary()
    model = learner.model(federation.server.weights, settings, classes, seed, **recipe)
    return Trained(model, outcomes, federation.evaluate_locally())


def train_on_corpus(
    corpus: Corpus,
    settings: TableSettings,
    seed: int,
    executor: Executor,
    baselines: bool = False,
    progress: Progress = lambda line: None,
    **recipe: Any,
) -> tuple[BeaconModel, dict[str, Any]]:
    """The federated model, and its figures on senders that no client holds."""
    assert corpus.private or not settings.privacy
    training, held_out = hold_out(corpus.groups, settings.held_out, seed)
    if not any(held_out):
        raise InputError("no class has two senders, so none can be held out for the test")
    shares = [
        each for each in deal(training, settings, settings.local_test, seed) if len(each.rows)
    ]
    if settings.keep == "if_better" and not any(share.tested for share in shares):
        raise SettingError("no client has senders to spare for a local test; use fewer", "clients")
    invited = min(len(shares), settings.clients_per_round or len(shares))
    if settings.secure_aggregation and invited < 2:
        raise SettingError("the sum of one update is that update", "secure_aggregation")
    try_strategy(settings, invited, invited)
    clients = [corpus.samples(share.rows, share.tested) for share in shares]
    test = corpus.samples(rows_of(held_out)).labelled

    def tested(model: BeaconModel) -> Confusion:
        return confusion_matrix(test.y, model.predict(test.x), len(corpus.classes))

    trained = train_federated(clients, settings, corpus.classes, seed, executor, progress, **recipe)
    confusion = tested(trained.model)
    # Under privacy, senders are held out without a look at whether they have labels.
    results = {"federated": asdict(Scores.of(confusion))} if len(test) else {}
    if trained.local:
        results["federated_on_local_tests"] = mean_scores(trained.local)
    if baselines and len(test):
        # With nobody to share with, there is nothing to attack, hide or compress.
        plain = {"strategy": "fedavg", "keep": "always", "secure_aggregation": False}
        alone = settings.model_copy(
            update=plain | dict.fromkeys(("privacy", "poisoning", "compression"))
        )

        def by_itself(name: str, samples: Samples) -> Confusion:
            progress(f"baseline: {name}")
            return tested(train_federated([samples], alone, corpus.classes, seed, executor).model)

        pooled = by_itself("centralised", corpus.samples(np.unique(_training_rows(shares))))
        results["centralised"] = asdict(Scores.of(pooled))
        some = enumerate(clients[:_LOCAL_ONLY_CLIENTS])
        results["local_only"] = mean_scores(
            [by_itself(f"client {at}", c.training) for at, c in some]
        )
    return trained.model, {
        "classes": list(corpus.classes),
        "clients": len(clients),
        "training_windows": sum(len(client.training) for client in clients),
        "held_out_senders": sum(map(len, held_out)),
        "held_out_windows": len(test),
        "rounds_completed": trained.outcomes.count("aggregated"),
        "results": results,
        "privacy": trained.model.recipe.get("privacy_spent"),
        "confusion": confusion.tolist(),
    }


def mean_scores(confusions: Sequence[Confusion]) -> dict[str, float]:
    each = [asdict(Scores.of(confusion)) for confusion in confusions]
    return {name: float(np.mean([scores[name] for scores in each])) for name in each[0]}


def _training_rows(shares: Sequence[Share]) -> Rows:
    return np.concatenate([share.rows[: len(share.rows) - share.tested] for share in shares])
