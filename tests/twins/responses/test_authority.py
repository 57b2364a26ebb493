import numpy as np
import polars as pl
import pytest

from foundation.units import SECOND
from sim.beacons.settings import RevocationSettings
from sim.recorder import Recorder
from tests.sim.beacons.fleet import beaconing_of, campaign, ticks
from twins.beacon_ids.watch import AirVerdicts
from twins.responses.actions import Report
from twins.responses.authority import Authority
from twins.scoring.air import AirScores


@pytest.fixture
def respond(tmp_path):
    """Runs 20 s in which car/0 lies. Reports are (second, reporter, suspect)."""

    def run(reports, offline=lambda second: [], **settings):
        beaconing = beaconing_of(6, [campaign("random_position", [0])])
        heard_from_liar, pseudonyms = {}, {}
        with Recorder(tmp_path) as recorder:
            authority = Authority(2, RevocationSettings(**settings), 6)
            scores = AirScores(beaconing.senders, recorder)
            for end_ns, sent, heard in ticks(beaconing, 20):
                second = end_ns // SECOND
                authority.certify(end_ns, sent.pseudonym, sent.sender)
                pseudonyms |= zip(sent.sender.tolist(), sent.pseudonym.tolist(), strict=True)
                believed = sent.sender[heard.message] == 0
                if (listed := authority.on_lists(heard.message, heard.receiver)) is not None:
                    believed &= ~listed
                heard_from_liar[second] = set(heard.receiver[believed])
                made = [
                    Report(reporter, end_ns, pseudonyms.get(suspect, suspect), "random_position")
                    for when, reporter, suspect in reports
                    if when == second
                ]
                rulings = authority.rule(end_ns, made, ~np.isin(np.arange(6), offline(second)))
                scores.score(end_ns, sent, AirVerdicts([], [], None), rulings)
        table = pl.read_parquet(tmp_path / "revocations.parquet")
        revoked = dict(zip(table["vehicle"], table["time_ns"] // SECOND, strict=True))
        return revoked, scores.summary(authority)["revocation"], heard_from_liar

    return run


def test_the_quorum_counts_different_reporters(respond):
    revoked, summary, _ = respond([(2, 1, 0), (3, 1, 0), (4, 2, 0), (9, 3, 0), (11, 4, 0)])
    assert revoked == {0: 9}
    assert 8 < summary["mean_time_to_revocation_s"] <= 9
    assert summary["honest_revoked"] == []


def test_a_report_waits_for_coverage(respond):
    revoked, *_ = respond([(2, 1, 0)], lambda second: [1] * (second < 12), quorum=1)
    assert revoked == {0: 12}


def test_old_reports_lapse(respond):
    assert respond([(2, 1, 0), (9, 2, 0)], quorum=2, within=5 * SECOND)[0] == {}


def test_a_receiver_ignores_a_sender_once_it_has_the_list(respond):
    *_, heard = respond([(5, 1, 0)], lambda second: [4] * (3 < second < 10), quorum=1)
    assert [heard[5], heard[6], heard[10], heard[11]] == [{1, 2, 3, 4, 5}, {4}, {4}, set()]


def test_wrong_revocations_are_reported_and_the_revoked_have_no_voice(respond):
    revoked, summary, _ = respond([(2, 1, 5), (4, 5, 3)], quorum=1)
    assert revoked == {5: 2}
    assert summary["honest_revoked"] == ["car/5"]
    assert summary["mean_time_to_revocation_s"] is None


def test_a_report_of_a_pseudonym_that_nobody_used_is_dropped(respond):
    revoked, summary, _ = respond([(2, 1, 12345)], quorum=1)
    assert (revoked, summary["reports_delivered"]) == ({}, 0)
