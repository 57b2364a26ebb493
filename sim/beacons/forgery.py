"""Carries out the attackers' plans on the messages that they were about to send."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel, random_bits, uniform
from foundation.randomness import stream_keys
from foundation.units import SECOND
from sim.beacons.attacks.base import (
    ANY_HEARD,
    GHOSTS,
    NAME_A_GHOST,
    NAME_A_MESSAGE,
    NAME_A_VICTIM,
    OWN_NAME,
    PAST,
    STOPPED,
    VICTIM,
)
from sim.beacons.messages import NORMAL, STATE
from sim.beacons.schedule import pseudonym_of
from sim.beacons.truth import Beacons

_VALUES = len(STATE)
_HEARD_KEPT = 32
_LATELY_NS = 3 * SECOND
_GHOST_WOBBLE = 0.05
_CHOICE, _WOBBLE = 2 * _VALUES, 2 * _VALUES + 1  # draws that follow the values' sizes and signs

_MEMORY = np.dtype(
    [
        ("heard", np.float64, (_HEARD_KEPT, _VALUES)),
        ("heard_name", np.int64, (_HEARD_KEPT,)),
        ("heard_ns", np.int64, (_HEARD_KEPT,)),
        ("heard_count", np.int64),
        ("held", np.float64, (_VALUES,)),  # the victim's last claim, or the claim of the stop
        ("victim", np.int64),
        ("victim_ns", np.int64),
        ("victims", np.int64),
        ("sent", np.int64),  # into the past, since the stop, or for this victim
        ("past_from", np.int64),
    ]
)


class Forgers:
    """The attackers of a fleet, with what each remembers."""

    def __init__(self, plans: NDArray[np.void], names: Sequence[str], seed: int) -> None:
        attackers = np.flatnonzero(plans["label"] != NORMAL)
        self._plans = plans[attackers]
        self._keys = stream_keys(
            seed, "forgery", (names[vehicle] for vehicle in attackers.tolist())
        )
        self._rows = np.full(len(plans), -1)
        self._rows[attackers] = np.arange(len(attackers))
        self.listening: NDArray[np.bool_] = np.isin(plans["source"], (ANY_HEARD, VICTIM, GHOSTS))
        """The vehicles whose attacks feed on what they hear."""
        self._any_listening = bool(self.listening.any())

        depths = np.where(self._plans["source"] == PAST, self._plans["count"], 0)
        self._past = np.zeros((depths.sum(), _VALUES))
        self._memory = np.zeros(len(attackers), _MEMORY)
        self._memory["past_from"] = depths.cumsum() - depths

    def forge(self, sent: Beacons, place: NDArray[np.int64]) -> None:
        """Rewrite claims, pseudonyms and labels in place."""
        if len(self._plans):
            _forge(
                self._rows[sent.sender],
                sent.time_ns,
                place,
                sent.claim,
                sent.pseudonym,
                sent.label,
                self._plans,
                self._memory,
                self._past,
                self._keys,
            )

    def overhear(
        self, sent: Beacons, message: NDArray[np.int32], receiver: NDArray[np.int32]
    ) -> None:
        if self._any_listening:
            theirs = np.flatnonzero(self.listening[receiver])
            rows, heard = self._rows[receiver[theirs]], message[theirs].astype(np.int64)
            _overhear(rows, heard, sent.time_ns, sent.pseudonym, sent.claim, self._memory)


@inlined
def _copy(source: NDArray[np.float64], target: NDArray[np.float64]) -> None:
    # Slice assignment would add seconds to the compile.
    for value in range(_VALUES):
        target[value] = source[value]


@kernel
def _overhear(
    rows: NDArray[np.int64],
    heard: NDArray[np.int64],
    time_ns: NDArray[np.int64],
    pseudonym: NDArray[np.int64],
    claim: NDArray[np.float64],
    memories: NDArray[np.void],
) -> None:
    for index in range(len(rows)):
        memory, message = memories[rows[index]], heard[index]
        slot = memory["heard_count"] % _HEARD_KEPT
        memory["heard_count"] += 1
        _copy(claim[message], memory["heard"][slot])
        memory["heard_name"][slot] = pseudonym[message]
        memory["heard_ns"][slot] = time_ns[message]
        if memory["victims"] and pseudonym[message] == memory["victim"]:
            _copy(claim[message], memory["held"])
            memory["victim_ns"] = time_ns[message]


@inlined
def _heard_lately(memory: np.void, now_ns: int, draw: float) -> int:
    """The slot of a random recent message, or -1."""
    newest, recent = memory["heard_count"] - 1, 0
    while recent < min(memory["heard_count"], _HEARD_KEPT):
        if now_ns - memory["heard_ns"][(newest - recent) % _HEARD_KEPT] > _LATELY_NS:
            break
        recent += 1
    return int((newest - int(draw * recent)) % _HEARD_KEPT) if recent else -1


@inlined
def _follow_victim(memory: np.void, patience: int, now_ns: int, slot: int) -> bool:
    """Keep the victim while it is heard and `patience` lasts, else take the one in `slot`."""
    lost = not memory["victims"] or now_ns - memory["victim_ns"] > _LATELY_NS
    if lost or 0 < patience <= memory["sent"]:
        if slot < 0:
            return False
        if lost or memory["heard_name"][slot] != memory["victim"]:
            _copy(memory["heard"][slot], memory["held"])
            memory["victim"] = memory["heard_name"][slot]
            memory["victim_ns"] = memory["heard_ns"][slot]
            memory["victims"] += 1
        memory["sent"] = 0
    memory["sent"] += 1
    return True


@inlined
def _trail(
    claim: NDArray[np.float64], ghost: int, spacing: NDArray[np.float64], key: np.uint64
) -> None:
    """Move a claim to a ghost's place in the two columns behind it."""
    behind = spacing[0] * (ghost // 2 + _GHOST_WOBBLE * (2 * uniform(key, _WOBBLE) - 1))
    beside = spacing[1] * (ghost % 2 + _GHOST_WOBBLE * (2 * uniform(key, _WOBBLE + 1) - 1))
    heading = math.atan2(claim[7], claim[6])
    claim[0] += beside * math.sin(heading) - behind * math.cos(heading)
    claim[1] -= beside * math.cos(heading) + behind * math.sin(heading)


@kernel
def _forge(
    rows: NDArray[np.int64],
    time_ns: NDArray[np.int64],
    place: NDArray[np.int64],
    claims: NDArray[np.float64],
    pseudonym: NDArray[np.int64],
    label: NDArray[np.int8],
    plans: NDArray[np.void],
    memories: NDArray[np.void],
    past: NDArray[np.float64],
    keys: NDArray[np.uint64],
) -> None:
    """A message stays normal while its attack has nothing to say: before the stop, or unheard."""
    for message in range(len(rows)):
        row = rows[message]
        if row < 0:
            continue
        plan, memory, claim, now_ns = plans[row], memories[row], claims[message], time_ns[message]
        source, key = plan["source"], random_bits(keys[row], now_ns)
        attacking = plan["start_ns"] <= now_ns < plan["end_ns"]

        if source == PAST:
            sent, first = memory["sent"], memory["past_from"]
            oldest = past[first + (sent % plan["count"] if sent >= plan["count"] else 0)]
            newest = past[first + sent % plan["count"]]
            attacking = attacking and sent > 0
            for value in range(_VALUES):
                old = oldest[value]
                newest[value] = claim[value]
                if attacking:
                    claim[value] = old
            memory["sent"] += 1
        if not attacking:
            continue

        if source == STOPPED:
            if not memory["sent"]:
                if uniform(key, _CHOICE) >= plan["chance"]:
                    continue
                for value in range(_VALUES):
                    memory["held"][value] = 0.0 if 2 <= value < 6 else claim[value]
            memory["sent"] += 1
            _copy(memory["held"], claim)
        elif source >= ANY_HEARD:
            if source == GHOSTS and place[message] == 0:
                continue
            slot = _heard_lately(memory, now_ns, uniform(key, _CHOICE))
            if source == ANY_HEARD and slot >= 0:
                _copy(memory["heard"][slot], claim)
            elif source != ANY_HEARD and _follow_victim(memory, plan["count"], now_ns, slot):
                _copy(memory["held"], claim)
            elif plan["multiple"] == 1:
                continue
            if source == GHOSTS:
                _trail(claim, place[message], plan["spacing"], key)

        for value in range(_VALUES):
            low = plan["low"][value]
            draw = low + (plan["high"][value] - low) * uniform(key, value)
            if plan["either_sign"][value] and uniform(key, _VALUES + value) < 0.5:
                draw = -draw
            claim[value] = plan["keep"][value] * claim[value] + plan["shift"][value] + draw
        label[message] = plan["label"]

        if plan["identity"] != OWN_NAME:
            alias = 0
            if plan["identity"] == NAME_A_MESSAGE:
                alias = now_ns
            elif plan["identity"] == NAME_A_VICTIM:
                alias = memory["victims"]
            elif plan["identity"] == NAME_A_GHOST:
                alias = place[message]
            pseudonym[message] = pseudonym_of(np.uint64(pseudonym[message]), alias)
