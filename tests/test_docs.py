"""The manual's examples. The introductory ones are run here, and the rest in test_doc_commands."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from commands.app import app
from scenarios import load
from sim.can.settings import CARS
from tests.manual import PAGES, ROOT, blocks, call, commands


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_their_options(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    inline = [shlex.split(line) for line in re.findall(r"`run-sim ([^`]+)`", text)]
    for words in commands(text) + inline:
        command = typer.main.get_command(app)
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        used = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert used <= known | {"--help"}, words


def test_the_readme_leads_from_a_dbc_to_labelled_logs_and_a_sweep():
    readme = PAGES[0]
    shutil.copy(CARS / "sedan.dbc", "my-car.dbc")
    Path("my-car.yaml").write_text(blocks(readme, "yaml")[0])
    attack, [sweep] = map(commands, blocks(readme, "sh"))
    for words in attack:
        call(words)
    assert '"attacks_detected": 2' in Path("runs/my-car/summary.json").read_text()
    assert list(Path("logs").glob("*.labels.csv"))

    shorter = ("duration=4 s", "attacks=[]", "vehicles.0.can=null", "learning.round_every=3 s")
    call([*sweep, "--executor", "inline", *(f"--set={change}" for change in shorter)])
    assert len(Path("runs/demo-sweep/table.csv").read_text().splitlines()) == 1 + 3 * 3


def test_the_first_scenario_page():
    page = ROOT / "docs" / "scenarios.md"
    for words in commands("".join(blocks(page, "sh"))):
        call(words)
    assert Path("runs/town/replay.html").exists()
    for text in blocks(page, "yaml"):
        Path("example.yaml").write_text(text)
        assert load("example.yaml").attacks


@pytest.mark.parametrize("name", ["scenarios.md", "sweeps.md"])
def test_python_examples(name, capsys):
    [program] = blocks(ROOT / "docs" / name, "python")
    exec(program, {})
    assert "shape:" in capsys.readouterr().out


def test_help_explains_arguments_in_plain_text(capsys):
    call(["run", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert "SCENARIO A YAML file, or a bundled scenario's name. [required]" in shown
