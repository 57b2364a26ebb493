"""The checks of each `learning.task`."""

from scenarios.schema import Scenario
from scenarios.tasks.base import TaskChecks
from scenarios.tasks.beacons import BeaconChecks
from scenarios.tasks.can import CanChecks

TASKS: dict[str, type[TaskChecks]] = {"beacons": BeaconChecks, "can": CanChecks}


def task_of(scenario: Scenario) -> TaskChecks | None:
    learning = scenario.learning
    return TASKS[learning.task](scenario, learning) if learning else None
