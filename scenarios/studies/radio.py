"""Delivery by distance and channel load on a highway, beside published packet-level simulations.

radio.csv holds the results of Sepulcre et al. 2022 (802.11p) and Gonzalez-Martin et al. 2019
(C-V2X), as plotted by their authors. The radio never reads it.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import plotly.graph_objects as go

from foundation.report import Findings, Section
from scenarios.studies.radio_cases import DISTANCES, Case, Measured, measure, read_cases
from sim.replay.theme import TEMPLATE

_SOURCES = {"802.11p": "Sepulcre et al. 2022", "c-v2x": "Gonzalez-Martin et al. 2019"}
_SEEDS_AND_SECONDS = {"quick": (2, 2), "full": (5, 10)}
_MOST_CURVES = 4


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    """`data` is a CSV of other cases, laid out as radio.csv; published values may be left empty."""
    seeds, seconds = _SEEDS_AND_SECONDS[scale]
    results = []
    for case in read_cases(data or Path(__file__).with_suffix(".csv")):
        progress(f"{case.radio.technology}: {case.label}")
        results.append((case, measure(case, seeds, seconds)))

    sections = []
    for technology, source in _SOURCES.items():
        own = [result for result in results if result[0].radio.technology == technology]
        if not own:
            continue
        note = (
            f"Simulated: {seeds} seeds of {seconds} s on a four-lane highway at 70 km/h. "
            f"Published: {data.name if data else source}."
        )
        header = ("case", "", *(f"{metres} m" for metres in DISTANCES), "load", "worst gap")
        rows = [row for result in own for row in _rows(*result)]
        sections.append(Section(f"{technology}: delivery ratio", note, header, rows, _plot(own)))
    return Findings(
        "Radio on a highway", sections, {"cases": [_figures(*each) for each in results]}
    )


def _figures(case: Case, ours: Measured) -> dict[str, Any]:
    gaps = [abs(ours.delivery[metres] - value) for metres, value in case.delivery.items()]
    return {
        "technology": case.radio.technology,
        "case": case.label,
        "delivery": ours.delivery,
        "published_delivery": case.delivery,
        "worst_delivery_gap": round(max(gaps), 4) if gaps else None,
        "load": ours.load,
        "published_load": case.load,
        "load_gap": None if case.load is None else round(abs(ours.load - case.load), 4),
    }


def _rows(case: Case, ours: Measured) -> list[list[object]]:
    def cells(*values: float | None) -> list[str]:
        return ["" if value is None else f"{value:.3f}" for value in values]

    worst = _figures(case, ours)["worst_delivery_gap"]
    return [
        [case.label, "ours", *cells(*ours.delivery.values(), ours.load, worst)],
        ["", "published", *cells(*map(case.delivery.get, DISTANCES), case.load, None)],
    ]


def _plot(results: list[tuple[Case, Measured]]) -> go.Figure:
    """Lines are ours and rings are published. A few cases show at first; the legend has all."""
    figure = go.Figure()
    every, colours = math.ceil(len(results) / _MOST_CURVES), TEMPLATE["layout"]["colorway"]
    for index, (case, ours) in enumerate(results):
        shown, colour = index % every == 0, colours[index // every]
        for curve, mode in ((ours.delivery, "lines"), (case.delivery, "markers")):
            figure.add_scatter(
                x=list(curve),
                y=list(curve.values()),
                mode=mode,
                name=case.label,
                legendgroup=case.label,
                showlegend=mode == "lines",
                visible=shown or "legendonly",
                line_color=colour,
                marker={"symbol": "circle-open", "size": 9, "color": colour},
            )
    figure.update_xaxes(title="Distance (m); lines are ours, rings are published")
    figure.update_yaxes(title="Share of packets delivered", range=[0, 1.02])
    return figure
