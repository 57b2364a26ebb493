"""The peers and limits that the README's headline figures are set beside."""

from collections import Counter

from benchmarks.can_bus import plain_bus
from benchmarks.can_detection import real
from foundation.units import SECOND
from scenarios import run
from sim.can.build import build_car
from sim.can.settings import BusSettings
from tests.manual import PAGES
from tests.sim.can.oracle import Oracle

ATTACKS = {
    "replay": "{kind: can.replay, record: 1 s",
    "masquerade": "{kind: can.masquerade, signal: Engine.RPM, value: 6000",
    "drift": "{kind: can.drift, signal: Engine.RPM, by: 500",
    "suspension": "{kind: can.suspension, id: 0x316",
    "bus-off": "{kind: can.bus_off, id: 0x316",
}


def test_the_plain_bus_carries_the_frames_that_the_oracle_does():
    car = build_car(BusSettings())
    plain, exact = plain_bus(car, 2 * SECOND), Oracle(car).run(2 * SECOND)
    assert Counter(can_id for _, can_id in plain) == Counter(row[2] for row in exact)


def test_the_real_captures_are_shown_beside_a_counting_rule(shared):
    _, *rows = real(shared / "data/can", ())
    assert [(row[0], row[2]) for row in rows] == [("counting rule", 208)] * 3


def test_the_limits_name_every_attack_that_the_default_detector_misses(tmp_path):
    attacks = (
        f"  - {text}, target: car/{car}, start: 2 s}}\n"
        for car, text in enumerate(ATTACKS.values())
    )
    scenario = "duration: 5 s\nvehicles: [{name: car, count: 5}]\nattacks:\n" + "".join(attacks)
    (tmp_path / "each.yaml").write_text(scenario)
    found = run(tmp_path / "each.yaml", tmp_path / "run", replay=False).table("can_attacks")
    missed = [name for name, seen in zip(ATTACKS, found["detected"], strict=True) if not seen]
    limits = PAGES[0].read_text().partition("## Limits")[2].partition("\n## ")[0]
    assert missed and [name for name in missed if name not in limits] == []
