import dataclasses
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

from accelerators.settings import AcceleratorSettings
from foundation.units import MILLISECOND, SECOND
from sim.beacons.messages import UNLABELLED
from sim.beacons.settings import SensorSettings
from sim.recorder import Recorder
from tests.sim.beacons.fleet import beaconing_of, campaign, distance_from_road, ticks
from tests.twins.beacon_ids.tables import table_windows
from twins.beacon_ids.federated.collector import Collector
from twins.beacon_ids.position_error import PositionError
from twins.beacon_ids.settings import WatchSettings, WindowSpec
from twins.beacon_ids.windows import TableWindows
from twins.detection.observations import AirObservation, Observations
from twins.responses.authority import Authority
from twins.scoring.air import AirScores
from twins.scoring.labels import LabelSource, choose_held_out
from twins.twins import Equipment, Twins

MOTION = WindowSpec("motion", 2)


@dataclasses.dataclass
class Threshold:
    """Calls a message a random position when its residual feature is above `limit`."""

    limit: float
    certainty: float = 20.0
    windows_seen: int = 0
    features, lags, macs, verdicts = "motion", 2, 7, ("normal", "random_position")

    def scores(self, x):
        self.windows_seen += len(x)
        return self.certainty * np.eye(2, dtype=np.float32)[(x[:, -1, 0] > self.limit).astype(int)]


class Ignorant(Threshold):
    """Sure of the liars, but leans towards calling everyone one."""

    def scores(self, x):
        return super().scores(x) * [0, 1] + [0, 0.5]


class Fleet:
    """Twins with no bus, joined to their samples, authority and scores as in a run."""

    def __init__(self, senders, recorder, learn, settings, taught=None):
        self._count, self._taught = len(senders.names), taught
        self._twins = Twins(
            {"car": Equipment(range(self._count), AcceleratorSettings())},
            settings,
            distance_from_road,
        )
        self.macs_by = self._twins.watch.macs_by
        self._authority = Authority(settings.flagging.receivers, None, self._count)
        self._scores = AirScores(senders, recorder)
        self._source = LabelSource(senders, settings.held_out, 1)
        self.classes = self._source.classes
        if learn:
            self._twins.watch.sample(learn)
            self.collector = Collector(learn, self.classes, self._count, settings.samples_kept)

    def observe(self, sent, heard):
        now_ns = int(sent.time_ns.max(initial=0))
        air = AirObservation(
            sent.time_ns, sent.pseudonym, sent.claim, heard.message, heard.receiver
        )
        verdicts = self._twins.observe(Observations(now_ns, {}, air))
        self._authority.certify(now_ns, sent.pseudonym, sent.sender)
        reports = self._twins.respond(verdicts.alarms)
        rulings = self._authority.rule(now_ns, reports, np.ones(self._count, bool))
        self._scores.score(now_ns, sent, verdicts.air, rulings)
        for sampled in verdicts.air.sampled:
            labels = self._source.label(sent)
            labels = labels._replace(taught=self._taught(sent)) if self._taught else labels
            self.collector.collect(air, sampled, labels)
        return rulings.accusations

    def install(self, vehicles, model):
        self._twins.watch.install(vehicles, model, self.collector.normal_windows)

    def samples(self, vehicle):
        samples = self.collector.samples(vehicle)
        return samples.x, samples.y

    def summary(self):
        return self._scores.summary(self._authority)


@pytest.fixture
def watch_of(tmp_path):
    with Recorder(tmp_path) as recorder:

        def build(beaconing, learn=None, taught=None, **settings):
            return Fleet(beaconing.senders, recorder, learn, WatchSettings(**settings), taught)

        yield build


def feed(watch, beaconing, seconds, **options):
    steps = ticks(beaconing, seconds, **options)
    return [report for _, sent, heard in steps for report in watch.observe(sent, heard)]


@pytest.mark.parametrize(
    ("spec", "tick_ns", "loss"),
    [
        (WindowSpec("raw", 5), SECOND, 0.3),
        (WindowSpec("motion", 1), 500 * MILLISECOND, 0.3),
        (WindowSpec("kinematic", 10), SECOND, 0.93),
    ],
)
def test_a_twins_samples_are_the_windows_of_the_messages_it_heard(watch_of, spec, tick_ns, loss):
    attacks = [campaign("dos_random", [0, 1]), campaign("grid_sybil", [2])]
    beaconing = beaconing_of(8, attacks, pseudonym_every=100 * SECOND)
    watch, log = watch_of(beaconing, spec), []
    for _, sent, heard in ticks(beaconing, 200, tick_ns, loss):
        watch.observe(sent, heard)
        log.append(pl.DataFrame(sent.columns())[heard.message[heard.receiver == 7]])

    held_out = np.flatnonzero(
        choose_held_out(beaconing.senders.names, beaconing.senders.classes, 0.2, 1)
    )
    table = pl.concat(log).filter(~pl.col("vehicle").is_in(held_out.tolist()))
    expected, rows = table_windows(table, spec, distance_from_road)
    x, y = watch.samples(7)
    assert len(x) == len(expected) > 100
    gaps = cdist(x.reshape(len(x), -1), expected.reshape(len(x), -1), "chebyshev")
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-4
    labels = [watch.classes[index] for index in y]
    assert labels.count("dos_random") == (table["label"].to_numpy()[rows] == 14).sum()


class Spy(Threshold):
    features, lags = "kinematic", 10

    def scores(self, x):
        self.seen = np.concatenate([getattr(self, "seen", x[:0]), x])
        return super().scores(x)


def test_a_tracks_past_counts_in_verdicts_as_in_a_table_but_never_in_samples(watch_of):
    spec, sensors = WindowSpec("kinematic", 10), SensorSettings(position=5)
    attacks = [campaign("constant_position_offset", range(4), offset=20)]
    beaconing = beaconing_of(8, attacks, sensors=sensors, pseudonym_every=100 * SECOND)
    watch, spy, log = watch_of(beaconing, spec, sensors=sensors), Spy(9.0), []
    watch.install([7], spy)
    for _, sent, heard in ticks(beaconing, 200, SECOND, 0.3):
        watch.observe(sent, heard)
        log.append(pl.DataFrame(sent.columns())[heard.message[heard.receiver == 7]])
    table = TableWindows(pl.concat(log), spec, distance_from_road, PositionError.of(sensors))
    assert cdist(spy.seen[:, 0], table[:][:, 0], "chebyshev").min(axis=0).max() < 1e-4

    def in_doubt(x):
        metres = np.expm1(2 * x[:, 0, -5])
        return ((metres > 2) & (metres < 16)).any()

    assert in_doubt(spy.seen) and not in_doubt(watch.samples(7)[0])


def test_held_out_senders_are_in_nobodys_samples(watch_of):
    attacks = [campaign("constant_position", range(10)), campaign("constant_speed", [10, 11])]
    beaconing = beaconing_of(22, attacks)
    watch = watch_of(beaconing, WindowSpec("raw", 1))
    feed(watch, beaconing, 11)
    test = watch.collector.held_out()
    x, y = test.x, test.y
    assert np.bincount(y).tolist() == [20, 20, 0, 0, 0, 10]
    trained = {bytes(window) for vehicle in range(22) for window in watch.samples(vehicle)[0]}
    assert len(trained) == 170 and not trained & set(map(bytes, x))


def test_a_twin_keeps_its_newest_samples(watch_of):
    beaconing = beaconing_of(6)
    capped, whole = (watch_of(beaconing, MOTION, samples_kept=cap) for cap in (25, 1000))
    for _, sent, heard in ticks(beaconing, 20):
        capped.observe(sent, heard)
        whole.observe(sent, heard)
        assert np.array_equal(capped.samples(0)[0], whole.samples(0)[0][-25:])
    assert capped.collector.sample_counts().tolist() == [25] * 6


def test_labels_come_only_from_the_label_source(watch_of):
    def only_even(sent):
        return np.where(sent.message_id % 2, UNLABELLED, 3).astype(np.int8)

    beaconing = beaconing_of(6)
    watch = watch_of(beaconing, MOTION, only_even)
    feed(watch, beaconing, 10)
    assert set(watch.samples(0)[1]) == {3} and len(watch.samples(0)[1]) <= 27
    assert set(watch.collector.held_out().y) == {0}


def test_a_report_is_made_again_each_minute(watch_of):
    beaconing = beaconing_of(2, [campaign("random_position", [0])])
    reports = feed(watch_of(beaconing, detector="rules"), beaconing, 130)
    assert np.diff([report.time_ns for report, _ in reports]).tolist() == [60 * SECOND] * 2


def test_reports_follow_the_rule_of_five_in_ten(watch_of):
    beaconing = beaconing_of(8, [campaign("random_position", [0, 1], start_s=10, end_s=22)])
    watch = watch_of(beaconing, MOTION, flagging={"probation": 0})
    watch.install(range(8), Threshold(2.0))
    lies, expected, reports = defaultdict(list), set(), []
    for _, sent, heard in ticks(beaconing, 40, loss=0.5):
        reports += watch.observe(sent, heard)
        for message, receiver in zip(heard.message, heard.receiver, strict=True):
            pair = (receiver, sent.sender[message])
            lies[pair].append(sent.label[message] > 0)
            struck = np.logical_or(lies[pair][1:], lies[pair][:-1])
            if struck[-10:].sum() >= 5:
                expected.add(pair)
    assert sorted((report.vehicle, suspect) for report, suspect in reports) == sorted(expected)
    assert 4 < len(expected) < 14
    assert watch.summary()["flagged_senders"] == ["car/0", "car/1"]


def test_one_accuser_is_not_enough(watch_of):
    beaconing = beaconing_of(2, [campaign("random_position", [0])])
    watch = watch_of(beaconing, detector="rules")
    assert feed(watch, beaconing, 20)
    assert watch.summary()["flagged_senders"] == []


@pytest.mark.parametrize(
    ("model", "flagging", "flagged"),
    [
        (Threshold(2.0), {}, 1),
        (Threshold(0.0), {}, 0),
        (Ignorant(2.0), {}, 0),
        (Threshold(0.0), {"probation": 0}, 12),
        (Threshold(0.0, certainty=1), {"probation": 0}, 0),
    ],
)
def test_a_poor_or_unsure_model_accuses_nobody(watch_of, model, flagging, flagged):
    beaconing = beaconing_of(12, [campaign("random_position", [0])])
    watch = watch_of(beaconing, MOTION, flagging=flagging)
    for end_ns, sent, heard in ticks(beaconing, 45):
        watch.observe(sent, heard)
        if end_ns == 30 * SECOND:
            watch.install(range(12), model)
    summary = watch.summary()
    assert len(summary["flagged_senders"]) == flagged
    assert len(summary["honest_flagged"]) == max(0, flagged - 1)


def test_each_twin_uses_its_own_model_and_equal_windows_are_judged_once(watch_of):
    beaconing = beaconing_of(10)
    watch = watch_of(beaconing, MOTION, flagging={"probation": 0})
    right, wrong = Threshold(2.0), Threshold(0.0)
    watch.install(range(8), wrong)
    watch.install(range(6), right)
    feed(watch, beaconing, 11)
    assert watch.summary()["judged"] == 8 * 9 * 10
    assert watch.summary()["accuracy"] == 0.75
    assert watch.macs_by.tolist() == [7 * 90] * 8 + [0, 0]
    assert right.windows_seen == wrong.windows_seen == 100
