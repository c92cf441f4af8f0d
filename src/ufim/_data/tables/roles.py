"""A table's columns while they are given their roles."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ufim._data.labels import listed, shown
from ufim._data.layout import EVERY, NONE, LackingColumn, Layout, as_names
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.names import KEYS, Hint, folded, is_item_slot, matches


class Roles:
    """Hands out a table's columns, starting with those that the caller named.

    `free` has the columns without a role so far, and `ignored` those that were set aside. `keys`
    and `scores` are None while they are open, and empty once it is known that there are none.
    """

    def __init__(self, table: Table, asked: Layout) -> None:
        self.table, self.asked = table, asked
        self.free = [c for c in table.all_columns if not (c.hint is Hint.UNNAMED and c.is_empty)]
        self.keys = self._given("transaction", asked.transaction)
        self.scores = self._given("probability", asked.score_columns or None)
        self.existence = self._given("existence", as_names(asked.existence)) or []
        self.counts = self._given("counts", as_names(asked.counts)) or []
        keys = {folded(column.name) for column in self.keys or ()}  # which are no items anyway
        ignore = tuple(name for name in asked.ignore if folded(name) not in keys)
        self.ignored = self._given("ignore", ignore) or []
        self.items = self._given("item", asked.item) or []

    def _given(self, option: str, names: tuple[Any, ...] | None) -> Columns | None:
        """Take the columns that the caller named. None leaves the role open."""
        if not names:
            return None if names is None else []
        by_name = {column.name: column for column in self.free}
        if names == (NONE,) and NONE not in by_name:
            return []
        if len(by_name) < len(self.free):  # some name stands for two columns
            by_name = {}
        found: Columns = []
        for name in names:
            found += [by_name[name]] if name in by_name else self._found(name, option)
        return self.take(dict.fromkeys(found))

    def _found(self, name: Any, option: str) -> Columns:
        """Return the column with this name, or else the free ones that match it as a pattern."""
        found = find_columns(self.table, name, option)
        is_index = len(found) == 1 and found[0].hint is Hint.UNNAMED
        free = found if is_index else without(found, without(found, self.free))
        if not free:
            raise ValueError(f"{option}={shown(name)} names a column that has another role too")
        return free

    def take(self, columns: Iterable[TableColumn]) -> Columns:
        """Remove columns from the free ones, to be given a role."""
        columns = list(columns)
        self.free = without(self.free, columns)
        return columns

    def set_aside(self, columns: Iterable[TableColumn]) -> None:
        self.ignored += self.take(columns)

    def take_ids(self, columns: Columns) -> None:
        """Make the best of the columns that name the rows their key, and ignore the rest."""
        ids = [column for column in columns if not column.holds_lists]
        if ids and self.keys is None:
            best = max(ids, key=lambda c: (c.hint is Hint.TRANSACTION, c.hint is not Hint.UNNAMED))
            self.keys = self.take([best])
        self.set_aside(without(ids, self.keys or []))

    @property
    def possible_items(self) -> Columns:
        return without(self.free, self.table.row_labels)

    def hinted(self, *hints: Hint) -> Columns:
        """Return the free columns whose names say one of these things of them."""
        return [column for column in self.free if column.hint in hints]

    def named_keys(self) -> Columns:
        named = self.hinted(Hint.TRANSACTION) or self.hinted(*KEYS)
        return [column for column in named if not (column.holds_lists or column.could_be_scores)]

    def named_items(self) -> Columns:
        return self.hinted(Hint.ITEM) or self.hinted(Hint.PRODUCT, Hint.CLASS)

    def row_names(self) -> Columns:
        """Return the free columns without a name that number the rows, as pandas and R write."""
        return without(self.hinted(Hint.UNNAMED), self.table.columns[1:])

    def item_slots(self) -> Columns:
        """Return the columns "Item 1", "Item 2" and so on, unless they hold probabilities."""
        slots = [column for column in self.possible_items if is_item_slot(column.name)]
        if not slots or not all(column.holds_labels or column.is_empty for column in slots):
            return []
        slots += [column for column in self.possible_items[1:] if column.hint is Hint.UNNAMED]
        return slots if len(slots) > 1 and slots[0].holds_labels else []

    def is_key_certain(self, key: TableColumn) -> bool:
        """Return whether it names transactions, and not a user or a site that may have several."""
        return bool(self.asked.transaction) or key.hint in (Hint.TRANSACTION, Hint.OCCASION)

    def layout(self, format: str) -> Layout:
        """Return the roles by name, with the file's syntax and the caller's other options."""
        asked, scores = self.asked, names_of(self.scores or [])
        unnamed_index = [column for column in self.table.row_labels if column.hint is Hint.UNNAMED]
        ignored = set(without([*self.ignored, *self.free], unnamed_index))
        return self.table.syntax._replace(
            format=format,
            transaction=names_of(self.keys or []),
            item=names_of(self.items),
            probability=scores[0] if len(scores) == 1 else scores or None,
            ignore=names_of(column for column in self.table.all_columns if column in ignored),
            existence=self.existence[0].name if self.existence else None,
            counts=self.counts[0].name if self.counts else None,
            **{option: getattr(asked, option) for option in _PASSED_ON},
        )


_PASSED_ON = (
    *("item_separator", "records", "transpose", "values", "bins", "sd", "categories"),
    *("missing", "duplicates"),
)


def find_columns(table: Table, name: Any, option: str) -> Columns:
    """Return the column with this name, however it is typed, or those that fit it as a pattern."""
    named = [column for column in table.all_columns if column.name == name]
    named = named or [c for c in table.all_columns if folded(c.name) == folded(name)]
    found = named or [column for column in table.columns if matches(column.name, name)]
    if not found or len(named) > 1:
        columns = listed_names(table.all_columns)
        raise LackingColumn(
            f"{option}={shown(name)} must name exactly one of the columns {columns}",
            (column.name for column in table.all_columns),
        )
    return found


def settings(table: Table, layout: Layout, option: str) -> dict[TableColumn | None, Any]:
    """Return an option's value for each column that it names, and under None for all others."""
    by_name = {str(column.name): column for column in table.all_columns}
    found: dict[TableColumn | None, Any] = {}
    for name, value in getattr(layout, option):
        if name == EVERY or name in by_name:
            found[by_name.get(name)] = value
        else:  # a pattern gives way to a name
            found = dict.fromkeys(find_columns(table, name, option), value) | found
    return found


def unlike(columns: Columns) -> Columns:
    """Keep one of the columns that match one to one, as an id and a name do: the last with text."""
    kept: Columns = []
    for column in columns:
        alike = [at for at, other in enumerate(kept) if _match_one_to_one(column, other)]
        if not alike:
            kept.append(column)
        elif column.is_text and not (column.hint in KEYS and kept[alike[0]].hint in KEYS):
            kept[alike[0]] = column
    return kept


def _match_one_to_one(first: TableColumn, second: TableColumn) -> bool:
    if first.is_nested or second.is_nested:
        return False
    pairs = (first.opening, second.opening), (first, second)
    return all(np.array_equal(one.encoded.codes, other.encoded.codes) for one, other in pairs)


def are_padded(columns: Columns, must_share: bool = False) -> bool:
    """Return whether the columns hold labels, with some empty cells, but only at rows' ends.

    With `must_share`, half of the other columns must also have a label of the first.
    """
    if not all(column.holds_labels or column.is_empty for column in columns):
        return False
    gaps = np.stack([column.are_missing() for column in columns])
    first, *others = ({*column.opening.encoded.labels()} - {None} for column in columns)
    shares = [bool(first & other) for other in others if other]
    are_alike = not must_share or 2 * sum(shares) >= max(len(shares), 1)
    return bool(are_alike and gaps.any() and not (gaps[:-1] & ~gaps[1:]).any())


def without(columns: Iterable[TableColumn], unwanted: Iterable[TableColumn]) -> Columns:
    left_out = set(unwanted)
    return [column for column in columns if column not in left_out]


def names_of(columns: Iterable[TableColumn]) -> tuple[Any, ...]:
    return tuple(column.name for column in columns)


def listed_names(columns: Columns) -> str:
    return listed(names_of(columns))
