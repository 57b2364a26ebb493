"""One experiment of the federated LSTM paper, under its protocol, resumable at any round."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from foundation.errors import InputError
from foundation.files import replacing
from foundation.randomness import stream
from scenarios.training.beacons import read_labelled
from sim.beacons.dataset import simulate_messages
from sim.beacons.messages import FAULT_CLASSES
from sim.beacons.settings import BeaconSettings
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.training.corpus import COLUMNS, Corpus, Messages
from twins.beacon_ids.training.partitions import balanced, deal, hold_out, rows_of
from twins.beacon_ids.training.pipeline import TableSettings, mean_scores, start_training
from twins.detection.metrics import Scores
from twins.learning.jobs import Executor
from twins.learning.task import Learner, Recipe, Samples, Weights

_DATA_SEED, _ANY_DIRECTION_SEED = 1, 2
_ANY_DIRECTION_SENDERS = 540
SHIFTS = {
    "new_senders": ("new senders, VeReMi's ranges", ()),
    "any_offsets": (
        "new senders, offsets in any direction",
        tuple(name for name in FAULT_CLASSES if name.endswith("_offset")),
    ),
    "any_speeds": (
        "new senders, made-up speeds in any direction",
        ("constant_speed", "random_speed"),
    ),
    "any_direction": ("new senders, every lie in any direction", FAULT_CLASSES),
}
"""Further tests of the headline model: each one's title, and the classes that leave the preset."""


@dataclass(frozen=True)
class Scale:
    senders: int
    """How many are simulated, where no real data is given."""
    repetitions: int
    settings: dict[str, Any]
    when_simulated: dict[str, Any] = field(default_factory=dict)


SCALES = {
    "quick": Scale(
        senders=1_440,
        repetitions=1,
        settings={
            "held_out": 0.35,
            "clients": 4,
            "senders_per_class": 25,
            "rounds": 16,
            "local_epochs": 3,
            "learning_rate": 0.008,
            "final_learning_rate": 0.001,
        },
    ),
    "full": Scale(
        senders=4_050,
        repetitions=3,
        settings={
            "held_out": 0.15,
            "clients": 40,
            "partitions": 10,
            "senders_per_class": 50,
            "rounds": 25,
            "local_epochs": 5,
            "learning_rate": 0.002,
            "final_learning_rate": 0.0003,
        },
        # Simulated trips are longer than VeReMi's; this gives the paper's 49,000 windows a client.
        when_simulated={"senders_per_class": 42},
    ),
}
_PROTOCOL: dict[str, Any] = {
    "features": "raw",
    "local_test": 0.2,
    "keep": "if_better",
    "balance": False,
}


@dataclass(frozen=True)
class Noise:
    """The paper's weight noise: Gaussian if `delta` is given, else Laplace.

    Its scale follows the update itself, so it guarantees nothing and `nominal_epsilon` is only a
    label. The paper prints both scales upside down; these are the usual ones.
    """

    nominal_epsilon: float
    delta: float | None = None

    def add(self, before: Weights, after: Weights, random: np.random.Generator) -> Weights:
        scale = float(np.abs(after - before).max()) / self.nominal_epsilon
        if self.delta is None:
            noise = random.laplace(0, scale, len(after))
        else:
            noise = random.normal(0, scale * math.sqrt(2 * math.log(2 / self.delta)), len(after))
        return np.clip(after + noise, -1, 1).astype(np.float32)


@dataclass(frozen=True)
class NoisyLearner:
    learner: Learner
    noise: Noise

    def train(self, weights: Weights, samples: Samples, recipe: Recipe) -> tuple[Weights, float]:
        trained, loss = self.learner.train(weights, samples, recipe)
        return self.noise.add(weights, trained, stream(recipe.seed, "weight noise")), loss

    def classify(self, weights: Weights, x: NDArray[Any]) -> NDArray[np.intp]:
        return self.learner.classify(weights, x)


@dataclass(frozen=True)
class Experiment:
    model: str
    scaler: str
    lags: int
    noise: Noise | None = None
    repetition: int = 0

    def __str__(self) -> str:
        noise = [str(part) for part in asdict(self.noise).values() if part] if self.noise else []
        return "-".join(
            [self.model, self.scaler, f"lags{self.lags}", *noise, f"r{self.repetition}"]
        )


HEADLINE = Experiment("lstm-3l", "standard", 2)


class ExperimentRunner:
    """The data of one scale, and the folder that keeps its finished work.

    The paper adds lags as columns, and its recurrent networks take no longer with five lags than
    with one, so by default they read a window as one row.
    """

    def __init__(
        self,
        scale: Scale,
        data: Path | None,
        folder: Path,
        progress: Callable[[str], None],
        window: str = "flat",
    ) -> None:
        self.scale, self._real, self._folder, self._progress = scale, data, folder, progress
        self._table = read_labelled(data) if data else self._simulated(scale.senders, _DATA_SEED)
        self._settings = _PROTOCOL | scale.settings | ({} if data else scale.when_simulated)
        self._settings["window"] = window
        self._corpora: dict[int, Corpus] = {}

    def result(self, experiment: Experiment, executor: Executor) -> dict[str, Any]:
        """Scores and confusion matrices, from the folder if it has been run on this data."""
        path = self._folder / "cells" / f"{experiment}-{self._fingerprint}.json"
        if not path.exists():
            figures = self._run(experiment, executor, path.with_suffix(".safetensors"))
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(figures))
        stored: dict[str, Any] = json.loads(path.read_text())
        return stored

    def _run(self, experiment: Experiment, executor: Executor, checkpoint: Path) -> dict[str, Any]:
        chosen = {"model": experiment.model, "scaler": experiment.scaler, "lags": experiment.lags}
        # The noise clips weights to ±1, which would flatten steep first weights by itself.
        chosen["init"] = "glorot" if experiment.noise else "thresholds"
        settings = TableSettings.model_validate(self._settings | chosen)
        corpus = self._corpus(experiment.lags)
        training, held_out = hold_out(corpus.groups, settings.held_out, _DATA_SEED)
        if not any(held_out):
            raise InputError("no class has two senders, so none can be held out", self._real)
        test = corpus.samples(balanced(rows_of(held_out), corpus.y, _DATA_SEED))
        shares = deal(training, settings, settings.local_test, experiment.repetition)
        clients = [corpus.samples(share.rows, share.tested) for share in shares]
        learner, federation = start_training(
            clients, settings, len(FAULT_CLASSES), executor, experiment.repetition
        )
        if experiment.noise:
            federation.learner = NoisyLearner(learner, experiment.noise)

        server, rounds = federation.server, []
        if checkpoint.exists():
            with safe_open(checkpoint, "np") as saved:
                server.weights = saved.get_tensor("weights")
                rounds = json.loads(saved.metadata()["rounds"])
            server.local_accuracy = rounds[-1]["local_accuracy"]
        for number in range(len(rounds) + 1, settings.rounds + 1):
            outcome = federation.run_round(number).outcome
            rounds.append({"outcome": outcome, "local_accuracy": server.local_accuracy})
            with replacing(checkpoint) as scratch:
                state = save({"weights": server.weights}, {"rounds": json.dumps(rounds)})
                scratch.write_bytes(state)
            local_accuracy = f"clients' accuracy {server.local_accuracy:.2%}"
            self._progress(
                f"{experiment}: round {number} of {settings.rounds} {outcome}, {local_accuracy}"
            )

        confusion, local = federation.evaluate(test), federation.evaluate_locally()
        if not local:
            raise InputError("too few senders for the clients' local tests", self._real)
        figures = {
            "global": asdict(Scores.of(confusion)),
            "local": mean_scores(local),
            "global_confusion": confusion.tolist(),
            "local_confusion": np.mean(local, axis=0).tolist(),
            "held_out_senders": sum(map(len, held_out)),
            "windows_a_client": round(np.mean([len(client) for client in clients])),
            "rounds": rounds,
        }
        if replace(experiment, repetition=0) == HEADLINE and not self._real:
            for name, (_, changed) in SHIFTS.items():
                figures[name] = asdict(Scores.of(federation.evaluate(self._shifted(changed))))
        return figures

    def _corpus(self, lags: int) -> Corpus:
        if lags not in self._corpora:
            spec = WindowSpec("raw", lags)
            self._corpora[lags] = Corpus([Messages(self._table)], spec, FAULT_CLASSES)
        return self._corpora[lags]

    def _shifted(self, changed: Sequence[str]) -> Samples:
        """New senders on the same roads. Those of these classes lie without VeReMi's preset."""
        preset, free = (
            self._simulated(_ANY_DIRECTION_SENDERS, _ANY_DIRECTION_SEED, settings)
            for settings in (BeaconSettings(preset="veremi"), BeaconSettings())
        )
        # Senders take the classes in turn.
        places = [FAULT_CLASSES.index(name) for name in changed]
        is_changed = (pl.col("vehicle") % len(FAULT_CLASSES)).is_in(places)
        table = pl.concat([preset.filter(~is_changed), free.filter(is_changed)])
        corpus = Corpus([Messages(table)], WindowSpec("raw", HEADLINE.lags), FAULT_CLASSES)
        return corpus.samples(balanced(rows_of(corpus.groups), corpus.y, _DATA_SEED))

    def _simulated(
        self, senders: int, seed: int, settings: BeaconSettings | None = None
    ) -> pl.DataFrame:
        preset = f"-{settings.preset}" if settings and settings.preset else ""
        path = self._folder / f"messages-{senders}-{seed}{preset}.parquet"
        if not path.exists():
            self._progress(f"simulating {senders:,} senders")
            table = simulate_messages(senders, seed, settings=settings)
            with replacing(path) as scratch:
                table.select(COLUMNS).write_parquet(scratch)
        return pl.read_parquet(path)

    @cached_property
    def _fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps(self._settings).encode())
        for column in self._table.select(COLUMNS):
            digest.update(column.cast(pl.Float64).to_numpy().tobytes())
        return digest.hexdigest()[:10]
