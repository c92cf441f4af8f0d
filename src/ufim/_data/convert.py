"""Choose the conversion for whatever was passed to Database."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ufim._data.arrays import from_matrix, from_sparse
from ufim._data.iterables import from_iterable
from ufim._data.labels import shown
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy


def is_instance(data: Any, module: str, name: str) -> bool:
    """Test for an optional library's class; if it was never imported, nothing is one."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def to_rows(data: Any, items: Iterable[Any] | None, policy: Policy) -> Transactions:
    """Convert an array, a sparse matrix, a frame or an iterable of transactions."""
    if isinstance(data, np.ndarray):
        if data.dtype.kind in "OUST" and data.ndim:
            return from_iterable(data.tolist(), items, policy)
        return from_matrix(data, items, policy)
    if isinstance(data, list | tuple):
        return from_iterable(data, items, policy)
    if isinstance(data, str | bytes | os.PathLike) or hasattr(data, "readline"):
        raise TypeError(f"{shown(data)} is not a table or a list; read files with ufim.read")
    if hasattr(data, "tocsr"):
        return from_sparse(data, items, policy)
    if hasattr(data, "__dask_graph__") or is_instance(data, "polars", "LazyFrame"):
        raise TypeError(
            "the data is lazy; compute or collect it first, or mine a Dask collection in "
            "partitions with ufim.dask.mine"
        )
    for name in ("to_list", "to_pylist"):  # one column, whose cells are transactions
        if hasattr(type(data), name) and not hasattr(data, "schema"):
            rows = from_iterable(getattr(data, name)(), items, policy)
            if is_instance(data, "pandas", "Series"):
                return rows._replace(make_ids=data.index.copy(deep=True).to_numpy)
            return rows
    if hasattr(data, "__arrow_c_stream__") or is_instance(data, "pandas", "DataFrame"):
        from ufim._data.tables.frames import as_table
        from ufim._data.tables.layout import from_table
        from ufim._data.tables.names import Choice

        return from_table(as_table(data), policy, Choice()).with_items(items)
    if hasattr(data, "__array__"):
        return to_rows(np.asarray(data), items, policy)
    if not np.iterable(data):
        raise TypeError(
            f"cannot make a database from {type(data).__name__}; pass a 2-D array, a sparse "
            "matrix, a data frame or an iterable of transactions"
        )
    return from_iterable(data, items, policy)
