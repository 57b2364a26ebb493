"""Frames in, image rows out, for one log or for many vehicles' buses at once."""

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel
from sim.can.frames import EXTENDED, Frames, WireFrames
from twins.can_ids.encoding import EXTENDED_KEY, FULL_ROW, Encoding, Rows
from twins.can_ids.evidence import Evidence

_HEX_IDS = 1 << 12
_KEY_COLUMNS = 30
_RESIDUES = 17
_STRIPES = FULL_ROW // 3
_EXTENSION_BITS = 18


class Encoder:
    """Keeps each stream's history between calls, so chunking changes nothing."""

    def __init__(self, encoding: Encoding, streams: int = 1) -> None:
        self._encoding = encoding
        known = encoding.known_ids
        self._slots = np.full(_HEX_IDS, -1, np.int32)
        self._slots[known[known < _HEX_IDS]] = np.flatnonzero(known < _HEX_IDS)
        self._foremost = min(map(_rank, known.tolist()), default=0)
        self._evidence = None if encoding.habits is None else Evidence(encoding, streams)

    def rows(self, frames: WireFrames, offsets: NDArray[np.int64] | None = None) -> Rows:
        """(frames, planes). Stream i has the frames from `offsets[i]` to `offsets[i + 1]`."""
        encoding = self._encoding
        rows = np.zeros((len(frames), encoding.planes), np.uint64)
        slots = np.empty(len(frames), np.int32)
        _draw_ids(
            np.require(frames.can_id, requirements=("C", "W")),
            np.require(frames.flags, requirements=("C", "W")),
            encoding.known_ids,
            self._slots,
            encoding.digits == "extended",
            encoding.marked,
            self._foremost,
            rows,
            slots,
        )
        if self._evidence is not None:
            if offsets is None:
                offsets = np.array([0, len(frames)], np.int64)
            self._evidence.draw(frames, slots, offsets, rows)
        return rows


def known_rows(encoding: Encoding) -> NDArray[np.uint64]:
    """The ID plane's rows for the car's own IDs, sorted."""
    frames = Frames.zeros(len(encoding.known_ids))
    frames.can_id[:] = encoding.known_ids & np.uint32(EXTENDED_KEY - 1)
    frames.flags[encoding.known_ids >= EXTENDED_KEY] = EXTENDED
    return np.sort(Encoder(encoding).rows(frames)[:, 0])


@kernel
def _draw_ids(
    can_id: NDArray[np.uint32],
    flags: NDArray[np.uint8],
    known: NDArray[np.uint32],
    slot_of_short: NDArray[np.int32],
    extended: bool,
    marked: bool,
    foremost: int,
    rows: Rows,
    slots: NDArray[np.int32],
) -> None:
    for frame in range(len(can_id)):
        key = int(can_id[frame]) | (EXTENDED_KEY if flags[frame] & EXTENDED else 0)
        slot = slot_of_short[key] if key < _HEX_IDS else find(known, key)
        if extended:
            # The residue gives the convolutions one lone pixel to follow, as a hex digit does.
            bits = (key & 0x1FFFFFFF) | (key >> 31 << 29)
            row = bits | 1 << (_KEY_COLUMNS + key % _RESIDUES)
        elif key < _HEX_IDS:
            row = 1 << (key >> 8) | 1 << (16 + (key >> 4 & 15)) | 1 << (32 + (key & 15))
        else:
            # Three digits cannot hold it, and a truncated ID would pass for another.
            row = 0
        if marked and slot < 0:
            row ^= _STRIPES if _rank(key) < foremost else FULL_ROW
        rows[frame, 0], slots[frame] = row, slot


@inlined
def _rank(key: int) -> int:
    """The lower rank wins arbitration."""
    return key - EXTENDED_KEY if key >= EXTENDED_KEY else key << _EXTENSION_BITS


@inlined
def find(known: NDArray[np.unsignedinteger], key: int) -> int:
    """The place of `key` in a sorted array, or -1. It compiles far faster than `searchsorted`."""
    low, high = 0, len(known)
    while low < high:
        middle = (low + high) >> 1
        if known[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(known) and known[low] == key else -1
