"""Calls the attacks' own code, and checks what it made before a kernel gets to see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream, stream_key
from sim.attacks import Campaign, Method
from sim.beacons.attacks.base import (
    ANY_HEARD,
    GHOSTS,
    NAME_A_GHOST,
    PAST,
    BeaconAttack,
    Claim,
    Surroundings,
    Vector,
    honest_plans,
)
from sim.beacons.attacks.table import ATTACKS
from sim.beacons.settings import BeaconSettings
from sim.beacons.truth import Beacons

_LARGEST = 1e9
_VECTORS = ("position", "velocity", "acceleration", "heading")


@dataclass(frozen=True)
class _Rewriter:
    rewrite: Method[object]
    stage: Surroundings
    start_ns: int


class Attackers:
    """Each vehicle's class and PLAN record, and the attacks that rewrite messages in Python."""

    def __init__(
        self,
        settings: BeaconSettings,
        names: Sequence[str],
        campaigns: Sequence[Campaign[BeaconAttack]],
        corners: Vector,
        seed: int,
    ) -> None:
        self.plans = honest_plans(len(names))
        self.classes = np.zeros(len(names), np.int8)
        self._rewriters: dict[int, _Rewriter] = {}
        self._spans = np.zeros((2, len(names)), np.int64)
        for campaign in campaigns:
            attack = campaign.attack
            for vehicle in campaign.vehicles:
                self.classes[vehicle] = attack.label
                random = stream(seed, "beacon attack", names[vehicle])
                stage = Surroundings(
                    random, corners.copy(), settings.preset == "veremi", settings.rate
                )
                if attack.defines("plan"):
                    self.plans[vehicle] = _planned(campaign, stage)
                if attack.defines("rewrite"):
                    rewrite: Method[object] = Method(ATTACKS, attack.kind, attack.rewrite)
                    self._rewriters[vehicle] = _Rewriter(rewrite, stage, campaign.start_ns)
                    self._spans[:, vehicle] = campaign.start_ns, campaign.end_ns

    def rewrite(self, sent: Beacons) -> None:
        """Change claims and pseudonyms in place, and label the messages that did change."""
        if not self._rewriters:
            return
        start_ns, end_ns = self._spans[:, sent.sender]
        for row in np.flatnonzero((start_ns <= sent.time_ns) & (sent.time_ns < end_ns)).tolist():
            rewriter = self._rewriters[int(sent.sender[row])]
            values, alias = _rewritten(rewriter, sent.claim[row], int(sent.time_ns[row]))
            if alias or (values != sent.claim[row]).any():
                sent.claim[row], sent.label[row] = values, sent.sender_class[row]
            if alias:
                # As long as any other pseudonym: 48 bits.
                sent.pseudonym[row] = stream_key(int(sent.pseudonym[row]), "alias", alias) >> 16


def _planned(campaign: Campaign[BeaconAttack], stage: Surroundings) -> np.void:
    attack, plan = campaign.attack, honest_plans(1)[0]
    method: Method[object] = Method(ATTACKS, attack.kind, attack.plan)
    if method(plan, stage) is not None:
        raise method.fault("it must change the plan in place, and return nothing")
    looks_back = plan["source"] == PAST
    # Attackers that hear each other would multiply a claim without end.
    most_kept = 1 if plan["source"] >= ANY_HEARD else 1000
    for key, (low, high) in {
        "multiple": (1, 100),
        "source": (0, GHOSTS),
        "identity": (0, NAME_A_GHOST),
        "count": (1, 100_000) if looks_back else (0, _LARGEST),
        "chance": (0, 1),
        "keep": (-most_kept, most_kept),
        **dict.fromkeys(("spacing", "shift", "low", "high"), (-_LARGEST, _LARGEST)),
    }.items():
        if not np.all((low <= plan[key]) & (plan[key] <= high)):
            given = plan[key].tolist()
            raise method.fault(f"{key!r} must be from {low:g} to {high:g}, but is {given}")
    plan["label"] = attack.label
    plan["start_ns"], plan["end_ns"] = campaign.start_ns, campaign.end_ns
    return plan  # type: ignore[no-any-return]


def _rewritten(rewriter: _Rewriter, honest: Vector, time_ns: int) -> tuple[Vector, int]:
    position, velocity, acceleration, heading = honest.reshape(-1, 2).copy()
    claim = Claim(position, velocity, acceleration, heading, time_ns - rewriter.start_ns)
    rewrite = rewriter.rewrite
    if (returned := rewrite(claim, rewriter.stage)) is not None and returned is not claim:
        raise rewrite.fault("it must change the claim in place, and return nothing")
    if not isinstance(claim.alias, int | np.integer):
        raise rewrite.fault(f"the alias must be a whole number, not {type(claim.alias).__name__}")
    vectors = []
    for name in _VECTORS:
        if (vector := _as_vector(given := getattr(claim, name, None))) is None:
            shown = " ".join(str(given).split())[:60]
            raise rewrite.fault(f"the {name} must be two numbers within ±1e9, but is {shown}")
        vectors.append(vector)
    return np.concatenate(vectors), int(claim.alias)


def _as_vector(given: object) -> NDArray[np.float64] | None:
    try:
        vector = np.asarray(given)
    except ValueError:
        return None
    if vector.shape != (2,) or vector.dtype.kind not in "fiu":
        return None
    east, north = vector.tolist()
    return vector.astype(float) if abs(east) <= _LARGEST and abs(north) <= _LARGEST else None
