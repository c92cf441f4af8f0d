"""Decide a table's format and what each column is for, or ask.

A role comes from the caller, from a well-known name, or from the only reading that fits all the
cells. Every reading that an error offers has first been tried on the table.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import TABLE_FORMATS, Layout, Reading, UnclearLayout, requested
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.long_roles import assign_long, assign_rest_of_long
from ufim._data.tables.names import (
    KEYS,
    SCORES,
    Hint,
    is_slot,
)
from ufim._data.tables.roles import (
    Columns,
    Roles,
    find_column,
    listed_names,
    names_of,
    without,
)
from ufim._data.tables.row_roles import assign_listed, assign_wide

_MOST_SEQUELS = 4  # ways in which one reading is carried on
_MOST_QUESTIONS = 3  # that one reading answers: the item, the transaction and the probability


def resolve(table: Table, asked: Layout) -> Layout:
    """Fill in what the caller left open."""
    try:
        return _layout(Roles(table, asked))
    except UnclearLayout as unclear:
        if not table.n_rows:  # every reading gives no transactions
            return table.syntax._replace(format="wide", transaction=(), item=())
        doubt, readings = unclear.doubt, unclear.readings
    raise UnclearLayout(doubt, _completed(table, asked, readings, _MOST_QUESTIONS))


def confirm(table: Table, asked: Layout, layout: Layout, no_scores: set[Any]) -> None:
    """Raise the doubts that more rows can bring about a long table's `layout`."""
    roles = Roles(table, asked._replace(item=layout.item))
    keys = roles.keys or [find_column(table, n, "transaction") for n in layout.transaction or ()]
    roles.take([*keys, *(c for c in roles.free if c.name in no_scores and c.hint is not Hint.TIME)])
    assign_rest_of_long(roles, keys, roles.items[0])


def _completed(table: Table, asked: Layout, readings: list[Reading], depth: int) -> list[Reading]:
    """Keep the readings that fit, each with the answers to the questions that it leads to."""
    kept = []
    for meaning, options in readings:
        tried = requested(**asked._asdict() | options)
        try:
            _layout(Roles(table, tried))
            kept.append(Reading(meaning, options))
        except UnclearLayout as further:
            # An item column would make the table long, and so undo an answer for a wide one.
            is_long = options.get("format") == "long"
            following = [
                r for r in further.readings if depth and (is_long or "item" not in r.options)
            ]
            kept += [
                Reading(f"{meaning}, and {also}", options | more)
                for also, more in _completed(table, tried, following, depth - 1)
                if "format" not in more or more["format"] == options.get("format", "long")
            ][:_MOST_SEQUELS]
        except (ValueError, TypeError):
            pass
    distinct = {repr(sorted(reading.options.items())): reading for reading in reversed(kept)}
    return [reading for reading in kept if reading in distinct.values()]


def _layout(roles: Roles) -> Layout:
    format = roles.asked.format if roles.asked.format in TABLE_FORMATS else _format_of(roles)
    if roles.scores and format not in ("long", "baskets"):
        raise ValueError(f"probability= names a column of a long table, not of a {format} one")
    if roles.asked.item_separator and format not in ("long", "baskets"):
        raise ValueError(f"item_separator= splits cells of items, which a {format} table lacks")
    if format == "long":
        assign_long(roles)
    elif format == "wide":
        assign_wide(roles)
    else:
        assign_listed(roles, format)
    ignored = {*roles.others, *roles.free}
    return roles.table.syntax._replace(
        format=format,
        transaction=names_of(roles.keys or []),
        item=names_of(roles.items),
        probability=_name(roles.scores),
        item_separator=roles.asked.item_separator,
        ignore=names_of(c for c in roles.table.all_columns if c in ignored and roles.shows(c)),
        existence=_name(roles.existence),
        counts=_name(roles.counts),
    )


def _name(columns: Columns | None) -> Any:
    return columns[0].name if columns else None


def _format_of(roles: Roles) -> str:
    if roles.asked.item_separator or any(column.is_nested for column in roles.items):
        return "baskets"
    if len(roles.items) > 1:
        return "baskets" if all(column.is_text for column in roles.items) else "wide"
    if roles.items or roles.scores is not None:
        return "long"
    if roles.item_slots():
        return "baskets"
    items = roles.named_items()
    if any(column.is_nested for column in items or roles.free):
        return "baskets"
    keys = roles.keys or roles.named_keys()
    scores = roles.hinted(*SCORES)
    row_names = [column for column in roles.table.columns[:1] if column.hint is Hint.UNNAMED]
    rest = without(roles.cells, [*items, *keys, *scores, *row_names])
    if items and (keys or scores or (len(rest) == 1 and not rest[0].could_be_scores)):
        return _long_or_wide(roles, items[0], keys, scores, rest)
    if keys and len(rest) == 1 and rest[0].hint not in (Hint.TIME, Hint.NOTE):
        is_label = rest[0].is_text or (scores and not rest[0].holds_probabilities)
        if is_label:
            return "long"
    if scores and (keys or roles.hinted(Hint.TIME)) and not any(c.could_be_scores for c in rest):
        has_labels = any(c.is_text and c.hint is not Hint.TIME for c in rest)
        if has_labels:
            return "long"
    return "baskets" if _are_slots(roles, [*items, *scores, *rest]) else "wide"


def _long_or_wide(
    roles: Roles, item: TableColumn, keys: Columns, scores: Columns, rest: Columns
) -> str:
    """A classifier's scores may have its verdict beside them, which looks like an item."""
    across = [c for c in rest if c.holds_probabilities and c.hint not in KEYS]
    keys_repeat = bool(across and keys) and not any(key.is_distinct for key in keys)
    if not across or (keys_repeat and (scores or not 1 < len(across) == len(rest))):
        return "long"
    if not keys and len(across) < len(rest):
        return "long"
    if item.hint is Hint.CLASS and len(across) > 1 and not (scores or keys_repeat):
        return "wide"
    left_out = without([*scores, item, *rest], across)
    raise UnclearLayout(
        f"the items may be the values of {shown(item.name)}, or the columns {listed_names(across)}",
        [
            Reading(f"{shown(item.name)} holds the items", {"format": "long"}),
            Reading("each of those columns is an item", roles.ignoring(left_out, "wide")),
        ],
    )


def _are_slots(roles: Roles, columns: Columns) -> bool:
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
