"""A two-node Ray cluster on loopback, on which a run loses an actor and then a node.

Run in the launcher's quiet environment: `two_nodes.py SCENARIO FOLDER`.
"""

import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from ray.cluster_utils import Cluster

from scenarios import run, sweep
from twins.learning.store import JobStore

assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
assert (Path.home() / "ray_bootstrap_config.yaml").exists()

scenario, folder = sys.argv[1], Path(sys.argv[2])
node = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
quick_to_notice = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
cluster = Cluster(
    initialize_head=True,
    head_node_args=node | {"include_dashboard": False, "_system_config": quick_to_notice},
)
second = cluster.add_node(**node)
second_raylet = second.all_processes["raylet"][0].process.pid

answered = []
keep = JobStore.keep
JobStore.keep = lambda store, job, reply: (answered.append(job.twin), keep(store, job, reply))


def actors():
    family = psutil.Process().children(recursive=True)
    return [each for each in family if each.name().startswith("ray::Worker")]


def sabotage(time_ns):
    if time_ns == 25 * 10**9:
        assert answered
        assert sorted(each.ppid() == second_raylet for each in actors()) == [False, True]
        next(each for each in actors() if each.ppid() != second_raylet).kill()
        print("killed an actor")
    if time_ns == 30 * 10**9 - 10**8:
        cluster.remove_node(second, allow_graceful=False)
        print("killed a node")


def interrupt(line):
    """Ctrl-C, once the short cell is done and the long one is under way."""
    if line.endswith("done"):
        while not cell_files():
            time.sleep(0.05)
        raise KeyboardInterrupt


def cell_files():
    return list(Path(tempfile.gettempdir()).glob(".partial-*/run"))


try:
    with suppress(KeyboardInterrupt):
        idle = ["learning=null", "attacks=[]", "vehicles.0.can=null"]
        options = {"overrides": idle, "ray_address": cluster.address, "progress": interrupt}
        sweep(scenario, {"duration": ["2 s", "40 h"]}, folder / "stopped", **options)
    assert not cell_files()
    sweep(scenario, {"seed": [1, 2]}, folder / "sweep", ray_address=cluster.address)
    run(scenario, folder / "run", ray_address=cluster.address, replay=False, on_tick=sabotage)
finally:
    cluster.shutdown()
