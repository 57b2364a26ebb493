"""Joins each learning task to the twins that it trains, and to its label source."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from scenarios.plan import Plan
from sim.beacons.truth import Beacons, Senders
from sim.can.attacks.base import CanAttack
from twins.beacon_ids.model import BeaconModel
from twins.detection.labels import WindowLabels
from twins.detection.observations import AirObservation
from twins.learning.task import Task
from twins.scoring.labels import LabelSource
from twins.twins import Twins, Verdicts


class Tick(NamedTuple):
    """What the twins made of a tick, beside the truth about it."""

    air: AirObservation
    verdicts: Verdicts
    sent: Beacons
    window_labels: Mapping[str, WindowLabels]


class Learning(NamedTuple):
    task: Task
    collect: Callable[[Tick], None]
    """Adds a tick's windows to the twins' samples."""
    trainer: str


def _beacons(plan: Plan, twins: Twins, senders: Senders) -> Learning:
    from twins.beacon_ids.federated.task import BeaconTask

    beacons, settings, start = plan.scenario.beacons, plan.scenario.learning, twins.watch.start
    assert settings is not None
    source = LabelSource(
        senders,
        beacons.held_out,
        plan.scenario.seed,
        noise=settings.labels.noise if settings.labels else None,
        private=settings.privacy is not None,
        classes=start.classes if isinstance(start, BeaconModel) else None,
    )
    delay_ns = settings.labels.delay if settings.labels else 0
    task = BeaconTask(settings, twins.watch, source.classes, beacons.samples_kept, delay_ns)

    def collect(tick: Tick) -> None:
        if sampled := tick.verdicts.air.sampled:
            task.collect(tick.air, sampled, source.label(tick.sent))

    return Learning(task, collect, str(task.backend))


def _can(plan: Plan, twins: Twins, senders: Senders) -> Learning:
    from twins.can_ids.federated.task import CanTask

    scenario = plan.scenario
    name, can = next((group.name, group.can) for group in scenario.vehicles if group.can)
    campaigns = plan.campaigns_of(CanAttack)  # type: ignore[type-abstract]
    recipe, fleet = scenario.can_training, len(plan.names)
    task = CanTask(can, plan.cars[name], campaigns, recipe, fleet, scenario.seed, twins.install)
    twins.start_with(task.start, trained=can.detector is not None)

    def collect(tick: Tick) -> None:
        for group, verdicts in tick.verdicts.buses.items():
            task.collect(
                twins.monitors[group].vehicles, verdicts.windows, tick.window_labels[group]
            )

    return Learning(task, collect, "torch fp32 cpu")


LEARNERS: dict[str, Callable[[Plan, Twins, Senders], Learning]] = {"beacons": _beacons, "can": _can}
