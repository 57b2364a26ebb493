"""Ray is started only through the product's launcher, in a driver process of its own."""

import ipaddress
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[3]
DRIVER = """
import sys
import numpy as np
from twins.learning.executor import InlineExecutor, open_executor

def train(executor, epochs, size=50):
    from twins.beacon_ids.training.pipeline import start_training
    from twins.beacon_ids.training.settings import BeaconTraining
    from twins.learning.task import Samples

    random = np.random.default_rng(0)
    def draw(n):
        return Samples(random.normal(size=(n, 3, 4)).astype("f"), random.integers(9, size=n))
    clients = [draw(40 + 30 * client) for client in range(5)]
    settings = BeaconTraining(local_epochs=epochs)
    learner, federation = start_training(clients, settings, 9, executor, 0)
    server, twins = federation.server, dict(enumerate(clients))
    def rounds():
        for number in (1, 2, 3):
            twins[number] = draw(size)  # the others' samples come from the actors' caches
            opened = server.open(number, learner, twins)
            server.close(opened, opened.invited)
        return server.weights.tobytes()
    return rounds

with open_executor("ray", 2) as executor:
    if sys.argv[1] == "train":
        same = train(InlineExecutor(), 1)() == train(executor, 1)()
        endless = train(executor, 1_000, 20_000)
        print(same, flush=True)
        endless()
    print("starting", flush=True)
    if sys.stdin.readline().strip() == "fail":
        raise RuntimeError("a bug")
"""


@pytest.fixture
def start(tmp_path):
    drivers = []

    def start_driver(mode):
        environment = {key: value for key, value in os.environ.items() if key[:4] != "RAY_"}
        drivers.append(
            subprocess.Popen(
                [sys.executable, "-c", DRIVER, mode],
                cwd=ROOT,
                env=environment | {"HOME": str(tmp_path)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                # A shell that starts the tests in the background has them ignore Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            )
        )
        return drivers[-1], drivers[-1].stdout.readline().strip()

    yield start_driver
    for driver in drivers:
        driver.kill()
        driver.communicate()


def family(driver, until=""):
    """The driver's descendants, once one of them has `until` in its name, and Ray's home."""
    while driver.poll() is None:
        processes = psutil.Process(driver.pid).children(recursive=True)
        try:
            if any(until in process.name() for process in processes):
                keeper = next(
                    each for each in processes if "twins.learning.keeper" in each.cmdline()
                )
                return processes, Path(keeper.cmdline()[-2])
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.05)
    raise AssertionError("the driver ended early")


def is_loopback(host):
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_ray_equals_inline_stays_on_loopback_and_ends_on_ctrl_c(start, tmp_path):
    driver, same = start("train")
    assert same == "True"
    processes, home = family(driver)
    sockets = [
        each
        for process in (psutil.Process(driver.pid), *processes)
        for each in process.net_connections()
    ]
    assert any(each.status == psutil.CONN_LISTEN for each in sockets)
    assert all(is_loopback(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end)
    assert (home / "ray_bootstrap_config.yaml").exists()
    inherited = next(each for each in processes if each.name() == "raylet").environ()
    assert (inherited["HOME"], inherited["FLWR_TELEMETRY_ENABLED"]) == (str(home), "0")

    driver.send_signal(signal.SIGINT)
    driver.wait(60)
    assert not any(process.is_running() for process in processes)
    assert not home.exists() and not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["exit", "fail", "kill -9"])
def test_no_process_outlives_a_driver_that_ends_while_ray_starts(start, ending):
    driver, _ = start("wait")
    processes, home = family(driver, until="gcs_server" if ending == "kill -9" else "")
    if ending == "kill -9":
        driver.kill()
        psutil.wait_procs(processes, timeout=30)
    else:
        driver.communicate(ending, timeout=60)
        assert driver.returncode == (ending == "fail")
    assert not [each for each in processes if each.is_running() and each.status() != "zombie"]
    assert not home.exists()
