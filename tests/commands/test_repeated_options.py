from pathlib import Path

import click
import pytest
import typer

from commands.app import app
from foundation.errors import InputError
from scenarios import load
from tests.manual import call


def single_valued(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_valued(inner, (*words, name))
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            yield words, option.opts[0]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_option_of_one_value_refuses_a_second():
    found = list(single_valued(typer.main.get_command(app)))
    assert {(("run",), "--out"), (("train", "beacons"), "--seed")} <= set(found)
    for words, option in found:
        with pytest.raises(InputError, match=f"{option} takes one value"):
            call([*words, option, "1", f"{option}=2"])


@pytest.mark.parametrize(
    "line",
    [
        "check demo --set seed=1 --set seed=2",
        "check starter --set vehicles.car.count=3 --set vehicles[0].count=4",
        "check demo --set learning.rounds=2 --set learning=null",
        "sweep starter --set vehicles.0.count=3 --vary vehicles.car.count=3,4",
        "sweep starter --vary vehicles.0.count=3,4 --vary vehicles.car.count=5",
        "train can sedan-training --plus --set can_training.image=paper",
        "train beacons x.csv --set rounds=2 --set learning.rounds=3",
    ],
)
def test_no_setting_undoes_an_earlier_one(line):
    with pytest.raises(InputError, match="would undo"):
        call(line.split())
    assert list(Path().iterdir()) == []


def test_settings_may_add_to_each_other_and_python_may_layer_them():
    changes = ["learning={rounds: 1}", "learning.clients=2", "seed=4", "seed=4"]
    call(["check", "starter", "--json", "--json", *(f"--set={change}" for change in changes)])
    assert load("starter", ["seed=1", "seed=2"]).seed == 2


def test_two_plugins_cannot_give_one_name(monkeypatch):
    monkeypatch.setattr("twins.beacon_ids.networks.MODELS.loaded", {})
    for name in ("a.py", "b.py"):
        Path(name).write_text("MODELS = {'mine': dict}")
    call(["check", "starter", "--plugin=a.py", "--plugin=a.py"])
    with pytest.raises(InputError, match=r"b\.py: MODELS: a\.py also defines 'mine'"):
        call(["check", "starter", "--plugin=a.py", "--plugin=b.py"])
