"""Transactions from a table whose columns have their roles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES
from ufim._data.arrays import from_blocks, from_matrix
from ufim._data.csr import group_by_row
from ufim._data.dense import checked_dense, exact_dtype, suits_dense
from ufim._data.encoding import Encoded, encode_together
from ufim._data.entries import BLOCK_CELLS, DenseEntries
from ufim._data.labels import declared, shown
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.roster import with_empty_rows
from ufim._data.tables.attributes import from_attributes
from ufim._data.tables.cells import MISSING_WORDS
from ufim._data.tables.columns import Columns, SparseColumn, Table, TableColumn
from ufim._data.tables.items import ItemCells, item_cells
from ufim._data.tables.metadata import as_metadata
from ufim._data.tables.names import ITEMS, Hint, folded
from ufim._data.tables.resolution import resolve
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, CsrArrays, Policy, checked, checked_and_sorted

_TOTALS = ("total", "totals", "grandtotal", "sum")
_SAMPLE_SIDE = 128  # rows and columns that tell whether a table is dense
_FEWEST_BLOCK_ROWS = 1024  # which outweigh the cost of visiting a column


def from_table(table: Table, asked: Layout, policy: Policy) -> Transactions:
    """Decide how to read a table, and read it."""
    check_size(table.n_rows)
    _refuse_totals(table)  # first, since the sums would raise doubts of their own
    return convert(table, resolve(table, asked), policy)


def convert(table: Table, layout: Layout, policy: Policy) -> Transactions:
    """Read a table as `layout` says, which leaves nothing open."""
    keys, items = columns_named(table, layout.transaction), columns_named(table, layout.item)
    scores = None if layout.probability is None else columns_named(table, [layout.probability])[0]
    model = columns_named(table, layout.model_columns)
    others = columns_named(table, layout.ignore) + (keys if len(keys) > 1 else [])
    kept = {*model, *(column for column in others if column.hint is not Hint.UNNAMED)}
    beside = [column for column in table.all_columns if column in kept]
    if layout.format == "long":
        _prepare(table, [*items, *keys], scores)
        key, cells = _key(table, keys), item_cells(table, layout, items, scores, policy)
        _refuse_header(table, keys[0], items[0], cells)
        metadata = _metadata_by_key(table, key, beside, model)
        transactions = _grouped(table, cells, key.codes, key.n_distinct, policy)
        return transactions._replace(make_ids=key.ids(), metadata=metadata, layout=layout)
    if layout.format == "wide":
        transactions = _from_wide(table, items, policy)
    elif layout.format == "conditions":
        transactions = from_attributes(table, layout, items, policy)
        layout = transactions.layout or layout
    else:
        cells = item_cells(table, layout, items, scores, policy)
        owners = np.arange(table.n_rows, dtype=np.int32)
        transactions = _grouped(table, cells, owners, table.n_rows, policy)
    make_ids = row_ids(keys) if keys else table.make_ids
    transactions = transactions._replace(
        make_ids=make_ids, metadata=as_metadata(beside), layout=layout
    )
    bare = table.bare_rows
    if bare is not None and len(bare) and policy.skip_missing and not keys:
        # Every cell of such a row is missing, which the caller has said means absent.
        return with_empty_rows(transactions, np.insert(np.arange(table.n_rows), bare, -1))
    return transactions


def columns_named(table: Table, names: Any) -> Columns:
    """Return the columns with exactly these names, in their order."""
    by_name: dict[Any, Columns] = {name: [] for name in names or ()}
    for column in table.all_columns if by_name else ():
        if column.name in by_name:
            by_name[column.name].append(column)
    for name, columns in by_name.items():
        if not columns:
            raise ValueError(f"it lacks the column {shown(name)}, which the first rows have")
    return [column for columns in by_name.values() for column in columns]


def row_ids(keys: Columns) -> Callable[[], NDArray[Any]]:
    """Return what makes an id for each row."""
    if len(keys) == 1:
        return keys[0].ids()
    key = encode_together([column.encoded for column in keys])
    return partial(_spread_ids, key.ids(), key.codes)


def _spread_ids(make_distinct: Any, codes: NDArray[np.int32]) -> NDArray[Any]:
    return make_distinct()[codes]


def _refuse_totals(table: Table) -> None:
    if table.n_rows < 2 or not table.columns or table.columns[0].hint in ITEMS:
        return
    last = table.columns[0].cell(table.n_rows - 1)
    if isinstance(last, str) and folded(last) in _TOTALS:
        raise ValueError(
            f"{table.place(table.n_rows - 1)}: {shown(last)} is a row of totals, "
            "not a transaction; remove it"
        )


def _prepare(table: Table, labelled: Columns, scores: TableColumn | None) -> None:
    """Make a long table's passes side by side. Each column keeps what its pass finds."""
    passes = [(column, "encoded") for column in labelled if not column.is_nested]
    passes += [] if scores is None else [(scores, "numbers")]
    table.in_threads(lambda job: getattr(*job), passes)


def _key(table: Table, columns: Columns) -> Encoded:
    """Number a long table's transactions."""
    for column in columns:
        if (code := _code_of_missing_id(column)) >= 0:
            raise BadEntry(
                f"{table.place(int((column.encoded.codes == code).argmax()))}: the transaction "
                f"column {shown(column.name)} is empty or NA; fill it in, or remove the row"
            )
    return encode_together([column.encoded for column in columns])


def _code_of_missing_id(column: TableColumn) -> int:
    """Among integer ids, NA is a missing one; elsewhere it is a name like any other."""
    ids = column.encoded
    if ids.missing_code >= 0 or column.has_number_type or ids.are_digits or ids.n_distinct < 2:
        return ids.missing_code
    ends = (str(column.cell(row)).strip() for row in (0, len(column) - 1))
    if not all(text.isdecimal() or text in MISSING_WORDS for text in ends):
        return -1  # which spares making a Python string of each id
    texts = list(map(str, ids.labels()))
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


def _metadata_by_key(table: Table, key: Encoded, columns: Columns, model: Columns) -> Any:
    """Keep the columns that have one value for each transaction, as the model's must."""
    steady = []
    for column in columns:
        if (row := column.first_change(key)) < 0:
            steady.append(column)
        elif column in model:
            raise BadEntry(
                f"{table.place(row)}: {shown(column.name)} is {shown(column.cell(row))}, but "
                "differs in an earlier row of that transaction; each has one such value"
            )
    return as_metadata(steady, key.first_rows) if steady else None


def _grouped(
    table: Table, cells: ItemCells, owner_of_row: NDArray[np.int32], n_owners: int, policy: Policy
) -> Transactions:
    """Give each entry to the transaction that owns its row."""
    check_size(n_items=len(cells.labels))
    owners = owner_of_row if cells.rows is None else owner_of_row[cells.rows]

    def place(owner: int, position: int) -> str:
        at = int(np.flatnonzero(owners == owner)[position])
        return table.place(at if cells.rows is None else int(cells.rows[at]))

    return checked_and_sorted(_as_csr(owners, cells, n_owners), cells.labels, policy, place)


def _as_csr(owners: NDArray[np.int32], cells: ItemCells, n_owners: int) -> CsrArrays:
    """Entries that come in the order of their transactions stay where they are."""
    if len(owners) and (owners[1:] >= owners[:-1]).all():
        stops = np.append(np.flatnonzero(owners[1:] != owners[:-1]) + 1, len(owners))
        indptr = np.zeros(n_owners + 1, np.int64)
        indptr[owners[stops - 1] + 1] = stops
        return np.maximum.accumulate(indptr), cells.codes, cells.values  # some may have no items
    return group_by_row(owners, cells.codes, cells.values, n_owners)


def _from_wide(table: Table, items: Columns, policy: Policy) -> Transactions:
    labels, n_rows = declared(column.name for column in items), table.n_rows
    for column in items:
        if not column.has_number_type and column.numbers.has_words:
            raise BadEntry(table.explain_word(column))
    by_name = dict(zip(labels, items, strict=True))
    for name, rows in table.lacking:
        if name in by_name:  # an item that one file does not mention is absent there
            by_name[name].numbers.values[rows] = 0

    def place(row: int, _: int) -> str:
        return table.place(row)

    if not items or any(isinstance(column, SparseColumn) for column in items):
        return checked(_gathered(items, n_rows), labels, policy, place)
    dtypes = {column.pieces[0].dtype for column in items}
    if dtypes == {np.dtype(bool)}:
        return from_matrix(np.array([column.numbers.values for column in items]).T, labels, policy)
    sampled = items[:: len(items) // _SAMPLE_SIDE + 1]
    if not suits_dense(np.concatenate([column.pieces[0][:_SAMPLE_SIDE] for column in sampled])):
        return from_blocks(_blocks(items, n_rows), n_rows, labels, policy, place)
    entries = DenseEntries(n_rows, len(items), np.result_type(*map(exact_dtype, dtypes)))

    def copy(at: int) -> bool:
        np.concatenate(items[at].pieces, out=entries.columns[at, :n_rows])
        return items[at].needs_no_check

    is_valid = all(table.in_threads(copy, range(len(items))))
    return checked_dense(entries, labels, policy, place, is_valid)


def _blocks(items: Columns, n_rows: int) -> Iterator[NDArray[np.float64]]:
    """Yield the rows, many at a time, each time in the same memory."""
    # An odd height keeps the columns of a block from competing for the same cache lines.
    height = max(2 * BLOCK_CELLS // len(items), _FEWEST_BLOCK_ROWS) | 9
    block = np.empty((len(items), min(height, n_rows)))
    for parts in zip(*(column.blocks(height) for column in items), strict=True):
        for target, part in zip(block, parts, strict=True):
            target[: len(part)] = part
        yield block[:, : len(parts[0])].T


def _gathered(items: Columns, n_rows: int) -> CsrArrays:
    found = [column.entries() for column in items]
    counts = [len(rows) for rows, _ in found]
    rows = np.concatenate([NO_CODES, *(rows for rows, _ in found)], dtype=np.int32)
    values = np.concatenate([NO_CODES, *(values for _, values in found)], dtype=np.float64)
    return group_by_row(rows, np.arange(len(items), dtype=np.int32).repeat(counts), values, n_rows)
