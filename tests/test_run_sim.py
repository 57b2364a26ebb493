import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import run_sim

ROOT = Path(__file__).parents[1]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command line in a scratch folder, and gives its exit status and both streams."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda number, handler: None)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["run-sim", *words])
        with pytest.raises(SystemExit) as exit:
            run_sim.main()
        return (exit.value.code, *capsys.readouterr())

    return call


def test_from_a_new_scenario_to_its_replay(command):
    assert command("new", "my étude")[0] == 0
    assert command("new", "my étude")[0] == 2
    short = ("my étude.yaml", "--set", "duration=25 s", "--set", "vehicles.car.count=3")
    outline = json.loads(command("check", *short, "--json")[1])
    status, printed, _ = command("run", *short)
    assert status == 0
    assert "runs/my-étude/replay.html" in printed
    assert re.search(r"can\.dos +car/0 +10 s +[\d.]+ ms", printed)
    summary = json.loads(Path("runs/my-étude/summary.json").read_text())
    assert summary["can"]["frames"] == pytest.approx(outline["frames"], rel=0.15)
    assert summary["v2x"]["sent"] == outline["beacons"]

    status, _, complaint = command("run", *short, "--out", "runs/my-étude")
    assert (status, "--force" in complaint) == (2, True)
    assert command("replay", "runs/my-étude", "--out", "page.html")[0] == 0
    assert Path("page.html").read_bytes() == Path("runs/my-étude/replay.html").read_bytes()

    Path("runs/my-étude/replay.html").unlink()
    assert command("run", *short, "--resume")[0] == 0
    assert Path("page.html").read_bytes() == Path("runs/my-étude/replay.html").read_bytes()


def test_an_unwatched_lie_is_remarked_on_and_a_folder_is_no_page(command):
    Path("lie.yaml").write_text(
        "{duration: 2 s, vehicles: [{can: null}], attacks: [{kind: v2x.dos, target: car}]}"
    )
    assert "No beacon was judged" in command("run", "lie.yaml")[1]
    status, _, complaint = command("replay", "runs/lie", "--out", "runs", "--force")
    assert (status, complaint) == (2, "error: runs: is a folder; name a file\n")


@pytest.mark.parametrize(("name", "status"), [("town", 2), ("demo", 0)])
def test_a_bare_name_points_to_the_file_of_that_name(command, name, status):
    command("new", name)
    code, _, remark = command("check", name)
    assert (code, f"for your file, write {name}.yaml" in remark) == (status, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("run", "dmeo"), "did you mean 'demo'"),
        (("run", "demo", "--set", "seeed=1"), "--set seeed=1: seeed: unknown key"),
        (("check", "nowhere/x.yaml"), "no folder"),
        (("check", "demo", "--set", "tick=1ms"), "at least 10 ms and at most 1 s, but got 1ms"),
        (("check", "demo", "--set", "attacks.0.every=0"), "at least 20 us and at most 1 h"),
        (("check", "demo", "--set", "radio.power=99dBm"), "at least -20 dBm and at most 40 dBm"),
        (("new", "."), "give the scenario a name"),
        (("replay", "nowhere"), "no such run folder"),
        (("reproduce", "raido"), "did you mean 'radio'"),
    ],
)
def test_bad_input_is_one_message_and_no_work(command, words, cause):
    status, printed, complaint = command(*words)
    assert (status, printed, complaint.count("\n")) == (2, "", 1)
    assert cause in complaint
    assert list(Path().iterdir()) == []


def test_running_out_of_memory_is_one_message(command, monkeypatch):
    monkeypatch.setattr(run_sim, "app", lambda: bytearray(2**62))
    assert command("list") == (1, "", "error: out of memory\n")


def test_list_and_schema_are_json(command):
    listed = json.loads(command("list", "--json")[1])
    assert "demo" in listed["scenarios"]
    assert {"sedan", "rules"} <= set(listed["can_detectors"])
    tick = json.loads(command("schema")[1])["properties"]["tick"]
    assert tick["description"].endswith("At least 10 ms and at most 1 s.")
    assert not {"ge", "le"} & set(tick)


def test_check_imports_nothing_heavy():
    program = (
        "import sys, run_sim; run_sim.app(['check', 'demo'], standalone_mode=False);"
        "print({'torch', 'numba', 'ray', 'flwr', 'polars', 'plotly'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "set()"
