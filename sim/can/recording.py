"""What a group's buses leave in the run folder."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foundation.units import SECOND
from sim.can.analysis import worst_cases
from sim.can.engine.rules import Strike
from sim.can.frames import Traffic
from sim.can.network import CanNetwork
from sim.can.outages import Outages
from sim.can.readings import SignalReader, Watch
from sim.recorder import Recorder

MARGIN = SECOND
LONGEST_KEPT = 60 * SECOND
MOST_VEHICLES_KEPT = 32
_LOAD_EVERY = SECOND

Numbers = NDArray[np.int64]


class FrameLog:
    """Keeps frames: all, or those around the first minute of an attack on its first vehicles."""

    def __init__(self, network: CanNetwork, vehicles: Numbers, recorder: Recorder) -> None:
        self._vehicles, self._keep = vehicles, network.car.keep_frames
        spans = [
            (vehicle, strike.start_ns - MARGIN, _kept_until(strike))
            for strike in network.strikes
            for vehicle in strike.vehicles[:MOST_VEHICLES_KEPT]
        ]
        self._spans = np.array(spans, np.int64).reshape(-1, 3).T
        self._table = recorder.table(
            "can_frames", time_ns=np.int64, vehicle=np.int32, bus=np.uint8, can_id=np.uint32,
            flags=np.uint8, length=np.uint8, data=pa.binary(), label=np.uint8,
        )  # fmt: skip

    def record(self, traffic: Traffic, start_ns: int, end_ns: int) -> None:
        kept = np.full(len(self._vehicles), self._keep == "all")
        if self._keep == "attacks":
            vehicle, first, last = self._spans
            kept[vehicle[(first < end_ns) & (start_ns < last)]] = True
        if not kept.any():
            return
        counts = np.diff(traffic.offsets)
        frames = traffic.frames[np.flatnonzero(np.repeat(kept, counts))]
        payloads = frames.data[np.arange(frames.data.shape[1]) < frames.length[:, None]]
        ends = np.cumulative_sum(frames.length, dtype=np.int32, include_initial=True)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(payloads)]
        self._table.append(
            time_ns=frames.time_ns,
            vehicle=np.repeat(self._vehicles[kept], counts[kept]),
            bus=frames.bus,
            can_id=frames.can_id,
            flags=frames.flags,
            length=frames.length,
            data=pa.Array.from_buffers(pa.binary(), len(frames), buffers),
            label=frames.label,
        )


class LoadLog:
    """Each bus's load, about once a second, over the time that its vehicle was on the road."""

    def __init__(self, network: CanNetwork, vehicles: Numbers, recorder: Recorder) -> None:
        self._vehicles, self._buses = vehicles, network.engine.state.buses
        self._names = [bus.name for bus in network.car.buses]
        self._before = self._buses.copy()
        self._running_ns, self._ever_running_ns = np.zeros(len(vehicles), np.int64), 0
        self._peak = np.zeros(len(self._names))
        self._table = recorder.table(
            "can_load", time_ns=np.int64, vehicle=np.int32, bus=np.uint8, load=np.float32,
            frames=np.int32,
        )  # fmt: skip

    def record(self, active: NDArray[np.bool_], start_ns: int, end_ns: int) -> None:
        self._running_ns += active * (end_ns - start_ns)
        if end_ns // _LOAD_EVERY > start_ns // _LOAD_EVERY:
            self.flush(end_ns)

    def flush(self, end_ns: int) -> None:
        running = np.flatnonzero(self._running_ns)
        now, before = self._buses[running], self._before[running]
        # A frame counts whole in the span in which it starts.
        load = np.minimum((now["busy_ns"] - before["busy_ns"]) / self._running_ns[running, None], 1)
        self._table.append(
            time_ns=end_ns,
            vehicle=np.repeat(self._vehicles[running], len(self._names)),
            bus=np.tile(np.arange(len(self._names)), len(running)),
            load=load.ravel(),
            frames=(now["frames"] - before["frames"]).ravel(),
        )
        self._peak = np.maximum(self._peak, load.max(axis=0, initial=0))
        self._ever_running_ns += int(self._running_ns.sum())
        self._before, self._running_ns[:] = self._buses.copy(), 0

    def summary(self) -> dict[str, Any]:
        mean = np.minimum(self._buses["busy_ns"].sum(axis=0) / max(self._ever_running_ns, 1), 1)
        return {
            key: dict(zip(self._names, loads.round(4).tolist(), strict=True))
            for key, loads in (("load", mean), ("peak_load", self._peak))
        }


class SignalLog:
    """A forged signal at the end of each tick: what its ECU meant, and what receivers last read."""

    def __init__(self, network: CanNetwork, vehicles: Numbers, recorder: Recorder) -> None:
        self._vehicles, self._genuine = vehicles, network.engine.state.genuine
        self._messages = network.car.messages
        self._watches = [
            (strike, Watch(SignalReader(strike.plan.base, strike.plan.signal), len(vehicles)))
            for strike in network.strikes
            if strike.plan.base and strike.plan.signal
        ]
        self._table = recorder.table(
            "can_signals",
            time_ns=np.int64,
            vehicle=np.int32,
            campaign=np.int32,
            signal=pa.string(),
            true_value=np.float64,
            bus_value=np.float64,
            forged=np.bool_,
        )

    def record(self, traffic: Traffic, start_ns: int, end_ns: int) -> None:
        for strike, watch in self._watches:
            if end_ns <= strike.start_ns - 5 * MARGIN or start_ns >= strike.end_ns + 5 * MARGIN:
                continue
            watch.update(traffic, start_ns, end_ns)
            victims, reader = np.array(strike.vehicles[:MOST_VEHICLES_KEPT]), watch.reader
            read, true = watch.at(victims, end_ns), np.full(len(victims), np.nan)
            if reader.message in self._messages:
                true = reader.decode(self._genuine[victims, self._messages.index(reader.message)])
            self._table.append(
                time_ns=end_ns,
                vehicle=self._vehicles[victims],
                campaign=strike.campaign,
                signal=f"{reader.message.name}.{reader.signal.name}",
                true_value=true,
                bus_value=read.value,
                forged=read.forged,
            )


def record_outages(outages: Outages, recorder: Recorder) -> None:
    columns = {"vehicle": np.int32, "start_ns": np.int64, "end_ns": np.int64, "label": np.uint8}
    recorder.table("can_outages", **columns, campaign=np.int32).append(**vars(outages))


def record_latencies(network: CanNetwork, first_vehicle: int, recorder: Recorder) -> None:
    """A row for each message, over the vehicles that no attack names, and one over the rest."""
    table = recorder.table(
        "can_messages", vehicle=np.int32, bus=np.uint8, can_id=np.uint32, message=pa.string(),
        ecu=pa.string(), period_ns=np.float64, attacked=np.bool_, frames=np.int64, dropped=np.int64,
        mean_latency_ns=np.float64, max_latency_ns=np.int64, bound_ns=np.int64,
    )  # fmt: skip
    messages, bounds = network.car.messages, worst_cases(network.car)
    for attacked, every_source in enumerate(network.engine.latency()):
        latency = every_source[: len(messages)]
        if not latency["frames"].any() and not latency["dropped"].any():
            continue
        table.append(
            vehicle=first_vehicle,
            bus=[message.bus for message in messages],
            can_id=[message.can_id for message in messages],
            message=[message.name for message in messages],
            ecu=[message.ecu.name for message in messages],
            period_ns=[float(message.period_ns) for message in messages],
            attacked=bool(attacked),
            frames=latency["frames"],
            dropped=latency["dropped"],
            mean_latency_ns=latency["total"] / np.maximum(latency["frames"], 1),
            max_latency_ns=latency["worst"],
            bound_ns=_whole([bounds.get(message, math.inf) for message in messages]),
        )


def _kept_until(strike: Strike) -> int:
    return min(strike.end_ns, strike.start_ns + LONGEST_KEPT) + MARGIN


def _whole(bounds: Sequence[float]) -> list[int | None]:
    return [math.ceil(bound) if bound < math.inf else None for bound in bounds]
