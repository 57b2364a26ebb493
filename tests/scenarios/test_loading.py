from pathlib import Path

import jsonschema
import pytest

from foundation.documents import to_yaml
from foundation.errors import InputError
from foundation.yaml_source import read_yaml
from scenarios import load
from scenarios.catalogue import described_scenarios
from scenarios.loading import load_plan
from scenarios.reference import json_schema, reference_page
from scenarios.sources import BUNDLED
from twins.beacon_ids.features.table import FEATURES

FLEET = "duration: 1 min\nvehicles:\n  - {name: car, count: 20}\n"


def write(folder, text, name="study.yaml"):
    (folder / name).write_text(text)
    return folder / name


def with_attacks(*attacks):
    return FLEET + "attacks:\n" + "".join(f"  - {{{attack}}}\n" for attack in attacks)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (FLEET + "durration: 3 s", 4, "did you mean 'duration'"),
        (FLEET + "duration: 3 s", 4, "duplicate key"),
        (FLEET + "tick: 100 mss", 4, "did you mean 'ms'"),
        (FLEET + "roads:\n  file: study.yam", 5, "did you mean 'study.yaml'"),
        (FLEET + "  - {name: car}", 4, "two groups"),
        (FLEET + "  - {name: van, can: {database: sedna}}", 4, "did you mean 'sedan'"),
        (FLEET + "  - {name: van, accelerator: fgpa}", 4, "did you mean 'fpga'"),
        (FLEET + "  - {name: van, count: 99999}", 2, "limit of 100,000"),
        (FLEET + "learning:\n  round_every: 2 min", 5, "the run ends at 1 min"),
        (FLEET + "format_version: 2\nfuture: 1", 4, "reads format 1, not 2"),
        (FLEET + "extends: study.yaml", 4, "extending itself"),
        ("seed: 1", 1, "'vehicles' is missing"),
        (with_attacks("kind: can.doss, target: car"), 5, "did you mean 'can.dos'"),
        (with_attacks("kind: can.dos, target: cars/1"), 5, "did you mean 'car/1'"),
        (with_attacks("kind: can.dos, target: car/20"), 5, "car/0 to car/19"),
        (with_attacks("kind: can.dos, target: car, strat: 1 s"), 5, "did you mean 'start'"),
        (with_attacks("kind: can.dos, target: car, start: 61 s"), 5, "the run ends at 1 min"),
        (
            with_attacks("kind: can.spoof, target: car, signal: Engine.VehicleSped, value: 1"),
            5,
            "did you mean 'Engine.VehicleSpeed'",
        ),
        (
            with_attacks(
                "kind: v2x.random_speed, target: car, share: 0.7",
                "kind: v2x.constant_speed, target: car, share: 0.7",
            ),
            6,
            "at most one v2x attack",
        ),
        ("vehicles: [{can: null}]\nattacks: [{kind: can.dos, target: car}]", 2, "no CAN bus"),
    ],
)
def test_a_mistake_names_file_line_and_cause(tmp_path, text, line, cause):
    path = write(tmp_path, text)
    with pytest.raises(InputError) as raised:
        load(path)
    assert str(raised.value).startswith(f"{path}:{line}: ")
    assert cause in str(raised.value)


def victims(tmp_path, *attacks):
    plan = load_plan(write(tmp_path, with_attacks(*attacks)))
    return [set(campaign.vehicles) for campaign in plan.campaigns]


def test_beacon_attacks_never_share_a_vehicle_and_named_vehicles_come_first(tmp_path):
    most, rest, named = victims(
        tmp_path,
        "kind: v2x.random_speed, target: car, share: 0.75",
        "kind: v2x.constant_speed, target: car, share: 0.2",
        "kind: v2x.random_position, target: car/7",
    )
    assert (len(most), len(rest), named) == (15, 4, {7})
    assert most | rest | named == set(range(20))


def test_another_attack_does_not_move_a_can_attack_and_a_tiny_share_takes_one(tmp_path):
    flood = "kind: can.dos, target: car, share: 0.25"
    [alone] = victims(tmp_path, flood)
    tiny, together = victims(tmp_path, "kind: can.fuzzy, target: car, share: 0.001", flood)
    assert (len(alone), len(tiny), together) == (5, 1, alone)


def test_extends_merges_blocks_and_replaces_lists(tmp_path):
    path = write(tmp_path, "extends: demo\nattacks:\nlearning: {rounds: 2}")
    scenario, demo = load(path), load("demo")
    assert (scenario.name, scenario.attacks, scenario.vehicles) == ("study", (), demo.vehicles)
    assert scenario.learning == demo.learning.model_copy(update={"rounds": 2})


def test_a_loaded_scenario_can_be_changed():
    changed = load(load("demo"), ["vehicles.car.count=50"])
    assert changed == load("demo", ["vehicles.0.count=50"])
    assert changed.vehicles[0].count == 50


@pytest.mark.parametrize("name", described_scenarios())
def test_bundled_scenarios_fit_the_schema_and_survive_being_resolved(tmp_path, name):
    scenario = load(name)
    assert scenario.description
    jsonschema.validate(read_yaml(BUNDLED / f"{name}.yaml")[0], json_schema())
    assert load(write(tmp_path, to_yaml(scenario))) == scenario


@pytest.mark.parametrize("name", ["real_inputs", "spoof_to_fleet", "city_1000"])
def test_acceptance_scenarios_fit_the_schema_and_survive_being_resolved(tmp_path, shared, name):
    path = shared / "scenarios" / f"{name}.yaml"
    scenario = load(path)
    jsonschema.validate(read_yaml(path)[0], json_schema())
    assert load(write(tmp_path, to_yaml(scenario))) == scenario


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "reference.md"
    assert page.read_text(encoding="utf-8") == reference_page()


@pytest.mark.parametrize("features", sorted(FEATURES.keys() - {"plausibility"}))
def test_every_kind_of_features_can_be_planned(features):
    assert load("demo", [f"learning.features={features}"]).learning.features == features


def test_a_name_may_hold_joined_emoji_and_french_spacing():
    name = "essai\u202f! \U0001f469\u200d\U0001f52c"
    assert load("starter", [f"name={name}"]).name == name


def test_a_group_that_never_arrives_is_noted():
    [note] = load_plan("starter", ["vehicles.car.arrive_from=1 min"]).notes
    assert note.startswith("car: none arrives")


def test_a_spoof_of_a_decimal_id_that_was_meant_as_hex_is_noted(tmp_path):
    text = with_attacks("kind: can.spoof, target: car/0, id: 316, data: ff")
    [note] = load_plan(write(tmp_path, text)).notes
    assert note.startswith("attacks.0: forges") and "0x316" in note


def test_changing_one_setting_of_the_twins_device_leaves_it_a_gpu():
    changed = load("demo", ["learning.twin_accelerator.mode=7 W"])
    assert changed.learning.twin_accelerator.device == "gpu"
