"""From settings to a car. Nothing here compiles, so that mistakes are found at once."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foundation.errors import SettingError, under
from foundation.settings import locate
from foundation.units import MICROSECOND, MILLISECOND
from sim.can.attacks.base import CanAttack
from sim.can.attacks.forgery import Forgery
from sim.can.benign import with_diagnostics, with_events
from sim.can.captures.excerpt import excerpt
from sim.can.captures.messages import captured_messages
from sim.can.car import (
    MOST_MESSAGES,
    Bus,
    Car,
    Ecu,
    Message,
    Trigger,
    find_message,
    message_name,
    read_as_hex,
)
from sim.can.databases import read_database
from sim.can.described import Rates, choose_bus, describe, guess_sources, stated_rates
from sim.can.frames import BIT_RATE_SWITCH, Frames
from sim.can.j1939 import no_transport
from sim.can.mapping import with_beacon_speed, with_signals
from sim.can.settings import CARS, MAIN_BUS, BusSettings, Segment

_USUAL_BITRATE = 500_000
_USUAL_DATA_BITRATE = 2_000_000
_ASSUMED_PERIOD = 100 * MILLISECOND
_SHORTEST_PERIOD = 100 * MICROSECOND
_GATEWAY_DEPTH = 8


def build_car(settings: BusSettings, frames: Frames | None = None) -> Car:
    """`frames`, if given, is the main bus's capture."""
    buses: list[Bus] = []
    messages: list[Message] = []
    notes: list[str] = []
    for number, (name, segment) in enumerate(settings.segments.items()):
        own_notes: list[str] = []
        with under(*_key(name)):
            bus, own = _build_bus(name, segment, frames if name == MAIN_BUS else None, own_notes)
        buses.append(bus)
        messages += [replace(message, bus=number) for message in own]
        notes += [f"bus {name}: {note}" if settings.buses else note for note in own_notes]
    monitored = list(settings.segments).index(settings.monitor)
    messages = _with_gateway(messages, settings)
    if settings.beacon_speed:
        with under("beacon_speed"):
            messages = with_beacon_speed(messages, monitored, settings.beacon_speed, notes)
    is_sent = [bool(m.period_ns) or m.trigger == Trigger.GATEWAY for m in messages]
    car = Car(
        tuple(buses),
        tuple(message for message, sent in zip(messages, is_sent, strict=True) if sent),
        tuple(message for message, sent in zip(messages, is_sent, strict=True) if not sent),
        monitored,
        settings.beacon_speed,
        settings.keep_frames,
        tuple(notes),
    )
    _check_capacity(car)
    return car


def check_attack(car: Car, attack: CanAttack) -> list[str]:
    """Notes on the attack. Raises SettingError, keyed within it, if it cannot apply to `car`."""
    known, plan = car.known_on(attack.bus_in(car)), attack.checked_plan(car)
    if not isinstance(attack, Forgery) or plan.base is not None:
        return []
    note = f"forges {message_name(plan.can_id)}, which the car does not have"
    meant = read_as_hex(known, plan.can_id)
    return [f"{note}; {plan.can_id} is decimal, so write {meant} for that ID" if meant else note]


def _key(bus: str) -> tuple[str, ...]:
    return () if bus == MAIN_BUS else ("buses", bus)


def _build_bus(
    name: str, segment: Segment, frames: Frames | None, notes: list[str]
) -> tuple[Bus, list[Message]]:
    chunks: Iterable[Frames] | None = None if frames is None else [frames]
    log_notes: list[str] = []
    if chunks is None and segment.capture:
        from sim.can.logs.read import Log

        chunks = log = Log(segment.capture)
        log_notes = log.notes
    database = segment.database or ("sedan" if chunks is None and name == MAIN_BUS else None)
    messages, rates = _read(database, segment, notes) if database else ([], Rates())
    capture = None if chunks is None else excerpt(chunks, segment, notes)
    notes += log_notes
    if capture is not None:
        messages = captured_messages(capture, messages, segment, notes)
    elif database and not messages:
        raise SettingError("it describes no messages, so there is nothing to send", "database")
    messages = _with_periods(messages, segment)
    with under("events"):
        messages = with_events(messages, segment)
    if capture is None:
        _note_aperiodic(messages, segment, notes)
        messages = _with_guesses(_with_default_period(messages, segment, notes), segment, notes)
    _refuse_transport(messages)
    bitrates = _bitrates(segment, rates, messages, notes)
    with under("signals"):
        messages = with_signals(messages, segment.signals, notes)
    with under("diagnostics"):
        messages = with_diagnostics(messages, segment)
    bus = Bus(
        name,
        *bitrates,
        segment.bit_error_rate,
        segment.bus_off_recovery,
        capture,
        segment.capture_mode == "play",
    )
    return bus, messages


def _read(name: str, segment: Segment, notes: list[str]) -> tuple[list[Message], Rates]:
    with under("database"):
        path = locate(name, "car", CARS, ".dbc")
    loaded = read_database(path)
    notes += loaded.notes
    bus = choose_bus(loaded.database, segment.database_bus, notes)
    return describe(loaded, bus, path, segment, notes), stated_rates(loaded.database, bus)


def _bitrates(
    segment: Segment, stated: Rates, messages: list[Message], notes: list[str]
) -> tuple[int, int]:
    bitrate, data_bitrate = segment.bitrate or stated.nominal, segment.data_bitrate or stated.data
    if messages and not bitrate:
        notes.append(f"the bus is taken to run at {_USUAL_BITRATE // 1000} kbit/s; see `bitrate`")
    if not data_bitrate and any(message.flags & BIT_RATE_SWITCH for message in messages):
        notes.append(
            f"CAN FD data is taken to run at {_USUAL_DATA_BITRATE // 10**6} Mbit/s; "
            "see `data_bitrate`"
        )
    return bitrate or _USUAL_BITRATE, data_bitrate or _USUAL_DATA_BITRATE


def _with_periods(messages: list[Message], segment: Segment) -> list[Message]:
    changed = {}
    for name, period in segment.periods.items():
        with under("periods", name):
            message = find_message(messages, name)
        trigger = Trigger.CLOCK if period else Trigger.NEVER
        changed[message] = replace(message, period_ns=period or 0, trigger=trigger, learned=False)
    return [changed.get(message, message) for message in messages]


def _note_aperiodic(messages: list[Message], segment: Segment, notes: list[str]) -> None:
    silenced = {find_message(messages, name) for name in segment.periods}
    silent = [m for m in messages if m.trigger == Trigger.NEVER and m not in silenced]
    if long := [message for message in silent if message.needs_transport]:
        notes.append(f"{no_transport(long)}; with no cycle time, nothing is sent for that")
    if events := len(silent) - len(long):
        notes.append(
            f"{events} of the {len(messages)} messages are sent only on events, and are silent; "
            "`events` or `periods` would send them"
        )


def _with_default_period(
    messages: list[Message], segment: Segment, notes: list[str]
) -> list[Message]:
    untimed = [m for m in messages if not m.period_ns and m.trigger == Trigger.CLOCK]
    period = segment.default_period
    if untimed and period is None:
        timed = any(m.period_ns and m.trigger == Trigger.CLOCK for m in messages)
        period = 0 if timed else _ASSUMED_PERIOD
        fate = "are not sent" if timed else f"are sent every {period // MILLISECOND} ms"
        notes.append(
            f"{len(untimed)} of the {len(messages)} messages have no cycle time and {fate}; "
            "`periods`, `default_period` or a `capture` would say otherwise"
        )
    changed = {message: replace(message, period_ns=period or 0) for message in untimed}
    return [changed.get(message, message) for message in messages]


def _refuse_transport(messages: list[Message]) -> None:
    if long := [message for message in messages if message.needs_transport and message.period_ns]:
        silenced = ", ".join(f"{message.name}: null" for message in long)
        raise SettingError(
            f"{no_transport(long)}; give a `capture`, whose transport frames are sent as they "
            f"are, or run the rest with `periods: {{{silenced}}}`",
            "database",
        )


def _with_guesses(messages: list[Message], segment: Segment, notes: list[str]) -> list[Message]:
    if any(message.sources for message in messages):  # The database says what signals carry.
        return messages
    guessed = [guess_sources(message) if message.period_ns else message for message in messages]
    count = sum(f"{m.name}.{name}" not in segment.signals for m in guessed for name in m.sources)
    if count:
        notes.append(f"{count} signals are taken for counters or checksums, going by their names")
    if messages and not segment.signals:
        notes.append("no signal follows the drive; say which should under `signals`")
    return guessed


def _with_gateway(messages: list[Message], settings: BusSettings) -> list[Message]:
    names = list(settings.segments)
    gateway = Ecu("gateway")
    copies: list[Message] = []
    for index, route in enumerate(settings.gateway):
        source, target = names.index(route.source), names.index(route.to)
        for position, name in enumerate(route.messages):
            with under("gateway", index, "messages", position):
                original = find_message([m for m in messages if m.bus == source], name)
                sent = (m for m in messages + copies if m.bus == target and m.period_ns)
                if clash := next((m for m in sent if m.can_id == original.can_id), None):
                    raise SettingError(f"{clash.name} already has this ID on bus {route.to}")
            copies.append(
                replace(
                    original,
                    bus=target,
                    ecu=gateway,
                    trigger=Trigger.GATEWAY,
                    forwarded_from=source,
                    offset_ns=route.delay,
                    delays_ns=np.zeros(1),
                    depth=_GATEWAY_DEPTH,
                    learned=False,
                )
            )
    return copies + messages


def _check_capacity(car: Car) -> None:
    if not car.ids:
        cause = f"nothing is sent on bus {car.buses[car.monitored].name}"
        if car.known_on(car.monitored):
            cause += "; no message is periodic, so name some under `periods` or `events`"
        raise SettingError(cause, "monitor")
    if len(car.messages) > MOST_MESSAGES:
        raise SettingError(
            f"{len(car.messages):,} messages are sent; the most is {MOST_MESSAGES:,}"
        )
    for message in car.messages:
        if 0 < message.period_ns < _SHORTEST_PERIOD and not message.learned:
            key = *_key(car.buses[message.bus].name), "database"
            raise SettingError(f"{message.name} has a cycle time under 0.1 ms", *key)
    for number, bus in enumerate(car.buses):
        if (load := car.load(number)) > 1:
            raise SettingError(
                f"bus {bus.name} is overloaded: its {car.frame_rate(number):,.0f} frames a second "
                f"need {load:.0%} of {bus.bitrate / 1000:g} kbit/s, even before stuff bits; raise "
                "`bitrate`, or lengthen or silence messages under `periods`",
                *_key(bus.name),
                "bitrate",
            )
