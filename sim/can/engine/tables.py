"""A car model laid out as the engine's tables."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from foundation.randomness import stream_key
from sim.can.car import Car, Ecu, Message
from sim.can.engine.records import FIELD, MESSAGE, NODE, ROW, Model, Records, Words
from sim.can.frames import Frames
from sim.can.settings import SignalSource
from sim.can.signals import Pattern, Signal
from sim.can.sources import CHECKSUMS, QUANTITIES, SOURCES, unit_factor

_WORD = 2**64 - 1


def table(kind: np.dtype[np.void], rows: Sequence[dict[str, object]]) -> Records:
    """Records from dictionaries. What one leaves out is zero."""
    names = kind.names or ()
    return np.array([tuple(row.get(name, 0) for name in names) for row in rows], kind)


def as_words(payload: int, words: int) -> Words:
    return np.frombuffer(payload.to_bytes(64, "little"), np.uint64)[:words]


def place(signal: Signal, page: Pattern) -> dict[str, object]:
    """The part of a field that says where the signal lies, and how it is encoded."""
    positions, mask = signal.positions, signal.pattern(0).mask
    word, spill_word = positions[0] // 64, positions[-1] // 64
    page_word = max(0, page.mask.bit_length() - 1) // 64
    low, high = signal.raw_range
    return {
        "word": word,
        "mask": mask >> 64 * word & _WORD,
        "spill_word": spill_word,
        "spill_mask": mask >> 64 * spill_word & _WORD if spill_word != word else 0,
        "shift": positions[0] % 64 ^ (56 if signal.big_endian else 0),
        "page_word": page_word,
        "page_mask": page.mask >> 64 * page_word,
        "page_bits": page.bits >> 64 * page_word,
        "width": signal.width,
        "big_endian": signal.big_endian,
        "signed": signal.signed,
        "is_float": signal.is_float,
        "low": low,
        "high": high,
    }


@lru_cache(maxsize=8)
def lay_out(car: Car, words: int) -> tuple[Model, Records]:
    """The car's tables for payloads of so many words, and its ECUs as nodes."""
    ecus = list(dict.fromkeys((message.bus, message.ecu) for message in car.messages))
    node_of = {ecu: number for number, ecu in enumerate(ecus)}
    messages: list[dict[str, object]] = []
    fields: list[dict[str, object]] = []
    delays = rows = 0
    for message in car.messages:
        values, checksums = _fields(message, checksums=False), _fields(message, checksums=True)
        messages.append(
            {
                "can_id": message.can_id,
                "node": node_of[message.bus, message.ecu],
                "key": stream_key(0, "can message", message.can_id),
                "trigger": message.trigger,
                "period": message.period_ns,
                "offset": message.offset_ns,
                "latest": message.delays_ns.max(),
                "first_delay": delays,
                "delays": len(message.delays_ns),
                "first_row": rows,
                "rows": len(message.payloads),
                "first_field": len(fields),
                "first_checksum": len(fields) + len(values),
                "end_field": len(fields) + len(values) + len(checksums),
            }
        )
        fields += values + checksums
        delays += len(message.delays_ns)
        rows += len(message.payloads)
    payloads = Frames.join([Frames.zeros(0, 8 * words), *(m.payloads for m in car.messages)])
    headers = np.zeros(rows, ROW)
    headers["flags"], headers["length"] = payloads.flags, payloads.length
    headers["label"] = payloads.label
    routes = [
        (message.forwarded_from << 32 | message.can_id, number)
        for number, message in enumerate(car.messages)
        if message.forwarded_from is not None
    ]
    model = Model(
        table(MESSAGE, messages),
        np.concatenate([message.delays_ns for message in car.messages]).astype(np.float64),
        headers,
        payloads.data[:, : 8 * words].copy().view(np.uint64),
        table(FIELD, fields),
        np.array(routes, np.int64).reshape(-1, 2),
    )
    return model, _nodes(ecus)


def _nodes(ecus: list[tuple[int, Ecu]]) -> Records:
    numbers = {(bus, ecu.name): number for number, (bus, ecu) in enumerate(ecus)}
    nodes: list[dict[str, object]] = []
    for number, (bus, ecu) in enumerate(ecus):
        clock = numbers.get((bus, ecu.clock_of or ecu.name), number)
        master = ecus[clock][1]
        nodes.append(
            {
                "bus": bus,
                "fifo": ecu.fifo,
                "jitter": ecu.jitter_ns,
                "clock": clock,
                "clock_error": master.clock_error,
                "clock_drift": master.clock_drift,
                "phase": -1 if master.phase_ns is None else master.phase_ns,
            }
        )
    return table(NODE, nodes)


def _fields(message: Message, checksums: bool) -> list[dict[str, object]]:
    return [
        place(message.signals[name], page) | _content(message.signals[name], source)
        for name, source in message.sources.items()
        if (source.follows in CHECKSUMS) == checksums
        for page in message.signals[name].pages
    ]


def _content(signal: Signal, source: SignalSource) -> dict[str, object]:
    content: dict[str, object] = {"source": SOURCES.index(source.follows)}
    if source.follows in CHECKSUMS:
        largest = 2**signal.width - 1
        return content | {"gain": source.scale, "bias": source.offset, "low": 0, "high": largest}
    if source.follows not in QUANTITIES:
        low, high = signal.declared_raw_range
        return content | {"low": max(low, 0), "high": min(high, max(low, 0) + 2**32 - 1)}
    low, high = signal.quantity_raw_range
    factor, _ = unit_factor(source.follows, signal.unit)
    return content | {
        "gain": factor * source.scale / signal.scale,
        "bias": (source.offset - signal.offset) / signal.scale,
        "noise": source.noise / abs(signal.scale),
        "low": low,
        "high": high,
    }
