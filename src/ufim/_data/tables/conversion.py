"""The one path from a table to transactions.

`rules` gives the columns their roles, and `convert` then reads them. If the roles are in doubt,
`from_table` asks, with the readings that work and a profile of the columns.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from ufim._data.asking import asking
from ufim._data.encoding import Encoded
from ufim._data.labels import shown
from ufim._data.layout import Layout, UnclearLayout
from ufim._data.limits import check_size
from ufim._data.roster import with_empty_rows
from ufim._data.tables.attribute_items import from_attributes
from ufim._data.tables.columns import Columns, Table, TableColumn, first_true, row_ids, together
from ufim._data.tables.items import from_items
from ufim._data.tables.metadata import as_metadata
from ufim._data.tables.names import ITEMS, Hint, folded
from ufim._data.tables.roles import without
from ufim._data.tables.rules import resolve
from ufim._data.tables.vectors import as_vector, from_transposed, from_vectors
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Policy

_TOTALS = ("total", "totals", "grandtotal", "sum")
_MOST_PROFILED = 12  # columns


def from_table(table: Table, asked: Layout) -> Transactions:
    """Decide how to read a table, and read it."""
    with asking_about(table, asked):
        return interpreted(table, asked)


def interpreted(table: Table, asked: Layout) -> Transactions:
    """Do the same, but raise a doubt with readings that nobody has tried."""
    check_size(table.n_rows)
    _refuse_totals(table)  # first, since the sums would raise doubts of their own
    return convert(table, layout_of(table, asked), Policy(asked.missing, asked.duplicates))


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
    if column.has_words:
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
    scores, ignored = (
        columns_named(table, layout.score_columns),
        columns_named(table, layout.ignore),
    )
    if layout.transpose:
        columns = without(table.columns, [*items, *ignored])
        columns = [c for c in columns if not (c.hint is Hint.UNNAMED and c.is_empty)]
        return from_transposed(table, layout, items, columns, policy)._replace(layout=layout)
    model = columns_named(table, layout.model_columns)
    others = {c for c in ignored + (keys if len(keys) > 1 else []) if c.hint is not Hint.UNNAMED}
    beside = [column for column in table.all_columns if column in others or column in model]
    if layout.format == "long":
        # The passes over the columns run side by side, and each column keeps what is found.
        passes = [(c, "encoded") for c in (*items, *keys) if not c.is_nested]
        table.in_threads(lambda job: getattr(*job), passes + [(c, "numbers") for c in scores])
        key = _key(table, keys, items[0])
        metadata = _metadata_by_key(table, key, beside, model)
        found = from_items(table, layout, items, scores, key.codes, policy)
        return found._replace(make_ids=key.ids(), metadata=metadata, layout=layout)
    if layout.format == "wide":
        vectors = [as_vector(table, layout, column) for column in items]
        found = from_vectors(table, (column.name for column in items), vectors, policy)
    elif layout.format == "baskets":
        owners = np.arange(table.n_rows, dtype=np.int32)
        found = from_items(table, layout, items, scores, owners, policy)
    else:
        found = from_attributes(table, layout, items, policy)
    make_ids, layout = row_ids(keys) if keys else table.make_ids, found.layout or layout
    found = found._replace(make_ids=make_ids, metadata=as_metadata(beside), layout=layout)
    if table.bare_rows and policy.skip_missing and not keys:
        # Every cell of such a row is missing, which the caller has said means absent.
        return with_empty_rows(found, np.insert(np.arange(table.n_rows), table.bare_rows, -1))
    return found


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


def _key(table: Table, keys: Columns, item: TableColumn) -> Encoded:
    """Number a long table's transactions, and refuse the rows that belong to none."""
    for key in keys:
        # Among numbers, NA is a missing id; elsewhere it is a name like any other.
        are_written = not (key.has_number_type or key.has_words)
        if (row := first_true(np.isnan(key.numbers[0]) if are_written else key.are_missing())) >= 0:
            raise BadEntry(
                f"{table.place(row)}: the transaction column {shown(key.name)} is empty or NA; "
                "fill it in, or remove the row"
            )
    labels = [] if item.is_nested or not isinstance(item.name, str) else item.encoded.labels()
    for name in {item.name, keys[0].name}.intersection(labels):  # as joined files leave it behind
        row = item.encoded.first_rows[labels.index(name)]
        if {str(keys[0].cell(row)).strip(), name} == {item.name, keys[0].name}:
            raise BadEntry(f"{table.place(row)} repeats the header; remove it")
    return together(*keys)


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
