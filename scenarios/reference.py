"""The scenario format as JSON Schema, and the reference page that is made from it.

`python -m scenarios.reference > docs/reference.md` rewrites the page.
"""

import ast
import inspect
import itertools
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from foundation.limits import BOUNDS, allowed_range
from foundation.settings import text_defaults
from scenarios.attacks import all_attacks, file_of
from scenarios.schema import Group, Scenario
from sim.attacks import Attack
from twins.responses.table import RESPONSES, settings_of

Schema = dict[str, Any]

_HEADING = """# Scenario reference

Every setting, from the same definitions as `run-sim schema`.
[Writing scenarios](scenarios.md) explains the format.
To rewrite this page: `python -m scenarios.reference > docs/reference.md`.
"""
_BARE_NAME_BLOCKS = {"AcceleratorSettings": ["string"], "SignalSource": ["string", "number"]}


def json_schema() -> Schema:
    attacks = all_attacks()
    responses = {kind: settings_of(kind) for kind in RESPONSES}
    by_kind: dict[str, dict[str, type[BaseModel]]] = {
        "attacks": {**attacks},
        "responses": {**responses},
    }
    models = _models(
        *((attack, file_of(kind)) for kind, attack in attacks.items()),
        *((settings, RESPONSES.file_of(kind)) for kind, settings in responses.items()),
    )
    references, whole = models_json_schema([(model, "validation") for model in models])
    definitions = whole["$defs"]
    for model, plugin in models.items():
        block = definitions[next(_references(references[model, "validation"]))]
        # Pydantic shows a quantity's default as a base number, which a file may not use.
        defaults = model.model_construct().model_dump(
            mode="json", by_alias=True, warnings=False, exclude=set(text_defaults(model))
        )
        descriptions = _descriptions(model, plugin)
        for name, field in model.model_fields.items():
            key = field.alias or name
            setting = block["properties"][key]
            limits = allowed_range(field)
            told = descriptions.get(name, field.description)
            about = [told, limits and f"{limits[0].upper()}{limits[1:]}."]
            if any(about):
                setting["description"] = " ".join(filter(None, about))
            if key in defaults and "$ref" not in setting:
                setting["default"] = defaults[key]
        if kinds := [
            kind for table in by_kind.values() for kind, own in table.items() if own is model
        ]:
            said = {"description": descriptions["kind"]} if "kind" in descriptions else {}
            block["properties"]["kind"] = said | (
                {"enum": kinds} if kinds[1:] else {"const": kinds[0]}
            )
            block["required"] = sorted({"kind", *block["required"]})
        if model.__name__ in _BARE_NAME_BLOCKS:
            block["type"] = ["object", *_BARE_NAME_BLOCKS[model.__name__]]
    root: Schema = definitions.pop(Scenario.__name__)
    choices = {
        key: [references[model, "validation"] for model in dict.fromkeys(table.values())]
        for key, table in by_kind.items()
    }
    root["properties"]["attacks"]["items"] = {"anyOf": choices["attacks"]}
    listed = {"anyOf": [*choices["responses"], {"enum": list(responses)}]}
    definitions[Group.__name__]["properties"]["responses"]["items"] = listed
    root["properties"]["extends"] = {
        "type": "string",
        "description": "A file or bundled scenario to start from.",
    }
    root["anyOf"] = [{"required": root.pop("required")}, {"required": ["extends"]}]
    return dict(_without_base_bounds(root | whole))


def _without_base_bounds(part: Any) -> Any:
    """Pydantic leaves a quantity's bounds in base units, under keywords that JSON Schema lacks."""
    if isinstance(part, dict):
        return {key: _without_base_bounds(one) for key, one in part.items() if key not in BOUNDS}
    return list(map(_without_base_bounds, part)) if isinstance(part, list) else part


def reference_page() -> str:
    schema = json_schema()
    definitions = schema["$defs"]
    attack_names = list(_references(schema["properties"]["attacks"]))
    lines = [_HEADING]
    pending, seen = [("", schema)], set(attack_names)
    while pending:
        path, block = pending.pop(0)
        lines += _section(f"## `{path}`" if path else "## Top level", block, block["properties"])
        inner = []
        for key, setting in block["properties"].items():
            for name in _references(setting):
                if name not in seen and "properties" in definitions[name]:
                    seen.add(name)
                    inner.append((f"{path}.{key}".lstrip("."), definitions[name]))
        pending = inner + pending

    blocks = {
        definitions[name]["properties"]["kind"]["const"]: definitions[name] for name in attack_names
    }
    lines += _attack_sections(blocks, definitions)
    return "\n".join(lines)


def _attack_sections(blocks: dict[str, Schema], definitions: Schema) -> Iterator[str]:
    settings = next(iter(blocks.values()))["properties"]
    common = [key for key in Attack.model_fields if key != "kind"]
    yield from _section("## `attacks`", {}, {key: settings[key] for key in common})
    inner: dict[str, str] = {}
    for kind, block in blocks.items():
        own = {
            key: one for key, one in block["properties"].items() if key not in Attack.model_fields
        }
        yield from _section(f"### `{kind}`", block, own)
        inner |= {name: key for key, setting in own.items() for name in _references(setting)}
    for name, key in inner.items():
        block = definitions[name]
        yield from _section(f"### `{key}`, in an attack", block, block.get("properties", {}))


def _section(heading: str, block: Schema, settings: Schema) -> Iterator[str]:
    yield heading + "\n"
    if "description" in block:
        yield block["description"].split("\n\n")[0].replace("\n", " ") + "\n"
    if not settings:
        return
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for key, setting in settings.items():
        meaning = " ".join(setting.get("description", "").split()).replace("|", "\\|")
        options = [
            option for one in setting.get("anyOf", [setting]) for option in one.get("enum", ())
        ]
        if not all(f"`{option}`" in meaning for option in options):
            meaning += f" One of {', '.join(f'`{option}`' for option in options)}."
        default = setting.get("default")
        shown = "" if default in (None, "", [], {}) else "`" + json.dumps(default).strip('"') + "`"
        if key in block.get("required", ()):
            shown = "required"
        yield f"| `{key}` | {shown} | {meaning} |"
    yield ""


def _descriptions(model: type[BaseModel], plugin: Path | None) -> dict[str, str]:
    """Fields' docstrings. Pydantic can collect them, but would do so at every command's start."""
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        # A plug-in file is run, and leaves no module through which to find its source.
        file = getattr(sys.modules.get(base.__module__), "__file__", plugin)
        body = _class_bodies(Path(file).read_bytes()).get(base.__qualname__, []) if file else []
        for pair in itertools.pairwise(body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found


def _references(setting: Any) -> Iterator[str]:
    if isinstance(setting, dict):
        if "$ref" in setting:
            yield setting["$ref"].rpartition("/")[2]
        setting = list(setting.values())
    if isinstance(setting, list):
        for part in setting:
            yield from _references(part)


@cache
def _class_bodies(source: bytes) -> dict[str, list[ast.stmt]]:
    """By qualified name, as each response has a class called `Settings`."""
    bodies, pending = {}, [("", ast.parse(source).body)]
    while pending:
        outer, body = pending.pop()
        for node in body:
            if isinstance(node, ast.ClassDef):
                bodies[outer + node.name] = node.body
                pending.append((f"{outer}{node.name}.", node.body))
    return bodies


def _models(
    *chosen_by_kind: tuple[type[BaseModel], Path | None],
) -> dict[type[BaseModel], Path | None]:
    """Every block that a scenario can hold, with the plug-in file through which it was found."""
    found: dict[type[BaseModel], Path | None] = {}
    pending: list[tuple[Any, Path | None]] = [(Scenario, None), *chosen_by_kind]
    while pending:
        kind, plugin = pending.pop()
        if isinstance(kind, type) and issubclass(kind, BaseModel) and kind not in (Attack, *found):
            found[kind] = plugin
            pending += ((field.annotation, plugin) for field in kind.model_fields.values())
        pending += ((inner, plugin) for inner in getattr(kind, "__args__", ()))
    return found


if __name__ == "__main__":
    print(reference_page(), end="")
