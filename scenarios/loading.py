"""Loads a scenario, so that every mistake is found before any work starts."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from foundation.plugins import load_plugins
from scenarios.inputs import Inputs
from scenarios.plan import Plan, make_plan
from scenarios.schema import Scenario
from scenarios.sources import read_document


def load_plan(
    source: Scenario | Path | str, overrides: Iterable[str] = (), plugins: Sequence[Path] = ()
) -> Plan:
    """Read a scenario and every file that it names. Any mistake raises InputError."""
    load_plugins(plugins)
    document = read_document(source, overrides)
    scenario = document.validate(Scenario)
    with document.locating():
        return make_plan(scenario, Inputs(tuple(sorted(document.files)), tuple(plugins)))


def load(source: Scenario | Path | str, overrides: Iterable[str] = ()) -> Scenario:
    """A checked scenario from a file, a bundled name or another scenario.

    Overrides are written as for `--set`: `load("demo", ["vehicles.0.count=50"])`.
    """
    return load_plan(source, overrides).scenario
