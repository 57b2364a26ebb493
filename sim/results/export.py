"""A finished run's frames and beacons in the field's formats. Only the run folder is read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from foundation.errors import InputError, unknown
from foundation.files import publish, refuse_overwrite, replacing, scratch_folder
from foundation.interrupts import uninterrupted
from foundation.units import MICROSECOND, SECOND
from sim.beacons.veremi import json_logs
from sim.beacons.veremi.csv_tables import truth_file_of
from sim.beacons.veremi.write import in_veremi_coordinates, write_csv, write_logs
from sim.can.frames import Label
from sim.can.logs.by_vehicle import frames_by_vehicle
from sim.can.logs.formats.table import WRITERS
from sim.can.logs.labels import parse_label
from sim.can.logs.side_file import attacks_file_of
from sim.can.logs.write import write_log
from sim.results.folder import Run
from sim.results.outcomes import carried_attacks

RUN_FORMATS = (*WRITERS, "veremi-csv", "veremi-json")

_KEEP_FRAMES = "run again with keep_frames: all in the vehicles' can block"


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    count: int
    unit: str
    notes: tuple[str, ...] = ()


def export_run(
    run: Run,
    format: str,
    out: Path | None = None,
    vehicles: Sequence[str] = (),
    bus: int | None = None,
    force: bool = False,
) -> Exported:
    """Write to the folder `out`, or the file if it has the format's ending.

    The default lies beside the run, never in it, so that a new run cannot inherit an old export.
    `vehicles` (names or groups) and `bus` narrow down a CAN export.
    """
    if format not in RUN_FORMATS:
        raise InputError(unknown("format", format, RUN_FORMATS))
    folder = run.folder if run.folder.name not in ("", "..") else run.folder.resolve()
    out = out or folder.with_name(f"{folder.name}-{format}")
    if run.folder.resolve() in (out.resolve(), out.resolve().parent):
        raise InputError("is in the run folder, where a later run would leave it stale", out)
    if format in WRITERS:
        return _export_frames(run, format, out, vehicles, bus, force)
    if vehicles or bus is not None:
        raise InputError("--vehicle and --bus apply to CAN formats only")
    return _export_csv(run, out, force) if format == "veremi-csv" else _export_logs(run, out, force)


def _export_frames(
    run: Run, format: str, out: Path, wanted: Sequence[str], bus: int | None, force: bool
) -> Exported:
    if not _rows(run, "can_frames"):
        raise InputError(f"kept no CAN frames; {_KEEP_FRAMES}", run.folder)
    if bus is not None:
        last = run.scan("can_frames").select(pl.max("bus")).collect().item()
        if bus > last:
            raise InputError(f"kept frames of no bus past {last} (they count from 0)", run.folder)
    fleet = run.table("vehicles")
    suffix = WRITERS[format].suffix
    names = {vehicle: stem + suffix for vehicle, stem in _file_stems(fleet, wanted).items()}
    groups = "|".join(re.escape(_file_stem(group)) for group in fleet["group"].unique())
    folder, earlier = out, rf"(\d+-)?({groups})-\d+{re.escape(suffix)}"
    if single := out.name.lower().removesuffix(".gz").endswith(suffix):
        folder, earlier, names = out.parent, re.escape(out.name), dict.fromkeys(names, out.name)
    elif not out.is_dir() and out.suffix.lower() in (each.suffix for each in WRITERS.values()):
        raise InputError(f"has another format's ending; {format} files end in {suffix}", out)

    attacks = _attacks(run)
    count, with_gaps = 0, 0
    with _staging(folder, rf"{earlier}(\.(labels|attacks)\.csv)?", force) as (staging, files):
        for vehicle, frames in frames_by_vehicle(run.table_file("can_frames"), names, staging):
            if not len(frames := frames if bus is None else frames[frames.bus == bus]):
                continue
            if single and count:
                raise InputError(
                    "holds one vehicle; choose it with --vehicle, or name a folder", out
                )
            try:
                count += write_log(staging / names[vehicle], frames, format).frames
            except InputError as error:
                raise InputError(error.cause, folder / names[vehicle]) from None
            if len(its_attacks := attacks.filter(vehicle=vehicle).drop("vehicle")):
                its_attacks.write_csv(attacks_file_of(staging / names[vehicle]), float_precision=9)
            gaps = np.diff(frames.time_ns, prepend=0, append=run.summary["simulated_s"] * SECOND)
            with_gaps += bool(gaps.max() > SECOND)
        if not count:
            raise InputError(f"kept no frames of this choice; {_KEEP_FRAMES}", run.folder)
    note = f"logs that cover only part of the run: {with_gaps}; for all frames, {_KEEP_FRAMES}"
    return Exported(files, count, "frames", (note,) if with_gaps else ())


def _file_stems(fleet: pl.DataFrame, wanted: Sequence[str]) -> dict[int, str]:
    """By vehicle, for those that `wanted` names, or all."""
    for name in wanted:
        if name not in fleet["name"] and name not in fleet["group"]:
            raise InputError(unknown("vehicle", name, [*fleet["group"].unique(), *fleet["name"]]))
    if wanted:
        fleet = fleet.filter(pl.col("name").is_in(wanted) | pl.col("group").is_in(wanted))
    stems = {vehicle: _file_stem(name) for vehicle, name in fleet.select("vehicle", "name").rows()}
    if len({stem.casefold() for stem in stems.values()}) < len(stems):
        return {vehicle: f"{vehicle}-{stem}" for vehicle, stem in stems.items()}
    return stems


def _attacks(run: Run) -> pl.DataFrame:
    """When each vehicle carried each CAN attack, and when it kept an ECU off the bus."""
    columns = ("vehicle", "start_ns", "end_ns")
    # Most formats keep microseconds, and an attack must not start after its first frame.
    carried = carried_attacks(run).with_columns(pl.col("start_ns") // MICROSECOND * MICROSECOND)
    named = "label" if "label" in carried.columns else "kind"  # The first release had no label.
    rows = [
        (vehicle, parse_label(kind).name.lower(), start / SECOND, max(start, end) / SECOND, 0)
        for vehicle, start, end, kind in carried.select(*columns, named).rows()
    ]
    rows += [
        (vehicle, Label(label).name.lower(), start / SECOND, end / SECOND, 1)
        for vehicle, start, end, label in run.table("can_outages").select(*columns, "label").rows()
    ]
    schema = {"vehicle": int, "label": str, "start_s": float, "end_s": float, "outage": int}
    return pl.DataFrame(rows, schema, orient="row")


def _export_csv(run: Run, out: Path, force: bool) -> Exported:
    path = out if out.suffix.lower() == ".csv" else out / "messages.csv"
    files = [path, truth_file_of(path)]
    for file in files:
        refuse_overwrite(file, force)
    messages = _messages(run)
    with replacing(files[0]) as claims, replacing(files[1]) as truth:
        write_csv(messages, claims, truth)
    return Exported(files, _rows(run, "beacons"), "messages")


def _export_logs(run: Run, out: Path, force: bool) -> Exported:
    messages = _messages(run)
    if "receptions" not in run.tables:
        raise InputError(
            "did not record who received what; run again with "
            "--set beacons.record_receptions=true, or export veremi-csv",
            run.folder,
        )
    earlier = f"{json_logs.LOG_NAME.pattern}|{json_logs.TRUTH_NAME.pattern}"
    with _staging(out, earlier, force) as (staging, files):
        write_logs(messages, run.scan("receptions"), staging)
    return Exported(files, _rows(run, "receptions"), "receptions")


def _messages(run: Run) -> pl.LazyFrame:
    if not _rows(run, "beacons"):
        raise InputError("recorded no beacons", run.folder)
    return in_veremi_coordinates(run.scan("beacons"), run.summary["v2x"]["origin_m"])


def _rows(run: Run, table: str) -> int:
    return int(run.scan(table).select(pl.len()).collect().item()) if table in run.tables else 0


def _file_stem(name: str) -> str:
    return re.sub(r"\W", "-", name)


@contextmanager
def _staging(folder: Path, earlier: str, force: bool) -> Iterator[tuple[Path, list[Path]]]:
    """Yield a scratch folder, and a list that gets the final paths of what is written there.

    On success those files replace the ones in `folder` whose names match the pattern `earlier`.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, but this export needs a folder", folder)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)

    def replaced() -> list[Path]:
        old = sorted(path for path in folder.iterdir() if re.fullmatch(earlier, path.name))
        for path in old:
            refuse_overwrite(path, force)
        return old

    replaced()
    files: list[Path] = []
    try:
        with scratch_folder(folder) as scratch:
            yield scratch, files
            with uninterrupted():
                # Looked for again, since another export may have finished meanwhile.
                for path in replaced():
                    path.unlink()
                for path in sorted(scratch.iterdir()):
                    refuse_overwrite(folder / path.name, force)
                    publish(path, folder / path.name)
                    files.append(folder / path.name)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # Succeeds only if a failure left it empty.
