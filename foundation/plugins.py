"""The tables that users extend. A scenario can name an entry, but cannot make code run.

Code comes only from an installed package's entry points or from a file named by a flag.
"""

import runpy
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from foundation.errors import InputError
from foundation.settings import existing_file

Entry = TypeVar("Entry")


class PluginError(InputError):
    """A fault of a user's own code."""


class PluginCrash(PluginError):
    """A user's own code raised an exception."""


@dataclass(frozen=True)
class Plugin:
    """A user's entry in a table, as messages name it."""

    title: str = "the plug-in"
    file: str | None = None

    def fault(self, cause: str) -> PluginError:
        return PluginError(f"{self.title} {cause}", self.file)

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Whatever is raised in here is this plug-in's fault."""
        try:
            yield
        except (PluginError, MemoryError):
            raise
        except Exception as error:
            said = str(error).strip().partition("\n")[0]
            cause = f"{self.title} failed {doing}: {type(error).__name__}: {said}"
            raise PluginCrash(cause, self.file, _line_in(self.file, error)) from None


@contextmanager
def during(occasion: str) -> Iterator[None]:
    """Add to a plug-in's fault the vehicle or the round, which only its caller knows."""
    try:
        yield
    except PluginError as error:
        raise type(error)(f"{occasion}: {error.cause}", error.file, error.line) from None


class Registry(Mapping[str, Entry]):
    """The names that a setting accepts: built in, installed, or loaded from a file.

    A plug-in file adds to it through a dict called `table`, and a package through the entry-point
    group `fleet_twin.<table>`. Registries that share a table take the subclasses of their `base`,
    or its `instances`.
    A built-in entry or a base may be written as "module:name", and is then imported on first use.
    """

    def __init__(
        self,
        table: str,
        kind: str,
        built_in: Mapping[str, Any],
        base: type | str | None = None,
        instances: bool = False,
    ) -> None:
        self.table, self.built_in, self._kind = table, built_in, kind
        self._base, self.instances = base, instances
        self.loaded: dict[str, Entry] = {}
        self.files: dict[str, str] = {}
        self.reserved: set[str] = set()
        """Names that stand for bundled files, wherever an entry can be named."""
        _REGISTRIES.append(self)

    @property
    def base(self) -> type | None:
        return resolve_name(self._base) if isinstance(self._base, str) else self._base

    def plugin(self, name: str) -> Plugin:
        return Plugin(f"the plug-in {self._kind} {name!r}", self.files.get(name))

    def file_of(self, name: str) -> Path | None:
        """The file that gave this entry, if it came from no installed package."""
        from_file = name in self.loaded and name in self.files
        return (
            Path(self.files[name]) if from_file and name not in self._entry_points().names else None
        )

    def takes(self, entry: object) -> bool:
        if self.base is None:
            return callable(entry)
        if self.instances:
            return isinstance(entry, self.base)
        return isinstance(entry, type) and issubclass(entry, self.base)

    def __getitem__(self, name: str) -> Entry:
        if name in self.built_in:
            entry = self.built_in[name]
            found: Entry = resolve_name(entry) if isinstance(entry, str) else entry
            return found
        if name not in self.loaded:
            self._install(name)
        return self.loaded[name]

    def __contains__(self, name: object) -> bool:
        if name in self.built_in or name in self.loaded:
            return True
        if not isinstance(name, str) or name in self.reserved:
            return False
        if name not in self._entry_points().names:
            return False
        # Only running an entry of a shared table shows whose it is.
        return len(_sharing(self.table)) == 1 or super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        installed = (name for name in sorted(self._entry_points().names) if name in self)
        return iter(dict.fromkeys([*self.built_in, *self.loaded, *installed]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _entry_points(self) -> EntryPoints:
        return _installed(f"fleet_twin.{self.table.lower()}", tuple(sys.path))

    def _install(self, name: str) -> None:
        point = self._entry_points()[name]
        with self.plugin(name).blamed("to load"):
            if (module := find_spec(point.module)) and module.origin:
                self.files[name] = module.origin
        with self.plugin(name).blamed("to load"):
            entry = point.load()
        _home_of(self.table, name, entry, self.files.get(name)).loaded[name] = entry


_REGISTRIES: list[Registry[Any]] = []


def load_plugins(paths: Iterable[Path]) -> None:
    """Run Python files, and add their tables to the registries that have been imported.

    Two files may not give one name, as the later would hide the earlier.
    """
    tables = list(dict.fromkeys(registry.table for registry in _REGISTRIES))
    givers: dict[tuple[str, str], Path] = {}
    for path in paths:
        file = str(existing_file(path))
        defined = _run(file, path)
        if not any(table in defined for table in tables):
            raise InputError(f"a plug-in must define one of {', '.join(sorted(tables))}", path)
        for table in tables:
            if not isinstance(entries := defined.get(table, {}), dict):
                raise InputError(f"{table} must be a dict of names and classes or functions", path)
            for name, entry in entries.items():
                registry = _home_of(table, name, entry, path)
                if not (first := givers.setdefault((table, name), path)).samefile(path):
                    raise InputError(f"{table}: {first} also defines {name!r}; rename one", path)
                registry.loaded[name], registry.files[name] = entry, file


def files_behind(names: Collection[str]) -> list[Path]:
    """The files that gave any table an entry of one of these names."""
    used = ((each, name) for each in _REGISTRIES for name in each.loaded if name in names)
    return list(dict.fromkeys(filter(None, (each.file_of(name) for each, name in used))))


@cache
def _installed(group: str, path: tuple[str, ...]) -> EntryPoints:
    """Looking reads every installed package's metadata, so it is done once for each `sys.path`."""
    return entry_points(group=group)


def _run(file: str, path: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(file, run_name="fleet_twin_plugin")
    except SyntaxError as error:
        raise InputError(error.msg, path, error.lineno) from None
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}", path, _line_in(file, error)) from None


def _sharing(table: str) -> list[Registry[Any]]:
    return [registry for registry in _REGISTRIES if registry.table == table]


def _home_of(table: str, name: object, entry: object, file: Path | str | None) -> Registry[Any]:
    registries = _sharing(table)
    home = next((registry for registry in registries if registry.takes(entry)), None)
    if home is None or not isinstance(name, str):
        bases = " or ".join(each.base.__name__ for each in registries if each.base)
        members = "instances" if registries[0].instances else "subclasses"
        wanted = f"{members} of {bases}" if bases else "classes or functions"
        raise InputError(f"{table} must be a dict of names and {wanted}, unlike {name!r}", file)
    if name in home.built_in or name in home.reserved:
        raise InputError(f"{table}: {name!r} is built in; choose another name", file)
    return home


def _line_in(file: str | None, error: Exception) -> int | None:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((frame.lineno for frame in frames if frame.filename == file), None)
