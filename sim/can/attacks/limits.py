"""What the engine takes for granted of a tactic. Its kernels check no bounds."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from foundation.units import HOUR, MICROSECOND, SECOND
from sim.can.attacks.tactic import Action, Content, Frame, Tactic
from sim.can.car import Car, Message
from sim.can.frames import BIT_RATE_SWITCH, ERROR_PASSIVE, EXTENDED, FD, REMOTE
from sim.can.lengths import FD_LENGTHS
from sim.can.settings import LARGEST_ID, LARGEST_STANDARD_ID
from sim.can.signals import Pattern, Signal

_WHOLE, _NUMBER = (int, np.integer), (int, float, np.integer, np.floating)
_SEQUENCE, _TRUTH = (tuple, list), (bool, np.bool_)
_FLAGS = EXTENDED | REMOTE | FD | BIT_RATE_SWITCH | ERROR_PASSIVE
_SHORTEST_GAP, _LONGEST_GAP = 20 * MICROSECOND, 1e15
_LONGEST_TAPE = 1_000_000
_ANY = 1e300

_TACTIC: dict[str, tuple[Any, ...]] = {
    "action": ((Action,),),
    "content": ((Content,),),
    "targets": (_SEQUENCE,),
    "gap_ns": (_NUMBER, 0, _LONGEST_GAP),
    "last_gap_ns": (_NUMBER, 0, _LONGEST_GAP),
    "jitter": (_NUMBER, 0, 1),
    "can_id": (_WHOLE, 0, LARGEST_ID),
    "highest_id": (_WHOLE, 0, LARGEST_ID),
    "flags": (_WHOLE, 0, _FLAGS),
    "length": (_WHOLE, -1, 64),
    "base": ((Message, type(None)),),
    "pattern": ((Pattern,),),
    "signal": ((Signal, type(None)),),
    "raw_value": (_NUMBER, -np.inf, np.inf),
    "relative": (_TRUTH,),
    "seals": (_TRUTH,),
    "tape_ns": (_WHOLE, 0, 30 * SECOND),
    "tape": (_SEQUENCE,),
    "raw_values": (_SEQUENCE,),
}
"""Each field's types, and its range if it has one."""
_FRAME: dict[str, tuple[Any, ...]] = {
    "can_id": _TACTIC["can_id"],
    "data": ((bytes, bytearray),),
    "gap": (_NUMBER, _SHORTEST_GAP, HOUR),
    "flags": _TACTIC["flags"],
}
_PATTERN = dict.fromkeys(("mask", "bits"), (_WHOLE[:1], 0, 2**512 - 1))
_SIGNAL = {"start": (_WHOLE[:1], 0, 511), "width": (_WHOLE[:1], 1, 64)}


def breaches(tactic: object, car: Car, bus: int) -> Iterator[str]:
    """Take only the first: each check relies on those before it."""
    if not isinstance(tactic, Tactic):
        yield f"it must return a Tactic, not {type(tactic).__name__}"
        return
    yield from _of_fields(tactic, _TACTIC)
    yield from _of_fields(tactic.pattern, _PATTERN)
    yield from _of_messages(tactic, car, bus)
    yield from _of_tape(tactic)
    yield from _of_pace(tactic)
    if tactic.action not in (Action.SILENCE, Action.JAM):
        yield from _of_payload(tactic)


def _of_fields(holder: object, fields: dict[str, tuple[Any, ...]]) -> Iterator[str]:
    for name, (kinds, *ends) in fields.items():
        value, title = getattr(holder, name), f"{type(holder).__name__}.{name}"
        if not isinstance(value, kinds):
            wanted = "a number" if kinds is _NUMBER else f"of type {kinds[0].__name__}"
            yield f"{title} must be {wanted}, not {type(value).__name__}"
        elif ends and not ends[0] <= value <= ends[1]:
            yield f"{title} must be from {ends[0]:,.0f} to {ends[1]:,.0f}, but is {value}"


def _of_messages(tactic: Tactic, car: Car, bus: int) -> Iterator[str]:
    sent = set(car.on(bus))
    if not all(isinstance(target, Message) and target in sent for target in tactic.targets):
        yield "its targets must be messages that this car sends on the attacked bus"
    if tactic.base and tactic.base not in car.known_on(bus):
        yield "its base must be a message of this car on the attacked bus"
    if tactic.action != Action.INJECT and not tactic.targets:
        yield f"{tactic.action.name} needs targets"
    forwarded = any(target.forwarded_from is not None for target in tactic.targets)
    if forwarded and tactic.action in (Action.REWRITE, Action.SILENCE):
        yield f"{tactic.action.name} works inside an ECU, and so not on a gateway's copy"
    if tactic.seals and not tactic.base:
        yield "it seals checksums, but has no base that says where they are"


def _of_tape(tactic: Tactic) -> Iterator[str]:
    if tactic.content != Content.TAPED and (tactic.tape or tactic.tape_ns):
        yield "a tape needs Content.TAPED"
    if tactic.tape and tactic.tape_ns:
        yield "it must give `tape` or `tape_ns`, not both"
    records = tactic.tape_ns and tactic.targets and tactic.action != Action.REWRITE
    if tactic.content == Content.TAPED and not (tactic.tape or records):
        yield "its tape has no frames"
    if max(len(tactic.tape), len(tactic.raw_values)) > _LONGEST_TAPE:
        yield f"it may give at most {_LONGEST_TAPE:,} frames or values, which then loop"
    for number, frame in enumerate(tactic.tape):
        yield from (f"frame {number}: {breach}" for breach in _of_frame(frame, tactic))


def _of_frame(frame: object, tactic: Tactic) -> Iterator[str]:
    if not isinstance(frame, Frame):
        yield f"it must be a Frame, not {type(frame).__name__}"
        return
    yield from _of_fields(frame, _FRAME)
    yield from _of_header(frame.can_id, frame.all_flags, len(frame.data))
    if frame.flags & REMOTE and any(frame.data):
        yield "a remote frame has no payload; give as many zeros as it asks for"
    for target in tactic.targets if tactic.action == Action.REWRITE else ():
        if len(frame.data) != target.length:
            yield f"{target.name} has {target.length} bytes, not {len(frame.data)}"


def _of_header(can_id: int, flags: int, length: int) -> Iterator[str]:
    if can_id > LARGEST_STANDARD_ID and not flags & EXTENDED:
        yield "an ID above 0x7FF needs the flag EXTENDED"
    if length not in FD_LENGTHS:
        yield f"no frame has {length} bytes"
    if length > 8 and not flags & FD:
        yield "more than 8 bytes need the flag FD"
    if flags & (REMOTE if flags & FD else BIT_RATE_SWITCH | ERROR_PASSIVE):
        yield f"no frame has the flags {flags}"


def _of_pace(tactic: Tactic) -> Iterator[str]:
    own_pace = tactic.content == Content.TAPED and not tactic.gap_ns
    shortest = min(tactic.gap_ns, tactic.last_gap_ns or tactic.gap_ns)
    if tactic.action == Action.INJECT and not own_pace and shortest < _SHORTEST_GAP:
        yield f"INJECT needs gaps of at least {_SHORTEST_GAP:,} ns"


def _of_payload(tactic: Tactic) -> Iterator[str]:
    lengths: Iterable[int]
    if tactic.action == Action.REWRITE:
        if tactic.content == Content.RANDOM:
            yield "REWRITE cannot have Content.RANDOM; give it a tape of random payloads"
        lengths = (target.length for target in tactic.targets)
    elif tactic.content == Content.TAPED:
        taped = (len(frame.data) for frame in tactic.tape)
        lengths = taped if tactic.tape else (target.length for target in tactic.targets)
    elif tactic.content == Content.RANDOM:
        if tactic.highest_id < tactic.can_id:
            yield "its highest_id is below its can_id"
        lengths = [max(0, tactic.length)]
        yield from _of_header(tactic.highest_id, tactic.flags, max(0, tactic.length))
    else:
        lengths = [tactic.length]
        yield from _of_header(tactic.can_id, tactic.flags, tactic.length)
    bits, pattern = 8 * min(lengths), tactic.pattern
    if pattern.bits & ~pattern.mask or pattern.bits >> bits:
        yield "its pattern sets bits outside its mask, or past the frame's end"
    copied = tactic.base and tactic.action != Action.REWRITE and tactic.content != Content.TAPED
    if tactic.base and copied and (2 ** (8 * tactic.base.length) - 1 & ~pattern.mask) >> bits:
        yield f"its frames are shorter than {tactic.base.name}, which they copy"
    yield from _of_signal(tactic, bits)


def _of_signal(tactic: Tactic, bits: int) -> Iterator[str]:
    if (signal := tactic.signal) is None:
        if tactic.raw_values:
            yield "it has values, but no signal to write them to"
        return
    yield from _of_fields(signal, _SIGNAL)
    if max(signal.positions) >= bits or not signal.pages or signal.pages[0].mask >> bits:
        yield f"the signal {signal.name} lies past the frame's end"
    for value in tactic.raw_values:
        if not (isinstance(value, _NUMBER) and abs(value) <= _ANY):
            yield f"the values of {signal.name} must be finite numbers, unlike {value}"
