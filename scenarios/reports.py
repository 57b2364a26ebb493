"""What a folder's report answers, so that only the same sweep or study replaces it unasked."""

import os
from pathlib import Path
from typing import Any

from foundation.errors import InputError
from foundation.files import refuse_overwrite
from sim.results.folder import read_json, write_json

PAGE = "report.html"
TABLE = "table.parquet"
CSV = "table.csv"

_RECORD = ".report.json"


def recorded(folder: Path) -> dict[str, Any]:
    return read_json(folder / _RECORD, dict) if (folder / _RECORD).is_file() else {}


def record(folder: Path, question: dict[str, Any]) -> None:
    write_json(folder / _RECORD, question)


def holds_report(folder: Path) -> bool:
    return any((folder / name).exists() for name in (PAGE, TABLE, CSV))


def claim(folder: Path, may_replace: bool) -> None:
    """Refuse another's report, both now and if it is finished before this one."""
    if holds_report(folder) and not may_replace:
        raise InputError(
            "holds the report of another sweep or study; choose another --out, or pass --force",
            folder,
        )
    for name in (PAGE, TABLE, CSV):
        refuse_overwrite(folder / name, may_replace)


def whereabouts(path: Path, folder: Path) -> list[str]:
    """Two ways to a file. One of them survives a move of `folder`, with the file or without it."""
    return [str(path.resolve()), os.path.relpath(path.resolve(), folder.resolve())]


def same_place(first: list[str], second: list[str]) -> bool:
    return first == second or not set(first).isdisjoint(second)
