"""Federated runs on nine-class data, which the privacy and poisoning studies share."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from foundation.files import replacing
from scenarios.studies.federated_lstm_experiments import Noise, NoisyLearner
from scenarios.training.beacons import read_labelled
from sim.beacons.dataset import simulate_messages
from sim.beacons.messages import FAULT_CLASSES
from sim.roads.maps import build_roads
from sim.roads.settings import GridSettings, RoadSettings
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.training.corpus import Corpus, Messages
from twins.beacon_ids.training.partitions import balanced, deal, hold_out, rows_of
from twins.beacon_ids.training.pipeline import TableSettings, start_training
from twins.detection.metrics import Scores
from twins.learning.executor import InlineExecutor
from twins.learning.poisoning import backdoor_success
from twins.learning.task import Samples

SEEDS = (1, 2, 3)
_RATES = {"learning_rate": 0.01, "final_learning_rate": 0.003}
SCHEDULES: dict[str, dict[str, Any]] = {
    "quick": {"senders_per_class": 1, "rounds": 10, **_RATES},
    "full": {"senders_per_class": 10, "rounds": 25, **_RATES},
}
"""For 40 clients with no privacy."""
_SENDERS, _HELD_OUT = 4_050, 0.15
_SPEC = WindowSpec("kinematic", 2)
_COMMON = {"model": "mlp-1hl", "scaler": "none", "balance": False, **asdict(_SPEC)}


class Trials:
    """Runs from random weights, each kept in the folder once it is done."""

    def __init__(
        self,
        data: Path | None,
        folder: Path,
        progress: Callable[[str], None],
        data_seed: int = 1,
        private: bool = False,
        use_map: bool = True,
    ) -> None:
        """With `private`, senders are held out and dealt without a look at their labels."""
        self._real, self._folder, self._progress = data, folder, progress
        self._data_seed, self._private, self._use_map = data_seed, private, use_map

    @property
    def origin(self) -> str:
        source = "Simulated VeReMi-like messages on a street grid, with its true map"
        if self._real:
            source = f"The messages of {self._real.name}, with no map"
        return (
            f"{source}; mlp-1hl on kinematic features of three messages, from random weights. "
            "Accuracy on a balanced test of held-out senders: "
            f"mean ± standard deviation of {len(SEEDS)} seeds."
        )

    def over_seeds(self, label: str, noise: Noise | None = None, **settings: Any) -> dict[str, Any]:
        """The first seed's figures, with all seeds' accuracy and backdoor, and the worst ε."""
        runs = [self.run(seed, noise, **settings) for seed in SEEDS]
        accuracies = [run["accuracy"] for run in runs]
        self._progress(f"{label}: {np.mean(accuracies):.2%}")
        return runs[0] | {
            "accuracy": float(np.mean(accuracies)),
            "spread": float(np.std(accuracies, ddof=1)),
            "accuracies": accuracies,
            "privacy": runs[0]["privacy"]
            and max((run["privacy"] for run in runs), key=lambda p: p["fleet_epsilon"] or math.inf),
            "backdoor_success": float(np.mean([run["backdoor_success"] for run in runs])),
        }

    def run(self, seed: int, noise: Noise | None = None, **given: Any) -> dict[str, Any]:
        settings = TableSettings.model_validate(_COMMON | given)
        data = self._source, self._private, self._use_map
        asked = repr((settings.model_dump_json(exclude_defaults=True), noise, seed, data))
        path = self._folder / "trials" / f"{hashlib.sha256(asked.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            figures = self._train(settings, noise, seed)
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(figures))
        stored: dict[str, Any] = json.loads(path.read_text())
        return stored

    def _train(self, settings: TableSettings, noise: Noise | None, seed: int) -> dict[str, Any]:
        corpus, everything = self._windows
        training, held_out = hold_out(corpus.groups, _HELD_OUT, self._data_seed)

        def at(rows: Any) -> Samples:
            messages = None if everything.messages is None else everything.messages[rows]
            return Samples(everything.x[rows], everything.y[rows], 0, messages)

        test = at(balanced(rows_of(held_out), corpus.y, self._data_seed))
        shares = deal(training, settings, 0, seed)
        clients = [at(share.rows) for share in shares]
        learner, federation = start_training(
            clients, settings, len(FAULT_CLASSES), InlineExecutor(), seed
        )
        if noise:
            federation.learner = NoisyLearner(learner, noise)
        for number in range(1, settings.rounds + 1):
            federation.run_round(number)
        server, holders = federation.server, np.bincount(np.concatenate([s.rows for s in shares]))
        return {
            "accuracy": Scores.of(federation.evaluate(test)).accuracy,
            "backdoor_success": backdoor_success(learner, server.weights, test),
            "privacy": server.budget and server.budget.summary(),
            "upload_bytes": federation.upload_bytes,
            "windows_a_client": round(np.mean([len(client) for client in clients])),
            "mean_holders": float(holders[holders > 0].mean()),
            "held_out_senders": sum(map(len, held_out)),
        }

    @cached_property
    def _windows(self) -> tuple[Corpus, Samples]:
        if self._real:
            messages = Messages(read_labelled(self._real))
        else:
            self._progress(f"simulating {_SENDERS:,} senders")
            roads = build_roads(RoadSettings(grid=GridSettings(columns=8, rows=8)))
            table = simulate_messages(_SENDERS, self._data_seed, roads=roads)
            messages = Messages(table, roads.distance_from_road if self._use_map else None)
        corpus = Corpus([messages], _SPEC, FAULT_CLASSES, self._private)
        return corpus, corpus.samples(np.arange(len(corpus.y)))

    @cached_property
    def _source(self) -> object:
        if self._real is None:
            return _SENDERS, self._data_seed
        files = sorted(self._real.rglob("*")) if self._real.is_dir() else [self._real]
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def percent(figures: dict[str, Any]) -> str:
    return f"{100 * figures['accuracy']:.2f} ± {100 * figures['spread']:.2f}"
