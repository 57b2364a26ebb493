"""The files that a scenario depends on: naming them by content, and taking them elsewhere."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

from scenarios.schema import Scenario
from sim.can.logs.side_file import find_side_file

Parcel = dict[Path, bytes]


@dataclass(frozen=True)
class Inputs:
    named: tuple[Path, ...]
    """The files that the settings name."""
    plugins: tuple[Path, ...]

    def all(self) -> list[Path]:
        """With the label files that a capture's reader finds beside it."""
        beside = (file for path in self.named for file in _label_files(path))
        return sorted({*self.named, *self.plugins, *beside})


def _label_files(path: Path) -> list[Path]:
    return [*filter(None, [find_side_file(path)]), *sorted(path.parent.glob("*metadata*.json"))]


def fingerprint(scenario: Scenario, inputs: Inputs) -> str:
    """Equal for two runs only if their settings, input files and the product itself are.

    A file counts by its name and content, so the folder that holds it may move.
    """
    contents = {str(path): _digest([path, *_label_files(path)]) for path in inputs.named}
    described = relocated(scenario, contents).model_dump_json() + _digest(inputs.plugins)
    return hashlib.sha256(_product_digest() + described.encode()).hexdigest()[:24]


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@cache
def _product_digest() -> bytes:
    """The code and bundled data that results depend on, which a version number would not track."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in ("accelerators", "foundation", "scenarios", "sim", "twins"):
        for path in sorted((root / package).rglob("*.*")):
            if "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.digest()


def unpack(parcel: Parcel, folder: Path) -> dict[str, str]:
    """Write files under `folder`, neighbours still side by side. Maps old paths to new."""
    homes = sorted({path.parent for path in parcel})
    moved = {}
    for path, content in parcel.items():
        copy = folder / str(homes.index(path.parent)) / path.name
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(content)
        moved[str(path)] = str(copy)
    return moved


def relocated(scenario: Scenario, moved: Mapping[str, str]) -> Scenario:
    """The scenario with its paths changed."""
    return cast(Scenario, with_paths(scenario, moved))


def with_paths(settings: Any, moved: Mapping[str, str]) -> Any:
    """Settings, as a block or as plain data, with their paths changed."""

    def visit(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return value.model_copy(update={key: visit(inner) for key, inner in value})
        if isinstance(value, dict):
            return {key: visit(inner) for key, inner in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(map(visit, value))
        if isinstance(value, Path):
            return Path(moved.get(str(value), value))
        return moved.get(value, value) if isinstance(value, str) else value

    return visit(settings)
