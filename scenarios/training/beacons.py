"""Where `train beacons` gets its messages: scenarios, run folders and VeReMi files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from foundation.documents import Binding, Document
from foundation.errors import InputError
from foundation.files import scratch_folder
from foundation.yaml_source import Place
from scenarios.engine.running import run
from scenarios.loading import load_plan
from scenarios.plan import Plan
from scenarios.training.inputs import is_scenario
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.messages import ATTACK, UNLABELLED
from sim.beacons.veremi.read import read_veremi
from sim.results.folder import SCENARIO, SUMMARY, Run, open_run
from sim.roads.maps import build_roads
from sim.roads.settings import RoadSettings
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.map_frame import fit_map
from twins.beacon_ids.training.corpus import COLUMNS, Messages
from twins.beacon_ids.training.curriculum import CURRICULA
from twins.beacon_ids.training.settings import BeaconTraining
from twins.beacon_ids.windows import RoadDistance

_QUIET = ("learning=null", "beacons.detector=null", "beacons.revocation=null")
"""Only what is sent matters, so nothing is detected, learned or revoked."""


def training_settings(sources: Sequence[str], overrides: Iterable[str]) -> Document:
    """The first scenario's `learning` block, if it trains on beacons, with `--set` applied."""
    document = Document({}, {(): Place("train beacons")}, Path())
    scenario = next((source for source in sources if is_scenario(source, _is_data)), None)
    learning = load_plan(scenario).scenario.learning if scenario else None
    if learning and learning.task == "beacons":
        document.data = learning.model_dump(
            mode="json", include=set(BeaconTraining.model_fields), exclude_unset=True
        )
    elif sources[0] in CURRICULA:
        document.data = dict(CURRICULA[sources[0]].training)
    for assignment in overrides:
        document.assign(Binding(assignment.removeprefix("learning.")))
    return document


def read_messages(
    sources: Sequence[str], features: str, map_file: Path | None, seed: int
) -> list[Messages]:
    """Each source's labelled messages. `map_file` is for files, and replaces a run's own map."""
    reads_map = FEATURES[features].reads_map
    if map_file and not reads_map:
        raise InputError(f"{features} features take no --map; add --set features=kinematic")
    if map_file and all(source in CURRICULA or is_scenario(source, _is_data) for source in sources):
        raise InputError("--map is for files and run folders; a scenario has its own roads")
    roads = build_roads(RoadSettings(file=map_file)) if map_file else None
    found = []
    for place, source in enumerate(dict.fromkeys(sources), start=1):
        if source in CURRICULA:
            found += CURRICULA[source].messages(seed)
        elif is_scenario(source, _is_data):
            found.append(_simulate(source, -place))
        else:
            path, distance = Path(source), None
            is_run = (path / SUMMARY).is_file()
            table = _sent_in(open_run(path)) if is_run else read_labelled(path)
            if roads and map_file:
                distance, _ = fit_map(roads, table.select("x", "y").to_numpy(), map_file)
            elif is_run and reads_map:
                distance = _known_roads(load_plan(path / SCENARIO, (*_QUIET, "attacks=[]")))
            # Files may be parts of one recording, so a number in two of them is one sender.
            found.append(Messages(table, distance, -place if is_run else 0))
    return found


def read_labelled(path: Path) -> pl.DataFrame:
    table = read_veremi(path, need=("x", "y", "vx", "vy"))
    if (table["label"] == UNLABELLED).all():
        raise InputError("no message has a class, so there is nothing to learn from", path)
    if (table["label"] == ATTACK).any():
        cause = "its labels say only that a message is false, and training needs the class"
        raise InputError(f"{cause}: VeReMi's number in a column `class`, or its name", path)
    return table.select(COLUMNS)


def _simulate(source: str, world: int) -> Messages:
    plan = load_plan(source, _QUIET)
    if not plan.campaigns_of(BeaconAttack):
        raise InputError("has no v2x attack, so there is nothing to learn from", source)
    with scratch_folder() as scratch:
        table = _sent_in(run(plan, scratch / "run", replay=False))
    return Messages(table, _known_roads(plan), world)


def _sent_in(result: Run) -> pl.DataFrame:
    return result.scan("beacons").select(COLUMNS).collect()


def _known_roads(plan: Plan) -> RoadDistance | None:
    return plan.roads.distance_from_road if plan.scenario.beacons.use_map else None


def _is_data(path: Path) -> bool:
    return path.exists() or path.name in CURRICULA
