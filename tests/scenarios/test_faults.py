"""Whatever is killed, the summary is that of a run that nothing disturbed."""

import errno
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from foundation.errors import InputError
from scenarios import load, open_run, run
from tests.scenarios.small import small_run
from twins.learning import client
from twins.learning.launcher import quiet_environment

ROOT = Path(__file__).parents[2]
DYING_DRIVER = """
import os, signal, sys
from scenarios import run
die = lambda time_ns: time_ns == 32 * 10**9 and os.kill(os.getpid(), signal.SIGKILL)
run(sys.argv[1], sys.argv[2], executor="inline", on_tick=die)
"""


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return small_run(tmp_path_factory)


def test_a_killed_driver_resumes_without_redoing_its_training(whole, tmp_path, monkeypatch):
    source = whole.folder / "scenario.yaml"
    died = subprocess.run([sys.executable, "-c", DYING_DRIVER, source, tmp_path], cwd=ROOT)
    assert died.returncode == -signal.SIGKILL
    with pytest.raises(InputError, match="not a finished run"):
        open_run(tmp_path)
    with pytest.raises(InputError, match="--resume"):
        run(source, tmp_path, executor="inline")
    with pytest.raises(InputError, match="other settings"):
        run(load(source, ["seed=2"]), tmp_path, executor="inline", resume=True)

    trained, answer = [], client.answer
    monkeypatch.setattr(client, "answer", lambda job: trained.append(job) or answer(job))
    resumed = run(source, tmp_path, executor="inline", resume=True, replay=False)
    assert resumed.summary == whole.summary
    updates = whole.table("rounds")["updates"]
    assert (resumed.timing["jobs_reused"], len(trained)) == (updates[:2].sum(), updates[2])
    assert not (tmp_path / ".unfinished").exists()
    assert run(source, tmp_path, resume=True).timing == resumed.timing


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_interruption_leaves_no_result_and_damaged_work_is_redone(whole, tmp_path, fault):
    def fail(time_ns):
        if time_ns > 25 * 10**9:
            raise fault

    source = whole.folder / "scenario.yaml"
    with pytest.raises(type(fault)):
        run(source, tmp_path, executor="inline", on_tick=fail)
    assert [path.name for path in tmp_path.iterdir()] == [".unfinished"]
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    stored[0].write_bytes(stored[0].read_bytes()[:-9])
    resumed = run(source, tmp_path, executor="inline", resume=True, replay=False)
    assert resumed.summary == whole.summary
    assert resumed.timing["jobs_reused"] == len(stored) - 1


def test_a_cluster_runs_sweeps_and_survives_losing_an_actor_and_a_node(whole, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "tests.scenarios.two_nodes",
                whole.folder / "scenario.yaml",
                tmp_path,
            ],
            cwd=ROOT,
            env=quiet_environment(Path(home)) | {"RAY_TMPDIR": home, "TMPDIR": home},
            capture_output=True,
            text=True,
            timeout=400,
        )
    assert done.returncode == 0, done.stderr
    assert {"killed an actor", "killed a node"} <= set(done.stdout.splitlines())
    assert open_run(tmp_path / "run").summary == whole.summary
    first, second = sorted((tmp_path / "sweep" / "cells").iterdir())
    assert open_run(first).summary == whole.summary != open_run(second).summary


def test_an_address_with_no_cluster_is_refused(whole, tmp_path):
    source = whole.folder / "scenario.yaml"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="nothing answers"):
            run(source, tmp_path, ray_address=f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(InputError, match="HOST:PORT"):
        run(source, tmp_path, ray_address="127.0.0.1")


def test_a_run_that_cannot_fit_in_memory_is_refused_with_the_estimate(tmp_path):
    huge = [
        "vehicles.0.count=100000",
        "roads=null",
        "duration=48 h",
        "beacons.samples_kept=1000000",
    ]
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB of memory.*training samples"):
        run(load("demo", huge), tmp_path / "run")
    assert list(tmp_path.iterdir()) == []
