"""Whether a model is watching the car that it was trained for.

In a twin the car's message table decides, and no attack can touch that. In a log only IDs that
keep a steady period count as a car's, which neither a flood nor fuzzing does.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foundation.units import MILLISECOND, SECOND
from sim.can.car import Car, Trigger
from sim.can.frames import EXTENDED, Frames
from twins.can_ids.encoding import EXTENDED_KEY, Encoding, id_keys
from twins.can_ids.model import load_model
from twins.can_ids.settings import MonitorSettings
from twins.detection.detectors import CAN_DETECTORS

_LEAST_PRESENT = 0.5
_MOST_FOREIGN = 0.005  # One frame in about every fourth window.
_MOST_NAMED = 6

_FRAMES_A_LOOK = 16_000  # About eight seconds of a busy bus.
_FEWEST_GAPS = 12  # With fewer, some of a fuzzer's random IDs would look steady by chance.
_SHORTEST_PERIOD_NS = 4 * MILLISECOND
_WOBBLE = 0.2
_LEAST_STEADY = 0.75
_FLOOD_RATE = 500  # Frames a second.
_FEWEST_FOREIGN = 3


@dataclass(frozen=True)
class CarMatch:
    """A car's periodic messages beside those that a model knows."""

    known: int
    present: int
    foreign: tuple[int, ...]
    """The keys of the periodic IDs that the model does not know."""
    foreign_share: float
    """Of the periodic frames."""

    @property
    def lacking(self) -> bool:
        return self.present < _LEAST_PRESENT * self.known

    @property
    def wrong(self) -> bool:
        return self.lacking or self.foreign_share > _MOST_FOREIGN

    def __str__(self) -> str:
        text = f"{self.present} of the {self.known} IDs that it knows are sent"
        if not self.foreign:
            return text
        return (
            f"{text}, and {self.foreign_share:.1%} of the periodic frames carry IDs that it "
            f"does not know ({_listed(self.foreign)})"
        )


def _listed(keys: tuple[int, ...]) -> str:
    names = [f"0x{key % EXTENDED_KEY:0{8 if key >= EXTENDED_KEY else 3}X}" for key in keys]
    rest = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest


def _compare(encoding: Encoding, periods_ns: Mapping[int, float], seen: set[int]) -> CarMatch:
    """`seen` holds every ID, and `periods_ns` those that are periodic."""
    expected = encoding.known_ids
    if encoding.periods_ns is not None and encoding.periods_ns.any():
        expected = expected[encoding.periods_ns > 0]
    foreign = sorted(periods_ns.keys() - set(encoding.known_ids.tolist()))
    total = sum(1 / period for period in periods_ns.values())
    share = sum(1 / periods_ns[key] for key in foreign) / total if foreign else 0.0
    return CarMatch(len(expected), len(seen & set(expected.tolist())), tuple(foreign), share)


def _messages(car: Car) -> tuple[dict[int, float], set[int]]:
    periods, seen = {}, set()
    for message in car.on(car.monitored):
        key = message.can_id | (EXTENDED_KEY if message.flags & EXTENDED else 0)
        # A played capture's own flood or fuzzing is in the table too, and is no part of the car.
        if message.period_ns and not message.payloads.label.all():
            seen.add(key)
            if message.trigger != Trigger.CHANCE and not message.name.startswith("Obd"):
                periods[key] = message.period_ns
    return periods, seen


def match_car(encoding: Encoding, car: Car) -> CarMatch:
    return _compare(encoding, *_messages(car))


def check_match(settings: MonitorSettings, car: Car) -> list[str]:
    """What the author of a scenario should know about this detector on this car."""
    if settings.detector is None or settings.detector in CAN_DETECTORS:
        return []
    encoding = load_model(str(settings.detector)).encoding
    name, match = (
        f"the CAN detector {Path(str(settings.detector)).name!r}",
        match_car(encoding, car),
    )
    if match.wrong:
        said = f"{name} was trained for another car: {match}"
        if settings.any_car:
            return [f"{said}; expect alarms without end"]
        return [
            f"{said}. It is switched off: train one for this car with `train can`, "
            "or set `detector: rules` (or `any_car: true`)"
        ]
    if strangers := tuple(sorted(_messages(car)[1] - set(encoding.known_ids.tolist()))):
        return [f"{name} does not know {_listed(strangers)}, and may take them for fuzzing"]
    return []


class MatchCheck:
    """Looks at a log some seconds at a time, until it knows whether it is the model's car."""

    def __init__(self, encoding: Encoding) -> None:
        self.wrong: str | None = None
        """How the log differs, once it has shown itself to be another car's."""
        self._encoding = encoding
        self._waiting = Frames.zeros(0)
        self.decided = False

    def read_on(self, frames: Frames) -> None:
        if self.decided:
            return
        self._waiting = Frames.join([self._waiting, frames])
        while len(self._waiting) >= _FRAMES_A_LOOK and not self.decided:
            self._look(self._waiting[:_FRAMES_A_LOOK])
            self._waiting = self._waiting[_FRAMES_A_LOOK:]

    def finish(self) -> None:
        if not self.decided:
            self._look(self._waiting)

    def _look(self, frames: Frames) -> None:
        if (match := match_log(self._encoding, frames)) is not None:
            self.decided = True
            self.wrong = str(match) if match.wrong else None


def match_log(encoding: Encoding, frames: Frames) -> CarMatch | None:
    """The match of some seconds of one bus, or None where an attack could be what it shows."""
    keys = id_keys(frames.can_id, frames.flags)
    periods, steady_frames = _steady_periods(keys, frames.time_ns)
    match = _compare(encoding, periods, set(np.unique(keys).tolist()))
    if not match.wrong:
        return match
    strange = np.array([periods[key] for key in match.foreign])
    # A fuzzer that sweeps a range of IDs gives them all one period; a car's messages have several.
    one_sender = len(strange) < _FEWEST_FOREIGN or strange.max() < (1 + _WOBBLE) * strange.min()
    if not one_sender:
        return match
    # A flood starves the car's own IDs, so their absence counts only on a calm bus.
    calm = steady_frames >= _LEAST_STEADY * len(frames) and (SECOND / strange).sum() < _FLOOD_RATE
    return match if match.lacking and calm else None


def _steady_periods(
    keys: NDArray[np.uint32], time_ns: NDArray[np.int64]
) -> tuple[dict[int, float], int]:
    """The period of each ID that keeps one, and how many frames those IDs have."""
    order = np.argsort(keys, kind="stable")
    found, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    periods, frames = {}, 0
    for place in np.flatnonzero(counts > _FEWEST_GAPS):
        gaps = np.diff(time_ns[order[starts[place] : starts[place] + counts[place]]])
        period = float(np.median(gaps))
        kept = np.mean(np.abs(gaps - period) <= _WOBBLE * period)
        if period >= _SHORTEST_PERIOD_NS and kept >= _LEAST_STEADY:
            periods[int(found[place])] = period
            frames += int(counts[place])
    return periods, frames
