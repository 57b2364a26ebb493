"""The replay: one offline page, drawn from run folders alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from foundation.errors import KeyPath, dotted
from foundation.yaml_source import read_yaml
from sim.replay import extracts, figures, theme
from sim.replay.html import write_page
from sim.results.folder import SCENARIO, Run
from sim.results.headlines import headlines

_WHOLE_TABLES = ("flags", "revocations", "accelerators", "rounds")


def write_replay(runs: Sequence[Run], path: Path) -> None:
    """One run, or two side by side on one clock."""
    names = [run.summary["name"] for run in runs]
    if len(runs) > 1:
        names = [
            f"{name} ({run.folder.resolve().name})" for name, run in zip(names, runs, strict=True)
        ]
    write_page(
        "replay.html",
        path,
        {"runs": [_contents(run) for run in runs], "template": theme.TEMPLATE},
        title=" against ".join(names),
        runs=[
            {
                "name": name,
                "description": run.summary["description"],
                "notes": run.summary["notes"],
                "headlines": list(headlines(run.summary)),
                "learns": "rounds" in run.tables,
            }
            for name, run in zip(names, runs, strict=True)
        ],
        differences=list(_differences(*(read_yaml(run.folder / SCENARIO)[0] for run in runs)))
        if len(runs) > 1
        else [],
    )


def _contents(run: Run) -> dict[str, Any]:
    return {
        "duration": run.summary["simulated_s"],
        "names": run.table("vehicles")["name"].to_list(),
        "tracks": extracts.tracks(run),
        "ghosts": extracts.ghosts(run),
        "tables": {
            "attacks": extracts.columns(extracts.attacks(run)),
            "alerts": extracts.columns(extracts.alerts(run)),
            "loads": extracts.bus_loads(run),
            "signals": extracts.signals(run),
            "participation": extracts.participation(run),
            **{name: extracts.columns(extracts.timed(run, name)) for name in _WHOLE_TABLES},
        },
        "map": figures.road_map(run),
        "timeline": figures.timeline(run),
        "learning": figures.learning_curve(run),
        "confusion": figures.confusion_matrices(run),
    }


def _differences(first: Any, second: Any, key: KeyPath = ()) -> Iterator[tuple[str, str, str]]:
    if isinstance(first, list) and isinstance(second, list):
        first, second = dict(enumerate(first)), dict(enumerate(second))
    if isinstance(first, dict) and isinstance(second, dict):
        for name in first | second:
            yield from _differences(first.get(name), second.get(name), (*key, name))
    elif first != second and key not in (("name",), ("description",)):
        yield dotted(key), _brief(first), _brief(second)


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return str(value.get("kind") or value.get("name") or "set")
    if isinstance(value, str) and value.startswith(("/", "./", "../")):
        return Path(value).name  # The page may be mailed; the author's folders stay out of it.
    return "none" if value is None else str(value)
