"""Training data from the simulator: many short drives of one car, each with at most one attack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError, SettingError, unknown
from foundation.randomness import stream
from foundation.units import MICROSECOND, MILLISECOND, SECOND
from sim.can.attacks.base import Aimed, CanAttack, Injection, originals
from sim.can.attacks.forgery import Forgery
from sim.can.car import Car, Message
from sim.can.drives import Variation, record_drive
from sim.can.frames import REMOTE, Frames
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import SIDE, Encoding, id_keys
from twins.can_ids.model import NORMAL
from twins.can_ids.recipe import CanTraining
from twins.can_ids.runtime.rules import RuleDetector, TimingLimits, learn_rules
from twins.can_ids.training.sources import class_names
from twins.can_ids.training.splits import Splits
from twins.can_ids.training.traffic_profile import TrafficProfile
from twins.can_ids.training.windows import LabelledWindows, Spool

_USUAL_ATTACK_NS = 4 * SECOND
_LONGEST_ATTACK_NS = 10 * SECOND
_PROFILE_DRIVES = 48
_HABIT_DRIVES = 200
"""Enough to meet rare manoeuvres, such as an emergency stop in a bend."""
_PROFILE_DRIVE_NS = 10 * SECOND
_CLOCK_SPREAD = 0.002
_MOST_JITTER_NS = 400 * MICROSECOND
_SLOWEST_VICTIM_NS = 50 * MILLISECOND
_SHORTEST_GAP_NS = 20 * MICROSECOND


@dataclass(frozen=True)
class Drives:
    """Raises SettingError, with a key of the recipe, if the recipe does not suit the attacks."""

    car: Car
    attacks: Sequence[CanAttack]
    recipe: CanTraining
    seed: int

    def __post_init__(self) -> None:
        if any(message.payloads.label.any() for message in self.car.messages):
            raise InputError(
                "the played capture holds attacks, so no drive of this car is clean; train with "
                "`capture_mode: learn`, or on the log itself"
            )
        if self.recipe.classes and len(self.recipe.classes) != len(self.attacks):
            counts = f"{len(self.recipe.classes)} names for {len(self.attacks)} CAN attacks"
            raise SettingError(f"give one name for each attack; there are {counts}", "classes")
        for index, name in enumerate(self.recipe.roaming):
            if name not in self.classes[1:]:
                raise SettingError(unknown("class", name, self.classes[1:]), "roaming", index)
            if not self._victims():
                raise SettingError("the car sends nothing often enough to be a victim", "roaming")

    @property
    def classes(self) -> tuple[str, ...]:
        return class_names(self._names)

    @property
    def origin(self) -> dict[str, Any]:
        return {
            "data": "simulated",
            "from_capture": self.car.buses[self.car.monitored].capture is not None,
            "attacks": [each.model_dump(mode="json", exclude_none=True) for each in self.attacks],
        }

    def encoding(self) -> Encoding:
        profile = TrafficProfile()
        drives = _HABIT_DRIVES if self.recipe.image == "plus" else _PROFILE_DRIVES
        profile.admit(_keys(self.car))
        for frames in self._normal_traffic(drives):
            profile.add(frames)
        return profile.encoding(self.recipe.image, self.recipe.crowded_gaps)

    def splits(self, encoding: Encoding, classes: Sequence[str]) -> Splits:
        recipe = self.recipe
        return Splits(
            self.windows(encoding, classes, "training", recipe.windows, recipe.shift, varied=True),
            self.windows(encoding, classes, "validation", recipe.held_out),
            self.windows(encoding, classes, "test", recipe.held_out),
        )

    def windows(
        self,
        encoding: Encoding,
        classes: Sequence[str],
        purpose: str,
        least: int,
        shift: int = SIDE,
        varied: bool = False,
    ) -> LabelledWindows:
        """At least `least` windows, from drives that no other `purpose` has.

        The attacks take turns with an attack-free drive. Each runs as written, or, if `varied`,
        briefly and at a random pace.
        """
        spool = Spool(encoding.planes, shift)
        turns = [*zip(self.attacks, self._names, strict=True), (None, NORMAL)]
        for index in count():
            if index % len(turns) == 0 and spool.count >= least:
                break
            if index == 10 * len(turns) and spool.count == 0:
                raise InputError(f"a drive has under {SIDE} frames; lengthen can_training.drive")
            rng = stream(self.seed, "drive", purpose, index)
            attack, name = turns[index % len(turns)]
            written_ns = min((attack and attack.duration) or _USUAL_ATTACK_NS, _LONGEST_ATTACK_NS)
            duration_ns = self.recipe.drive if varied else 2 * written_ns + SECOND
            attacks = []
            if attack is not None:
                if varied:
                    start_ns, length_ns = duration_ns * rng.uniform([0.2, 0.4], [0.4, 0.65])
                    attack = self._paced(attack, rng)
                else:
                    start_ns, length_ns = SECOND + written_ns * rng.uniform(0, 0.5), written_ns
                if name in self.recipe.roaming:
                    attack = self._aimed(attack, rng)
                span = {"start": int(start_ns), "duration": int(length_ns)}
                attacks.append(attack.model_copy(update=span))
            frames, attacked = self._record(attacks, duration_ns, rng, lossy=varied)
            truth = attacked * np.uint8(classes.index(name))
            baseline = RuleDetector().obey(self._rules) if purpose == "test" else None
            spool.add(frames, truth, Encoder(encoding), baseline)
        return spool.windows()

    def _normal_traffic(self, drives: int) -> Iterator[Frames]:
        if (capture := self.car.buses[self.car.monitored].capture) is not None:
            yield capture
        for index in range(drives):
            rng = stream(self.seed, "survey", index)
            yield self._record([], _PROFILE_DRIVE_NS, rng, lossy=False)[0]

    @cached_property
    def _rules(self) -> TimingLimits:
        return learn_rules(self._normal_traffic(_PROFILE_DRIVES))

    @property
    def _names(self) -> Sequence[str]:
        return self.recipe.classes or [attack.label.name.lower() for attack in self.attacks]

    def _record(
        self, attacks: list[CanAttack], duration_ns: int, rng: np.random.Generator, lossy: bool
    ) -> tuple[Frames, NDArray[np.bool_]]:
        """A drive's frames, and which of them are injected or fall in an outage."""
        plans = [attack.checked_plan(self.car) for attack in attacks]
        needed = {plan.can_id for plan in plans}
        needed |= {
            each.can_id
            for plan in plans
            if len(plan.targets) < len(self.car.ids)
            for each in plan.targets
        }
        spare = [can_id for can_id in self.car.ids if can_id not in needed]
        missing = rng.integers(2) * min(int(rng.integers(self.recipe.absent + 1)), len(spare) // 4)
        variation = Variation(
            absent=tuple(rng.permutation(spare)[:missing].tolist()),
            clock_spread=_CLOCK_SPREAD,
            jitter_ns=int(rng.uniform(0, _MOST_JITTER_NS)),
            loss=rng.uniform(0, self.recipe.loss) if lossy and rng.random() < 1 / 3 else 0.0,
        )
        drive = record_drive(self.car, attacks, duration_ns, int(rng.integers(2**62)), variation)
        frames = drive.frames
        attacked = frames.label > 0
        for start_ns, end_ns in zip(drive.outages.start_ns, drive.outages.end_ns, strict=True):
            attacked |= (frames.time_ns >= start_ns) & (frames.time_ns < end_ns)
        return frames, attacked

    def _paced(self, attack: CanAttack, rng: np.random.Generator) -> CanAttack:
        if not isinstance(attack, Injection) or not (
            gap_ns := attack.checked_plan(self.car).gap_ns
        ):
            return attack
        factor = np.exp(rng.uniform(-np.log(self.recipe.faster), np.log(self.recipe.slower)))
        every = max(int(gap_ns * factor), _SHORTEST_GAP_NS)
        pace = {"every": every, "rate": None, "ramp_to": None, "jitter": rng.uniform(0, 0.5)}
        return attack.model_copy(update=pace)

    def _aimed(self, attack: CanAttack, rng: np.random.Generator) -> CanAttack:
        """The attack with another victim, two neighbouring bytes of which a forger overwrites."""
        victims = self._victims()
        victim = victims[rng.integers(len(victims))]
        if not isinstance(attack, Aimed | Forgery) or attack.id is None:
            return attack
        if isinstance(attack, Aimed):
            return attack.model_copy(update={"id": victim.can_id})
        payload = ["XX"] * victim.length
        first = rng.integers(victim.length - 1)
        payload[first : first + 2] = (f"{byte:02x}" for byte in rng.bytes(2))
        return attack.model_copy(update={"id": victim.can_id, "data": " ".join(payload)})

    def _victims(self) -> list[Message]:
        return [
            message
            for message in originals(self.car, self.car.monitored)
            if 0 < message.period_ns <= _SLOWEST_VICTIM_NS
            and message.length >= 2
            and not message.flags & REMOTE
        ]


def _keys(car: Car) -> NDArray[np.uint32]:
    """The keys of all that the car may send, however seldom."""
    sent = car.on(car.monitored)
    ids = np.array([message.can_id for message in sent], np.uint32)
    return id_keys(ids, np.array([message.flags for message in sent], np.uint8))
