"""One car alone on a made-up drive, as a logger would record it. Detectors train on these."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foundation.randomness import stream
from foundation.units import MILLISECOND, SECOND
from sim.attacks import Campaign
from sim.can.attacks.base import CanAttack
from sim.can.car import Car
from sim.can.drivetrain import sensor_values
from sim.can.frames import Frames
from sim.can.network import CanNetwork
from sim.can.outages import Outages

_STEP = 100 * MILLISECOND
_TOP_SPEED = 40.0
_BLACKOUT_NS = (1 * MILLISECOND, 6 * MILLISECOND)


@dataclass(frozen=True)
class Variation:
    """How this car and its logger differ from the model, beyond its own ECU phases."""

    absent: Collection[int] = ()
    """IDs that it does not send."""
    clock_spread: float = 0.0
    """A further standard deviation of each ECU's clock rate, as a fraction."""
    jitter_ns: float = 0.0
    """Added to the most by which each ECU's tasks run late."""
    loss: float = 0.0
    """About the share of time in which the logger misses frames, a few milliseconds at once."""


@dataclass(frozen=True)
class Drive:
    frames: Frames
    """The monitored bus, without error frames."""
    outages: Outages


def record_drive(
    car: Car,
    attacks: Sequence[CanAttack],
    duration_ns: int,
    seed: int,
    variation: Variation | None = None,
) -> Drive:
    """Every attack hits this car, whatever its `target`."""
    variation = variation or Variation()
    campaigns = [
        Campaign(index, a, (0,), a.start, min(duration_ns, a.start + (a.duration or duration_ns)))
        for index, a in enumerate(attacks)
    ]
    network = CanNetwork(car, ["car"], campaigns, seed)
    state = network.engine.state
    absent = [message.can_id in variation.absent for message in car.messages]
    state.sources["absent"][0, : len(absent)] = absent
    state.nodes["clock_drift"] = np.hypot(state.nodes["clock_drift"], 1e6 * variation.clock_spread)
    state.nodes["jitter"] += variation.jitter_ns
    drive = made_up_drive(max(1, round(duration_ns / _STEP)), stream(seed, "drive"))
    traffic, outages = network.advance(duration_ns, np.ones(1, np.bool_), drive[None])
    frames = network.monitored(traffic).frames
    if variation.loss:
        frames = frames[
            _logged(frames.time_ns, duration_ns, variation.loss, stream(seed, "logger"))
        ]
    return Drive(frames, Outages.from_rows(outages))


def made_up_drive(steps: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Sensor values a tenth of a second apart: standing, cruising, turning and braking hard."""
    times = np.arange(steps + 1) * (_STEP / SECOND)
    speed = random.choice(
        [0, random.uniform(0, 15), random.uniform(0, _TOP_SPEED)], p=[0.2, 0.4, 0.4]
    )
    knots = [(-random.uniform(0, 3), speed, 0.0)]
    while knots[-1][0] < times[-1]:
        time, speed, _ = knots[-1]
        lasting = random.uniform(1, 6)
        push = random.choice([0, 2.8, -3.0, -8.0], p=[0.3, 0.36, 0.28, 0.06]) * random.uniform(
            0.2, 1
        )
        speed = min(max(speed + push * lasting, 0), _TOP_SPEED)
        sideways = random.normal(0, 2) if random.random() < 0.3 else 0.0
        knots.append((time + lasting, speed, sideways / max(speed, 6) ** 2))
    at, speeds, curvatures = np.transpose(knots)
    speed = np.interp(times, at, speeds)
    acceleration = np.diff(speed) * (SECOND / _STEP)
    yaw_rate = speed * np.interp(times, at, curvatures)
    distance = np.cumsum(speed) * (_STEP / SECOND)
    return sensor_values(speed[:-1], acceleration, yaw_rate[:-1], distance[:-1])


def _logged(
    times: NDArray[np.int64], duration_ns: int, loss: float, random: np.random.Generator
) -> NDArray[np.bool_]:
    count = random.poisson(loss * duration_ns / np.mean(_BLACKOUT_NS))
    starts = random.uniform(0, duration_ns, count)
    ends = starts + random.uniform(*_BLACKOUT_NS, count)
    return np.searchsorted(np.sort(starts), times) == np.searchsorted(np.sort(ends), times)  # type: ignore[no-any-return]
