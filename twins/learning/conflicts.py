"""Combinations of learning settings that cannot work, each with its reason."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from foundation.errors import SettingError
from twins.beacon_ids.networks import MODELS
from twins.learning.strategies import LINEAR

if TYPE_CHECKING:
    from twins.learning.settings import LearningSettings, TrainingSettings

Conflict = tuple[str, str]
"""The key at fault, and why."""


def refuse(conflicts: Iterator[Conflict]) -> None:
    for key, cause in conflicts:
        raise SettingError(cause, key)


def training_conflicts(settings: "TrainingSettings") -> Iterator[Conflict]:
    fusable = settings.device == "cpu" and settings.model in MODELS.built_in
    if settings.keep == "if_better" and not settings.local_test:
        yield "keep", "`if_better` compares local tests: set local_test above 0"
    if settings.trainer == "fused" and not fusable:
        yield "trainer", "the fused trainer runs built-in models on the CPU only"
    if settings.strategy == "bulyan" and settings.tolerate >= 0.25:
        yield "tolerate", "Bulyan needs over four updates for each attacker; stay under 0.25"
    if settings.secure_aggregation:
        yield from _secure_conflicts(settings)
    if settings.privacy:
        yield from _privacy_conflicts(settings, fusable and settings.trainer != "torch")


def _secure_conflicts(settings: "TrainingSettings") -> Iterator[Conflict]:
    hidden = "secure aggregation shows the server only the sum"
    if settings.strategy not in LINEAR:
        yield "strategy", f"{settings.strategy} may compare single updates, but {hidden}"
    if settings.compression:
        yield "compression", "masks fill every bit of an update, so a masked one cannot shrink"
    if settings.local_test:
        yield "local_test", f"each client would report its own score, but {hidden}"
    if settings.privacy and settings.privacy.adaptive_clip:
        yield "secure_aggregation", f"adaptive clipping needs each update's norm, but {hidden}"
    if settings.clients_per_round == 1:
        yield "clients_per_round", "the sum of one update is that update"


def _privacy_conflicts(settings: "TrainingSettings", fused: bool) -> Iterator[Conflict]:
    assert settings.privacy is not None
    if settings.scaler != "none":
        yield "scaler", "fitting it reveals private data that ε does not count; use `none`"
    if settings.features == "raw":
        yield "features", "`raw` needs a fitted scaler, which privacy forbids; use `motion`"
    if settings.local_test:
        yield "local_test", "its scores, and choosing rounds by them, would leak beyond ε"
    if settings.privacy.unit == "vehicle":
        if settings.strategy not in LINEAR:
            yield "strategy", f"the noise protects a mean, and {settings.strategy} may not take one"
        return
    if settings.balance:
        yield "balance", "class weights let one label change every sample's gradient"
    if settings.features == "kinematic-19":
        yield "features", "echoes let one message change any number of windows"
    if not fused:
        yield "privacy", "DP-SGD runs on the fused trainer: a built-in model, on the CPU"


def clock_conflicts(settings: "LearningSettings") -> Iterator[Conflict]:
    schedule, privacy = settings.schedule, settings.privacy
    if settings.deadline is not None and settings.deadline > settings.round_every:
        yield "deadline", "a round must close before the next one opens"
    if privacy and privacy.unit == "message" and settings.training_at == "twin":
        cause = "uploads raw samples, which per-message privacy must keep on the vehicle"
        yield "training_at", f"`twin` {cause}; train on board, or set privacy.unit: vehicle"
    if schedule != "rounds":
        one_cohort = f"needs one cohort that answers together, which `{schedule}` does not have"
        if settings.secure_aggregation:
            yield "secure_aggregation", one_cohort
        if privacy and privacy.unit == "vehicle":
            yield "privacy", f"per-vehicle privacy {one_cohort}"
        if settings.training_at == "twin":
            yield "training_at", "off-board twins are wired to the server; use schedule: rounds"
        if settings.keep == "if_better":
            yield "keep", f"comparing rounds {one_cohort}"
    if schedule == "async":
        if settings.deadline is not None:
            yield "deadline", "asynchronous updates have none; see max_staleness"
        if settings.buffer > min(settings.clients_per_round or 10**9, settings.clients or 10**9):
            yield "buffer", "is larger than the number of clients, so it would never fill"
    if settings.compression and (schedule == "personal" or settings.training_at == "twin"):
        yield "compression", "no update crosses the radio here"
    if schedule == "personal":
        for key in ("privacy", "poisoning"):
            if getattr(settings, key):
                yield key, "a personal model never leaves its vehicle"
        if settings.strategy not in ("fedavg", "fedprox"):
            yield "strategy", "personal models are never aggregated"
    if settings.task == "can":
        beacons_only = {
            "privacy": privacy,
            "labels": settings.labels,
            "strategy": settings.strategy == "fedprox",
            "poisoning": settings.poisoning and settings.poisoning.kind == "backdoor",
        }
        for key in (key for key, asked in beacons_only.items() if asked):
            yield key, "as set, this works only for task: beacons"
