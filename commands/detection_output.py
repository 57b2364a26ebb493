"""What `detect` and `score` share: their options for CAN logs, and their tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from commands.output import console, print_table
from twins.detection import WINDOW

Shift = Annotated[
    int, typer.Option(min=1, max=WINDOW, help="Frames from one 48-frame window to the next.")
]
Labels = Annotated[
    Path | None, typer.Option(help="A labels CSV or ROAD's metadata, if not beside the log.")
]
AttackKind = Annotated[
    str | None,
    typer.Option(help="What the log's injected frames are: dos, fuzzy, rpm, gear, replay..."),
]
Bus = Annotated[
    int | None, typer.Option(min=0, max=255, help="The bus to watch, if the log has several.")
]
Normal = Annotated[
    list[Path] | None,
    typer.Option(help="An attack-free log of the same car, for the rule baseline. Repeatable."),
]

_MOST_ROWS = 12


def percent(fraction: float | None) -> str | None:
    return None if fraction is None else f"{fraction:.2%}"


def print_some(title: str, header: Sequence[str], rows: Sequence[Any], total: int) -> None:
    if rows:
        console.print()
        shown = rows[:_MOST_ROWS]
        cut = f" (the first {len(shown)} of {total:,})" if len(shown) < total else ""
        print_table(title + cut, header, shown)


def print_classes(classes: dict[str, dict[str, Any]]) -> None:
    rows = [
        [name, *(percent(row[key]) for key in ("precision", "recall", "f1"))]
        + [f"{row[key]:,}" for key in ("tp", "fp", "fn")]
        for name, row in classes.items()
    ]
    console.print()
    print_table("Classes", ["Class", "Precision", "Recall", "F1", "TP", "FP", "FN"], rows)


def print_scores(detectors: Sequence[dict[str, Any]]) -> None:
    """Detectors side by side, overall and attack by attack."""
    names = [detector["detector"] for detector in detectors]
    metrics = [detector["metrics"] for detector in detectors]
    columns = [_scores(each) for each in metrics]
    console.print()
    print_table("Scores", ["", *names], [[key, *(c[key] for c in columns)] for key in columns[0]])
    attacks = [
        [same[0]["label"], f"{same[0]['start_s']:.3f} s", *map(_response, same)]
        for same in zip(*(each["by_attack"] for each in metrics), strict=True)
    ]
    print_some("First alarm of each attack", ["Attack", "Start", *names], attacks, len(attacks))


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        console.print(f"Note: {note}")


def _scores(metrics: dict[str, Any]) -> dict[str, str | None]:
    hourly = metrics["false_alarms_per_hour"]
    return {
        "Attacks detected within 100 ms": f"{metrics['attacks_detected']} of {metrics['attacks']}",
        "Hits that chance explains": f"{metrics['attacks_by_chance']:,}",
        "Windows": f"{metrics['windows']:,}",
        "Window precision": percent(metrics["detection"]["precision"]),
        "Window recall": percent(metrics["detection"]["recall"]),
        "Window F1": percent(metrics["detection"]["f1"]),
        "Right class": percent(metrics["accuracy"]),
        "Alarms just after an attack": f"{metrics['aftermath_alarms']:,}",
        "False alarms": f"{metrics['false_alarms']:,}",
        "Clean time observed": f"{metrics['clean_s']:,.1f} s",
        "False alarms an hour": None if hourly is None else f"{hourly:,.1f}",
    }


def _response(attack: dict[str, Any]) -> str:
    if attack["delay_s"] is None:
        return "missed (chance hits)" if attack["by_chance"] else "missed"
    late = "" if attack["detected"] else " (late)"
    return f"{attack['delay_s'] * 1000:,.1f} ms{late} {attack['named'] or ''}"
