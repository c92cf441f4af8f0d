"""The one path from a table to transactions.

`rules` gives the columns their roles, and `convert` then reads them. If the roles are in doubt,
`from_table` asks, with the readings that work and a profile of the columns.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES
from ufim._data.arrays import from_blocks, from_matrix
from ufim._data.asking import asking
from ufim._data.csr import group_by_row
from ufim._data.dense import checked_dense, exact_dtype, suits_dense
from ufim._data.encoding import Encoded, encode_together
from ufim._data.entries import BLOCK_CELLS, DenseEntries
from ufim._data.labels import as_ids, declared, shown
from ufim._data.layout import Layout, UnclearLayout
from ufim._data.limits import check_size
from ufim._data.roster import with_empty_rows
from ufim._data.tables.attribute_items import from_attributes
from ufim._data.tables.cell_parser import MISSING_WORDS
from ufim._data.tables.columns import Columns, SparseColumn, Table, TableColumn, row_ids
from ufim._data.tables.items import ItemCells, item_cells
from ufim._data.tables.metadata import as_metadata
from ufim._data.tables.names import ITEMS, Hint, folded
from ufim._data.tables.roles import without
from ufim._data.tables.rules import resolve
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, CsrArrays, Policy, checked, checked_and_sorted
from ufim._data.values import as_probabilities, with_means

_TOTALS = ("total", "totals", "grandtotal", "sum")
_MOST_PROFILED = 12  # columns
_SAMPLE_SIDE = 128  # rows and columns that tell whether a table is dense
_FEWEST_BLOCK_ROWS = 1024  # which outweigh the cost of visiting a column


def from_table(table: Table, asked: Layout, policy: Policy) -> Transactions:
    """Decide how to read a table, and read it."""
    with asking_about(table, asked):
        return interpreted(table, asked, policy)


def interpreted(table: Table, asked: Layout, policy: Policy | None = None) -> Transactions:
    """Do the same, but raise a doubt with readings that nobody has tried."""
    check_size(table.n_rows)
    _refuse_totals(table)  # first, since the sums would raise doubts of their own
    policy = policy or Policy(asked.missing, asked.duplicates)
    return convert(table, layout_of(table, asked), policy)


def layout_of(table: Table, asked: Layout) -> Layout:
    """Return the roles of the columns."""
    try:
        return resolve(table, asked)
    except UnclearLayout:
        if table.n_rows:
            raise
    return table.syntax._replace(format="wide", transaction=(), item=())  # as good as any other


def asking_about(table: Table, asked: Layout) -> AbstractContextManager[None]:
    """Return the context in which a doubt about this table gets its readings tried."""
    return asking(asked, partial(interpreted, table), profile=partial(_profile, table))


def _profile(table: Table) -> list[str]:
    """Describe the first columns, and the options that give them roles."""
    columns = table.all_columns[:_MOST_PROFILED]
    width = max((len(shown(column.name)) for column in columns), default=0)
    lines = [f"The table has {table.n_rows:,} rows, and these columns:"]
    lines += [f"  {shown(column.name):<{width}}  {_described(column)}" for column in columns]
    if len(table.all_columns) > len(columns):
        lines.append(f"  and {len(table.all_columns) - len(columns):,} more")
    return [*lines, "For another reading, give transaction=, item=, probability= or ignore=."]


def _described(column: TableColumn) -> str:
    if column.holds_lists:
        return f"lists, such as {shown(column.cell(0))}"
    cells = column.encoded
    n_distinct = cells.n_distinct - (cells.missing_code >= 0)
    if not n_distinct:
        return "empty"
    if column.numbers.has_words:
        kind = "text"
    elif column.holds_probabilities:
        kind = "probabilities" if column.has_fractions else "0 or 1"
    else:
        kind = "numbers" if column.has_fractions else "integers"
    example = column.cell(int((cells.codes != cells.missing_code).argmax()))
    gaps = ", some empty" if cells.missing_code >= 0 else ""
    return f"{kind}, {n_distinct:,} distinct{gaps}, such as {shown(example)}"


def convert(table: Table, layout: Layout, policy: Policy) -> Transactions:
    """Read a table as `layout` says, which leaves nothing open. The table is left as it is."""
    keys, items = columns_named(table, layout.transaction), columns_named(table, layout.item)
    if layout.transpose:
        return _from_transposed(table, layout, items, policy)._replace(layout=layout)
    scores = columns_named(table, layout.score_columns)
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
        transactions = _from_wide(table, layout, items, policy)
    elif layout.format == "baskets":
        cells = item_cells(table, layout, items, scores, policy)
        owners = np.arange(table.n_rows, dtype=np.int32)
        transactions = _grouped(table, cells, owners, table.n_rows, policy)
    else:
        transactions = from_attributes(table, layout, items, policy)
    transactions = transactions._replace(
        make_ids=row_ids(keys) if keys else table.make_ids,
        metadata=as_metadata(beside),
        layout=transactions.layout or layout,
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


def _refuse_totals(table: Table) -> None:
    if table.n_rows < 2 or not table.columns or table.columns[0].hint in ITEMS:
        return
    last = table.columns[0].cell(table.n_rows - 1)
    if isinstance(last, str) and folded(last) in _TOTALS:
        raise ValueError(
            f"{table.place(table.n_rows - 1)}: {shown(last)} is a row of totals, "
            "not a transaction; remove it"
        )


def _prepare(table: Table, labelled: Columns, scores: Columns) -> None:
    """Make a long table's passes side by side. Each column keeps what its pass finds."""
    passes = [(column, "encoded") for column in labelled if not column.is_nested]
    table.in_threads(lambda job: getattr(*job), passes + [(column, "pieces") for column in scores])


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


def _as_item(table: Table, layout: Layout, column: TableColumn, gaps: list[slice]) -> TableColumn:
    """Return a column of probabilities. In the `gaps`, a file lacks it, and its item is absent."""
    if layout.values == "presence" and column.holds_marks:
        return TableColumn(column.name, column.encoded.codes != column.encoded.missing_code)
    if not column.has_number_type and column.numbers.has_words:
        raise BadEntry(table.explain_word(column))
    fills = layout.missing == "unknown" and not layout.transpose
    stays_sparse = isinstance(column, SparseColumn) and not layout.transpose
    if stays_sparse or not (gaps or layout.values or fills):
        return column
    values = as_probabilities(column.numbers.values, layout.values)
    for rows in gaps:
        values = values.copy()
        values[rows] = 0
    return TableColumn(column.name, with_means(values) if fills else values)


def _from_transposed(table: Table, layout: Layout, names: Columns, policy: Policy) -> Transactions:
    """Read a table that has a row for each item, and a column for each transaction."""
    columns = without(table.columns, [*names, *columns_named(table, layout.ignore)])
    columns = [c for c in columns if not (c.hint is Hint.UNNAMED and c.is_empty)]
    make_labels = names[0].ids() if names else table.make_ids
    labels = [*range(table.n_rows)] if make_labels is None else make_labels().tolist()
    if None in labels:
        raise BadEntry(f"{table.place(labels.index(None))}: the item has no name; give it one")
    rows = [_as_item(table, layout, column, []) for column in columns]
    matrix = np.array([row.numbers.values for row in rows], np.float64)
    matrix = matrix.reshape(len(rows), table.n_rows)
    matrix = with_means(matrix) if policy.fills_missing else matrix

    def place(row: int, _: int) -> str:
        return f"column {shown(columns[row].name)}"

    found = from_blocks([matrix], len(rows), declared(labels), policy, place)
    return found._replace(make_ids=partial(np.asarray, as_ids([c.name for c in columns])))


def _from_wide(table: Table, layout: Layout, items: Columns, policy: Policy) -> Transactions:
    labels, n_rows = declared(column.name for column in items), table.n_rows
    gaps: dict[Any, list[slice]] = {}
    for name, rows in table.lacking:
        gaps.setdefault(name, []).append(rows)
    items = [_as_item(table, layout, column, gaps.get(column.name, [])) for column in items]

    def place(row: int, _: int) -> str:
        return table.place(row)

    if not items or any(isinstance(column, SparseColumn) for column in items):
        return checked(_gathered(items, n_rows, layout.values), labels, policy, place)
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


def _gathered(items: Columns, n_rows: int, meaning: str | None) -> CsrArrays:
    """Join the entries of columns, of which the sparse ones have yet to be given `values`."""
    found = []
    for column in items:
        rows, numbers = column.entries()
        is_sparse = isinstance(column, SparseColumn)
        found.append((rows, as_probabilities(numbers, meaning) if is_sparse else numbers))
    counts = [len(rows) for rows, _ in found]
    rows = np.concatenate([NO_CODES, *(rows for rows, _ in found)], dtype=np.int32)
    values = np.concatenate([NO_CODES, *(values for _, values in found)], dtype=np.float64)
    return group_by_row(rows, np.arange(len(items), dtype=np.int32).repeat(counts), values, n_rows)
