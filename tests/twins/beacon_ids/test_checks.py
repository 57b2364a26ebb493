import pytest

from foundation.errors import SettingError
from sim.beacons.settings import BeaconSettings
from twins.beacon_ids.checks import check_watch
from twins.beacon_ids.settings import FlaggingSettings, WatchSettings


def check(detector=None, learns=False, tick_ns=10**8, **beacons):
    return check_watch(BeaconSettings(**beacons), WatchSettings(detector=detector), learns, tick_ns)


def test_the_defaults_need_no_note():
    assert check("kinematic") == check(learns=True, revocation={}) == []


@pytest.mark.parametrize("sensors", [{"position": 0, "jitter": 0}, {"position": 5, "jitter": 2}])
def test_position_errors_that_twins_allow_for_need_no_note(sensors):
    assert check("kinematic", sensors=sensors) == []


def test_a_tick_longer_than_the_beacon_period_is_noted_if_anyone_judges():
    assert check("kinematic", rate=10) == check(tick_ns=10**9, rate=10) == []
    assert "`tick` is longer" in check("kinematic", tick_ns=10**9, rate=10)[0]


def test_what_cannot_work_is_refused():
    with pytest.raises(SettingError, match="revocation: nobody makes reports"):
        check(revocation={})
    with pytest.raises(SettingError, match="rate: kinematic-19"):
        check("kinematic-19", rate=10)
    with pytest.raises(ValueError, match="do not fit in the last 4"):
        FlaggingSettings(last=4)


@pytest.mark.parametrize(
    ("beacons", "note"),
    [
        ({"sensors": {"position": 10}}, "offsets under about 60 m may pass"),
        ({"sensors": {"speed": 0.05}}, "speed is above"),
        ({"pseudonym_every": "4 s"}, "pseudonyms change"),
    ],
)
def test_surprises_are_noted(beacons, note):
    (only,) = check("kinematic", **beacons)
    assert note in only
