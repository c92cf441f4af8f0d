"""A table's columns while they are given their roles."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from ufim._data.labels import listed, shown
from ufim._data.layout import EVERY, NONE, SYNTAX_OPTIONS, LackingColumn, Layout, as_names
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.names import KEYS, Hint, folded


class Roles:
    """Hands out a table's columns, starting with those that the caller named.

    `free` has the columns that have not been taken. One that gets no role is listed as ignored,
    unless it is `unlisted`, as a blank one is. `keys` and `scores` are None while they are open,
    and empty once it is known that there are none. `row_names` has a first column without a name,
    as pandas and R write it.
    """

    def __init__(self, table: Table, asked: Layout) -> None:
        self.table, self.asked, self.free = table, asked, table.all_columns
        self.keys = self._given("transaction")
        self.unlisted = self.take(c for c in self.hinted(Hint.UNNAMED) if c.is_empty)
        self.scores, self.existence = self._given("probability"), self._given("existence") or []
        self.counts, _ = self._given("counts") or [], self._given("ignore")
        self.items = self._given("item") or []
        first = [*table.columns[:1], *table.row_labels]
        self.row_names = [c for c in first if c.hint is Hint.UNNAMED and not c.could_be_scores]

    def _given(self, option: str) -> Columns | None:
        """Take the columns that the caller named. None leaves the role open."""
        if not (names := as_names(getattr(self.asked, option))):
            return None if getattr(self.asked, option) is None else []
        by_name = {column.name: [column] for column in self.free}
        if names == (NONE,) and NONE not in by_name:
            return []
        found = [c for x in names for c in by_name.get(x) or find_columns(self.table, x, option)]
        if not (taken := self.take(found)) and option != "ignore":
            raise ValueError(f"{option}={listed(names)} names a column that has another role too")
        return taken

    def take(self, columns: Iterable[TableColumn]) -> Columns:
        """Return those of the columns that are free, which they then are no longer."""
        wanted = dict.fromkeys(columns)
        taken, self.free = without(wanted, wanted.keys() - self.free), without(self.free, wanted)
        return taken

    def take_ids(self, columns: Columns) -> None:
        """Make the best of the columns that name the rows their key, and ignore the rest."""
        ids = self.take(self.row_names + [column for column in columns if not column.holds_lists])
        if ids and self.keys is None:
            self.keys = [max(ids, key=lambda c: (c.hint is Hint.TRANSACTION, c.hint in KEYS))]

    @property
    def possible_items(self) -> Columns:
        """The free columns, less an index and the rows' names."""
        return without(self.free, [*self.table.row_labels, *self.row_names])

    def hinted(self, *hints: Hint) -> Columns:
        """Return the free columns whose names say one of these things of them."""
        return [column for column in self.free if column.hint in hints]

    def named_keys(self) -> Columns:
        """Return the keys that were given, or else the free columns that are named like keys."""
        named = self.hinted(Hint.TRANSACTION) or self.hinted(*KEYS)
        return self.keys or [c for c in named if not (c.holds_lists or c.could_be_scores)]

    def named_items(self) -> Columns:
        return self.hinted(Hint.ITEM) or self.hinted(Hint.PRODUCT, Hint.CLASS)

    def layout(self, format: str) -> Layout:
        """Return the roles by name, with the file's syntax and the caller's other options."""
        keys, scores, table = self.keys or [], self.scores or [], self.table
        used = [*keys, *self.items, *scores, *self.existence, *self.counts, *self.unlisted]
        used += [column for column in table.row_labels if column.hint is Hint.UNNAMED]
        return self.asked._replace(
            format=format,
            transaction=names_of(keys),
            item=names_of(self.items),
            probability=scores[0].name if len(scores) == 1 else names_of(scores) or None,
            ignore=names_of(without(table.all_columns, used)),
            existence=self.existence[0].name if self.existence else None,
            counts=self.counts[0].name if self.counts else None,
            **{option: getattr(table.syntax, option) for option in SYNTAX_OPTIONS},
        )


def find_columns(table: Table, name: Any, option: str) -> Columns:
    """Return the column with this name, however it is typed, or those that fit it as a pattern."""
    named = [column for column in table.all_columns if column.name == name]
    named = named or [c for c in table.all_columns if folded(c.name) == folded(name)]
    pattern = str(name).casefold().replace("[", "[[]")  # in which only * and ? are special
    found = named or [c for c in table.columns if fnmatchcase(str(c.name).casefold(), pattern)]
    if not found or len(named) > 1:
        message = f"{option}={shown(name)} must name exactly one of the columns"
        raise LackingColumn(f"{message} {cited(table.all_columns)}", names_of(table.all_columns))
    return found


def settings(table: Table, layout: Layout, option: str) -> dict[TableColumn | None, Any]:
    """Return an option's value for each column that it names, and under None for all others.

    A name wins over a pattern, and a pattern over later ones.
    """
    by_name = {str(column.name): column for column in table.all_columns} | {EVERY: None}
    named = {by_name[name]: value for name, value in getattr(layout, option) if name in by_name}
    patterns = [pair for pair in getattr(layout, option)[::-1] if pair[0] not in by_name]
    return {c: value for x, value in patterns for c in find_columns(table, x, option)} | named


def unlike(columns: Columns) -> Columns:
    """Keep one of the columns that match one to one, as an id and a name do: the last with text."""
    kept: dict[Any, TableColumn] = {}
    for column in columns:
        codes = column if column.is_nested or len(columns) == 1 else column.encoded.codes.tobytes()
        first = kept.setdefault(codes, column)
        if first is not column and column.is_text and not {column.hint, first.hint} <= {*KEYS}:
            kept[codes] = column
    return list(kept.values())


def are_padded(columns: Columns) -> bool:
    """Return whether the columns hold labels, with some empty cells, but only at rows' ends."""
    if not (columns and all(column.holds_labels or column.is_empty for column in columns)):
        return False
    gaps = np.stack([column.are_missing() for column in columns])
    return bool(gaps.any() and not (gaps[:-1] & ~gaps[1:]).any())


def without(columns: Iterable[TableColumn], unwanted: Iterable[TableColumn]) -> Columns:
    left_out = set(unwanted)
    return [column for column in columns if column not in left_out]


def names_of(columns: Iterable[TableColumn]) -> tuple[Any, ...]:
    return tuple(column.name for column in columns)


def cited(columns: Columns) -> str:
    """Name the columns in a message."""
    return listed(names_of(columns))
