"""Read Parquet and Arrow IPC (Feather) files into a Table, with pyarrow's own readers."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from ufim._base.threads import Threads
from ufim._data.limits import check_size
from ufim._data.tables.columns import Table
from ufim._data.tables.frames import as_table
from ufim._readers import tuning
from ufim._readers.content import Content, arrow_buffer, damage_reported


def read_parquet(content: Content, threads: Threads) -> Table:
    """Read all the columns of a Parquet file."""
    damaged = "the Parquet data is damaged or cut short"
    with _opened(content) as opened:
        with damage_reported(damaged):
            metadata = ParquetFile(opened).metadata
        check_size(metadata.num_rows)
        with damage_reported(damaged):
            file = ParquetFile(opened, metadata=metadata, read_dictionary=_coded_texts(metadata))
            table = file.read(use_threads=threads.count >= pa.cpu_count() > 1)
    return as_table(table)


def read_arrow(content: Content, threads: Threads) -> Table:
    """Read Arrow's IPC format, as a file or as a stream."""
    open_reader = pa.ipc.open_file if content.head.startswith(b"ARROW1") else pa.ipc.open_stream
    options = pa.ipc.IpcReadOptions(use_threads=threads.count >= pa.cpu_count() > 1)
    with _opened(content) as opened, damage_reported("the Arrow data is damaged or cut short"):
        table = open_reader(opened, options=options).read_all()
        table.validate(full=True)  # the reader takes the file's offsets on trust
    return as_table(table)


def _opened(content: Content) -> Any:
    if content.path:
        return pa.OSFile(str(content.path))
    return pa.BufferReader(arrow_buffer(content.pieces()))


def _coded_texts(metadata: Any) -> list[str]:
    """Name the text columns that repeat few values, which are quicker to read as codes."""
    if metadata.num_row_groups == 0:
        return []
    group = metadata.row_group(0)
    return [
        column.path_in_schema
        for column in map(group.column, range(group.num_columns))
        if column.physical_type == "BYTE_ARRAY"
        and "." not in column.path_in_schema  # which would be part of a nested column
        and column.total_uncompressed_size < tuning.PARQUET_BYTES_PER_CODE * group.num_rows
    ]
