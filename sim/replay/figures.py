"""The figures of a run. They serve notebooks as they are, and the replay moves them."""

from html import escape
from typing import Any

import numpy as np
import polars as pl

from foundation.units import SECOND
from sim.replay import extracts
from sim.replay.theme import BLUE, GREEN, INK, ORANGE, PURPLE, TEMPLATE, VERMILION
from sim.results.folder import Run
from sim.results.outcomes import accusations, whom
from sim.results.privacy import epsilon_text

Figure = dict[str, Any]
"""Plotly's JSON form, which `plotly.graph_objects.Figure` takes."""

_MOST_ROAD_POINTS = 60_000
_MOST_MARKERS = 3_000
_MOST_TALL_ROWS = 7
_CIRCLE = np.append(np.exp(2j * np.pi * np.linspace(0, 1, 41)), complex(np.nan, np.nan))
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 11}}
_NO_ATTACK = "no attack"


def road_map(run: Run) -> Figure:
    roads, rsus = run.table("roads"), run.table("rsus")
    points = roads.select("x", "y").to_numpy()
    if not len(points):
        points = run.scan("tracks").select("x", "y").collect().to_numpy().reshape(-1, 2)
    low, high = (points.min(0), points.max(0)) if len(points) else (np.zeros(2), np.ones(2))
    margin = 0.04 * (high - low).max()
    step = -(-len(roads) // _MOST_ROAD_POINTS) or 1
    place, last = pl.int_range(pl.len()).over("road"), pl.len().over("road") - 1
    roads = roads.filter((place % step == 0) | (place == last))
    breaks = np.flatnonzero(np.diff(roads["road"].to_numpy())) + 1
    lines = np.insert(roads.select("x", "y").to_numpy().round(1), breaks, np.nan, axis=0)
    centres = rsus["x"].to_numpy() + 1j * rsus["y"].to_numpy()
    rings = (centres[:, None] + rsus["range_m"].to_numpy()[:, None] * _CIRCLE).ravel().round()
    quiet = {"mode": "lines", "hoverinfo": "skip"}
    traces = [
        quiet
        | _xy(rings.real, rings.imag)
        | {
            "name": "RSU coverage",
            "fill": "toself",
            "fillcolor": "rgba(0,158,115,0.045)",
            "line": {"color": "rgba(0,158,115,0.3)", "width": 1},
        },
        quiet
        | _xy(lines[:, 0], lines[:, 1])
        | {"name": "road", "showlegend": False, "line": {"color": "#bfc6d2", "width": 1.5}},
        _xy(centres.real, centres.imag)
        | {
            "name": "RSU",
            "mode": "markers",
            "hoverinfo": "name",
            "marker": {"symbol": "triangle-up", "size": 10, "color": GREEN},
        },
    ]
    axis = {"showgrid": False, "tickformat": "~r"}
    layout = {
        "xaxis": axis
        | {"title": {"text": "east (m)"}, "range": [low[0] - margin, high[0] + margin]},
        "yaxis": axis
        | {
            "title": {"text": "north (m)"},
            "range": [low[1] - margin, high[1] + margin],
            "scaleanchor": "x",
        },
        "margin": {"l": 55, "r": 10, "t": 10, "b": 40},
        "dragmode": "pan",
        "hovermode": "closest",
    }
    return _figure(traces, layout)


def timeline(run: Run) -> Figure:
    """A row for each attack, with what was noticed on its vehicles; a last row for the rest."""
    names = [escape(name, quote=False) for name in run.table("vehicles")["name"]]
    attacks = extracts.attacks(run)
    campaigns = attacks.group_by("attack", maintain_order=True).agg(
        pl.col("kind", "start_s", "end_s").first(), "vehicle"
    )
    rows = list(campaigns.iter_rows(named=True))
    labels = [f"{row['kind']}<br>{whom([names[at] for at in row['vehicle']])}" for row in rows]
    traces: list[dict[str, Any]] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": "attack",
            "y": campaigns["attack"].to_list(),
            "base": campaigns["start_s"].to_list(),
            "x": (campaigns["end_s"] - campaigns["start_s"]).to_list(),
            "width": 0.55,
            "marker": {"color": "rgba(213,94,0,0.3)", "line": {"color": VERMILION, "width": 1}},
            "hovertext": labels,
            "hoverinfo": "text",
        }
    ]
    on_bus = attacks.filter(pl.col("kind").str.starts_with("can."))
    flags, revocations = (
        accusations(run, name).with_columns(time_s=pl.col("time_ns") / SECOND)
        for name in ("flags", "revocations")
    )
    kinds = (
        (extracts.alerts(run), "CAN alert", "diamond", ORANGE),
        (flags, "sender flagged", "circle", PURPLE),
        (revocations, "revoked", "x", INK),
    )
    for events, name, symbol, colour in kinds:
        if events.is_empty():
            continue
        placed = _on_rows(events, on_bus, len(rows))
        verdicts = placed["verdict"] if "verdict" in placed.columns else [name] * len(placed)
        traces.append(
            {
                "name": name,
                "mode": "markers",
                "x": placed["time_s"].to_list(),
                "y": placed["row"].to_list(),
                "customdata": placed["vehicle"].to_list(),
                "hovertext": [
                    f"{names[vehicle]}: {escape(verdict)} at {time_s:.3f} s"
                    for vehicle, verdict, time_s in zip(
                        placed["vehicle"], verdicts, placed["time_s"], strict=True
                    )
                ],
                "hoverinfo": "text",
                "marker": {
                    "symbol": symbol,
                    "size": 8,
                    "color": colour,
                    "line": {"color": "white", "width": 0.5},
                },
            }
        )
    if len(rows) > _MOST_TALL_ROWS:
        labels = [row["kind"].removeprefix("v2x.") for row in rows]
    rows_axis = {
        "tickvals": list(range(len(rows) + 1)),
        "ticktext": [*labels, _NO_ATTACK],
        "tickfont": {"size": 10},
        "ticklabelstandoff": 6,
        "range": [len(rows) + 0.6, -0.6],
        "fixedrange": True,
    }
    layout = _over_time(run) | {"yaxis": rows_axis}
    if not rows and len(traces) == 1:
        note = {"text": "No attack, and no alert", "xref": "paper", "x": 0.5, "y": -0.2}
        layout["annotations"] = [note | {"showarrow": False, "bgcolor": "white"}]
    return _figure(traces, layout)


def _spent(row: dict[str, Any]) -> str:
    if row.get("epsilon") is None or "fleet_epsilon" not in row:
        return ""
    own, fleet = epsilon_text(row["epsilon"]), epsilon_text(row["fleet_epsilon"])
    return f"<br>{fleet} fleet-wide for one message; {own} at one client"


def learning_curve(run: Run) -> Figure | None:
    rounds = extracts.timed(run, "rounds")
    if rounds.is_empty():
        return None
    about = [
        f"round {row['round']}: {row['updates']} of {row['invited']} updates, {row['outcome']}"
        + _spent(row)
        for row in rounds.iter_rows(named=True)
    ]
    curves = (
        ("balanced accuracy", rounds["accuracy"], BLUE, "solid"),
        ("macro F1", rounds["macro_f1"], GREEN, "dash"),
        ("updates that arrived", (rounds["updates"] / rounds["invited"]), ORANGE, "dot"),
    )
    traces = [
        {
            "name": name,
            "mode": "lines+markers",
            "x": rounds["time_s"].to_list(),
            "y": (values.fill_nan(None) * 100).round(2).to_list(),
            "hovertext": about,
            "line": {"color": colour, "dash": dash},
            "cliponaxis": False,
        }
        for name, values, colour, dash in curves
    ]
    score_axis = {"title": {"text": "score (%)"}, "range": [0, 104], "fixedrange": True}
    return _figure(traces, _over_time(run) | {"yaxis": score_axis})


def confusion_matrices(run: Run) -> list[Figure]:
    """One a round, on held-out samples, shaded by the share of each true class."""
    table = extracts.timed(run, "confusion")
    if table.is_empty():
        return []
    classes = pl.concat([table["actual"], table["predicted"]]).unique(maintain_order=True).to_list()
    shown = [escape(name.replace("_", " ")) for name in classes]
    figures = []
    for (number,), cells in table.partition_by("round", as_dict=True).items():
        counts = np.zeros((len(classes), len(classes)), np.int64)
        for actual, predicted, count in cells.select("actual", "predicted", "count").iter_rows():
            counts[classes.index(actual), classes.index(predicted)] = count
        heatmap = {
            "type": "heatmap",
            "x": shown,
            "y": shown,
            "z": (100 * counts / counts.sum(1, keepdims=True).clip(1)).round(1).tolist(),
            "text": counts.tolist(),
            "texttemplate": "%{text}",
            "hovertemplate": "%{y} judged %{x}: %{text} (%{z}%)<extra></extra>",
            "zmin": 0,
            "zmax": 100,
            "colorscale": TEMPLATE["layout"]["colorscale"]["sequential"],
            "colorbar": {"title": {"text": "% of class", "side": "right"}, "thickness": 12},
        }
        layout = {
            "meta": number,
            "xaxis": {"title": {"text": "verdict"}, "showgrid": False},
            "yaxis": {"title": {"text": "true class"}, "autorange": "reversed", "showgrid": False},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "showlegend": False,
        }
        figures.append(_figure([heatmap], layout))
    return figures


def _on_rows(events: pl.DataFrame, attacks: pl.DataFrame, spare_row: int) -> pl.DataFrame:
    """Give each event the row of its attack. An older run's alert gets the last one begun."""
    mistaken = pl.col("honest") if "honest" in events.columns else pl.col("outcome") == "false"
    row = pl.when(~mistaken).then("attack").fill_null(spare_row)
    blamed = events if "attack" in events.columns else _with_last_attack(events, attacks)
    placed = blamed.with_columns(row=row)
    if len(placed) <= _MOST_MARKERS:
        return placed
    # Markers that would cover each other are drawn once.
    pixel = (pl.col("time_s") / pl.col("time_s").max() * 200).floor()
    return placed.filter(pl.struct("row", pixel).is_first_distinct())


def _with_last_attack(events: pl.DataFrame, attacks: pl.DataFrame) -> pl.DataFrame:
    begun = attacks.select("vehicle", "attack", "start_s").sort("start_s")
    return events.sort("time_s").join_asof(
        begun, left_on="time_s", right_on="start_s", by="vehicle", check_sortedness=False
    )


def _xy(x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    return {"x": x.tolist(), "y": y.tolist()}


def _over_time(run: Run) -> dict[str, Any]:
    return {
        "xaxis": {"title": {"text": "time (s)"}, "range": [0, run.summary["simulated_s"]]},
        # Wide enough for the timeline's labels, so that the plots' time axes line up.
        "margin": {"l": 150, "r": 16, "t": 24, "b": 38},
        "hovermode": "closest",
    }


def _figure(traces: list[dict[str, Any]], layout: dict[str, Any]) -> Figure:
    common = {"template": TEMPLATE, "legend": _LEGEND, "showlegend": True}
    return {"data": traces, "layout": common | layout}
