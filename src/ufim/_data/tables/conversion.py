"""Transactions from a table whose columns have their roles."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.arrays import from_blocks, from_flags
from ufim._data.csr import group_by_row
from ufim._data.dense import checked_dense, exact_dtype, suits_dense
from ufim._data.encoding import Encoded, encode_together
from ufim._data.entries import BLOCK_CELLS, DenseEntries
from ufim._data.labels import declared, shown
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.roster import with_empty_rows
from ufim._data.tables.cells import MISSING_WORDS, NotANumber
from ufim._data.tables.columns import SparseColumn, Table, TableColumn
from ufim._data.tables.items import ItemCells, item_cells
from ufim._data.tables.metadata import RowGroups, as_metadata
from ufim._data.tables.names import ITEMS, Hint, folded
from ufim._data.tables.resolution import resolve
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, CsrArrays, Fault, Policy, checked, checked_and_sorted

_TOTALS = ("total", "totals", "grandtotal", "sum")
_SAMPLE_SIDE = 128  # rows and columns that tell whether a table is dense


def from_table(table: Table, asked: Layout, policy: Policy) -> Transactions:
    """Decide how to read a table, and read it."""
    check_size(table.n_rows)
    for column in table.columns[:1]:  # first, since the sums would raise doubts of their own
        if column.hint not in ITEMS:
            _refuse_totals(table, column)
    return convert(table, resolve(table, asked), policy)


def convert(table: Table, layout: Layout, policy: Policy) -> Transactions:
    """Read a table as `layout` says, which leaves nothing open."""
    keys, items = columns_named(table, layout.transaction), columns_named(table, layout.item)
    model = columns_named(table, [n for n in (layout.existence, layout.counts) if n is not None])
    others = columns_named(table, layout.ignore) + (keys if len(keys) > 1 else [])
    others = [column for column in others if column.hint is not Hint.UNNAMED]
    if layout.format == "long":
        return _from_long(table, layout, keys, others, model, policy)._replace(layout=layout)
    if layout.format == "wide":
        transactions = _from_wide(table, items, policy)
    else:
        cells = item_cells(table, layout, items, _scores(table, layout), policy)
        transactions = _grouped(table, cells, cells.rows, table.n_rows, policy)
    transactions = transactions._replace(
        make_ids=row_ids(keys) if keys else table.make_ids,
        metadata=as_metadata(_in_order(table, others + model)),
        layout=layout,
    )
    bare = table.bare_rows
    if bare is not None and len(bare) and policy.skip_missing and not keys:
        # Every cell of such a row is missing, which the caller has said means absent.
        return with_empty_rows(transactions, np.insert(np.arange(table.n_rows), bare, -1))
    return transactions


def columns_named(table: Table, names: Any) -> list[TableColumn]:
    """Return the columns with exactly these names, in their order."""
    by_name: dict[Any, list[TableColumn]] = {name: [] for name in names or ()}
    for column in table.all_columns if by_name else ():
        if column.name in by_name:
            by_name[column.name].append(column)
    for name, columns in by_name.items():
        if not columns:
            raise ValueError(f"it lacks the column {shown(name)}, which the first rows have")
    return [column for columns in by_name.values() for column in columns]


def _in_order(table: Table, columns: list[TableColumn]) -> list[TableColumn]:
    wanted = set(columns)
    return [column for column in table.all_columns if column in wanted]


def _scores(table: Table, layout: Layout) -> TableColumn | None:
    return None if layout.probability is None else columns_named(table, [layout.probability])[0]


def row_ids(keys: list[TableColumn]) -> Any:
    """Return what makes an id for each row."""
    if len(keys) == 1:
        return keys[0].ids()
    key = encode_together([column.encoded for column in keys])
    return partial(_spread_ids, key.ids(), key.codes)


def _spread_ids(make_distinct: Any, codes: NDArray[np.int32]) -> NDArray[Any]:
    return make_distinct()[codes]


def _refuse_totals(table: Table, ids: TableColumn) -> None:
    last = ids.cell(table.n_rows - 1) if table.n_rows > 1 else None
    if isinstance(last, str) and folded(last) in _TOTALS:
        raise ValueError(
            f"{table.place(table.n_rows - 1)}: {shown(last)} is a row of totals, "
            "not a transaction; remove it"
        )


def _from_long(
    table: Table,
    layout: Layout,
    keys: list[TableColumn],
    others: list[TableColumn],
    model: list[TableColumn],
    policy: Policy,
) -> Transactions:
    items = columns_named(table, layout.item)
    scores = _scores(table, layout)
    passes = [(column, "encoded") for column in items + keys if not column.is_nested]
    passes += [] if scores is None else [(scores, "numbers")]
    table.in_threads([partial(getattr, *each) for each in passes])
    key, cells = _key(table, keys), item_cells(table, layout, items, scores, policy)
    _refuse_header(table, keys[0], items[0], cells)
    metadata = None
    if others or model:
        groups = RowGroups(key)
        for column in model:
            if (row := groups.first_change(column)) >= 0:
                raise BadEntry(
                    f"{table.place(row)}: {shown(column.name)} is {shown(column.cell(row))}, but "
                    "differs in an earlier row of that transaction; each has one such value"
                )
        steady = [column for column in others if groups.first_change(column) < 0]
        metadata = as_metadata(_in_order(table, steady + model), groups.first_rows)
    owners = key.codes if cells.rows is None else key.codes[cells.rows]
    transactions = _grouped(table, cells, owners, key.n_distinct, policy)
    return transactions._replace(make_ids=key.ids(), metadata=metadata)


def _key(table: Table, columns: list[TableColumn]) -> Encoded:
    for column in columns:
        code = column.encoded.missing_code
        code = code if code >= 0 else _word_among_integers(column)
        if code >= 0:
            raise BadEntry(
                f"{table.place(int((column.encoded.codes == code).argmax()))}: the transaction "
                f"column {shown(column.name)} is empty or NA; fill it in, or remove the row"
            )
    return encode_together([column.encoded for column in columns])


def _word_among_integers(column: TableColumn) -> int:
    """Among integer ids, NA is a missing one; elsewhere it is a name like any other."""
    encoded = column.encoded
    if column.has_number_type or encoded.are_digits or encoded.n_distinct < 2:
        return -1
    opening = (str(column.cell(row)).strip() for row in (0, len(column) - 1))
    if not all(text.isdecimal() or text in MISSING_WORDS for text in opening):
        return -1
    texts = list(map(str, encoded.labels()))
    words = [code for code, text in enumerate(texts) if not text.isdecimal()]
    return words[0] if len(words) == 1 and texts[words[0]] in MISSING_WORDS else -1


def _refuse_header(table: Table, key: TableColumn, item: TableColumn, cells: ItemCells) -> None:
    """Files that were joined leave their headers behind."""
    names = {key.name, item.name}
    if cells.rows is not None or not all(isinstance(name, str) for name in names):
        return
    for name in names.intersection(cells.labels):
        row = int((cells.codes == cells.labels.index(name)).argmax())
        if {str(key.cell(row)).strip(), name} == names:
            raise BadEntry(f"{table.place(row)} repeats the header; remove it")


def _grouped(
    table: Table, cells: ItemCells, owners: NDArray[np.int32] | None, n_owners: int, policy: Policy
) -> Transactions:
    owners = np.arange(n_owners, dtype=np.int32) if owners is None else owners
    check_size(n_items=len(cells.labels))

    def place(fault: Fault) -> str:
        at = int(np.flatnonzero(owners == fault.row)[fault.position])
        return table.place(at if cells.rows is None else int(cells.rows[at]))

    return checked_and_sorted(_as_csr(owners, cells, n_owners), cells.labels, policy, place)


def _as_csr(owners: NDArray[np.int32], cells: ItemCells, n_owners: int) -> CsrArrays:
    if (owners[1:] < owners[:-1]).any():
        return group_by_row(owners, cells.codes, cells.values, n_owners)
    is_start = np.ones(len(owners) + 1, bool)
    np.not_equal(owners[1:], owners[:-1], out=is_start[1:-1])
    indptr = np.flatnonzero(is_start)
    if len(indptr) != n_owners + 1 or not len(owners):  # some have no items
        indptr = owners.searchsorted(np.arange(n_owners + 1, dtype=np.int32))
    return indptr.astype(np.int64, copy=False), cells.codes, cells.values


def _from_wide(table: Table, items: list[TableColumn], policy: Policy) -> Transactions:
    labels, n_rows = declared(column.name for column in items), table.n_rows
    for column in items:
        if not column.has_number_type and (row := column.numbers.first_word) >= 0:
            raise BadEntry(NotANumber(column.cell(row)).explain(table.place(row), column.name))
    by_name = {column.name: column for column in items}
    for name, rows in table.lacking:
        if name in by_name:  # an item that one file does not mention is absent there
            by_name[name].numbers.values[rows] = 0

    def place(fault: Fault) -> str:
        return table.place(fault.row)

    if any(isinstance(column, SparseColumn) for column in items):
        positions, values = zip(*map(_entries, items), strict=True)
        codes = np.repeat(np.arange(len(items), dtype=np.int32), list(map(len, values)))
        owners = np.concatenate(positions, dtype=np.int32)
        csr = group_by_row(owners, codes, np.concatenate(values, dtype=float), n_rows)
        return checked(csr, labels, policy, place)
    dtypes = {column.dtype for column in items}
    if n_rows and dtypes == {np.dtype(bool)}:
        return from_flags(np.stack([column.numbers.values for column in items]).T, labels)
    sample = next(
        _blocks(items[:: len(items) // _SAMPLE_SIDE + 1], min(n_rows, _SAMPLE_SIDE)), None
    )
    if sample is None or not suits_dense(sample):
        return from_blocks(_blocks(items, n_rows), n_rows, labels, policy, place)
    entries = DenseEntries(n_rows, len(items), np.result_type(*map(exact_dtype, dtypes)))
    targets = entries.columns[:, :n_rows]
    table.in_threads([partial(c.copy_numbers, 0, t) for c, t in zip(items, targets, strict=True)])
    return checked_dense(entries, labels, policy, place)


def _entries(column: TableColumn) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    if isinstance(column, SparseColumn):
        return column.entries()
    values = column.numbers.values
    return np.flatnonzero(values), values[values != 0]


def _blocks(items: list[TableColumn], n_rows: int) -> Iterator[NDArray[np.float64]]:
    # An odd height keeps the columns of a block from competing for the same cache lines.
    height = max(2 * BLOCK_CELLS // max(len(items), 1), 1024) | 9
    block = np.empty((len(items), min(height, n_rows)))
    for start in range(0, n_rows, height):
        stop = min(start + height, n_rows)
        for target, column in zip(block, items, strict=True):
            column.copy_numbers(start, target[: stop - start])
        yield block[:, : stop - start].T
