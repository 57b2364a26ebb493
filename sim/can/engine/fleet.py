"""The CAN networks of many vehicles of one model, advanced together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream_keys
from foundation.threads import in_threads, most_threads
from foundation.units import SECOND
from sim.can.car import Bus, Car
from sim.can.engine import loop
from sim.can.engine.records import (
    BUS,
    FRAME,
    LATENCY,
    NEVER,
    NODE,
    SOURCE,
    SOURCE_BITS,
    VEHICLE,
    Output,
    Records,
    State,
)
from sim.can.engine.rules import Strike, lay_out_rules
from sim.can.engine.tables import lay_out, table
from sim.can.frames import Frames, Traffic

ATTACKER_DEPTH = 8
_RECOVERY_BITS = 128 * 11
# Below a millisecond or two of work a step, a thread costs more than it saves.
_FRAMES_A_THREAD = 10_000
_FRAME_RATE_A_SHARE = 100_000


@dataclass
class _Share:
    """The vehicles that one thread advances. No result depends on how the fleet is shared."""

    vehicles: range
    state: State
    """The fleet's, with latency counters of its own."""
    buffer: Frames
    campaign: NDArray[np.int16]

    def grow(self, rows: int) -> None:
        """Make room for more frames, and keep those written."""
        more = Frames.zeros(rows - len(self.buffer), self.buffer.data.shape[1])
        self.buffer = Frames.join([self.buffer, more])
        self.campaign = np.pad(self.campaign, (0, len(more)))


class BusEngine:
    def __init__(
        self, car: Car, names: Sequence[str], strikes: Sequence[Strike], seed: int
    ) -> None:
        longest = max([m.length for m in car.messages] + [s.plan.longest for s in strikes])
        self._words = 8 if longest > 8 else 1
        self._model, ecus = lay_out(car, self._words)
        self._plans, rules = lay_out_rules(car, strikes, names, seed, self._words)
        self._vehicles = np.zeros(len(names), VEHICLE)
        self._vehicles["key"] = stream_keys(seed, "can", names)
        self._vehicles["end_rule"] = np.cumsum([len(own) for own in rules])
        self._vehicles["first_rule"][1:] = self._vehicles["end_rule"][:-1]
        self.state = self._fresh_state(car, ecus, rules)
        self._frame_rate = sum(map(car.frame_rate, range(len(car.buses))))
        worth = int(len(names) * self._frame_rate // _FRAME_RATE_A_SHARE)
        count = max(1, min(most_threads(), len(names), worth))
        bounds = [len(names) * share // count for share in range(count + 1)]
        self._shares = [
            _Share(
                range(first, end),
                self.state._replace(latency=self.state.latency.copy()),
                Frames.zeros(0, 8 * self._words),
                np.zeros(0, np.int16),
            )
            for first, end in pairwise(bounds)
        ]
        self.now_ns = 0

    def advance(
        self, end_ns: int, active: NDArray[np.bool_], drive: NDArray[np.float64]
    ) -> Traffic:
        """The frames of every bus up to `end_ns`, error frames too, valid until the next call.

        `drive` is (vehicles, equal parts of the step, quantities).
        """
        frames_a_vehicle = self._frame_rate * (end_ns - self.now_ns) / SECOND
        threads = int(len(active) * frames_a_vehicle // _FRAMES_A_THREAD)
        work = partial(self._advance, end_ns, active, drive, frames_a_vehicle)
        parts = in_threads(work, self._shares, threads)
        self.now_ns = end_ns
        if len(parts) == 1:
            return parts[0]
        counts = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        campaign = np.concatenate([part.campaign for part in parts])
        return Traffic(Frames.join([part.frames for part in parts]), counts.cumsum(), campaign)

    def carried(self) -> NDArray[np.int64]:
        """Rows of vehicle, campaign and the moment that it first showed on that vehicle's buses."""
        counts = self._vehicles["end_rule"] - self._vehicles["first_rule"]
        rules, vehicle = self.state.rules, np.repeat(np.arange(len(counts)), counts)
        rows = np.column_stack([vehicle, rules["campaign"], rules["carried"]])
        shown: NDArray[np.int64] = rows[rules["carried"] != NEVER]
        return shown

    def latency(self) -> Records:
        """By source, in two rows: for vehicles that no attack names, and for the rest."""
        shares = np.stack([share.state.latency for share in self._shares])
        merged: Records = shares[0].copy()
        for name in ("frames", "dropped", "total"):
            merged[name] = shares[name].sum(axis=0)
        merged["worst"] = shares["worst"].max(axis=0)
        return merged

    def _advance(
        self,
        end_ns: int,
        active: NDArray[np.bool_],
        drive: NDArray[np.float64],
        frames_a_vehicle: float,
        share: _Share,
    ) -> Traffic:
        own = share.vehicles
        offsets = np.zeros(own.stop + 1, np.int64)
        expected = int(1.2 * len(own) * frames_a_vehicle) + 64
        if expected > len(share.buffer):
            share.grow(expected)
        done, count = own.start, 0
        while True:
            frames = share.buffer
            words = frames.data.view(np.uint64)
            output = Output(
                frames.time_ns, frames.can_id, frames.flags, frames.length, words, frames.bus,
                frames.label, share.campaign,
            )  # fmt: skip
            done = loop.advance(
                self._model, self._plans, share.state, self._vehicles[: own.stop], active, drive,
                self.now_ns, end_ns, output, offsets, done, count,
            )  # fmt: skip
            if done == own.stop:
                rows = slice(offsets[-1])
                return Traffic(frames[rows], offsets[own.start :], share.campaign[rows])
            count = len(frames)
            share.grow(2 * count)

    def _fresh_state(self, car: Car, ecus: Records, rules: list[Records]) -> State:
        vehicles, attackers = len(rules), max(map(len, rules))
        depths = [message.depth for message in car.messages] + [ATTACKER_DEPTH] * attackers
        sources = np.zeros((vehicles, len(depths)), SOURCE)
        sources["depth"] = depths
        nodes = np.zeros((vehicles, len(ecus) + attackers), NODE)
        nodes[:, : len(ecus)] = ecus
        nodes["fifo"][:, len(ecus) :] = True
        for number, own in enumerate(rules):
            nodes["bus"][number, len(ecus) : len(ecus) + len(own)] = own["bus"]
        # Each source may have one frame more than its depth on the wire, and one is being made.
        slots = sum(depths) + len(depths) + 1
        leaves = 2 ** math.ceil(math.log2(len(depths)))
        resting = self._model.row_words[self._model.messages["first_row"]]
        return State(
            timers=np.full((vehicles, 2 * leaves), NEVER << SOURCE_BITS),
            sources=sources,
            nodes=nodes,
            buses=np.tile(table(BUS, [_bus(bus) for bus in car.buses]), (vehicles, 1)),
            order=np.tile(np.arange(slots), (vehicles, 1)),
            frames=np.zeros((vehicles, slots), FRAME),
            words=np.zeros((vehicles, slots, self._words), np.uint64),
            genuine=np.tile(resting, (vehicles, 1, 1)),
            rules=np.concatenate(rules, dtype=rules[0].dtype),
            latency=np.zeros((2, len(depths)), LATENCY),
        )


def recovery_ns(bus: Bus) -> int:
    """How long a node stays bus-off."""
    return max(bus.bus_off_recovery_ns, math.ceil(_RECOVERY_BITS * 1e9 / bus.bitrate))


def _bus(bus: Bus) -> dict[str, object]:
    return {
        "bit_ns": 1e9 / bus.bitrate,
        "data_bit_ns": 1e9 / bus.data_bitrate,
        "recovery": recovery_ns(bus),
        "error_scale": 1 / math.log1p(-bus.bit_error_rate) if bus.bit_error_rate else 0,
    }
