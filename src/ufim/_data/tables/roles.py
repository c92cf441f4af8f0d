"""A table's columns while they are given their roles, and the options that errors offer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from ufim._data.encoding import encode_together
from ufim._data.labels import listed, shown
from ufim._data.layout import NONE, Layout, Reading, UnclearLayout
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.names import (
    ITEMS,
    KEYS,
    SCORES,
    Hint,
    folded,
    is_item_slot,
)

Columns = list[TableColumn]

AS_CATEGORIES = Reading("each cell is an item column=value", {"format": "categorical"})

_MOST_CANDIDATES = 3  # columns that one question offers for a role
_JOINERS = ",;|"
_WRITTEN_LIST = re.compile(r"\[.*\]|\{.*\}|\(.*\)|(?:frozen)?set\(.*\)", re.DOTALL)


class Roles:
    """Hands out a table's columns. `free` has those without a role so far."""

    def __init__(self, table: Table, asked: Layout) -> None:
        self.table, self.asked = table, asked
        self.free = [c for c in table.all_columns if not (c.hint is Hint.UNNAMED and c.is_empty)]
        self.others: Columns = []
        self.keys = self._given("transaction", asked.transaction)
        self.items = self._given("item", asked.item) or []
        self.scores = self._given("probability", _one(asked.probability))
        self.existence = self._given("existence", _one(asked.existence)) or []
        self.counts = self._given("counts", _one(asked.counts)) or []
        keys = {folded(column.name) for column in self.keys or ()}  # which are no items anyway
        ignore = tuple(name for name in asked.ignore if folded(name) not in keys)
        self.others += self._given("ignore", ignore) or []

    @property
    def cells(self) -> Columns:
        """The free columns that could hold items."""
        return without(self.free, self.table.row_labels)

    @cached_property
    def _ignored_by_caller(self) -> set[str]:
        return set(map(folded, self.asked.ignore))

    def was_not_given(self, column: TableColumn) -> bool:
        return folded(column.name) not in self._ignored_by_caller

    def shows(self, column: TableColumn) -> bool:
        return column.hint is not Hint.UNNAMED or column not in self.table.row_labels

    def hinted(self, *hints: Hint) -> Columns:
        return [column for column in self.free if column.hint in hints]

    def named_keys(self) -> Columns:
        named = self.hinted(Hint.TRANSACTION) or self.hinted(*KEYS)
        return [column for column in named if not (column.is_nested or column.could_be_scores)]

    def named_items(self, any_values: bool = False) -> Columns:
        """The columns named like a long table's items, unless they look like a wide table's."""
        named = self.hinted(Hint.ITEM) or self.hinted(Hint.PRODUCT, Hint.CLASS)
        if any_values or not named:
            return named
        is_lone_item = len(self.free) <= 3 and self.hinted(Hint.ITEM)
        may_be_binary = (self.keys or self.hinted(*KEYS)) and (self.hinted(*SCORES) or is_lone_item)
        return [
            column
            for column in named
            if not column.holds_probabilities or (may_be_binary and not column.has_fractions)
        ]

    def take(self, columns: Iterable[TableColumn], is_ignored: bool = True) -> Columns:
        """Give columns a role, or else set them aside."""
        columns = list(columns)
        self.free = without(self.free, columns)
        self.others += columns if is_ignored else []
        return columns

    def choose(self, role: str, fitting: Columns, possible: Columns) -> Columns:
        if len(fitting) == 1:
            return self.take(fitting, is_ignored=False)
        if role == "item":
            readings = self.offers(role, fitting or possible)
        else:
            readings = [self.key_offer([c]) for c in (fitting or possible)[:_MOST_CANDIDATES]]
            if owners := [column for column in fitting if column.hint is Hint.OWNER]:
                times = self.hinted(Hint.TIME) or self.hinted(Hint.OCCASION)
                readings += [self.key_offer([owners[0], time]) for time in times[:1]]
            if not self.asked.format and all(map(has_labels, self.table.columns)):
                readings.append(AS_CATEGORIES)
        columns = listed_names(fitting or self.table.all_columns)
        raise UnclearLayout(
            f"it is not clear which of the columns {columns} holds the {role}", readings
        )

    def offers(self, option: str, columns: Columns) -> list[Reading]:
        holds = {
            "item": "holds the items",
            "probability": "holds their probabilities",
            "existence": "is how likely the row is real",
            "counts": "is how many transactions the row stands for",
        }[option]
        return [
            Reading(f"{shown(column.name)} {holds}", {option: column.name})
            for column in columns[:_MOST_CANDIDATES]
        ]

    def key_offer(self, columns: Columns) -> Reading:
        names = list(names_of(columns))
        n_distinct = encode_together([column.encoded for column in columns]).n_distinct
        meaning = (
            f"each {' with '.join(map(shown, names))} is a transaction ({n_distinct:,} in all)"
        )
        return Reading(meaning, {"transaction": names if len(names) > 1 else names[0]})

    def ignoring(self, columns: Columns, format: str | None = None) -> dict[str, Any]:
        options = {"format": format} if format else {}
        return options | {"ignore": [*self.asked.ignore, *names_of(columns)]}

    def _given(self, option: str, names: tuple[Any, ...] | None) -> Columns | None:
        """Take the columns that the caller named. None leaves the role open."""
        if names is None:
            return None
        if names == (NONE,) and all(column.name != NONE for column in self.free):
            return []
        by_name = {column.name: column for column in self.free}
        by_name = by_name if len(by_name) == len(self.free) else {}
        found = [by_name[name] if name in by_name else self._named(name, option) for name in names]
        return self.take(dict.fromkeys(found), is_ignored=False)

    def _named(self, name: Any, option: str) -> TableColumn:
        column = find_column(self.table, name, option)
        if column not in self.free and column.hint is not Hint.UNNAMED:
            raise ValueError(f"{option}={shown(name)} names a column that has another role too")
        return column

    def item_slots(self) -> Columns:
        """The columns "Item 1", "Item 2" and so on, unless they hold probabilities."""
        slots = [c for c in self.cells if is_item_slot(c.name)]
        if not slots or not all(has_labels(c) or c.is_empty for c in slots):
            return []
        slots += [c for c in self.cells[1:] if c.hint is Hint.UNNAMED]
        return slots if len(slots) > 1 and has_labels(slots[0]) else []

    def check_cells(self, column: TableColumn) -> None:
        """Where a transaction has one cell, that may be a whole basket."""
        if column.is_nested:
            _refuse_vectors(column)
        if column.is_nested or column.has_number_type:
            return
        labels = [label for label in column.encoded.labels() if isinstance(label, str)]
        if labels and all(map(_WRITTEN_LIST.fullmatch, labels)):
            raise ValueError(
                f"column {shown(column.name)} holds lists that were turned into text, such as "
                f"{shown(labels[0])}; parse them with ast.literal_eval. Dask does this to lists "
                "unless its setting dataframe.convert-string is False"
            )
        for joiner in () if self.asked.format else _JOINERS + " " * _is_plural(column):
            if joined := next((label for label in labels if joiner in label), None):
                raise _joined_or_not(column, joined, joiner, "baskets")

    def check_joined_items(self, column: TableColumn) -> None:
        """A long table's names may hold commas, but hardly with another item's name between."""
        if not _is_plural(column) or column.is_nested or column.has_number_type:
            return
        labels = dict.fromkeys(x for x in column.encoded.labels() if isinstance(x, str))
        for label, joiner in product(labels, _JOINERS):
            if joiner in label and any(part.strip() in labels for part in label.split(joiner)):
                raise _joined_or_not(column, label, joiner, "long")


def _is_plural(column: TableColumn) -> bool:
    return folded(column.name).endswith("s") and column.hint in ITEMS


def _joined_or_not(column: TableColumn, cell: str, joiner: str, format: str) -> UnclearLayout:
    name = {"item": column.name}
    return UnclearLayout(
        f"{shown(cell)} in column {shown(column.name)} may be several items",
        [
            Reading("a cell holds a whole basket", name | {"item_separator": joiner}),
            Reading("a cell is one item", name | {"format": format}),
        ],
    )


def _refuse_vectors(column: TableColumn) -> None:
    """Equally long lists of 0 and 1 mark items by their place; they do not name them."""
    marks = (isinstance(cell, list | np.ndarray) and _marks_in(cell) for cell in column.cells())
    if (n_marks := next(marks, 0)) > 2 and all(n == n_marks for n in marks):
        raise ValueError(
            f"column {shown(column.name)} holds lists of {n_marks} zeros and ones; to read them "
            "as the rows of a matrix, pass numpy.stack of the column to ufim.Database"
        )


def _marks_in(cell: Any) -> int:
    is_binary = all(isinstance(x, Real | np.bool_) and x in (0, 1) for x in cell)
    return len(cell) if is_binary else 0


def find_column(table: Table, name: Any, option: str) -> TableColumn:
    """Return the column that the caller means by a name, which need not be typed exactly."""
    columns = table.all_columns
    matches = [column for column in columns if column.name == name]
    matches = matches or [column for column in columns if folded(column.name) == folded(name)]
    if len(matches) != 1:
        raise ValueError(
            f"{option}={shown(name)} must name exactly one of the columns {listed_names(columns)}"
        )
    return matches[0]


def has_labels(column: TableColumn) -> bool:
    """Whether its cells are text or integers, and not scores of which one is wrong."""
    return not column.holds_probabilities and (column.is_text or not column.has_fractions)


def without(columns: Iterable[TableColumn], unwanted: Iterable[TableColumn]) -> Columns:
    left_out = set(unwanted)
    return [column for column in columns if column not in left_out]


def _one(name: Any) -> tuple[Any, ...] | None:
    return None if name is None else (name,)


def names_of(columns: Iterable[TableColumn]) -> tuple[Any, ...]:
    return tuple(column.name for column in columns)


def listed_names(columns: Columns) -> str:
    return listed(names_of(columns))
