"""Estimates and calibrations as reports, for the terminal, a page or JSON."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from accelerators import charts
from accelerators.device import Cost, Device, Error, Step
from accelerators.estimate import Appraisal
from accelerators.finn.folding import folding_file
from accelerators.finn.fpga import Fpga
from accelerators.shapes import Shapes
from foundation.report import Findings, Section
from foundation.units import MICROSECOND

if TYPE_CHECKING:
    from accelerators.calibration import Calibration

_BAR_WIDTH = 16
_COST_COLUMNS = ("latency µs", "interval µs", "chip W", "board W", "energy µJ", "inferences/J")


def estimate_report(
    name: str, shapes: Shapes, appraisals: Sequence[Appraisal], blocks: bool, drawn: bool
) -> Findings:
    """Figures are by platform; with only one, they are also at the top level."""
    sections, costs = [], []
    for appraisal in appraisals:
        found, board = appraisal.estimate, appraisal.device.board
        sections += [*_front(appraisal, drawn), _layers(appraisal, blocks, drawn)]
        stages = (
            {"clean": found.coarse, "alarm": found.fine} if shapes.coarse else {"any": found.fine}
        )
        costs += [
            (board, verdict, *(_short(value) for value in _cost(cost).values()))
            for verdict, cost in stages.items()
        ]
    note = "\n".join(note for appraisal in appraisals for note in _notes(appraisal))
    sections.append(Section("An image", note, ("board", "verdict", *_COST_COLUMNS), costs))
    figures = {one.device.platform: _figures(one, shapes) for one in appraisals}
    alone = next(iter(figures.values())) if len(figures) == 1 else {}
    weights = sum(layer.weights for layer in shapes.layers)
    title = f"{name}: {len(shapes.layers)} layers, {weights:,} weights"
    return Findings(title, sections, {"model": name, "weights": weights, **alone, **figures})


def error_section(calibration: "Calibration") -> Section:
    held_out = {group: _percent(error) for group, error in calibration.errors(True).items()}
    held_out |= dict.fromkeys(calibration.tuned, "none: foldings tuned")
    rows = [
        (group, _percent(error), held_out.get(group))
        for group, error in calibration.errors(held_out=False).items()
    ]
    note = (
        "fpga, cpu and gpu are latencies. Held out: each network is left out of the fit and "
        "predicted, which takes two or more. Runs on all of a CPU's cores are never fitted."
    )
    if calibration.tuned:
        note += " The bundled foldings were tuned on the paper's networks, so none is held out."
    header = ("quantity", "in the fit", "held out")
    return Section("Error, mean / worst", "\n".join([note, *calibration.notes]), header, rows)


def error_figures(calibration: "Calibration") -> dict[str, Any]:
    return {
        key: {group: dict(error) for group, error in calibration.errors(held_out).items()}
        for key, held_out in (("held_out", True), ("fitted", False))
    } | {"tuned": calibration.tuned}


def _layers(appraisal: Appraisal, blocks: bool, drawn: bool) -> Section:
    found = appraisal.estimate
    steps = found.steps if blocks else charts.by_layer(found.steps)
    end_ns = max(step.end_ns for step in steps)
    rows = [
        (
            f"{step.layer} {step.part}".strip(),
            *step.figures.values(),
            f"{step.end_ns / MICROSECOND:.1f}",
            charts.bar(step, end_ns, _BAR_WIDTH),
        )
        for step in steps
    ]
    header = ("layer", *(key.replace("_", " ") for key in steps[0].figures), "end µs", "timeline")
    note = "Busy, starved and stalled are in cycles." if appraisal.folding else ""
    figure = charts.timeline(found) if drawn else None
    return Section(appraisal.device.board, note, header, rows, figure)


def _front(appraisal: Appraisal, drawn: bool) -> Iterator[Section]:
    if points := _front_figures(appraisal):
        rows = [(f"{one['latency_us']:.1f}", f"{one['luts']:,}", one["brams"]) for one in points]
        line = {one["latency_us"]: one["luts"] for one in points}
        figure = (
            charts.curves({"front": line}, "latency, µs", "LUTs", type="log") if drawn else None
        )
        yield Section("Latency against area", "", ("latency µs", "LUTs", "BRAMs"), rows, figure)


def _front_figures(appraisal: Appraisal) -> list[dict[str, float]]:
    device = appraisal.device
    return [
        {
            "latency_us": device.latency_ns(point.latency) / MICROSECOND,
            "luts": round(point.luts),
            "brams": round(point.brams),
        }
        for point in appraisal.front
        if isinstance(device, Fpga)
    ]


def _notes(appraisal: Appraisal) -> Iterator[str]:
    device, found = appraisal.device, appraisal.estimate
    if isinstance(device, Fpga):
        verdict = "does NOT fit: it takes" if found.figures["share_of_device"] > 1 else "takes"
        yield (
            f"The design {verdict} {found.figures['luts']:,.0f} of {device.luts:,} LUTs and "
            f"{found.figures['brams']:,.0f} of {device.brams:,} block RAMs (18 Kib)."
        )
        if found.fine.latency_ns > (wanted := appraisal.settings.latency or float("inf")):
            yield f"No design tried that fits reaches {wanted / MICROSECOND:g} µs."
    titles = "held-out error", "error on the networks that its foldings were tuned on"
    for title, errors in zip(titles, _errors(device), strict=True):
        if listed := ", ".join(f"{group} {_percent(error)}" for group, error in errors.items()):
            yield f"{device.board}, {title} (mean / worst): {listed}."


def _errors(device: Device) -> tuple[dict[str, Error], dict[str, Error]]:
    """Those that are predictions, and those that are not."""
    tuned = {group: error for group, error in device.held_out.items() if group in device.tuned}
    return {group: error for group, error in device.held_out.items() if group not in tuned}, tuned


def _figures(appraisal: Appraisal, shapes: Shapes) -> dict[str, Any]:
    found, (expected, tuned) = appraisal.estimate, _errors(appraisal.device)
    figures = {
        "board": appraisal.device.board,
        **_cost(found.fine),
        "coarse": _cost(found.coarse),
        **{key: round(value, 3 * (value < 10) or None) for key, value in found.figures.items()},
        "expected_error": {key: dict(error) for key, error in expected.items()},
        "tuned_error": {key: dict(error) for key, error in tuned.items()},
        "layers": [_step(step) for step in charts.by_layer(found.steps)],
    }
    if appraisal.folding:
        figures["blocks"] = [_step(step) | {"block": step.part} for step in found.steps]
        figures["folding"] = folding_file(shapes, appraisal.folding).model_dump()["layers"]
    if appraisal.front:
        figures["front"] = _front_figures(appraisal)
    return figures


def _step(step: Step) -> dict[str, Any]:
    times = {"start_us": step.start_ns / MICROSECOND, "end_us": step.end_ns / MICROSECOND}
    return {"layer": step.layer, **times, **step.figures}


def _cost(cost: Cost) -> dict[str, float]:
    return {
        "latency_us": cost.latency_ns / MICROSECOND,
        "interval_us": cost.interval_ns / MICROSECOND,
        "chip_w": cost.chip_w,
        "board_w": cost.board_w,
        "energy_uj": cost.energy_j * 1e6,
        "inferences_per_joule": 1 / cost.energy_j if cost.energy_j else 0,
    }


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _percent(error: Error) -> str:
    return f"{error.mean:.1%} / {error.worst:.1%}"
