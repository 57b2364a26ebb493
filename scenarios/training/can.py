"""What `train can` and `prune` learn from: a scenario, labelled logs, or the twin of a log."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from foundation.documents import Document
from foundation.errors import InputError, SettingError, under
from foundation.settings import Settings
from foundation.yaml_source import Place
from scenarios.loading import load_plan
from scenarios.sources import read_document
from scenarios.training.inputs import is_scenario
from sim.can.attacks.base import CanAttack
from sim.can.attacks.dos import Dos
from sim.can.attacks.fuzzy import Fuzzy
from sim.can.attacks.spoof import Spoof
from sim.can.build import build_car
from sim.can.car import Car, find_message
from sim.can.frames import EXTENDED, Frames, Label
from sim.can.logs.read import Log
from sim.can.settings import BusSettings
from twins.can_ids.recipe import CanTraining
from twins.can_ids.training.recorded import LabelledLog, Logs
from twins.can_ids.training.simulated import Drives
from twins.can_ids.training.sources import DataSource

_MOST_TWINNED_FRAMES = 200_000
_TWIN_RECIPE = {"noise": 0.5, "aftermath": False, "crowded_gaps": 4}
"""A short capture shows few of a car's habits, and its logger's clock is rough."""


@dataclass(frozen=True)
class TrainingSetup:
    """The data, recipe and seed that a command's arguments ask for."""

    source: DataSource
    recipe: CanTraining
    seed: int
    notes: Sequence[str] = ()

    @property
    def held_out(self) -> str:
        if isinstance(self.source, Logs):
            return "They come from stretches of the logs that training never saw."
        return "They come from simulated drives that training never saw."


class _WithoutScenario(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = 0
    can_training: CanTraining = Field(default_factory=CanTraining)


def read_setup(
    inputs: Sequence[str],
    overrides: Sequence[str] = (),
    twin: bool = False,
    spoofed: Sequence[str] = (),
) -> TrainingSetup:
    """`inputs` is one scenario, or logs as `PATH` or `CLASS=PATH`."""
    if spoofed and not twin:
        raise InputError("--spoof goes with --twin; a scenario lists its own attacks")
    scenarios = [text for text in inputs if is_scenario(text, _is_log)]
    if len(inputs) > 1 and (scenarios or twin):
        raise InputError("give one scenario, one log with --twin, or any number of labelled logs")
    if twin:
        return _of_twin(LabelledLog.parse(inputs[0]), spoofed, overrides)
    if scenarios:
        return _of_scenario(scenarios[0], overrides)
    settings = _settings({}, overrides)
    logs = Logs([LabelledLog.parse(text) for text in inputs], settings.can_training)
    return TrainingSetup(logs, settings.can_training, settings.seed)


def before_first_injection(path: Path, attack_kind: str | None = None) -> Frames:
    parts: list[Frames] = []
    for frames in Log(path, attack_kind=attack_kind):
        injected = np.flatnonzero(~np.isin(frames.label, (Label.NORMAL, Label.UNLABELLED)))
        parts.append(frames[: injected[0]] if len(injected) else frames)
        if len(injected) or sum(map(len, parts)) >= _MOST_TWINNED_FRAMES:
            break
    return Frames.join(parts)[:_MOST_TWINNED_FRAMES]


def _is_log(path: Path) -> bool:
    return "=" in path.name or path.is_file()


def _settings(recipe: dict[str, Any], overrides: Sequence[str]) -> _WithoutScenario:
    document = Document({"can_training": recipe}, {(): Place("--set")}, Path())
    for assignment in overrides:
        document.assign(assignment)
    return document.validate(_WithoutScenario)


def _of_scenario(name: str, overrides: Sequence[str]) -> TrainingSetup:
    plan = load_plan(name, overrides)
    scenario, cars = plan.scenario, plan.cars
    with read_document(name, overrides).locating():
        if not cars:
            raise SettingError("no group has a CAN bus to train on", "vehicles")
        car = next(iter(cars.values()))
        attacks = [
            attack
            for attack in scenario.attacks
            if isinstance(attack, CanAttack) and cars[attack.target.partition("/")[0]] is car
        ]
        if not attacks:
            raise SettingError(
                f"there is no CAN attack on {next(iter(cars))!r} to learn", "attacks"
            )
        with under("can_training"):
            drives = Drives(car, attacks, scenario.can_training, scenario.seed)
    return TrainingSetup(drives, scenario.can_training, scenario.seed, car.notes)


def _of_twin(log: LabelledLog, spoofed: Sequence[str], overrides: Sequence[str]) -> TrainingSetup:
    settings = _settings(dict(_TWIN_RECIPE), overrides)
    clean = before_first_injection(log.path, log.attack_kind)
    try:
        car = build_car(BusSettings(), clean)
    except SettingError as error:
        raise InputError(error.cause, log.path) from None
    extended = any(message.flags & EXTENDED for message in car.messages)
    attacks: list[CanAttack] = [Dos(target="car"), Fuzzy(target="car", extended=extended)]
    for text in spoofed:
        attacks += _spoofs(car, text)
    with under("can_training"):
        drives = Drives(car, attacks, settings.can_training, settings.seed)
    note = f"twinned the first {len(clean):,} frames of {log.path.name}"
    if (clean.label == Label.UNLABELLED).any():
        note += "; they have no labels, so any attack in them is learned as normal"
    return TrainingSetup(drives, settings.can_training, settings.seed, (note, *car.notes))


def _spoofs(car: Car, text: str) -> list[CanAttack]:
    """At a pace of its own, and straight behind each real frame."""
    try:
        can_id = int(text, 16)
    except ValueError:
        raise InputError(f"--spoof takes an ID in hex, such as 316, not {text!r}") from None
    data = "ff" * find_message(car.on(car.monitored), can_id).length
    return [
        Spoof(target="car", id=can_id, data=data),
        Spoof(target="car", id=can_id, data=data, timing="behind"),
    ]
