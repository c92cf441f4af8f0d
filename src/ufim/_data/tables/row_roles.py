"""Find the key and the items of a table that has a row for each transaction."""

from __future__ import annotations

from functools import partial
from typing import NoReturn

from ufim._data.labels import shown
from ufim._data.layout import NONE, Reading, UnclearLayout
from ufim._data.tables.cells import NotANumber
from ufim._data.tables.columns import TableColumn
from ufim._data.tables.names import (
    ITEMS,
    KEYS,
    SCORES,
    Hint,
    ends_in_id,
    folded,
)
from ufim._data.tables.roles import (
    AS_CATEGORIES,
    Columns,
    Roles,
    has_labels,
    listed_names,
    without,
)
from ufim._data.validation import Fault

_MOST_IGNORED = 100  # columns that one reading lists
_DESCRIPTIONS = (Hint.CLASS, Hint.TIME, Hint.NOTE)


def assign_wide(roles: Roles) -> None:
    """Every column that is no id or description must hold probabilities."""
    cells = roles.cells
    roles.table.in_threads([partial(getattr, c, "holds_probabilities") for c in cells])
    _row_key(roles, _row_ids(roles))
    if roles.items:
        cells = roles.items
    else:
        roles.take(filter(has_labels, roles.hinted(*_DESCRIPTIONS)))
        cells = roles.cells
    misfits = [column for column in cells if not column.holds_probabilities]
    if roles.keys is None and not roles.items and len(misfits) < len(cells):
        texts = [c for c in (*misfits, *roles.others) if c.is_text and roles.was_not_given(c)]
        roles.keys = roles.take([column for column in texts if column.is_distinct][:1])
        roles.others = without(roles.others, roles.keys)
        misfits = without(misfits, roles.keys)
    if roles.asked.format == "wide" and not roles.items:
        roles.take([column for column in misfits if column.is_text])
        misfits = [column for column in misfits if not column.is_text]
    items = roles.items or roles.cells
    if misfits or (roles.table.columns and not items):
        _refuse_as_wide(roles, misfits, without(items, misfits))
    if roles.asked.format != "wide":
        _doubt_items(roles, items)
    for column in items:
        if column.hint is Hint.UNNAMED and not roles.items:
            raise UnclearLayout(
                f"column {roles.table.columns.index(column) + 1} has no name",
                [Reading("it is no item", roles.ignoring([column]))],
            )
    roles.items = roles.take(items, is_ignored=False)


def _row_ids(roles: Roles) -> Columns:
    """The columns that name a wide table's rows. An item may be called "order" too."""
    found = []
    for column in roles.free:
        is_plain = column.hint is Hint.TRANSACTION or ends_in_id(column.name)
        if column.hint is Hint.UNNAMED:
            is_plain = column in (roles.table.columns[:1] + list(roles.table.row_labels))
        if not (is_plain or column.hint in KEYS):
            continue
        if column.is_empty or has_labels(column) or column in roles.table.row_labels:
            found.append(column)
        elif not column.holds_probabilities:
            found += [column] if is_plain else []
        elif column.has_fractions or column.dtype == bool or roles.keys == []:
            continue
        elif is_plain and (column.is_distinct or any(c.has_fractions for c in roles.free)):
            found.append(column)
        elif roles.keys is None and (is_plain or column.is_distinct):
            raise UnclearLayout(
                f"{shown(column.name)} may name the rows, or be an item",
                [roles.key_offer([column]), Reading("it is an item", {"transaction": NONE})],
            )
    return found


def _row_key(roles: Roles, ids: Columns) -> None:
    """The best of the columns that name the rows is their key, and the rest are metadata."""
    ids = [column for column in ids if not column.is_nested]
    ranked = sorted(ids, key=lambda c: (c.hint is Hint.UNNAMED, c.hint is not Hint.TRANSACTION))
    if roles.keys is None and ranked:
        roles.keys = roles.take(ranked[:1], is_ignored=False)
    roles.take(without(ranked, roles.keys or []))


def _doubt_items(roles: Roles, items: Columns) -> None:
    """Some names say that a column of probabilities is about the row, and is no item."""
    for column in items:
        if column.hint not in (*SCORES, Hint.WEIGHT) or not column.has_fractions:
            continue
        if folded(column.name) != "p" or len(items) == 1:
            raise UnclearLayout(
                f"{shown(column.name)} is no usual name for an item",
                [
                    *roles.offers("item", [c for c in roles.others if c.is_text]),
                    Reading("it is how likely the row is real", {"existence": column.name}),
                    Reading("it is no item", roles.ignoring([column])),
                    Reading("it is an item", {"format": "wide"}),
                ],
            )


def _refuse_as_wide(roles: Roles, misfits: Columns, items: Columns) -> NoReturn:
    """Name the first cell that is no probability, with the other ways to read the table."""
    set_aside = roles.others or ([] if roles.asked.transaction else roles.keys or [])
    suspects = misfits or list(filter(roles.was_not_given, set_aside))
    texts = [column for column in suspects if column.is_text]
    if len(texts) == 1 and not items:
        roles.check_cells(texts[0])
    whole = [c for c in suspects if c.numbers.first_word < 0 and not c.has_fractions]
    unnamed_scores = [column for column in items if column.hint not in SCORES]
    readings = []
    # Beside a long table's items, one column may be its probabilities, and one its key.
    could_be_long = sum(c.has_fractions for c in unnamed_scores[:3]) < 2 and len(unnamed_scores) < 3
    if not roles.asked.format and (could_be_long if texts else not unnamed_scores):
        # Of user_id and movie_id, only one is the key.
        ids = [c for c in roles.others if c.hint in KEYS and roles.was_not_given(c)]
        names = [column for column in texts if column.hint is not Hint.TIME]
        readings += roles.offers("item", list(dict.fromkeys(names or ids + whole or texts)))
    if items:
        counts = [column for column in whole if not (column.numbers.values < 0).any()]
        if len(misfits) == len(counts) == 1:
            readings += roles.offers("counts", counts)
        if len(misfits) <= _MOST_IGNORED:
            meaning = f"the items do not include {listed_names(misfits)}"
            readings.append(Reading(meaning, roles.ignoring(misfits)))
        if not roles.keys:
            readings += [roles.key_offer([c]) for c in (texts + whole)[:2] if c.is_distinct]
    if (texts or not items) and not any(c.has_fractions for c in items + suspects):
        readings.append(AS_CATEGORIES)
        if not items:
            below = {"header": True} if roles.table.syntax.header else {}
            readings.append(Reading("each cell is an item", {"format": "baskets"} | below))
    if not misfits:
        doubt = f"none of the columns {listed_names(roles.table.columns)} holds probabilities"
        raise UnclearLayout(doubt, readings)
    may_be_scaled = not texts and (len(misfits) > 1 or not (items or readings))
    raise UnclearLayout(_misfit(roles, (texts or misfits)[0], may_be_scaled), readings)


def _misfit(roles: Roles, column: TableColumn, may_be_scaled: bool) -> str:
    values, row, _ = column.numbers
    if column.is_text:
        return f"column {shown(column.name)} holds text, such as {shown(column.cell(row))}"
    if row >= 0:
        return NotANumber(column.cell(row)).explain(roles.table.place(row), column.name)
    row = int(((values < 0) | (values > 1)).argmax())
    fault = Fault(row, 0, 0, float(values[row]), False)
    return fault.explain(roles.table.place(row), column.name, may_be_scaled)


def assign_listed(roles: Roles, format: str) -> None:
    """Cells that are items or, in baskets, hold several."""
    cells = roles.cells
    _row_key(
        roles,
        [
            column
            for column in roles.free
            if (column.hint is Hint.UNNAMED and column not in roles.table.columns[1:])
            or (column.hint in KEYS and not column.is_nested and _is_key(roles, column, format))
        ],
    )
    holders = [c for c in roles.cells if c.is_nested] if format == "baskets" else []
    if format == "baskets" and not roles.items and (holders or roles.asked.item_separator):
        holders = holders or [c for c in roles.cells if c.is_text] or roles.cells or cells
        named = [column for column in holders if column.hint in (*ITEMS, Hint.OCCASION)]
        holders = without(holders, roles.hinted(*SCORES)) or holders
        roles.items = roles.choose("item", named if len(named) == 1 else holders, holders)
    if roles.items and roles.scores is None and format == "baskets":
        _scores_of_baskets(roles)
    _doubt_counts(roles)
    if roles.items and roles.keys and not roles.asked.format:
        _doubt_repeats(roles, roles.keys)
    if roles.items and roles.keys is None and len(roles.cells) == 1:
        roles.keys = roles.take([c for c in roles.cells if c.is_distinct], is_ignored=False)
    if not roles.items and format == "baskets":
        roles.take(roles.hinted(Hint.TIME))
        roles.items = roles.take(roles.item_slots(), is_ignored=False)
    roles.items = roles.items or roles.take(roles.cells, is_ignored=False)
    if not roles.items and roles.keys and roles.table.n_rows and len(roles.table.columns) > 1:
        raise ValueError("every column is an id or is ignored; name the items' with item=")
    if len(roles.items) == 1 and format == "baskets" and not roles.asked.item_separator:
        roles.check_cells(roles.items[0])


def _doubt_counts(roles: Roles) -> None:
    """A table of distinct rows may say how often each occurs."""
    for column in roles.hinted(Hint.WEIGHT) if not roles.counts else ():
        if not (column.is_nested or column.numbers.first_word >= 0 or column.has_fractions):
            raise UnclearLayout(
                f"it is not clear what {shown(column.name)} says of a row",
                [
                    *roles.offers("counts", [column]),
                    Reading(f"{shown(column.name)} is left out", roles.ignoring([column])),
                ],
            )


def _doubt_repeats(roles: Roles, keys: Columns) -> None:
    """Rows of baskets with one key may be one transaction, unless the key is just their owner."""
    names_transactions = roles.asked.transaction or keys[0].hint in (
        Hint.TRANSACTION,
        Hint.OCCASION,
    )
    if names_transactions and len(keys) == len(roles.items) == 1 and not keys[0].is_distinct:
        raise UnclearLayout(
            f"several rows have the same {shown(keys[0].name)}",
            [
                Reading("they are one transaction", {"format": "long"}),
                Reading("each row is a transaction", {"format": "baskets"}),
            ],
        )


def _is_key(roles: Roles, column: TableColumn, format: str) -> bool:
    """In a categorical table, site=north is as good an item as any."""
    if format == "categorical":
        return column.is_distinct
    return column.hint is not Hint.OCCASION or len(roles.cells) > 1


def _scores_of_baskets(roles: Roles) -> None:
    """A list of scores may go with a list of items. One score for a whole basket is unclear."""
    named = roles.hinted(*SCORES)
    possible = named or [
        c for c in roles.cells if c.resembles_scores or (not c.is_nested and c.could_be_scores)
    ]
    if len(named) == 1 and named[0].is_nested:
        roles.scores = roles.take(named, is_ignored=False)
    elif possible and not roles.existence:
        raise UnclearLayout(
            f"it is not clear what {listed_names(possible)} says of a basket",
            [
                *roles.offers("existence", [c for c in possible if c.holds_probabilities]),
                *roles.offers("probability", possible),
                Reading("items are certain", {"probability": NONE}),
            ],
        )
