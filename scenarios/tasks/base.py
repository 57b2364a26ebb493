"""What checking a scenario asks of its learning task, before any work starts."""

from collections.abc import Iterator, Mapping, Sequence

from scenarios.schema import FleetLearning, Group, Scenario
from sim.attacks import Attack, Campaign
from sim.can.car import Car


class TaskChecks:
    """Errors have keys from the scenario's root."""

    judges_beacons = False

    def __init__(self, scenario: Scenario, learning: FleetLearning) -> None:
        self.scenario, self.learning = scenario, learning

    def check(self, cars: Mapping[str, Car]) -> list[str]:
        """Refuse what cannot work, and return notes for the author."""
        return []

    def can_train(self, group: Group) -> bool:
        return True

    def obstacles(self, clients: int, campaigns: Sequence[Campaign[Attack]]) -> Iterator[str]:
        """Why none of the `clients` that arrive in time would get samples."""
        yield from ()

    def fewest_model_bytes(self) -> int:
        """0 where only PyTorch could tell."""
        return 0

    def sample_bytes(self, beacons_heard: float) -> float:
        """Roughly what one vehicle's samples take."""
        raise NotImplementedError
