"""The pruned-BNN paper's Tables 8 to 12 and Figures 7 to 9, beside the hardware models."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from accelerators import charts
from accelerators.calibration import Calibration, Comparison, calibrate
from accelerators.device import Cost
from accelerators.measurements import PAPER, read_measurements
from accelerators.networks import read_network
from accelerators.report import error_figures, error_section
from accelerators.settings import AcceleratorSettings
from foundation.errors import InputError
from foundation.report import Findings, Section
from foundation.units import MICROSECOND, SECOND

_NETWORKS = ("original", "ch-pruned", "sa-pruned")
_STAGES = {"full": "", "coarse": ", coarse", "both": ", coarse and fine"}
_CELLS = "Each cell is ours (the paper's). Ours was fitted without that row's network."
_MB_A_BRAM = 18 / 1024
# Table 12's mean times, and Table 3's normal and attack windows.
_MIXES = {
    "Car-Hacking": ("ch-pruned", 50, 450_914, 265_026),
    "Survival Analysis": ("sa-pruned", 48, 257_648, 104_346),
    "Attack & Defense": ("original", 56, 189_083, 115_114),
}
_EARLIER_WORK = {"BNN-FC": 400, "BCNN": 600, "BNN-C2F": 364, "BIDS, Car-Hacking": 169}
# What the text says of the figures, whose points it does not list.
_BEST_THREADS = {"original": (3, 0), "ch-pruned": (3, 20), "sa-pruned": (4, 30)}
_KFPS_AT_256 = {"original": 21, "ch-pruned": 23, "sa-pruned": 24}
_GPU_CHIP_W = {"7 W": 1.2, "15 W": 2.7}


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    """It takes seconds, so both scales are the same and nothing is kept."""
    if data is not None:
        raise InputError("this study needs no data set; give your own measurements to `calibrate`")
    progress("Fitting the models to the paper's tables")
    fit = calibrate(read_measurements(PAPER))
    sections = [
        _times("Table 8: Raspberry Pi 5, µs by threads", fit, "cpu", "threads"),
        _times("Table 9: Jetson Orin Nano, µs by power mode", fit, "gpu", "mode"),
        _table_10(fit),
        *_table_11(fit),
        _table_12(fit),
        _figure_7(fit),
        _figure_8(fit),
        _figure_9(fit),
        error_section(fit),
    ]
    points = [_point(comparison) for comparison in fit.comparisons]
    return Findings(
        "Binarised CAN detectors on three boards", sections, error_figures(fit) | {"points": points}
    )


def _point(comparison: Comparison) -> dict[str, Any]:
    row = comparison.row
    return {
        "network": row.network,
        "stage": row.stage,
        **row.settings.model_dump(include={"device", "threads", "mode"}, exclude_none=True),
        "quantity": comparison.quantity,
        "paper": row.values[comparison.quantity],
        "fitted": comparison.fitted,
        "held_out": comparison.held_out,
    }


def _rows(fit: Calibration, platform: str) -> dict[str, list[Comparison]]:
    rows: dict[str, list[Comparison]] = {}
    for one in fit.comparisons:
        if one.row.device.platform == platform:
            rows.setdefault(one.row.network + _STAGES[one.row.stage], []).append(one)
    return rows


def _pair(found: list[Comparison], quantity: str) -> tuple[float, float] | None:
    """Ours, held out, and the paper's."""
    pairs = (
        (one.held_out or 0, one.row.values[quantity]) for one in found if one.quantity == quantity
    )
    return next(pairs, None)


def _cell(pair: tuple[float, float] | None, style: str = ",.0f", scale: float = 1) -> str | None:
    return pair and f"{pair[0] * scale:{style}} ({pair[1] * scale:{style}})"


def _times(title: str, fit: Calibration, platform: str, setting: str) -> Section:
    table = {
        name: {
            str(getattr(one.row.settings, setting)): _cell(_pair([one], "latency_us"))
            for one in found
            if one.quantity == "latency_us"
        }
        for name, found in _rows(fit, platform).items()
    }
    rows = [(name, *cells.values()) for name, cells in table.items()]
    return Section(title, _CELLS, ("network", *table[_NETWORKS[0]]), rows)


def _table_10(fit: Calibration) -> Section:
    rows = [
        (
            name,
            _cell(_pair(found, "luts")),
            _cell(_pair(found, "brams"), ".2f", _MB_A_BRAM),
            _cell(_pair(found, "chip_w"), ".2f"),
            _cell(_pair(found, "latency_us")),
        )
        for name, found in _rows(fit, "fpga").items()
    ]
    note = (
        f"{_CELLS} The paper's foldings are unpublished; ours were chosen with this table in view."
    )
    return Section("Table 10: Zedboard", note, ("network", "LUTs", "BRAM Mb", "chip W", "µs"), rows)


def _table_11(fit: Calibration) -> Iterator[Section]:
    for platform in ("fpga", "gpu", "cpu"):
        rows = []
        for name, found in _rows(fit, platform).items():
            fastest = [one for one in found if "board_w" in one.row.values]
            time, power = _pair(fastest, "latency_us"), _pair(fastest, "board_w")
            assert time and power
            efficiency = (1e6 / time[0] / power[0], 1e6 / time[1] / power[1])
            rows.append((name, _cell(time), _cell(power, ".1f"), _cell(efficiency)))
        note = f"{_CELLS} The paper's inferences a joule are worked out again from Tables 8 to 10."
        title = f"Table 11: {fit.devices[platform].board} at its fastest"
        yield Section(title, note, ("network", "µs", "board W", "inferences/J"), rows)


def _table_12(fit: Calibration) -> Section:
    rows: list[tuple[object, ...]] = [(name, None, None, us) for name, us in _EARLIER_WORK.items()]
    for name, (network, paper_us, normal, attack) in _MIXES.items():
        settings = AcceleratorSettings(folding=network)
        found = fit.devices["fpga"].estimate(read_network(network), settings)
        share = attack / (normal + attack)
        mean_ns = (1 - share) * found.coarse.latency_ns + share * found.fine.latency_ns
        rows.append(
            (f"{network}, {name}", f"{share:.0%}", f"{mean_ns / MICROSECOND:.0f}", paper_us)
        )
    note = (
        "Ours is fitted to all rows, and takes the shares of attacks from Table 3; the paper swaps "
        "the last two. For the table's accuracy and F1, see `reproduce pruned-bnn`."
    )
    return Section("Table 12: mean µs", note, ("detector", "attacks", "ours", "paper"), rows)


def _cost(fit: Calibration, platform: str, network: str, batch: int = 1, **settings: Any) -> Cost:
    shapes = read_network(network).single_stage()
    return fit.devices[platform].estimate(shapes, AcceleratorSettings(**settings), batch).fine


def _figure_7(fit: Calibration) -> Section:
    lines = {
        network: {
            threads: _cost(fit, "cpu", network, threads=threads).chip_w for threads in (1, 2, 3, 4)
        }
        for network in _NETWORKS
    }
    watts = {network: lines[network][threads] for network, (threads, _) in _BEST_THREADS.items()}
    rows = [
        (
            network,
            threads,
            f"{watts[network]:.2f}",
            f"{1 - watts[network] / watts['original']:.0%}",
            f"{saved}%",
        )
        for network, (threads, saved) in _BEST_THREADS.items()
    ]
    note = "The paper's text gives only the savings; the board file's chip power rests on them."
    header = ("network", "threads", "chip W", "saving", "paper")
    figure = charts.curves(lines, "threads", "chip W", dtick=1)
    return Section("Figure 7: the Raspberry Pi 5's chip power", note, header, rows, figure)


def _figure_8(fit: Calibration) -> Section:
    lines = {
        network: {
            2**power: SECOND / _cost(fit, "gpu", network, 2**power).interval_ns / 1000
            for power in range(9)
        }
        for network in _NETWORKS
    }
    rows = [
        (network, f"{line[1]:.1f}", f"{line[256]:.1f}", _KFPS_AT_256[network])
        for network, line in lines.items()
    ]
    note = "Only batches of one are in the fit."
    header = ("network", "batch 1", "batch 256", "paper, 256")
    figure = charts.curves(lines, "batch", "thousand images a second", type="log")
    return Section(
        "Figure 8: the Orin Nano's thousands of images a second", note, header, rows, figure
    )


def _figure_9(fit: Calibration) -> Section:
    lines = {
        mode: {network: _cost(fit, "gpu", network, mode=mode).chip_w for network in _NETWORKS}
        for mode in _GPU_CHIP_W
    }
    rows = [
        (mode, *(f"{watts:.2f}" for watts in line.values()), f"under {_GPU_CHIP_W[mode]}")
        for mode, line in lines.items()
    ]
    note = "The paper's text gives only these bounds; the board file's chip power rests on them."
    figure = charts.curves(lines, "network", "chip W")
    return Section(
        "Figure 9: the Orin Nano's chip W", note, ("mode", *_NETWORKS, "paper"), rows, figure
    )
