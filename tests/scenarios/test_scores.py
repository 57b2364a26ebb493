"""What a run's scores and headlines mean, on whole runs."""

import polars as pl
import pytest

from commands.run_output import print_run
from scenarios import open_run, run, sweep
from sim.replay.figures import timeline
from sim.results.headlines import headlines
from sim.results.outcomes import outcomes

SECOND = 10**9
ONE_CAR = "duration: 8 s\nvehicles: [{name: car, can: {detector: %s}}]\nattacks:\n"
DRIFT = "{kind: can.drift, target: car, start: 1 s, signal: Engine.RPM, by: 50}"
FLOOD = "{kind: can.dos, target: car, start: 4 s, duration: 1 s}"
LATECOMERS = """
duration: 12 s
vehicles: [{name: car, count: 10, arrive_over: 30 s}]
attacks: [{kind: can.dos, target: car, start: 5 s, duration: 5 s}]
"""


@pytest.fixture
def simulate(tmp_path):
    def simulate(text):
        (tmp_path / "scenario.yaml").write_text(text)
        return run(tmp_path / "scenario.yaml", tmp_path / "run", executor="inline", replay=False)

    return simulate


def said(result):
    return {each.title: f"{each.value} {each.detail}" for each in headlines(result.summary)}


@pytest.mark.parametrize("detector", ["sedan", "rules"])
@pytest.mark.parametrize(
    "missed",
    [
        DRIFT,
        "{kind: can.drift, target: car, start: 4500 ms, signal: Engine.RPM, by: 50}",
        "{kind: can.masquerade, target: car, duration: 4 s, signal: Engine.RPM, value: 900}",
    ],
)
def test_a_missed_attack_takes_no_other_attacks_alarm(simulate, missed, detector):
    result = simulate(ONE_CAR % detector + f"  - {missed}\n  - {FLOOD}\n")
    found = result.table("can_attacks").sort("attack")
    assert found.select("detected", pl.col("delay_ns").is_null()).rows() == [
        (False, True),
        (True, False),
    ]
    assert result.summary["can"]["attacks_late"] == 0
    [marks] = (trace for trace in timeline(result)["data"] if trace["name"] == "CAN alert")
    assert marks["y"][0] == 1


@pytest.mark.parametrize("caught", ["can.bus_off, id: 0x43F", "can.replay"])
def test_a_missed_attack_takes_nothing_from_one_that_the_rules_have_no_word_for(simulate, caught):
    earlier = f"{{kind: {caught}, target: car, start: 2 s, duration: 4 s}}"
    result = simulate(ONE_CAR % "rules" + f"  - {earlier}\n  - {DRIFT.replace('1 s', '3 s')}\n")
    assert result.table("can_attacks").sort("attack")["delay_ns"].is_null().to_list() == [
        False,
        True,
    ]


def test_a_flag_belongs_to_the_attack_that_made_the_beacons_false(simulate):
    forged = "kind: can.spoof, duration: 15 s, signal: Engine.VehicleSpeed, value: 150"
    result = simulate(f"""
duration: 30 s
roads: {{ring: {{length: 300 m}}}}
vehicles: [{{name: car, count: 6, can: {{beacon_speed: Engine.VehicleSpeed, detector: null}}}}]
beacons: {{detector: kinematic, use_map: false, revocation: {{quorum: 3}}}}
attacks:
  - {{kind: v2x.constant_position_offset, target: car/0, start: 2 s}}
  - {{{forged}, target: car/0, start: 15 s}}
  - {{{forged}, target: car/1, start: 10 s}}
  - {{kind: can.suspension, target: car/1, start: 12 s, duration: 1 s, id: 0x43F}}
  - {{kind: can.suspension, target: car/2, start: 1 s, id: 0x316}}
  - {{kind: can.drift, target: car/2, start: 2 s, signal: Transmission.Gear, by: 1}}
""")
    found = outcomes(result)
    for stage in ("flagged", "revoked"):
        caught = [each.stages[stage].vehicles if stage in each.stages else None for each in found]
        assert caught == [0, 1, 1, None, 1, None]
    [marks] = (trace for trace in timeline(result)["data"] if trace["name"] == "sender flagged")
    assert sorted(marks["y"]) == [1, 2, 4]


def test_two_attacks_of_one_kind_are_told_apart_by_their_frames(simulate):
    """The later one sends a frame a second, so few of the earlier one's alarms can be its own."""
    rare = "{kind: can.dos, target: car, start: 4 s, duration: 3 s, id: 1, every: 1 s}"
    dense = "{kind: can.dos, target: car, start: 2 s}"
    found = simulate(ONE_CAR % "sedan" + f"  - {dense}\n  - {rare}\n").table("can_attacks")
    assert found.filter(attack=1)["windows"].item() in (3, 4)
    assert found.filter(attack=0)["window_recall"].item() > 0.95


def test_an_attack_is_scored_on_the_cars_that_carry_it_and_from_then(simulate, capsys):
    result = simulate(LATECOMERS)
    flooded = result.table("can_frames").filter(pl.col("label") > 0)
    first = flooded.group_by("vehicle").agg(start_ns=pl.min("time_ns")).sort("vehicle")
    assert 1 < len(first) < 10 and first["start_ns"].max() > 5.5 * SECOND
    assert result.table("can_attacks").select(first.columns).equals(first)
    can = result.summary["can"]
    assert can["attacks_detected"] == can["attacks"] == len(first)
    assert can["attacks_not_carried"] == 10 - len(first)
    print_run(result)
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count(f"{len(first)} of {len(first)}") == 2
    assert f"{10 - len(first)} never on a bus" in printed


def test_a_sweeps_detection_rate_leaves_out_cars_that_are_off_the_road(tmp_path):
    (tmp_path / "late.yaml").write_text(LATECOMERS)
    done = sweep(tmp_path / "late.yaml", {}, seeds=2, out=tmp_path / "sweep", executor="inline")
    assert done.table["detection_rate"].to_list() == [1, 1]


@pytest.mark.parametrize(
    ("attack", "scored"),
    [
        ("{kind: can.replay, target: car, start: 2 s}", 0),  # It was not there to be taped.
        ("{kind: can.suspension, target: car, start: 2 s, id: 0x316}", 1),
        ("{kind: can.suspension, target: car, start: 2 s, duration: 1 s, id: 0x316}", 0),
        ("{kind: can.bus_off, target: car, start: 2 s, id: 0x316}", 1),
    ],
)
def test_every_kind_of_attack_waits_for_its_car(simulate, attack, scored):
    car = "{name: car, arrive_from: 4 s, arrive_over: 1 ms, can: {detector: rules}}"
    result = simulate(f"duration: 6 s\nvehicles: [{car}]\nattacks: [{attack}]")
    can = result.summary["can"]
    assert (can["attacks"], can["attacks_not_carried"]) == (scored, 1 - scored)
    assert (result.table("can_attacks")["start_ns"] >= 4 * SECOND).all()


def test_attacks_on_unwatched_cars_are_counted_apart(simulate):
    result = simulate("""
duration: 3 s
vehicles:
  - {name: car}
  - {name: van, count: 2, can: {detector: null}}
  - {name: other, count: 3, can: {database: hatchback}}
attacks:
  - {kind: can.dos, target: car, start: 1 s}
  - {kind: can.dos, target: van, start: 1 s}
  - {kind: can.dos, target: other, start: 1 s}
""")
    can = result.summary["can"]
    assert (can["attacks"], can["attacks_unwatched"], can["unwatched_vehicles"]) == (1, 5, 5)
    assert said(result)["CAN attacks detected"] == (
        "1 of 1 within 100 ms; not scored: 5 on cars with no detector"
    )
    assert said(result)["CAN false alarms"].endswith("1 s of driving")


def test_hits_at_the_false_alarm_rate_are_no_detection(simulate):
    """Another car's model alarms all the time, and sees nothing of a drift."""
    car = "{name: car, can: {database: hatchback, any_car: true}}"
    attack = "{kind: can.masquerade, target: car, start: 4 s, id: 0x18E, data: '0000000000000000'}"
    can = simulate(f"duration: 8 s\nvehicles: [{car}]\nattacks: [{attack}]").summary["can"]
    assert can["attack_windows_caught"] > 0
    assert (can["attacks_detected"], can["attacks_late"], can["attacks_by_chance"]) == (0, 0, 1)


def test_liars_are_counted_with_their_whole_and_verdicts_with_their_share(simulate, capsys):
    result = simulate("""
duration: 20 s
roads: {grid: {columns: 2, rows: 2, block: 100 m}}
vehicles:
  - {name: car, count: 8, can: null}
  - {name: late, can: null, arrive_from: 19999 ms, arrive_over: 1 ms}
beacons: {detector: kinematic, revocation: {quorum: 2}}
attacks:
  - {kind: v2x.random_position, target: car/0}
  - {kind: v2x.constant_position_offset, target: car, share: 0.25, offset: 10 cm}
  - {kind: v2x.random_position, target: late}
""")
    v2x, lines = result.summary["v2x"], said(result)
    assert (v2x["liars_flagged"], v2x["liars"]) == (1, 3)
    assert lines["Liars flagged"] == "1 of 3 and 0 of 9 vehicles wrongly"
    assert lines["Liars revoked"].startswith("1 of 3")
    assert f"{v2x['judged'] / v2x['received']:.1%} of receptions" in lines["Beacon verdicts"]
    print_run(result)
    printed = " ".join(capsys.readouterr().out.split())
    assert "0 of 2" in printed and "1 never showed it" in printed


def test_a_private_run_leads_with_the_fleets_epsilon(simulate):
    result = simulate("""
duration: 12 s
roads: {grid: {columns: 2, rows: 2, block: 100 m}}
vehicles: [{name: car, count: 6, can: null}]
learning: {model: mlp-1hl, rounds: 1, round_every: 8 s, privacy: {}}
""")
    shown = float(said(result)["Privacy spent"].split()[2])
    spent = result.summary["learning"]["privacy"]
    assert spent["epsilon"] < spent["fleet_epsilon"] == pytest.approx(shown, abs=0.01)


def test_a_released_run_still_has_its_headlines(shared, capsys):
    print_run(open_run(shared / "released/b28d532/run"))
    assert "CAN attacks detected" in capsys.readouterr().out
