"""See pandas frames, and anything that speaks Arrow, as a Table."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ufim._data.convert import is_instance
from ufim._data.tables.arrow import ArrowColumn
from ufim._data.tables.columns import Column, SparseColumn, Table


def as_table(frame: Any) -> Table:
    """Wrap a frame's columns, without copying where the library allows it."""
    if is_instance(frame, "pandas", "DataFrame"):
        index = frame.index
        levels = [(level, name) for level, name in enumerate(index.names) if name is not None]
        return Table(
            [_from_pandas(name, series) for name, series in frame.items()],
            len(frame),
            tuple(_from_pandas(name, index.get_level_values(level)) for level, name in levels),
            partial(np.array, index),
        )
    if is_instance(frame, "polars", "DataFrame"):
        frame = frame.to_arrow()  # which, unlike its stream, avoids views that few kernels take
    if not (hasattr(frame, "__arrow_c_stream__") or isinstance(frame, Mapping)):
        raise TypeError(
            f"{type(frame).__name__} is not a table; pass a pandas, polars or Arrow frame"
        )
    table = frame if isinstance(frame, pa.Table) else pa.table(frame)
    stored_index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = list(map(ArrowColumn, table.column_names, table.columns))
    index = tuple(column for column in columns if column.name in stored_index)
    return Table(
        [column for column in columns if column not in index],
        table.num_rows,
        index,
        index[0].ids() if index else None,
    )


def _from_pandas(name: Any, series: Any) -> Column:
    dtype = series.dtype
    if hasattr(dtype, "fill_value"):
        if dtype.kind in "biuf" and dtype.fill_value == 0:
            return SparseColumn(name, series.array)
        return Column(name, series.array) if dtype.kind == "f" else Column(name, series.to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return Column(name, series.to_numpy())
    try:
        values = pa.array(series, pa.large_string() if dtype == "object" else None)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        return Column(name, np.where(series.isna(), None, series.to_numpy(object)))
    is_chunked = isinstance(values, pa.ChunkedArray)
    return ArrowColumn(name, values if is_chunked else pa.chunked_array([values]))
