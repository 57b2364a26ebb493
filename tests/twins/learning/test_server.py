import random

import numpy as np
import pytest

from tests.twins.learning.toy import MeanLearner, rows
from twins.beacon_ids.training.pipeline import start_training
from twins.beacon_ids.training.settings import BeaconTraining
from twins.learning.executor import InlineExecutor
from twins.learning.offline import OfflineFederation
from twins.learning.settings import TrainingSettings
from twins.learning.strategies import STRATEGIES
from twins.learning.task import Samples


@pytest.fixture
def flower():
    """Imported after the product, which switches Flower's telemetry off."""
    from flwr.serverapp import strategy

    return strategy


def federation(clients, learner=None, seed=0, **settings):
    start = np.zeros(clients[0].x.shape[1], np.float32)
    learner, settings = learner or MeanLearner(), TrainingSettings(**settings)
    return OfflineFederation(settings, learner, start, clients, 2, 3, InlineExecutor(), seed)


class Recording:
    def __init__(self, learner):
        self.learner, self.updates = learner, []

    def train(self, weights, samples, recipe):
        trained, loss = self.learner.train(weights, samples, recipe)
        self.updates.append((trained, len(samples)))
        return trained, loss


def test_a_round_equals_flowers_fedavg_on_the_same_updates():
    from flwr.server.strategy.aggregate import aggregate

    source = np.random.default_rng(0)
    clients = [
        Samples(source.normal(size=(n, 3, 4)).astype(np.float32), source.integers(9, size=n))
        for n in (70, 200, 31)
    ]
    learner, ours = start_training(clients, BeaconTraining(), 9, InlineExecutor(), seed=0)
    ours.learner = recording = Recording(learner)
    assert ours.run_round(1).updates == 3

    weights, sizes = zip(*recording.updates, strict=True)
    assert not np.allclose(weights[0], weights[1])
    (theirs,) = aggregate([([update], size) for update, size in recording.updates])
    np.testing.assert_allclose(ours.server.weights, theirs, atol=3e-7)
    plain = np.average(np.float64(weights), axis=0, weights=sizes)
    np.testing.assert_allclose(ours.server.weights, plain, atol=3e-7)


def test_flowers_own_loop_over_our_grid_gives_our_rounds_exactly(flower):
    from flwr.app import ConfigRecord

    from twins.learning.flower import pack, unpack
    from twins.learning.grid import TwinGrid

    clients = [rows(0.1, 7), rows(-0.7, 2), rows(0.35, 11)]
    ours = federation(clients)
    grid = TwinGrid(
        InlineExecutor(), dict.fromkeys(range(3), MeanLearner()), dict(enumerate(clients)), "abc"
    )
    config = {"epochs": 1, "batch-size": 1, "learning-rate": 1.0, "balance": False, "key": "0"}
    theirs = flower.FedAvg(fraction_evaluate=0).start(
        grid, pack(ours.server.weights), 2, train_config=ConfigRecord(config)
    )
    ours.run_round(1), ours.run_round(2)
    assert np.array_equal(ours.server.weights, unpack(theirs.arrays))


def test_flowers_telemetry_is_off():
    from flwr.supercore import telemetry

    assert telemetry.FLWR_TELEMETRY_ENABLED == "0"


def test_the_order_of_arrival_changes_no_bit():
    clients = [rows(value, 3) for value in np.random.default_rng(0).normal(size=20)]
    results = []
    for order in (range(20), reversed(range(20))):
        server = federation(clients).server
        server.close(server.open(1, MeanLearner(), dict(enumerate(clients))), list(order))
        results.append(server.weights.tobytes())
    assert results[0] == results[1]


class Scripted:
    """Its local test finds as many right as the script says."""

    def __init__(self, right):
        self.right = iter(right)

    train = MeanLearner.train

    def classify(self, weights, x):
        return (np.arange(len(x)) < next(self.right)).astype(int)


def test_a_round_is_kept_only_if_it_beats_the_one_before():
    ours = federation(
        [rows(1, 20, tested=10)], Scripted([5, 3, 4, 4]), keep="if_better", local_test=0.5
    )
    outcomes = [ours.run_round(number).outcome for number in (1, 2, 3, 4)]
    assert outcomes == ["aggregated", "not_better", "aggregated", "not_better"]
    assert ours.server.weights[0] == 2


def test_the_local_test_is_never_trained_on():
    client = rows(1, 10, tested=4)
    client.x[6:], client.y[6:] = 100, [0, 0, 0, 1]
    ours = federation([client])
    ours.run_round(1)
    assert ours.server.weights[0] == 1
    assert ours.evaluate_locally()[0].tolist() == [[0, 3], [0, 1]]


def test_the_learning_rate_follows_a_cosine():
    ours = federation([rows(1, 1)], rounds=3, learning_rate=0.5, final_learning_rate=0.1)
    assert [ours.run_round(number).loss for number in (1, 2, 3)] == pytest.approx([0.5, 0.3, 0.1])


def test_updates_that_are_all_nan_change_nothing():
    ours = federation([rows(np.nan, 3), rows(np.inf, 3)])
    closed = ours.run_round(1)
    assert (closed.outcome, closed.refused) == ("not_finite", (0, 1))
    assert not ours.server.weights.any()


def test_a_strategy_that_wants_more_clients_than_there_are_does_not_hang(monkeypatch, flower):
    monkeypatch.setitem(STRATEGIES.loaded, "picky", lambda: flower.FedAvg(min_available_nodes=5))
    assert federation([rows(1, 1)] * 4, strategy="picky").run_round(1).outcome == "no_clients"


def test_a_strategys_sampling_follows_the_seed_and_spares_the_global_stream(monkeypatch, flower):
    monkeypatch.setitem(STRATEGIES.loaded, "some", lambda: flower.FedAvg(fraction_train=0.2))
    clients, before, results = [rows(2**at, 1) for at in range(20)], random.getstate(), []
    for seed in (0, 0, 1):
        ours = federation(clients, seed=seed, strategy="some")
        assert ours.run_round(1).updates == 4
        results.append(ours.server.weights[0])
    assert results[0] == results[1] != results[2]
    assert random.getstate() == before


@pytest.mark.parametrize("strategy", ["krum", "multikrum", "median", "trimmed_mean", "bulyan"])
@pytest.mark.parametrize("kind", ["sign_flip", "scaled"])
def test_a_robust_strategy_ignores_a_fifth_that_breaks_the_mean(strategy, kind):
    clients = [rows(value, 5) for value in np.linspace(0.9, 1.1, 20)]
    plain = federation(clients, poisoning={"kind": kind})
    robust = federation(clients, poisoning={"kind": kind}, strategy=strategy)
    assert plain.run_round(1).outcome == robust.run_round(1).outcome == "aggregated"
    assert len(robust.server.poisoners) == 4
    assert abs(plain.server.weights[0] - 1) > 1 and abs(robust.server.weights[0] - 1) < 0.1


@pytest.mark.parametrize("strategy", ["krum", "multikrum", "median", "trimmed_mean", "bulyan"])
@pytest.mark.parametrize("tolerate", [0.1, 0.2, 0.24])
def test_a_robust_strategy_trains_and_tolerates_its_share_at_every_size(strategy, tolerate):
    for count in range(1, 24):
        values = np.linspace(0.9, 1.1, count)
        values[: int(tolerate * count)] = 1e4
        ours = federation([rows(each, 5) for each in values], strategy=strategy, tolerate=tolerate)
        assert ours.run_round(1).outcome == "aggregated"
        np.testing.assert_allclose(ours.server.weights, 1, atol=0.101)


def test_fedadam_steps_by_its_own_rate_whatever_the_updates_size():
    steps = []
    for value in (1, 100):
        ours = federation([rows(value, 5)], strategy="fedadam", server_learning_rate=0.1)
        ours.run_round(1)
        steps.append(ours.server.weights[0])
    assert 0.05 < steps[0] < 0.1 and steps[1] == pytest.approx(steps[0], rel=0.02)


def test_fedprox_hands_its_term_to_the_learner():
    class Reporting(MeanLearner):
        def train(self, weights, samples, recipe):
            return weights, recipe.proximal_mu

    ours = federation([rows(1, 1)], Reporting(), strategy="fedprox", proximal_mu=0.25)
    assert ours.run_round(1).loss == 0.25
