"""Starts a private Ray that listens on loopback only, calls nobody and leaves nothing behind.

Ray's head runs under a keeper process (`twins.learning.keeper`) with an environment of its own.
The keeper ends every Ray process once its input closes, which happens however this process ends.
"""

import ipaddress
import logging
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from foundation.errors import InputError
from foundation.files import scratch_folder

# Ray reads these on import. Unset, it listens on the outward interface and reports its usage.
_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "off"}
_QUIET = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **_NO_REPORTS}
# Loopback is open to every user of the machine, and whoever can reach Ray can run code.
_LOCKED = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Each worker costs memory and start-up time, so a large machine is not filled unasked.
_MOST_DEFAULT_WORKERS = 8
_CONNECT_TIMEOUT_S = 5


def open_cluster(workers: int | None, address: str | None) -> "Cluster":
    """A context manager for the user's cluster at `address`, or else for a private one."""
    return JoinedRay(address, workers) if address else LocalRay(local_workers(workers))


def local_workers(asked: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return asked or min(cores or 1, _MOST_DEFAULT_WORKERS)


def quiet_environment(home: Path) -> dict[str, str]:
    """The environment in which Ray and Flower call nobody. `home` is an empty scratch folder."""
    # Without this file in its home, Ray's head asks the cloud metadata services who hosts it.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    caches = {"XDG_CACHE_HOME": os.path.expanduser("~/.cache")}  # noqa: PTH111 (never raises)
    return {**caches, **os.environ, **_QUIET, "HOME": str(home)}


class LocalRay:
    """A one-node cluster. Entering starts it and returns at once; `connect` waits for it."""

    def __init__(self, cpus: int) -> None:
        self.workers = cpus
        self._connected = False
        self._stopped = False
        self._connecting = threading.Lock()

    def __enter__(self) -> Self:
        os.environ.update(_QUIET | _LOCKED)
        with ExitStack() as stack:
            # Ray's sockets live in here, and their paths must stay under about 100 characters.
            short = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
            self._home = stack.enter_context(scratch_folder(Path(os.getenv("RAY_TMPDIR", short))))
            self._start_keeper()
            self._scratch = stack.pop_all()
        return self

    def _start_keeper(self) -> None:
        environment = {
            **quiet_environment(self._home),
            **_ONE_THREAD,
            "RAY_worker_niceness": "0",  # The simulation waits for the workers.
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
        }
        with (self._home / "keeper.log").open("w") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-m", "twins.learning.keeper", str(self._home), str(self.workers)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                text=True,
                start_new_session=True,  # Ctrl-C reaches only the driver, which then stops Ray
            )

    def connect(self) -> None:
        """Join the cluster as its driver. Any thread may call this."""
        import ray
        from ray._private import ray_constants

        # The environment came too late if the caller had already imported Ray.
        ray_constants.ENABLE_RAY_CLUSTER = False
        assert self._keeper.stdout is not None
        address = self._keeper.stdout.readline().strip()
        with self._connecting:
            if self._stopped:
                raise RuntimeError("Ray was stopped before it had started")
            if not address:
                said = (self._home / "keeper.log").read_text().strip().rpartition("\n")[2]
                raise ChildProcessError(
                    f"Ray did not start, as happens with no room in {self._home.parent} or "
                    f"/dev/shm; --executor inline needs no Ray. Its last words: {said or 'none'}"
                )
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            self._connected = True

    def stop_connecting(self) -> bool:
        """Wait for a connection under way, refuse later ones, and say whether there is one."""
        with self._connecting:
            self._stopped = True
            return self._connected

    def __exit__(self, *_: object) -> None:
        try:
            if self.stop_connecting():
                import ray

                ray.shutdown()
        finally:
            assert self._keeper.stdin is not None and self._keeper.stdout is not None
            self._keeper.stdin.close()
            self._keeper.wait()
            self._keeper.stdout.close()
            self._scratch.close()


class JoinedRay:
    """A cluster that the user runs. It is joined on entering, and left running afterwards."""

    def __init__(self, address: str, workers: int | None) -> None:
        self._address, self._asked = address, workers
        self.workers = 0

    def __enter__(self) -> Self:
        on_loopback = _probe(self._address)
        if os.getenv("RAY_AUTH_TOKEN") == _LOCKED["RAY_AUTH_TOKEN"]:
            # Ray has cached the private cluster's token and its loopback setting.
            raise InputError("this process has run a private Ray; join a cluster from a new one")
        os.environ.update(_QUIET if on_loopback else _NO_REPORTS)
        import ray

        try:
            ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError) as error:
            raise InputError(str(error), f"--ray-address {self._address}") from None
        # An actor that asks for more than is free would wait for ever.
        free = int(ray.available_resources().get("CPU", 0))
        self.workers = min(self._asked or free, free)
        if not self.workers:
            ray.shutdown()
            raise InputError("the cluster has no free CPU", f"--ray-address {self._address}")
        return self

    def connect(self) -> None:
        pass

    def stop_connecting(self) -> bool:
        return True

    def __exit__(self, *_: object) -> None:
        import ray

        ray.shutdown()


Cluster = LocalRay | JoinedRay


def _probe(address: str) -> bool:
    """Whether the address is on loopback. Ray itself would retry a dead one for minutes."""
    place = f"--ray-address {address}"
    # Ray reads `local` as "start a cluster with the defaults", which call outside hosts.
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if match is None or int(match[2]) > 65_535:
        raise InputError("write the address of the cluster's head as HOST:PORT", place)
    try:
        with socket.create_connection((match[1], int(match[2])), _CONNECT_TIMEOUT_S) as probe:
            return ipaddress.ip_address(probe.getpeername()[0]).is_loopback
    except OSError as error:
        raise InputError(f"nothing answers there: {error.strerror or error}", place) from None
