"""Read Parquet and Arrow IPC (Feather) files into a Table, with pyarrow's own readers."""

from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from ufim._base.threads import Threads
from ufim._data.limits import check_size
from ufim._data.tables.columns import Table
from ufim._data.tables.frames import as_table
from ufim._readers import tuning
from ufim._readers.content import Content, arrow_buffer, damage_reported

_DAMAGED = "the {} data is damaged or cut short"


def read_columns(content: Content, threads: Threads) -> Table:
    """Read all the columns of a Parquet file, or of Arrow's file or stream."""
    use_threads, path = threads.count >= pa.cpu_count() > 1, content.path
    with pa.OSFile(str(path)) if path else pa.BufferReader(arrow_buffer(content.read())) as source:
        if content.head.startswith(b"PAR1"):
            with damage_reported(_DAMAGED.format("Parquet")):
                metadata = ParquetFile(source).metadata
            check_size(metadata.num_rows)
            with damage_reported(_DAMAGED.format("Parquet")):
                file = ParquetFile(source, metadata=metadata, read_dictionary=_coded(metadata))
                table = file.read(use_threads=use_threads)
        else:
            reader = pa.ipc.open_file if content.head.startswith(b"ARROW1") else pa.ipc.open_stream
            with damage_reported(_DAMAGED.format("Arrow")):
                options = pa.ipc.IpcReadOptions(use_threads=use_threads)
                table = reader(source, options=options).read_all()
                table.validate(full=True)  # the reader takes the file's offsets on trust
    return as_table(table)


def _coded(metadata: Any) -> list[str]:
    """Name the text columns that repeat few values, which are quicker to read as codes."""
    return [
        column.path_in_schema
        for group in map(metadata.row_group, range(metadata.num_row_groups)[:1])
        for column in map(group.column, range(group.num_columns))
        if column.physical_type == "BYTE_ARRAY"
        and "." not in column.path_in_schema  # which would be part of a nested column
        and column.total_uncompressed_size < tuning.PARQUET_BYTES_PER_CODE * group.num_rows
    ]
