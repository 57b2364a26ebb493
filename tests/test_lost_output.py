"""No command replaces another's finished output, or leaves temporary files behind."""

import errno
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from foundation import files
from foundation.errors import InputError
from foundation.report import Findings
from scenarios import load, open_run, run, sweep
from sim.can.settings import CARS
from tests.manual import call
from tests.processes import finish, start, wait_for

QUICK = "duration: 3 s\nvehicles: [{name: car, count: 2, can: null}]\n"
WITH_FRAMES = """
duration: 2 s
vehicles: [{name: car, count: 2, can: {detector: null, keep_frames: all}}]
attacks: [{kind: v2x.random_position, target: car/0}]
beacons: {record_receptions: true}
"""
LOG = "(0.1) can0 123#11\n(0.2) can0 123#22\n"
DIE_WHILE_WRITING = """
import os, sim.can.logs.write as write
write._evened = lambda chunks: os.kill(os.getpid(), 9)
"""
DIE_WHILE_RUNNING = """
import os, scenarios.engine.world
scenarios.engine.world.World.run = lambda *_: os.kill(os.getpid(), 9)
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("quick.yaml").write_text(QUICK)
    Path("in.log").write_text(LOG)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "frames.yaml").write_text(WITH_FRAMES)
    return run(folder / "frames.yaml", folder / "run", replay=False).folder


def leftovers(folder="."):
    return [path for path in Path(folder).rglob(".*") if not path.name.endswith(".json")]


def swept(*words, out=("--out", "s")):
    call(["sweep", "quick.yaml", "--executor=inline", *out, *words])


@pytest.mark.parametrize("seed", [2, 3])
def test_resuming_after_a_killed_force_spares_the_finished_run(seed):
    run("quick.yaml", "r", replay=False)
    forced = ("run", "quick.yaml", "--out", "r", "--force", "--set", "seed=2")
    assert finish(start(*forced, before=DIE_WHILE_RUNNING))[0] == -signal.SIGKILL
    other = load("quick.yaml", [f"seed={seed}"])
    with pytest.raises(InputError, match="--force"):
        run(other, "r", resume=True, replay=False)
    assert (open_run("r").summary["seed"], leftovers()) == (0, [])
    assert run(other, "r", resume=True, force=True, replay=False).summary["seed"] == seed


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("new town", "town.yaml"),
        ("convert in.log out.asc", "out.asc"),
        ("detect in.log --any-car --out verdicts.csv", "verdicts.csv"),
        ("calibrate --out boards", "boards/cpu.yaml"),
        ("estimate sa-pruned --save-folding folds.yaml", "folds.yaml"),
        ("export sedan --format lce --out lce", "lce/coarse.tflite"),
        ("export RUN --format candump --out logs", "logs/car-1.log"),
        ("export RUN --format veremi-csv --out v.csv", "v.csv"),
        ("replay RUN --out page.html", "page.html"),
    ],
)
def test_a_file_that_another_finishes_meanwhile_is_kept(line, target, links, finished, monkeypatch):
    mkdir, theirs = os.mkdir, []
    Path("in.log").write_text("".join(f"({n}.1) can0 123#11\n" for n in range(100)))

    def race(path, *arguments, **options):
        """The rival finishes when this command, past its check, begins to write."""
        mkdir(path, *arguments, **options)
        if not theirs and Path(path).name.startswith(".partial-"):
            theirs.append(Path(target))
            theirs[0].write_text("theirs")

    def no_links(*arguments):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "mkdir", race)
    if not links:
        monkeypatch.setattr(os, "link", no_links)
    words = [str(finished) if word == "RUN" else word for word in line.split()]
    with pytest.raises(InputError, match="--force"):
        call(words)
    assert (theirs[0].read_text(), leftovers()) == ("theirs", [])
    call([*words, "--force"])
    assert theirs[0].read_bytes() != b"theirs"


def test_of_two_converts_onto_one_file_one_fails():
    wait_for_rival = """
import os, time, sim.can.logs.write as write
evened = write._evened
def together(chunks):
    open(f"{os.getpid()}.ready", "w").close()
    while sum(name.endswith(".ready") for name in os.listdir()) < 2:
        time.sleep(0.01)
    return evened(chunks)
write._evened = together
"""
    Path("other.log").write_text(LOG.replace("123", "456"))
    logs = ("in.log", "other.log")
    both = [start("convert", log, "out.log", before=wait_for_rival) for log in logs]
    statuses = [finish(process)[0] for process in both]
    assert sorted(statuses) == [0, 2]
    assert ("123#" in Path("out.log").read_text()) == (statuses[0] == 0)


def test_the_next_writer_clears_what_a_killed_one_left_but_not_a_live_ones():
    assert finish(start("convert", "in.log", "out.log", before=DIE_WHILE_WRITING))[0] < 0
    assert leftovers()
    Path(".partial-notes.lock").write_text("mine")
    with files.replacing(Path("slow.txt")) as scratch:
        scratch.write_text("under way")
        assert finish(start("new", "town"))[0] == 0
    assert Path("slow.txt").read_text() == "under way"
    assert leftovers() == [Path(".partial-notes.lock")]


@pytest.mark.parametrize("executor", ["inline", "ray"])
def test_ctrl_c_of_a_sweep_clears_the_temporary_folder(executor, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    words = ("sweep", "quick.yaml", "--set", "duration=40 h", "--workers", "1")
    process = start(*words, "--executor", executor, TMPDIR=str(temporary))
    wait_for(lambda: list(temporary.rglob("tracks.parquet")), process)
    for worker in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if any(file.path.endswith("tracks.parquet") for file in worker.open_files()):
                worker.suspend()  # As deaf to a polite request as in a long kernel.
    process.send_signal(signal.SIGINT)
    status, complaint = finish(process)
    assert (status, "Traceback" in complaint) == (130, False)
    assert (list(temporary.iterdir()), leftovers()) == ([], [])


@pytest.mark.parametrize(
    "other",
    [
        ["--vary=beacons.rate=1Hz,2Hz"],
        ["--vary=vehicles.0.count=2"],
        ["--vary=vehicles.0.count=2,3", "--set=duration=4s"],
    ],
)
def test_a_sweep_keeps_the_table_of_another(other):
    swept("--vary=vehicles.0.count=2,3")
    table = Path("s/table.csv").read_text()
    with pytest.raises(InputError, match="--force"):
        swept(*other)
    assert Path("s/table.csv").read_text() == table
    swept(*other, "--force")
    assert Path("s/table.csv").read_text() != table


def test_each_sweep_finds_its_own_default_folder():
    for values in ("vehicles.0.count=2", "duration=2s", "vehicles.0.count=2,3", "duration=2s,4s"):
        swept("--vary", values, out=())
    tables = [path.read_text().splitlines() for path in sorted(Path("runs").glob("*/table.csv"))]
    found = [(rows[0].partition(",")[0], len(rows)) for rows in tables]
    assert found == [("vehicles.0.count", 3), ("duration", 3)]


def test_a_study_replaces_only_its_own_report(monkeypatch):
    monkeypatch.setattr("scenarios.studies.radio.study", lambda *_: Findings("study", []))
    swept()
    page = Path("s/report.html").read_bytes()
    with pytest.raises(InputError, match="--force"):
        call(["reproduce", "radio", "--out", "s"])
    assert Path("s/report.html").read_bytes() == page
    call(["reproduce", "radio", "--out", "s", "--force"])
    call(["reproduce", "radio", "--out", "s"])
    for other in (["accelerators"], ["radio", "--scale=full"], ["radio", "--data=in.log"]):
        with pytest.raises(InputError, match="--force"):
            call(["reproduce", *other, "--out", "s"])
    with pytest.raises(InputError, match="--force"):
        swept()


@pytest.fixture
def project():
    Path("old/cars").mkdir(parents=True)
    shutil.copy(CARS / "sedan.dbc", "old/cars/mine.dbc")
    Path("old/town.yaml").write_text(
        "{duration: 1 s, vehicles: [{count: 1, can: {database: cars/mine.dbc, detector: null}}]}"
    )
    return run("old/town.yaml", "old/runs/town", replay=False)


def database_of(scenario):
    return Path(load(scenario).vehicles[0].can.database)


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_stays_finished_and_runnable_when_it_moves(project, carry):
    summary, timing, said = project.summary, project.timing, []
    sweep("old/town.yaml", {"seed": [1]}, "old/s", executor="inline")
    Path("deeper").mkdir()
    new = Path(carry("old", "deeper/new")).resolve()
    for stored in (new / "runs/town/scenario.yaml", *new.glob("s/cells/*/scenario.yaml")):
        assert database_of(stored) == new / "cars/mine.dbc"
    assert run(new / "runs/town/scenario.yaml", "again", replay=False).summary == summary
    assert run(new / "town.yaml", new / "runs/town", resume=True, replay=False).timing == timing
    sweep(new / "town.yaml", {"seed": [1]}, new / "s", executor="inline", progress=said.append)
    assert said == ["1 cells, of which 1 are already finished"]

    with (new / "cars/mine.dbc").open("a") as database:
        database.write("\n")
    with pytest.raises(InputError, match="other settings, input files"):
        run(new / "town.yaml", new / "runs/town", resume=True)


def test_a_run_or_its_scenario_may_move_without_the_input_files(project):
    shutil.copy(project.folder / "scenario.yaml", "copy.yaml")
    shutil.move(project.folder, "alone")
    for stored in ("copy.yaml", "alone/scenario.yaml"):
        assert database_of(stored) == Path("old/cars/mine.dbc").resolve()
