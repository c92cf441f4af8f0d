"""Cut what the caller has into raw partitions, and read each of them in the same way.

A raw partition is a block of an array, a pandas frame or a `Piece` of a file. A table's first rows
propose its layout, which then has to fit every partition.
"""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import dask

from ufim._data.convert import as_transactions
from ufim._data.foreign import is_instance
from ufim._data.labels import declared, ids_as_objects, shown
from ufim._data.layout import ATTRIBUTE_FORMATS, Layout, errors_in, is_plain
from ufim._data.tables.attributes import SCORES, attributes_of
from ufim._data.tables.checks import check_ignored
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.conversion import asking_about, columns_named, convert, layout_of
from ufim._data.tables.frames import as_table, ids_of_index, joined_tables
from ufim._data.tables.names import Hint
from ufim._data.tables.roles import Roles, settings
from ufim._data.transactions import Transactions
from ufim.dask.parquet import Piece, pieces_of
from ufim.dask.passes import NeededLabels, Parts, Scheduler

_OPENING_ROWS = 1024  # that propose the layout
_UNNAMED_INDEX = "__index_level_0__"  # as pandas names its column in a file


class _TableReader:
    """Converts a table's partitions, and names the one in which something is wrong."""

    def __init__(self, opening: Table, asked: Layout) -> None:
        with asking_about(opening, asked):
            layout = layout_of(opening, asked)
            if layout.format in ATTRIBUTE_FORMATS:
                layout = _with_fixed_kinds(opening, layout)
        self.layout, self._asked = layout, asked
        self._no_items = {*(layout.transaction or ()), *layout.ignore, *layout.model_columns}
        keys = columns_named(opening, layout.transaction) if layout.format == "long" else []
        self._key_kinds = [_kind(key) for key in keys]
        # A column that has shown a value beyond 1 holds no probabilities, whatever comes later.
        others = columns_named(opening, layout.ignore)
        self._no_scores = {column.name for column in others if not column.is_in_range}

    def __call__(self, raw: Any, number: int, labels: NeededLabels) -> Transactions:
        layout, wanted, is_long = self.layout, set(labels or ()), self.layout.format == "long"
        keys = layout.transaction or () if is_long else ()  # other tables' ids are not needed
        kept = [name for name in (*layout.ignore, *(layout.transaction or ())) if name in wanted]
        items = wanted if layout.format == "wide" else layout.item or ()
        needed = {*keys, *items, *layout.score_columns, *layout.model_columns, *kept}
        layout = layout._replace(transaction=keys, ignore=tuple(kept))
        with errors_in(f"partition {number}"):
            if isinstance(raw, Piece):
                table = raw.read(None if labels is None else needed)
            else:
                table = as_table(raw)._replace(make_ids=None)
            if layout.format == "wide":
                layout = layout._replace(item=self._items_of(table, labels))
            elif is_long and labels is None and table.n_rows:
                self._confirm(table)
            return convert(table, layout)

    def _items_of(self, table: Table, labels: NeededLabels) -> tuple[Any, ...]:
        """Return a wide partition's needed items. Unless they were named, each may have its own."""
        names = dict.fromkeys(column.name for column in table.columns)
        items = set(self.layout.item or ()) if self._asked.item else names.keys() - self._no_items
        return tuple(x for x in names if x in items and (labels is None or x in labels))

    def _confirm(self, table: Table) -> None:
        """Raise if a long table's partition does not fit the layout of its first rows."""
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
    columns = columns_named(opening, layout.item)
    for column, cuts, found, _ in attributes_of(opening, layout, columns):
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
    data: Any, items: Iterable[Any] | None, asked: Layout, scheduler: Scheduler
) -> tuple[Parts, Layout]:
    """Return the partitions, and the layout by which they are read."""
    if asked.missing == "unknown":
        raise ValueError(
            'missing="unknown" needs the means of all the rows; for partitions, fill them in '
            "first, as with frame.fillna(frame.mean())"
        )
    if is_instance(data, "dask.array", "Array"):
        return _open_array(data.T if asked.transpose else data, items, asked, scheduler)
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
    reader = _TableReader(_opening_rows(raws, scheduler), asked)
    return Parts(raws, reader, scheduler), reader.layout


def _open_array(
    array: Any, items: Iterable[Any] | None, asked: Layout, scheduler: Scheduler
) -> tuple[Parts, Layout]:
    if asked.names_columns or asked.format not in (None, "wide"):
        raise ValueError("an array is always wide, and has no named columns; pass a dataframe")
    if array.ndim != 2 or not array.shape[1] >= 0:  # an unknown size is NaN
        raise ValueError(
            f"the array has shape {array.shape}; it must have a row for each transaction and a "
            "known number of columns, one for each item"
        )
    labels = tuple(range(array.shape[1])) if items is None else declared(items, array.shape[1])
    layout = Layout("wide", values=asked.values)
    of_blocks = layout._replace(missing=asked.missing, duplicates=asked.duplicates)

    def read(block: Any, number: int, _: NeededLabels) -> Transactions:
        with errors_in(f"partition {number}"):
            return as_transactions(block, labels, of_blocks)

    return Parts(list(array.rechunk({1: -1}).to_delayed().ravel()), read, scheduler), layout


def _opening_rows(raws: list[Any], scheduler: Scheduler) -> Table:
    """Return the first rows, in however many partitions they lie."""
    heads: list[Table] = []
    while len(heads) < len(raws) and sum(head.n_rows for head in heads) < _OPENING_ROWS:
        batch = raws[len(heads) : 2 * len(heads) + 1]
        heads += scheduler.compute(list(map(dask.delayed(partial(_head), "ufim_head"), batch)))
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


def labels_of_rows(key: tuple[Any, ...], raw: Any) -> list[Any]:
    """Return each row's values in these columns or, with none, its label in the index.

    A file may have no index, and then the list is empty.
    """
    if isinstance(raw, Piece):
        key = key or (_UNNAMED_INDEX,)
        table = raw.read(key)
    elif key:
        table = as_table(raw)
    else:
        return list(ids_as_objects(ids_of_index(raw.index)()))
    columns = {column.name: column for column in table.all_columns}
    labels = [ids_as_objects(columns[name].ids()()) for name in key if name in columns]
    return list(labels[0] if len(labels) == 1 else zip(*labels, strict=True))
