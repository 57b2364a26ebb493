import numpy as np
import pytest
from pydantic import ValidationError

from foundation.errors import InputError
from foundation.plugins import load_plugins
from tests.twins.learning.toy import MeanLearner, rows
from twins.beacon_ids.model import BeaconModel
from twins.beacon_ids.networks import MODELS, build_network
from twins.beacon_ids.training.pipeline import train_federated
from twins.beacon_ids.training.settings import BeaconTraining
from twins.learning import backends
from twins.learning.executor import InlineExecutor
from twins.learning.server import Roster, Server
from twins.learning.strategies import STRATEGIES
from twins.learning.task import Samples

PLUGIN = """
from flwr.serverapp.strategy import FedAdam, FedMedian, QFedAvg
from torch import nn

def tiny(steps, features, classes):
    width = steps * features
    return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(width), nn.Linear(width, classes))

MODELS = {"tiny": tiny, "misfit": lambda steps, features, classes: nn.Flatten()}
MODELS["no_arguments"] = lambda: nn.Flatten()
MODELS["narrow"] = lambda steps, features, classes: nn.Linear(1, classes)
MODELS["pair"] = lambda steps, features, classes: nn.GRU(features, classes)
STRATEGIES = {"middle": FedMedian, "unmade": QFedAvg, "other": dict, "q": lambda: QFedAvg(0.1)}
STRATEGIES["adam"] = lambda: FedAdam(eta=0.03, min_train_nodes=1, min_available_nodes=1)
"""


@pytest.fixture(autouse=True)
def fresh_registries(monkeypatch):
    monkeypatch.setattr(MODELS, "loaded", {})
    monkeypatch.setattr(STRATEGIES, "loaded", {})


def write(tmp_path, text):
    (tmp_path / "mine.py").write_text(text)
    return tmp_path / "mine.py"


def test_a_users_module_and_strategy_train_save_and_load(tmp_path):
    load_plugins([write(tmp_path, PLUGIN)])
    settings = BeaconTraining(model="tiny", strategy="middle", rounds=4, learning_rate=0.1)
    # 129 samples leave a last batch of one, which batch normalisation cannot train on.
    x = np.random.default_rng(0).normal(size=(3, 129, 3, 4)).astype(np.float32)
    y = (x[:, :, 0, 0] > 0).astype(int)
    model = train_federated(list(map(Samples, x, y)), settings, ["normal", "odd"], 0).model
    model.save(tmp_path / "tiny.safetensors")
    loaded = BeaconModel.load(tmp_path / "tiny.safetensors")
    assert (loaded.predict(x[0]) == y[0]).mean() > 0.9 and loaded.macs >= 24

    MODELS.loaded.clear()
    with pytest.raises(InputError, match="needs the plug-in model 'tiny'"):
        BeaconModel.load(tmp_path / "tiny.safetensors")


def test_an_installed_plugin_is_found_without_being_run(tmp_path, monkeypatch):
    metadata = tmp_path / "mine-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[fleet_twin.models]\nmine = installed_net:build\n")
    (tmp_path / "installed_net.py").write_text(f"open(r'{tmp_path}/ran', 'w').close()\nbuild = max")
    monkeypatch.syspath_prepend(tmp_path)
    BeaconTraining(model="mine")
    assert not (tmp_path / "ran").exists()
    assert build_network("mine", 3, 4, 9).build is max


@pytest.mark.parametrize("name", ["torch.nn:Linear", "mine.py", "flwr.serverapp.strategy.Krum"])
@pytest.mark.parametrize("key", ["model", "strategy"])
def test_a_setting_cannot_name_code(key, name):
    with pytest.raises(ValidationError, match=f"unknown {key}"):
        BeaconTraining(**{key: name})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1", "must define one of .*MODELS"),
        ("MODELS = ['a']", "must be a dict"),
        ("MODELS = {'lstm-3l': max}", "is built in"),
        ("\ndef broken(:", "mine.py:2"),
        ("\n\nimport no_such_module", "mine.py:3: ModuleNotFoundError"),
    ],
)
def test_a_bad_plugin_is_explained(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_plugins([write(tmp_path, text)])


def test_a_module_must_give_one_score_a_class(tmp_path):
    load_plugins([write(tmp_path, PLUGIN)])
    with pytest.raises(InputError, match="one score a class"):
        backends.initial_weights(build_network("misfit", 3, 4, 9), 0)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"model": "no_arguments"}, r"called with \(steps, features, classes\): TypeError"),
        ({"model": "narrow"}, r"windows of shape \(2, 3, 4\): RuntimeError"),
        ({"model": "pair"}, "gives a tuple"),
        ({"strategy": "unmade"}, "no arguments: TypeError.*client_learning_rate"),
        ({"strategy": "other"}, "made a dict"),
        ({"strategy": "q"}, "cannot use these updates.*train_loss"),
    ],
)
def test_a_plugin_that_does_not_fit_is_explained(tmp_path, setting, cause):
    load_plugins([write(tmp_path, PLUGIN)])
    clients = [Samples(np.zeros((4, 3, 4), np.float32), np.arange(4) % 2)] * 2
    with pytest.raises(InputError, match=cause):
        train_federated(clients, BeaconTraining(**setting), ["normal", "odd"], 0)


def test_a_users_server_optimiser_steps_from_the_global_model(tmp_path):
    load_plugins([write(tmp_path, PLUGIN)])
    roster = Roster(["a"], [0], 2, 1, 1)
    server = Server(
        BeaconTraining(strategy="adam"), np.zeros(4, np.float32), InlineExecutor(), roster, 0
    )
    # A roadside unit sends out a model of its own, far from the server's.
    opened = server.open(1, MeanLearner(), {0: rows(1, 5)}, np.full(4, 50, np.float32))
    server.close(opened, [0])
    assert (server.weights > 0).all() and (server.weights < 0.1).all()


def test_without_a_compiler_training_is_eager_and_says_so(monkeypatch):
    network = build_network("mlp-2hl", 3, 4, 9)
    assert backends.choose_backend(BeaconTraining(), network).fused
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    backend = backends.choose_backend(BeaconTraining(), network)
    assert not backend.fused and "eager" in backend.notes[0]
