"""The compiled bus beside a plain SimPy one: python -m benchmarks.can_bus.

Ours is the whole CAN layer of a run, with payloads, jitter, attacks and recording. The peer does
the least that a per-frame bus can: fixed frames of known length, on exact clocks, from a heap.
"""

import heapq
import statistics
import tempfile
import time
from pathlib import Path

import simpy

from foundation.units import MILLISECOND, SECOND
from sim.attacks import Campaign
from sim.can.attacks import Dos, Fuzzy
from sim.can.build import build_car
from sim.can.buses import Buses
from sim.can.car import Car
from sim.can.settings import BusSettings
from sim.fleet import Motion
from sim.recorder import Recorder
from tests.sim.can.oracle import frames_of, wire_bits

VEHICLES = 1_000
TICK = 100 * MILLISECOND
DURATION = 10 * SECOND
TARGET = 60
REPEATS = 5


def ours(car: Car) -> tuple[float, float]:
    """Frames a second, and simulated seconds a second, with 1% of vehicles under each attack."""
    names = [f"car/{number}" for number in range(VEHICLES)]
    campaigns = [
        Campaign(0, Dos(target="car"), tuple(range(10)), 2 * SECOND, 4 * SECOND),
        Campaign(1, Fuzzy(target="car"), tuple(range(10, 20)), 6 * SECOND, 8 * SECOND),
    ]
    motion = Motion.at_rest(VEHICLES)
    motion.acceleration[:] = 1.5
    with tempfile.TemporaryDirectory() as folder, Recorder(Path(folder)) as recorder:
        buses = Buses(car, range(VEHICLES), names, campaigns, 0, recorder)
        buses.advance(TICK, motion)  # Compiles.
        frames, began = 0, time.process_time()
        for end_ns in range(2 * TICK, DURATION + 1, TICK):
            motion.speed[:] = 1.5 * end_ns / SECOND
            frames += len(buses.advance(end_ns, motion).frames)
        spent = time.process_time() - began
    return frames / spent, (DURATION - TICK) / SECOND / spent


def plain_bus(car: Car, duration_ns: int) -> list[tuple[int, int]]:
    """When each frame ended, and its ID."""
    env, waiting, log = simpy.Environment(), [], []
    woken = env.event()

    def sender(message):
        _, frame = next(frames_of(message))
        bits, _ = wire_bits(frame.can_id, frame.flags, frame.data)
        entry = frame.can_id, bits * SECOND // car.buses[0].bitrate
        period_ns = round(message.period_ns)
        yield env.timeout(round(message.offset_ns))
        while True:
            heapq.heappush(waiting, entry)
            if not woken.triggered:
                woken.succeed()
            yield env.timeout(period_ns)

    def bus():
        nonlocal woken
        while True:
            if not waiting:
                yield (woken := env.event())
            can_id, length_ns = heapq.heappop(waiting)
            yield env.timeout(length_ns)
            log.append((env.now, can_id))

    for message in car.messages:
        env.process(sender(message))
    env.process(bus())
    env.run(duration_ns)
    return log


def peer(car: Car) -> float:
    began = time.process_time()
    return len(plain_bus(car, 10 * DURATION)) / (time.process_time() - began)


def main() -> None:
    car = build_car(BusSettings())
    trials = [(*ours(car), peer(car)) for _ in range(REPEATS)]
    rate, pace, slow = map(statistics.median, zip(*trials, strict=True))
    print(f"ours, {VEHICLES:,} sedans  {rate:>12,.0f} frames/s  {pace:.1f}x real time")
    print(f"SimPy with a heap   {slow:>12,.0f} frames/s")
    print(f"ours is {rate / slow:.0f}x (target: {TARGET}x)")


if __name__ == "__main__":
    main()
