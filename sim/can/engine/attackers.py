"""Carrying out attack plans. A rule is one plan in one vehicle."""

import numpy as np

from foundation.kernels import random_bits, uniform
from sim.can.attacks.tactic import Action, Content
from sim.can.engine.compiling import step
from sim.can.engine.payloads import holds, read, write
from sim.can.engine.queues import copy_words
from sim.can.engine.records import NEVER, Plans, Record, Words

INJECT, FOLLOW, REWRITE, SILENCE, JAM = map(int, Action)
FORGED, RANDOM, TAPED = map(int, Content)


@step
def strikes(rule: Record, plans: Plans, action: int, source: int, now: int) -> bool:
    """Whether the rule does `action` to a frame of `source` at this moment."""
    if rule.action != action or not rule.start <= now < rule.end:
        return False
    if source >= plans.targets.shape[1] or not plans.targets[rule.plan, source]:
        return False
    return bool((now - rule.start) % rule.cycle < rule.burst)


@step
def next_burst(rule: Record, time: int) -> int:
    """The first moment from `time` on at which the rule is at work."""
    time = max(time, rule.start)
    into_cycle = (time - rule.start) % rule.cycle
    if into_cycle >= rule.burst:
        time += rule.cycle - into_cycle
    return time if time < rule.end else NEVER


@step
def next_chance(rule: Record, time: int) -> int:
    """The first moment from `time` on at which the rule injects."""
    return next_burst(rule, time) if rule.action == INJECT else NEVER


@step
def next_injection(rule: Record, plans: Plans, now: int) -> int:
    if rule.gap:
        gap = rule.gap + (rule.last_gap - rule.gap) * (now - rule.start) / (rule.end - rule.start)
    else:
        gap = float(plans.tape[rule.tape_first + rule.count % rule.taped].queued)
        gap -= plans.tape[rule.tape_first + (rule.count - 1) % rule.taped].queued
        if gap <= 0:  # The tape starts over.
            gap += rule.start - rule.tape_start
    gap *= 1 + rule.jitter * (2 * uniform(rule.key, ~rule.count) - 1)
    return next_chance(rule, now + max(1, int(gap)))


@step
def forge(rule: Record, plans: Plans, words: Words, now: int) -> bool:
    """Lay the rule's bytes and signal over a payload, unless it does not hold that signal."""
    field = plans.fields[rule.plan]
    if rule.action == REWRITE and not holds(field, words):
        return False
    if rule.action == REWRITE and rule.content == TAPED:
        copy_words(words, plans.tape_words[rule.tape_first + rule.forged % rule.taped])
    for word in range(len(words)):
        mask, bits = plans.patterns[rule.plan, 0, word], plans.patterns[rule.plan, 1, word]
        words[word] = words[word] & ~mask | bits
    if field.width:
        raw = rule.value
        if rule.values:
            raw = plans.values[rule.first_value + rule.forged % rule.values]
        elif rule.relative:
            raw = raw * (now - rule.start) / (rule.end - rule.start)
        if rule.relative:
            raw += read(field, words)
        write(field, words, raw)
    rule.forged += 1
    return True


@step
def compose(rule: Record, plans: Plans, genuine: Words, frame: Record, words: Words) -> None:
    """Make the rule's next frame, but for what `forge` lays over it."""
    frame.can_id, frame.flags, frame.length = rule.can_id, rule.flags, rule.length
    for word in range(len(words)):
        words[word] = genuine[rule.base, word] if rule.base >= 0 else np.uint64(0)
    if rule.content == TAPED:
        place = rule.tape_first + rule.count % rule.taped
        taped = plans.tape[place]
        frame.can_id, frame.flags, frame.length = taped.can_id, taped.flags, taped.length
        copy_words(words, plans.tape_words[place])
    elif rule.content == RANDOM:
        key = random_bits(rule.key, rule.count)
        frame.can_id += int(uniform(key, 0) * (rule.highest_id - rule.can_id + 1))
        if rule.length < 0:
            frame.length = int(uniform(key, 1) * 9)
        for word in range(frame.length + 7 >> 3):
            unused_bits = max(0, 64 * word + 64 - 8 * frame.length)
            words[word] = random_bits(key, 2 + word) >> np.uint64(unused_bits)
    rule.count += 1


@step
def overhear(rule: Record, plans: Plans, frame: Record, words: Words, now: int) -> None:
    """Tape a real frame, if the rule will replay it."""
    if not rule.tape_start <= now < rule.start or rule.taped == rule.tape_room:
        return
    if frame.source < plans.targets.shape[1] and plans.targets[rule.plan, frame.source]:
        place = rule.tape_first + rule.taped
        plans.tape[place] = frame
        plans.tape[place].queued = now
        copy_words(plans.tape_words[place], words)
        rule.taped += 1
