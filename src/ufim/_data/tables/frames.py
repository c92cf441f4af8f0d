"""See pandas frames, and anything that speaks Arrow, as a Table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.foreign import is_instance
from ufim._data.tables.arrow import ArrowColumn
from ufim._data.tables.columns import SparseColumn, Table, TableColumn


def as_table(frame: Any) -> Table:
    """Wrap a frame's columns, without copying where the library allows it."""
    if is_instance(frame, "pandas", "DataFrame"):
        index = frame.index
        levels = [(level, name) for level, name in enumerate(index.names) if name is not None]
        return Table(
            [_from_pandas(name, series) for name, series in frame.items()],
            len(frame),
            tuple(_from_pandas(name, index.get_level_values(level)) for level, name in levels),
            ids_of_index(index),
        )
    if is_instance(frame, "polars", "DataFrame"):
        return Table(list(map(_from_polars, frame.get_columns())), len(frame))
    if not (hasattr(frame, "__arrow_c_stream__") or isinstance(frame, Mapping)):
        raise TypeError(
            f"{type(frame).__name__} is not a table; pass a pandas, polars or Arrow frame"
        )
    return _from_arrow(frame if isinstance(frame, pa.Table) else pa.table(frame))


def ids_of_index(index: Any) -> Callable[[], NDArray[Any]]:
    """Keep a pandas index as plain values."""
    if is_instance(index, "pandas", "RangeIndex"):
        return partial(np.arange, index.start, index.stop, index.step)
    return _from_pandas(None, index.to_flat_index().copy(deep=True)).ids()


def _from_arrow(table: Any) -> Table:
    """pandas stores its index as columns, or a RangeIndex as a note."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns: list[TableColumn] = list(map(ArrowColumn, table.column_names, table.columns))
    index = [column for column in columns if column.name in stored]
    columns = [column for column in columns if column.name not in stored]
    for note in stored:
        if isinstance(note, dict) and note.get("kind") == "range":
            numbers = range(note["start"], note["stop"], note["step"])
            if len(numbers) == table.num_rows:
                values = np.arange(numbers.start, numbers.stop, numbers.step)
                index.append(TableColumn(note.get("name") or "", values))
    return Table(columns, table.num_rows, tuple(index), index[0].ids() if index else None)


def _from_polars(series: Any) -> TableColumn:
    if series.dtype.is_object() if hasattr(series.dtype, "is_object") else False:
        return TableColumn(series.name, np.fromiter(series.to_list(), object, len(series)))
    return ArrowColumn(series.name, series.to_arrow())


def _from_pandas(name: Any, series: Any) -> TableColumn:
    dtype = series.dtype
    if hasattr(dtype, "fill_value"):
        if dtype.kind in "biuf" and dtype.fill_value == 0:
            return SparseColumn(name, series.array)
        return TableColumn(name, series.to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return TableColumn(name, series.to_numpy())
    try:
        values = pa.array(series, pa.large_string() if dtype == "object" else None)
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not isinstance(kind, pa.ExtensionType):  # as which Arrow has periods and intervals
            return ArrowColumn(name, values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        pass
    return TableColumn(name, np.where(series.isna(), None, series.to_numpy(object)))
