"""The frames of a log that a detector gets to see."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from sim.can.frames import ERROR_FRAME, Frames
from sim.can.logs.read import Log, bus_list, refuse_missing_bus
from twins.detection import WINDOW


@dataclass(frozen=True)
class LogSource:
    path: Path
    labels: Path | None = None
    attack_kind: str | None = None
    bus: int | None = None
    """Needed only where the log has several."""


class Chunk(NamedTuple):
    frames: Frames
    number: NDArray[np.int64]
    """Each frame's place in the file, counted from 0."""
    clock_ns: NDArray[np.int64]
    """The frames' times, but standing still where those go back."""


class Watched:
    """One bus of a log, in chunks that are never empty, without its error frames."""

    def __init__(self, source: LogSource) -> None:
        self._source = source
        self._log = Log(source.path, source.labels, source.attack_kind)
        self.title = self._log.format.title
        self.frames_in_file = self.frames = 0
        self._steps_back = 0

    @property
    def notes(self) -> list[str]:
        """Complete once all is read."""
        notes = self._log.notes
        if passed := self.frames_in_file - self.frames:
            notes.append(f"{passed:,} error frames or frames of other buses are in no window")
        if self._steps_back:
            notes.append(f"time goes back at {self._steps_back:,} frames; file order is kept")
        return notes

    def __iter__(self) -> Iterator[Chunk]:
        source, buses = self._source, set[int]()
        previous = clock = None
        for frames in self._log:
            seen = frames.flags & ERROR_FRAME == 0
            buses.update(np.flatnonzero(np.bincount(frames.bus[seen])).tolist())
            if source.bus is not None:
                seen &= frames.bus == source.bus
            elif len(buses) > 1:
                raise InputError(f"has buses {bus_list(buses)}; choose one with --bus", source.path)
            number = self.frames_in_file + np.flatnonzero(seen)
            self.frames_in_file += len(frames)
            self.frames += len(number)
            if not len(number):
                continue
            if len(number) < len(frames):
                frames = frames[seen]
            if previous is None or clock is None:
                previous = clock = frames.time_ns[0]
            steps = np.diff(frames.time_ns, prepend=previous)
            self._steps_back += int(np.count_nonzero(steps < 0))
            clock_ns = clock + np.cumsum(np.maximum(steps, 0))
            previous, clock = frames.time_ns[-1], clock_ns[-1]
            yield Chunk(frames, number, clock_ns)
        if buses and source.bus is not None:
            refuse_missing_bus(source.bus, buses, source.path)
        if self.frames < WINDOW:
            raise InputError(f"has {self.frames} frames, and a window takes {WINDOW}", source.path)
