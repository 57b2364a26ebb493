"""Every twin's view of the beacons that it hears: tracks, windows, verdicts and alarms."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import LABELS, NORMAL
from twins.beacon_ids.detectors import judge, load_detector, spec_of
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.position_error import PositionError
from twins.beacon_ids.replay_detection import ReplayDetection
from twins.beacon_ids.settings import WatchSettings, WindowSpec
from twins.beacon_ids.tracks import Heard, Tracks
from twins.beacon_ids.windows import NO_MESSAGE, RoadDistance, Rows, cut_windows, keep_claims
from twins.detection.alarms import BEACON_ALARM, NO_BEACON_ALARMS, Records, joined, records
from twins.detection.detectors import BeaconDetector
from twins.detection.observations import AirObservation
from twins.detection.versions import Versions

_NO_VERDICT = -1
_LEAST_RECOGNISED = 0.95


class Sampled(NamedTuple):
    """Windows to learn from, at most one for each receiver and pseudonym."""

    heard: Heard
    x: Values
    """One for each of `heard.chains`."""
    times_ns: Rows | None
    """Under privacy, when each message of those windows was sent."""


class AirVerdicts(NamedTuple):
    """What one tick's beacons led to."""

    judged: list[tuple[NDArray[np.int32], NDArray[np.int8]]]
    """Pairs of arrays: the message of each judged reception, and its index of `LABELS`."""
    sampled: list[Sampled]
    alarms: Records


class BeaconWatch:
    def __init__(
        self, settings: WatchSettings, vehicles: int, distance_from_road: RoadDistance
    ) -> None:
        self.start = load_detector(settings.detector) if settings.detector else None
        """The detector that every twin begins with."""
        self.judged_by, self.macs_by = np.zeros((2, vehicles), np.int64)
        """For each twin, the windows that it has judged, and the multiply-accumulates in them."""
        self._flagging, self._error = settings.flagging, PositionError.of(settings.sensors)
        self._map = distance_from_road if settings.use_map else None
        self._detectors = Versions(vehicles, self.start)
        self._trusted = np.ones(vehicles, np.bool_)
        self._names = np.array(LABELS, object)
        self.sample(None)

    def sample(self, spec: WindowSpec | None, private: bool = False) -> None:
        """Before the first tick, ask for these windows of all that is heard, to learn from.

        One message can tip a revocation, so `private` samples include disbelieved senders.
        """
        self._sampled, self._private = spec, private
        specs = [each for each in (spec, spec_of(self.start) if self.start else None) if each]
        kinds = [FEATURES[each.features] for each in specs]
        fewest_messages = max((kind.fewest_messages for kind in kinds), default=0)
        lags = max((each.lags for each in specs), default=0)
        self._tracks = Tracks(lags, fewest_messages, self._error) if specs else None
        self._replays = ReplayDetection() if any(kind.reads_replays for kind in kinds) else None
        self._distance = self._map if any(kind.reads_map for kind in kinds) else None

    def install(
        self, vehicles: Sequence[int], model: BeaconDetector, normal_of: Callable[[int], Values]
    ) -> None:
        """A twin raises alarms with it only if it passes the twin's own normal samples."""
        for vehicle in self._detectors.install(vehicles, model):
            on_probation = self._flagging.probation > 0
            self._trusted[vehicle] = not on_probation or self._passes(model, normal_of(vehicle))

    def observe(self, air: AirObservation) -> AirVerdicts:
        message, receiver, disbelieved = air.message, air.receiver, air.disbelieved
        if disbelieved is not None and not self._private:
            message, receiver, disbelieved = message[~disbelieved], receiver[~disbelieved], None
        if (tracks := self._tracks) is None or not len(message):
            return AirVerdicts([], [], NO_BEACON_ALARMS)
        claims = keep_claims(air.time_ns, air.claim, self._distance)
        self._error.add_flicker(claims)
        rows = message.astype(np.int64)
        if self._replays:
            claims, rows = self._replays.as_heard(claims, rows, receiver)
        rows += tracks.store(claims)

        judged, sampled, alarms = [], [], []
        for wave in _waves(air.pseudonym, message):
            own = message[wave]
            heard = tracks.follow(own, receiver[wave], air.pseudonym[own], rows[wave])
            if not len(heard.message):
                continue
            cut = partial(cut_windows, tracks.claims, heard.chains, self._error)
            windows = cache(partial(cut, heard.astray))
            if spec := self._sampled:
                # A sample may depend on its own messages alone, and not on its track's past.
                astray = self._error.looks_astray(tracks.claims["off_road"][heard.chains[:, -1]])
                x = windows(spec) if np.array_equal(astray, heard.astray) else cut(astray, spec)
                times_ns = _times(tracks, heard, spec) if self._private else None
                sampled.append(Sampled(heard, x, times_ns))
            if disbelieved is not None:
                heard = heard.only(~disbelieved[wave][heard.reception])
            if self._detectors.in_use and len(heard.message):
                verdict, strike = self._classify(heard, windows)
                answered = verdict != _NO_VERDICT
                judged.append((heard.message[answered], verdict[answered]))
                strikes = tracks.strike(heard.track, strike)
                alarms.append(
                    self._alarms(air, heard.only(strike), verdict[strike], strikes[strike])
                )
        return AirVerdicts(judged, sampled, joined(NO_BEACON_ALARMS, alarms))

    def _alarms(
        self,
        air: AirObservation,
        heard: Heard,
        verdict: NDArray[np.int8],
        strikes: NDArray[np.uint64],
    ) -> Records:
        if not len(verdict):
            return NO_BEACON_ALARMS
        time_ns, pseudonym = air.time_ns[heard.message], air.pseudonym[heard.message]
        named = self._names[verdict]
        return records(
            BEACON_ALARM, time_ns, heard.receiver, named, pseudonym, strikes, heard.track
        )

    def _classify(
        self, heard: Heard, windows: Callable[[WindowSpec], Values]
    ) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        """Each reception's verdict, and whether it is an alarm."""
        verdict = np.full(len(heard.chain), _NO_VERDICT, np.int8)
        strike = np.zeros(len(heard.chain), np.bool_)
        for detector, rows in self._detectors.batches(heard.receiver):
            wanted = np.zeros(len(heard.chains), np.bool_)
            wanted[heard.chain[rows]] = True
            named, struck = self._judge(detector, windows(spec_of(detector))[wanted])
            answer = wanted.cumsum()[heard.chain[rows]] - 1
            verdict[rows], strike[rows] = named[answer], struck[answer]
            judged = np.bincount(heard.receiver[rows], minlength=len(self.judged_by))
            self.judged_by += judged
            self.macs_by += judged * detector.macs
        return verdict, strike & self._trusted[heard.receiver]

    def _judge(
        self, detector: BeaconDetector, x: Values
    ) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        verdict, suspicion = judge(detector, x)
        return verdict, (verdict != NORMAL) & (suspicion >= self._flagging.confidence)

    def _passes(self, model: BeaconDetector, normal: Values) -> bool:
        """Whether the model knows a twin's normal samples, taken evenly over time, as normal."""
        needed = self._flagging.probation
        if len(normal) < needed:
            return False
        verdict, struck = self._judge(model, normal[np.arange(needed) * len(normal) // needed])
        # An ignorant model is unsure of most messages, yet can be sure and wrong on rare ones.
        return not struck.any() and bool(np.mean(verdict == NORMAL) >= _LEAST_RECOGNISED)


def _times(tracks: Tracks, heard: Heard, spec: WindowSpec) -> Rows:
    chains = heard.chains[:, -spec.lags - 1 :]
    times_ns: Rows = tracks.claims["time_ns"][
        np.where(chains == NO_MESSAGE, chains[:, -1:], chains)
    ]
    return times_ns


def _waves(pseudonym: NDArray[np.int64], message: NDArray[np.int32]) -> list[NDArray[np.bool_]]:
    """Split a tick's receptions so that each part has one message of a pseudonym at most."""
    order = pseudonym.argsort(kind="stable")
    names = pseudonym[order]
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(order)) - names.searchsorted(names)
    wave = earlier[message]
    return [wave == number for number in range(wave.max() + 1)]
