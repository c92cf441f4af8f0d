"""Decide a table's format and what each column is for, or ask.

A role comes from the caller, from a well-known name, or from the only reading that fits all the
cells. Every reading that an error offers has first been tried on the table.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from ufim._data.encoding import encode_together
from ufim._data.labels import listed, shown
from ufim._data.layout import NONE, TABLE_FORMATS, Layout, Reading, UnclearLayout, requested
from ufim._data.tables.cells import NotANumber
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.metadata import Groups
from ufim._data.tables.names import (
    ITEMS,
    KEYS,
    SCORES,
    Hint,
    ends_in_id,
    folded,
    is_item_slot,
    is_slot,
)
from ufim._data.validation import Fault

Columns = list[TableColumn]

_MOST_CANDIDATES = 3  # columns that one question offers for a role
_MOST_READINGS = 8
_MOST_IGNORED = 100  # columns that one reading lists
_MOST_QUESTIONS = 3  # that one reading answers: the item, the transaction and the probability
_DESCRIPTIONS = (Hint.CLASS, Hint.TIME, Hint.NOTE)
_JOINERS = ",;|"
_WRITTEN_LIST = re.compile(r"\[.*\]|\{.*\}|\(.*\)|(?:frozen)?set\(.*\)", re.DOTALL)


def resolve(table: Table, asked: Layout) -> Layout:
    """Fill in what the caller left open."""
    try:
        return _Roles(table, asked).layout()
    except UnclearLayout as unclear:
        if not table.n_rows:  # every reading gives no transactions
            return table.syntax._replace(format="wide", transaction=(), item=())
        doubt, readings = unclear.doubt, unclear.readings
    raise UnclearLayout(doubt, _completed(table, asked, readings, _MOST_QUESTIONS))


def confirm(table: Table, asked: Layout, layout: Layout, no_scores: set[Any]) -> None:
    """Raise the doubts that more rows can bring about a long table's `layout`."""
    roles = _Roles(table, asked._replace(item=layout.item))
    keys = roles.keys or [find_column(table, n, "transaction") for n in layout.transaction or ()]
    roles.take([*keys, *(c for c in roles.free if c.name in no_scores and c.hint is not Hint.TIME)])
    roles.long_rest(keys, roles.items[0])


def find_column(table: Table, name: Any, option: str) -> TableColumn:
    """Return the column that the caller means by a name, which need not be typed exactly."""
    columns = table.all_columns
    matches = [column for column in columns if column.name == name]
    matches = matches or [column for column in columns if folded(column.name) == folded(name)]
    if len(matches) != 1:
        raise ValueError(
            f"{option}={shown(name)} must name exactly one of the columns {_listed(columns)}"
        )
    return matches[0]


def _completed(table: Table, asked: Layout, readings: list[Reading], depth: int) -> list[Reading]:
    """Keep the readings that fit, each with the answers to the questions that it leads to."""
    kept = []
    for meaning, options in readings:
        tried = requested(**asked._asdict() | options)
        try:
            _Roles(table, tried).layout()
            kept.append(Reading(meaning, options))
        except UnclearLayout as further:
            # An item column would make the table long, and so undo an answer for a wide one.
            is_long = options.get("format") == "long"
            following = [
                r for r in further.readings if depth and (is_long or "item" not in r.options)
            ]
            for also, more in _completed(table, tried, following, depth - 1):
                if "format" not in more or more["format"] == options.get("format", "long"):
                    kept.append(Reading(f"{meaning}, and {also}", options | more))
        except (ValueError, TypeError):
            pass
    distinct = {repr(sorted(reading.options.items())): reading for reading in reversed(kept)}
    return [reading for reading in kept if reading in distinct.values()][:_MOST_READINGS]


class _Roles:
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

    def layout(self) -> Layout:
        format = self.asked.format if self.asked.format in TABLE_FORMATS else self._format()
        if self.scores and format not in ("long", "baskets"):
            raise ValueError(f"probability= names a column of a long table, not of a {format} one")
        if self.asked.item_separator and format not in ("long", "baskets"):
            raise ValueError(f"item_separator= splits cells of items, which a {format} table lacks")
        if format == "long":
            self._long()
        elif format == "wide":
            self._wide()
        else:
            self._listed(format)
        ignored = {*self.others, *self.free}
        return self.table.syntax._replace(
            format=format,
            transaction=_names(self.keys or []),
            item=_names(self.items),
            probability=_name(self.scores),
            item_separator=self.asked.item_separator,
            ignore=_names(c for c in self.table.all_columns if c in ignored and self._shows(c)),
            existence=_name(self.existence),
            counts=_name(self.counts),
        )

    # The format.

    def _format(self) -> str:
        if self.asked.item_separator or any(column.is_nested for column in self.items):
            return "baskets"
        if len(self.items) > 1:
            return "baskets" if all(column.is_text for column in self.items) else "wide"
        if self.items or self.scores is not None:
            return "long"
        if self._item_slots():
            return "baskets"
        items = self._named_items()
        if any(column.is_nested for column in items or self.free):
            return "baskets"
        keys = self.keys or self._named_keys()
        scores = self._hinted(*SCORES)
        row_names = [column for column in self.table.columns[:1] if column.hint is Hint.UNNAMED]
        rest = _without(self._cells, [*items, *keys, *scores, *row_names])
        if items and (keys or scores or (len(rest) == 1 and not rest[0].could_be_scores)):
            return self._long_or_wide(items[0], keys, scores, rest)
        if keys and len(rest) == 1 and rest[0].hint not in (Hint.TIME, Hint.NOTE):
            is_label = rest[0].is_text or (scores and not rest[0].holds_probabilities)
            if is_label:
                return "long"
        if (
            scores
            and (keys or self._hinted(Hint.TIME))
            and not any(c.could_be_scores for c in rest)
        ):
            has_labels = any(c.is_text and c.hint is not Hint.TIME for c in rest)
            if has_labels:
                return "long"
        return "baskets" if self._are_slots([*items, *scores, *rest]) else "wide"

    def _long_or_wide(
        self, item: TableColumn, keys: Columns, scores: Columns, rest: Columns
    ) -> str:
        """A classifier's scores may have its verdict beside them, which looks like an item."""
        across = [c for c in rest if c.holds_probabilities and c.hint not in KEYS]
        if not across or (keys and not any(key.is_distinct for key in keys)):
            return "long"
        if not keys and len(across) < len(rest):
            return "long"
        if item.hint is Hint.CLASS and len(across) > 1 and not scores:
            return "wide"
        left_out = _without([*scores, item, *rest], across)
        raise UnclearLayout(
            f"the items may be the values of {shown(item.name)}, or the columns {_listed(across)}",
            [
                Reading(f"{shown(item.name)} holds the items", {"format": "long"}),
                Reading("each of those columns is an item", self._ignoring(left_out, "wide")),
            ],
        )

    def _item_slots(self) -> Columns:
        """The columns "Item 1", "Item 2" and so on, unless they hold probabilities."""
        slots = [c for c in self._cells if is_item_slot(c.name)]
        if not slots or not all(_has_labels(c) or c.is_empty for c in slots):
            return []
        slots += [c for c in self._cells[1:] if c.hint is Hint.UNNAMED]
        return slots if len(slots) > 1 and _has_labels(slots[0]) else []

    def _are_slots(self, columns: Columns) -> bool:
        """Whether the columns are the places of baskets, the shorter of which are padded."""
        if not columns or any(c.holds_probabilities and not c.is_empty for c in columns):
            return False
        if any(column.has_fractions for column in columns):
            return False
        gaps = np.stack([c.encoded.codes == c.encoded.missing_code for c in columns])
        if not gaps.any() or (gaps[:-1] & ~gaps[1:]).any():
            return False
        if all(is_slot(column.name) or str(column.name).isdecimal() for column in columns):
            return True
        first, *later = ({*column.encoded.labels()} - {None} for column in columns)
        return columns[0].is_text and any(first & labels for labels in later)

    # A long table.

    def _long(self) -> None:
        self.take([column for column in self.free if column.hint is Hint.UNNAMED])
        if len(self.items) > 1:
            raise ValueError('a long table has one item column; for several, pass format="baskets"')
        scores = self._hinted(*SCORES) if self.scores is None else []
        keys = self.keys or self._named_keys()
        labels = [c for c in _without(self.free, scores) if not c.could_be_scores]
        if not self.items:
            named = self._named_items(any_values=True)
            rest = _without(labels, keys)
            fitting = named or (rest if len(rest) == 1 and keys else [])
            possible = fitting or [column for column in rest if column.is_text] or rest or labels
            self.items = self._choose("item", fitting, possible)
        if not self.keys:
            keys, labels = _without(keys, self.items), _without(labels, self.items)
            sole = labels if len(labels) == 1 else []
            if len(keys) == 1 and keys[0].hint is Hint.ROW and keys[0].is_distinct:
                keys += [c for c in labels if not (c.is_distinct or c.holds_probabilities)]
            self.keys = self._choose("transaction", keys or sole, labels)
        self.long_rest(self.keys, self.items[0])
        if self.asked.item_separator is None and self.keys[0].is_distinct:
            self._check_cells(self.items[0])

    def long_rest(self, keys: Columns, item: TableColumn) -> None:
        """Find the probabilities, and check that a key which was not given is the only one."""
        if self.scores is None:
            named = self._hinted(Hint.PROBABILITY) or self._hinted(Hint.SCORE)
            possible = named or [column for column in self.free if column.could_be_scores]
            if len(named) == 1 or not possible:
                self.scores = self.take(named, is_ignored=False)
            else:
                readings = self._offers("probability", possible)
                readings += [] if named else [Reading("items are certain", {"probability": NONE})]
                doubt = f"it is not clear whether {_listed(possible)} holds the probabilities"
                raise UnclearLayout(doubt, readings)
        if self.asked.transaction or keys[0].hint in (Hint.TRANSACTION, Hint.OCCASION):
            return
        if splits := self._splitting(keys[0], item):
            key, split = keys[0].name, splits[0].name
            raise UnclearLayout(
                f"{shown(split)} varies within one {shown(key)}",
                [
                    self._key_offer([keys[0], splits[0]]),
                    self._key_offer(keys),
                ],
            )

    def _splitting(self, key: TableColumn, item: TableColumn) -> Columns:
        """The columns that may tell apart several transactions of one user, site or file."""
        times = self._hinted(Hint.TIME)
        texts = [c for c in _without(self.free, times) if not c.is_nested and c.is_text]
        if item.is_nested or not (times or texts):
            return []
        by_key, by_item = Groups(key.encoded), Groups(item.encoded)
        texts = [column for column in texts if by_item.first_change(column) >= 0]
        return [column for column in times + texts if by_key.first_change(column) >= 0]

    def _check_cells(self, column: TableColumn) -> None:
        """Where a transaction has one cell, that may be a whole basket."""
        if column.is_nested or column.has_number_type:
            return
        labels = [label for label in column.encoded.labels() if isinstance(label, str)]
        if labels and all(map(_WRITTEN_LIST.fullmatch, labels)):
            raise ValueError(
                f"column {shown(column.name)} holds lists that were turned into text, such as "
                f"{shown(labels[0])}; parse them with ast.literal_eval. Dask does this to lists "
                "unless its setting dataframe.convert-string is False"
            )
        is_plural = folded(column.name).endswith("s") and column.hint in ITEMS
        for joiner in () if self.asked.format else _JOINERS + " " * is_plural:
            if joined := next((label for label in labels if joiner in label), None):
                name = {"item": column.name}
                raise UnclearLayout(
                    f"{shown(joined)} in column {shown(column.name)} may be several items",
                    [
                        Reading("a cell holds a whole basket", name | {"item_separator": joiner}),
                        Reading("a cell is one item", name | {"format": "baskets"}),
                    ],
                )

    # Tables with a row for each transaction.

    def _wide(self) -> None:
        cells = self._cells
        self.table.in_threads([partial(getattr, c, "holds_probabilities") for c in cells])
        self._row_key(self._row_ids())
        if self.items:
            cells = self.items
        else:
            self.take(filter(_has_labels, self._hinted(*_DESCRIPTIONS)))
            cells = self._cells
        misfits = [column for column in cells if not column.holds_probabilities]
        if self.keys is None and not self.items and len(misfits) < len(cells):
            texts = [c for c in (*misfits, *self.others) if c.is_text and self._was_not_given(c)]
            self.keys = self.take([column for column in texts if column.is_distinct][:1])
            self.others = _without(self.others, self.keys)
            misfits = _without(misfits, self.keys)
        if self.asked.format == "wide" and not self.items:
            self.take([column for column in misfits if column.is_text])
            misfits = [column for column in misfits if not column.is_text]
        items = self.items or self._cells
        if misfits or (self.table.columns and not items):
            self._refuse_as_wide(misfits, _without(items, misfits))
        if self.asked.format != "wide":
            self._doubt_items(items)
        for column in items:
            if column.hint is Hint.UNNAMED and not self.items:
                raise UnclearLayout(
                    f"column {self.table.columns.index(column) + 1} has no name",
                    [Reading("it is no item", self._ignoring([column]))],
                )
        self.items = self.take(items, is_ignored=False)

    def _row_ids(self) -> Columns:
        """The columns that name a wide table's rows. An item may be called "order" too."""
        found = []
        for column in self.free:
            is_plain = column.hint is Hint.TRANSACTION or ends_in_id(column.name)
            if column.hint is Hint.UNNAMED:
                is_plain = column in (self.table.columns[:1] + list(self.table.row_labels))
            if not (is_plain or column.hint in KEYS):
                continue
            if column.is_empty or _has_labels(column) or column in self.table.row_labels:
                found.append(column)
            elif not column.holds_probabilities:
                found += [column] if is_plain else []
            elif column.has_fractions or column.dtype == bool or self.keys == []:
                continue
            elif is_plain and (column.is_distinct or any(c.has_fractions for c in self.free)):
                found.append(column)
            elif self.keys is None and (is_plain or column.is_distinct):
                raise UnclearLayout(
                    f"{shown(column.name)} may name the rows, or be an item",
                    [self._key_offer([column]), Reading("it is an item", {"transaction": NONE})],
                )
        return found

    def _row_key(self, ids: Columns) -> None:
        """The best of the columns that name the rows is their key, and the rest are metadata."""
        ids = [column for column in ids if not column.is_nested]
        ranked = sorted(ids, key=lambda c: (c.hint is Hint.UNNAMED, c.hint is not Hint.TRANSACTION))
        if self.keys is None and ranked:
            self.keys = self.take(ranked[:1], is_ignored=False)
        self.take(_without(ranked, self.keys or []))

    def _doubt_items(self, items: Columns) -> None:
        """Some names say that a column of probabilities is about the row, and is no item."""
        for column in items:
            if column.hint not in (*SCORES, Hint.WEIGHT) or not column.has_fractions:
                continue
            if folded(column.name) != "p" or len(items) == 1:
                raise UnclearLayout(
                    f"{shown(column.name)} is no usual name for an item",
                    [
                        *self._offers("item", [c for c in self.others if c.is_text]),
                        Reading("it is how likely the row is real", {"existence": column.name}),
                        Reading("it is no item", self._ignoring([column])),
                        Reading("it is an item", {"format": "wide"}),
                    ],
                )

    def _refuse_as_wide(self, misfits: Columns, items: Columns) -> NoReturn:
        """Name the first cell that is no probability, with the other ways to read the table."""
        set_aside = self.others or ([] if self.asked.transaction else self.keys or [])
        suspects = misfits or list(filter(self._was_not_given, set_aside))
        texts = [column for column in suspects if column.is_text]
        if len(texts) == 1 and not items:
            self._check_cells(texts[0])
        whole = [c for c in suspects if c.numbers.first_word < 0 and not c.has_fractions]
        unnamed_scores = [column for column in items if column.hint not in SCORES]
        readings = []
        # Beside a long table's items, one column may be its probabilities, and one its key.
        could_be_long = (
            sum(c.has_fractions for c in unnamed_scores[:3]) < 2 and len(unnamed_scores) < 3
        )
        if not self.asked.format and (could_be_long if texts else not unnamed_scores):
            readings += self._offers("item", texts or whole)
        if items:
            counts = [column for column in whole if not (column.numbers.values < 0).any()]
            if len(misfits) == len(counts) == 1:
                readings += self._offers("counts", counts)
            if len(misfits) <= _MOST_IGNORED:
                meaning = f"the items do not include {_listed(misfits)}"
                readings.append(Reading(meaning, self._ignoring(misfits)))
            if not self.keys:
                readings += [self._key_offer([c]) for c in (texts + whole)[:2] if c.is_distinct]
        if (texts or not items) and not any(c.has_fractions for c in items + suspects):
            readings.append(Reading("each cell is an item column=value", {"format": "categorical"}))
            if not items:
                readings.append(Reading("each cell is an item", {"format": "baskets"}))
        if not misfits:
            doubt = f"none of the columns {_listed(self.table.columns)} holds probabilities"
            raise UnclearLayout(doubt, readings)
        raise UnclearLayout(self._misfit(misfits[0], has_items=bool(items)), readings)

    def _misfit(self, column: TableColumn, has_items: bool) -> str:
        values, row, _ = column.numbers
        if column.is_text:
            return f"column {shown(column.name)} holds text, such as {shown(column.cell(row))}"
        if row >= 0:
            return NotANumber(column.cell(row)).explain(self.table.place(row), column.name)
        row = int(((values < 0) | (values > 1)).argmax())
        fault = Fault(row, 0, 0, float(values[row]), False)
        return fault.explain(self.table.place(row), column.name, may_be_scaled=not has_items)

    def _listed(self, format: str) -> None:
        """Cells that are items or, in baskets, hold several."""
        cells = self._cells
        self._row_key(
            [
                column
                for column in self.free
                if (column.hint is Hint.UNNAMED and column not in self.table.columns[1:])
                or (column.hint in KEYS and not column.is_nested and self._is_key(column, format))
            ]
        )
        holders = [c for c in self._cells if c.is_nested] if format == "baskets" else []
        if format == "baskets" and not self.items and (holders or self.asked.item_separator):
            holders = holders or [c for c in self._cells if c.is_text] or self._cells or cells
            named = [column for column in holders if column.hint in (*ITEMS, Hint.OCCASION)]
            holders = _without(holders, self._hinted(*SCORES)) or holders
            self.items = self._choose("item", named if len(named) == 1 else holders, holders)
        if self.items and self.scores is None and format == "baskets":
            self._scores_of_baskets()
        if self.items and self.keys is None and len(self._cells) == 1:
            self.keys = self.take([c for c in self._cells if c.is_distinct], is_ignored=False)
        if not self.items and format == "baskets":
            self.take(self._hinted(Hint.TIME))
            self.items = self.take(self._item_slots(), is_ignored=False)
        self.items = self.items or self.take(self._cells, is_ignored=False)
        if len(self.items) == 1 and format == "baskets" and not self.asked.item_separator:
            self._check_cells(self.items[0])

    def _is_key(self, column: TableColumn, format: str) -> bool:
        """In a categorical table, site=north is as good an item as any."""
        if format == "categorical":
            return column.is_distinct
        return column.hint is not Hint.OCCASION or len(self._cells) > 1

    def _scores_of_baskets(self) -> None:
        """A list of scores may go with a list of items. One score for a whole basket is unclear."""
        named = self._hinted(*SCORES)
        possible = named or [c for c in self._cells if not c.is_nested and c.could_be_scores]
        if len(named) == 1 and named[0].is_nested:
            self.scores = self.take(named, is_ignored=False)
        elif possible and not self.existence:
            raise UnclearLayout(
                f"it is not clear what {_listed(possible)} says of a basket",
                [
                    *self._offers("existence", possible),
                    *self._offers("probability", possible),
                    Reading("items are certain", {"probability": NONE}),
                ],
            )

    # Finding and taking columns.

    @property
    def _cells(self) -> Columns:
        """The free columns that could hold items."""
        return _without(self.free, self.table.row_labels)

    @cached_property
    def _ignored_by_caller(self) -> set[str]:
        return set(map(folded, self.asked.ignore))

    def _was_not_given(self, column: TableColumn) -> bool:
        return folded(column.name) not in self._ignored_by_caller

    def _shows(self, column: TableColumn) -> bool:
        return column.hint is not Hint.UNNAMED or column not in self.table.row_labels

    def _hinted(self, *hints: Hint) -> Columns:
        return [column for column in self.free if column.hint in hints]

    def _named_keys(self) -> Columns:
        named = self._hinted(Hint.TRANSACTION) or self._hinted(*KEYS)
        return [column for column in named if not (column.is_nested or column.could_be_scores)]

    def _named_items(self, any_values: bool = False) -> Columns:
        """The columns named like a long table's items, unless they look like a wide table's."""
        named = self._hinted(Hint.ITEM) or self._hinted(Hint.PRODUCT, Hint.CLASS)
        if any_values or not named:
            return named
        is_small = len(self.free) <= 3 and bool(self.keys or self._hinted(*KEYS))
        may_be_binary = is_small and bool(self._hinted(*SCORES) or self._hinted(Hint.ITEM))
        return [
            column
            for column in named
            if not column.holds_probabilities or (may_be_binary and not column.has_fractions)
        ]

    def take(self, columns: Iterable[TableColumn], is_ignored: bool = True) -> Columns:
        """Give columns a role, or else set them aside."""
        columns = list(columns)
        self.free = _without(self.free, columns)
        self.others += columns if is_ignored else []
        return columns

    def _choose(self, role: str, fitting: Columns, possible: Columns) -> Columns:
        if len(fitting) == 1:
            return self.take(fitting, is_ignored=False)
        if role == "item":
            readings = self._offers(role, fitting or possible)
        else:
            readings = [self._key_offer([c]) for c in (fitting or possible)[:_MOST_CANDIDATES]]
            if owners := [column for column in fitting if column.hint is Hint.OWNER]:
                times = self._hinted(Hint.TIME)
                readings += [self._key_offer([owners[0], time]) for time in times[:1]]
        columns = _listed(fitting or self.table.all_columns)
        raise UnclearLayout(
            f"it is not clear which of the columns {columns} holds the {role}", readings
        )

    def _offers(self, option: str, columns: Columns) -> list[Reading]:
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

    def _key_offer(self, columns: Columns) -> Reading:
        names = list(_names(columns))
        n_distinct = encode_together([column.encoded for column in columns]).n_distinct
        meaning = (
            f"each {' with '.join(map(shown, names))} is a transaction ({n_distinct:,} in all)"
        )
        return Reading(meaning, {"transaction": names if len(names) > 1 else names[0]})

    def _ignoring(self, columns: Columns, format: str | None = None) -> dict[str, Any]:
        options = {"format": format} if format else {}
        return options | {"ignore": [*self.asked.ignore, *_names(columns)]}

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


def _has_labels(column: TableColumn) -> bool:
    """Whether its cells are text or integers, and not scores of which one is wrong."""
    return not column.holds_probabilities and (column.is_text or not column.has_fractions)


def _without(columns: Iterable[TableColumn], unwanted: Iterable[TableColumn]) -> Columns:
    left_out = set(unwanted)
    return [column for column in columns if column not in left_out]


def _one(name: Any) -> tuple[Any, ...] | None:
    return None if name is None else (name,)


def _name(columns: Columns | None) -> Any:
    return columns[0].name if columns else None


def _names(columns: Iterable[TableColumn]) -> tuple[Any, ...]:
    return tuple(column.name for column in columns)


def _listed(columns: Columns) -> str:
    return listed(_names(columns))
