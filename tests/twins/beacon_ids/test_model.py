import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from foundation.errors import InputError
from twins.beacon_ids.model import FORMAT, BeaconModel
from twins.beacon_ids.networks import build_network
from twins.beacon_ids.scalers import Scaler
from twins.learning.backends import initial_weights

X = np.random.default_rng(0).normal(5, 3, (70, 3, 4)).astype(np.float32)


@pytest.fixture
def model():
    network = build_network("lstm-3l", 3, 4, 2)
    scaler, weights = Scaler.fit("standard", [X]), initial_weights(network, 0)
    classes = ("normal", "random_speed")
    return BeaconModel("lstm-3l", network, "raw", 2, classes, scaler, weights, {"rounds": 3})


def test_a_saved_model_gives_the_same_scores_and_the_same_bytes(model, tmp_path):
    model.save(tmp_path / "a.safetensors")
    loaded = BeaconModel.load(tmp_path / "a.safetensors")
    loaded.save(tmp_path / "b.safetensors")
    assert np.array_equal(loaded.scores(X), model.scores(X))
    assert (loaded.classes, loaded.recipe) == (model.classes, {"rounds": 3})
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": "9"}, "format version 9"),
        ({"classes": ["a", "b", "c"]}, "do not fit"),
        ({"lags": 99}, "damaged: lags"),
        ({"features": "smell"}, "plug-in features"),
        ({"hidden": [{"kind": "lstm", "width": 0}]}, "damaged"),
        ({"hidden": [{"kind": "dense", "width": 4}, {"kind": "gru", "width": 4}]}, "damaged"),
    ],
)
def test_a_wrong_header_is_explained(model, tmp_path, change, cause):
    model.save(path := tmp_path / "a.safetensors")
    with safe_open(path, "np") as file:
        header = json.loads(file.metadata()[FORMAT.kind])
    save_file(load_file(path), path, {FORMAT.kind: json.dumps(header | change)})
    with pytest.raises(InputError, match=cause):
        BeaconModel.load(path)


def test_other_files_are_refused(model, tmp_path):
    path = tmp_path / "a.safetensors"
    replace(model, weights=model.weights * np.float32("nan")).save(path)
    with pytest.raises(InputError, match="not finite"):
        BeaconModel.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="not a safetensors file"):
        BeaconModel.load(path)
    save_file({"weights": model.weights}, path)
    with pytest.raises(InputError, match="not a beacon detector"):
        BeaconModel.load(path)
