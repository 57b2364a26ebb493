"""Loads a scenario, so that every mistake is found before any work starts."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from foundation.errors import InputError
from scenarios.inputs import Inputs
from scenarios.plan import Plan, make_plan
from scenarios.schema import Scenario
from scenarios.sources import read_document
from twins.beacon_ids.networks import MODELS
from twins.learning.settings import use_plugin
from twins.learning.strategies import STRATEGIES


def use_plugins(paths: Iterable[Path]) -> None:
    """Load plug-in files. Two may not give one name, as the later would hide the earlier."""
    givers: dict[tuple[str, str], Path] = {}
    registries = {"MODELS": MODELS, "STRATEGIES": STRATEGIES}
    for path in paths:
        before = {table: registry.loaded for table, registry in registries.items()}
        try:
            for registry in registries.values():
                registry.loaded = {}
            use_plugin(path)
            given = [(table, name) for table in registries for name in registries[table].loaded]
        finally:
            for table, registry in registries.items():
                registry.loaded = before[table] | registry.loaded
        for table, name in given:
            if not (first := givers.setdefault((table, name), path)).samefile(path):
                raise InputError(f"{table}: {first} also defines {name!r}; rename one", path)


def load_plan(
    source: Scenario | Path | str, overrides: Iterable[str] = (), plugins: Sequence[Path] = ()
) -> Plan:
    """Read a scenario and every file that it names. Any mistake raises InputError."""
    use_plugins(plugins)
    document = read_document(source, overrides)
    scenario = document.validate(Scenario)
    with document.locating():
        return make_plan(scenario, Inputs(tuple(sorted(document.files)), tuple(plugins)))


def load(source: Scenario | Path | str, overrides: Iterable[str] = ()) -> Scenario:
    """A checked scenario from a file, a bundled name or another scenario.

    Overrides are written as for `--set`: `load("demo", ["vehicles.0.count=50"])`.
    """
    return load_plan(source, overrides).scenario
