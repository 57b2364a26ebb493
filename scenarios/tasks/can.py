"""Whether a fleet can train its CAN detector together."""

from collections.abc import Mapping

from foundation.errors import SettingError
from scenarios.schema import Group
from scenarios.tasks.base import TaskChecks
from sim.can.attacks.base import CanAttack
from sim.can.car import Car
from twins.can_ids.federated.checks import check_task

_SAMPLE_BYTES = 2_000_000


class CanChecks(TaskChecks):
    def check(self, cars: Mapping[str, Car]) -> list[str]:
        scenario, learning = self.scenario, self.learning
        beacons_only = {
            "privacy": learning.privacy,
            "labels": learning.labels,
            "strategy": learning.strategy == "fedprox",
            "poisoning": learning.poisoning and learning.poisoning.kind == "backdoor",
        }
        for key in (key for key, asked in beacons_only.items() if asked):
            raise SettingError("as set, this works only for task: beacons", "learning", key)
        return check_task(
            [group.can for group in scenario.vehicles if group.can],
            next(iter(cars.values()), None),
            [attack for attack in scenario.attacks if isinstance(attack, CanAttack)],
            scenario.can_training,
            scenario.fleet_size(),
            learning.learning_rate,
        )

    def can_train(self, group: Group) -> bool:
        return group.can is not None

    def sample_bytes(self, beacons_heard: float) -> float:
        return _SAMPLE_BYTES
