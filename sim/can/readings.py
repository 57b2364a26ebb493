"""A signal's values as receivers on the bus read them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim.can.car import Message
from sim.can.engine.payloads import read_all
from sim.can.engine.records import FIELD
from sim.can.engine.tables import place, table
from sim.can.frames import ERROR_FRAME, EXTENDED, NO_CAMPAIGN, REMOTE, Traffic
from sim.can.signals import Signal


@dataclass(frozen=True)
class Readings:
    """In the order of vehicle and then time."""

    vehicle: NDArray[np.int64]
    time_ns: NDArray[np.int64]
    value: NDArray[np.float64]
    forged: NDArray[np.bool_]
    campaign: NDArray[np.int16]
    """The attack that forged it, or `NO_CAMPAIGN`."""


class SignalReader:
    def __init__(self, message: Message, signal: Signal) -> None:
        self.message, self.signal = message, signal
        self._fields = table(FIELD, [place(signal, page) for page in signal.pages])
        self._least_length = max(signal.positions) // 8 + 1

    def decode(self, words: NDArray[np.uint64]) -> NDArray[np.float64]:
        """The value in each payload, or NaN where a multiplexer selects other signals."""
        raw = np.empty(len(words))
        read_all(self._fields, np.ascontiguousarray(words), raw)
        return raw * self.signal.scale + self.signal.offset

    def read(self, traffic: Traffic) -> Readings:
        """From every frame with the message's ID, whoever sent it."""
        frames = traffic.frames
        rows = np.flatnonzero(frames.can_id == self.message.can_id)
        kind = frames.flags[rows] & (EXTENDED | REMOTE | ERROR_FRAME)
        rows = rows[
            (kind == self.message.flags & EXTENDED)
            & (frames.bus[rows] == self.message.bus)
            & (frames.length[rows] >= self._least_length)
        ]
        values = self.decode(frames.data[rows].view(np.uint64))
        rows, values = rows[np.isfinite(values)], values[np.isfinite(values)]
        vehicle = np.searchsorted(traffic.offsets, rows, "right") - 1
        forged = frames.label[rows] != 0
        return Readings(vehicle, frames.time_ns[rows], values, forged, traffic.campaign[rows])


class Watch:
    """Answers what each vehicle had last read, at any moment of the latest step."""

    def __init__(self, reader: SignalReader, vehicles: int) -> None:
        self.reader = reader
        self._everyone = np.arange(vehicles)
        self._known = Readings(
            self._everyone,
            np.full(vehicles, -1),
            np.full(vehicles, np.nan),
            np.zeros(vehicles, np.bool_),
            np.full(vehicles, NO_CAMPAIGN, np.int16),
        )
        self._start_ns, self._stride = 0, 2

    def update(self, traffic: Traffic, start_ns: int, end_ns: int) -> None:
        old, new = self.at(self._everyone, self._start_ns + self._stride), self.reader.read(traffic)
        firsts = np.searchsorted(new.vehicle, self._everyone)
        self._known = Readings(
            *(np.insert(column, firsts, getattr(old, name)) for name, column in vars(new).items())
        )
        self._start_ns, self._stride = start_ns, end_ns - start_ns + 2

    def at(self, vehicle: NDArray[np.int64], time_ns: NDArray[np.int64] | int) -> Readings:
        """The value is NaN where nothing has been read yet."""
        known = self._known
        keys = self._key(known.vehicle, known.time_ns)
        rows = np.searchsorted(keys, self._key(vehicle, time_ns), "right") - 1
        return Readings(*(column[rows] for column in vars(known).values()))

    def _key(
        self, vehicle: NDArray[np.int64], time_ns: NDArray[np.int64] | int
    ) -> NDArray[np.int64]:
        into_step = np.clip(time_ns - self._start_ns + 1, 0, self._stride - 1)
        return np.asarray(vehicle * self._stride + into_step)
