"""Whatever the disk, a run folder or the keyboard does, a command ends in a line at most."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from foundation.errors import InputError
from scenarios import open_run, run
from tests.manual import ROOT, call
from tests.processes import finish, start

SCENARIO = """
duration: 4 s
vehicles: [{name: car, count: 2, can: {detector: rules, keep_frames: all}}]
attacks: [{kind: can.dos, target: car/0, start: 2 s, duration: 1 s}]
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "town.yaml").write_text(SCENARIO)
    run(folder / "town.yaml", folder / "run", replay=False)
    return folder


@pytest.fixture
def here(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "here"))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "room", "place"),
    [
        ("run town.yaml --out run --force", 100, "run"),
        ("run town.yaml --out run --force", 30_000, "run"),
        ("replay run --out page.html", 30_000, "page.html"),
        ("export run --format parquet --out logs", 30_000, "logs"),
        ("export run --format veremi-csv --out v.csv", 100, "v."),
        ("new mine", 100, "mine.yaml"),
    ],
)
def test_a_full_disk_is_one_line_that_names_the_output(here, line, room, place):
    before = contents()
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    status, complaint = finish(start(*line.split(), before=limit, PYTHONDONTWRITEBYTECODE="1"))
    assert (status, complaint.count("\n")) == (1, 1), complaint
    assert complaint.startswith(f"error: {place}") and "File too large" in complaint
    assert contents() == before


def test_a_ray_that_does_not_start_is_one_line(here):
    # The keeper's process ends at once, with no address.
    process = start("sweep", "town.yaml", before="import sys; sys.executable = 'true'")
    status, complaint = finish(process)
    assert status == 1
    assert complaint.splitlines()[1].startswith("error: Ray did not start")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_one_line():
    redirect = "import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1)"
    status, complaint = finish(start("list", "--json", before=redirect, PYTHONUNBUFFERED=""))
    assert (status, complaint) == (1, "error: standard output: No space left on device\n")


@pytest.mark.parametrize("temporary", ["free", "full", "open to all"])
def test_kernels_work_with_a_read_only_installation_and_home(tmp_path, temporary):
    # Files where the folders would be, since permissions do not stop root.
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    (tmp_path / "program.py").write_text(
        "import os, resource, sys\n"
        "from foundation.kernels import kernel\n"
        "double = kernel(lambda x: 2 * x)\n"
        "if sys.argv[1] == 'full': resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "print(double(21), len(double.stats.cache_hits))\n"
    )
    if temporary == "open to all":
        (planted := tmp_path / f"fleet-twin-cache-{tmp_path.stat().st_uid}").mkdir()
        planted.chmod(0o777)
    environment = {"PYTHONPATH": ROOT, "HOME": tmp_path / "home", "TMPDIR": tmp_path}
    command = [sys.executable, tmp_path / "program.py", temporary]
    printed = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert printed == ["42 0\n", "42 1\n" if temporary == "free" else "42 0\n"]


def zeroed(content, start, length):
    return content[:start] + bytes(length) + content[start + length :]


DAMAGE = {
    "missing": lambda content: None,
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "zeroed inside": lambda content: zeroed(content, 4, len(content) // 4),
    "not text": lambda content: b"\xff" * 9,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("can_frames.parquet", "export run --format candump"),
        ("can_outages.parquet", "export run --format candump"),
        ("beacons.parquet", "export run --format veremi-csv"),
        ("can_alerts.parquet", "replay run"),
        ("can_attacks.parquet", "replay run"),
        ("tracks.parquet", "replay run"),
        ("summary.json", "replay run"),
    ],
)
def test_a_damaged_file_of_a_run_is_named(here, name, line, damage):
    path = Path("run", name)
    content = DAMAGE[damage](path.read_bytes())
    path.unlink() if content is None else path.write_bytes(content)
    before = contents()
    with pytest.raises(InputError, match=name):
        call(line.split())
    assert contents() == before


def test_a_few_zeroed_bytes_never_pass_for_other_frames(here):
    path = Path("run/can_frames.parquet")
    whole, frames = path.read_bytes(), open_run("run").table("can_frames")
    for place in range(0, len(whole) - 8, len(whole) // 200):
        path.write_bytes(zeroed(whole, place, 8))
        try:
            assert open_run("run").table("can_frames").equals(frames)
        except InputError as error:
            assert error.file == path


@pytest.mark.parametrize("line", ["replay run", "export run --format candump"])
def test_a_table_that_reads_but_holds_nonsense_is_refused(here, line):
    shutil.copy("run/rsus.parquet", "run/attacks.parquet")
    with pytest.raises(InputError, match="run: a table is damaged"):
        call(line.split())


@pytest.mark.parametrize("change", [{"can": {}}, {"v2x": None}, {"simulated_s": "long"}])
def test_a_summary_that_lacks_its_figures_is_named(here, change):
    path = Path("run/summary.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=r"summary\.json"):
        call(["replay", "run"])


@pytest.mark.parametrize(
    ("module", "number"),
    [
        ("typer", signal.SIGINT),
        ("pydantic_core", signal.SIGINT),
        ("datetime", signal.SIGINT),
        ("simpy", signal.SIGINT),
        ("numba", signal.SIGTERM),
    ],
)
def test_a_signal_during_an_import_ends_the_command_quietly(here, module, number):
    # Some libraries swallow whatever one of their imports raises.
    interrupt = f"""
import os, sys
class Finder:
    def find_spec(name, *_):
        if name == {module!r} and Finder in sys.meta_path:
            sys.meta_path.remove(Finder)
            try:
                signal.raise_signal({int(number)})
            except BaseException:
                if name == "simpy":
                    return None
                raise
sys.meta_path.insert(0, Finder)
"""
    before = contents()
    process = start("run", "town.yaml", "--set=duration=5 min", "--out=new", before=interrupt)
    assert finish(process) == (128 + number, "")
    assert contents() == before
