"""Find the transaction, the item and the probability among a long table's columns."""

from __future__ import annotations

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import NONE, Reading, UnclearLayout
from ufim._data.tables.columns import TableColumn
from ufim._data.tables.metadata import RowGroups
from ufim._data.tables.names import (
    SCORES,
    Hint,
)
from ufim._data.tables.roles import (
    Columns,
    Roles,
    listed_names,
    without,
)


def assign_long(roles: Roles) -> None:
    """Each comes from the caller, from its name, or as the only column that is left."""
    roles.take([column for column in roles.free if column.hint is Hint.UNNAMED])
    if len(roles.items) > 1:
        raise ValueError('a long table has one item column; for several, pass format="baskets"')
    scores = roles.hinted(*SCORES) if roles.scores is None else []
    keys = roles.keys or roles.named_keys()
    labels = [c for c in without(roles.free, scores) if not c.could_be_scores]
    if not roles.items:
        named = roles.named_items(any_values=True)
        rest = without(labels, keys)
        fitting = named or (rest if len(rest) == 1 and keys else [])
        possible = fitting or [column for column in rest if column.is_text] or rest or labels
        roles.items = roles.choose("item", fitting, possible)
    if not roles.asked.format and roles.items[0].could_be_scores:
        raise UnclearLayout(
            f"{shown(roles.items[0].name)} holds fractions, and not labels",
            [
                Reading("it is an item's probabilities", {"format": "wide"}),
                Reading("they are the items", {"format": "long"}),
            ],
        )
    if not roles.keys:
        keys, labels = without(keys, roles.items), without(labels, roles.items)
        sole = labels if len(labels) == 1 else []
        if len(keys) == 1 and keys[0].hint is Hint.ROW and keys[0].is_distinct:
            keys += [c for c in labels if not (c.is_distinct or c.holds_probabilities)]
        if len(keys) > 1 and _group_alike(keys):  # as an image's id and its path do
            keys = keys[:1]
        roles.keys = roles.choose("transaction", keys or sole, labels)
    assign_rest_of_long(roles, roles.keys, roles.items[0])
    if roles.asked.item_separator is None and roles.keys[0].is_distinct:
        roles.check_cells(roles.items[0])
    elif roles.asked.item_separator is None and not roles.asked.format:
        roles.check_joined_items(roles.items[0])


def assign_rest_of_long(roles: Roles, keys: Columns, item: TableColumn) -> None:
    """Find the probabilities, and check that a key which was not given is the only one."""
    if roles.scores is None:
        named = roles.hinted(Hint.PROBABILITY) or roles.hinted(Hint.SCORE)
        single = [column for column in roles.free if not column.is_nested]
        possible = named or [c for c in single if c.could_be_scores or _are_misspelled(c, item)]
        if not possible:
            _doubt_zeros(roles, keys[0], single)
        if len(named) == 1 or not possible:
            roles.scores = roles.take(named, is_ignored=False)
        else:
            readings = roles.offers("probability", possible)
            readings += [] if named else [Reading("items are certain", {"probability": NONE})]
            doubt = f"it is not clear whether {listed_names(possible)} holds the probabilities"
            raise UnclearLayout(doubt, readings)
    if roles.asked.transaction or keys[0].hint in (Hint.TRANSACTION, Hint.OCCASION):
        return
    if splits := _splitting(roles, keys[0], item):
        key, split = keys[0].name, splits[0].name
        raise UnclearLayout(
            f"{shown(split)} varies within one {shown(key)}",
            [
                roles.key_offer([keys[0], splits[0]]),
                roles.key_offer(keys),
            ],
        )


def _are_misspelled(scores: TableColumn, item: TableColumn) -> bool:
    """Whether a column may be scores, in percent or with a slip. A price goes with its item."""
    if not scores.resembles_scores or item.is_nested:
        return False
    return scores.numbers.has_near_miss or RowGroups(item.encoded).first_change(scores) >= 0


def _doubt_zeros(roles: Roles, key: TableColumn, columns: Columns) -> None:
    """A melted table has rows for its absent items too, which a 0 or False marks."""
    for column in columns:
        is_amount = column.hint in (Hint.AMOUNT, Hint.WEIGHT)
        if not (is_amount or (len(columns) == 1 and column.holds_probabilities)):
            continue
        is_zero = column.numbers.values == 0
        if is_zero.any() and (is_amount or RowGroups(key.encoded).first_change(column) >= 0):
            raise UnclearLayout(
                f"{roles.table.place(int(is_zero.argmax()))}: {shown(column.name)} is "
                f"{shown(column.cell(int(is_zero.argmax())))}; if that means that the item is "
                "absent, such rows must be marked by a column of 0 and 1, or removed",
                [
                    *roles.offers("probability", [column] if column.holds_probabilities else []),
                    Reading("every row's item is present", {"probability": NONE}),
                ],
            )


def _splitting(roles: Roles, key: TableColumn, item: TableColumn) -> Columns:
    """The columns that may tell apart several transactions of one user, site or file."""
    times = roles.hinted(Hint.TIME)
    texts = [c for c in without(roles.free, times) if not c.is_nested and c.is_text]
    if item.is_nested or not (times or texts):
        return []
    by_key, by_item = RowGroups(key.encoded), RowGroups(item.encoded)
    texts = [column for column in texts if by_item.first_change(column) >= 0]
    return [column for column in times + texts if by_key.first_change(column) >= 0]


def _group_alike(keys: Columns) -> bool:
    first, *others = (key.encoded.codes for key in keys)
    return all(np.array_equal(first, codes) for codes in others)
