"""What every schedule shares: the fleet as the server finds it, and a twin's part in a round."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import simpy
from numpy.typing import NDArray

from accelerators.float_work import FloatWork, Work
from accelerators.settings import AcceleratorSettings
from foundation.plugins import during
from sim.radio.network import AccessNetwork, Transfer
from twins.detection.metrics import confusion_matrix
from twins.learning.ledger import Attempt, Ledger, Quality
from twins.learning.poisoning import backdoor_success
from twins.learning.server import ClosedRound, OpenRound, Server
from twins.learning.settings import LearningSettings
from twins.learning.task import Learner, Samples, Task, Weights

Process = Generator[simpy.Event, Any, None]
Attempts = dict[int, Attempt]

_float_work = cache(FloatWork)


@dataclass
class Deployment:
    env: simpy.Environment
    settings: LearningSettings
    task: Task
    network: AccessNetwork
    server: Server
    ledger: Ledger
    devices: Sequence[AcceleratorSettings]
    is_client: NDArray[np.bool_]
    first_weights: Weights
    learner: Learner | None = None
    unfinished: Callable[[], None] | None = None
    """What settles the open round, whether its deadline comes or the run ends first."""
    _sent: dict[int, int] = field(default_factory=dict)
    """For each vehicle, the completed rounds behind the newest model that it was sent."""

    @property
    def now(self) -> int:
        return int(self.env.now)

    @property
    def deadline(self) -> int:
        return self.settings.waiting_ns

    def opening(self, number: int) -> simpy.Event:
        return self.env.timeout(number * self.settings.round_every - self.now)

    def until(self, closing: simpy.Event, settle: Callable[[], None]) -> Process:
        self.unfinished = settle
        yield closing
        self.settle()

    def settle(self) -> None:
        settle, self.unfinished = self.unfinished, None
        if settle:
            settle()

    def roll_call(self, reachable: NDArray[np.bool_]) -> tuple[Attempts, list[int]]:
        """Why each client on the road would miss a round now, and those that need not."""
        counts = self.task.sample_counts()
        attempts, candidates = {}, []
        for vehicle in np.flatnonzero(self.is_client & self.network.motion.active).tolist():
            if not self.server.can_afford(vehicle, int(counts[vehicle])):
                attempts[vehicle] = Attempt("budget_spent")
            elif not reachable[vehicle]:
                attempts[vehicle] = Attempt("out_of_coverage")
            elif not counts[vehicle]:
                attempts[vehicle] = Attempt("no_samples")
            else:
                attempts[vehicle] = Attempt("not_chosen")
                candidates.append(vehicle)
        return attempts, candidates

    def samples(self, vehicles: Sequence[int]) -> dict[int, Samples]:
        """What they hold now. The newest samples are the local test."""
        held = {vehicle: self.task.samples(vehicle) for vehicle in vehicles}
        share = self.settings.local_test
        return {twin: replace(each, tested=int(len(each) * share)) for twin, each in held.items()}

    def learner_for(self, cohort: Mapping[int, Samples]) -> Learner:
        """The first cohort fixes the scaler."""
        if self.learner is None:
            self.learner = self.task.learner([each.training for each in cohort.values()])
        return self.learner

    def work(self, device: AcceleratorSettings, samples: int) -> Work:
        epochs, batch_size = self.settings.local_epochs, self.settings.batch_size
        return _float_work(device).training(self.task.macs, samples * epochs, batch_size)

    def send_out(
        self,
        opened: OpenRound,
        twins: Mapping[int, Samples],
        on_arrival: Callable[[int], None] = lambda twin: None,
    ) -> Attempts:
        """Start each invited vehicle's trip: download, train, upload."""
        attempts = {
            twin: Attempt("download_late", len(twins[twin].training)) for twin in opened.invited
        }
        for twin, attempt in attempts.items():
            self.env.process(self._take_part(twin, attempt, opened, on_arrival))
        return attempts

    def call_back(self, attempts: Attempts) -> list[int]:
        """End these trips, and return whose update arrived."""
        for attempt in attempts.values():
            attempt.end(self.now)
        self.server.charge(twin for twin, each in attempts.items() if each.outcome == "upload_late")
        return [twin for twin, each in attempts.items() if each.outcome == "joined"]

    def download(self, vehicle: int, size: int) -> Transfer:
        """Send a client the model of the open round."""
        self._sent[vehicle] = self.ledger.completed
        return self.network.transfer(vehicle, size, "down")

    def install(self, vehicle: int, weights: Weights) -> None:
        """A model that no round has changed is either in place already, or is random."""
        if weights is not self.first_weights:
            self.task.install([vehicle], weights)

    def record(
        self,
        number: int,
        opened_ns: int,
        closed: ClosedRound,
        attempts: Sequence[tuple[int, Attempt]],
        models: Sequence[Weights] | None = None,
    ) -> None:
        """Test the global model, or these models, on the held-out samples and note the round."""
        classes = len(self.task.classes)
        confusion, backdoor = np.zeros((classes, classes), np.int64), None
        trained = self.ledger.completed or closed.outcome == "aggregated"
        models = [self.server.weights] * bool(trained) if models is None else models
        if self.learner and models:
            test, poisoning = self.task.held_out(), self.settings.poisoning
            with during(f"the held-out test of round {number}"):
                for weights in models:
                    predicted = self.learner.classify(weights, test.x)
                    confusion += confusion_matrix(test.y, predicted, classes)
                if poisoning and poisoning.kind == "backdoor":
                    backdoor = backdoor_success(self.learner, models[0], test)
        budget = self.server.budget
        spent = (budget.epsilon(), budget.fleet_epsilon()) if budget else (None, None)
        quality = Quality(confusion, int(confusion.sum()) // max(len(models), 1), *spent, backdoor)
        self.ledger.record(number, (opened_ns, self.now), closed, attempts, quality)

    def serve_bystanders(self) -> Process:
        """Offer the newest model to vehicles that rounds leave out, so that they judge too.

        This happens halfway between openings, when the clients have mostly finished with the air.
        """
        left_out = ~self.is_client | (self.settings.clients_per_round is not None)

        def receive(vehicle: int, download: Transfer, weights: Weights, rounds: int) -> Process:
            yield download
            if self._sent.get(vehicle, 0) < rounds:
                self._sent[vehicle] = rounds
                self.task.install([vehicle], weights)

        yield self.env.timeout(self.settings.round_every // 2)
        while left_out.any():
            weights, rounds, downloads = self.server.weights, self.ledger.completed, []
            for vehicle in np.flatnonzero(left_out & self.network.connected).tolist():
                if self._sent.get(vehicle, 0) < rounds:
                    downloads.append(self.network.transfer(vehicle, weights.nbytes, "down"))
                    self.env.process(receive(vehicle, downloads[-1], weights, rounds))
            yield self.env.timeout(self.settings.round_every)
            for download in downloads:
                download.cancel()

    def spread_final_model(self) -> Process:
        """Each `round_every`, offer it to the connected vehicles that still lack it."""
        weights, lacking = self.server.weights, np.ones(len(self.devices), np.bool_)
        # From here on, bystanders are served with the rest.
        self._sent = dict.fromkeys(range(len(self.devices)), self.ledger.completed)

        def receive(vehicle: int, download: Transfer) -> Process:
            yield download
            lacking[vehicle] = False
            self.task.install([vehicle], weights)

        downloads: dict[int, Transfer] = {}
        while self.ledger.completed and lacking.any():
            reached = set(np.flatnonzero(lacking & self.network.connected).tolist())
            for vehicle in sorted(downloads.keys() - reached):
                downloads.pop(vehicle).cancel()
            for vehicle in sorted(reached - downloads.keys()):
                downloads[vehicle] = self.network.transfer(vehicle, weights.nbytes, "down")
                self.env.process(receive(vehicle, downloads[vehicle]))
            yield self.env.timeout(self.settings.round_every)

    def _take_part(
        self, vehicle: int, attempt: Attempt, opened: OpenRound, on_arrival: Callable[[int], None]
    ) -> Process:
        """At each moment, `attempt` says what a deadline now would find."""
        if attempt.ended:
            return
        attempt.download = self.download(vehicle, opened.download_bytes)
        yield attempt.download
        if attempt.ended:
            return
        self.install(vehicle, opened.weights)
        attempt.outcome, attempt.downloaded_ns = "training_late", self.now
        attempt.start_work(self.work(self.devices[vehicle], attempt.samples), self.now)
        yield self.env.timeout(attempt.work.time_ns)
        if attempt.ended:
            return
        attempt.outcome, attempt.trained_ns = "upload_late", self.now
        attempt.upload = self.network.transfer(vehicle, opened.upload_bytes, "up")
        yield attempt.upload
        if not attempt.ended:
            attempt.outcome, attempt.uploaded_ns = "joined", self.now
            on_arrival(vehicle)


def mark_refused(attempts: Attempts, refused: Sequence[int]) -> None:
    for twin in refused:
        attempts[twin].outcome = "not_finite"
