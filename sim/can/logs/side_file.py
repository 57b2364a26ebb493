"""Labels beside a log that has no place for them: `frame,arbitration_id,label`, a row a frame.

The first two columns may be left out. Where present they must match the log, so that labels
never land on the frames of another file.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from foundation.errors import InputError
from sim.can.frames import ERROR_FRAME, Frames, Label
from sim.can.logs import printing
from sim.can.logs.building import hex_id
from sim.can.logs.fields import Integers, Rows
from sim.can.logs.labels import LABEL_WORDS
from sim.can.logs.source import LogFile
from sim.can.logs.tables import CsvTable, find_table

HEADER = b"frame,arbitration_id,label\n"
_NOT_GIVEN = -1


def side_file_of(log: Path) -> Path:
    return log.with_name(f"{log.name}.labels.csv")


def attacks_file_of(log: Path) -> Path:
    """Where `export` lists a log's attacks by time, for some leave no frame to label."""
    return log.with_name(f"{log.name}.attacks.csv")


def find_side_file(log: Path) -> Path | None:
    return _find_beside(log, side_file_of)


def find_attacks_file(log: Path) -> Path | None:
    return _find_beside(log, attacks_file_of)


def _find_beside(log: Path, file_of: Callable[[Path], Path]) -> Path | None:
    """A log keeps the files beside it on being gzipped or unpacked."""
    twin = log.with_suffix("") if log.suffix == ".gz" else log.with_name(f"{log.name}.gz")
    logs = [log] if twin.exists() else [log, twin]
    return next((path for path in map(file_of, logs) if path.is_file()), None)


def write_labels(file: IO[bytes], frames: Frames, first_frame: int) -> None:
    names = np.zeros(256, "S16")
    names[list(Label)] = [label.name.lower() for label in Label]
    file.write(
        printing.lines(
            printing.digits(first_frame + np.arange(len(frames))),
            # The prefix stops a spreadsheet from reading 1E5 as a number.
            ",0x",
            printing.digits(frames.can_id, 3, 16),
            ",",
            names[frames.label].view(np.uint8).reshape(len(frames), -1),
        )
    )


def with_side_labels(chunks: Iterable[Frames], path: Path) -> Iterator[Frames]:
    table = find_table(LogFile(path), "label")
    if table is None:
        raise InputError("has no column named label", path)
    blocks = table.parse(lambda rows: _parse(rows, table))
    waiting = np.zeros((4, 0), np.int64)
    done = 0
    for frames in chunks:
        while waiting.shape[1] < len(frames):
            if (block := next(blocks, None)) is None:
                raise InputError(
                    f"has {done + waiting.shape[1]} labels, but the log has more frames", path
                )
            waiting = np.hstack([waiting, block])
        (line, number, can_id, label), waiting = np.hsplit(waiting, [len(frames)])
        wrong = (number != _NOT_GIVEN) & (number != done + np.arange(len(frames)))
        wrong |= (
            (can_id != _NOT_GIVEN) & (can_id != frames.can_id) & (frames.flags & ERROR_FRAME == 0)
        )
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"expected the label of frame {done + row}, whose ID is {frames.can_id[row]:03X}; "
                "these labels are out of order or belong to another log",
                path,
                int(line[row]),
            )
        frames.label[:] = label
        done += len(frames)
        yield frames
    if waiting.size or any(block.size for block in blocks):
        raise InputError(f"has more labels than the log's {done} frames", path)


def _parse(rows: Rows, table: CsvTable) -> Integers:
    number = can_id = np.full(len(rows), _NOT_GIVEN)
    if "frame" in table:
        number = table.column(rows, "frame").number("frame number", 10**14)
    if "arbitrationid" in table:
        can_id = hex_id(table.column(rows, "arbitrationid"))[0]
    label = table.column(rows, "label").choice("label", LABEL_WORDS)
    return np.stack([rows.line, number, can_id, label])
