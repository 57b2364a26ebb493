"""Both detectors' files, through the same checks."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from foundation.errors import InputError
from twins.beacon_ids.model import BeaconModel
from twins.can_ids.model import MODELS, load_model, save_model

CAN = sorted(MODELS.glob("*.safetensors"))
BEACON = sorted((MODELS.parents[1] / "beacon_ids/models").glob("*.safetensors"))
BOTH = pytest.mark.parametrize(
    ("load", "path", "other"),
    [(load_model, CAN[0], BEACON[0]), (BeaconModel.load, BEACON[0], CAN[0])],
)


@pytest.mark.parametrize("path", BEACON, ids=lambda path: path.stem)
def test_a_bundled_beacon_model_is_saved_as_the_same_bytes(path, tmp_path):
    BeaconModel.load(path).save(tmp_path / path.name)
    assert (tmp_path / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("path", CAN, ids=lambda path: path.stem)
def test_a_bundled_can_model_is_saved_with_the_same_contents(path, tmp_path):
    save_model(load_model(path), saved := tmp_path / path.name)
    np.testing.assert_equal(load_file(saved), load_file(path))
    before, after = (safe_open(each, "numpy").metadata() for each in (path, saved))
    # A file may leave out what the encoding has by default.
    assert json.loads(before.pop("encoding")).items() <= json.loads(after.pop("encoding")).items()
    assert before == after


@BOTH
def test_the_other_detectors_file_is_refused(load, path, other):
    with pytest.raises(InputError, match=r"is not a \w+ detector; `train \w+` makes one"):
        load(other)


@BOTH
def test_a_missing_tensor_is_named(load, path, other, tmp_path):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors = load_file(path)
    for name in [name for name in tensors if "weight" in name or "scaler" in name]:
        rest = {key: values for key, values in tensors.items() if key != name}
        save_file(rest, tmp_path / path.name, metadata)
        with pytest.raises(InputError, match=f"is damaged: it lacks '{name}'"):
            load(tmp_path / path.name)
