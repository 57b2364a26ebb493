"""Lays private files over a map. Fitting the frame to their own positions would leak them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foundation.errors import InputError
from scenarios.training.beacons import read_messages
from sim.beacons.veremi.read import read_veremi
from sim.roads.maps import build_roads
from sim.roads.settings import RoadSettings
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.map_frame import fit_map
from twins.beacon_ids.training.corpus import Messages


def read_with_public_frame(
    sources: Sequence[str], features: str, map_file: Path | None, public: Path | None, seed: int
) -> list[Messages]:
    """As `read_messages`, with the files' frame fitted to the messages of `public`."""
    if map_file is None or not FEATURES[features].reads_map:
        raise InputError("a map's frame needs both --map and --set features=kinematic")
    if public is None:
        raise InputError(
            "fitting --map to private positions would leak beyond ε; pass --frame-from with a file "
            "of public messages in the same coordinates, such as a test drive"
        )
    for source in (Path(each).resolve() for each in sources):
        if public.resolve().is_relative_to(source) or source.is_relative_to(public.resolve()):
            raise InputError("is among the sources, so its messages are not public", public)
    positions = read_veremi(public, need=("x", "y")).select("x", "y").to_numpy()
    distance, _ = fit_map(build_roads(RoadSettings(file=map_file)), positions, map_file)
    found = read_messages(sources, features, None, seed)
    if all(each.world for each in found):
        raise InputError(
            "--frame-from is for files; scenarios and run folders have their own roads"
        )
    return [each if each.world else replace(each, distance=distance) for each in found]
