"""The run folder: written so that only a finished run looks like one, and opened again."""

import itertools
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from foundation.errors import InputError, unknown
from foundation.files import clear_abandoned, locked, replacing, scratch_folder
from foundation.interrupts import uninterrupted

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 1
SUMMARY = "summary.json"
TIMING = "timing.json"
SCENARIO = "scenario.yaml"
REPLAY = "replay.html"

_STAGING = ".unfinished"
_CONTENTS = ".contents.json"
_REMEDY = "copy or run it again"
_SUMMARY_TYPES: dict[str, Any] = {
    **dict.fromkeys(("name", "description"), str),
    **dict.fromkeys(("can", "v2x", "learning"), dict),
    "simulated_s": int | float,
    "notes": list,
}

Content = TypeVar("Content")


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    unchecked: set[str] = field(default_factory=set, compare=False, repr=False)
    """Tables that may have been damaged since they were written. Each is checked on first use."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        summary = read_json(self.folder / SUMMARY, dict)
        for key, kind in _SUMMARY_TYPES.items():
            if key in summary and not isinstance(summary[key], kind):
                raise InputError(f"is damaged at {key!r}; {_REMEDY}", self.folder / SUMMARY)
        return summary

    @cached_property
    def timing(self) -> dict[str, Any]:
        return read_json(self.folder / TIMING, dict)

    @property
    def tables(self) -> list[str]:
        """With any that the run wrote and that has gone, lest it pass for a layer left out."""
        paths = {
            *self.folder.glob("[!.]*"),
            *(self.folder / name for name in _contents(self.folder)),
        }
        return sorted(path.stem for path in paths if path.suffix == ".parquet")

    @property
    def replay(self) -> Path:
        return self.folder / REPLAY

    def scan(self, name: str) -> "pl.LazyFrame":
        """A table, unread, for filtering those that are larger than memory."""
        import polars as pl

        return pl.scan_parquet(self.table_file(name), glob=False)

    def table_file(self, name: str) -> Path:
        if name not in self.tables:
            raise InputError(unknown("table", name, self.tables), self.folder)
        path = self.folder / f"{name}.parquet"
        if not path.is_file():
            raise InputError(f"is missing; {_REMEDY}", path)
        if name in self.unchecked:
            from sim.recorder import is_whole

            if not is_whole(path):
                raise InputError(f"is damaged or cut short; {_REMEDY}", path)
            self.unchecked.discard(name)
        return path

    def table(self, name: str) -> "pl.DataFrame":
        return self.scan(name).collect()


def open_run(folder: Path | str) -> Run:
    run = Run(Path(folder))
    if run.folder.is_file():
        raise InputError("is a file; give the run's folder", folder)
    if not run.folder.is_dir():
        raise InputError("no such run folder", folder)
    if not (run.folder / SUMMARY).is_file():
        raise InputError(f"not a finished run: it has no {SUMMARY}", folder)
    if (version := run.summary.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"this version reads run format {FORMAT_VERSION}, not {version}", run.folder / SUMMARY
        )
    run.unchecked.update(run.tables)
    return run


@contextmanager
def reading_tables(*runs: Run) -> Iterator[None]:
    """Name the runs if their tables read, but hold nonsense. Older ones have no checksums."""
    from polars.exceptions import PolarsError

    try:
        yield
    except PolarsError as error:
        said = str(error).partition("\n")[0]
        folders = " or ".join(str(run.folder) for run in runs)
        raise InputError(f"a table is damaged ({said}); {_REMEDY}", folders) from error


class _LacksKeyError(InputError, KeyError):
    pass


class _Block(dict[str, Any]):
    """A JSON object that names its file when a key is missing."""

    file: Path

    def __missing__(self, key: str) -> Any:
        raise _LacksKeyError(f"has no {key!r}", self.file)


def read_json(path: Path, kind: type[Content]) -> Content:
    def block(pairs: list[tuple[str, Any]]) -> _Block:
        made = _Block(pairs)
        made.file = path
        return made

    try:
        content = json.loads(path.read_text("utf-8-sig"), object_pairs_hook=block)
    except json.JSONDecodeError as error:
        raise InputError(f"damaged JSON: {error.msg}", path, error.lineno) from None
    except UnicodeDecodeError:
        raise InputError("damaged JSON: this is not UTF-8 text", path) from None
    if not isinstance(content, kind):
        raise InputError(f"damaged JSON: expected a {kind.__name__}", path)
    return content


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def folder_name(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-") or "run"


def default_folder(name: str, reuse: bool) -> Path:
    """The first free one of `runs/NAME`, `runs/NAME-2`…, or to reuse one, this name's last."""
    stem = folder_name(name)
    folder, numbers, last = Path("runs", stem), itertools.count(2), None
    while folder.exists():
        clear_abandoned(folder)
        # `runs/town-2` may as well hold the only run of a scenario called `town-2`.
        if reuse and _could_be_run_of(name, folder):
            last = folder
        folder = Path("runs", f"{stem}-{next(numbers)}")
    return last or folder


def _could_be_run_of(name: str, folder: Path) -> bool:
    if (folder / SUMMARY).is_file():
        return Run(folder).summary.get("name") == name
    return (folder / _STAGING).is_dir()


@dataclass(frozen=True)
class Staging:
    files: Path
    """What is written here becomes the run folder."""
    work: Path
    """What is written here outlives an interruption, and goes once the run is finished."""


@contextmanager
def writing_run(
    folder: Path, force: bool = False, resume: bool = False, then: Callable[[], None] = lambda: None
) -> Iterator[Staging]:
    """Stage a run, and move its files into `folder` if it succeeds.

    A run that is replaced stays whole until then, and files that no run wrote stay for good.
    `then` is called on the finished folder, before any other run is let in.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file; a run needs a folder", folder)
    work, is_new = folder / _STAGING / "work", not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        try:
            if not force:
                _refuse_if_taken(folder, resume)
            if not resume:
                shutil.rmtree(work, ignore_errors=True)
            work.parent.mkdir(exist_ok=True)
            with scratch_folder(folder) as files:
                yield Staging(files, work)
                _publish(files, folder)
            shutil.rmtree(work.parent)
            then()
        finally:
            _drop_empty_staging(folder)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()  # Succeeds only if a failure left it empty.


def _refuse_if_taken(folder: Path, resume: bool) -> None:
    hidden = folder / _STAGING
    if (folder / SUMMARY).exists():
        other = " of other settings, input files or code" if resume else ""
        raise InputError(
            f"already holds a finished run{other}; choose another --out, or add --force", folder
        )
    if resume and hidden.exists():
        return
    if _holds_files(hidden / "work"):
        raise InputError("holds an unfinished run; pass --resume, or --force to redo it", folder)
    if any(path != hidden for path in folder.iterdir()):
        raise InputError("already exists; choose another --out, or pass --force", folder)


def tidy(folder: Path) -> None:
    """Remove what a killed run left here, except for training that it could resume from."""
    with suppress(InputError), locked(folder):
        _drop_empty_staging(folder)


def _drop_empty_staging(folder: Path) -> None:
    if not _holds_files(folder / _STAGING / "work"):
        shutil.rmtree(folder / _STAGING, ignore_errors=True)


def refuse_to_replace(inputs: Iterable[Path], folder: Path) -> None:
    """Not even --force may cost the author their scenario, or a file that the run reads."""
    written = _contents(folder)
    doomed = [path for path in inputs if path.parent == folder.resolve() and path.name in written]
    if (folder / SCENARIO).exists() and SCENARIO not in written:
        doomed.append(folder / SCENARIO)
    if doomed:
        raise InputError("the run would replace this file; choose another --out", doomed[0])


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))


def _contents(folder: Path) -> list[str]:
    """The files that the last run here wrote."""
    path = folder / _CONTENTS
    return list(map(str, read_json(path, list))) if path.is_file() else []


def _publish(files: Path, folder: Path) -> None:
    names = sorted(path.name for path in files.iterdir())
    earlier = _contents(folder)
    # All that needs room on the disk is done before the earlier run is touched.
    write_json(files / _CONTENTS, [*names, REPLAY])
    with uninterrupted():
        # The summary goes first and comes last: a folder that has one is whole.
        (folder / SUMMARY).unlink(missing_ok=True)
        for path in folder.iterdir():
            if path.name in earlier:
                path.unlink()
        for name in sorted([_CONTENTS, *names], key=lambda name: name == SUMMARY):
            (files / name).replace(folder / name)
