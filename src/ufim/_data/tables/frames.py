"""See a frame, or anything else that has columns, as a Table.

Columns of numbers stay where they are, in NumPy's or Arrow's memory. Text goes to Arrow, and what
Arrow has no type for is held as Python objects.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.foreign import as_array, column_names, is_instance, loaded
from ufim._data.labels import shown
from ufim._data.tables.arrow import UNCONVERTIBLE, ArrowColumn
from ufim._data.tables.columns import Columns, Table, TableColumn, row_ids
from ufim._data.tables.records import (
    PartialColumn,
    column_of_cells,
    records_as_table,
    rows_as_table,
)


def as_table(data: Any) -> Table:
    """Take a frame, one column, a dict of columns, an array, or an iterable of records or rows."""
    data = loaded(data)
    data = data.to_frame() if hasattr(type(data), "to_frame") else data  # a Series
    if is_instance(data, "pandas", "DataFrame"):
        return _from_pandas_frame(data)
    if is_instance(data, "polars", "DataFrame"):
        data = data.to_dict()
    elif isinstance(data, pa.Array | pa.ChunkedArray):
        data = {"items": data}
    elif hasattr(data, "__array__") and not hasattr(data, "__arrow_c_stream__"):
        data = _vectors_of(as_array(data))
    if isinstance(data, Mapping):
        return _from_dict(data)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_arrow(data if isinstance(data, pa.Table) else pa.table(data))
    if isinstance(data, str | bytes) or hasattr(data, "tocsr") or not np.iterable(data):
        raise TypeError(f"{type(data).__name__} is not a table with columns; pass a data frame")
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


def _vectors_of(array: NDArray[Any]) -> dict[Any, Any]:
    """Name the fields of a structured array, the columns of a matrix, or a lone vector."""
    if array.ndim not in (1, 2):
        raise ValueError(f"the array has shape {array.shape}; it must have rows and columns")
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    return dict(enumerate(array.T if array.ndim == 2 else [array]))


def _from_dict(vectors: Mapping[Any, Any]) -> Table:
    columns = list(map(_from_vector, vectors, vectors.values()))
    for other in (column for column in columns if len(column) != len(columns[0])):
        first = f"column {shown(columns[0].name)} has {len(columns[0]):,}"
        raise ValueError(f"column {shown(other.name)} has {len(other):,} values, but {first}")
    return Table(columns, len(columns[0]) if columns else 0)


def _from_vector(name: Any, values: Any) -> TableColumn:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise ValueError(f"column {shown(name)} must be a list of values, not {shown(values)}")
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
        return TableColumn(name, np.require(values, values.dtype.newbyteorder("="), "A"))
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return ArrowColumn(name, values)
    with suppress(*UNCONVERTIBLE):
        # Of polars' objects, Arrow would get the addresses.
        if str(getattr(values, "dtype", "")).lower() != "object":
            is_polars = is_instance(values, "polars", "Series")
            return ArrowColumn(name, values.to_arrow() if is_polars else pa.array(values))
    return column_of_cells(name, list(values))


def _from_arrow(table: Any) -> Table:
    """Take an Arrow table. If it came from pandas, its index is in columns or in a note."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns: Columns = list(map(ArrowColumn, table.schema.names, table.columns))
    index = [column for name in stored for column in columns if column.name == name]
    columns = [column for column in columns if column.name not in stored]
    for note in (note for note in stored if isinstance(note, dict)):  # of a RangeIndex
        bounds = note["start"], note["stop"], note["step"]
        if len(range(*bounds)) == table.num_rows:
            index.append(TableColumn(note.get("name") or "", np.arange(*bounds)))
    make_ids = row_ids(index) if index else None
    if len(index) > 1:  # as in a frame, a level without a name is only a part of the ids
        index = [level for level in index if not level.name.startswith("__index_level_")]
    return Table(columns, table.num_rows, tuple(index), make_ids)


def _from_pandas_frame(frame: Any) -> Table:
    columns, index = [_from_pandas(name, series) for name, series in frame.items()], frame.index
    levels = [(level, name) for level, name in enumerate(index.names) if name is not None]
    row_labels = tuple(_from_pandas(name, index.get_level_values(at)) for at, name in levels)
    return Table(columns, len(frame), row_labels, ids_of_index(index))


def _from_pandas(name: Any, series: Any) -> TableColumn:
    dtype = series.dtype
    is_sparse, are_numbers = hasattr(dtype, "fill_value"), dtype.kind in "biuf"
    if is_sparse and are_numbers and dtype.fill_value == 0:
        stated, rows = series.array.sp_values, series.array.sp_index.to_int_index().indices
        return PartialColumn(TableColumn(name, stated), rows, len(series), dtype.fill_value)
    if are_numbers and (is_sparse or isinstance(dtype, np.dtype)):
        return TableColumn(name, series.to_numpy())
    with suppress(*UNCONVERTIBLE):
        values = pa.array(series, pa.large_string() if dtype == "object" else None)
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not isinstance(kind, pa.ExtensionType):  # as which Arrow has periods and intervals
            return ArrowColumn(name, values)
    cells = np.where(series.isna(), np.array(None), series.to_numpy(object))
    # A cell may be one of pandas' own arrays, as after groupby().unique().
    return column_of_cells(name, [c.tolist() if hasattr(c, "isna") else c for c in cells])
