import numpy as np
import pytest

from scenarios.training.can import read_setup
from sim.can.logs.read import read_log
from twins.can_ids.encoder import Encoder
from twins.can_ids.model import load_model
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.training.evaluation import accuracy


@pytest.mark.parametrize(
    ("name", "file", "attack"),
    [
        ("sedan", "normal", "normal"),
        ("sedan", "dos", "dos"),
        ("sedan", "rpm", "spoof_rpm"),
        ("sedan-plus", "normal", "normal"),
    ],
)
def test_real_captures_are_classified(shared, name, file, attack):
    model, frames = load_model(name), read_log(shared / f"data/can/car_hacking_{file}.csv")
    starts = np.arange(0, len(frames) - 47, 48)
    attacked = (frames.label[starts[:, None] + np.arange(48)] > 0).any(axis=1)
    verdicts = Engine(model).classify(Encoder(model.encoding).rows(frames), starts)
    assert (verdicts == attacked * model.classes.index(attack)).mean() >= 0.995


@pytest.mark.parametrize(("name", "least"), [("sedan", 0.995), ("sedan-plus", 0.98)])
def test_a_bundled_model_still_suits_the_simulator(name, least):
    model, drives = load_model(name), read_setup([f"{name}-training"], ["seed=5"]).source
    assert model.classes == drives.classes
    assert model.recipe["data"] == "simulated" and not model.recipe["from_capture"]
    assert accuracy(model, drives.windows(model.encoding, model.classes, "check", 3000)) >= least


def test_sedan_keeps_under_a_twentieth_of_the_weights():
    assert load_model("sedan").weight_count() < 0.05 * load_model("sedan-unpruned").weight_count()
