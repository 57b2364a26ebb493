"""CAN databases (DBC, KCD, ARXML and SYM) through cantools, as people really keep them."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from logging.handlers import BufferingHandler
from pathlib import Path
from xml.etree import ElementTree

import cantools.database
from cantools.database.can import Database
from cantools.database.errors import Error, UnsupportedDatabaseFormatError

from foundation.errors import InputError
from sim.can.dbc_repairs import REPAIRS

_LARGEST_FILE = 1 << 30
_SIGNS = {
    "arxml": re.compile(rb"<AUTOSAR\b"),
    "kcd": re.compile(rb"<NetworkDefinition\b"),
    "sym": re.compile(rb"^FormatVersion=", re.M),
    "dbc": re.compile(rb"^[ \t]*(VERSION\s*\"|NS_\s*:|BU_\s*:|BO_ \d)", re.M),
}
# cantools' own defaults: the tools that write DBC and SYM are Windows programs.
_ENCODINGS = {"arxml": "utf-8", "kcd": "utf-8", "sym": "cp1252", "dbc": "cp1252"}
_SYM_SYMBOL = re.compile(r'^[ \t]*\["?(.+?)"?\]', re.M)
_PLACE = re.compile(r"(?: at|:) line (\d+), column \d+")


@dataclass(frozen=True)
class LoadedDatabase:
    database: Database
    notes: tuple[str, ...]
    """What is wrong with the file, and what was assumed in order to load it."""
    unscheduled: frozenset[str] = frozenset()
    """Messages that a KCD or SYM file says are not periodic, whatever their cycle time."""
    bit_rate_switch: bool = True
    """For CAN FD messages that do not say."""


def read_database(path: Path) -> LoadedDatabase:
    """Load whatever can be loaded. The format is recognised from the content."""
    kind, text = _read_text(path)
    notes: list[str] = []
    try:
        database = _load(text, kind, path, notes)
    except InputError:
        if kind != "dbc":
            raise
        for repair in REPAIRS:
            text, assumed = repair(text)
            notes += assumed
        database = _load(text, kind, path, notes)
    for message in database.messages:
        try:
            message.refresh(strict=True)
        except Error as error:
            notes.append(str(error))
    loaded = LoadedDatabase(database, tuple(notes))
    if kind == "kcd":
        return replace(loaded, unscheduled=_triggered_in_kcd(text))
    return _with_sym_details(loaded, text) if kind == "sym" else loaded


def _triggered_in_kcd(text: str) -> frozenset[str]:
    """cantools passes over this. With an interval and no count, a message repeats for ever."""
    return frozenset(
        message.get("name", "")
        for message in ElementTree.fromstring(text).iterfind(".//{*}Message")
        if message.get("triggered") in ("true", "1")
        if message.get("count", "0") != "0" or message.get("interval", "0") == "0"
    )


def _with_sym_details(loaded: LoadedDatabase, text: str) -> LoadedDatabase:
    """cantools passes over the CAN FD types, the bit-rate switch, and cycles that are paused."""
    head, *parts = _SYM_SYMBOL.split(text)
    symbols = list(zip(parts[::2], parts[1::2], strict=True))
    fd = {name for name, body in symbols if re.search(r"(?im)^\s*Type\s*=\s*FD", body)}
    paused = {name for name, body in symbols if re.search(r"(?m)^\s*CycleTime\s*=\S* *-p", body)}
    for message in loaded.database.messages:
        message.is_fd = message.name in fd
    switches = not re.search(r"(?im)^\s*BRS\s*=\s*False", head)
    return replace(loaded, unscheduled=frozenset(paused), bit_rate_switch=switches)


def _read_text(path: Path) -> tuple[str, str]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError("is over 1 GiB, too large for a CAN database", path)
        raw = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("is UTF-16 text; save it as UTF-8", path)
    kind = next((kind for kind, sign in _SIGNS.items() if sign.search(raw)), None)
    if kind is None:
        raise InputError("is not a DBC, KCD, ARXML or SYM database", path)
    return kind, re.sub(r"\r\n?", "\n", raw.decode(_ENCODINGS[kind], "replace"))


def _load(text: str, kind: str, path: Path, notes: list[str]) -> Database:
    try:
        with _warnings_into(notes):
            database = cantools.database.load_string(text, kind, strict=False)
    except UnsupportedDatabaseFormatError as error:
        cause = " ".join(str(error.__cause__).split())
        place = _PLACE.search(cause)
        cause = f"cannot be read as {kind.upper()}: {_PLACE.sub('', cause)[:300]}"
        raise InputError(cause, path, int(place[1]) if place else None) from None
    assert isinstance(database, Database)
    return database


@contextmanager
def _warnings_into(notes: list[str]) -> Iterator[None]:
    """cantools only logs some of what it passes over."""
    logger, handler = logging.getLogger("cantools"), BufferingHandler(capacity=10**9)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    said = dict.fromkeys(record.getMessage() for record in handler.buffer)
    # These are about its look-up tables, which mix all buses. The messages themselves are kept.
    notes += [warning for warning in said if not warning.startswith("Overwriting message")]
