"""All the transactions that there are, of which a source may show only those with items."""

from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.checks import check_whole
from ufim._base.ragged import NO_CODES
from ufim._data.entries import SparseEntries, concat
from ufim._data.labels import as_ids, ids_as_objects, shown, whole
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.transactions import Transactions


class Roster:
    """The option `transactions`: their number, their ids, or a table of their ids and metadata.

    `key` names the columns that the data's own ids came from.
    """

    def __init__(self, transactions: Any, key: tuple[Any, ...] = ()) -> None:
        self.ids: NDArray[Any] | None = None
        self.metadata: Any = None
        if isinstance(transactions, Number):
            self.size = check_whole("transactions", transactions, least=0)
            return
        if hasattr(type(transactions), "columns") or isinstance(transactions, Mapping):
            transactions, self.metadata = _ids_and_metadata(transactions, key)
        self.ids = as_ids(_labels(transactions))
        self.size = len(self.ids)
        self._positions: dict[Any, int] = {}
        for position, label in enumerate(self.ids.tolist()):
            if self._positions.setdefault(_as_text(label), position) != position:
                raise ValueError(f"transactions lists {shown(label)} twice; list each once")

    def n_missing(self, n_found: int) -> int:
        """Return how many transactions the source does not show."""
        if n_found > self.size:
            counts = f"{n_found:,} transactions, which is more than the {self.size:,}"
            raise ValueError(f"the data has {counts} that transactions gives; it must count all")
        return self.size - n_found

    def check(self, ids: NDArray[Any] | None) -> None:
        """Raise unless these are all among the transactions."""
        if self.ids is not None:
            self._find(ids)

    def complete(self, transactions: Transactions) -> Transactions:
        """Add the empty transactions: after the others, or all in the order of the ids."""
        n_found = transactions.entries.n_rows
        check_size(self.size, 0, transactions.entries.n_entries)
        layout = (transactions.layout or Layout())._replace(transactions=self.size)
        if self.ids is None:
            rows = np.pad(np.arange(n_found), (0, self.n_missing(n_found)), constant_values=-1)
            return with_empty_rows(transactions._replace(layout=layout), rows)
        positions = self._find(transactions.make_ids and transactions.make_ids())
        rows = np.full(self.size, -1)
        rows[positions] = np.arange(n_found)
        for lost in positions[rows[positions] != np.arange(n_found)]:
            label = shown(self.ids[lost])
            raise ValueError(f"several rows have the id {label}; give transactions as a number")
        completed = with_empty_rows(transactions._replace(make_ids=None, layout=layout), rows)
        metadata = _side_by_side(completed.metadata, self.metadata)
        return completed._replace(make_ids=partial(np.asarray, self.ids), metadata=metadata)

    def _find(self, ids: NDArray[Any] | None) -> NDArray[np.intp]:
        if ids is None:
            raise ValueError("the data has no ids to match with; give transactions as a number")
        labels = _labels(ids)
        positions = np.array([self._positions.get(_as_text(x), -1) for x in labels], np.intp)
        for row in np.flatnonzero(positions < 0):
            label = shown(labels[row])
            raise ValueError(f"the data has the transaction {label}; add it to transactions")
        return positions


def _side_by_side(metadata: Any, more: Any) -> Any:
    """Add columns to the metadata, in place of any that have the same names."""
    if metadata is None or more is None:
        return metadata if more is None else more
    columns = {name: table[name] for table in (metadata, more) for name in table.column_names}
    return metadata.from_pydict(columns)


def _ids_and_metadata(frame: Any, key: tuple[Any, ...]) -> tuple[NDArray[Any], Any]:
    """The ids are in the columns that are named as the key is, or else in the first ones."""
    from ufim._data.tables.arrow import as_metadata
    from ufim._data.tables.columns import Table, row_ids
    from ufim._data.tables.frames import as_table
    from ufim._data.tables.names import folded

    table = frame if isinstance(frame, Table) else as_table(frame)
    by_name = {folded(column.name): column for column in table.all_columns}
    ids = [by_name[name] for name in map(folded, key) if name in by_name]
    if len(ids) < max(len(key), 1):
        ids = [*table.row_labels, *table.columns][: max(len(key), 1)]
    others = [column for column in table.columns if column not in ids or len(ids) > 1]
    return row_ids(ids)(), as_metadata(others)


def _labels(ids: Any) -> list[Any]:
    """Take ids from a list, a vector or, for a key of several columns, a table."""
    if isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable):
        raise TypeError(f"transactions must be a number, ids or a table, not {shown(ids)}")
    if len(getattr(ids, "shape", ())) == 2:
        ids = [row[0] if len(row) == 1 else row for row in np.asarray(ids, object).tolist()]
    elif isinstance(ids, np.ndarray):
        ids = ids_as_objects(ids)
    elif hasattr(ids, "to_pylist"):
        ids = ids.to_pylist()
    return [tuple(map(whole, x)) if isinstance(x, list | tuple) else whole(x) for x in ids]


def _as_text(label: Any) -> Any:
    """Ids match by their text, since a file's 7 or 2024-03-01 may stand for any type."""
    if isinstance(label, tuple):
        return tuple(map(_as_text, label))
    return str(label).removesuffix(" 00:00:00")


def with_empty_rows(transactions: Transactions, rows: NDArray[np.intp]) -> Transactions:
    """The transactions at these positions, with an empty one for each -1."""
    positions = np.where(rows < 0, transactions.entries.n_rows, rows)
    empty = SparseEntries(np.zeros(2, np.int64), NO_CODES, np.empty(0))
    make_ids, metadata = transactions.make_ids, transactions.metadata
    if make_ids is not None:
        make_ids = partial(np.asarray, np.append(ids_as_objects(make_ids()), [None])[positions])
    if metadata is not None:
        metadata = _with_null_rows(metadata, rows, transactions.layout or Layout())
    entries = concat([transactions.entries, empty]).take(positions)
    return transactions._replace(entries=entries, make_ids=make_ids, metadata=metadata)


def _with_null_rows(metadata: Any, rows: NDArray[np.intp], layout: Layout) -> Any:
    """An added transaction has no metadata, but it is real, and stands for one."""
    import pyarrow as pa
    import pyarrow.compute as pc

    taken = metadata.take(pa.array(rows, mask=rows < 0))
    for name in map(str, layout.model_columns):
        filled = pc.if_else(rows < 0, pa.scalar(1).cast(taken[name].type), taken[name])
        taken = taken.set_column(taken.column_names.index(name), name, filled)
    return taken
