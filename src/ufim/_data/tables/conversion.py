"""Rows from a wide or a long table whose columns have their roles."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ufim._data.arrays import BLOCK_CELLS, from_blocks, from_flags
from ufim._data.csr import group_by_row
from ufim._data.labels import declared
from ufim._data.limits import check_size
from ufim._data.tables.cells import NotANumber
from ufim._data.tables.columns import Column, SparseColumn, Table
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Csr, Fault, Policy, checked, checked_and_sorted


def from_wide(
    table: Table, ids: Column | None, items: list[Column], policy: Policy
) -> Transactions:
    """Take a table with a row for each transaction and a column for each item."""
    labels = declared(column.name for column in items)
    check_size(table.n_rows)

    def place(fault: Fault) -> str:
        return table.place(fault.row)

    if any(isinstance(column, SparseColumn) for column in items):
        positions, values = zip(*(_entries(table, column) for column in items), strict=True)
        codes = np.repeat(np.arange(len(items), dtype=np.int32), list(map(len, values)))
        owners, data = (
            np.concatenate(positions, dtype=np.int32),
            np.concatenate(values, dtype=float),
        )
        rows = checked(group_by_row(owners, codes, data, table.n_rows), labels, policy, place)
    elif table.n_rows and items and all(map(_holds_flags, items)):
        rows = from_flags(np.stack([column.values for column in items]).T, labels)
    else:
        rows = from_blocks(_blocks(table, items), table.n_rows, labels, policy, place)
    return rows._replace(make_ids=table.make_ids if ids is None else ids.ids())


def from_long(
    table: Table, transaction: Column, item: Column, probability: Column | None, policy: Policy
) -> Transactions:
    """Take a table with a row for each item of each transaction, in any order."""
    check_size(table.n_rows)
    owners, n_transactions, make_ids, missing_code = transaction.encode(are_ids=True)
    if missing_code >= 0:
        raise BadEntry(
            f"{table.place(int((owners == missing_code).argmax()))}: the transaction column "
            f"{transaction.name!r} is empty or NA; fill it in, or remove the row"
        )
    codes, n_items, make_labels, _ = item.encode()
    check_size(n_items=n_items)
    labels = make_labels().tolist()
    values = np.ones(table.n_rows) if probability is None else np.empty(table.n_rows)
    try:
        if probability is not None:
            probability.copy_numbers(0, values)
    except NotANumber as error:
        raise BadEntry(error.explain(table.place(error.row), labels[codes[error.row]])) from None

    def place(fault: Fault) -> str:
        return table.place(int(np.flatnonzero(owners == fault.row)[fault.position]))

    csr = _grouped(owners, codes, values, n_transactions)
    return checked_and_sorted(csr, labels, policy, place)._replace(make_ids=make_ids)


def _holds_flags(column: Column) -> bool:
    return isinstance(column.values, np.ndarray) and column.values.dtype == bool


def _grouped(
    owners: NDArray[np.int32], codes: NDArray[np.int32], values: NDArray[np.float64], n_rows: int
) -> Csr:
    is_start = np.ones(len(owners) + 1, bool)
    np.not_equal(owners[1:], owners[:-1], out=is_start[1:-1])
    if np.count_nonzero(is_start) == n_rows + 1:  # each transaction's rows stand together
        return np.flatnonzero(is_start).astype(np.int64, copy=False), codes, values
    return group_by_row(owners, codes, values, n_rows)


def _copy_numbers(table: Table, column: Column, start: int, target: NDArray[np.float64]) -> None:
    try:
        column.copy_numbers(start, target)
    except NotANumber as error:
        raise BadEntry(error.explain(table.place(error.row), column.name)) from None


def _entries(table: Table, column: Column) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    if isinstance(column, SparseColumn):
        return column.entries()
    values = np.empty(table.n_rows)
    _copy_numbers(table, column, 0, values)
    return np.flatnonzero(values), values[values != 0]


def _blocks(table: Table, items: list[Column]) -> Iterator[NDArray[np.float64]]:
    # An odd height keeps the columns of a block from competing for the same cache lines.
    height = max(2 * BLOCK_CELLS // max(len(items), 1), 1024) | 9
    block = np.empty((len(items), min(height, table.n_rows)))
    for start in range(0, table.n_rows, height):
        stop = min(start + height, table.n_rows)
        for target, column in zip(block, items, strict=True):
            _copy_numbers(table, column, start, target[: stop - start])
        yield block[:, : stop - start].T
