"""Make transactions from a vector of probabilities for each item, as a wide table has them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES
from ufim._data.arrays import from_matrix
from ufim._data.csr import group_by_row
from ufim._data.entries import DenseEntries, SparseEntries, exact_dtype, suits_dense
from ufim._data.labels import as_ids, declared, shown
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.records import PartialColumn
from ufim._data.transactions import Transactions
from ufim._data.validation import (
    BadEntry,
    are_probabilities,
    as_probabilities,
    checked,
    checked_dense,
)

_SAMPLE_SIDE = 128  # rows and columns that tell whether a table is dense


class ItemVector(NamedTuple):
    """An item's probabilities, which are yet to be checked."""

    values: NDArray[Any]
    rows: NDArray[Any] | None = None  # which they belong to, unless there is one for every row


def as_vector(table: Table, layout: Layout, column: TableColumn) -> ItemVector:
    """Return the probabilities that a column's cells stand for."""
    if isinstance(column, PartialColumn):
        return ItemVector(as_vector(table, layout, column.stated).values, column.rows)
    if layout.values == "presence" and column.holds_marks:
        return ItemVector(~column.are_missing())
    if column.has_words:
        raise BadEntry(table.explain_word(column))
    return ItemVector(as_probabilities(column.numbers.values, layout.values))


def from_vectors(
    table: Table, labels: Iterable[Any], vectors: list[ItemVector], layout: Layout
) -> Transactions:
    """Check the vectors, and hold them as dense columns or as CSR arrays, as a sample suggests."""
    items, n_rows = declared(labels), table.n_rows

    def place(row: int, _: int) -> str:
        return table.place(row)

    sample = [values[:_SAMPLE_SIDE] for values, _ in vectors[:: len(items) // _SAMPLE_SIDE + 1]]
    if vectors and all(rows is None for _, rows in vectors) and suits_dense(np.hstack(sample)):
        dtypes = map(exact_dtype, {values.dtype for values, _ in vectors})
        entries = DenseEntries(n_rows, len(items), np.result_type(*dtypes))

        def copy(at: int) -> bool:
            values = vectors[at].values
            entries.columns[at, :n_rows] = values
            return are_probabilities(values)

        is_valid = all(table.in_threads(copy, range(len(items))))
        return checked_dense(entries, items, layout, place, is_valid)
    stored = table.in_threads(_without_zeros, vectors)
    lengths = [len(values) for values, _ in stored]
    check_size(n_entries=sum(lengths))
    rows = np.concatenate([NO_CODES, *(rows for _, rows in stored)], dtype=np.int32)
    codes = np.arange(len(items), dtype=np.int32).repeat(lengths)
    if all(values.dtype == bool for values, _ in stored):
        csr = group_by_row(rows, codes, np.broadcast_to(1.0, len(rows)), n_rows)
        return Transactions(SparseEntries(*csr), items)
    values = np.concatenate([values for values, _ in stored], dtype=np.float64)
    return checked(group_by_row(rows, codes, values, n_rows), items, layout, place, items)


def _without_zeros(vector: ItemVector) -> tuple[NDArray[Any], NDArray[Any]]:
    values, rows = vector
    if rows is not None and values.all():
        return values, rows
    kept = np.flatnonzero(values.astype(bool, copy=False))
    are_certain = values.dtype.kind in "biu" and are_probabilities(values)
    nonzero = np.ones(len(kept), bool) if are_certain else values[kept]
    return nonzero, kept.astype(np.int32) if rows is None else rows[kept]


def from_transposed(table: Table, layout: Layout, names: Columns, columns: Columns) -> Transactions:
    """Read a table that has a row for each item, and a column for each transaction."""
    make_labels = names[0].ids() if names else table.make_ids
    labels = [*range(table.n_rows)] if make_labels is None else make_labels().tolist()
    if None in labels:
        raise BadEntry(f"{table.place(labels.index(None))}: the item has no name; give it one")
    matrix = np.zeros((len(columns), table.n_rows))
    for transaction, column in zip(matrix, columns, strict=True):
        values, rows = as_vector(table, layout, column)
        transaction[... if rows is None else rows] = values
    ids = [column.name for column in columns]
    found = from_matrix(
        matrix, declared(labels), layout, lambda row, _: f"column {shown(ids[row])}"
    )
    return found._replace(make_ids=partial(np.asarray, as_ids(ids)))
