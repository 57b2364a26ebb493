"""Accuracy and its cost from 10 to 1,000 clients, where the federated paper stopped at 40."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from foundation.errors import InputError
from foundation.report import Findings
from scenarios.sweeps.sweep import sweep

CLIENTS = (10, 20, 40, 100, 300, 1000)
_SEEDS = {"quick": 3, "full": 10}


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    if data is not None:
        raise InputError("this study simulates its fleet, so it takes no --data")
    vary = {"learning.clients": CLIENTS}
    # `reproduce` has already settled that the folder's report may be replaced.
    result = sweep("client-count", vary, folder, seeds=_SEEDS[scale], force=True, progress=progress)
    return replace(result.report, title="Accuracy and its cost against the number of clients")
