"""What commands share: their common options and their ways of printing."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from foundation.report import Findings


def _note_namesake(name: str) -> str:
    """After `new demo`, `run demo` would quietly leave the author's edits out."""
    if Path(f"{name}.yaml").is_file():
        from foundation.settings import bundled_names
        from scenarios.sources import BUNDLED, SUFFIX

        if name in bundled_names(BUNDLED, SUFFIX):
            messages.print(f"note: this is the bundled {name}; for your file, write {name}{SUFFIX}")
    return name


AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace output that already exists.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in vehicles.0.count=50."),
]
ScenarioName = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A YAML file, or a bundled scenario's name.",
        callback=_note_namesake,
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", help="A Python file that adds attacks, detectors, models and more."),
]
ExecutorKind = Annotated[
    Literal["ray", "inline"], typer.Option("--executor", help="Work on Ray, or in this process.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=4096, help="Ray workers. Left out, one a core.")
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Use this Ray cluster, not a private one.")
]

# Markup is off so that users' names stay text.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(figures: Any) -> None:
    print(json.dumps(figures, indent=2, allow_nan=False))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells wrap between words only. A table that still does not fit runs past the margin."""
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    table = Table(title=title, title_justify="left", title_style="bold", box=None)
    for name, *column in zip_longest(header, *cells, fillvalue=""):
        words = " ".join([name, *column]).split()
        table.add_column(name, overflow="fold", min_width=max(map(cell_len, words), default=0))
    for row in cells:
        table.add_row(*row)
    console.print(table, crop=False)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes how much of `total` is done. Only a terminal shows the bar."""
    from rich import progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=messages,
        transient=True,
        refresh_per_second=4,
        disable=not messages.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


def use_plugins(paths: Iterable[Path] | None) -> None:
    if paths:
        import scenarios.schema  # noqa: F401 (it imports every table)
        from foundation.plugins import load_plugins

        load_plugins(paths)


def print_report(report: Findings) -> None:
    console.print(report.title, style="bold")
    for section in report.sections:
        if section.rows:
            console.print()
            print_table(section.title, section.header, section.rows)
            if section.note:
                console.print(section.note)
