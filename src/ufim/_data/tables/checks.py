"""Signs that a table has been misread, though each column got a role.

Each check raises UnclearLayout with the readings that would settle its doubt. Options that the
caller gave have settled theirs.
"""

from __future__ import annotations

from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from ufim._data.encoding import encode_together
from ufim._data.labels import shown
from ufim._data.layout import JOINERS, NONE, Reading, UnclearLayout
from ufim._data.tables import proposals
from ufim._data.tables.columns import Columns, TableColumn
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, folded
from ufim._data.tables.proposals import as_key, as_role, n_runs
from ufim._data.tables.roles import Roles, listed_names, without

_AS_CERTAIN = Reading("every item is certain", {"probability": NONE})


def check_wide(roles: Roles) -> None:
    """Ask if a column of probabilities may be no item, or the table may lie on its side."""
    table, items = roles.table, roles.items
    for column in items:
        if column.hint is Hint.UNNAMED:
            raise UnclearLayout(
                f"column {table.columns.index(column) + 1} has no name",
                [Reading("it is no item", roles.ignoring([column]))],
            )
    if roles.asked.format == "wide":
        return
    as_items = Reading("each column of numbers is an item", {"format": "wide"})
    beside = without([*roles.ignored, *(roles.keys or [])], table.row_labels)
    if not roles.asked.ignore:
        for reading in proposals.as_pairs(table, beside, items):
            doubt = f"{listed_names(items)} may be the scores of the labels beside them"
            raise UnclearLayout(doubt, [reading, as_items])
    if roles.keys and not roles.asked.transaction and proposals.lies_on_its_side(roles.keys, items):
        raise UnclearLayout(
            f"{shown(roles.keys[0].name)} may name the items, and not the transactions",
            [proposals.AS_TRANSPOSED, as_items],
        )
    suspects = [column for column in items if _describes_rows(roles, column)]
    if suspects:
        scores = [column for column in suspects if column.hint in (*SCORES, Hint.WEIGHT)]
        raise UnclearLayout(
            f"{listed_names(suspects)} may describe the rows, and be no item",
            [
                *as_role(
                    "item", [c for c in beside if c.is_text and scores and c.hint not in KEYS]
                ),
                Reading(
                    f"the items do not include {listed_names(suspects)}", roles.ignoring(suspects)
                ),
                as_items,
                *as_role("existence", scores),
            ],
        )


def _describes_rows(roles: Roles, column: TableColumn) -> bool:
    """Return whether a column that fits a wide table is more like a score, a time or a number."""
    items = roles.items
    if column.hint in (*SCORES, Hint.WEIGHT):
        is_letter = folded(column.name) == "p" and len(items) > 1  # items may be named by letters
        return column.has_fractions and not is_letter
    if column.hint is Hint.TIME:
        # "daytime" may be a tag. Times never fall, or come as a start and an end.
        values = column.numbers.values
        is_paired = column.has_fractions and sum(c.hint is Hint.TIME for c in items) > 1
        return is_paired or (len(values) > 2 and bool((values[1:] >= values[:-1]).all()))
    if roles.asked.values and not roles.keys and column is items[0] and not column.has_fractions:
        return len(column) > 3 and bool((np.diff(column.numbers.values) == 1).all())
    return False


def check_long(roles: Roles) -> None:
    """Ask if a long table's items are no plain labels, or if an ignored column matters."""
    assert roles.keys
    _check_cells(roles, is_one_row_each=roles.keys[0].is_distinct)
    check_ignored(roles)


def check_ignored(roles: Roles) -> None:
    """Ask if a long table's ignored column may hold probabilities, or tell transactions apart."""
    assert roles.keys
    if roles.scores is None:
        _check_ignored_numbers(roles, roles.keys[0], roles.items[0])
    if not roles.asked.transaction and not roles.items[0].holds_lists:
        _check_key(roles, roles.keys[0], roles.items[0])


def _check_ignored_numbers(roles: Roles, key: TableColumn, item: TableColumn) -> None:
    columns = [column for column in roles.free if not column.holds_lists]
    possible = [c for c in columns if c.could_be_scores or _are_misspelled_scores(c, item)]
    if possible:
        raise UnclearLayout(
            f"it is not clear whether {listed_names(possible)} holds the probabilities",
            [*as_role("probability", possible[:2]), _AS_CERTAIN],
        )
    # A melted table has rows for its absent items too, which a 0 or False marks.
    for column in columns:
        is_amount = column.hint in (Hint.AMOUNT, Hint.WEIGHT)
        if not is_amount and (len(columns) > 1 or column.is_text or column.hint is not Hint.OTHER):
            continue
        zeros = np.flatnonzero(column.numbers.values == 0)
        if len(zeros) and (is_amount or (column.varies_within(key) and _crosses(column, item))):
            values = {} if column.holds_probabilities else {"values": "presence"}
            row = int(zeros[0])
            raise UnclearLayout(
                f"{roles.table.place(row)}: {shown(column.name)} is {shown(column.cell(row))}",
                [Reading("that means absent", {"probability": column.name} | values), _AS_CERTAIN],
            )


def _are_misspelled_scores(scores: TableColumn, item: TableColumn) -> bool:
    """Return whether a column may be scores, in percent or with a slip. A price has its item."""
    if not scores.resembles_scores or item.is_nested:
        return False
    return scores.numbers.has_near_miss or scores.varies_within(item)


def _crosses(column: TableColumn, item: TableColumn) -> bool:
    """Return whether a column says more than the item does, as a description or a code does not."""
    return not item.is_nested and column.varies_within(item)


def _check_key(roles: Roles, key: TableColumn, item: TableColumn) -> None:
    """A column may split the key, as dates do a customer, or cross it, as plots do a visit."""
    order = roles.table.all_columns
    for column in roles.hinted(Hint.TIME) + without(roles.free, roles.hinted(Hint.TIME)):
        if column.holds_lists or not column.varies_within(key):
            continue
        is_time = column.hint is Hint.TIME
        is_outer = order.index(column) < order.index(key) and not column.is_distinct
        if not is_time and (column.has_fractions or not (is_outer or _crosses(column, item))):
            continue
        joint = encode_together([key.encoded, column.encoded])
        groups_rows = joint.n_distinct < len(key)
        may_split = (is_time or column.is_text) and not roles.is_key_certain(key)
        restarts = (
            n_runs(key.encoded) > key.encoded.n_distinct and n_runs(joint) == joint.n_distinct
        )
        if may_split or (groups_rows and (is_outer or restarts)):
            readings = [as_key(sorted([key, column], key=order.index)), as_key([key])]
            raise UnclearLayout(
                f"{shown(column.name)} varies within one {shown(key.name)}",
                readings if groups_rows else readings[::-1],
            )


def check_baskets(roles: Roles) -> None:
    """Ask if an ignored column may hold probabilities or counts, or if rows may belong together."""
    if roles.scores is None and not roles.existence:
        possible = roles.hinted(*SCORES) or [
            column
            for column in roles.possible_items
            if column.resembles_scores or (not column.holds_lists and column.could_be_scores)
        ]
        # The best score of a row says nothing new beside the scores in its records.
        if possible and not any(column.holds_scored_items for column in roles.items):
            raise UnclearLayout(
                f"it is not clear what {listed_names(possible)} says of a basket",
                [
                    *proposals.as_pairs(roles.table, roles.items, possible),
                    *as_role("existence", [c for c in possible[:1] if c.holds_probabilities]),
                    *as_role("probability", possible[:1]),
                    _AS_CERTAIN,
                ],
            )
    check_counts(roles, roles.free)
    _check_cells(roles, is_one_row_each=len(roles.items) == 1)
    if len(roles.items) > 2 and not roles.asked.item and not roles.items[0].holds_names:
        first, *others = roles.items
        lengths = sum(c.encoded.codes != c.encoded.missing_code for c in others)
        if np.array_equal(first.numbers.values, lengths):
            roles.items, roles.ignored = others, [*roles.ignored, first]  # it only counts them
    keys = roles.keys or []
    may_be_long = len(roles.items) == len(keys) == 1 and not roles.asked.format
    if may_be_long and roles.is_key_certain(keys[0]) and not keys[0].is_distinct:
        raise UnclearLayout(
            f"several rows have the same {shown(keys[0].name)}",
            [
                Reading("they are one transaction", {"format": "long"}),
                Reading("each row is a transaction", {"format": "baskets"}),
            ],
        )


def check_counts(roles: Roles, columns: Columns) -> None:
    """Ask about a column that may say how often each row occurs."""
    for column in [] if roles.counts else columns:
        is_named = column.hint is Hint.WEIGHT and not column.is_nested
        if is_named and not (column.numbers.has_words or column.has_fractions):
            ignored = Reading("it is left out", roles.ignoring([column]))
            as_item = Reading("it is like the others", {"item": [c.name for c in roles.free]})
            raise UnclearLayout(
                f"it is not clear what {shown(column.name)} says of a row",
                [*([] if roles.items else [as_item]), *as_role("counts", [column]), ignored],
            )


def _check_cells(roles: Roles, is_one_row_each: bool) -> None:
    """Ask if the items are fractions, or if a cell may hold several."""
    asked = roles.asked
    for column in roles.items:
        if column.holds_lists:
            _refuse_vectors(column)
        elif column.could_be_scores and not asked.format:
            formats = "wide", "long" if len(roles.items) == 1 else "baskets"
            raise UnclearLayout(
                f"{shown(column.name)} holds fractions, and not labels",
                [
                    Reading("it is an item's probabilities", {"format": formats[0]}),
                    Reading("they are the items", {"format": formats[1]}),
                ],
            )
    if len(roles.items) != 1 or asked.format or asked.item_separator:
        return
    (column,) = roles.items
    is_plural = column.hint in ITEMS and folded(column.name).endswith("s")
    if column.holds_lists or column.has_number_type or not (is_plural or is_one_row_each):
        return
    texts = dict.fromkeys(label for label in column.encoded.labels() if isinstance(label, str))
    for joiner, text in product(JOINERS + " " * (is_plural and is_one_row_each), texts):
        # A long table's names may hold commas, but hardly with another item's name between.
        parts = text.split(joiner)
        if len(parts) > 1 and (is_one_row_each or any(part.strip() in texts for part in parts)):
            whole = {"item": column.name, "format": "baskets" if is_one_row_each else "long"}
            raise UnclearLayout(
                f"{shown(text)} in column {shown(column.name)} may be several items",
                [proposals.as_joined(column, joiner), Reading("a cell is one item", whole)],
            )


def _refuse_vectors(column: TableColumn) -> None:
    """Lists of fractions, or equally long lists of 0 and 1, give items by place and name none."""
    cells = [cell for cell in column.opening.lists.cells() if cell is not None]
    if not cells or not all(isinstance(cell, list | np.ndarray) for cell in cells):
        return
    are_marks = len(set(map(len, cells))) == 1 and len(cells[0]) > 2 and all(map(_is_binary, cells))
    if are_marks or column.resembles_scores:
        raise ValueError(
            f"column {shown(column.name)} holds lists of probabilities, and not of items; to read "
            "them as the rows of a matrix, pass numpy.stack of the column to ufim.Database"
        )


def _is_binary(cell: Any) -> bool:
    return all(isinstance(x, Real | np.bool_) and x in (0, 1) for x in cell)
