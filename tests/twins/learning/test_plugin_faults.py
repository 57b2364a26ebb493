"""Whatever goes wrong in a user's model or strategy is one message that says where."""

import re
import subprocess
import sys

import pytest

from commands.train_beacons import train_beacons
from foundation.errors import InputError
from scenarios import run
from scenarios.loading import load_plan
from tests.commands.test_train_beacons import write_messages
from tests.twins.learning.test_plugins import fresh_registries  # noqa: F401
from tests.twins.learning.test_ray import ROOT
from twins.beacon_ids.networks import build_network

PLUGIN = """\
import threading
import torch
from flwr.app import ArrayRecord, ConfigRecord
from flwr.serverapp import strategy as flower
from torch import nn

class Net(nn.Module):
    fails = staticmethod(lambda net, windows: False)
    def __init__(self, steps, features, classes):
        super().__init__()
        self.layer = nn.Linear(steps * features, classes)
    def forward(self, windows):
        if len(windows) > 2 and self.fails(self, windows):
            raise KeyError("wheel_count")  # forward
        return self.layer(windows.flatten(1))

class Training(Net):
    fails = staticmethod(lambda net, windows: net.training)

class Judging(Net):
    fails = staticmethod(lambda net, windows: not net.training)

class Short(Net):
    def forward(self, windows):
        return super().forward(windows)[:2]

def unbuilt(*shape):
    return 1 / 0  # unbuilt

LOCK = threading.Lock()
def locked(*shape):
    with LOCK:
        return Net(*shape)

def editing(edit):
    class Editing(flower.FedAvg):
        def configure_train(self, number, arrays, config, grid):
            messages = list(super().configure_train(number, arrays, config, grid))
            return edit(messages, messages[0].content, grid) or messages
    return Editing

def answering(answer):
    class Answering(flower.FedAvg):
        def aggregate_train(self, number, replies):
            return answer(number, super().aggregate_train(number, replies))
    return Answering

def second_round(number, answer):
    assert number != 2, "not again"  # second_round
    return answer

MODELS = {"training": Training, "judging": Judging, "short": Short, "unbuilt": unbuilt}
MODELS |= {"locked": locked}
STRATEGIES = {
    "fixed": lambda: flower.DifferentialPrivacyClientSideFixedClipping(flower.FedAvg(), 1, 1, 2),
    "adaptive": lambda: flower.DifferentialPrivacyClientSideAdaptiveClipping(flower.FedAvg(), 0, 2),
    "server": lambda: flower.DifferentialPrivacyServerSideFixedClipping(flower.FedAvg(), 0.1, 1, 2),
    "q": lambda: flower.QFedAvg(0.1),
    "patient": lambda: flower.FedAvg(min_available_nodes=50),
    "idle": lambda: flower.FedAvg(fraction_train=0),
    "wary": lambda: flower.Bulyan(num_malicious_nodes=3),
    "two": editing(lambda sent, content, grid: content.update(control=content["arrays"])),
    "twice": editing(lambda sent, content, grid: sent * 2),
    "bare": editing(lambda sent, content, grid: content.update(config=ConfigRecord())),
    "longer": editing(lambda sent, content, grid: content["config"].update(epochs=3)),
    "unclipped": editing(lambda s, content, grid: content["config"].pop("gradient-clip", 0) and s),
    "probing": editing(lambda sent, content, grid: grid.send_and_receive(sent) and sent),
    "raising": editing(lambda sent, content, grid: {}["wheel_count"]),  # raising
    "late": answering(second_round),
    "empty": answering(lambda number, answer: (ArrayRecord(), None)),
}
"""
SCENARIO = """
duration: 30 s
tick: 500 ms
roads: {grid: {columns: 2, rows: 2, block: 100 m}}
vehicles: [{name: car, count: 6, can: null}]
attacks: [{kind: v2x.random_position, target: car, share: 0.5}]
learning: {model: mlp-1hl, rounds: 2, round_every: 10 s}
"""


def at(mark):
    (line,) = (at for at, text in enumerate(PLUGIN.splitlines(), 1) if text.endswith(f"# {mark}"))
    return rf"mine\.py:{line}: "


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    return tmp_path / "mine.py"


@pytest.fixture
def check(tmp_path, plugin):
    (tmp_path / "s.yaml").write_text(SCENARIO)
    return lambda *sets: load_plan(tmp_path / "s.yaml", [f"learning.{s}" for s in sets], [plugin])


IN_TRAINING = "round 1: the plug-in model 'training' failed in training: KeyError: 'wheel_count'$"
RAISING = [
    ("model=training", at("forward") + r"(car|client)/0, " + IN_TRAINING),
    ("model=judging", at("forward") + ".*'judging' failed in judging windows: KeyError"),
    ("model=short", r"/0, round 1: the plug-in model 'short' gives \(2, \d\) for"),
    ("model=unbuilt", at("unbuilt") + "the plug-in model 'unbuilt' failed when called with"),
    ("strategy=raising", at("raising") + "round 1: .*'raising' failed in configure_train: KeyE"),
    ("strategy=late", at("second_round") + "round 2: .*failed in aggregate_train: .*not again"),
]
UNFIT = [
    ("strategy=fixed", "'clipping_norm', which needs a client mod"),
    ("strategy=adaptive", "'clipping_norm', which needs a client mod"),
    ("strategy=q", "cannot use these updates"),
    ("strategy=patient", "waits for 50 clients"),
    ("strategy=idle", "invites nobody"),
    ("strategy=wary", "needs 15 updates"),
    ("strategy=two", "sends the records arrays, config, control, but twins read one array record"),
    ("strategy=twice", "twice"),
    ("strategy=bare", "drops or changes"),
    ("strategy=empty", "returns the arrays {}"),
]


@pytest.mark.parametrize(("setting", "message"), RAISING)
def test_a_plugin_that_raises_in_a_run_is_named(check, tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        run(check(setting), tmp_path / "run", executor="inline", replay=False)


@pytest.mark.parametrize(
    ("setting", "message"),
    [RAISING[0], ("model=locked", "cannot be sent to Ray's workers: .*lock")],
)
def test_on_ray_too_it_is_one_line(check, tmp_path, plugin, setting, message):
    options = ["--plugin", plugin, "--set", f"learning.{setting}", "--out", tmp_path / "run"]
    command = [sys.executable, "run_sim.py", "run", tmp_path / "s.yaml", "--workers=1", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert re.search(message, " ".join(done.stderr.split()))


@pytest.mark.parametrize(("setting", "message"), UNFIT)
def test_a_strategy_that_twins_cannot_serve_fails_the_check(check, setting, message):
    with pytest.raises(InputError, match=message):
        check(setting)


@pytest.mark.parametrize(("setting", "message"), RAISING + UNFIT)
def test_train_beacons_says_the_same(tmp_path, plugin, setting, message):
    source, out = write_messages(tmp_path / "m.csv"), tmp_path / "m.safetensors"
    overrides = ["clients=4", "rounds=2", setting]
    with pytest.raises(InputError, match=message):
        train_beacons([source], out, overrides, executor="inline", plugins=[plugin])
    assert not out.exists()


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("longer", "changes 'epochs'"),
        ("unclipped", "changes 'gradient-clip'"),
        ("probing", "under privacy, twins answer only"),
    ],
)
def test_a_strategy_cannot_get_round_the_accountant(check, tmp_path, strategy, message):
    with pytest.raises(InputError, match=message):
        run(check(f"strategy={strategy}", "privacy={}"), tmp_path / "run", executor="inline")


@pytest.mark.parametrize("strategy", ["server", "longer", "probing"])
def test_a_strategy_that_twins_can_serve_trains(check, tmp_path, strategy):
    result = run(check(f"strategy={strategy}"), tmp_path / "run", executor="inline", replay=False)
    assert result.summary["learning"]["rounds_completed"] == 2


def test_an_installed_plugin_that_raises_at_import_is_named(tmp_path, monkeypatch):
    metadata = tmp_path / "broken-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[fleet_twin.models]\nbroken = broken_net:build\n")
    (tmp_path / "broken_net.py").write_text("\nimport no_such_module")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"broken_net\.py:2: the plug-in model 'broken' failed"):
        build_network("broken", 3, 4, 9)
