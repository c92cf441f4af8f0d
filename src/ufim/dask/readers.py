"""From what the caller has to raw partitions, and from a raw partition to a Database."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import dask

from ufim._data.convert import as_transactions
from ufim._data.database import Database
from ufim._data.foreign import is_instance
from ufim._data.labels import declared, shown
from ufim._data.layout import ATTRIBUTE_FORMATS, Layout, errors_in, is_plain
from ufim._data.tables.attributes import SCORES, attributes_of, settings
from ufim._data.tables.checks import check_ignored
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.conversion import asking_about, columns_named, convert, layout_of
from ufim._data.tables.frames import as_table
from ufim._data.tables.joining import joined_tables
from ufim._data.tables.names import Hint
from ufim._data.tables.roles import Roles
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim.dask.parquet import Piece, pieces_of

NeededLabels = Collection[Any] | None  # of items and other columns; None for all
Compute = Callable[[list[Any]], list[Any]]

# The layout is proposed by this many rows, and then has to fit every partition.
_OPENING_ROWS = 1024


class Reader:
    """Converts every partition in the same way, and names it in what is wrong with it."""

    def __init__(self, layout: Layout, policy: Policy) -> None:
        self.layout, self.policy = layout, policy
        self.is_long = layout.format == "long"
        is_binned = any(cuts is not False for _, cuts in layout.bins)
        # Otherwise the items are in the order of their columns.
        self.sorts_items = layout.format not in ("wide", "conditions") and not is_binned

    def __call__(self, raw: Any, number: int, labels: NeededLabels = None) -> Database:
        with errors_in(f"partition {number}"):
            return Database._of(self._transactions(raw, labels))

    def _transactions(self, raw: Any, labels: NeededLabels) -> Transactions:
        raise NotImplementedError


class _MatrixReader(Reader):
    def __init__(self, items: tuple[Any, ...], asked: Layout, policy: Policy) -> None:
        super().__init__(Layout("wide", values=asked.values), policy)
        self._items = items

    def _transactions(self, raw: Any, labels: NeededLabels) -> Transactions:
        return as_transactions(raw, self._items, self.layout, self.policy)


class _TableReader(Reader):
    def __init__(self, opening: Table, asked: Layout, policy: Policy) -> None:
        with asking_about(opening, asked):
            layout = layout_of(opening, asked)
            if layout.format in ATTRIBUTE_FORMATS:
                layout = _with_fixed_kinds(opening, layout)
        super().__init__(layout, policy)
        self._asked = asked
        self._no_items = {*(layout.transaction or ()), *layout.ignore, *layout.model_columns}
        keys = columns_named(opening, layout.transaction) if self.is_long else []
        self._key_kinds = [_kind(key) for key in keys]
        # A column that has shown a value beyond 1 holds no probabilities, whatever comes later.
        others = columns_named(opening, layout.ignore)
        self._no_scores = {column.name for column in others if not column.numbers.are_in_range}

    def _transactions(self, raw: Any, labels: NeededLabels) -> Transactions:
        layout, wanted = self.layout, set(labels or ())
        keys = layout.transaction or () if self.is_long else ()  # other tables' ids are not needed
        kept = [name for name in (*layout.ignore, *(layout.transaction or ())) if name in wanted]
        items = wanted if layout.format == "wide" else layout.item or ()
        needed = {*keys, *items, *layout.score_columns, *layout.model_columns, *kept}
        if isinstance(raw, Piece):
            table = raw.read(None if labels is None else needed)
        else:
            table = as_table(raw)._replace(make_ids=None)
        if layout.format == "wide":
            present = self._items_of(table)
            layout = layout._replace(
                item=tuple(x for x in present if labels is None or x in wanted)
            )
        elif self.is_long and labels is None and table.n_rows:
            self._confirm(table)
        return convert(table, layout._replace(transaction=keys, ignore=tuple(kept)), self.policy)

    def _items_of(self, table: Table) -> list[Any]:
        """Unless the caller has named the items, wide files may each have their own."""
        names = dict.fromkeys(column.name for column in table.columns)
        if self._asked.item:
            given = set(self.layout.item or ())
            return [name for name in names if name in given]
        return [name for name in names if name not in self._no_items]

    def _confirm(self, table: Table) -> None:
        keys = columns_named(table, self.layout.transaction)
        for key, kind in zip(keys, self._key_kinds, strict=True):
            if _kind(key) != kind and key.encoded.missing_code < 0:
                raise ValueError(
                    f"column {shown(key.name)} holds {_kind(key)}, but {kind} in the first rows; "
                    "give it one type, or its transactions cannot be matched"
                )
        # The roles are those of the first rows, but these rows may bring new doubts about them.
        roles = Roles(table, self._asked._replace(item=self.layout.item))
        roles.keys = roles.take(keys)
        if self.layout.score_columns:
            roles.scores = roles.take(columns_named(table, self.layout.score_columns))
        roles.take(c for c in roles.free if c.name in self._no_scores and c.hint is not Hint.TIME)
        with asking_about(table, self._asked):
            check_ignored(roles, keys[0], roles.items[0])


def _with_fixed_kinds(opening: Table, layout: Layout) -> Layout:
    """Settle, from a table's first rows, whether each column has bins, categories or scores.

    Categories may be gathered partition by partition. Cut points and conditions cannot be.
    """
    given_bins, given = (settings(opening, layout, option) for option in ("bins", "categories"))
    bins, categories = [], []
    for column, cuts, found, _ in attributes_of(
        opening, layout, columns_named(opening, layout.item)
    ):
        name, asked = str(column.name), given_bins.get(column, given_bins.get(None))
        has_categories = column in given or None in given
        lacks_cuts = cuts is not None and (asked is None or is_plain(asked))
        if lacks_cuts or (layout.format == "conditions" and not has_categories):
            raise ValueError(
                f"the items of {shown(name)} depend on all the rows; for partitions, give the "
                "options that a sample finds: `**ufim.Database(sample, ...).layout.options`"
            )
        bins.append((name, False if cuts is None else cuts))
        if has_categories or found == SCORES:
            categories.append((name, found))
    return layout._replace(bins=tuple(bins), categories=tuple(categories))


def _kind(key: TableColumn) -> str:
    """Describe a key's type as far as it decides which ids are equal."""
    first: Any = key.cell(0) if len(key) else None
    if hasattr(first, "utcoffset"):
        return f"times in the zone {first.tzinfo}"
    return "text" if isinstance(first, str) else "values other than text"


def open_partitions(
    data: Any, items: Iterable[Any] | None, asked: Layout, policy: Policy, compute: Compute
) -> tuple[list[Any], Reader]:
    """Return the raw partitions, as Delayed or as pieces of files, and their reader."""
    if policy.fills_missing:
        raise ValueError(
            'missing="unknown" needs the means of all the rows; for partitions, fill them in '
            "first, as with frame.fillna(frame.mean())"
        )
    if is_instance(data, "dask.array", "Array"):
        return _open_array(data.T if asked.transpose else data, items, asked, policy)
    if asked.transpose or asked.sd:
        raise ValueError(
            "transpose= and sd= are not for a table in partitions; read it with ufim.read, or "
            "pass a Dask array of probabilities with a row for each transaction"
        )
    if isinstance(data, str | os.PathLike):
        raws = pieces_of(data, asked)
    elif is_instance(data, "dask.dataframe", "DataFrame"):
        raws = data.to_delayed()
    else:
        raise TypeError(
            f"cannot partition {type(data).__name__}; pass a Dask dataframe, a Dask array or the "
            "path of Parquet files, or use ufim.mine for data in memory"
        )
    if items is not None:
        raise ValueError("items= labels the columns of an array; a table's have names already")
    return raws, _TableReader(_opening_rows(raws, compute), asked, policy)


def _open_array(
    array: Any, items: Iterable[Any] | None, asked: Layout, policy: Policy
) -> tuple[list[Any], Reader]:
    if asked.names_columns or asked.format not in (None, "wide"):
        raise ValueError("an array is always wide, and has no named columns; pass a dataframe")
    if array.ndim != 2 or not array.shape[1] >= 0:  # an unknown size is NaN
        raise ValueError(
            f"the array has shape {array.shape}; it must have a row for each transaction and a "
            "known number of columns, one for each item"
        )
    n_items = array.shape[1]
    labels = tuple(range(n_items)) if items is None else declared(items, n_items)
    return list(array.rechunk({1: -1}).to_delayed().ravel()), _MatrixReader(labels, asked, policy)


def _opening_rows(raws: list[Any], compute: Compute) -> Table:
    """The first rows, in however many partitions they lie."""
    heads: list[Table] = []
    while len(heads) < len(raws) and sum(head.n_rows for head in heads) < _OPENING_ROWS:
        batch = raws[len(heads) : 2 * len(heads) + 1]
        heads += compute([dask.delayed(partial(_head), "ufim_head")(raw) for raw in batch])
    numbers = [number for number, head in enumerate(heads) if head.n_rows] or [0]
    opening = joined_tables([heads[n] for n in numbers], [f"partition {n}" for n in numbers])
    return opening._replace(place=partial(_place, opening.place))


def _head(raw: Any) -> Table:
    head = raw.head(_OPENING_ROWS)
    return head if isinstance(head, Table) else as_table(head)


def _place(place_in_partition: Callable[[int], str], row: int) -> str:
    """Turn "row 3 of partition 1" round, to read as a later pass would give it."""
    within, _, partition = place_in_partition(row).rpartition(" of ")
    return f"{partition}, {within}"
