"""Finds the examples in the manual's pages, and calls the command line."""

import re
import shlex
from pathlib import Path

import run_sim

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(text):
    lines = re.findall(r"^run-sim (.*)", text.replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def call(words):
    assert not run_sim.app(list(words), standalone_mode=False)


def call_inline(text):
    """Run a text's commands without starting Ray."""
    for words in commands(text):
        call([*words, *["--executor=inline"] * (words[0] in ("run", "sweep"))])
