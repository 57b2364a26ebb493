"""Users' own models and strategies. A scenario can name them, but cannot make code run.

Code comes only from an installed package's entry points or from a file named by a flag.
"""

import runpy
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from foundation.errors import InputError
from foundation.settings import existing_file


class PluginError(InputError):
    """A fault of a user's own code."""


class PluginCrash(PluginError):
    """A user's own code raised an exception."""


@dataclass(frozen=True)
class Plugin:
    """A user's model or strategy, as messages name it."""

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
            cause = f"{self.title} failed {doing}: {type(error).__name__}: {error}"
            raise PluginCrash(cause, self.file, _line_in(self.file, error)) from None


@contextmanager
def during(occasion: str) -> Iterator[None]:
    """Add to a plug-in's fault the vehicle or the round, which only its caller knows."""
    try:
        yield
    except PluginError as error:
        raise type(error)(f"{occasion}: {error.cause}", error.file, error.line) from None


class Registry(Collection[str]):
    """The names that a setting accepts: built in, installed, or loaded from a file."""

    def __init__(self, kind: str, group: str, built_in: Collection[str]) -> None:
        self._kind, self._group = kind, group
        self.built_in = built_in
        self.loaded: dict[str, Callable[..., Any]] = {}
        self.files: dict[str, str] = {}

    def plugin(self, name: str) -> Plugin:
        return Plugin(f"the plug-in {self._kind} {name!r}", self.files.get(name))

    def factory(self, name: str) -> Callable[..., Any]:
        """What the plug-in called `name` provides."""
        if name not in self.loaded:
            entry = entry_points(group=self._group)[name]
            with self.plugin(name).blamed("to load"):
                if (module := find_spec(entry.module)) and module.origin:
                    self.files[name] = module.origin
            with self.plugin(name).blamed("to load"):
                self.loaded[name] = entry.load()
        return self.loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self._names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _names(self) -> list[str]:
        installed = sorted(entry_points(group=self._group).names)
        return list(dict.fromkeys([*self.built_in, *self.loaded, *installed]))


def load_plugin(path: Path, **registries: Registry) -> None:
    """Run a Python file, and add each of its tables to the registry given under that name."""
    file = str(existing_file(path))
    try:
        defined = runpy.run_path(file, run_name="fleet_twin_plugin")
    except SyntaxError as error:
        raise InputError(error.msg, path, error.lineno) from None
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}", path, _line_in(file, error)) from None
    if not any(table in defined for table in registries):
        raise InputError(f"a plug-in must define {' or '.join(registries)}", path)
    for table, registry in registries.items():
        entries = defined.get(table, {})
        if not isinstance(entries, dict) or not all(map(callable, entries.values())):
            raise InputError(f"{table} must be a dict of names and classes or functions", path)
        if taken := sorted(set(entries) & set(registry.built_in)):
            raise InputError(f"{table}: {taken[0]!r} is built in; choose another name", path)
        registry.loaded.update(entries)
        registry.files.update(dict.fromkeys(entries, file))


def _line_in(file: str | None, error: Exception) -> int | None:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((frame.lineno for frame in frames if frame.filename == file), None)
