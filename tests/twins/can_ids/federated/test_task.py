import numpy as np
import pytest

import scenarios
from foundation.errors import InputError
from scenarios.loading import load_plan
from twins.can_ids.federated.store import KEPT_A_CLASS, WindowStore
from twins.can_ids.model import load_model

FLEET = """
duration: 9 s
roads: {grid: {columns: 2, rows: 2, block: 100 m}}
rsus: {count: 1}
vehicles: [{name: car, count: 2, can: {database: hatchback, detector: null}}]
attacks:
  - {kind: can.dos, target: car, start: 500 ms, duration: 1 s}
  - {kind: can.dos, target: car, start: 8500 ms}
can_training: {channels: [8, 8, 8, 8, 8], hidden: 16}
learning:
  {task: can, rounds: 3, round_every: 2 s, local_epochs: 2, batch_size: 32, learning_rate: 0.02}
"""


@pytest.fixture
def fleet(tmp_path):
    (path := tmp_path / "fleet.yaml").write_text(FLEET)
    return path


def test_a_fleet_learns_an_attack_that_it_first_missed(fleet, tmp_path):
    scenarios.run(fleet, tmp_path / "run", executor="inline", replay=False)
    run = scenarios.open_run(tmp_path / "run")
    assert run.summary["learning"]["rounds_completed"] == 3
    assert run.summary["learning"]["accuracy"] > 0.95
    assert run.summary["can"]["false_alarms"] < 0.005 * run.summary["can"]["windows"]
    attacks = run.table("can_attacks").sort("attack")
    assert attacks.select("attack", "detected").rows() == [(1, True), (1, True)]
    assert run.summary["can"]["attacks_unwatched"] == 2  # They came before any model did.
    assert load_model(tmp_path / "run/can_model.safetensors").classes == ("normal", "dos")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("attacks=[]", "nothing to learn"),
        ("vehicles.0.can.detector=rules", "no weights"),
        ("vehicles.0.can.detector=sedan", "another car"),
        ("vehicles=[{name: car}, {name: van, can: {database: compact}}]", "must be equal"),
        ("can_training.classes=[dos]", "one name an attack"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(fleet, override, cause):
    with pytest.raises(InputError, match=cause):
        load_plan(fleet, [override])


def test_normal_driving_pushes_out_only_older_normal_windows():
    store, total = WindowStore(2, ("normal", "dos"), planes=1), 3 * KEPT_A_CLASS
    for times in np.array_split(np.arange(total), 7):
        windows = np.broadcast_to(times[:, None, None], (len(times), 48, 1)).astype(np.uint64)
        store.add(np.ones_like(times), (times < 5).astype(np.uint8), times, windows)
    samples = store.samples(1)
    assert samples.x[:, 0, 0].tolist() == [*range(5), *range(total - KEPT_A_CLASS, total)]
    assert samples.y.tolist() == [1] * 5 + [0] * KEPT_A_CLASS
    assert len(store.samples(0)) == 0
