"""Attack plans laid out as the engine's tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foundation.randomness import stream_key
from sim.can.attacks.base import CanAttack
from sim.can.attacks.tactic import Tactic
from sim.can.car import Car
from sim.can.engine.records import FIELD, FRAME, NEVER, RULE, Plans, Records
from sim.can.engine.tables import as_words, place, table


@dataclass(frozen=True)
class Strike:
    """An attack as the engine needs it. Its vehicles are numbered within the engine's."""

    campaign: int
    attack: CanAttack
    plan: Tactic
    bus: int
    vehicles: Sequence[int]
    start_ns: int
    end_ns: int


def lay_out_rules(
    car: Car, strikes: Sequence[Strike], names: Sequence[str], seed: int, words: int
) -> tuple[Plans, list[Records]]:
    """What the plans share, and each vehicle's rules."""
    numbers = {message: number for number, message in enumerate(car.messages)}
    targets = np.zeros((len(strikes), len(numbers)), np.bool_)
    patterns = np.zeros((len(strikes), 2, words), np.uint64)
    rules: list[list[dict[str, object]]] = [[] for _ in names]
    taped = 0
    for number, strike in enumerate(strikes):
        plan, attack = strike.plan, strike.attack
        targets[number, [numbers[message] for message in plan.targets]] = True
        pattern = plan.pattern
        if plan.base and plan.base not in numbers:  # There is no real frame to start from.
            resting = int.from_bytes(plan.base.payloads.data[0].tobytes(), "little")
            patterns[number, 1] = as_words(pattern.onto(resting), words)
        else:
            patterns[number] = as_words(pattern.mask, words), as_words(pattern.bits, words)
        rule = _rule(strike) | {
            "plan": number,
            "base": numbers.get(plan.base, -1) if plan.base else -1,
        }
        room = _tape_room(plan)
        for vehicle in strike.vehicles:
            key = stream_key(seed, attack.kind, names[vehicle], strike.start_ns, plan.can_id)
            rules[vehicle].append(rule | {"key": key, "tape_first": taped, "tape_room": room})
            taped += room
    signals = [strike.plan.signal for strike in strikes]
    fields = table(FIELD, [place(signal, signal.pages[0]) if signal else {} for signal in signals])
    tape = np.zeros(taped, FRAME), np.zeros((taped, words), np.uint64)
    return Plans(targets, patterns, fields, *tape), [table(RULE, own) for own in rules]


def _tape_room(plan: Tactic) -> int:
    if not plan.tape_ns:
        return 0
    periods = (message.period_ns for message in plan.targets if message.period_ns)
    return round(sum(1.5 * plan.tape_ns / period + 8 for period in periods))


def _rule(strike: Strike) -> dict[str, object]:
    plan, burst = strike.plan, strike.attack.burst
    return {
        "action": plan.action,
        "content": plan.content,
        "campaign": strike.campaign,
        "carried": NEVER,
        "label": strike.attack.label,
        "bus": strike.bus,
        "start": strike.start_ns,
        "end": strike.end_ns,
        "burst": burst.length if burst else NEVER,
        "cycle": burst.length + burst.pause if burst else NEVER,
        "gap": plan.gap_ns,
        "last_gap": plan.last_gap_ns,
        "jitter": plan.jitter,
        "can_id": plan.can_id,
        "highest_id": plan.highest_id,
        "flags": plan.flags,
        "length": plan.length,
        "value": plan.raw_value,
        "relative": plan.relative,
        "seals": plan.seals,
        "tape_start": max(0, strike.start_ns - plan.tape_ns),
    }
