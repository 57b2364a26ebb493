"""Each vehicle's event loop. Timers queue frames, and buses take them one at a time.

Events are handled in time order, a timer before a bus at the same nanosecond. All state lives in
arrays, so where a run is cut into steps changes nothing.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sim.can.car import Trigger
from sim.can.engine import attackers, clocks, faults, payloads, queues
from sim.can.engine.compiling import entry, step
from sim.can.engine.records import (
    NEVER,
    SOURCE_BITS,
    Model,
    Output,
    Plans,
    Record,
    Records,
    State,
)
from sim.can.frames import ERROR_FRAME, EXTENDED, NO_CAMPAIGN, REMOTE

_SOURCE_MASK = 2**SOURCE_BITS - 1
_SOUND = -1
_GATEWAY = int(Trigger.GATEWAY)


@entry
def advance(
    model: Model,
    plans: Plans,
    fleet: State,
    vehicles: Records,
    active: NDArray[np.bool_],
    drive: NDArray[np.float64],
    start: int,
    end: int,
    output: Output,
    offsets: NDArray[np.int64],
    first: int,
    count: int,
) -> int:
    """Run vehicles from number `first` on, writing from row `count` the frames before `end`.

    `drive` is (vehicles, equal parts of the step, quantities). Returns the number of vehicles
    that are done, which is less than all if `output` is full; calling again goes on from there.
    """
    parts_a_ns = drive.shape[1] / (end - start)
    for number in range(first, len(vehicles)):
        vehicle = vehicles[number]
        state = _state_of(fleet, number, vehicle)
        if active[number] and not vehicle.running:
            _switch_on(model, state, vehicle, start)
        vehicle.running = active[number]
        if vehicle.running:
            _note_silences(state.rules, start, end)
        while vehicle.running:
            bus = _next_bus(state.buses)
            timer = state.timers[1] >> SOURCE_BITS
            now = min(timer, state.buses[bus].next)
            if now >= end:
                break
            if timer == now:
                sensed = drive[number, int((now - start) * parts_a_ns)]
                _fire(model, plans, state, vehicle, sensed, now)
            elif state.buses[bus].sending < 0:
                _begin_frame(plans, state, vehicle, bus, now)
            elif count == len(output.time_ns):
                return number
            else:
                _end_frame(model, plans, state, vehicle, bus, now, output, count)
                count += 1
        offsets[number + 1] = count
    return len(vehicles)


@step
def _state_of(fleet: State, number: int, vehicle: Record) -> State:
    return State(
        fleet.timers[number],
        fleet.sources[number],
        fleet.nodes[number],
        fleet.buses[number],
        fleet.order[number],
        fleet.frames[number],
        fleet.words[number],
        fleet.genuine[number],
        fleet.rules[vehicle.first_rule : vehicle.end_rule],
        fleet.latency[1 if vehicle.end_rule > vehicle.first_rule else 0],
    )


@step
def _note_silences(rules: Records, start: int, end: int) -> None:
    """A suspension has no frame to show by, so a running vehicle carries it once it is at work."""
    for number in range(len(rules)):
        rule = rules[number]
        time = attackers.next_burst(rule, start)
        if rule.action == attackers.SILENCE and time < end and time < rule.carried:
            rule.carried = time


@step
def _next_bus(buses: Records) -> int:
    earliest = 0
    for other in range(1, len(buses)):
        if buses[other].next < buses[earliest].next:
            earliest = other
    return earliest


@step
def _switch_on(model: Model, state: State, vehicle: Record, now: int) -> None:
    vehicle.queued = 0
    for number in range(len(state.buses)):
        state.buses[number].next, state.buses[number].sending = NEVER, -1
    for number in range(len(state.nodes)):
        clocks.set_clock(state.nodes[number], number, vehicle.key)
    for number in range(len(model.messages) + len(state.rules)):
        source = state.sources[number]
        source.waiting = 0
        if number < len(model.messages):
            message = model.messages[number]
            node = state.nodes[message.node]
            source.count, time = clocks.count_before(message, node, now) - 1, -1
            while time < now:
                source.count += 1
                time = clocks.due(message, node, model.delays, source.count, now)
        else:
            time = attackers.next_chance(state.rules[number - len(model.messages)], now)
        queues.set_timer(state.timers, number, NEVER if source.absent else time)


@step
def _fire(
    model: Model,
    plans: Plans,
    state: State,
    vehicle: Record,
    quantities: NDArray[np.float64],
    now: int,
) -> None:
    """Make and queue the frame of the earliest timer, and set that timer again."""
    number = state.timers[1] & _SOURCE_MASK
    slot = state.order[vehicle.queued]
    frame, words = state.frames[slot], state.words[slot]
    frame.source, frame.queued, frame.ready = number, now, now
    frame.rule = max(-1, number - len(model.messages))
    if number < len(model.messages):
        message, source = model.messages[number], state.sources[number]
        node = state.nodes[message.node]
        place = message.first_row + (source.count % message.rows if message.rows > 1 else 0)
        row = model.rows[place]
        frame.can_id, frame.node = message.can_id, message.node
        frame.flags, frame.length, frame.label = row.flags, row.length, row.label
        queues.copy_words(words, model.row_words[place])
        payloads.fill(message, model.fields, words, source.count, quantities, node.key)
        source.count += 1
        time = clocks.due(message, node, model.delays, source.count, now)
        sealed = number
    else:
        rule = state.rules[number - len(model.messages)]
        if rule.content == attackers.TAPED and not rule.taped:
            queues.set_timer(state.timers, number, NEVER)
            return
        frame.node, frame.label = len(state.nodes) - len(state.sources) + number, rule.label
        attackers.compose(rule, plans, state.genuine, frame, words)
        attackers.forge(rule, plans, words, now)
        time = (
            attackers.next_injection(rule, plans, now) if rule.action == attackers.INJECT else NEVER
        )
        sealed = rule.base if rule.seals else -1
    queues.set_timer(state.timers, number, max(time, now))
    if sealed >= 0:
        payloads.seal(model.messages[sealed], model.fields, words, frame.length)
    _offer(model, plans, state, vehicle, now)


@step
def _offer(model: Model, plans: Plans, state: State, vehicle: Record, now: int) -> None:
    """Queue the frame in the first free slot, once attackers inside its ECU have had their way."""
    slot = state.order[vehicle.queued]
    frame, words = state.frames[slot], state.words[slot]
    if len(state.rules) and frame.source < len(model.messages):
        queues.copy_words(state.genuine[frame.source], words)
        for number in range(len(state.rules)):
            rule = state.rules[number]
            if attackers.strikes(rule, plans, attackers.SILENCE, frame.source, now):
                return
            rewrites = attackers.strikes(rule, plans, attackers.REWRITE, frame.source, now)
            if rewrites and not frame.flags & REMOTE and attackers.forge(rule, plans, words, now):
                frame.label, frame.rule = rule.label, number
                if rule.seals:
                    payloads.seal(model.messages[frame.source], model.fields, words, frame.length)
    queues.submit(state, vehicle)


@step
def _begin_frame(plans: Plans, state: State, vehicle: Record, number: int, now: int) -> None:
    bus = state.buses[number]
    slot, soonest = queues.arbitrate(state, vehicle, number, now)
    if slot < 0:
        bus.next = soonest
        return
    frame = state.frames[slot]
    bits, duration = frame.bits, frame.duration
    sound_bits, label, bus.jammer = float(bits), 0, -1
    if bus.error_scale:
        sound_bits = faults.bits_before_noise(bus, vehicle.key ^ np.uint64(number + 1))
    for index in range(len(state.rules)):
        if attackers.strikes(state.rules[index], plans, attackers.JAM, frame.source, now):
            sound_bits = min(sound_bits, 39 if frame.flags & EXTENDED else 19)
            label, bus.jammer = state.rules[index].label, index
    bus.failing = _SOUND
    if sound_bits < bits - 3:  # The intermission cannot be corrupted.
        bus.failing = label
        spoiled = duration * (int(sound_bits) + 1) // bits
        duration = spoiled + math.ceil(faults.ERROR_FRAME_BITS * bus.bit_ns)
    bus.sending, bus.next = slot, now + duration
    bus.busy_ns += duration


@step
def _end_frame(
    model: Model,
    plans: Plans,
    state: State,
    vehicle: Record,
    number: int,
    now: int,
    output: Output,
    row: int,
) -> None:
    bus = state.buses[number]
    slot, failed = bus.sending, bus.failing != _SOUND
    frame, words = state.frames[slot], output.words[row]
    bus.sending = -1
    output.time_ns[row], output.bus[row] = now, number
    output.campaign[row] = NO_CAMPAIGN
    if (culprit := bus.jammer if failed else frame.rule) >= 0:
        rule = state.rules[culprit]
        output.campaign[row], rule.carried = rule.campaign, min(rule.carried, now)
    went_off = False
    if failed or bus.troubled:
        went_off = faults.count_outcome(bus, state.nodes, frame.node, failed, now)
    if failed:
        node = state.nodes[frame.node]
        output.can_id[row] = faults.PROTOCOL_ERROR | (faults.WENT_BUS_OFF if went_off else 0)
        output.flags[row], output.length[row], output.label[row] = ERROR_FRAME, 8, bus.failing
        for word in range(len(words)):
            words[word] = 0
        words[0] = np.uint64(node.transmit_errors << 48 | node.receive_errors << 56)
    else:
        output.can_id[row], output.flags[row] = frame.can_id, frame.flags
        output.length[row], output.label[row] = frame.length, frame.label
        queues.copy_words(words, state.words[slot])
        latency = state.latency[frame.source]
        latency.frames += 1
        latency.total += now - frame.queued
        latency.worst = max(latency.worst, now - frame.queued)
        bus.frames += 1
        for index in range(len(state.rules)):
            rule = state.rules[index]
            attackers.overhear(rule, plans, frame, words, now)
            if attackers.strikes(rule, plans, attackers.FOLLOW, frame.source, now):
                queues.set_timer(state.timers, len(model.messages) + index, now)
        if len(model.routes):
            _forward(model, state, vehicle, slot, now)
        queues.remove(state, vehicle, slot)
    if went_off:
        queues.clear(state, vehicle, frame.node)


@step
def _forward(model: Model, state: State, vehicle: Record, slot: int, now: int) -> None:
    """Queue the gateway's copies of a frame. A copy is never forwarded again."""
    original = state.frames[slot]
    if (
        original.source < len(model.messages)
        and model.messages[original.source].trigger == _GATEWAY
    ):
        return
    for route in range(len(model.routes)):
        number = model.routes[route, 1]
        source = state.sources[number]
        if model.routes[route, 0] != original.bus << 32 | original.can_id or source.absent:
            continue
        message, free = model.messages[number], state.order[vehicle.queued]
        state.frames[free] = original
        queues.copy_words(state.words[free], state.words[slot])
        if original.source < len(model.messages):
            queues.copy_words(state.genuine[number], state.genuine[original.source])
        copy = state.frames[free]
        copy.source, copy.node = number, message.node
        copy.queued = copy.ready = now + int(message.offset)
        queues.submit(state, vehicle)
