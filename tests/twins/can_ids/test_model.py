from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.numpy import save_file

from foundation.errors import InputError
from tests.twins.can_ids.random_models import random_model, random_windows
from twins.can_ids.encoding import pixels
from twins.can_ids.layers import CONVOLUTIONS, latent, stored, with_alarm_threshold
from twins.can_ids.model import load_model, save_model
from twins.can_ids.network import Bnn


def through(layers, values):
    for layer in layers:
        padded = F.pad(values, [layer.padding] * 4, value=-1.0)
        sums = F.conv2d(padded, torch.tensor(layer.weights).float(), stride=layer.stride)
        values = torch.where(sums >= torch.tensor(layer.thresholds)[:, None, None], 1.0, -1.0)
    return values


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_folded_layers_equal_brevitas(bits):
    model = random_model(bits, planes=3, coarse_bits=bits)
    model.parameters["conv2.norm"][0, 0] = 0
    model.parameters["conv1.norm"][1:3, 0] = 0
    images = torch.from_numpy(pixels(random_windows(0, 8, 3))).float()
    network, features = Bnn.of(model), through(model.trunk, images)
    assert torch.equal(features, network.trunk(images))
    coarse, fine = network(images)
    assert torch.equal(through(model.coarse, features).flatten() > 0, coarse >= 0)
    dots = through(model.fine, features).flatten(1).numpy() @ model.scores.weights.T
    assert np.allclose(model.scores.scale * dots + model.scores.bias, fine.detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("channels", "weights"),
    [
        ((48, 96, 96, 192, 192), 622_512),
        ((39, 54, 33, 10, 192), 55_593),
        ((35, 24, 29, 32, 192), 77_787),
    ],
)
def test_weight_counts_are_the_papers(channels, weights):
    assert random_model(0, channels).weight_count(CONVOLUTIONS) == weights


def test_stored_weights_keep_their_signs():
    weights = np.array([-1, -0.5, -1e-9, 0, 1e-9, 0.5, 1], np.float32)
    assert ((latent(stored(weights)) > 0) == (weights >= 0)).all()
    assert np.abs(latent(stored(weights)) - weights).max() <= 1 / 256


@pytest.mark.parametrize("seed", range(6))
def test_the_alarm_threshold_can_be_set(seed):
    model = random_model(seed, coarse_bits=(1, 2, 4)[seed % 3])
    for threshold in (-9, 0, 4):
        parameters = with_alarm_threshold(model.architecture, model.parameters, threshold)
        assert replace(model, parameters=parameters).coarse[-1].thresholds == [threshold]


def test_a_file_holds_the_whole_model(tmp_path):
    model = replace(random_model(1, planes=3, unknown=True), recipe={"seed": 4})
    save_model(model, tmp_path / "m.safetensors")
    loaded = load_model(tmp_path / "m.safetensors")
    for part in ("architecture", "verdicts", "recipe"):
        assert getattr(loaded, part) == getattr(model, part)
    np.testing.assert_equal(loaded.parameters, model.parameters)
    np.testing.assert_equal(vars(loaded.unknown), vars(model.unknown))
    np.testing.assert_equal(vars(loaded.encoding.habits), vars(model.encoding.habits))


def test_bad_files_are_refused_with_their_cause(tmp_path):
    path, model = tmp_path / "m.safetensors", random_model(1)
    path.write_text("not a model")
    with pytest.raises(InputError, match="not a safetensors file"):
        load_model(path)
    save_file({"x": np.zeros(1)}, path)
    with pytest.raises(InputError, match="not a CAN detector"):
        load_model(path)
    save_model(replace(model, classes=model.classes[:3]), path)
    with pytest.raises(InputError, match=r"damaged.*fc1\.weight"):
        load_model(path)
    with pytest.raises(InputError, match="did you mean 'sedan'"):
        load_model("sedn")


def test_saving_one_model_again_gives_the_same_bytes(tmp_path):
    model = replace(load_model("sedan-plus"), recipe={"log": 'größe \x7f\n"1".log'})
    for number in range(4):
        save_model(model, tmp_path / f"{number}.safetensors")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    assert load_model(tmp_path / "0.safetensors").recipe == model.recipe
