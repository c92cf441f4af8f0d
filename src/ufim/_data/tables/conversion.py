"""The one path from a table to transactions.

`rules` gives the columns their roles, and `convert` then reads them. If the roles are in doubt,
`from_table` asks, with the readings that work and a profile of the columns.
"""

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
from ufim._data.tables.arrow import as_metadata
from ufim._data.tables.attributes import from_attributes
from ufim._data.tables.columns import Columns, Table, TableColumn, row_ids, together
from ufim._data.tables.items import from_items
from ufim._data.tables.names import ITEMS, Hint, folded
from ufim._data.tables.roles import without
from ufim._data.tables.rules import resolve
from ufim._data.tables.vectors import as_vector, from_transposed, from_vectors
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry

_TOTALS = ("total", "totals", "grandtotal", "sum")
_MOST_PROFILED = 12  # columns


def from_table(table: Table, asked: Layout) -> Transactions:
    """Decide how to read a table, and read it."""
    with asking_about(table, asked):
        return interpreted(table, asked)


def interpreted(table: Table, asked: Layout) -> Transactions:
    """Do the same, but raise a doubt with readings that nobody has tried."""
    check_size(table.n_rows)
    for first in table.columns[: table.n_rows > 1]:  # now, since sums would raise other doubts
        last, place = first.cell(table.n_rows - 1), table.place(table.n_rows - 1)
        if first.hint not in ITEMS and folded(last) in _TOTALS:
            raise ValueError(f"{place}: {shown(last)} is a row of totals; remove it")
    return convert(table, layout_of(table, asked))


def layout_of(table: Table, asked: Layout) -> Layout:
    """Return the roles of the columns."""
    try:
        return resolve(table, asked)
    except UnclearLayout:
        if table.n_rows:
            raise
    return Layout("wide", transaction=(), item=())  # as good as any other


def asking_about(table: Table, asked: Layout) -> AbstractContextManager[None]:
    """Return the context in which a doubt about this table gets its readings tried."""
    return asking(asked, partial(interpreted, table), profile=partial(_profile, table))


def _profile(table: Table) -> list[str]:
    """Describe the first columns, and the options that give them roles."""
    columns, others = table.all_columns[:_MOST_PROFILED], table.all_columns[_MOST_PROFILED:]
    width = max((len(shown(column.name)) for column in columns), default=0)
    lines = [f"The table has {table.n_rows:,} rows, and these columns:"]
    lines += [f"  {shown(column.name):<{width}}  {_described(column)}" for column in columns]
    lines += [f"  and {len(others):,} more"] if others else []
    return [*lines, "For another reading, give transaction=, item=, probability= or ignore=."]


def _described(column: TableColumn) -> str:
    if column.holds_lists or column.is_empty:
        return "empty" if column.is_empty else f"lists, such as {shown(column.cell(0))}"
    if column.holds_probabilities:
        kind = "probabilities" if column.has_fractions else "0 or 1"
    else:
        kind = "numbers" if column.has_fractions else "integers"
    gaps = column.are_missing()
    size = f"{column.n_values - gaps.any():,} distinct{', some empty' if gaps.any() else ''}"
    example = shown(column.cell(int(gaps.argmin())))
    return f"{'text' if column.has_words else kind}, {size}, such as {example}"


def convert(table: Table, layout: Layout) -> Transactions:
    """Read a table as `layout` says, which leaves nothing open. The table is left as it is."""
    keys, items = columns_named(table, layout.transaction), columns_named(table, layout.item)
    scores, model = (columns_named(table, x) for x in (layout.score_columns, layout.model_columns))
    ignored = columns_named(table, layout.ignore)
    if layout.transpose:
        columns = without(table.columns, [*items, *ignored])
        columns = [c for c in columns if not (c.hint is Hint.UNNAMED and c.is_empty)]
        return from_transposed(table, layout, items, columns)._replace(layout=layout)
    others = {c for c in ignored + (keys if len(keys) > 1 else []) if c.hint is not Hint.UNNAMED}
    beside = [column for column in table.all_columns if column in others or column in model]
    if layout.format == "long":
        # The passes over the columns run side by side, and each column keeps what is found.
        passes = [(c, "encoded") for c in (*items, *keys) if not c.is_nested]
        table.in_threads(lambda job: getattr(*job), passes + [(c, "numbers") for c in scores])
        key = _key(table, keys, items[0])
        steady = [column for column in beside if _is_steady(table, column, key, column in model)]
        found = from_items(table, layout, items, scores, key.codes)
        metadata = as_metadata(steady, key.first_rows if steady else None)
        return found._replace(make_ids=key.ids(), metadata=metadata, layout=layout)
    if layout.format == "wide":
        vectors = [as_vector(table, layout, column) for column in items]
        found = from_vectors(table, (column.name for column in items), vectors, layout)
    elif layout.format == "baskets":
        owners = np.arange(table.n_rows, dtype=np.int32)
        found = from_items(table, layout, items, scores, owners)
    else:
        found = from_attributes(table, layout, items)
    make_ids, layout = row_ids(keys) if keys else table.make_ids, found.layout or layout
    found = found._replace(make_ids=make_ids, metadata=as_metadata(beside), layout=layout)
    if table.bare_rows and layout.missing == "absent" and not keys:
        # Every cell of such a row is missing, which the caller has said means absent.
        return with_empty_rows(found, np.insert(np.arange(table.n_rows), table.bare_rows, -1))
    return found


def columns_named(table: Table, names: Any) -> Columns:
    """Return the columns with exactly these names, in their order."""
    position = {name: at for at, name in enumerate(dict.fromkeys(names or ()))}
    columns = [column for column in table.all_columns if column.name in position]
    for name in position.keys() - {column.name for column in columns}:
        raise ValueError(f"it lacks the column {shown(name)}, which the first rows have")
    return sorted(columns, key=lambda column: position[column.name])


def _key(table: Table, keys: Columns, item: TableColumn) -> Encoded:
    """Number a long table's transactions, and refuse the rows that belong to none."""
    for key in keys:
        # Among numbers, NA is a missing id; elsewhere it is a name like any other.
        are_written = not (key.has_number_type or key.has_words)
        if (gaps := np.isnan(key.numbers.values) if are_written else key.are_missing()).any():
            cause = f"the transaction column {shown(key.name)} is empty or NA; fill it in"
            raise BadEntry(f"{table.place(int(gaps.argmax()))}: {cause}, or remove the row")
    labels = [] if item.is_nested or not isinstance(item.name, str) else item.encoded.labels()
    for name in {item.name, keys[0].name}.intersection(labels):  # as joined files leave it behind
        row = item.encoded.first_rows[labels.index(name)]
        if {str(keys[0].cell(row)).strip(), name} == {item.name, keys[0].name}:
            raise BadEntry(f"{table.place(row)} repeats the header; remove it")
    return together(*keys)


def _is_steady(table: Table, column: TableColumn, key: Encoded, must_be: bool) -> bool:
    """Return whether a column has one value for each transaction."""
    if (row := column.first_change(key)) >= 0 and must_be:
        cell = f"{table.place(row)}: {shown(column.name)} is {shown(column.cell(row))}"
        raise BadEntry(f"{cell}, but differs in an earlier row of that transaction")
    return row < 0
