"""Runs Ray's head for `twins.learning.launcher`, and ends all of it when its input closes."""

import contextlib
import ctypes
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import TextIO

import psutil

from foundation.files import clear_abandoned, scratch_folder

_OBJECT_STORE_BYTES = 512 * 2**20
_PR_SET_CHILD_SUBREAPER = 36


def keep(home: str, cpus: int) -> None:
    if sys.platform == "linux":
        # Orphaned workers then pass to this process, where they can still be found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    driver = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with scratch_folder() as temporary:
        # Workers are killed with no chance to remove their temporary files.
        os.environ["TMPDIR"] = str(temporary)
        threading.Thread(target=_serve, args=(home, cpus, driver), daemon=True).start()
        sys.stdin.read()
        _kill_descendants()
    shutil.rmtree(home, ignore_errors=True)
    clear_abandoned(Path(home).parent)
    os._exit(0)  # Ray's exit hooks would wait for the processes that have just been killed


def _kill_descendants() -> None:
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.1)


def _serve(home: str, cpus: int, driver: TextIO) -> None:
    with driver:
        import ray

        ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            log_to_driver=False,
            _temp_dir=home,
        )
        print(ray.get_runtime_context().gcs_address, file=driver)
    # Linux ends Ray's processes when the thread that started them ends.
    threading.Event().wait()


if __name__ == "__main__":
    keep(sys.argv[1], int(sys.argv[2]))
