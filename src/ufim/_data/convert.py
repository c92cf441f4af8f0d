"""Choose the conversion for whatever was passed to Database.

What has columns, or is given options that speak of columns, becomes a Table. Matrices go to
`arrays`, and all other iterables to `iterables`. Only tables need pyarrow, which is slow to import.
"""

import os
from collections.abc import Iterable, Mapping, Sized
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from ufim._base.threads import Threads
from ufim._data.arrays import from_array, from_sparse
from ufim._data.foreign import as_array, column_names, is_instance, loaded
from ufim._data.iterables import from_iterable
from ufim._data.labels import Items, as_ids, listed, shown
from ufim._data.layout import ATTRIBUTE_FORMATS, TABLE_FORMATS, Layout
from ufim._data.transactions import Transactions

_MOST_COLUMN_NAMES = 8  # that are sought among a dict's keys


def as_transactions(data: Any, items: Items, asked: Layout, *, n_threads: int = 1) -> Transactions:
    """Convert an array, a sparse matrix, a frame, one column or an iterable of transactions."""
    _refuse_unread(data, asked)
    is_xarray = is_instance(data, "xarray", "DataArray")
    data = loaded(data)
    if is_xarray and asked.format in (None, "wide") and not asked.transpose:
        asked = asked._replace(format="wide", item=asked.item or tuple(data.columns.tolist()))
    if asked.records is not None:
        from ufim._data.tables.documents import rows_of_document

        data = rows_of_document(data, asked)
    if needs_columns(asked) or (_has_columns(data) and not _is_column(data)):
        return from_frame(data, asked, n_threads).with_items(items)
    if _is_column(data):
        return _from_column(data, items, asked)
    if hasattr(data, "tocsr"):
        return from_sparse(data, items, asked)
    if hasattr(data, "__array__"):
        array = as_array(data)
        if not array.ndim or (array.dtype.kind not in "OUST" and asked.format != "baskets"):
            return from_array(array, items, asked, n_threads=n_threads)
        data = array.tolist()
        if array.ndim == 2 and array.dtype.kind in "UT":  # whose shorter rows are padded
            data = [[cell for cell in row if cell != ""] for row in data]
    if isinstance(data, Mapping):
        return _from_dict(data, items, asked)
    if not np.iterable(data):
        raise TypeError(
            f"cannot make a database from {type(data).__name__}; pass a 2-D array, a sparse "
            "matrix, a data frame or an iterable of transactions"
        )
    return _from_rows(data, items, asked)


def needs_columns(asked: Layout) -> bool:
    """Return whether the options make sense only for a table, whatever form the data has."""
    names_columns = asked._replace(existence=None, counts=None).names_columns
    return names_columns or asked.format in ("long", *ATTRIBUTE_FORMATS)


def from_frame(frame: Any, asked: Layout, n_threads: int = 1) -> Transactions:
    """Convert anything that has columns."""
    from ufim._data.tables.conversion import from_table
    from ufim._data.tables.frames import as_table

    table = as_table(frame)
    with Threads(n_threads) as threads:
        found = from_table(table._replace(threads=threads), asked)
    return found.with_index(table.make_ids, table.n_rows)


def _refuse_unread(data: Any, asked: Layout) -> None:
    if asked.format not in (None, *TABLE_FORMATS):
        raise ValueError(f"format={asked.format!r} is for files; read them with ufim.read")
    if isinstance(data, str | bytes | os.PathLike) or hasattr(type(data), "readline"):
        raise TypeError(f"{shown(data)} is not a table or a list; read files with ufim.read")
    if hasattr(type(data), "__dask_graph__") and data.__dask_graph__() is not None:
        raise TypeError(
            "the data is lazy; compute it first, or mine it in partitions with ufim.dask.mine"
        )


def _has_columns(data: Any) -> bool:
    """Return whether the data is a frame, an Arrow stream or a structured array."""
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    return hasattr(data, "__arrow_c_stream__") or is_instance(data, "pandas", "DataFrame")


def _is_column(data: Any) -> bool:
    """Return whether the data is a Series or an Arrow array."""
    kind = type(data)  # since a frame's own attributes include its columns
    return (hasattr(kind, "to_list") or hasattr(kind, "to_pylist")) and not hasattr(kind, "schema")


def _from_column(column: Any, items: Items, asked: Layout) -> Transactions:
    """Take a column with a transaction in each cell. A pandas index gives their ids."""
    cells = column.to_list() if hasattr(column, "to_list") else column.to_pylist()
    found = _from_rows(cells, items, asked)
    if found.make_ids or not is_instance(column, "pandas", "Series"):
        return found
    from ufim._data.tables.frames import ids_of_index

    return found._replace(make_ids=ids_of_index(column.index))


def _from_dict(data: Mapping[Any, Any], items: Items, asked: Layout) -> Transactions:
    """Take a dict from ids to transactions, unless it looks like columns or like a document."""
    from ufim._data.tables.names import ITEMS, KEYS, SCORES, hint_of

    hints = {hint_of(key) for key in islice(data, _MOST_COLUMN_NAMES) if isinstance(key, str)}
    if asked.format is None and hints & {*KEYS, *SCORES} and hints & {*ITEMS}:
        raise ValueError(
            f"the keys {listed(list(data))} look like columns; make a data frame of them or, if "
            "they are one transaction's record, put the dict in a list. If each names a "
            'transaction, pass format="baskets"'
        )
    if asked.transpose or asked.format == "wide":
        raise ValueError("a dict's keys could name rows or columns; make a data frame of it")
    try:
        found = _from_rows(data.values(), items, asked)
    except (TypeError, ValueError):
        from ufim._data.tables.documents import ask_for_records

        ask_for_records(data, asked)
        raise
    return found._replace(make_ids=partial(np.asarray, as_ids(list(data))))


def _from_rows(rows: Iterable[Any], items: Items, asked: Layout) -> Transactions:
    """Take an iterable, whose first row tells records of a table from transactions."""
    remaining = iter(rows)
    head = list(islice(remaining, 1))
    first = head[0] if head else None
    names = column_names(rows, first)
    if not isinstance(rows, Sized):  # it may be read only once
        rows = chain(head, remaining)
    # A dict is a transaction {item: p}, unless it has text or lists, as a pipeline's output does.
    if isinstance(first, Mapping) and any(map(_is_no_number, first.values())):
        return from_frame(rows, asked).with_items(items)
    return from_iterable(rows, first, names, items, asked)


def _is_no_number(value: Any) -> bool:
    return isinstance(value, str | list | dict) or getattr(value, "ndim", 0) > 0
