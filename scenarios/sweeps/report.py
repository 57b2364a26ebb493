"""A sweep's report: each figure against the first varied key, with a band over the seeds."""

from collections.abc import Sequence
from html import escape
from typing import Any

import plotly.graph_objects as go
import polars as pl
from plotly.colors import hex_to_rgb
from scipy.special import stdtrit

from foundation.report import Findings, Section
from scenarios.schema import Scenario
from sim.replay.theme import TEMPLATE
from sim.results.privacy import epsilon_text

_CONFIDENCE = 0.95
_FIGURES = {
    "learning.accuracy": ("Balanced accuracy, held out", "%", 100),
    "time_to_accuracy_s": ("Time to {target:.0%} accuracy", "s", 1),
    "participation": ("Invited updates that arrived", "%", 100),
    "transfers.airtime_s": ("Airtime of model transfers", "s", 1),
    "learning.bytes_up": ("Uploads for training", "MB", 1e-6),
    "learning.training_energy_j": ("Training energy of the fleet", "J", 1),
    "detection_rate": ("CAN attacks detected", "%", 100),
    "can.attacks_unwatched": ("CAN attacks on cars with no detector", "attacks", 1),
    "detection_delay_ms": ("Time to detect a CAN attack", "ms", 1),
    "false_alarms_per_10k": ("CAN false alarms", "per 10,000 clean windows", 1),
    "can.dropped_windows": ("CAN windows dropped", "windows", 1),
    "can.inference_energy_j": ("CAN inference energy of the fleet", "J", 1),
    "v2x.accuracy": ("Beacon verdicts that were right", "%", 100),
    "judged_rate": ("Beacon receptions that were judged", "%", 100),
    "flagged_rate": ("Liars flagged", "%", 100),
    "honest_flagged": ("Honest senders flagged", "vehicles", 1),
    "v2x.revocation.mean_time_to_revocation_s": ("Time to revocation", "s", 1),
    "radio.channel_load": ("Channel load", "%", 100),
}


def sweep_report(
    scenario: Scenario, table: pl.DataFrame, varied: Sequence[str], target_accuracy: float
) -> Findings:
    keys = list(varied) or ["seed"]
    finished = table.filter(pl.col("error").is_null())
    about = (
        f"{scenario.description} Simulated: {len(finished)} runs. Lines are means over the seeds, "
        f"and bands {_CONFIDENCE:.0%} confidence intervals of the mean (Student's t)."
    )
    sections = [Section("About", about.strip())]
    if len(failed := table.filter(pl.col("error").is_not_null())):
        rows = failed.select("folder", "error").rows()
        sections.append(Section("Failed cells", header=("cell", "error"), rows=rows))
    if "learning.privacy.most_holders" in finished.columns:
        sections.append(_privacy(finished, keys))
    for column, (name, unit, scale) in _FIGURES.items():
        values = finished.get_column(column, default=pl.Series()).drop_nulls()
        # Summaries count zeros for a layer that the scenario lacks; a score of zero is a result.
        if values.is_empty() or ("." in column and not (values != 0).any()):
            continue
        title = name.format(target=target_accuracy)
        means = mean_and_margin(finished, keys, pl.col(column) * scale)
        rows = [
            (*row[:-4], _brief(row[-4]), _brief(row[-3], 2), f"{row[-2]} of {row[-1]}")
            for row in means.rows()
        ]
        figure = _figure(means, keys, f"{title} ({unit})", most=100 if unit == "%" else None)
        header = (*keys, f"mean ({unit})", "±", "runs with a value")
        sections.append(Section(title, "", header, rows, figure))
    return Findings(f"Sweep of {scenario.name}", sections, {"cells": table.to_dicts()})


def _privacy(table: pl.DataFrame, keys: Sequence[str]) -> Section:
    """A guarantee is as good as its worst run, so these are no means."""

    def worst(name: str) -> pl.Expr:
        column = f"learning.privacy.{name}"
        column = f"{column}.measured" if column in keys else column
        values = pl.col(column) if column in table.columns else pl.lit(None, pl.Float64)
        return pl.when(values.is_not_null().all()).then(values.max()).alias(name)

    private = table.filter(pl.col("learning.privacy.most_holders").is_not_null())
    figures = map(worst, ("epsilon", "most_holders", "fleet_epsilon"))
    rows = [
        (*varied, epsilon_text(own), holders, epsilon_text(fleet))
        for *varied, own, holders, fleet in private.group_by(keys, maintain_order=True)
        .agg(figures)
        .rows()
    ]
    header = (*keys, "at one client", "most clients with one message", "fleet-wide, one message")
    return Section("Privacy spent", "The worst of the seeds.", header, rows)


def mean_and_margin(table: pl.DataFrame, keys: Sequence[str], figure: pl.Expr) -> pl.DataFrame:
    """The keys, then `mean`, `margin` (null with one value), `values` and `runs`."""
    means = table.group_by(keys, maintain_order=True).agg(
        mean=figure.mean(), margin=figure.std(), values=figure.count(), runs=pl.len()
    )
    values = means["values"].to_numpy().clip(2)
    spread = stdtrit(values - 1, (1 + _CONFIDENCE) / 2) / values**0.5
    return means.with_columns(pl.col("margin") * pl.Series(spread))


def _figure(means: pl.DataFrame, keys: list[str], axis_title: str, most: float | None) -> Any:
    """A band stops where the figure itself must: at 0, and at `most`."""
    across, *others = keys
    numeric = means[across].dtype.is_numeric()
    ordered = means.sort(across) if numeric else means
    colours = TEMPLATE["layout"]["colorway"]
    figure = go.Figure()
    for index, line in enumerate(ordered.partition_by(others) if others else [ordered]):
        colour, known = colours[index % len(colours)], line.drop_nulls("mean")
        x = [value if numeric else escape(value) for value in known[across]]
        mean, margin = known["mean"], known["margin"].fill_null(0)
        name = escape(", ".join(f"{key} = {line[key][0]}" for key in others))
        figure.add_scatter(
            x=x + x[::-1],
            y=[*(mean + margin).clip(0, most), *(mean - margin).clip(0, most).reverse()],
            fill="toself",
            fillcolor=f"rgba{(*hex_to_rgb(colour), 0.16)}",
            mode="none",
            hoverinfo="skip",
            legendgroup=name,
            showlegend=False,
        )
        figure.add_scatter(
            x=x,
            y=mean.to_list(),
            mode="lines+markers",
            marker_symbol=index % 20,
            line_color=colour,
            name=name,
            legendgroup=name,
        )
    figure.update_layout(height=320, showlegend=bool(others), margin={"t": 20, "b": 45})
    figure.update_yaxes(title=axis_title)
    figure.update_xaxes(title=escape(across), type="linear" if numeric else "category")
    if numeric:
        steps = ordered[across].unique(maintain_order=True).to_list()
        if 0 < steps[0] <= steps[-1] / 20:
            figure.update_xaxes(type="log", tickvals=steps)
    return figure


def _brief(value: float | None, digits: int = 4) -> str | None:
    if value is None:
        return None
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"
