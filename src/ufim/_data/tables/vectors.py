"""Make transactions from a vector of probabilities for each item, as a wide table has them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._data import validation
from ufim._data.arrays import from_matrix
from ufim._data.csr import group_by_row
from ufim._data.entries import DenseEntries, SparseEntries, compressed, exact_dtype, suits_dense
from ufim._data.labels import as_ids, declared, shown
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.frames import PartialColumn
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, are_probabilities, as_probabilities

# Certain items that fill more of a table are read row by row. With 100,000 rows, that took 3 times
# as long as column by column at a share of 0.01, 0.6 times at 0.1, and 0.3 times at 0.5.
_LEAST_FILLED = 0.1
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

    def copy(at: int) -> bool:
        dense.columns[at, :n_rows] = vectors[at].values
        return are_probabilities(vectors[at].values)

    sample = [values[:_SAMPLE_SIDE] for values, _ in vectors[:: len(items) // _SAMPLE_SIDE + 1]]
    if vectors and all(rows is None for _, rows in vectors) and suits_dense(np.hstack(sample)):
        dtypes = map(exact_dtype, {values.dtype for values, _ in vectors})
        dense = DenseEntries(n_rows, len(items), np.result_type(*dtypes))
        is_valid = all(table.in_threads(copy, range(len(items))))
        return validation.checked_dense(dense, items, layout, place, is_valid)
    are_certain = all(v.dtype.kind != "f" and are_probabilities(v) for v, _ in vectors)
    n_true = int(sum(np.count_nonzero(values) for values, _ in vectors if are_certain))
    check_size(n_entries=n_true)
    if n_true > _LEAST_FILLED * n_rows * len(items):
        return Transactions(compressed(_stacked(vectors, n_rows, bool).T), items)
    stored = table.in_threads(_without_zeros, vectors or [ItemVector(np.empty(0))])
    rows, stated = zip(*stored, strict=True)
    check_size(n_entries=(n_entries := sum(map(len, rows))))
    codes = np.arange(len(rows), dtype=np.int32).repeat(list(map(len, rows)))
    values = np.broadcast_to(1.0, n_entries) if are_certain else np.concatenate(stated, dtype=float)
    csr = group_by_row(np.concatenate(rows, dtype=np.int32), codes, values, n_rows)
    if are_certain:
        return Transactions(SparseEntries(*csr), items)
    return validation.checked(csr, items, layout, place, items)


def _without_zeros(vector: ItemVector) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the rows in which an item is possible, and its probabilities there."""
    kept = np.flatnonzero(vector.values.astype(bool, copy=False))
    return kept.astype(np.int32) if vector.rows is None else vector.rows[kept], vector.values[kept]


def _stacked(vectors: list[ItemVector], length: int, dtype: type) -> NDArray[Any]:
    """Write the vectors out, as the rows of a matrix."""
    matrix: NDArray[Any] = np.zeros((len(vectors), length), dtype)
    for line, (values, rows) in zip(matrix, vectors, strict=True):
        line[... if rows is None else rows] = values
    return matrix


def from_transposed(table: Table, layout: Layout, names: Columns, columns: Columns) -> Transactions:
    """Read a table that has a row for each item, and a column for each transaction."""
    make_labels = names[0].ids() if names else table.make_ids
    labels = declared(range(table.n_rows) if make_labels is None else make_labels().tolist())
    if None in labels:
        raise BadEntry(f"{table.place(labels.index(None))}: the item has no name; give it one")
    matrix = _stacked([as_vector(table, layout, c) for c in columns], table.n_rows, float)
    ids = [column.name for column in columns]
    found = from_matrix(matrix, labels, layout, lambda row, _: f"column {shown(ids[row])}")
    return found._replace(make_ids=partial(np.asarray, as_ids(ids)))
