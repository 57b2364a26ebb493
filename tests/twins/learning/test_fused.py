from dataclasses import replace

import numpy as np
import pytest
import torch

from foundation.alignment import aligned_zeros
from twins.beacon_ids.networks import NETWORKS
from twins.learning import eager
from twins.learning.backends import initial_weights
from twins.learning.fused import kernels, trainer
from twins.learning.fused.matmul import LANES, matmul
from twins.learning.layers import FloatNetwork
from twins.learning.task import Recipe, Samples


def samples(count, steps=3, features=4, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, steps, features)).astype(np.float32)
    return Samples(x, (x[:, -1, 0] > x[:, 0, 1]) + 2 * (x[:, -1, 2] > 1))


def without_dropout(name, steps=3, features=4):
    return FloatNetwork(
        tuple(replace(layer, dropout=0) for layer in NETWORKS[name]), steps, features, 9
    )


@pytest.mark.parametrize(("rows", "depth"), [(1, 1), (9, 0), (7, 33), (48, 5)])
@pytest.mark.parametrize("add", [False, True])
def test_matmul_equals_numpy(rows, depth, add):
    random = np.random.default_rng(rows)
    a, b, out, bias = (
        random.normal(size=shape).astype(np.float32)
        for shape in [(depth, rows), (depth, 2 * LANES), (rows + 1, 2 * LANES), rows]
    )
    expected = out.copy()
    expected[:rows] = a.T @ b + bias[:, None] + add * out[:rows]
    matmul(out[:rows], a.T, b, bias, add)
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_tanh_is_exact_to_rounding():
    x = np.linspace(-12, 12, 4001, dtype=np.float32)
    np.testing.assert_allclose([kernels.tanh(value) for value in x], np.tanh(x), atol=5e-7)


def test_dropout_drops_its_share_afresh_each_time_and_keeps_the_mean():
    first, second = aligned_zeros(2, 4, 20_000)
    key = np.array([5], np.uint64)
    kernels.draw_mask(first, 0.2, key)
    kernels.draw_mask(second, 0.2, key)
    np.testing.assert_allclose((first == 0).mean(axis=1), 0.2, atol=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.04, abs=0.005)


class FixedMask(torch.nn.Module):
    def __init__(self, mask, count):
        super().__init__()
        self.mask = torch.tensor(mask[0, :, :count].T)

    def forward(self, x):
        return x * self.mask


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("steps", "features"), [(2, 4), (6, 19)])
def test_gradients_equal_autograd_under_the_same_dropout(name, steps, features):
    network, data = FloatNetwork(NETWORKS[name], steps, features, 9), samples(50, steps, features)
    weights = eager.flatten(module := eager.build(network, seed=1))
    recipe = Recipe(1, 64, 1e-3, False, seed=2)
    _, loss = trainer.train(network, weights, data, recipe)
    passes = trainer.passes_for(network, 64, True, False)

    masks = iter(passes.masks)
    for index, layer in enumerate(network.hidden):
        if layer.dropout:
            module.dropouts[index] = FixedMask(next(masks), 50)
    order = np.random.default_rng(2).permutation(50)
    expected = torch.nn.functional.cross_entropy(
        module(torch.tensor(data.x[order])), torch.tensor(data.y[order])
    )
    expected.backward()
    gradient = torch.cat([parameter.grad.ravel() for parameter in module.parameters()]).numpy()
    passes.weights[:] = passes.gradient
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    np.testing.assert_allclose(passes.unload(), gradient, atol=2e-7, rtol=1e-3)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("flat", "proximal_mu"), [(False, 0), (True, 0.5)])
def test_training_and_scores_equal_plain_pytorch(name, flat, proximal_mu):
    network, data = replace(without_dropout(name), flat=flat), samples(100)
    start, recipe = initial_weights(network, 0), Recipe(2, 24, 1e-3, True, 3, proximal_mu)
    ours, our_loss = trainer.train(network, start, data, recipe)
    theirs, their_loss = eager.train(network, start, data, recipe)
    assert our_loss == pytest.approx(their_loss, rel=1e-4)
    assert np.linalg.norm(ours - theirs) < 2e-3 * np.linalg.norm(theirs - start)
    np.testing.assert_allclose(
        trainer.scores(network, ours, data.x), eager.scores(network, ours, data.x), atol=1e-5
    )


def test_a_job_does_not_depend_on_the_one_before_it():
    network, data = FloatNetwork(NETWORKS["lstm-3l"], 3, 4, 9), samples(40)
    start, recipe = initial_weights(network, 0), Recipe(2, 64, 1e-3, True, seed=3)
    first, _ = trainer.train(network, start, data, recipe)
    broken = samples(70)
    broken.x[:] = np.nan
    assert np.isnan(trainer.train(network, start, broken, recipe)[0]).any()
    assert np.array_equal(trainer.train(network, start, data, recipe)[0], first)


def test_a_score_does_not_depend_on_its_batch():
    network, x = without_dropout("gru-4l"), samples(150).x
    weights = initial_weights(network, 0)
    together = trainer.scores(network, weights, x)
    assert np.array_equal(trainer.scores(network, weights, x[77:80]), together[77:80])
    assert trainer.scores(network, weights, x[:0]).shape == (0, 9)


def test_bf16_follows_fp32_closely_but_not_exactly():
    network, data = without_dropout("lstm-3l"), samples(128)
    start, recipe = initial_weights(network, 0), Recipe(1, 64, 1e-3, False, seed=3)
    exact, _ = trainer.train(network, start, data, recipe)
    rounded, _ = trainer.train(network, start, data, recipe, bf16=True)
    assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact - start)
