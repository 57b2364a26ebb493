"""Settings documents: read, layered, changed by key, and validated with errors that name a line."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML

from foundation.errors import InputError, KeyPath, SettingError, unknown
from foundation.yaml_source import Place, Text, parse_yaml, read_yaml

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "model_type": "a block of keys",
    "dict_type": "a block of keys",
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text (put it in quotes)",
    "path_type": "a path",
}


class Binding(str):
    """An assignment from a command line. Another such may add to it, but not undo it."""


@dataclass
class Document:
    data: dict[str, Any]
    places: dict[KeyPath, Place]
    folder: Path
    files: set[Path] = field(default_factory=set)
    """The files that the settings name, known once they are validated."""
    bindings: dict[KeyPath, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Document":
        data, places = read_yaml(path)
        if not isinstance(data, dict):
            raise InputError("expected settings, written as `key: value`", path, places[()].line)
        return cls(data, places, path.parent)

    def over(self, base: "Document") -> "Document":
        """This document laid over `base`: blocks merge key by key, and all else replaces."""
        return Document(_merge(base.data, self.data), base.places | self.places, self.folder)

    def assign(self, assignment: str) -> None:
        """Apply `a.b=value`. A list entry is picked by its index or by its `name`."""
        place = Place(f"--set {assignment}")
        path, equals, text = assignment.partition("=")
        steps = re.sub(r"\[([^]]*)\]", r".\1", path.strip()).split(".")
        if not equals or not all(steps):
            raise InputError("write KEY=VALUE, as in vehicles.0.count=50", place.source)
        try:
            value, _ = parse_yaml(text.encode(), place.source, Path())
        except InputError as error:
            raise InputError(error.cause, place.source) from None
        holder: Any = self.data
        key: KeyPath = ()
        for step in steps:
            slot: Any = _index_in(holder, step, place) if isinstance(holder, list) else step
            key = (*key, slot)
            inner = holder[slot] if isinstance(holder, list) else holder.get(slot)
            if len(key) == len(steps):
                if isinstance(assignment, Binding):
                    undoes = inner != value and (isinstance(holder, list) or slot in holder)
                    self._bind(key, assignment, undoes, place)
                holder[slot] = value
                self._move(key, place)
            elif not isinstance(inner, dict | list):
                if inner is not None:
                    raise InputError(f"{step} is a single value; set it whole", place.source)
                holder[slot] = {}
                self._move(key, place)
            holder = holder[slot]

    def validate(self, model: type[Model]) -> Model:
        with self.locating():
            try:
                return model.model_validate(
                    self.data, context={"folder": self.folder, "files": self.files}
                )
            except ValidationError as invalid:
                raise self._explain(invalid) from None

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Give setting errors raised inside the file and line of their key."""
        try:
            yield
        except SettingError as error:
            prefixes = (error.key[:length] for length in range(len(error.key), -1, -1))
            place = next(self.places[key] for key in prefixes if key in self.places)
            raise InputError(str(error), place.source, place.line) from None

    def _bind(self, key: KeyPath, assignment: str, undoes: bool, place: Place) -> None:
        for other, earlier in self.bindings.items():
            if undoes and key[: len(other)] == other[: len(key)]:
                raise InputError(f"would undo {earlier}; give each setting once", place.source)
        self.bindings[key] = assignment

    def _move(self, key: KeyPath, place: Place) -> None:
        self.places = {at: old for at, old in self.places.items() if at[: len(key)] != key}
        self.places[key] = place

    def _explain(self, invalid: ValidationError) -> SettingError:
        problems = invalid.errors()
        # A union fails once for each of its members; our own message is the telling one.
        problem = next((p for p in problems if p["type"] == "value_error"), problems[0])
        key = self._written_part(problem["loc"])
        error = problem.get("ctx", {}).get("error")
        if isinstance(error, SettingError):
            return SettingError(error.cause, *key, *error.key)
        if error is not None:
            return SettingError(str(error), *key)
        if problem["type"] == "missing":
            return SettingError(f"the key {problem['loc'][-1]!r} is missing", *key)
        return SettingError(_cause(problem), *key)

    def _written_part(self, location: KeyPath) -> KeyPath:
        """Pydantic's location without the names of union members that it inserts."""
        key: KeyPath = ()
        holder: Any = self.data
        for step in location:
            slots = range(len(holder)) if isinstance(holder, list) else holder
            if isinstance(holder, dict | list) and step in slots:
                key, holder = (*key, step), holder[step]  # type: ignore[index]
        return key


def to_yaml(settings: BaseModel) -> str:
    """Every setting, defaults included, as text that reads back to equal settings."""
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.add_representer(Text, lambda dumper, text: dumper.represent_str(str(text)))
    yaml.width = 4096
    text = io.StringIO()
    yaml.dump(settings.model_dump(mode="json", by_alias=True), text)
    return text.getvalue()


def _cause(problem: Mapping[str, Any]) -> str:
    given, limits = problem["input"], problem.get("ctx", {})
    if problem["type"] == "literal_error":
        options = [option.strip("'") for option in re.split(", | or ", limits["expected"])]
        return unknown("value", given, options)
    if problem["type"] in _EXPECTED:
        wanted = f"expected {_EXPECTED[problem['type']]}"
    else:
        wanted = re.sub(r"^\w+ should", "must", problem["msg"]).replace(" after validation", "")
    if isinstance(given, dict | list | tuple):
        return wanted
    return f"{wanted}, but got {'nothing' if given is None else repr(given)[:60]}"


def _merge(base: Any, top: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    return base | {key: _merge(base.get(key), value) for key, value in top.items()}


def _index_in(entries: list[Any], step: str, place: Place) -> int:
    indices = {str(index): index for index in range(len(entries))}
    for index, entry in enumerate(entries):
        if isinstance(entry, dict) and "name" in entry:
            indices.setdefault(str(entry["name"]), index)
    if step not in indices:
        raise InputError(unknown("list entry", step, indices), place.source)
    return indices[step]
