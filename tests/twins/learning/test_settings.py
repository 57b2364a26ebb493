import pytest

from foundation.errors import InputError
from scenarios import load
from scenarios.loading import load_plan

SCENARIO = "vehicles: [{name: car, count: 4, can: null}]\nduration: 2 min\nlearning: {%s}\n"


def load_learning(tmp_path, block, changes=()):
    (tmp_path / "s.yaml").write_text(SCENARIO % block)
    return load(tmp_path / "s.yaml", changes)


@pytest.mark.parametrize(
    ("block", "key"),
    [
        ("keep: if_better", "keep"),
        ("deadline: 40 s", "deadline"),
        ("strategy: bulyan, tolerate: 0.3", "tolerate"),
        ("privacy: {}, training_at: twin", "training_at"),
        ("privacy: {noise_multiplier: 0.5}", "privacy.noise_multiplier"),
        ("privacy: {unit: vehicle, noise_multiplier: 0.5}", "privacy.noise_multiplier"),
        # lstm-3l has some 80,000 weights, which take 0.4 s each way at 6 Mbit/s.
        ("secure_aggregation: true, strategy: median", "strategy"),
        ("secure_aggregation: true, compression: {bits: 3}", "compression"),
        ("secure_aggregation: true, schedule: async, buffer: 2", "secure_aggregation"),
        ("secure_aggregation: true, clients: 1", "secure_aggregation"),
        ("privacy: {}, scaler: standard", "scaler"),
        ("privacy: {}, balance: true", "balance"),
        ("privacy: {}, keep: if_better, local_test: 0.2", "local_test"),
        ("privacy: {}, features: kinematic-19", "features"),
        ("privacy: {}, trainer: torch", "privacy"),
        ("privacy: {adaptive_clip: true}", "privacy.adaptive_clip"),
        ("privacy: {unit: vehicle}, strategy: krum", "strategy"),
        ("privacy: {unit: vehicle}, schedule: rsu", "privacy"),
        ("schedule: personal", "schedule"),
        ("schedule: async, buffer: 5", "buffer"),
        ("training_at: twin, compression: {bits: 3}", "compression"),
    ],
)
def test_a_combination_that_cannot_work_is_refused_at_its_line(tmp_path, block, key):
    with pytest.raises(InputError, match=rf"s\.yaml:3: learning\.{key}: "):
        load_learning(tmp_path, block)


def test_privacy_alone_is_enough_and_survives_being_saved(tmp_path):
    scenario = load_learning(tmp_path, "privacy: {epsilon: 4}")
    assert (scenario.learning.scaler, scenario.learning.balance) == ("none", False)
    assert load(scenario).learning == scenario.learning


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["rsus.count=0"], "no unit covers a road"),
        (["rsus.positions=[[90 km, 90 km]]"], "no unit covers a road"),
        (["beacons.pseudonym_every=1 s"], "pseudonym_every changes it first"),
        (["learning.round_every=1 s", "learning.rounds=1"], "the last round opens first"),
        (["vehicles.0.count=2", "learning.secure_aggregation=true"], "too few clients get samples"),
        (["learning.labels={delay: 90 s}"], "no label comes"),
        (["learning.deadline=800 ms"], "transfers take"),
        (["learning.schedule=rsu", "learning.rsu_rounds=50"], "transfers take"),
        (["learning.round_every=119.5 s"], "after the first round opens"),
        (["rsus.latency=20 s"], "transfers take"),
        (["vehicles.0.count=1"], "alone hears no beacons"),
        (["vehicles.0.arrive_from=100 s"], "no vehicle that could train arrives"),
    ],
)
def test_a_world_in_which_no_round_can_train_is_said_to_be_one(tmp_path, changes, cause):
    scenario = load_learning(tmp_path, "", changes)
    [note] = (note for note in load_plan(scenario).notes if "no learning round" in note)
    assert cause in note


def test_privacy_is_refused_for_a_starting_model_that_reads_replays(tmp_path):
    with pytest.raises(InputError, match="any number of windows"):
        load_learning(tmp_path, "privacy: {}", ["beacons.detector=kinematic-19"])


@pytest.mark.parametrize(
    "changes",
    [
        ["rsus.count=0", "radio.updates_via=either"],
        ["rsus.count=0", "learning.schedule=personal", "beacons.detector=kinematic"],
        ["learning.deadline=1 s"],
        ["learning.labels.delay=80 s"],
        ["learning.training_at=twin", "learning.privacy.unit=vehicle"],
    ],
)
def test_a_fleet_that_just_can_learn_is_not(tmp_path, changes):
    load_learning(tmp_path, "", changes)
