"""Read Parquet and NumPy's .npy files."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data.arrays import from_matrix
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.tables.columns import Table
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.source import Content

_CELLS_PER_BATCH = 1 << 23  # Ctrl-C is heard between batches


def arrow_buffer(pieces: Any) -> Any:
    """Join bytes in memory that Arrow owns.

    Its threads may drop a buffer after a call has returned. If Python owned it, they would need
    the GIL for that, and abort an interpreter that is exiting.
    """
    import pyarrow as pa

    pieces = list(pieces)
    buffer = pa.allocate_buffer(sum(map(len, pieces)))
    target, at = np.frombuffer(buffer, np.uint8), 0
    for piece in pieces:
        target[at : at + len(piece)] = np.frombuffer(piece, np.uint8)
        at += len(piece)
    return buffer


def may_use_arrows_threads(threads: Threads) -> bool:
    """Arrow has one pool for the whole process, which a call takes whole or not at all."""
    import pyarrow as pa

    return bool(threads.count >= pa.cpu_count() > 1)


def read_parquet(content: Content, threads: Threads) -> Table:
    """Read a table."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from ufim._data.tables.frames import as_table

    path, in_threads = content.path, may_use_arrows_threads(threads)
    try:
        opened = pa.OSFile(str(path)) if path else pa.BufferReader(arrow_buffer(content.pieces()))
        with opened:
            file = ParquetFile(opened)
            check_size(file.metadata.num_rows)
            file = ParquetFile(opened, metadata=file.metadata, read_dictionary=_few_texts(file))
            height = max(_CELLS_PER_BATCH // max(file.metadata.num_columns, 1), 1024)
            if file.metadata.num_rows <= height:
                table = file.read(use_threads=in_threads)
            else:
                batches = list(file.iter_batches(height, use_threads=in_threads))
                table = pa.Table.from_batches(batches)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet data is damaged or cut short ({str(error)!r})") from None
    return as_table(table)._replace(threads=threads)


def _few_texts(file: Any) -> list[str]:
    """The text columns that repeat a few values, which are quicker left as dictionaries."""
    if file.metadata.num_row_groups == 0 or file.metadata.num_columns > 32:
        return []
    group = file.metadata.row_group(0)
    return [
        column.path_in_schema
        for column in map(group.column, range(group.num_columns))
        if column.physical_type == "BYTE_ARRAY"
        and column.path_in_schema in file.schema_arrow.names
        and column.total_uncompressed_size < 3 * group.num_rows
    ]


def read_npy(content: NDArray[np.uint8], policy: Policy, threads: Threads) -> Transactions:
    """Read a matrix, without copying it and without ever unpickling."""
    npy: Any = np.lib.format
    header = io.BytesIO(content[: 1 << 16].tobytes())
    try:
        is_first_version = npy.read_magic(header) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(header)
    except Exception as error:  # NumPy evaluates the header, which fails in many ways
        raise ValueError(f"the .npy header is damaged ({str(error)!r})") from None
    if dtype.kind not in "biuf":
        raise ValueError(f"the array holds {dtype}; save a matrix of real numbers or bools")
    if math.prod(shape) * dtype.itemsize > len(content) - header.tell():
        raise ValueError(f"the file is too short for an array of shape {shape}; save it again")
    matrix = np.ndarray(shape, dtype, content, header.tell(), order="F" if is_fortran else "C")
    return from_matrix(matrix, None, policy, threads.count)._replace(layout=Layout("wide"))
