"""The manual's examples. The introductory ones are run here, and the rest in test_doc_commands."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer

from commands.app import app
from scenarios import load
from sim.can.settings import CARS
from tests.manual import DOCS, PAGES, ROOT, blocks, call, call_inline, commands

OPENING_WITH_AN_EXAMPLE = "beacons learning outputs privacy radio roads scenarios sweeps"
EXACT = {"abs": 0}
# Trained weights are bit-identical only between machines of one type.
TRAINED = {"abs": 0.5, "rel": 0.01}
_BLOCK = r"(?:`([\w-]+\.yaml)`:\n\n)?^```(\w+)\n(.*?)^```"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def figures_apart(line):
    parts = re.split(r"(\d[\d,]*(?:\.\d+)?)", " ".join(line.split()))
    return parts[::2], [float(number.replace(",", "")) for number in parts[1::2]]


def assert_printed(shown, printed, tolerance):
    """Each line shown was printed, in that order. The page may leave lines out."""
    remaining = map(figures_apart, printed.splitlines())
    for line in shown.splitlines():
        words, figures = figures_apart(line)
        expected = (words, pytest.approx(figures, **tolerance))
        assert line in ("", "…") or expected in remaining, f"{line}\nis not in\n{printed}"


def follow(text, capsys, tolerance):
    """Do as a reader would: save the named scenarios, run the code, and compare the output."""
    compared = 0
    for name, language, block in re.findall(_BLOCK, text, re.M | re.S):
        if language == "yaml":
            Path(name).write_text(block)
        elif language == "python":
            exec(block, {})
        elif language == "sh":
            call_inline(block)
        else:
            printed = capsys.readouterr()
            # Progress comes first and the paths last, both on standard error.
            assert_printed(block, printed.err + printed.out + printed.err, tolerance)
            compared += 1
    assert compared


@pytest.mark.parametrize("name", OPENING_WITH_AN_EXAMPLE.split())
def test_the_opening_example_prints_what_the_page_shows(name, capsys):
    example = (DOCS / f"{name}.md").read_text().split("\n## ")[1]
    follow(example, capsys, TRAINED if name in ("learning", "privacy") else EXACT)


@pytest.mark.parametrize(("name", "tolerance"), [("scenario", EXACT), ("clients", TRAINED)])
def test_the_tutorial_prints_what_the_page_shows(name, tolerance, capsys):
    follow((DOCS / f"tutorial-{name}.md").read_text(), capsys, tolerance)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_their_options(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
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
    for words in commands(blocks(page, "sh")[1]):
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


def test_the_page_names_every_module_that_a_users_own_could_shadow():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    names = [*setuptools["py-modules"], *setuptools["packages"]["find"]["include"]]
    section = (DOCS / "scenarios.md").read_text().partition("same name as ours")[2]
    assert [name for name in names if f"`{name.rstrip('*')}`" not in section] == []


def test_help_explains_arguments_in_plain_text(capsys):
    call(["run", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert "SCENARIO A YAML file, or a bundled scenario's name. [required]" in shown
