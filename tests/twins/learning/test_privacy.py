from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from foundation.errors import SettingError
from tests.twins.learning.test_fused import samples, without_dropout
from tests.twins.learning.test_server import federation
from tests.twins.learning.toy import MeanLearner, rows
from twins.learning import eager
from twins.learning.budget import Budget
from twins.learning.fused import trainer
from twins.learning.fused.trainer import LANES_AT_ONCE, clipped_sum
from twins.learning.options import PrivacySettings
from twins.learning.privacy import NoisyMean
from twins.learning.settings import TrainingSettings
from twins.learning.task import Recipe


def true_delta(epsilon, noise, steps, q=1.0, windows=0):
    """δ from the privacy loss's own distribution, composed by FFT, with no Rényi bound.

    With `windows`, the worst change of a message: each window that is drawn has its gradient
    reversed. Without, a vehicle's update against none.
    """
    x = np.linspace(-12 * noise - windows, 12 * noise + windows + 1, 100_001)
    ours, other = stats.norm.pdf(x, 1, noise), stats.norm.pdf(x, 0, noise)
    if windows:
        drawn = np.arange(windows + 1)
        ours = stats.binom.pmf(drawn, windows, q) @ stats.norm.pdf(x, drawn[:, None], noise)
        other = stats.binom.pmf(drawn, windows, q) @ stats.norm.pdf(x, -drawn[:, None], noise)
    size, width = 2**17, 4e-4
    bins = np.round(np.log(ours / other) / width).astype(int) % size
    composed = np.fft.irfft(np.fft.rfft(np.bincount(bins, ours / ours.sum(), size)) ** steps)
    loss = np.fft.fftfreq(size) * size * width
    return composed[loss > epsilon] @ -np.expm1(epsilon - loss[loss > epsilon])


def is_sound_and_near(epsilon, *mechanism):
    return true_delta(epsilon, *mechanism) < 1e-5 < true_delta(0.75 * epsilon, *mechanism)


def passes_with(network, weights):
    passes = trainer.passes_for(network, LANES_AT_ONCE, True, False)
    passes.load(weights)
    return passes


def gradient_of(passes):
    weights = passes.weights.copy()
    passes.weights[:] = passes.gradient
    gradient = passes.unload()
    passes.weights[:] = weights
    return gradient


@pytest.mark.parametrize("name", ["mlp-2hl", "gru-4l", "lstm-4l"])
def test_each_samples_gradient_is_clipped_as_autograd_would(name):
    network, data = without_dropout(name), samples(LANES_AT_ONCE + 5)
    data.x[5:-5] = data.x[0]
    data.y[5:-5] = data.y[0]
    module, each = eager.build(network), []
    for at in (*range(5), *range(-5, 0)):
        scores = module(torch.tensor(data.x[at, None]))
        loss = torch.nn.functional.cross_entropy(scores, torch.tensor(data.y[at, None]))
        each.append(torch.cat([g.ravel() for g in torch.autograd.grad(loss, module.parameters())]))
    each = torch.stack(each + each[:1] * (len(data) - 10)).numpy()
    norms = np.linalg.norm(each, axis=1, keepdims=True)
    clip = float(np.median(norms[:10]))
    passes = passes_with(network, eager.flatten(module))
    clipped_sum(passes, data.x.reshape(len(data), -1), data.y.astype(np.intp), clip)
    expected = (each * np.minimum(1, clip / norms)).sum(axis=0)
    np.testing.assert_allclose(gradient_of(passes), expected, atol=2e-5, rtol=1e-3)


def test_dp_sgd_adds_the_stated_noise_afresh_at_every_step():
    network, data = without_dropout("mlp-3hl"), samples(100)
    passes, steps = passes_with(network, eager.flatten(eager.build(network))), {}
    for noise in (0, 3):
        recipe = Recipe(1, 64, 1e-3, False, seed=1, clip=0.5, noise=noise)
        steps[noise] = [
            gradient_of(passes) for _ in trainer.private_gradients(passes, data, recipe)
        ]
    added = (np.array(steps[3]) - steps[0]) * 50  # the expected size of a batch
    np.testing.assert_allclose(added.std(axis=1), 3 * 0.5, rtol=0.02)
    assert abs(np.corrcoef(added)[0, 1]) < 0.03
    assert stats.kstest(added.ravel() / 1.5, "norm").pvalue > 0.01


def test_clients_get_the_accounted_noise_and_report_no_loss():
    recipes = []

    class Recording(MeanLearner):
        def train(self, weights, samples, recipe):
            recipes.append(recipe)
            return super().train(weights, samples, recipe)

    privacy, clients = {"epsilon": 2, "clip": 0.7}, [rows(1, 640), rows(1, 640), rows(1, 5)]
    ours = federation(clients, Recording(), rounds=4, local_epochs=2, privacy=privacy)
    assert [ours.run_round(number).loss for number in range(1, 5)] == [None] * 4
    assert {(each.clip, each.balance) for each in recipes} == {(0.7, False)}
    assert len({each.seed for each in recipes}) == 12
    spent = ours.server.budget.summary()
    assert 1.99 < spent["epsilon"] <= 2
    # Three windows hold a message, and there are eight epochs, of ten batches or of one.
    assert is_sound_and_near(spent["epsilon"], recipes[0].noise, 80, 0.1, 3)
    assert is_sound_and_near(spent["epsilon"], recipes[2].noise, 8, 1, 3)
    assert is_sound_and_near(spent["epsilon_if_heard_by"]["2"], recipes[0].noise, 160, 0.1, 3)


def test_batches_are_poisson_samples_at_the_accounted_rate(monkeypatch):
    drawn, network, data = [], without_dropout("mlp-1hl"), samples(250)
    data.x[:, 0, 0] = np.arange(250)
    monkeypatch.setattr(trainer, "clipped_sum", lambda passes, x, y, clip: drawn.append(x[:, 0]))
    passes = trainer.passes_for(network, LANES_AT_ONCE, True, False)
    list(trainer.private_gradients(passes, data, Recipe(200, 64, 1e-3, False, 1, clip=1)))
    sizes = [len(set(batch)) for batch in drawn]
    assert len(sizes) == 800 and sizes == list(map(len, drawn))
    assert np.mean(sizes) == pytest.approx(250 / 4, rel=0.02)
    assert np.var(sizes) == pytest.approx(250 * 3 / 16, rel=0.2)


def test_training_stops_at_the_budget():
    privacy = {"unit": "vehicle", "epsilon": 2, "noise_multiplier": 3.9}
    ours = federation([rows(1, 5)] * 3, rounds=6, privacy=privacy)
    outcomes = [ours.run_round(number).outcome for number in range(1, 7)]
    assert outcomes == ["aggregated"] * 3 + ["no_clients"] * 3
    assert true_delta(2, 3.9, 3) < 1e-5 < true_delta(2, 3.9, 4)


def test_missed_rounds_cost_nothing():
    budget = Budget(TrainingSettings(privacy={"unit": "vehicle", "noise_multiplier": 10}), 1, 100)
    assert budget.epsilon() == 0
    for cohort in ([0, 1], [1, 2], [0, 2], [3]):
        for invited in range(4):
            budget.reserve(invited, rows(1, 1))
        budget.charge(cohort)
    assert is_sound_and_near(budget.epsilon(), 10, 2)


def test_noise_too_small_for_one_round_is_refused():
    with pytest.raises(SettingError, match="one round would cost more"):
        Budget(TrainingSettings(privacy={"unit": "vehicle", "noise_multiplier": 1}), 1, 5)


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("arrived", [10, 6])
def test_the_noise_on_the_sum_does_not_shrink_when_updates_are_missing(arrived, secure):
    clients = [rows(1, 1 + at, width=20_000) for at in range(10)]
    privacy = {"unit": "vehicle", "noise_multiplier": 2.5, "clip": 30}
    server = federation(clients, privacy=privacy, secure_aggregation=secure).server
    server.close(server.open(1, MeanLearner(), dict(enumerate(clients))), range(arrived))
    assert (server.weights * arrived).std() == pytest.approx(2.5 * 30, rel=0.02)


@pytest.mark.parametrize("secure", [False, True])
def test_no_vehicle_moves_the_sum_by_more_than_the_clip(secure):
    results = []
    for value in (0, 1_000):
        clients = [rows(value, 500), rows(0.1, 5), rows(0.2, 5)]
        ours = federation(
            clients, privacy={"unit": "vehicle", "clip": 2}, secure_aggregation=secure
        )
        ours.run_round(1)
        results.append(ours.server.weights * 3)
    assert np.linalg.norm(results[1] - results[0]) == pytest.approx(2, rel=1e-4)


def test_an_adaptive_clip_finds_the_median_norm_and_pays_for_it():
    mean = NoisyMean(PrivacySettings(unit="vehicle", clip=0.5, adaptive_clip=True), noise=1)
    random = np.random.default_rng(0)
    changes = list(np.linspace(1, 9, 101, dtype=np.float32)[:, None])
    for _ in range(80):
        mean.of_updates(changes, random)
    assert mean.clip == pytest.approx(5, rel=0.1)
    noise = mean.of_sum(np.zeros(50_000, np.float32), 1, random).std() / mean.clip
    assert noise**-2 == pytest.approx(0.9, rel=0.02)


def holding(count, *messages):
    """`count` samples, cut from these messages."""
    return replace(rows(1, count), messages=np.resize(messages, (count, 3)))


def test_the_fleet_wide_epsilon_is_that_of_the_message_most_trained_on():
    settings = TrainingSettings(privacy={"noise_multiplier": 30, "epsilon": 50})
    budget = Budget(settings, 3, 100)
    # Message 7 lies with the most twins, but 8 is in the most updates: five.
    held = {0: holding(5, 1), 1: holding(5, 7, 8), 2: holding(5, 7), 3: holding(5, 7, 9)}
    held[4] = holding(5, 8)
    for cohort in ([0, 1, 2, 3], [0, 1, 4], [0, 4], [4]):
        for twin, samples_held in held.items():
            budget.reserve(twin, samples_held)
        budget.charge(cohort)
    spent = budget.summary()
    assert spent["most_holders"] == 3
    assert is_sound_and_near(spent["fleet_epsilon"], 30, 5, 1, 3)
    alone = Budget(settings, 3, 100)
    for _ in range(5):
        alone.reserve(0, held[0])
        alone.charge([0])
    assert spent["fleet_epsilon"] == alone.epsilon() == alone.fleet_epsilon() > spent["epsilon"]


def test_a_message_with_three_vehicles_can_reverse_three_updates_in_one_sum():
    clients = [holding(5, 7), holding(5, 7, 1), holding(5, 7), holding(5, 2)]
    ours = federation(clients, privacy={"unit": "vehicle", "noise_multiplier": 20})
    ours.run_round(1)
    ours.run_round(2)
    spent = ours.server.budget.summary()
    assert spent["most_holders"] == 3 and is_sound_and_near(spent["fleet_epsilon"], 20 / 6, 2)


def test_a_vehicle_whose_training_diverges_is_not_seen_to():
    results = []
    for value in (0, np.nan):
        ours = federation([rows(value, 5), rows(0.1, 5)], privacy={"unit": "vehicle"})
        results.append((ours.run_round(1), ours.server.weights.tolist()))
    assert results[0] == results[1]
