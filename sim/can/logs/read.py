"""Reading any CAN log, with its labels. The format is recognised from the content."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from foundation.errors import InputError, unknown
from sim.can.frames import ERROR_FRAME, Frames, Label
from sim.can.logs.building import LogFormat
from sim.can.logs.formats.table import FORMATS
from sim.can.logs.labels import parse_label
from sim.can.logs.road_metadata import Capture, capture_named_like, read_captures
from sim.can.logs.side_file import find_side_file, with_side_labels
from sim.can.logs.source import LogFile, OnDamage


class Log:
    """A log's frames in the file's order, in chunks that are never empty. Iterate it once.

    `labels` is a side file or ROAD's metadata; one that lies beside the log is found unasked.
    `attack_kind` names the attack in a file that only marks frames as injected, and `normal`
    declares a file without labels attack-free. A damaged row raises InputError, unless
    `on_damage` takes the error; the row is then left out.
    """

    def __init__(
        self,
        path: Path,
        labels: Path | None = None,
        attack_kind: str | None = None,
        on_damage: OnDamage | None = None,
    ) -> None:
        self.path = path
        self._kind = None if attack_kind is None else parse_label(attack_kind)
        self._log_file = LogFile(path, on_damage)
        self._notes: list[str] = []
        self.format, chunks = _recognise(self._log_file)
        self._chunks = self._with_labels(filter(len, chunks), labels)

    @property
    def notes(self) -> list[str]:
        """Where the labels came from and what was passed over. Complete once all is read."""
        passed_over = (+self._log_file.passed_over).items()
        return self._notes + [f"passed over {what}: {count}" for what, count in passed_over]

    def __iter__(self) -> Iterator[Frames]:
        empty, named = True, False
        for frames in self._chunks:
            empty = False
            if self._kind is not None:
                self._name_attack(frames, self._kind)
                named |= bool((frames.label == self._kind).any())
            yield frames
        if empty:
            raise InputError(f"holds no CAN frames (read as {self.format.title})", self.path)
        if self._kind is not None and not named:
            self._notes.append("the attack kind had no effect: no frame is marked only as injected")

    def of_bus(self, bus: int) -> Iterator[Frames]:
        """Only this bus's frames, in chunks that may be empty."""
        buses: set[int] = set()
        for frames in self:
            buses.update(np.flatnonzero(np.bincount(frames.bus)).tolist())
            yield frames[frames.bus == bus]
        refuse_missing_bus(bus, buses, self.path)

    def _name_attack(self, frames: Frames, kind: Label) -> None:
        unlabelled = frames.label == Label.UNLABELLED
        if kind == Label.NORMAL:
            if (frames.label[~unlabelled] != Label.NORMAL).any():
                raise InputError("has injected frames, so its kind cannot be normal", self.path)
            frames.label[:] = kind
            return
        frames.label[frames.label == Label.INJECTED] = kind
        if kind == Label.DOS and self.format.name == "otids":
            # The publisher's rule for its DoS file, and the only one that it gives by frame.
            flood = (frames.can_id == 0) & (frames.flags & ERROR_FRAME == 0)
            frames.label[unlabelled] = Label.NORMAL
            frames.label[unlabelled & flood] = kind

    def _with_labels(self, chunks: Iterator[Frames], labels: Path | None) -> Iterator[Frames]:
        labels = labels or find_side_file(self.path)
        if labels is not None and ".json" not in map(str.lower, labels.suffixes):
            self._notes.append(f"labels from {labels}")
            return with_side_labels(chunks, labels)
        capture = self._capture_beside() if labels is None else self._capture_in(labels)
        if capture is None:
            return chunks
        if not capture.has_labels:
            self._notes.append(f"{capture.file} marks no frames of {capture.name}: unlabelled")
            return chunks
        self._notes.append(f"labels from {capture.file}, capture {capture.name}")
        return capture.label(chunks)

    def _capture_beside(self) -> Capture | None:
        if self.format.name != "candump":
            return None
        captures = []
        for file in sorted(self.path.parent.glob("*metadata*.json")):
            try:
                captures += read_captures(file)
            except InputError as error:
                self._notes.append(f"no labels taken from {error}")
        return capture_named_like(self.path, captures)

    def _capture_in(self, metadata: Path) -> Capture:
        captures = read_captures(metadata)
        if capture := capture_named_like(self.path, captures):
            return capture
        # A renamed log still has its length, which the metadata gives to the microsecond.
        _, chunks = _recognise(LogFile(self.path, lambda _: None))
        ends = [int(time) for frames in filter(len, chunks) for time in frames.time_ns[[0, -1]]]
        fitting = [capture for capture in captures if ends and capture.lasts(ends[-1] - ends[0])]
        if len(fitting) == 1:
            return fitting[0]
        names = [capture.name for capture in fitting or captures]
        cause = unknown("ROAD capture", self.path.stem, names)
        raise InputError(f"{cause} (a log must be named after its capture)", metadata)


def bus_list(buses: set[int]) -> str:
    return ", ".join(map(str, sorted(buses)))


def refuse_missing_bus(bus: int, buses: set[int], path: Path) -> None:
    if bus not in buses:
        raise InputError(f"has no bus {bus}, only {bus_list(buses)} (buses count from 0)", path)


def read_log(path: Path, labels: Path | None = None, attack_kind: str | None = None) -> Frames:
    """All of a log at once. See `Log`."""
    return Frames.join(list(Log(path, labels, attack_kind)))


def _recognise(log_file: LogFile) -> tuple[LogFormat, Iterator[Frames]]:
    if not log_file.head.strip():
        raise InputError("is empty", log_file.path)
    for log_format in FORMATS.values():
        if (chunks := log_format.open(log_file)) is not None:
            return log_format, chunks
    opening = next((line for line in log_file.head_lines if line.strip()), "")
    titles = ", ".join(log_format.title for log_format in FORMATS.values())
    raise InputError(f"starts with {opening[:60]!r}, which is none of: {titles}", log_file.path)
