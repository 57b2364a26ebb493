"""Rounds with no clock and no radio, on data that each client already holds."""

from collections.abc import Sequence

from twins.detection.metrics import Confusion, confusion_matrix
from twins.learning.jobs import Executor
from twins.learning.server import ClosedRound, Roster, Server
from twins.learning.settings import TrainingSettings
from twins.learning.task import Learner, Samples, Weights


class OfflineFederation:
    """The simulation's server and clients, with every update arriving."""

    def __init__(
        self,
        settings: TrainingSettings,
        learner: Learner,
        weights: Weights,
        clients: Sequence[Samples],
        classes: int,
        overlap: int,
        executor: Executor,
        seed: int,
    ) -> None:
        """`overlap` is the most samples of one client that one message can lie in."""
        self.learner, self._classes = learner, classes
        self.upload_bytes = 0
        """The size of one update."""
        self._twins = {twin: held for twin, held in enumerate(clients) if len(held.training)}
        names = [f"client/{index}" for index in range(len(clients))]
        roster = Roster(names, list(self._twins), classes, overlap, settings.releases())
        self.server = Server(settings, weights, executor, roster, seed)

    def run_round(self, number: int) -> ClosedRound:
        able = [
            twin for twin, held in self._twins.items() if self.server.can_afford(twin, len(held))
        ]
        cohort = self.server.choose(number, able)
        opened = self.server.open(
            number, self.learner, {twin: self._twins[twin] for twin in cohort}
        )
        self.upload_bytes = opened.upload_bytes
        return self.server.close(opened, opened.invited)

    def evaluate(self, test: Samples) -> Confusion:
        """The global model on the server's own test."""
        predicted = self.learner.classify(self.server.weights, test.x)
        return confusion_matrix(test.y, predicted, self._classes)

    def evaluate_locally(self) -> list[Confusion]:
        """The global model on each client's local test."""
        return self.server.evaluate(self.learner, self._twins)
