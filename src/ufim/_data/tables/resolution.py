"""Decide a table's format and what each column is for, or ask.

A role comes from the caller, from a well-known name, or from the only reading that fits all the
cells. Every reading that an error offers has first been tried on the table.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import TABLE_FORMATS, Layout, Reading, UnclearLayout, requested
from ufim._data.tables.basket_roles import assign_baskets, assign_categorical
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.long_roles import assign_long, assign_scores, check_key
from ufim._data.tables.names import KEYS, SCORES, Hint, is_slot
from ufim._data.tables.roles import Roles, find_column, listed_names, names_of, without
from ufim._data.tables.wide_roles import assign_wide

_MOST_SEQUELS = 4  # ways in which one reading is carried on
_MOST_QUESTIONS = 3  # that one reading answers: the item, the transaction and the probability
_ASSIGNERS = {
    "wide": assign_wide,
    "long": assign_long,
    "baskets": assign_baskets,
    "categorical": assign_categorical,
    "conditions": assign_categorical,
}


def resolve(table: Table, asked: Layout) -> Layout:
    """Fill in what the caller left open."""
    try:
        return _layout(table, asked)
    except UnclearLayout as unclear:
        if not table.n_rows:  # every reading gives no transactions
            return table.syntax._replace(format="wide", transaction=(), item=())
        doubt, readings = unclear.doubt, unclear.readings
    raise UnclearLayout(doubt, _completed(table, asked, readings, _MOST_QUESTIONS))


def confirm(table: Table, asked: Layout, layout: Layout, no_scores: set[Any]) -> None:
    """Raise the doubts that more rows can bring about a long table's `layout`.

    `no_scores` names the columns that earlier rows have shown to hold no probabilities.
    """
    roles = Roles(table, asked._replace(item=layout.item))
    keys = [find_column(table, name, "transaction") for name in layout.transaction or ()]
    roles.take([*keys, *(c for c in roles.free if c.name in no_scores and c.hint is not Hint.TIME)])
    assign_scores(roles, keys[0], roles.items[0])
    check_key(roles, keys[0], roles.items[0])


def _layout(table: Table, asked: Layout) -> Layout:
    roles = Roles(table, asked)
    format = asked.format if asked.format in TABLE_FORMATS else _format_of(roles)
    if roles.scores and format not in ("long", "baskets"):
        raise ValueError(f"probability= names a column of a long table, not of a {format} one")
    if asked.item_separator and format not in ("long", "baskets"):
        raise ValueError(f"item_separator= splits cells of items, which a {format} table lacks")
    _ASSIGNERS[format](roles)
    unnamed_index = [column for column in table.row_labels if column.hint is Hint.UNNAMED]
    ignored = set(without([*roles.ignored, *roles.free], unnamed_index))
    return table.syntax._replace(
        format=format,
        transaction=names_of(roles.keys or []),
        item=names_of(roles.items),
        probability=_only_name(roles.scores),
        item_separator=asked.item_separator,
        ignore=names_of(column for column in table.all_columns if column in ignored),
        existence=_only_name(roles.existence),
        counts=_only_name(roles.counts),
        **{name: getattr(asked, name) for name in ("bins", "sd", "categories", "missing")},
    )


def _only_name(columns: Columns | None) -> Any:
    return columns[0].name if columns else None


def _completed(table: Table, asked: Layout, readings: list[Reading], depth: int) -> list[Reading]:
    """Keep the readings that fit, each with the answers to the questions that it leads to."""
    kept = []
    for meaning, options in readings:
        tried = requested(**asked.keywords | options)
        try:
            _layout(table, tried)
            kept.append(Reading(meaning, options))
        except UnclearLayout as further:
            format = options.get("format")
            # An item column would make the table long, and so undo an answer for a wide one.
            answers = [r for r in further.readings if format == "long" or "item" not in r.options]
            kept += [
                Reading(f"{meaning}, and {also}", options | more)
                for also, more in _completed(table, tried, answers if depth else [], depth - 1)
                if more.get("format") in (None, format or "long")
            ][:_MOST_SEQUELS]
        except (ValueError, TypeError):
            pass
    return [r for at, r in enumerate(kept) if all(r.options != k.options for k in kept[:at])]


def _format_of(roles: Roles) -> str:
    """Tell the format from the caller's options, or else from the columns' names and cells."""
    if roles.asked.item_separator or any(column.is_nested for column in roles.items):
        return "baskets"
    if len(roles.items) > 1:
        return "baskets" if all(column.is_text for column in roles.items) else "wide"
    if roles.items or roles.scores is not None:
        return "long"
    items = _likely_items(roles)
    if roles.item_slots() or any(column.is_nested for column in items or roles.free):
        return "baskets"
    keys, scores = roles.keys or roles.named_keys(), roles.hinted(*SCORES)
    index = [column for column in roles.table.columns[:1] if column.hint is Hint.UNNAMED]
    rest = without(roles.possible_items, [*items, *keys, *scores, *index])
    if items and (keys or scores or (len(rest) == 1 and not rest[0].could_be_scores)):
        return _long_or_wide(roles, items[0], keys, scores, rest)
    if _has_unnamed_items(roles, keys, scores, rest):
        return "long"
    return "baskets" if _are_padded_baskets([*items, *scores, *rest]) else "wide"


def _likely_items(roles: Roles) -> Columns:
    """The columns named like a long table's items, unless their cells are a wide table's."""
    has_key = roles.keys or roles.hinted(*KEYS)
    is_bare_item = len(roles.free) <= 3 and roles.hinted(Hint.ITEM)
    may_be_0_and_1 = has_key and (roles.hinted(*SCORES) or is_bare_item)  # as two classes are
    return [
        column
        for column in roles.named_items()
        if not column.holds_probabilities or (may_be_0_and_1 and not column.has_fractions)
    ]


def _has_unnamed_items(roles: Roles, keys: Columns, scores: Columns, rest: Columns) -> bool:
    """Whether one of the `rest` must be a long table's items, though its name does not say so."""
    is_only_column = keys and len(rest) == 1 and rest[0].hint not in (Hint.TIME, Hint.NOTE)
    if is_only_column and (rest[0].is_text or (scores and not rest[0].holds_probabilities)):
        return True
    if not (scores and (keys or roles.hinted(Hint.TIME))) or any(c.could_be_scores for c in rest):
        return False
    return any(column.is_text and column.hint is not Hint.TIME for column in rest)


def _long_or_wide(
    roles: Roles, item: TableColumn, keys: Columns, scores: Columns, rest: Columns
) -> str:
    """A classifier's scores may have its verdict beside them, which looks like an item."""
    across = [c for c in rest if c.holds_probabilities and c.hint not in KEYS]  # a wide one's items
    if not across or (not keys and len(across) < len(rest)):
        return "long"
    keys_repeat = keys and not any(key.is_distinct for key in keys)
    are_all_across = 1 < len(across) == len(rest)
    if keys_repeat and (scores or not are_all_across):
        return "long"
    if item.hint is Hint.CLASS and len(across) > 1 and not (scores or keys_repeat):
        return "wide"
    as_wide = {"format": "wide"} | roles.ignoring(without([*scores, item, *rest], across))
    raise UnclearLayout(
        f"the items may be the values of {shown(item.name)}, or the columns {listed_names(across)}",
        [
            Reading(f"{shown(item.name)} holds the items", {"format": "long"}),
            Reading("each of those columns is an item", as_wide),
        ],
    )


def _are_padded_baskets(columns: Columns) -> bool:
    """Whether the columns hold labels of one kind, with empty cells only at the ends of rows."""
    if not columns or any(c.holds_probabilities and not c.is_empty for c in columns):
        return False
    if any(column.has_fractions for column in columns):
        return False
    gaps = np.stack([column.encoded.codes == column.encoded.missing_code for column in columns])
    if not gaps.any() or (gaps[:-1] & ~gaps[1:]).any():
        return False
    if all(is_slot(column.name) or str(column.name).isdecimal() for column in columns):
        return True
    first, *later = ({*column.encoded.labels()} - {None} for column in columns)
    return columns[0].is_text and any(first & labels for labels in later)
