"""Traffic that is no attack but keeps no cycle, which is what trips up detectors."""

from dataclasses import replace

from foundation.errors import SettingError, under
from foundation.units import MILLISECOND
from sim.can.attacks.tactic import fitting_flags
from sim.can.car import Ecu, Message, Trigger, find_message, message_name
from sim.can.described import payload_table, unnamed_ecu
from sim.can.settings import LARGEST_ID, Segment, SignalSource
from sim.can.signals import Pattern, Signal

_EVENT_DEPTH = 4
_REQUEST_ID, _RESPONSE_ID = 0x7DF, 0x7E8
_RPM, _SPEED = 0x0C, 0x0D


def with_events(messages: list[Message], segment: Segment) -> list[Message]:
    for index, event in enumerate(segment.events):
        name = event.message
        if isinstance(name, int) and all(message.can_id != name for message in messages):
            if not 0 <= name <= LARGEST_ID:
                raise SettingError("an ID has at most 29 bits", index, "message")
            payloads = payload_table([0], fitting_flags(name, 8), 8)
            messages = [
                *messages,
                Message(message_name(name), name, Ecu(unnamed_ecu(name)), payloads),
            ]
        with under(index, "message"):
            message = find_message(messages, name)
        sporadic = replace(
            message,
            trigger=Trigger.CHANCE,
            period_ns=event.every,
            depth=_EVENT_DEPTH,
            learned=False,
        )
        messages = [sporadic if other is message else other for other in messages]
    return messages


def with_diagnostics(messages: list[Message], segment: Segment) -> list[Message]:
    """Add a tester that asks for RPM and speed in turn (SAE J1979, service 1), and the answers."""
    if segment.diagnostics is None:
        return messages
    for message in messages:
        if message.can_id in (_REQUEST_ID, _RESPONSE_ID) and message.period_ns:
            raise SettingError(f"{message.name} already uses the ID {message_name(message.can_id)}")
    tester = Ecu("obd_tester", jitter_ns=MILLISECOND, clock_drift=segment.clock_drift)
    server = Ecu("obd_server", jitter_ns=8 * MILLISECOND, clock_of=tester.name)
    requests = payload_table([0x0102 | pid << 16 for pid in (_RPM, _SPEED)], 0, 8)
    responses = payload_table([0x4104 | _RPM << 16, 0x4103 | _SPEED << 16], 0, 8)
    rpm_page, speed_page = ((Pattern(0xFF << 16, pid << 16),) for pid in (_RPM, _SPEED))
    signals = (
        Signal("rpm", 31, 16, big_endian=True, scale=0.25, unit="rpm", pages=rpm_page),
        Signal("speed", 24, 8, unit="km/h", pages=speed_page),
    )
    return [
        *messages,
        Message("ObdRequest", _REQUEST_ID, tester, requests, segment.diagnostics),
        Message(
            "ObdResponse",
            _RESPONSE_ID,
            server,
            responses,
            segment.diagnostics,
            offset_ns=6 * MILLISECOND,
            signals={signal.name: signal for signal in signals},
            sources={signal.name: SignalSource(follows=signal.name) for signal in signals},
        ),
    ]
