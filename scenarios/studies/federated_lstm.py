"""The federated LSTM paper's Tables 6–9 and 11–18 and Figures 7–13, beside ours."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

from foundation.report import Findings, Section
from scenarios.studies.federated_lstm_experiments import (
    HEADLINE,
    SCALES,
    SHIFTS,
    Experiment,
    ExperimentRunner,
    Noise,
)
from sim.beacons.messages import FAULT_CLASSES
from twins.learning.executor import open_executor

Results = dict[Experiment, dict[str, Any]]

_PUBLISHED = Path(__file__).with_suffix(".csv")
_METRICS = ("accuracy", "recall", "precision", "f1")
_BEST = {
    7: Experiment("mlp-3hl", "standard", 2),
    9: Experiment("gru-3l", "standard", 5),
    11: HEADLINE,
}
"""The paper's best cell of each family, by the number of its first confusion matrix."""
_EPSILONS = (0.8, 1, 2, 5)
_MECHANISMS = {"Laplace": None, "Gaussian, δ = 1e-3": 1e-3, "Gaussian, δ = 1e-5": 1e-5}
_PAPER_BEST_WITH_NOISE = 0.2062


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    with _PUBLISHED.open(encoding="utf-8") as file:
        published = list(csv.DictReader(file))
    noisy = [_noisy(epsilon, delta) for delta in _MECHANISMS.values() for epsilon in _EPSILONS]
    experiments = list(dict.fromkeys([HEADLINE, *map(_experiment_of, published), *noisy]))
    runner = ExperimentRunner(SCALES[scale], data, folder, progress)
    results: Results = {}
    with open_executor("ray") as executor:
        for done, experiment in enumerate(experiments, start=1):
            repeats = (replace(experiment, repetition=at) for at in range(runner.scale.repetitions))
            results[experiment] = _mean([runner.result(each, executor) for each in repeats])
            f1 = results[experiment]["global"]["f1"]
            progress(f"cell {done} of {len(experiments)}: macro F1 {f1:.2%}")
    origin = _origin(runner, scale, data, results[HEADLINE])
    sections = [
        _headline(results[HEADLINE], published, origin),
        *(_table(list(rows), results) for _, rows in groupby(published, lambda row: row["table"])),
        *_confusions(results),
        _noise(results),
    ]
    figures = {
        "scale": scale,
        "data": origin,
        "headline": {key: results[HEADLINE].get(key) for key in ("global", "local", *SHIFTS)},
        "tables": [_beside(row, results) for row in published],
        "noise": [
            {
                "mechanism": name,
                "nominal_epsilon": epsilon,
                "epsilon": None,
                "accuracy": results[_noisy(epsilon, delta)]["global"]["accuracy"],
            }
            for name, delta in _MECHANISMS.items()
            for epsilon in _EPSILONS
        ],
    }
    return Findings("Federated learning and LSTM networks for beacon faults", sections, figures)


def _experiment_of(row: dict[str, str]) -> Experiment:
    return Experiment(row["model"], row["scaler"], int(row["lags"]))


def _noisy(epsilon: float, delta: float | None) -> Experiment:
    return replace(HEADLINE, noise=Noise(epsilon, delta))


def _mean(repeats: Sequence[Any]) -> Any:
    if isinstance(repeats[0], dict):
        keys = (key for key in repeats[0] if key != "rounds")
        return {key: _mean([each[key] for each in repeats]) for key in keys}
    return np.mean(repeats, axis=0).tolist()


def _origin(
    runner: ExperimentRunner, scale: str, data: Path | None, headline: dict[str, Any]
) -> str:
    source = (
        f"The messages of {data.name}"
        if data
        else "Simulated messages on a street grid, VeReMi preset"
    )
    schedule = "{clients} clients, {rounds} rounds of {local_epochs} epoch(s)"
    note = (
        f"{source}. {schedule.format(**runner.scale.settings)}, "
        f"{headline['windows_a_client']:,.0f} windows a client, {runner.scale.repetitions} run(s) "
        f"a cell. The global test is balanced, from {headline['held_out_senders']:.0f} senders. "
        "Every network reads a window as one row, so a recurrent one takes a single step. "
        "The paper names no optimiser or first weights; "
        "ours are Adam with a falling rate, and `init: thresholds`."
    )
    if scale == "quick":
        note += (
            " This is about a 40th of the paper's training, at a higher learning rate: compare"
            " the cells with each other, not their level with the paper's."
        )
    return note


def _beside(row: dict[str, str], results: Results) -> dict[str, Any]:
    return {key: row[key] for key in ("model", "test", "scaler")} | {
        "table": int(row["table"]),
        "lags": int(row["lags"]),
        "ours": results[_experiment_of(row)][row["test"]],
        "paper": {metric: round(float(row[metric]) / 100, 4) for metric in _METRICS},
    }


def _pairs(ours: dict[str, float], paper: dict[str, str] | None) -> list[str]:
    return [
        f"{100 * ours[metric]:.2f}" + (f" ({paper[metric]})" if paper else "")
        for metric in _METRICS
    ]


def _headline(result: dict[str, Any], published: list[dict[str, str]], origin: str) -> Section:
    rows = [
        [f"{row['test']} test", *_pairs(result[row["test"]], row)]
        for row in published
        if _experiment_of(row) == HEADLINE
    ]
    rows += [
        [title, *_pairs(result[name], None)]
        for name, (title, _) in SHIFTS.items()
        if name in result
    ]
    best = max(
        (row for row in published if row["test"] == "global"), key=lambda row: float(row["f1"])
    )
    note = (
        f"{origin} This is the paper's most accurate cell; its best global F1 is {best['f1']}%, "
        f"from {best['model'].upper()}. The paper's data is VeReMi Extension, so the figures "
        "compare like with like only if that was given as --data."
    )
    title = "LSTM-3L, standard scaler, 2 lags: percent, ours (the paper's)"
    return Section(title, note, ["", *_METRICS], rows)


def _table(rows: list[dict[str, str]], results: Results) -> Section:
    first = rows[0]
    return Section(
        f"Table {first['table']}: {first['model'].upper()}, {first['test']} test",
        "Percent, ours (the paper's).",
        ["scaler", "lags", *_METRICS],
        [
            [row["scaler"], row["lags"], *_pairs(results[_experiment_of(row)][row["test"]], row)]
            for row in rows
        ],
    )


def _confusions(results: Results) -> list[Section]:
    sections = []
    for number, experiment in _BEST.items():
        for offset, test in enumerate(("global", "local")):
            counts = np.round(results[experiment][f"{test}_confusion"])
            heatmap = go.Heatmap(
                z=counts, x=FAULT_CLASSES, y=FAULT_CLASSES, texttemplate="%{z}", colorscale="Blues"
            )
            figure = go.Figure(heatmap).update_xaxes(title="predicted")
            figure.update_yaxes(title="actual", autorange="reversed")
            note = (
                f"Our worst confusions: {_worst(counts)}. The paper's best models most often mix "
                "normal with constant_position_offset, and constant_speed with its offset."
            )
            model = f"{experiment.model.upper()}, {experiment.lags} lags"
            title = f"Figure {number + offset}: {model}, {test} test"
            sections.append(Section(title, note, figure=figure))
    return sections


def _worst(counts: Any) -> str:
    mixed = np.triu(counts + counts.T, 1)
    pairs = zip(*np.unravel_index(np.argsort(-mixed, axis=None)[:2], mixed.shape), strict=True)
    return "; ".join(f"{FAULT_CLASSES[one]} with {FAULT_CLASSES[other]}" for one, other in pairs)


def _noise(results: Results) -> Section:
    figure, rows = go.Figure(), []
    best = max(
        result["global"]["accuracy"] for experiment, result in results.items() if experiment.noise
    )
    verdict = "is not reproduced" if best > _PAPER_BEST_WITH_NOISE else "is reproduced"
    for name, delta in _MECHANISMS.items():
        accuracies = [results[_noisy(each, delta)]["global"]["accuracy"] for each in _EPSILONS]
        figure.add_scatter(x=_EPSILONS, y=accuracies, name=name)
        rows.append([name, *(f"{accuracy:.2%}" for accuracy in accuracies)])
    figure.add_hline(_PAPER_BEST_WITH_NOISE, line_dash="dot", annotation_text="the paper's best")
    figure.add_hline(results[HEADLINE]["global"]["accuracy"], annotation_text="ours, no noise")
    figure.update_xaxes(title="nominal ε (no guarantee)")
    figure.update_yaxes(title="accuracy", tickformat=".0%", range=[0, 1])
    note = (
        f"The paper's collapse {verdict}: it reaches {_PAPER_BEST_WITH_NOISE:.2%} at best, and "
        f"these runs {best:.2%}. The noise is scaled by each "
        "update itself, so it gives no differential privacy: no ε here is earned. These runs start "
        "from Glorot weights, as the mechanism clips weights to ±1."
    )
    header = ["nominal ε", *map(str, _EPSILONS)]
    return Section("Figure 13: accuracy under the paper's weight noise", note, header, rows, figure)
