"""Messages as a database describes them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cantools.database import can as dbc

from foundation.errors import InputError, SettingError, unknown
from foundation.units import MICROSECOND, MILLISECOND
from sim.can.attributes import Attributes, is_event, is_j1939
from sim.can.car import Ecu, Message, Trigger
from sim.can.databases import LoadedDatabase
from sim.can.frames import BIT_RATE_SWITCH, EXTENDED, FD, Frames
from sim.can.lengths import FD_LENGTHS
from sim.can.settings import Segment, SignalSource
from sim.can.signals import Pattern, Signal

_MOST_PAGES = 1024
_NOBODY = {"", "XXX", "Vector__XXX"}
_COUNTER = re.compile(r"(?i)alive|rolling|roll_?c(ou)?nt|(msg|message|^|_)(counter|count|cnt|ctr)$")
_CHECKSUM = re.compile(r"(?i)che?c?k_?sum|crc|_cs$")


class Rates(NamedTuple):
    """A bus's bit rates, where its database gives ones that CAN can have."""

    nominal: int | None = None
    data: int | None = None


def describe(
    loaded: LoadedDatabase, bus: dbc.Bus | None, path: Path, segment: Segment, notes: list[str]
) -> list[Message]:
    """Every message that a bus can carry. One that is not periodic has the period 0."""
    database = loaded.database
    nodes = {node.name: node for node in database.nodes}
    messages: dict[tuple[int, bool], Message] = {}
    for entry in database.messages:
        if bus and entry.bus_name not in (None, bus.name):
            continue
        if entry.length > FD_LENGTHS[-1]:
            notes.append(f"{entry.name} is left out: {entry.length} bytes need several frames")
            continue
        sender = next((name for name in entry.senders if name not in _NOBODY), None)
        try:
            node = Attributes(database, nodes.get(sender or ""))
            ecu = _ecu(sender or unnamed_ecu(entry.frame_id), node, segment)
            message = _message(entry, loaded, ecu, segment, notes)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{entry.name} has a bad attribute: {error}", path) from None
        first = messages.setdefault((entry.frame_id, entry.is_extended_frame), message)
        if first is not message:
            notes.append(f"{entry.name} is left out: {first.name} has the same ID")
    named: dict[str, Message] = {}
    for message in messages.values():
        if (first := named.setdefault(message.name, message)) is not message:
            notes.append(
                f"IDs 0x{first.can_id:X} and 0x{message.can_id:X} are both named {first.name}; "
                "the name stands for the first"
            )
    return list(messages.values())


def stated_rates(database: dbc.Database, bus: dbc.Bus | None) -> Rates:
    def possible(rate: Any, most: int) -> int | None:
        with suppress(ValueError, TypeError):
            if 10_000 <= float(rate) <= most:
                return int(float(rate))
        return None

    stated = Attributes(database, database)
    nominal = stated.get("Baudrate", bus and bus.baudrate)
    data = stated.get("BaudrateCANFD", bus and bus.fd_baudrate)
    return Rates(possible(nominal, 1_000_000), possible(data, 12_000_000))


def unnamed_ecu(can_id: int) -> str:
    return f"ecu_{can_id:03X}"


def payload_table(payloads: list[int], flags: int, length: int) -> Frames:
    table = Frames.zeros(len(payloads), 64 if length > 8 else 8)
    table.flags[:], table.length[:] = flags, length
    for row, payload in zip(table.data, payloads, strict=True):
        row[:] = np.frombuffer(payload.to_bytes(len(row), "little"), np.uint8)
    return table


def guess_sources(message: Message) -> Message:
    """Let signals that are named like counters count, and those named like checksums check."""
    guessed = {}
    for name, signal in message.signals.items():
        if name in message.sources or signal.is_float or signal.width not in range(2, 9):
            continue
        if is_checksum(signal):
            whole_byte = "crc8" if "crc" in name.lower() else "sum"
            guessed[name] = SignalSource(follows=whole_byte if signal.width == 8 else "nibble_sum")
        elif _COUNTER.search(name):
            guessed[name] = SignalSource(follows="counter")
    return replace(message, sources={**guessed, **message.sources})


def is_checksum(signal: Signal) -> bool:
    """Whether it is a byte or half of one, and named like a checksum."""
    aligned = signal.width in (4, 8) and signal.positions[0] % signal.width == 0
    return aligned and bool(_CHECKSUM.search(signal.name))


def choose_bus(database: dbc.Database, name: str | None, notes: list[str]) -> dbc.Bus | None:
    buses = {bus.name: bus for bus in database.buses}
    if name is not None:
        if name not in buses:
            raise SettingError(unknown("bus", name, buses), "database_bus")
        return buses[name]
    sizes = Counter(message.bus_name for message in database.messages)
    largest = max(buses.values(), key=lambda bus: sizes[bus.name], default=None)
    if largest and len(buses) > 1:
        notes.append(
            f"the database has the buses {', '.join(buses)}; {largest.name}, the largest, is used "
            "unless `database_bus` names another"
        )
    return largest


def _ecu(name: str, node: Attributes, segment: Segment) -> Ecu:
    return Ecu(
        name,
        fifo=str(node.get("TransmitQueue", segment.transmit_queue)).lower() == "fifo",
        jitter_ns=float(node.get("TaskJitter", segment.jitter / MICROSECOND)) * MICROSECOND,
        clock_error=float(node.get("ClockError", 0)),
        clock_drift=segment.clock_drift,
        clock_of=node.get("ClockOf"),
    )


def _message(
    entry: dbc.Message, loaded: LoadedDatabase, ecu: Ecu, segment: Segment, notes: list[str]
) -> Message:
    database = loaded.database
    stated, j1939 = Attributes(database, entry), is_j1939(database, entry)
    flags = EXTENDED if entry.is_extended_frame else 0
    length = next(size for size in FD_LENGTHS if size >= entry.length)
    if entry.is_fd or length > 8:
        switches = stated.is_on("CANFD_BRS", loaded.bit_rate_switch)
        flags |= FD | (BIT_RATE_SWITCH if switches else 0)
    if length > 8 and not (entry.is_fd or j1939) and (kind := stated.get("VFrameFormat")):
        notes.append(f"{entry.name} is marked {kind}, but its {entry.length} bytes need CAN FD")
    signals = _signals(entry, length, notes)
    described = [signal for signal in entry.signals if signal.name in signals]
    initial = {
        signal.name: signal.raw_initial
        if signal.raw_initial is not None
        else float(Attributes(database, signal).get("GenSigStartValue", 0))
        for signal in described
    }
    payloads = []
    for page in _pages(entry.signal_tree, signals)[:_MOST_PAGES]:
        payload = 0
        for signal in described:
            own = signals[signal.name]
            if initial[own.name] and any(page.bits & p.mask == p.bits for p in own.pages):
                payload = own.pattern(initial[own.name]).onto(payload)
        payloads.append(page.onto(payload))
    delays = [float(delay) for delay in str(stated.get("SendDelays", 0)).split()]
    on_events = entry.name in loaded.unscheduled or is_event(stated.get("GenMsgSendType", ""))
    cycle_ms = float(stated.get("GenMsgCycleTime", entry.cycle_time or 0))
    # `default_period` asks for every message without a cycle time that can be sent.
    asked_for = segment.default_period and not cycle_ms
    never = (on_events and not asked_for) or (j1939 and length > 8 and not cycle_ms)
    return Message(
        entry.name,
        entry.frame_id,
        ecu,
        payload_table(payloads, flags, length),
        period_ns=0 if never else max(0, cycle_ms * MILLISECOND),
        trigger=Trigger.NEVER if never else Trigger.CLOCK,
        offset_ns=max(0, float(stated.get("GenMsgStartDelayTime", 0)) * MILLISECOND),
        delays_ns=np.array(delays or [0.0]) * MICROSECOND,
        depth=segment.queue_depth,
        signals=signals,
        sources={
            signal.name: _source(text)
            for signal in described
            if (text := Attributes(database, signal).get("SignalSource"))
        },
        j1939=j1939,
    )


def _source(text: str) -> SignalSource:
    """From an attribute such as `rpm noise=8`."""
    follows, *options = text.split()
    return SignalSource.model_validate({"follows": follows, **dict(o.split("=") for o in options)})


def _signals(entry: dbc.Message, length: int, notes: list[str]) -> dict[str, Signal]:
    signals = {}
    for described in entry.signals:
        signal = Signal(
            described.name,
            described.start,
            described.length,
            described.byte_order == "big_endian",
            described.is_signed,
            described.is_float,
            described.scale,
            described.offset,
            described.minimum,
            described.maximum,
            described.unit,
        )
        widths = (32, 64) if signal.is_float else range(1, 65)
        if signal.width in widths and signal.scale and max(signal.positions) < 8 * length:
            signals[signal.name] = signal
        else:
            notes.append(f"{entry.name}.{signal.name} is left out: it cannot be encoded")
    pages: dict[str, list[Pattern]] = {}
    for name, page in _selections(entry.signal_tree, signals, Pattern()):
        pages.setdefault(name, []).append(page)
    return {name: replace(signals[name], pages=tuple(own)) for name, own in pages.items()}


def _selections(
    tree: Sequence[Any], signals: dict[str, Signal], page: Pattern
) -> Iterator[tuple[str, Pattern]]:
    """Each signal of cantools' tree, with the multiplexer values that lead to it."""
    for node in tree:
        branching: dict[str, Any] = node if isinstance(node, dict) else {node: {}}
        for name, branches in branching.items():
            if name not in signals:
                continue
            yield name, page
            for value, branch in branches.items():
                yield from _selections(branch, signals, page | signals[name].pattern(value))


def _pages(tree: Sequence[Any], signals: dict[str, Signal]) -> list[Pattern]:
    """Multiplexer values to send in turn, so that every branch of the tree is sent."""
    pages = [Pattern()]
    for node in tree:
        for name, branches in node.items() if isinstance(node, dict) else []:
            if name not in signals or not branches:
                continue
            own = [
                signals[name].pattern(value) | inner
                for value, branch in branches.items()
                for inner in _pages(branch, signals)
            ]
            turns = range(max(len(pages), len(own)))
            pages = [pages[turn % len(pages)] | own[turn % len(own)] for turn in turns]
    return pages
