"""Parquet, with the columns of `Frames`. It keeps everything, labels by name.

Arrow is imported on use, so that reading the other formats starts quickly.
"""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from foundation.errors import InputError
from sim.can.frames import EXTENDED, FD, REMOTE, Frames, Label
from sim.can.logs.building import (
    FD_LENGTHS,
    LARGEST_ID,
    LARGEST_SHORT_ID,
    LogFormat,
    Writer,
    make_frames,
)
from sim.can.logs.fields import payload_width
from sim.can.logs.labels import parse_label
from sim.can.logs.source import LogFile

_NUMBERS = ("time_ns", "can_id", "flags", "length", "bus")
_REQUIRED = ("time_ns", "can_id", "data")
_ROWS_A_CHUNK = 1 << 17


def from_arrow(batch: Any) -> Frames:
    """Frames from a record batch. Raises ValueError, naming the column, if they are impossible."""
    import pyarrow as pa

    for name in (*_NUMBERS, "data", "label"):
        if name in batch.schema.names and batch[name].null_count:
            raise ValueError(f"the column {name} has empty cells")
    if pa.types.is_string(batch["data"].type) or pa.types.is_large_string(batch["data"].type):
        raise ValueError("the column data must hold bytes, not text")
    payloads = batch["data"].cast(pa.large_binary())
    offsets = np.frombuffer(payloads.buffers()[1], np.int64)[payloads.offset :][: len(batch) + 1]
    size = np.diff(offsets)

    def numbers(name: str, default: Any) -> Any:
        return batch[name].cast(pa.int64()).to_numpy() if name in batch.schema.names else default

    can_id, length, bus = numbers("can_id", 0), numbers("length", size), numbers("bus", 0)
    flags = numbers("flags", EXTENDED * (can_id > LARGEST_SHORT_ID) | FD * (length > 8))
    for name, good in {
        "can_id": (can_id >= 0) & (can_id <= LARGEST_ID),
        "flags": (flags >= 0) & (flags < 64),
        "bus": (bus >= 0) & (bus < 256),
        "length": np.isin(length, FD_LENGTHS) & ((length <= 8) | (flags & FD > 0)),
        "data": (size <= 64) & ((size >= length) | (flags & REMOTE > 0)),
    }.items():
        if not np.all(good):
            raise ValueError(f"the column {name} has a value that no frame can have")

    places = np.arange(payload_width(np.maximum(size, length)))
    data = np.zeros((len(batch), len(places)), np.uint8)
    data[places < size[:, None]] = np.frombuffer(payloads.buffers()[2] or b"", np.uint8)[
        offsets[0] : offsets[-1]
    ]
    data *= places < length[:, None]
    return make_frames(numbers("time_ns", 0), can_id, flags, length, data, bus, _labels(batch))


def _labels(batch: Any) -> Any:
    if "label" not in batch.schema.names:
        return Label.UNLABELLED
    encoded = batch["label"].dictionary_encode()
    labels = [
        parse_label(value) if isinstance(value, str) else Label(value)
        for value in encoded.dictionary.to_pylist()
    ]
    return np.array(labels, np.uint8)[encoded.indices.to_numpy()]


def _open(log_file: LogFile) -> Iterator[Frames] | None:
    return _read(log_file) if log_file.head.startswith(b"PAR1") else None


def _read(log_file: LogFile) -> Iterator[Frames]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    vehicles: set[object] = set()
    with log_file.open() as file:
        try:
            table = pq.ParquetFile(file)
            if missing := [name for name in _REQUIRED if name not in table.schema_arrow.names]:
                raise ValueError(f"is no table of CAN frames: it lacks {', '.join(missing)}")
            for batch in table.iter_batches(_ROWS_A_CHUNK):
                if "vehicle" in batch.schema.names:
                    vehicles.update(batch["vehicle"].unique().to_pylist())
                if len(vehicles) > 1:
                    raise ValueError(
                        "mixes the frames of several vehicles; use `export` on the run"
                    )
                yield from_arrow(batch)
        except (ValueError, OSError, InputError, pa.ArrowException) as error:
            raise InputError(str(error), log_file.path) from None


def _write(file: IO[bytes], chunks: Iterable[Frames]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    empty = Frames.zeros(0)
    numbers = [(name, pa.from_numpy_dtype(getattr(empty, name).dtype)) for name in _NUMBERS]
    schema = pa.schema([*numbers, ("data", pa.binary()), ("label", pa.string())])
    names = {int(label): label.name.lower() for label in Label}
    label_names = pa.array([names.get(value) for value in range(256)])
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for frames in chunks:
            size = np.where(frames.flags & REMOTE, 0, frames.length)
            offsets = np.append(0, np.cumsum(size)).astype(np.int32)
            content = frames.data[np.arange(frames.data.shape[1]) < size[:, None]]
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
            data = pa.Array.from_buffers(pa.binary(), len(frames), buffers)
            columns = [getattr(frames, name) for name in _NUMBERS]
            writer.write(pa.record_batch([*columns, data, label_names.take(frames.label)], schema))


FORMAT = LogFormat("parquet", "Parquet", _open, Writer(".parquet", _write, "labels", False))
