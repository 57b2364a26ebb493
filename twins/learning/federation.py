"""Federated learning on the simulated clock."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import simpy

from accelerators.settings import AcceleratorSettings
from foundation.errors import under
from sim.radio.network import AccessNetwork
from sim.recorder import Recorder
from twins.learning.deployment import Deployment
from twins.learning.jobs import Executor
from twins.learning.ledger import Ledger
from twins.learning.schedules import buffered, off_board, personal, roadside, synchronous
from twins.learning.server import Roster, Server, pick
from twins.learning.settings import LearningSettings
from twins.learning.task import PrivateTask, Task

SCHEDULES = {
    "rounds": synchronous.run,
    "rsu": roadside.run,
    "async": buffered.run,
    "personal": personal.run,
}


class Federation:
    """Starts its own SimPy process. Call `finish` once the clock has stopped.

    Training is submitted when a twin is invited and awaited when its update is aggregated, so it
    overlaps the simulation between the two. What it takes in simulated time comes from a device.
    """

    def __init__(
        self,
        env: simpy.Environment,
        settings: LearningSettings,
        task: Task,
        network: AccessNetwork,
        executor: Executor,
        names: Sequence[str],
        seed: int,
        recorder: Recorder,
        devices: Sequence[AcceleratorSettings],
    ) -> None:
        self._folder, self._names = recorder.folder, names
        clients = pick(names, range(len(names)), settings.clients or len(names), seed, "clients")
        roster = Roster(names, clients, len(task.classes), task.overlap, settings.releases())
        with under("learning"):
            server = Server(settings, task.initial_weights(seed), executor, roster, seed)
        ledger, is_client = Ledger(recorder, task.classes), np.isin(range(len(names)), clients)
        self._fleet = Deployment(
            env, settings, task, network, server, ledger, devices, is_client, server.weights
        )
        schedule = off_board.run if settings.training_at == "twin" else SCHEDULES[settings.schedule]
        env.process(schedule(self._fleet))
        if settings.schedule != "personal":
            env.process(self._fleet.serve_bystanders())

    def finish(self) -> None:
        """Close an open round with the updates that have arrived, and save the global model."""
        fleet = self._fleet
        fleet.settle()
        if fleet.server.budget and isinstance(fleet.task, PrivateTask):
            fleet.task.note_privacy(fleet.server.budget.summary())
        if fleet.ledger.completed and fleet.settings.schedule != "personal":
            fleet.task.save(fleet.server.weights, self._folder)

    def summary(self) -> dict[str, Any]:
        server = self._fleet.server
        return self._fleet.ledger.summary() | {
            "privacy": server.budget and server.budget.summary(),
            "poisoners": [self._names[twin] for twin in server.poisoners],
        }
