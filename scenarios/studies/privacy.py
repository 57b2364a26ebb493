"""Accuracy against ε, with the federated LSTM paper's weight noise beside real mechanisms."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import plotly.graph_objects as go

from foundation.report import Findings, Section
from scenarios.studies.federated_lstm_experiments import Noise
from scenarios.studies.fleet_trials import Trials, percent

_HEADLINE = 2.0
_EPSILONS = {
    "quick": {"message": (_HEADLINE, 0.5, 8), "vehicle": (_HEADLINE,), "paper": (0.8, 5)},
    "full": {
        "message": (_HEADLINE, 0.25, 0.5, 1, 4, 8),
        "vehicle": (_HEADLINE, 0.25, 0.5, 1, 4, 8),
        "paper": (0.8, 1, 2, 5),
    },
}
# The paper's 40 clients of about 49,000 windows each.
_FORTY: dict[str, Any] = {
    "senders_per_client": 378,
    "rounds": 3,
    "batch_size": 1024,
    "learning_rate": 0.03,
    "final_learning_rate": 0.01,
}
_THOUSAND = {
    "clients": 1000,
    "senders_per_client": 9,
    "rounds": 8,
    "batch_size": 128,
    "learning_rate": 0.02,
    "final_learning_rate": 0.01,
}
# Each sender goes to one client, so a client's ε is the fleet's.
_APART = _FORTY | {"senders_per_client": None}
_UNITS: dict[str, tuple[str, dict[str, Any], float]] = {
    "message": ("DP-SGD, per message, 40 clients", _FORTY, 1),
    "vehicle": ("clipped updates, per vehicle, 1,000 clients", _THOUSAND, 2),
}
_PAPER = {"the paper's Laplace noise": None, "the paper's Gaussian noise": 1e-5}
_HEADER = ["ε of one client", "Most clients with one message", "Fleet-wide ε of that message"]


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    trials, points = Trials(data, folder, progress, private=True), []
    for unit, (name, schedule, clip) in _UNITS.items():
        for epsilon in _EPSILONS[scale][unit]:
            privacy = {"unit": unit, "epsilon": epsilon, "clip": clip}
            result = trials.over_seeds(f"{name}, ε = {epsilon}", **schedule, privacy=privacy)
            points.append(_point(name, epsilon, result))
    for name, delta in _PAPER.items():
        for nominal in _EPSILONS[scale]["paper"]:
            result = trials.over_seeds(f"{name}, {nominal}", Noise(nominal, delta), **_FORTY)
            points.append(_point(name, nominal, result))
    points.append(_point("no privacy", None, trials.over_seeds("no privacy", **_FORTY)))
    points.sort(key=lambda point: (point["mechanism"].casefold(), point["nominal_epsilon"]))

    cases = {
        "clients share senders": (trials, _FORTY),
        "each sender with one client": (trials, _APART),
    }
    if not data:
        unmapped = Trials(data, folder, progress, private=True, use_map=False)
        cases["clients share senders, no map"] = unmapped, _FORTY
    conditions = [_condition(name, *case) for name, case in cases.items()]

    note = (
        f"{trials.origin} δ = 1e-5, and ε is that of the worst seed. The paper's noise is "
        "scaled by each update itself, so it earns no ε; it is drawn at the ε that it is set by."
    )
    sections = [
        Section(
            "Accuracy against ε",
            note,
            ["Mechanism", "ε asked for", *_HEADER, "Accuracy (%)"],
            [[each["mechanism"], each["nominal_epsilon"], *_cells(each)] for each in points],
            _figure(points),
        ),
        Section(
            f"What the accuracy at ε = {_HEADLINE:g} a client rests on",
            "DP-SGD with 40 clients, beside the same training with no privacy.",
            ["Data", *_HEADER, "Accuracy (%)", "With no privacy (%)"],
            [[each["mechanism"], *_cells(each), percent(each["plain"])] for each in conditions],
        ),
    ]
    figures = {"points": points, "conditions": conditions}
    return Findings("Differential privacy in the fleet", sections, figures)


def _condition(name: str, trials: Trials, schedule: dict[str, Any]) -> dict[str, Any]:
    privacy = {"epsilon": _HEADLINE}
    private = trials.over_seeds(f"{name}, ε = {_HEADLINE}", **schedule, privacy=privacy)
    plain = trials.over_seeds(f"{name}, no privacy", **schedule)
    return _point(name, _HEADLINE, private) | {"plain": _point(name, None, plain)}


def _point(mechanism: str, nominal: float | None, result: dict[str, Any]) -> dict[str, Any]:
    kept = ("accuracy", "spread", "accuracies", "windows_a_client", "mean_holders")
    point = {"mechanism": mechanism, "nominal_epsilon": nominal}
    unearned = dict.fromkeys(("epsilon", "most_holders", "fleet_epsilon"))
    return point | unearned | (result["privacy"] or {}) | {key: result[key] for key in kept}


def _cells(point: dict[str, Any]) -> list[Any]:
    spent = point["epsilon"] or "none", point["most_holders"], point["fleet_epsilon"] or "none"
    return [*spent, percent(point)]


def _figure(points: list[dict[str, Any]]) -> go.Figure:
    figure = go.Figure()
    for name in dict.fromkeys(point["mechanism"] for point in points):
        own = [point for point in points if point["mechanism"] == name]
        if own[0]["nominal_epsilon"] is None:
            figure.add_hline(own[0]["accuracy"], line_dash="dot", annotation_text=name)
            continue
        figure.add_scatter(
            x=[point["nominal_epsilon"] for point in own],
            y=[point["accuracy"] for point in own],
            error_y={"array": [point["spread"] for point in own]},
            hovertext=[f"fleet-wide ε: {point['fleet_epsilon'] or 'none'}" for point in own],
            line_dash="solid" if own[0]["epsilon"] else "dash",
            name=name,
        )
    asked = sorted({point["nominal_epsilon"] for point in points} - {None})
    figure.update_xaxes(
        title="ε asked of one client (dashed lines earn none)", type="log", tickvals=asked
    )
    return figure.update_yaxes(title="accuracy", tickformat=".0%")
