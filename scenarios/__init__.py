"""From YAML to a built world, its run and its results.

from scenarios import load, run

result = run(load("demo", ["seed=2"]), "runs/second-try")
result.summary, result.table("can_alerts")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scenarios.engine.running import run
    from scenarios.loading import load
    from scenarios.schema import Scenario
    from scenarios.sweeps.sweep import Sweep, sweep
    from sim.results.folder import Run, open_run

__all__ = ["Run", "Scenario", "Sweep", "load", "open_run", "run", "sweep"]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Run": "sim.results.folder",
    "Scenario": "scenarios.schema",
    "Sweep": "scenarios.sweeps.sweep",
    "sweep": "scenarios.sweeps.sweep",
    "load": "scenarios.loading",
    "open_run": "sim.results.folder",
    "run": "scenarios.engine.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scenarios' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
