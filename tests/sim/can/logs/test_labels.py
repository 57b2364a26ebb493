import pytest

from foundation.errors import InputError
from sim.can.frames import Label
from sim.can.logs.labels import kind_of, parse_label, spoof_verdict


@pytest.mark.parametrize(
    ("word", "verdict"),
    [("RPM ", "spoof_rpm"), ("spoof_rpm", "spoof_rpm"), ("Spoof_Gear", "spoof_gear")],
)
def test_what_is_spoofed_leads_to_one_verdict_and_one_label(word, verdict):
    assert spoof_verdict(word) == verdict
    assert parse_label(word) == Label.SPOOF
    assert kind_of(verdict) == "spoof"


def test_a_verdict_may_have_any_name_but_an_attack_kind_may_not():
    assert [kind_of("spoof_speed"), kind_of("mine")] == ["spoof", "mine"]
    with pytest.raises(InputError, match="unknown attack kind"):
        parse_label("spoof_speed")
