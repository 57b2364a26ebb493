"""The CAN tutorial and the CAN pages' opening examples print what the pages show."""

import re
from pathlib import Path

import pytest

from tests.manual import DOCS, blocks, call, commands

# A fenced block, and the file that the sentence before it ends by naming, if any.
BLOCK = re.compile(r"(?:`([\w./-]+)`[^`.\n]*:\n\n)?^```(\w+)\n(.*?)^```", re.M | re.S)
NUMBER = re.compile(r"(?<!\S)\d[\d,.]*%?")
ACCURACY = re.compile(r"Accuracy ([\d.]+)% on ([\d,]+) windows")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("commands.output.console._width", 120)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip() not in ("", "...")]


def assert_shown(shown, printed):
    """The page's lines were printed in that order, perhaps among others."""
    if expected := ACCURACY.search(shown):
        # Training rounds differently on each processor, so its scores need only be close.
        accuracy, windows = ACCURACY.search(printed).groups()
        assert float(accuracy) == pytest.approx(float(expected[1]), abs=2)
        assert windows == expected[2]
        shown, printed = NUMBER.sub("N", shown), NUMBER.sub("N", printed)
    remaining = iter(lines(printed))
    for line in lines(shown):
        assert line in remaining, f"{line!r} is not in its place in:\n{printed}"


def follow(text, capsys):
    """Do as a reader would, and return how many outputs were compared."""
    compared = 0
    for name, language, body in BLOCK.findall(text):
        if language == "sh":
            for words in commands(body):
                call(words)
            printed = "".join(capsys.readouterr())
        elif language == "text":
            assert_shown(body, Path(name).read_text() if name else printed)
            compared += 1
        else:
            Path(name).write_text(body)
    return compared


def test_the_tutorial(capsys):
    page = DOCS / "tutorial-can.md"
    assert follow(page.read_text(), capsys) == len(blocks(page, "text")) > 0


@pytest.mark.parametrize("name", ["can", "can-detector", "detection", "files", "accelerators"])
def test_the_opening_example(name, capsys):
    example = (DOCS / f"{name}.md").read_text().split("\n## ")[1]
    assert follow(example, capsys)


def test_the_python_examples_find_the_flood():
    names = {}
    for page in ("can.md", "detection.md"):
        [program] = blocks(DOCS / page, "python")
        exec(program, names)
    assert {names["model"].verdicts[verdict] for verdict in names["verdicts"]} == {"normal", "dos"}
