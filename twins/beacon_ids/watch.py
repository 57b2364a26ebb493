"""Every twin's view of the beacons that it hears: tracks, samples, verdicts and reports."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.beacons.messages import NORMAL, Report
from sim.beacons.truth import Beacons, Senders
from sim.radio.radio import Receptions
from sim.results.recorder import Recorder
from twins.beacon_ids.detectors import BeaconDetector, is_right, judge, load_detector, spec_of
from twins.beacon_ids.features.history import Values
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.federated.collector import Collector
from twins.beacon_ids.federated.samples import LabelSource, ground_truth
from twins.beacon_ids.flags import Flags
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.position_error import PositionError
from twins.beacon_ids.replay_detection import Echoes
from twins.beacon_ids.settings import WatchSettings, WindowSpec
from twins.beacon_ids.tracks import Heard, Tracks
from twins.beacon_ids.windows import RoadDistance, Rows, cut_windows, keep_claims

_NO_DETECTOR = -1
_LEAST_RECOGNISED = 0.95


class BeaconWatch:
    """Twins collect samples only if the fleet is to `learn`.

    A starting model is what learning goes on from, so its windows and classes then win.
    """

    def __init__(
        self,
        settings: WatchSettings,
        senders: Senders,
        distance_from_road: RoadDistance,
        seed: int,
        recorder: Recorder,
        learn: WindowSpec | None = None,
        label_source: LabelSource = ground_truth,
        label_delay_ns: int = 0,
    ) -> None:
        vehicles = len(senders.names)
        start = load_detector(settings.detector) if settings.detector else None
        self.start_model = start if isinstance(start, BeaconModel) else None
        spec = spec_of(self.start_model) if learn and self.start_model else learn
        self.collector = Collector(
            settings, senders, seed, spec, self.start_model, label_source, label_delay_ns
        )

        self._flagging = settings.flagging
        self._flags = Flags(settings.flagging, senders, recorder)
        self._detectors = {0: start} if start else {}
        self._version = np.full(vehicles, 0 if start else _NO_DETECTOR)
        self._trusted = np.ones(vehicles, np.bool_)
        self._right, self._private = 0, False
        self.judged_by, self.macs_by = np.zeros((2, vehicles), np.int64)
        """For each twin, the windows that it has judged, and the multiply-accumulates in them."""

        specs = [each for each in (spec, spec_of(start) if start else None) if each]
        kinds = [FEATURES[each.features] for each in specs]
        fewest_messages = max((kind.fewest_messages for kind in kinds), default=0)
        lags = max((each.lags for each in specs), default=0)
        self._error = PositionError.of(settings.sensors)
        self._tracks = Tracks(lags, fewest_messages, self._error) if specs else None
        self._echoes = Echoes() if any(kind.reads_echoes for kind in kinds) else None
        reads_map = settings.use_map and any(kind.reads_map for kind in kinds)
        self._distance = distance_from_road if reads_map else None

    def keep_private(self) -> None:
        """Call before the first tick. Samples then depend on no verdict, flag or revocation."""
        assert self._tracks is not None
        self._private = True
        self.collector.keep_private(self._tracks)

    def observe(
        self, sent: Beacons, receptions: Receptions, believed: Receptions | None = None
    ) -> list[Report]:
        """Take in one tick, and return the reports that twins make in it.

        Only `believed` receptions are judged. One message can tip a revocation, so under privacy
        twins go on learning from the others too.
        """
        if believed is not None and not self._private:
            receptions, believed = believed, None
        if self._tracks is None or not len(receptions.message):
            return []
        claims = keep_claims(sent.time_ns, sent.claim, self._distance)
        self._error.add_flicker(claims)
        rows = receptions.message.astype(np.int64)
        if self._echoes:
            claims, rows = self._echoes.as_heard(claims, receptions)
        rows += self._tracks.store(claims)
        reports = []
        for wave in _waves(sent, receptions):
            part = Receptions(receptions.message[wave], receptions.receiver[wave])
            heard = self._tracks.follow(part, sent.pseudonym[part.message], rows[wave])
            if not len(heard.message):
                continue
            cut = partial(cut_windows, self._tracks.claims, heard.chains, self._error)
            windows = cache(partial(cut, heard.astray))
            if spec := self.collector.spec:
                newest = self._tracks.claims["off_road"][heard.chains[:, -1]]
                astray = self._error.looks_astray(newest)
                x = windows(spec) if np.array_equal(astray, heard.astray) else cut(astray, spec)
                self.collector.collect(sent, heard, x)
            if believed is not None and len(believed.message) < len(receptions.message):
                heard = _among(heard, believed)
            if self._detectors and len(heard.message):
                verdict, strike = self._classify(heard, windows)
                right = is_right(verdict, sent.label[heard.message]) & (verdict != _NO_DETECTOR)
                self._right += int(right.sum())
                reports += self._flags.weigh(sent, heard, self._tracks, verdict, strike)
        return reports

    def install(self, vehicles: Sequence[int] | Rows, model: BeaconDetector) -> None:
        """Twins that are given the same object are classified in one batch."""
        known = (version for version, held in self._detectors.items() if held is model)
        version = next(known, max(self._detectors, default=_NO_DETECTOR) + 1)
        self._detectors[version] = model
        for vehicle in vehicles:
            if self._version[vehicle] != version:
                self._version[vehicle] = version
                self._trusted[vehicle] = self._passes_probation(vehicle, model)
        self._detectors = {
            version: held for version, held in self._detectors.items() if version in self._version
        }

    def summary(self) -> dict[str, Any]:
        judged = int(self.judged_by.sum())
        accuracy = self._right / judged if judged else None
        return {"judged": judged, "accuracy": accuracy} | self._flags.summary()

    def _classify(
        self, heard: Heard, windows: Callable[[WindowSpec], Values]
    ) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        """Each reception's verdict (-1 with no detector), and whether it counts as a strike."""
        verdict = np.full(len(heard.chain), _NO_DETECTOR, np.int8)
        strike = np.zeros(len(heard.chain), np.bool_)
        versions = self._version[heard.receiver]
        for version, detector in self._detectors.items():
            rows = np.flatnonzero(versions == version)
            if len(rows):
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

    def _passes_probation(self, vehicle: int, model: BeaconDetector) -> bool:
        """Whether the model knows the twin's normal samples, taken evenly over time, as normal."""
        needed = self._flagging.probation
        if needed == 0 or model is self.start_model:
            return True
        normal = self.collector.normal_windows(vehicle)
        if len(normal) < needed:
            return False
        verdict, struck = self._judge(model, normal[np.arange(needed) * len(normal) // needed])
        # An ignorant model is unsure of most messages, yet can be sure and wrong on rare ones.
        return not struck.any() and bool(np.mean(verdict == NORMAL) >= _LEAST_RECOGNISED)


def _among(heard: Heard, receptions: Receptions) -> Heard:
    own, others = (
        each.message.astype(np.int64) << 32 | each.receiver for each in (heard, receptions)
    )
    kept = np.isin(own, others)
    columns = ("message", "receiver", "track", "chain")
    return replace(heard, **{name: getattr(heard, name)[kept] for name in columns})


def _waves(sent: Beacons, receptions: Receptions) -> list[NDArray[np.bool_]]:
    """Split a tick's receptions so that each part has one message of a pseudonym at most."""
    order = sent.pseudonym.argsort(kind="stable")
    names = sent.pseudonym[order]
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(order)) - names.searchsorted(names)
    wave = earlier[receptions.message]
    return [wave == number for number in range(wave.max() + 1)]
