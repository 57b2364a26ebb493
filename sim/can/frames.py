"""CAN frames as columns: what buses produce, logs hold and detectors read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

EXTENDED = 1
REMOTE = 2
FD = 4
BIT_RATE_SWITCH = 8
ERROR_PASSIVE = 16
ERROR_FRAME = 32

NO_CAMPAIGN = -1


class Label(IntEnum):
    """The truth about a frame. Files store the lower-case name."""

    NORMAL = 0
    DOS = 1
    FUZZY = 2
    SPOOF = 3
    REPLAY = 4
    MASQUERADE = 5
    DRIFT = 6
    BUS_OFF = 7
    SUSPENSION = 8
    INJECTED = 254
    """An attack whose kind the file does not give."""
    UNLABELLED = 255


@dataclass(frozen=True)
class WireFrames:
    """What any receiver on the bus can know of frames."""

    time_ns: NDArray[np.int64]
    """When the frame had been received whole."""
    can_id: NDArray[np.uint32]
    flags: NDArray[np.uint8]
    length: NDArray[np.uint8]
    """Payload bytes; for a remote frame, the number requested."""
    data: NDArray[np.uint8]
    """(frames, 8), or (frames, 64) where there may be CAN FD. Zero past `length`."""
    bus: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True)
class Frames(WireFrames):
    label: NDArray[np.uint8]

    def on_the_wire(self) -> WireFrames:
        """The same arrays, without the truth about them."""
        return WireFrames(self.time_ns, self.can_id, self.flags, self.length, self.data, self.bus)

    @classmethod
    def zeros(cls, count: int, width: int = 8) -> "Frames":
        return cls(
            time_ns=np.zeros(count, np.int64),
            can_id=np.zeros(count, np.uint32),
            flags=np.zeros(count, np.uint8),
            length=np.zeros(count, np.uint8),
            data=np.zeros((count, width), np.uint8),
            bus=np.zeros(count, np.uint8),
            label=np.zeros(count, np.uint8),
        )

    @classmethod
    def join(cls, parts: Sequence["Frames"]) -> "Frames":
        width = max((part.data.shape[1] for part in parts), default=8)
        joined = cls.zeros(sum(map(len, parts)), width)
        start = 0
        for part in parts:
            for column in fields(cls):
                values = getattr(part, column.name)
                place = (slice(start, start + len(part)), *map(slice, values.shape[1:]))
                getattr(joined, column.name)[place] = values
            start += len(part)
        return joined


@dataclass(frozen=True)
class Traffic:
    """What many vehicles' buses carried in one step, each vehicle's frames in time order."""

    frames: Frames
    offsets: NDArray[np.int64]
    """The i-th vehicle of the group has the rows from `offsets[i]` to `offsets[i + 1]`."""
    campaign: NDArray[np.int16]
    """For each frame, the attack that sent, changed or spoiled it, or `NO_CAMPAIGN`."""
