"""From what the caller has to raw partitions, and from a raw partition to a Database."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import dask
import pyarrow as pa

from ufim._data.convert import is_instance, to_rows
from ufim._data.database import Database
from ufim._data.iterables import from_iterable
from ufim._data.labels import declared, shown
from ufim._data.tables.columns import HEAD, Column, Table
from ufim._data.tables.conversion import from_long, from_wide
from ufim._data.tables.frames import as_table
from ufim._data.tables.layout import column_of_transactions, column_roles
from ufim._data.tables.names import Choice
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim.dask.parquet import Piece, pieces_of

Labels = Collection[Any] | None  # the items that are needed, where not all are
Compute = Callable[[list[Any]], list[Any]]


class Reader:
    """Converts every partition in the same way, and names it in what is wrong with it."""

    is_long = False
    sorts_items = False  # or else they are in the order of the columns

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def __call__(self, raw: Any, number: int, labels: Labels = None) -> Database:
        try:
            return Database._of(self._rows(raw, labels))
        except (ValueError, TypeError) as error:
            joint = ", " if str(error).startswith("row ") else ": "
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"partition {number}{joint}{error}") from None

    def _rows(self, raw: Any, labels: Labels) -> Transactions:
        raise NotImplementedError


class _Matrix(Reader):
    def __init__(self, policy: Policy, items: tuple[Any, ...]) -> None:
        super().__init__(policy)
        self._items = items

    def _rows(self, raw: Any, labels: Labels) -> Transactions:
        return to_rows(raw, self._items, self.policy)


class _Wide(Reader):
    def __init__(self, policy: Policy, left_out: set[Any]) -> None:
        super().__init__(policy)
        self._left_out = left_out

    def _rows(self, raw: Any, labels: Labels) -> Transactions:
        table = _table(raw, labels)
        items = [
            column
            for column in table.columns
            if column.name not in self._left_out and (labels is None or column.name in labels)
        ]
        return from_wide(table._replace(make_ids=None), None, items, self.policy)


class _Long(Reader):
    is_long = sorts_items = True

    def __init__(self, policy: Policy, names: list[Any]) -> None:
        super().__init__(policy)
        self._names = names  # of the transaction, the item and, unless it is certain, the value

    def _rows(self, raw: Any, labels: Labels) -> Transactions:
        table = _table(raw, self._names)
        transaction, item, *rest = (_column(table, name) for name in self._names)
        return from_long(table, transaction, item, rest[0] if rest else None, self.policy)


class _Lists(Reader):
    sorts_items = True

    def __init__(self, policy: Policy, name: Any) -> None:
        super().__init__(policy)
        self._name = name

    def _rows(self, raw: Any, labels: Labels) -> Transactions:
        table = _table(raw, [self._name])
        return from_iterable(_column(table, self._name).cells(table.n_rows), None, self.policy)


def _column(table: Table, name: Any) -> Column:
    for column in (*table.columns, *table.index_columns):
        if column.name == name:
            return column
    raise ValueError(f"it lacks the column {shown(name)}, which the first rows have")


def _table(raw: Any, names: Labels) -> Table:
    if isinstance(raw, Piece):
        return as_table(raw.read(names))._replace(place=raw.place)
    return as_table(raw)


def open_partitions(
    data: Any, items: Iterable[Any] | None, choice: Choice, policy: Policy, compute: Compute
) -> tuple[list[Any], Reader]:
    """Return the raw partitions, as Delayed or as pieces of files, and their reader."""
    if is_instance(data, "dask.array", "Array"):
        return _open_array(data, items, choice, policy)
    if isinstance(data, str | os.PathLike):
        raws = pieces_of(data)
    elif is_instance(data, "dask.dataframe", "DataFrame"):
        raws = data.to_delayed()
    else:
        raise TypeError(
            f"cannot partition {type(data).__name__}; pass a Dask dataframe, a Dask array or the "
            "path of Parquet files, or use ufim.mine for data in memory"
        )
    if items is not None:
        raise ValueError("items= labels the columns of an array; a table's have names already")
    head = as_table(_first_rows(raws, compute))
    if (lists := column_of_transactions(head)) is not None:
        return raws, _Lists(policy, lists.name)
    roles = column_roles(head, choice)
    if len(roles) == 3:
        return raws, _Long(policy, [column.name for column in roles if column is not None])
    return raws, _Wide(policy, {column.name for column in head.columns if column not in roles[1]})


def _open_array(
    array: Any, items: Iterable[Any] | None, choice: Choice, policy: Policy
) -> tuple[list[Any], Reader]:
    if choice._replace(layout=None) != Choice() or choice.layout == "long":
        raise ValueError("an array is always wide, and has no named columns; pass a dataframe")
    if array.ndim != 2 or not array.shape[1] >= 0:  # an unknown size is NaN
        raise ValueError(
            f"the array has shape {array.shape}; it must have a row for each transaction and a "
            "known number of columns, one for each item"
        )
    n_items = array.shape[1]
    labels = tuple(range(n_items)) if items is None else declared(items, n_items)
    return list(array.rechunk({1: -1}).to_delayed().ravel()), _Matrix(policy, labels)


def _first_rows(raws: list[Any], compute: Compute) -> Any:
    """The rows from which the layout is told: as many as on one machine, wherever they lie."""
    heads: list[Any] = []
    while len(heads) < len(raws) and sum(map(len, heads)) < HEAD:
        batch = raws[len(heads) : 2 * len(heads) + 1]
        heads += compute([dask.delayed(partial(_head, HEAD), "ufim_head")(raw) for raw in batch])
    heads = [head for head in heads if len(head)] or heads[:1]
    if isinstance(heads[0], pa.Table):
        return pa.concat_tables(head for head in heads if head.schema == heads[0].schema)
    import pandas as pd

    return pd.concat(heads)


def _head(n_rows: int, raw: Any) -> Any:
    return raw.head(n_rows)
