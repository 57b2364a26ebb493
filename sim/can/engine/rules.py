"""Attack plans laid out as the engine's tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foundation.randomness import stream_key
from sim.can.attacks.base import CanAttack
from sim.can.attacks.tactic import Frame, Tactic
from sim.can.car import Car
from sim.can.engine.records import FIELD, FRAME, NEVER, RULE, Plans, Records, Words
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
    # The tapes that attacks bring come first, and are shared. Each recording has room after them.
    brought = [frame for strike in strikes for frame in strike.plan.tape]
    taped, played = len(brought), 0
    values: list[float] = []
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
            "first_value": len(values),
            "values": len(plan.raw_values),
        }
        values += plan.raw_values
        room = _tape_room(plan)
        for vehicle in strike.vehicles:
            key = stream_key(seed, attack.kind, names[vehicle], strike.start_ns, plan.can_id)
            first = played if plan.tape else taped
            tape = {
                "tape_first": first,
                "tape_room": room + len(plan.tape),
                "taped": len(plan.tape),
            }
            rules[vehicle].append(rule | tape | {"key": key})
            taped += room
        played += len(plan.tape)
    signals = [strike.plan.signal for strike in strikes]
    fields = table(FIELD, [place(signal, signal.pages[0]) if signal else {} for signal in signals])
    plans = Plans(targets, patterns, fields, *_tape(brought, taped, words), np.array(values, float))
    return plans, [table(RULE, own) for own in rules]


def _tape(frames: Sequence[Frame], room: int, words: int) -> tuple[Records, Words]:
    """A tape of `room` frames that opens with these."""
    tape, payloads = np.zeros(room, FRAME), np.zeros((room, words), np.uint64)
    own = tape[: len(frames)]
    own["can_id"] = [frame.can_id for frame in frames]
    own["flags"] = [frame.all_flags for frame in frames]
    own["length"] = [len(frame.data) for frame in frames]
    own["queued"][1:] = np.cumsum([round(frame.gap) for frame in frames[:-1]])
    padded = b"".join(frame.data.ljust(8 * words, b"\0") for frame in frames)
    payloads[: len(frames)] = np.frombuffer(padded, np.uint64).reshape(-1, words)
    return tape, payloads


def _tape_room(plan: Tactic) -> int:
    if not plan.tape_ns:
        return 0
    periods = (message.period_ns for message in plan.targets if message.period_ns)
    return round(sum(1.5 * plan.tape_ns / period + 8 for period in periods))


def _rule(strike: Strike) -> dict[str, object]:
    plan, burst = strike.plan, strike.attack.burst
    # A tape that the attack brings counts as recorded in the time that it takes to play.
    tape_ns = sum(round(frame.gap) for frame in plan.tape) or min(plan.tape_ns, strike.start_ns)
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
        "last_gap": plan.last_gap_ns or plan.gap_ns,
        "jitter": plan.jitter,
        "can_id": plan.can_id,
        "highest_id": plan.highest_id,
        "flags": plan.flags,
        "length": plan.length,
        "value": plan.raw_value,
        "relative": plan.relative,
        "seals": plan.seals,
        "tape_start": strike.start_ns - tape_ns,
    }
