"""The command line in a process of its own, for what only a whole process shows."""

import os
import subprocess
import sys
import time

from tests.manual import ROOT


def start(*words, before="", cwd=None, **environment):
    """`before` is Python that runs first in that process."""
    # A test runner in the background would hand on an ignored Ctrl-C.
    first = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    return subprocess.Popen(
        [sys.executable, "-c", f"{first}\n{before}\nimport run_sim; run_sim.main()", *words],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Its exit status, and its standard error."""
    try:
        complaint = process.communicate(timeout=600)[1]
    finally:
        process.kill()
    return process.returncode, complaint


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
