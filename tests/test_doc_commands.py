"""The look-up pages' commands, shortened, on stand-ins for the reader's own files."""

import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from scenarios.catalogue import described_scenarios
from tests.manual import DOCS, ROOT, blocks, call, commands
from tests.scenarios.small import shortening

ATTACKED = """
duration: 12 s
roads: {file: city.net.xml}
beacons: {record_receptions: true}
vehicles:
  - {name: car, count: 1, can: {keep_frames: all}}
  - {name: van, count: 30, can: null}
attacks:
  - {kind: can.dos, target: car, start: 4 s, duration: 2 s}
  - {kind: v2x.random_position, target: van, share: 0.4}
"""
CITY = """<net>
<edge id="a" from="w" to="e"><lane speed="14" shape="0,0 900,0"/></edge>
<edge id="b" from="e" to="w"><lane speed="14" shape="900,4 0,4"/></edge>
</net>"""
TINY_TRAINING = ["channels=[8,8,8,8,8]", "hidden=8", "shown=256", "windows=1000", "held_out=500"]
TINY_TRAINING += ["pruning.shown=128", "pruning.iterations=1", "pruning.narrowest=7"]
# These need a cluster, or minutes of training that no option shortens.
NOT_RUN = ("--ray-address", "reproduce pruned-bnn", "beacons curriculum")
WRITERS = ("run", "export", "convert", "detect", "train", "prune", "replay")
PAGES = "accelerators beacons can-detector detection files learning outputs sweeps"


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("own")):
        Path("my-scenario.yaml").write_text(ATTACKED)
        for name in ("city.net.xml", "lust_nano.net.xml"):
            Path(name).write_text(CITY)
        for line in (
            "run my-scenario.yaml --out runs/demo",
            "run my-scenario.yaml --out runs/demo-2 --set attacks=[]",
            "export runs/demo --format candump --out capture.log",
            "export runs/demo --format car-hacking --out capture.csv",
            "export runs/demo --format veremi-csv --out veremi.csv",
            "export runs/demo --format veremi-json --out logs",
            "export runs/demo-2 --format candump --out attack_free.log",
            "export runs/demo-2 --format blf --out drive.blf",
            "export sedan --format qonnx",
        ):
            call(line.split())
        for name in ("DoS.csv", "RPM.csv", "DoS_dataset.csv"):
            shutil.copy("capture.csv", name)
        shutil.copy("attack_free.log", "drive.log")
        shutil.copy(ROOT / "accelerators/boards/cpu.yaml", "my-pi.yaml")
        Path("mine.csv").write_text("frame,verdict\n100,dos\n")
        for name, page in (("liars.yaml", "beacons.md"), ("fleet.yaml", "learning.md")):
            Path(name).write_text(blocks(DOCS / page, "yaml")[0])
        Path("my-net.yaml").write_text(blocks(DOCS / "accelerators.md", "yaml")[1])
        Path("my-times.csv").write_text(blocks(DOCS / "accelerators.md", "csv")[0])
    return folder


def shortened(words):
    changes, options = [], ["--force"] * (words[0] in WRITERS)
    if words[0] in ("run", "sweep") and words[1] in described_scenarios():
        changes, options = shortening(words[1]), [*options, "--executor=inline"]
        if words[0] == "sweep":
            changes = ["duration=8 s", "vehicles.0.can=null", "attacks=[]"]
    elif words[:2] == ["train", "beacons"]:
        changes, options = ["clients=2", "rounds=1"], [*options, "--executor=inline"]
    elif words[0] in ("train", "prune"):
        changes = [f"can_training.{change}" for change in TINY_TRAINING]
    # A key may be set only once, so the page's own value for it gives way.
    shorter = {change.partition("=")[0]: change for change in changes}
    words = [shorter.get(word.partition("=")[0], word) for word in words]
    return [*words, *options, *(f"--set={change}" for change in changes)]


@pytest.mark.parametrize("page", PAGES.split())
def test_every_command_succeeds(page, own_files, tmp_path, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    monkeypatch.chdir(shutil.copytree(own_files, tmp_path / "own"))
    listed = commands((DOCS / f"{page}.md").read_text())
    runnable = [words for words in listed if not any(x in shlex.join(words) for x in NOT_RUN)]
    assert runnable
    for words in runnable:
        call(shortened(words))
