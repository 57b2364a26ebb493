"""Each poisoning attack against each strategy, with a fifth of 40 clients attacking."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import plotly.graph_objects as go

from foundation.report import Findings, Section
from scenarios.studies.fleet_trials import SCHEDULES, Trials, percent
from twins.learning.poisoning import POISONS
from twins.learning.strategies import STRATEGIES

_CLEAN = "none"


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    trials, attacks, strategies = (
        Trials(data, folder, progress),
        [_CLEAN, *POISONS],
        list(STRATEGIES.built_in),
    )
    results = {
        (strategy, attack): trials.over_seeds(
            f"{strategy} against {attack}",
            **SCHEDULES[scale],
            strategy=strategy,
            poisoning=None if attack == _CLEAN else {"kind": attack},
        )
        for strategy in strategies
        for attack in attacks
    }
    figure = go.Figure()
    for attack in attacks:
        accuracies = [results[strategy, attack]["accuracy"] for strategy in strategies]
        figure.add_bar(x=strategies, y=accuracies, name=attack)
    figure.update_yaxes(title="accuracy", tickformat=".0%")
    rows = [
        [
            strategy,
            *(percent(results[strategy, attack]) for attack in attacks),
            " / ".join(
                f"{results[strategy, each]['backdoor_success']:.1%}"
                for each in (_CLEAN, "backdoor")
            ),
        ]
        for strategy in strategies
    ]
    note = (
        f"{trials.origin} 8 of 40 clients poison, and each client holds "
        f"{results['fedavg', _CLEAN]['windows_a_client']:,} windows. The last column is the part "
        "of attack windows that passes for normal with the trigger, without and with the backdoor."
    )
    header = ["Strategy", *attacks, "trigger passes"]
    cells = [
        {"strategy": strategy, "attack": attack}
        | {key: result[key] for key in ("accuracy", "spread", "accuracies", "backdoor_success")}
        for (strategy, attack), result in results.items()
    ]
    section = Section("Accuracy (%) by strategy and attack", note, header, rows, figure)
    return Findings("Poisoning and robust aggregation", [section], {"cells": cells})
