"""`detect`: verdicts on a CAN log or on VeReMi data."""

from pathlib import Path
from typing import Annotated, Any

import typer

from commands.detection_output import (
    AttackKind,
    Bus,
    Labels,
    Normal,
    Shift,
    percent,
    print_classes,
    print_notes,
    print_scores,
    print_some,
)
from commands.output import AsJson, Force, Plugins, console, print_json, print_table, use_plugins
from foundation.errors import InputError
from foundation.files import refuse_overwrite, replacing
from foundation.streams import DataFile
from twins.detection import WINDOW


def detect(
    file: Annotated[Path, typer.Argument(help="A CAN log, or VeReMi's CSV, JSON log or folder.")],
    model: Annotated[
        str | None,
        typer.Option(
            help="A bundled model, a model file, rules, or a plug-in's detector.",
            show_default="sedan or kinematic",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write every verdict to this CSV.")] = None,
    shift: Shift = WINDOW,
    labels: Labels = None,
    attack_kind: AttackKind = None,
    bus: Bus = None,
    normal: Normal = None,
    any_car: Annotated[
        bool, typer.Option("--any-car", help="Run a model that was trained for another car.")
    ] = False,
    map_file: Annotated[
        Path | None, typer.Option("--map", help="For VeReMi data, the road network.")
    ] = None,
    plugins: Plugins = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a detector on a CAN log or on VeReMi data, and score it where there are labels."""
    if out is not None:
        given = (file, labels, map_file, *(normal or ()))
        inputs = (path for path in given if path and path.exists())
        if out.is_dir() or (out.exists() and any(map(out.samefile, inputs))):
            raise InputError("is a folder or one of the inputs; choose another name", out)
        refuse_overwrite(out, force)

    use_plugins(plugins)
    if _is_veremi(file):
        if labels or attack_kind or normal or any_car or bus is not None or shift != WINDOW:
            raise InputError("is VeReMi data, which takes only --model, --map and --out", file)
        figures, show = _detect_beacons(file, model or "kinematic", map_file, out), _print_beacons
    else:
        from twins.scoring.logs.evaluation import detect_log
        from twins.scoring.logs.watched import LogSource

        if map_file is not None:
            raise InputError("is no VeReMi data, so --map does not apply", file)
        source = LogSource(file, labels, attack_kind, bus)
        figures, show = (
            detect_log(source, model or "sedan", out, shift, normal or (), any_car),
            _print_can,
        )

    if as_json:
        print_json(figures)
        return
    show(figures)
    if out is not None:
        console.print(f"Wrote the verdicts to {out}")


def _is_veremi(path: Path) -> bool:
    if path.is_dir():
        return True
    file = DataFile(path)
    columns = ("posx", "spdx", "senderpseudo", "sendtime")
    is_json = "".join(file.head_lines).lstrip().startswith(("{", "[{"))
    return is_json or any(map(file.find_header, columns))


def _detect_beacons(
    file: Path, model: str, map_file: Path | None, out: Path | None
) -> dict[str, Any]:
    from twins.scoring.veremi import detect_veremi

    detection = detect_veremi(file, model, map_file)
    if out is not None:
        with replacing(out) as scratch:
            detection.verdicts.write_csv(scratch)
    return {"detector": model, **detection.metrics}


def _print_verdicts(figures: dict[str, Any], unit: str) -> None:
    counts = (f"{count:,} {name}" for name, count in figures["verdicts"].items() if count)
    console.print(f"{figures['detector']} judged {figures[unit]:,} {unit}: {', '.join(counts)}")


def _print_beacons(figures: dict[str, Any]) -> None:
    _print_verdicts(figures, "messages")
    if "accuracy" in figures:
        detectors = [figures, *filter(None, [figures["baseline"]])]
        for each in detectors:
            console.print(
                f"{each['detector']} got the right class for {percent(each['accuracy'])} "
                f"of the {each['labelled']:,} messages that were labelled and decided"
            )
        rows = [
            [name, f"{count:,}", percent(figures["called_abnormal"][name])]
            + [percent(each["recall"].get(name)) for each in detectors]
            for name, count in figures["labelled_by_class"].items()
        ]
        recalls = ["Recall", "Recall of rules"][: len(detectors)]
        console.print()
        print_table("Classes", ["Class", "Messages", "Called abnormal", *recalls], rows)
    if figures["map_coordinates"]:
        print_notes(
            [
                f"the positions' coordinates: {figures['map_coordinates']}",
                f"allowed for a position error of {figures['position_error_m']:.1f} m",
            ]
        )
    print_notes(figures["notes"])


def _print_can(figures: dict[str, Any]) -> None:
    console.print(f"Read {figures['frames']:,} frames as {figures['read_as']}")
    _print_verdicts(figures, "windows")
    alerts = [
        [f"{alert['start_s']:.3f} s", f"{alert['end_s']:.3f} s", alert["windows"], alert["verdict"]]
        for alert in figures["first_alerts"]
    ]
    print_some("Alerts", ["From", "To", "Windows", "Verdict"], alerts, figures["alerts"])
    baseline = [figures["baseline"]] if figures["baseline"] else []
    if figures["metrics"]:
        print_scores([figures, *baseline])
        if figures["metrics"]["classes"]:
            print_classes(figures["metrics"]["classes"])
    elif baseline:
        _print_verdicts(baseline[0], "windows")
    print_notes(figures["notes"])
