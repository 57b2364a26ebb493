"""Loads a scenario, so that every mistake is found before any work starts."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from foundation.plugins import files_behind, load_plugins
from foundation.settings import existing_file
from scenarios.inputs import Inputs
from scenarios.plan import Plan, make_plan
from scenarios.schema import Scenario
from scenarios.sources import read_document

PluginFiles = Sequence[Path | str]


def load_plan(
    source: Scenario | Path | str, overrides: Iterable[str] = (), plugins: PluginFiles = ()
) -> Plan:
    """Read a scenario and every file that it names. Any mistake raises InputError."""
    if isinstance(plugins, Path | str):
        raise TypeError("`plugins` is a list of files")
    load_plugins(map(Path, plugins))
    document = read_document(source, overrides)
    scenario = document.validate(Scenario)
    # A plug-in's file is an input even if it was an earlier call that loaded it.
    code = dict.fromkeys([*map(existing_file, map(Path, plugins)), *files_behind(_names(scenario))])
    with document.locating():
        return make_plan(scenario, Inputs(tuple(sorted(document.files)), tuple(code)))


def _names(scenario: Scenario) -> set[str]:
    """Those of its settings that a plug-in could stand behind."""
    names = {scenario.beacons.detector, *(attack.kind for attack in scenario.attacks)}
    for group in scenario.vehicles:
        names |= {
            group.can.detector if group.can else None,
            *(each.kind for each in group.responses),
        }
    if learning := scenario.learning:
        names |= {learning.model, learning.features, learning.strategy}
    return {name for name in names if name}


def load(
    source: Scenario | Path | str, overrides: Iterable[str] = (), plugins: PluginFiles = ()
) -> Scenario:
    """A checked scenario from a file, a bundled name or another scenario.

    Overrides are written as for `--set`: `load("demo", ["vehicles.0.count=50"])`.
    `plugins` are Python files, as for `--plugin`.
    """
    return load_plan(source, overrides, plugins).scenario
