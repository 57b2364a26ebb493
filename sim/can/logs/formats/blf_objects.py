"""The BLF objects that hold CAN, CAN FD and error frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.can.frames import (
    BIT_RATE_SWITCH,
    ERROR_FRAME,
    ERROR_PASSIVE,
    EXTENDED,
    FD,
    REMOTE,
    Frames,
)
from sim.can.logs.building import FD_LENGTHS, LARGEST_ID, BusNumbers, in_file_order, make_frames
from sim.can.logs.fields import Integers, TextBlock, payload_width


def _record(size: int, /, **fields: tuple[int, str]) -> np.dtype[np.void]:
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "offsets": offsets, "formats": formats, "itemsize": size})


_HEADER = _record(
    32,
    signature=(0, "S4"),
    header_size=(4, "<u2"),
    version=(6, "<u2"),
    size=(8, "<u4"),
    type=(12, "<u4"),
    time_unit=(16, "<u4"),
    time=(24, "<i8"),
)
_COMMON = {"channel": (0, "<u2"), "flags": (2, "u1"), "code": (3, "u1"), "id": (4, "<u4")}
_CLASSIC = _record(8, **_COMMON)
_FD = _record(20, **_COMMON, fd_flags=(13, "u1"), length=(14, "u1"))
_FD_64 = _record(
    40, code=(1, "u1"), length=(2, "u1"), id=(4, "<u4"), flags=(12, "<u4"), extra_at=(35, "u1")
)
_ERROR_SIZE = 32

_CAN, _ERROR, _ERROR_EXT, _CAN_2, _CAN_FD, _CAN_FD_64, _FD_ERROR_64 = 1, 2, 73, 86, 100, 101, 104
_TEN_MICROSECONDS, _NANOSECONDS = 1, 2
_EXTENDED_BIT = 1 << 31
_REMOTE_BIT = 0x80
_FD_BITS = {FD: 1, BIT_RATE_SWITCH: 2, ERROR_PASSIVE: 4}
_FD_64_BITS = {REMOTE: 0x10, FD: 0x1000, BIT_RATE_SWITCH: 0x2000, ERROR_PASSIVE: 0x4000}


def decode_objects(objects: TextBlock, origin_ns: int, numbers: BusNumbers) -> Frames:
    """The frames among the objects. Raises ValueError if one is too short for its type."""
    header = objects.at(objects.start, _HEADER)
    time_ns = origin_ns + header["time"] * np.where(
        header["time_unit"] == _TEN_MICROSECONDS, 10_000, 1
    )
    body = objects.start + header["header_size"]
    parts = []
    for types, least, channel_type, decode in (
        ((_CAN, _CAN_2), 16, "<u2", _classic),
        ((_CAN_FD,), 84, "<u2", _fd),
        ((_CAN_FD_64,), 40, "u1", _fd_64),
        ((_ERROR, _ERROR_EXT), 2, "<u2", _error),
        ((_FD_ERROR_64,), 1, "u1", _error),
    ):
        if len(chosen := np.flatnonzero(np.isin(header["type"], types))):
            if (objects.end[chosen] - body[chosen] < least).any():
                raise ValueError("a frame's object is too short")
            frames = decode(
                TextBlock(objects.raw, objects.start[chosen], objects.end[chosen]), body[chosen]
            )
            frames.time_ns[:] = time_ns[chosen]
            frames.bus[:] = _buses(objects.at(body[chosen], channel_type), numbers)
            parts.append((chosen, frames))
    return in_file_order(*parts)


def _buses(channel: NDArray[Any], numbers: BusNumbers) -> NDArray[np.uint8]:
    return numbers.assign(channel, lambda row: str(int(channel[row]) - 1))


def _classic(objects: TextBlock, body: Integers) -> Frames:
    record = objects.at(body, _CLASSIC)
    flags = _flags(record["flags"], {REMOTE: _REMOTE_BIT})
    return _frames(objects, body + _CLASSIC.itemsize, record, flags, 8)


def _fd(objects: TextBlock, body: Integers) -> Frames:
    record = objects.at(body, _FD)
    flags = _flags(record["flags"], {REMOTE: _REMOTE_BIT}) | _flags(record["fd_flags"], _FD_BITS)
    return _frames(objects, body + _FD.itemsize, record, flags, record["length"])


def _fd_64(objects: TextBlock, body: Integers) -> Frames:
    record = objects.at(body, _FD_64)
    data_at = body + _FD_64.itemsize
    # An object may stop short of its stated length, and Vector's tools then read zeros.
    end = np.where(record["extra_at"], objects.start + record["extra_at"], objects.end)
    present = np.minimum(record["length"], end - data_at)
    return _frames(objects, data_at, record, _flags(record["flags"], _FD_64_BITS), present)


def _error(objects: TextBlock, body: Integers) -> Frames:
    return make_frames(body, 0, ERROR_FRAME, 0)


def _flags(bits: NDArray[Any], meanings: dict[int, int]) -> Integers:
    return np.asarray(sum(flag * (bits & bit > 0) for flag, bit in meanings.items()))


def _frames(
    objects: TextBlock, data_at: Integers, record: NDArray[np.void], flags: Integers, present: Any
) -> Frames:
    code = record["code"]
    length = np.where(flags & FD, FD_LENGTHS.take(code, mode="clip"), np.minimum(code, 8))
    width = payload_width(length)
    data = objects.at(data_at, f"V{width}").view(np.uint8).reshape(-1, width)
    data *= np.arange(width) < (np.minimum(length, present) * (flags & REMOTE == 0))[:, None]
    flags |= EXTENDED * (record["id"] >= _EXTENDED_BIT)
    return make_frames(data_at, record["id"] & LARGEST_ID, flags, length, data)


def encode_objects(frames: Frames, origin_ns: int) -> bytes:
    error = frames.flags & ERROR_FRAME > 0
    fd = (frames.flags & FD > 0) & ~error
    body_size = np.select([error, fd], [_ERROR_SIZE, _FD.itemsize + 64], _CLASSIC.itemsize + 8)
    header = np.zeros(len(frames), _HEADER)
    header["signature"], header["version"], header["time_unit"] = b"LOBJ", 1, _NANOSECONDS
    header["header_size"], header["size"] = _HEADER.itemsize, _HEADER.itemsize + body_size
    header["type"] = np.select([error, fd], [_ERROR_EXT, _CAN_FD], _CAN)
    header["time"] = frames.time_ns - origin_ns

    record = np.zeros(len(frames), _FD)
    record["channel"] = frames.bus.astype(np.uint16) + 1
    record["flags"] = _REMOTE_BIT * (frames.flags & REMOTE > 0)
    record["code"] = np.searchsorted(FD_LENGTHS, frames.length)
    record["id"] = frames.can_id | _EXTENDED_BIT * (frames.flags & EXTENDED > 0)
    record["fd_flags"] = sum(bit * (frames.flags & flag > 0) for flag, bit in _FD_BITS.items())
    record["length"] = frames.length

    body = np.zeros((len(frames), _FD.itemsize + 64), np.uint8)
    body[:, : _FD.itemsize] = record.view(np.uint8).reshape(len(frames), -1)
    body[~fd, _CLASSIC.itemsize : _CLASSIC.itemsize + 8] = frames.data[~fd, :8]
    body[fd, _FD.itemsize : _FD.itemsize + frames.data.shape[1]] = frames.data[fd]
    body[error, 2:] = 0
    rows = np.hstack([header.view(np.uint8).reshape(len(frames), -1), body[:, : body_size.max()]])
    return rows[np.arange(rows.shape[1]) < header["size"][:, None]].tobytes()
