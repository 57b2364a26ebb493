"""What smaller uploads cost in accuracy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from foundation.report import Findings, Section
from scenarios.studies.fleet_trials import SCHEDULES, Trials, percent

_CODES: dict[str, dict[str, Any] | None] = {
    "float32": None,
    "8 bits": {"bits": 8},
    "3 bits": {"bits": 3},
    "top 20%, 4 bits": {"top_k": 0.2, "bits": 4},
    "top 2%, 4 bits": {"top_k": 0.02, "bits": 4},
}


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    trials, points, rows = Trials(data, folder, progress), list[dict[str, Any]](), []
    for name, code in _CODES.items():
        result = trials.over_seeds(name, **SCHEDULES[scale], compression=code)
        size = result["upload_bytes"]
        ratio = points[0]["upload_bytes"] / size if points else 1.0
        kept = {key: result[key] for key in ("upload_bytes", "accuracy", "spread", "accuracies")}
        points.append({"code": name, "ratio": ratio} | kept)
        rows.append([name, f"{size:,}", f"{ratio:.1f}×", percent(result)])
    header = ["Update", "Bytes", "Smaller by", "Accuracy (%)"]
    section = Section("Upload against accuracy, 40 clients", trials.origin, header, rows)
    return Findings("Compressed updates", [section], {"points": points})
