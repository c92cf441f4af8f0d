"""See a frame, or anything else that has columns, as a Table.

Columns of numbers stay where they are, in NumPy's or Arrow's memory. Text goes to Arrow, and what
Arrow has no type for is held as Python objects.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.foreign import as_array, column_names, is_instance, loaded
from ufim._data.labels import as_objects, shown
from ufim._data.tables.arrow import UNCONVERTIBLE, ArrowColumn
from ufim._data.tables.columns import Columns, SparseColumn, Table, TableColumn
from ufim._data.tables.joining import ids_of_levels
from ufim._data.tables.records import column_of_cells, records_as_table, rows_as_table


def as_table(data: Any) -> Table:
    """Take a frame, one column, a dict of columns, an array, or an iterable of records or rows."""
    data = loaded(data)
    if hasattr(type(data), "to_frame"):  # a Series
        data = data.to_frame()
    if is_instance(data, "pandas", "DataFrame"):
        return _from_pandas_frame(data)
    if is_instance(data, "polars", "DataFrame"):
        return Table(list(map(_from_polars, data.get_columns())), len(data))
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _from_dict({"items": data})
    if isinstance(data, Mapping):
        return _from_dict(data)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_arrow(data if isinstance(data, pa.Table) else pa.table(data))
    if hasattr(data, "__array__"):
        return _from_array(as_array(data))
    if isinstance(data, str | bytes) or hasattr(data, "tocsr") or not np.iterable(data):
        raise TypeError(
            f"{type(data).__name__} is not a table with columns; pass a pandas, polars or Arrow "
            "frame"
        )
    rows = list(data)
    if all(isinstance(row, Mapping) for row in rows):
        return records_as_table(rows)
    if isinstance(rows[0], str) or not np.iterable(rows[0]):
        return Table([column_of_cells(0, rows)], len(rows))
    return rows_as_table(rows, column_names(data, rows[0]))


def ids_of_index(index: Any) -> Callable[[], NDArray[Any]]:
    """Keep a pandas index as plain values."""
    if is_instance(index, "pandas", "RangeIndex"):
        return partial(np.arange, index.start, index.stop, index.step)
    return _from_pandas(None, index.to_flat_index().copy(deep=True)).ids()


def _from_array(array: NDArray[Any]) -> Table:
    """Take the fields of a structured array, the columns of a matrix, or a vector as one column."""
    if array.ndim not in (1, 2):
        raise ValueError(f"the array has shape {array.shape}; it must have rows and columns")
    if array.dtype.names:
        return _from_dict({name: array[name] for name in array.dtype.names})
    vectors = array.T if array.ndim == 2 else [array]
    if array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array):
        return Table([TableColumn(at, np.asarray(v)) for at, v in enumerate(vectors)], len(array))
    return Table([column_of_cells(at, v.tolist()) for at, v in enumerate(vectors)], len(array))


def _from_dict(frame: Mapping[Any, Any]) -> Table:
    columns: Columns = []
    for name, values in frame.items():
        if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
            raise ValueError(f"column {shown(name)} must be a list of values, not {shown(values)}")
        try:
            is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
            columns.append(ArrowColumn(name, values if is_arrow else pa.array(values)))
        except UNCONVERTIBLE:
            columns.append(TableColumn(name, np.fromiter(values, object)))
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(
                f"column {shown(name)} has {len(columns[-1]):,} values, but column "
                f"{shown(columns[0].name)} has {len(columns[0]):,}"
            )
    return Table(columns, len(columns[0]) if columns else 0)


def _from_arrow(table: Any) -> Table:
    """Take an Arrow table. If it came from pandas, its index is in columns or in a note."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns: Columns = list(map(ArrowColumn, table.schema.names, table.columns))
    index = [column for name in stored for column in columns if column.name == name]
    columns = [column for column in columns if column.name not in stored]
    for note in stored:
        if isinstance(note, dict) and note.get("kind") == "range":
            bounds = note["start"], note["stop"], note["step"]
            if len(range(*bounds)) == table.num_rows:
                index.append(TableColumn(note.get("name") or "", np.arange(*bounds)))
    make_ids = ids_of_levels(index)
    if len(index) > 1:  # as in a frame, a level without a name is only a part of the ids
        index = [level for level in index if not level.name.startswith("__index_level_")]
    return Table(columns, table.num_rows, tuple(index), make_ids)


def _from_polars(series: Any) -> TableColumn:
    if not is_instance(series.dtype, "polars", "Object"):  # of which Arrow would get the addresses
        with suppress(*UNCONVERTIBLE):  # Arrow has no integers of 128 bits
            return ArrowColumn(series.name, series.to_arrow())
    return column_of_cells(series.name, series.to_list())


def _from_pandas_frame(frame: Any) -> Table:
    index = frame.index
    levels = [(level, name) for level, name in enumerate(index.names) if name is not None]
    return Table(
        [_from_pandas(name, series) for name, series in frame.items()],
        len(frame),
        tuple(_from_pandas(name, index.get_level_values(level)) for level, name in levels),
        ids_of_index(index),
    )


def _from_pandas(name: Any, series: Any) -> TableColumn:
    dtype = series.dtype
    is_sparse, are_numbers = hasattr(dtype, "fill_value"), dtype.kind in "biuf"
    if is_sparse and are_numbers and dtype.fill_value == 0:
        return SparseColumn(name, series.array)
    if is_sparse or (are_numbers and isinstance(dtype, np.dtype)):
        return TableColumn(name, series.to_numpy())
    with suppress(*UNCONVERTIBLE):
        values = pa.array(series, pa.large_string() if dtype == "object" else None)
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not isinstance(kind, pa.ExtensionType):  # as which Arrow has periods and intervals
            return ArrowColumn(name, values)
    cells: Any = np.where(series.isna(), None, series.to_numpy(object))
    # A cell may be one of pandas' own arrays, as after groupby().unique().
    if any(hasattr(kind, "isna") for kind in set(map(type, cells))):
        cells = as_objects([cell.tolist() if hasattr(cell, "isna") else cell for cell in cells])
    return TableColumn(name, cells)
