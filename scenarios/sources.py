"""Finds a scenario file, lays it over the one that it extends, and applies overrides."""

from collections.abc import Iterable
from pathlib import Path

from foundation.documents import Document
from foundation.errors import SettingError, under
from foundation.settings import locate
from foundation.yaml_source import Place
from scenarios.schema import Scenario
from scenarios.stored import read_scenario_file

BUNDLED = Path(__file__).with_name("bundled")
SUFFIX = ".yaml"
_LONGEST_CHAIN = 10


def read_document(source: Scenario | Path | str, overrides: Iterable[str] = ()) -> Document:
    if isinstance(source, Scenario):
        settings = source.model_dump(mode="json", by_alias=True)
        document = Document(settings, {(): Place(source.name)}, Path())
    else:
        path = locate(str(source), "scenario", BUNDLED, SUFFIX)
        document = _read_with_bases(path, ())
        document.data.setdefault("name", path.stem)
    for assignment in overrides:
        document.assign(assignment)
    return document


def _read_with_bases(path: Path, extending: tuple[Path, ...]) -> Document:
    document = read_scenario_file(path)
    base_name = document.data.pop("extends", None)
    if base_name is None:
        return document
    with document.locating(), under("extends"):
        base_path = locate(str(base_name), "scenario", BUNDLED, SUFFIX, beside=path.parent)
        if base_path in (*extending, path):
            raise SettingError(f"{base_path.name} ends up extending itself")
        if len(extending) >= _LONGEST_CHAIN:
            raise SettingError(f"more than the limit of {_LONGEST_CHAIN} files in a chain")
    base = _read_with_bases(base_path, (*extending, path))
    for own_key in ("name", "description"):
        base.data.pop(own_key, None)
    return document.over(base)
