"""A run's `scenario.yaml`, which finds its input files after a move with them or without them."""

import json
import os
import re
from pathlib import Path
from typing import Any

from foundation.documents import Document, to_yaml
from foundation.yaml_source import Text
from scenarios.inputs import Inputs, relocated
from scenarios.schema import Scenario

_NOTE = "# A file that is not found from here is looked for from "
_NOTED_FOLDER = re.compile(rb'%b("(?:[ !#-\[\]-~]|\\["\\bfnrt]|\\u[0-9a-f]{4})*")' % _NOTE.encode())
_RELATIVE = ("./", "../")


def stored_text(scenario: Scenario, inputs: Inputs, folder: Path) -> str:
    """The settings with paths relative to `folder`, under a note of where that is now."""
    home = folder.resolve()
    paths = {str(path): os.path.relpath(path, home) for path in inputs.named}
    # Without the dot, a name with no ending would mean a bundled thing.
    dotted = {old: new if new.startswith("../") else f"./{new}" for old, new in paths.items()}
    note = f"{_NOTE}{json.dumps(str(home))}\n" if paths else ""
    return note + to_yaml(relocated(scenario, dotted))


def read_scenario_file(path: Path) -> Document:
    document = Document.read(path)
    if noted := _NOTED_FOLDER.search(path.read_bytes()):
        _look_from(Path(json.loads(noted[1])), document.data)
    return document


def _look_from(home: Path, value: Any) -> None:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _look_from(home, inner)
    elif isinstance(value, Text) and value.startswith(_RELATIVE):
        here, there = (os.path.normpath(folder / value) for folder in (value.folder, home))
        if not os.path.isfile(here) and os.path.isfile(there):  # noqa: PTH113 (never raises)
            value.folder = home
