"""Whether a fleet can train its CAN detector together. It needs neither torch nor Numba."""

from collections.abc import Sequence

from foundation.errors import SettingError, unknown
from sim.can.attacks.base import CanAttack
from sim.can.car import Car
from twins.can_ids.model import load_model
from twins.can_ids.recipe import CanTraining
from twins.can_ids.runtime.car_match import match_car
from twins.can_ids.settings import MonitorSettings
from twins.detection.detectors import CAN_DETECTORS

MOST_VEHICLES = 5_000
_LEAST_RATE = 0.003


def attack_classes(attacks: Sequence[CanAttack], recipe: CanTraining) -> Sequence[str]:
    return recipe.classes or [attack.label.name.lower() for attack in attacks]


def check_task(
    groups: Sequence[MonitorSettings],
    car: Car | None,
    attacks: Sequence[CanAttack],
    recipe: CanTraining,
    vehicles: int,
    learning_rate: float,
) -> list[str]:
    """Notes for the author. `groups` are the `can` blocks; keys are from the scenario's root."""

    def refusal(cause: str) -> SettingError:
        return SettingError(cause, "learning", "task")

    if car is None or not attacks:
        raise refusal("there is nothing to learn: the scenario has no CAN attack")
    if any(group != groups[0] for group in groups):
        raise refusal("a fleet trains one car model's detector, so all `can` blocks must be equal")
    if vehicles > MOST_VEHICLES:
        raise refusal(f"the limit for this task is {MOST_VEHICLES:,} vehicles")
    names = attack_classes(attacks, recipe)
    if len(names) != len(attacks):
        counts = f"{len(names)} names for {len(attacks)} CAN attacks"
        raise SettingError(
            f"give one name an attack; there are {counts}", "can_training", "classes"
        )

    detector, anew = groups[0].detector, "set `detector: null` to train a new one"
    if detector is None:
        slow = "a new CAN detector learns slowly at this learning_rate; 0.01 suits it"
        return [slow] if learning_rate < _LEAST_RATE else []
    if detector in CAN_DETECTORS:
        raise refusal(f"{detector!r} has no weights; name a model to tune, or {anew}")
    model = load_model(detector)
    if match_car(model.encoding, car).wrong:
        raise refusal(f"{detector!r} is another car's detector; {anew}")
    for name in names:
        if name not in model.classes[1:]:
            cause = unknown(f"class of {detector!r}:", name, model.classes[1:])
            raise refusal(f"{cause} Name each attack's class in can_training.classes, or {anew}")
    return []
