"""Vector's BLF: a header, then zlib containers of objects, which may straddle containers.

Objects are read and written as NumPy records, a few megabytes at a time.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import IO

import numpy as np

from foundation.errors import InputError
from foundation.units import MILLISECOND
from sim.can.frames import Frames
from sim.can.logs.building import BusNumbers, LogFormat, Writer, clock_origin, refuse
from sim.can.logs.fields import MARGIN, Integers, TextBlock
from sim.can.logs.formats.blf_objects import decode_objects, encode_objects
from sim.can.logs.source import LogFile

# Signature, size, versions, file size, unpacked size, object counts, start and stop.
_FILE_HEADER = struct.Struct("<4sL8sQQLL16s16s")
_FILE_HEADER_SIZE = 144
_VERSIONS = bytes([0, 0, 0, 0, 2, 6, 8, 1])
# Signature, header size, header version, object size and type.
_OBJECT = struct.Struct("<4sHHLL")
_CONTAINER = struct.Struct("<H6xL4x")
_SYSTEM_TIME = struct.Struct("<8H")
_CONTAINER_TYPE = 10
_STORED, _DEFLATED = 0, 2
_CONTAINER_BYTES = 1 << 17
_BATCH_BYTES = 1 << 20
_LARGEST_OBJECT = 1 << 26
_LONGEST_PADDING = 4
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    return _read(log_file) if log_file.head.startswith(b"LOGG") else None


def _read(log_file: LogFile) -> Iterator[Frames]:
    numbers = BusNumbers(log_file)
    waiting = b""
    count = 0
    try:
        with log_file.open() as file:
            _, size, _, file_size, *_, start, _ = _FILE_HEADER.unpack(
                _take(file, _FILE_HEADER.size)
            )
            _take(file, size - _FILE_HEADER.size)
            for batch in _batches(file):
                objects, waiting = _find_objects(waiting + batch)
                frames = decode_objects(objects, _to_ns(start), numbers)
                log_file.passed_over["objects that are not CAN frames"] += len(objects.start) - len(
                    frames
                )
                count += len(frames)
                yield frames
            if waiting.strip(b"\0") or file.tell() + _LONGEST_PADDING < file_size:
                raise ValueError("the file ends early")
    except (ValueError, struct.error) as error:
        raise InputError(
            f"is cut short or damaged after {count} frames: {error}", log_file.path
        ) from None


def _take(file: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= _LARGEST_OBJECT:
        raise ValueError("an object has an impossible size")
    if len(content := file.read(size)) < size:
        raise ValueError("the file ends early")
    return content


def _batches(file: IO[bytes]) -> Iterator[bytes]:
    """The stream of objects, unpacked."""
    batch = bytearray()
    while header := file.read(_OBJECT.size):
        if len(header) < _OBJECT.size or not header.startswith(b"LOBJ"):
            raise ValueError("no container starts where one should")
        *_, size, kind = _OBJECT.unpack(header)
        body = _take(file, size - _OBJECT.size)
        file.read(size % 4)
        batch += _unpack(body) if kind == _CONTAINER_TYPE else header + body
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def _unpack(container: bytes) -> bytes:
    method, _ = _CONTAINER.unpack_from(container)
    content = container[_CONTAINER.size :]
    if method == _STORED:
        return content
    if method != _DEFLATED:
        raise ValueError(f"a container has the unknown compression {method}")
    unpacker = zlib.decompressobj()
    unpacked = unpacker.decompress(content, _LARGEST_OBJECT)
    if not unpacker.eof:
        raise ValueError("a container is incomplete")
    return unpacked


def _find_objects(stream: bytes) -> tuple[TextBlock, bytes]:
    """The whole objects that open `stream`, and the bytes after them."""
    text = np.frombuffer(stream, np.uint8)
    start = np.flatnonzero(text[: max(len(text) - _OBJECT.size + 1, 0)] == ord("L"))
    block = TextBlock(stream + bytes(MARGIN), start, start)
    start = start[block.at(start, "S4") == b"LOBJ"]
    end = start + block.at(start + 8, "<u4")
    chain = _follow(start, end)
    start, end = start[chain], end[chain]
    gaps = start - np.append(0, end[:-1])
    size = end - start
    if ((gaps > _LONGEST_PADDING) | (size < _OBJECT.size) | (size > _LARGEST_OBJECT)).any():
        raise ValueError("no object starts where one should")
    whole = end <= len(stream)
    rest = stream[end[whole].max(initial=0) :]
    if whole.all() and len(rest) >= _OBJECT.size + _LONGEST_PADDING:
        raise ValueError("no object starts where one should")
    return TextBlock(block.raw, start[whole], end[whole]), rest


def _follow(start: Integers, end: Integers) -> np.ndarray:
    """Which signatures open an object. The others lie in one, as in a payload spelling LOBJ."""
    real = np.ones(len(start), np.bool_)
    for index in np.flatnonzero(end[:-1] > start[1:]):
        if real[index]:
            real[index + 1 : np.searchsorted(start, end[index])] = False
    return real


def _to_ns(system_time: bytes) -> int:
    year, month, _, day, hour, minute, second, milli = _SYSTEM_TIME.unpack(system_time)
    try:
        moment = datetime(year, month, day, hour, minute, second, milli * 1000, UTC)
    except ValueError:
        return 0
    in_range = _EPOCH.year <= year < 2200
    return (moment - _EPOCH) // timedelta(milliseconds=1) * MILLISECOND if in_range else 0


def _to_system_time(time_ns: int) -> bytes:
    moment = _EPOCH + timedelta(milliseconds=time_ns // MILLISECOND)
    year, month, *rest = moment.timetuple()[:6]
    return _SYSTEM_TIME.pack(
        year, month, moment.isoweekday() % 7, *rest, moment.microsecond // 1000
    )


def _write(file: IO[bytes], chunks: Iterable[Frames]) -> None:
    file.write(bytes(_FILE_HEADER_SIZE))
    origin, stop, count, unpacked = 0, 0, 0, _FILE_HEADER_SIZE
    for frames in chunks:
        origin = origin if count else clock_origin(frames)
        refuse(frames.time_ns < origin, "is earlier than the start of the measurement")
        stream = encode_objects(frames, origin)
        for at in range(0, len(stream), _CONTAINER_BYTES):
            content = stream[at : at + _CONTAINER_BYTES]
            body = _CONTAINER.pack(_DEFLATED, len(content)) + zlib.compress(content, 1)
            size = _OBJECT.size + len(body)
            file.write(_OBJECT.pack(b"LOBJ", _OBJECT.size, 1, size, _CONTAINER_TYPE))
            file.write(body + bytes(size % 4))
            unpacked += _OBJECT.size + _CONTAINER.size + len(content)
        count += len(frames)
        stop = max(stop, int(frames.time_ns.max()))
    sizes = (file.tell(), unpacked, count, 0)
    times = (_to_system_time(origin), _to_system_time(stop))
    file.seek(0)
    file.write(_FILE_HEADER.pack(b"LOGG", _FILE_HEADER_SIZE, _VERSIONS, *sizes, *times))


FORMAT = LogFormat("blf", "Vector BLF", _open, Writer(".blf", _write, may_be_gzipped=False))
