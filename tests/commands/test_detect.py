import json

import pytest

import scenarios
from commands.detect import detect
from commands.export import export
from commands.score import score
from foundation.errors import InputError

ONE_CAR = """
duration: 6 s
vehicles: [{name: car, count: 1, can: {keep_frames: all}}]
attacks:
  - {kind: can.dos, target: car, start: 2 s, duration: 1 s}
  - {kind: can.suspension, target: car, start: 4 s, duration: 1 s, id: 0x316}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detect")
    (folder / "one.yaml").write_text(ONE_CAR)
    scenarios.run(folder / "one.yaml", folder / "run", executor="inline", replay=False)
    export(str(folder / "run"), "candump", folder / "car.log")
    detect(folder / "car.log", out=folder / "verdicts.csv")
    return folder


def test_an_exported_log_scores_as_its_twin_did(folder, capsys):
    score(folder / "car.log", [folder / "verdicts.csv"], as_json=True)
    theirs, _, rules = json.loads(capsys.readouterr().out)["detectors"]
    in_twin = scenarios.open_run(folder / "run").summary["can"]
    for key in ("windows", "attack_windows", "attack_windows_caught", "attacks_detected"):
        assert theirs["metrics"][key] == in_twin[key] > 0
    assert [each["named"] for each in rules["metrics"]["by_attack"]] == ["dos", "suspension"]


def test_a_late_cars_log_lists_only_the_attacks_that_it_carried(tmp_path, capsys):
    late = ONE_CAR.replace("count: 1", "arrive_from: 4500 ms, arrive_over: 1 ms")
    (tmp_path / "late.yaml").write_text(late)
    scenarios.run(tmp_path / "late.yaml", tmp_path / "run", replay=False)
    export(str(tmp_path / "run"), "candump", tmp_path / "car.log")
    capsys.readouterr()
    detect(tmp_path / "car.log", as_json=True)
    [attack] = json.loads(capsys.readouterr().out)["metrics"]["by_attack"]
    assert (attack["label"], attack["start_s"]) == ("suspension", 0)
    assert attack["windows"] > 10


def test_the_tables_name_each_detector_and_attack(folder, capsys):
    score(folder / "car.log", [folder / "verdicts.csv"])
    detect(folder / "car.log", normal=[folder / "car.log"])
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("verdicts.csv", "rules", "suspension", "Classes"))


def test_no_file_is_replaced_unasked_and_no_input_ever(folder):
    with pytest.raises(InputError, match="already exists"):
        detect(folder / "car.log", out=folder / "verdicts.csv")
    with pytest.raises(InputError, match="one of the inputs"):
        detect(folder / "car.log", out=folder / "car.log", force=True)


def test_veremi_data_gets_a_verdict_for_each_distinct_message(shared, tmp_path, capsys):
    logs = shared / "data/veremi/random_position_offset"
    detect(logs, out=tmp_path / "out.csv")
    header, *rows = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, len(rows)) == ("message_id,verdict", 3231)
    assert "random_position_offset" in capsys.readouterr().out
    with pytest.raises(InputError, match="VeReMi"):
        detect(logs, shift=1)


def test_export_says_what_it_was_given_instead(folder):
    for source, format, out, cause in (
        (folder / "run", "qonnx", None, "is a run"),
        (folder / "one.yaml", "asc", None, "is a scenario"),
        ("sedan", "lce", folder / "sedan.tflite", "as a folder"),
    ):
        with pytest.raises(InputError, match=cause):
            export(str(source), format, out)


@pytest.mark.parametrize("kind", ["rpm", "spoof_rpm"])
def test_an_attack_kind_may_be_named_as_its_verdict_is(shared, capsys, kind):
    detect(shared / "data/can/car_hacking_rpm.csv", attack_kind=kind, as_json=True)
    assert json.loads(capsys.readouterr().out)["metrics"]["classes"]["spoof_rpm"]["tp"] == 155
