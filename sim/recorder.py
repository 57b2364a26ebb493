"""Streams a run's tables to Parquet, so that memory does not grow with the run."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_ROWS_A_GROUP = 131_072
_MOST_PENDING_BATCHES = 2_048


class Table:
    """Collects rows and writes them out in groups. A table with no rows is still written."""

    def __init__(self, path: Path, columns: Mapping[str, Any]) -> None:
        self._schema = pa.schema([(name, _arrow_type(kind)) for name, kind in columns.items()])
        self._writer = pq.ParquetWriter(
            path, self._schema, compression="zstd", write_page_checksum=True
        )
        self._pending: list[pa.RecordBatch] = []
        self._pending_rows = 0

    def append(self, /, **columns: Any) -> None:
        """Add rows. Columns are arrays or lists, and are copied; a scalar or None fills one."""
        rows = next((len(values) for values in columns.values() if _is_column(values)), 1)
        if rows == 0:
            return
        arrays = [_to_arrow(columns[field.name], field.type, rows) for field in self._schema]
        self._pending.append(pa.RecordBatch.from_arrays(arrays, schema=self._schema))
        self._pending_rows += rows
        if self._pending_rows >= _ROWS_A_GROUP or len(self._pending) >= _MOST_PENDING_BATCHES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def abandon(self) -> None:
        """Let go of the file, which may be on a full disk, without raising."""
        with suppress(OSError):
            self._writer.close()
        self._writer.is_open = False  # Or it would try again when it is collected.

    def _flush(self) -> None:
        if self._pending:
            self._writer.write_table(pa.Table.from_batches(self._pending).combine_chunks())
        self._pending, self._pending_rows = [], 0


class Recorder:
    """The tables of one run, each written to `<name>.parquet` in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tables: dict[str, Table] = {}

    def table(self, name: str, /, **columns: Any) -> Table:
        """Open a table, or share the open one. A column's type is a NumPy type, str or bytes."""
        if name not in self._tables:
            self._tables[name] = Table(self.folder / f"{name}.parquet", columns)
        return self._tables[name]

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with ExitStack() as stack:
            for table in self._tables.values():
                stack.callback(table.abandon)
            if error is None:
                for table in self._tables.values():
                    table.close()


def is_whole(path: Path) -> bool:
    """Whether every row can be read, and agrees with the checksums if the file has them."""
    with pa.OSFile(str(path)) as source:
        try:
            file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
            rows = sum(map(len, file.iter_batches(_ROWS_A_GROUP)))
            return bool(rows == file.metadata.num_rows)
        except (OSError, ValueError, pa.ArrowException):
            return False


def _arrow_type(kind: Any) -> pa.DataType:
    return kind if isinstance(kind, pa.DataType) else pa.from_numpy_dtype(np.dtype(kind))


def _is_column(values: Any) -> bool:
    return isinstance(values, np.ndarray | list | pa.Array)


def _to_arrow(values: Any, kind: pa.DataType, rows: int) -> pa.Array:
    if not _is_column(values):
        return pa.repeat(pa.scalar(values, kind), rows)
    if isinstance(values, np.ndarray):
        # Arrow would share the memory, which kernels overwrite at the next tick.
        return pa.array(values.copy()).cast(kind, safe=not pa.types.is_floating(kind))
    return pa.array(values, kind)
