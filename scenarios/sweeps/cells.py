"""The cells of a sweep: every combination of the varied values, for every seed."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foundation.documents import Binding
from foundation.errors import InputError
from foundation.yaml_source import parse_yaml
from scenarios.inputs import Inputs, fingerprint
from scenarios.loading import PluginFiles, load_plan
from scenarios.memory import refuse_if_too_large
from scenarios.outline import outline
from scenarios.plan import Plan
from scenarios.schema import Scenario

MOST_CELLS = 10_000

Values = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Cell:
    values: dict[str, Any]
    scenario: Scenario
    inputs: Inputs
    name: str
    """Its folder. It changes with the settings and input files, so stale work is never reused."""
    work: float
    """A rough size, by which the longest cells start first."""
    notes: list[str]

    @property
    def point(self) -> str:
        """Its place in the sweep, which stays when the scenario or the product changes."""
        values = sorted(f"{key}={_as_yaml(value)}" for key, value in self.values.items())
        return json.dumps([*values, self.scenario.seed])


def identity_in(name: str) -> str:
    """The part of a cell's name that decides its results."""
    return name.rpartition("-")[2]


def parse_vary(options: Iterable[str]) -> dict[str, list[Any]]:
    """`a.b=1,2,3` options. The values are a YAML list without its brackets."""
    varied = {}
    for option in options:
        place = f"--vary {option}"
        key, equals, text = option.partition("=")
        try:
            values, _ = parse_yaml(f"[{text}]".encode(), place, Path())
        except InputError as error:
            raise InputError(error.cause, place) from None
        if not equals or not isinstance(values, list) or not values:
            raise InputError("write KEY=VALUE,VALUE, as in vehicles.0.count=10,20,40", place)
        if key.strip() in varied:
            raise InputError("this key is already varied", place)
        varied[key.strip()] = values
    return varied


def plan_cells(
    source: Scenario | Path | str,
    vary: Values,
    seeds: int,
    overrides: Sequence[str],
    plugins: PluginFiles,
    at_once: int,
) -> list[Cell]:
    """Check every combination, so that a mistake in the last stops the sweep before the first."""
    count = seeds * math.prod(map(len, vary.values()))
    if not 0 < count <= MOST_CELLS:
        raise InputError(f"a sweep has from 1 to {MOST_CELLS:,} cells, and this has {count:,}")
    if "seed" in vary and seeds > 1:
        raise InputError("vary the seed or give --seeds, not both")
    cells: dict[str, Cell] = {}
    for combination in itertools.product(*vary.values()):
        values = dict(zip(vary, map(_plain, combination), strict=True))
        changes = [Binding(f"{key}={_as_yaml(value)}") for key, value in values.items()]
        plan = _load_cell(source, overrides, changes, plugins)
        refuse_if_too_large(plan.scenario, plan.cars, copies=min(at_once, count))
        size = outline(plan)
        work = size.frames + 1000 * size.beacons
        for seed in range(plan.scenario.seed, plan.scenario.seed + seeds):
            scenario = plan.scenario.model_copy(update={"seed": seed})
            identity = fingerprint(scenario, plan.inputs)
            if identity in cells:
                raise InputError(f"{', '.join(changes)} gives the same run as an earlier value")
            label = re.sub(r"\W+", "-", "-".join(map(str, combination)))[-40:]
            name = f"{label}-seed{seed}-{identity[:10]}".lstrip("-")
            cells[identity] = Cell(values, scenario, plan.inputs, name, work, plan.notes)
    return list(cells.values())


def _load_cell(
    source: Scenario | Path | str,
    overrides: Sequence[str],
    changes: Sequence[str],
    plugins: PluginFiles,
) -> Plan:
    try:
        return load_plan(source, [*overrides, *changes], plugins)
    except InputError as error:
        varied = {f"--set {change}": f"--vary {change}" for change in changes}
        raise InputError(error.cause, varied.get(str(error.file), error.file), error.line) from None


def _plain(value: Any) -> Any:
    """Notebooks get their values from NumPy."""
    return value.item() if isinstance(value, np.generic) else value


def _as_yaml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
