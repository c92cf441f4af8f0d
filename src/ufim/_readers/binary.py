"""Read Parquet and NumPy's .npy files."""

from __future__ import annotations

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.arrays import from_matrix
from ufim._data.limits import check_size
from ufim._data.tables.names import Choice
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy


def read_parquet(content: Path | NDArray[np.uint8], choice: Choice, policy: Policy) -> Transactions:
    """Read a wide or a long table."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from ufim._data.tables.frames import as_table
    from ufim._data.tables.layout import from_table

    try:
        opened = pa.OSFile(str(content)) if isinstance(content, Path) else pa.BufferReader(content)
        with opened:
            file = ParquetFile(opened)
            check_size(file.metadata.num_rows)
            file = ParquetFile(opened, metadata=file.metadata, read_dictionary=_few_texts(file))
            # In batches of some millions of cells, between which Ctrl-C is heard.
            height = max((1 << 23) // max(file.metadata.num_columns, 1), 1024)
            if file.metadata.num_rows <= height:
                table = file.read()
            else:
                table = pa.Table.from_batches(list(file.iter_batches(height)))
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet data is damaged or cut short ({str(error)!r})") from None
    return from_table(as_table(table), policy, choice)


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


def read_npy(content: NDArray[np.uint8], policy: Policy) -> Transactions:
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
    return from_matrix(matrix, None, policy)
