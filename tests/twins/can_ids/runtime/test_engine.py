from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.twins.can_ids.random_models import random_model, random_windows
from twins.can_ids.encoding import pixels
from twins.can_ids.network import Bnn
from twins.can_ids.runtime.engine import Engine


def sparse_and_dense(seed, count, planes):
    """Half the windows are nearly blank, as real images are."""
    windows = random_windows(seed, count, planes)
    for other in (1, 2, 3):
        windows[::2] &= random_windows(seed + 1000 * other, count, planes)[::2]
    return windows


def split_coarse_head(model, windows):
    """The model with FC3 centred on these windows, so that both stages get work."""
    network = Bnn.of(model)
    with torch.no_grad():
        hidden = network.blocks["fc2"](network.trunk(torch.from_numpy(pixels(windows)).float()))
        centre = network.blocks["fc3"].conv(hidden).mean().item() + 0.013
    norm = model.parameters["fc3.norm"].copy()
    norm[1:3, 0] = 0, centre
    return replace(model, parameters={**model.parameters, "fc3.norm": norm})


@pytest.mark.parametrize(
    ("channels", "planes", "bits"),
    [
        (None, 1, 1),
        (None, 3, 1),
        ((39, 54, 33, 10, 192), 1, 1),
        ((5, 8, 3, 4, 7), 1, 1),
        ((70, 130, 65, 17, 40), 1, 1),
        ((66, 20, 9, 8, 16), 3, 1),
        ((20, 33, 17, 8, 16), 1, 2),
        ((7, 8, 17, 8, 16), 1, 4),
        ((24, 70, 12, 8, 16), 3, 4),
    ],
)
def test_verdicts_equal_brevitas(channels, planes, bits):
    seed = sum(channels or ()) + planes
    windows = sparse_and_dense(seed, 32, planes)
    model = random_model(seed, channels, planes, coarse_bits=bits, hidden=37)
    model = split_coarse_head(model, windows)
    assert any((model.parameters[f"conv{n}.norm"][0] < 0).any() for n in range(1, 6))
    with torch.no_grad():
        coarse, fine = Bnn.of(model)(torch.from_numpy(pixels(windows)).float())
    alarms, classes = (coarse >= 0).numpy(), fine.argmax(1).numpy()
    assert 0 < alarms.sum() < len(alarms)

    engine = Engine(model)
    verdict, ran_fine = engine.judge(windows)
    assert np.array_equal(ran_fine, alarms)
    assert np.array_equal(verdict, classes * alarms)
    sums, every_class = engine.both_stages(windows)
    assert np.array_equal(sums >= model.coarse[1].thresholds[0], alarms)
    assert np.array_equal(every_class, classes)


def test_channels_that_always_or_never_fire_equal_brevitas():
    model = random_model(4, (40, 50, 20, 12, 16))
    for layer in ("conv1", "conv2", "conv3", "conv4", "fc2"):
        model.parameters[f"{layer}.norm"][:2, :4] = [[0, 0, 1, -1], [1, -1, 1e4, -1e4]]
    windows = sparse_and_dense(4, 24, 1)
    model = split_coarse_head(model, windows)
    expected = Bnn.of(model).verdicts(torch.from_numpy(pixels(windows)).float())
    assert np.array_equal(Engine(model).classify(windows), expected.numpy())


def test_the_unknown_head_speaks_only_where_the_classes_do_not():
    model = random_model(2, (8, 8, 8, 8, 8), planes=3, unknown=True)
    windows = random_windows(2, 80, 3)
    model = split_coarse_head(model, windows)
    known = Engine(replace(model, unknown=None)).classify(windows)
    marks = np.broadcast_to(model.unknown.masks, (1, 48, 3))
    strange = ((pixels(windows) > 0) & (pixels(marks) > 0)).sum(axis=(1, 2, 3))
    expected = np.where((known == 0) & (strange > model.unknown.limit), len(model.classes), known)
    assert {0, len(model.classes)} <= set(expected.tolist())
    assert np.array_equal(Engine(model).classify(windows), expected)


def test_overlapping_windows_and_threads_change_nothing():
    model = random_model(1, (12, 12, 12, 8, 8))
    rows = random_windows(1, 50).reshape(-1, 1)
    starts = np.arange(len(rows) - 47)
    whole = Engine(model, threads=1).both_stages(rows[starts[:, None] + np.arange(48)])
    shared = Engine(model, threads=2).both_stages(rows, starts)
    assert len(set(whole[0].tolist())) > 1
    assert all(map(np.array_equal, whole, shared))


def test_windows_outside_the_rows_are_refused_and_none_is_fine():
    engine, rows = Engine(random_model(1, (4, 4, 4, 4, 4))), random_windows(0, 1)[0]
    assert len(engine.classify(rows, np.zeros(0, np.int64))) == 0
    with pytest.raises(ValueError, match="outside"):
        engine.classify(rows, np.array([1]))
    with pytest.raises(ValueError, match="planes"):
        engine.classify(random_windows(0, 1, planes=3))
