"""The examples of the page on plug-ins, and what becomes of faulty ones."""

import json
import re
from pathlib import Path

import jsonschema
import polars as pl
import pytest

import scenarios.schema  # noqa: F401 (it imports every table)
from foundation import plugins
from foundation.errors import InputError
from foundation.units import SECOND
from scenarios import load, open_run
from scenarios.loading import load_plan
from tests.manual import DOCS, call, call_inline

PAGE = (DOCS / "extending.md").read_text()
FILES = dict(re.findall(r"Save \w+\s+as\s+`(.+?)`:\n\n```\w+\n(.*?)```", PAGE, re.S))
SECTIONS = {part.partition("\n")[0]: part for part in PAGE.split("\n## ")[1:]}


@pytest.fixture(autouse=True)
def saved_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for registry in plugins._REGISTRIES:
        monkeypatch.setattr(registry, "loaded", {})
    for name, text in FILES.items():
        Path(name).write_text(text)


def follow(title, capsys):
    """Run a section's commands, which must print the lines that it shows."""
    call_inline(SECTIONS[title])
    printed = " ".join(capsys.readouterr().out.split())
    shown = "".join(re.findall(r"```text\n(.*?)```", SECTIONS[title], re.S)).splitlines()
    assert shown and all(" ".join(line.split()) in printed for line in shown), printed
    return printed


def run_town(plugin, *changes):
    words = ["run", "town.yaml", "--plugin", plugin, "--out=out", "--force", "--executor=inline"]
    call([*words, *(f"--set={change}" for change in changes)])
    return open_run("out")


def test_the_examples_are_short():
    assert max(text.count("\n") for text in FILES.values()) <= 30


def test_a_can_detector_judges_a_twin_and_its_log_alike(capsys):
    follow("A CAN detector", capsys)
    run = open_run("crowded")
    alarms = pl.read_csv("verdicts.csv").filter(verdict="dos")
    assert run.table("can_alerts")["windows"].sum() == len(alarms) > 100
    assert run.summary["can"]["false_alarms"] == 0
    assert run.table("accelerators")["busy_ns"].min() > 0


def test_a_beacon_detector_and_a_set_of_features(capsys):
    assert "leaps judged 360 messages" in follow("A beacon detector", capsys)
    follow("A set of beacon features", capsys)
    assert open_run("learnt").summary["learning"]["accuracy"] > 0.9


def test_a_response_silences_the_flooded_car_from_the_next_tick(capsys):
    follow("A response", capsys)
    run = open_run("quiet")
    muted = run.table("actions").filter(action="mute")
    assert set(muted["vehicle"]) == {0} and muted["time_ns"].min() == 10.1 * SECOND
    sent_ns = run.table("beacons").filter(vehicle=0)["time_ns"]
    assert not sent_ns.is_between(muted["time_ns"].min(), muted["until_ns"].max()).any()
    assert sent_ns.max() > muted["until_ns"].max()


def test_a_network_and_a_strategy(capsys):
    follow("A network and a strategy", capsys)
    assert open_run("yogi").timing["trainer"].startswith("torch")


def test_the_schema_and_the_list_know_a_plug_ins_entries(capsys):
    options = [f"--plugin={name}" for name in FILES if name.endswith(".py")]
    call(["list", "--json", *options])
    listed = json.loads(capsys.readouterr().out)
    for key, name in {"can_detectors": "crowding", "beacon_detectors": "leaps"}.items():
        assert [each for each in listed[key] if each in ("crowding", "leaps")] == [name]
    assert "distances" in listed["beacon_features"] and "go_quiet" in listed["responses"]

    call(["schema", *options])
    printed = capsys.readouterr().out
    assert "How long to stay quiet" in printed
    is_valid = jsonschema.Draft202012Validator(json.loads(printed)).is_valid
    tried = ("go_quiet", {"kind": "go_quiet", "hold": "3 s"}, "shout", {"kind": "go_quiet", "x": 1})
    verdicts = [is_valid({"vehicles": [{"responses": [each]}]}) for each in tried]
    assert verdicts == [True, True, False, False]


def test_a_loaded_scenario_takes_its_plug_ins_to_a_later_sweep():
    changes = ["vehicles.0.responses=[go_quiet]", "beacons.detector=leaps"]
    scenario = load("town.yaml", changes, plugins=["quiet.py", "leaps.py", "crowding.py"])
    assert {path.name for path in load_plan(scenario).inputs.plugins} == {"quiet.py", "leaps.py"}


def test_a_response_can_ignore_and_report():
    Path("wary.py").write_text("""
from twins.responses.actions import Ignore, Report
from twins.responses.table import Response
class Wary(Response):
    def respond(self, alarms):
        for alarm in alarms.beacons:
            yield Ignore(alarm.vehicle, alarm.pseudonym, 10**12)
            yield Report(alarm.vehicle, alarm.time_ns, alarm.pseudonym, alarm.verdict)
RESPONSES = {"wary": Wary}
""")
    plain = run_town("wary.py", "beacons.detector=rules")
    judged, first_ns = plain.summary["v2x"]["judged"], plain.table("flags")["time_ns"].min()
    wary = run_town("wary.py", "beacons.detector=rules", "vehicles.1.responses=[wary]")
    assert (
        wary.summary["v2x"]["judged"] < judged and wary.table("flags")["time_ns"].min() < first_ns
    )
    ignored = wary.table("actions")
    assert not ignored.select("vehicle", "pseudonym").is_duplicated().any()
    assert ignored["vehicle"].min() >= 2


def test_a_report_is_dated_when_it_is_made_and_text_defaults_are_read():
    Path("patient.py").write_text("""
from foundation.units import Duration
from twins.responses.actions import Report
from twins.responses.table import Response, ResponseSettings
class Patient(Response):
    class Settings(ResponseSettings):
        between: tuple[Duration, Duration] = ("12 s", "20 s")
    def respond(self, alarms):
        if alarms.now_ns > self.settings.between[0] and len(alarms.beacons):
            alarm = alarms.beacons[0]
            return Report(alarm.vehicle, 0, alarm.pseudonym, alarm.verdict)
RESPONSES = {"patient": Patient}
""")
    flagging = "beacons={detector: rules, flagging: {abnormal: 64, last: 64, receivers: 1}}"
    run = run_town("patient.py", flagging, "vehicles.1.responses=[report, patient]")
    assert 12 * SECOND <= run.table("reports")["time_ns"].min() < 14 * SECOND
    assert run.table("flags")["time_ns"].min() >= 12 * SECOND


def test_learning_gets_the_same_frames_on_each_pass_and_payloads_as_wide_as_a_windows():
    again = "assert sum(map(len, normal)) > 0 and normal[0].data.shape[1] == 64\n\n    def classify"
    Path("crowding.py").write_text(
        FILES["crowding.py"].replace("\n    def classify", " " * 8 + again)
    )
    assert run_town("crowding.py", USES["crowding.py"]).summary["can"]["attacks_detected"] == 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("crowding.py", "48 * 48", "0"),
        ("leaps.py", '"raw"', '"cooked"'),
        ("distances.py", "history.moved", "history.gone"),
        ("quiet.py", "def respond", "def answer"),
    ],
)
def test_check_finds_a_plug_in_that_cannot_start(name, old, new):
    Path(name).write_text(FILES[name].replace(old, new))
    with pytest.raises(InputError, match=name):
        call(["check", "town.yaml", "--plugin", name, "--set", USES[name]])


def test_an_attack_cannot_change_the_messages_that_the_whole_group_shares():
    spoiling = "message.payloads.data[:] = 0\n        times ="
    Path("wobble.py").write_text(FILES["wobble.py"].replace("times =", spoiling))
    attack = "attacks=[{kind: can.wobble, target: car/0, signal: Engine.RPM, amplitude: 5}]"
    with pytest.raises(InputError, match="read-only"):
        run_town("wobble.py", attack)


def test_a_sweep_on_ray_takes_every_kind_of_plug_in_along():
    names = ("crowding.py", "leaps.py", "distances.py", "quiet.py")
    changes = (
        "vehicles.0.can.detector=crowding",
        "beacons.detector=leaps",
        "learning={features: distances, model: mlp-1hl, round_every: 20 s, rounds: 1}",
        "vehicles.0.responses=[{kind: go_quiet}]",
    )
    options = [*(f"--plugin={name}" for name in names), *(f"--set={one}" for one in changes)]
    call(["check", "town.yaml", *options])
    vary = "--vary=vehicles.0.responses.0.hold=1s,6s"
    call(["sweep", "town.yaml", *options, vary, "--workers=1", "--out=swept"])
    table = pl.read_csv("swept/table.csv")
    assert table["v2x.sent"].diff().to_list() == [None, -5]
    assert (
        table["detection_rate"].to_list() == table["learning.rounds_completed"].to_list() == [1, 1]
    )


def test_an_installed_detector_goes_to_the_table_of_its_kind(tmp_path, monkeypatch):
    (metadata := tmp_path / "mine-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[fleet_twin.detectors]\ncrowding = crowding:Crowding"
    )
    monkeypatch.syspath_prepend(tmp_path)
    call(["check", "town.yaml", "--set=vehicles.0.can.detector=crowding"])
    with pytest.raises(InputError, match="unknown bundled beacon detector 'crowding'"):
        call(["check", "town.yaml", "--set=beacons.detector=crowding"])


USES = {
    "crowding.py": "vehicles.0.can.detector=crowding",
    "leaps.py": "beacons.detector=leaps",
    "distances.py": "learning={features: distances, round_every: 20 s}",
    "quiet.py": "vehicles.0.responses=[go_quiet]",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("crowding.py", "> 2 *", "> two *", r"crowding.py:20: .* failed to judge: NameError"),
        ("crowding.py", "in normal)", "in abnormal)", r"crowding.py:16: .* failed to learn"),
        ("crowding.py", ", 1, 0)", ", 2, 0)", "gave the verdict 2, but has only 2"),
        ("crowding.py", ", 1, 0)", ", 0.9, 0.1)", "one whole number for each"),
        ("crowding.py", '"normal", "dos"', '"dos", "normal"', "the first is 'normal'"),
        ("crowding.py", "48 * 48", "-1", "`macs`"),
        ("crowding.py", "(CanDetector)", "", "subclasses of CanDetector or BeaconDetector"),
        ("crowding.py", '"crowding"', '"rules"', "is built in"),
        ("crowding.py", '"crowding"', '"sedan"', "is built in"),
        ("leaps.py", '"leaps"', '"kinematic"', "is built in"),
        ("distances.py", "[moved, claimed]", "[moved] * min(2, len(moved.T))", "and then of"),
        ("leaps.py", '"random_position"', '"teleport"', "unknown verdict 'teleport'"),
        ("leaps.py", '"raw"', '"cooked"', "unknown features 'cooked'"),
        ("leaps.py", "lags = 1", "lags = 99", "`lags` from 1 to 10"),
        ("leaps.py", "dim=1", "dim=0", "one whole number for each"),
        ("distances.py", "])).T", "]))", r"must give an array of \(1, steps, features\)"),
        ("distances.py", "history.moved", "history.off_road[1:]", "not finite"),
        ("distances.py", "FeatureSet(distances)", "distances", "instances of FeatureSet"),
        ("quiet.py", "settings.hold", "settings.wait", r"quiet.py:13: at 10.1 s: .*AttributeError"),
        ("quiet.py", "Mute(vehicle,", "Mute(5,", "does not have this response"),
        ("quiet.py", "Mute(vehicle, until_ns=", "(vehicle, ", "which is no action"),
        ("quiet.py", "settings.hold", "settings.hold / 3", "whole numbers"),
        ("quiet.py", "Settings(ResponseSettings)", "Settings", "must derive its `Settings`"),
    ],
)
def test_a_faulty_plug_in_is_named_in_one_line(name, old, new, cause):
    assert old in FILES[name]
    Path(name).write_text(FILES[name].replace(old, new))
    with pytest.raises(InputError, match=cause):
        run_town(name, USES[name])


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ("{kind: go_quiet, hold: 3 km}", r"responses\.0\.hold"),
        ("{kind: go_quiet, holds: 3 s}", "unknown key 'holds'"),
        ("go_silent", "unknown response 'go_silent'"),
    ],
)
def test_a_responses_settings_are_checked_like_any_others(response, cause):
    Path("own.yaml").write_text(f"vehicles:\n  - name: car\n    responses: [{response}]\n")
    with pytest.raises(InputError, match=rf"own\.yaml:3: .*{cause}"):
        call(["check", "own.yaml", "--plugin", "quiet.py"])
