"""Find the key and the items of a table whose cells name items: baskets, or categories."""

from __future__ import annotations

from ufim._data.labels import shown
from ufim._data.layout import NONE, Reading, UnclearLayout
from ufim._data.tables.columns import TableColumn
from ufim._data.tables.joined_cells import check_lone_cells
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint
from ufim._data.tables.roles import Roles, listed_names, offers, without


def assign_categorical(roles: Roles) -> None:
    """Only distinct values are ids, since site=north is as good an item as any."""
    roles.take_ids(
        [c for c in roles.free if _is_index(roles, c) or (c.hint in KEYS and c.is_distinct)]
    )
    if roles.asked.format != "conditions":
        _doubt_counts(roles)
    _take_key_beside_items(roles)
    _take_the_rest(roles)


def assign_baskets(roles: Roles) -> None:
    """One column holds whole baskets, or each of several holds one item."""
    columns = roles.possible_items
    # A lone column named "basket" holds the baskets, and not their ids.
    keys = roles.hinted(*(hint for hint in KEYS if len(columns) > 1 or hint is not Hint.OCCASION))
    roles.take_ids([c for c in roles.free if _is_index(roles, c) or c in keys])
    holders = [column for column in roles.possible_items if column.is_nested]
    if not roles.items and (holders or roles.asked.item_separator):
        rest = roles.possible_items
        holders = holders or [column for column in rest if column.is_text] or rest or columns
        named = [column for column in holders if column.hint in (*ITEMS, Hint.OCCASION)]
        holders = without(holders, roles.hinted(*SCORES)) or holders
        roles.items = roles.choose_item(named if len(named) == 1 else holders, holders)
    if roles.items and roles.scores is None:
        _assign_scores(roles)
    _doubt_counts(roles)
    if len(roles.items) == 1 and not roles.asked.format:
        _doubt_repeats(roles)
    _take_key_beside_items(roles)
    if not roles.items:
        roles.set_aside(roles.hinted(Hint.TIME))
        roles.items = roles.take(roles.item_slots())
    _take_the_rest(roles)
    if len(roles.items) == 1 and not roles.asked.item_separator:
        check_lone_cells(roles.items[0], roles.asked.format)


def _is_index(roles: Roles, column: TableColumn) -> bool:
    return column.hint is Hint.UNNAMED and column not in roles.table.columns[1:]


def _take_key_beside_items(roles: Roles) -> None:
    if roles.items and roles.keys is None and len(roles.possible_items) == 1:
        roles.keys = roles.take(column for column in roles.possible_items if column.is_distinct)


def _take_the_rest(roles: Roles) -> None:
    roles.items = roles.items or roles.take(roles.possible_items)
    if not roles.items and roles.keys and roles.table.n_rows and len(roles.table.columns) > 1:
        raise ValueError("every column is an id or is ignored; name the items' with item=")


def _assign_scores(roles: Roles) -> None:
    """A list of scores may go with a list of items. One score for a whole basket is unclear."""
    named = roles.hinted(*SCORES)
    possible = named or [
        column
        for column in roles.possible_items
        if column.resembles_scores or (not column.is_nested and column.could_be_scores)
    ]
    if len(named) == 1 and named[0].is_nested:
        roles.scores = roles.take(named)
    elif possible and not roles.existence:
        raise UnclearLayout(
            f"it is not clear what {listed_names(possible)} says of a basket",
            [
                *offers("existence", [c for c in possible if c.holds_probabilities]),
                *offers("probability", possible),
                Reading("items are certain", {"probability": NONE}),
            ],
        )


def _doubt_counts(roles: Roles) -> None:
    """A table of distinct rows may say how often each occurs."""
    for column in [] if roles.counts else roles.hinted(Hint.WEIGHT):
        if not (column.is_nested or column.numbers.has_words or column.has_fractions):
            raise UnclearLayout(
                f"it is not clear what {shown(column.name)} says of a row",
                [
                    *offers("counts", [column]),
                    Reading(f"{shown(column.name)} is left out", roles.ignoring([column])),
                ],
            )


def _doubt_repeats(roles: Roles) -> None:
    """Rows of baskets with one key may be one transaction, unless the key is just their owner."""
    keys = roles.keys or []
    if len(keys) == 1 and roles.is_key_certain(keys[0]) and not keys[0].is_distinct:
        raise UnclearLayout(
            f"several rows have the same {shown(keys[0].name)}",
            [
                Reading("they are one transaction", {"format": "long"}),
                Reading("each row is a transaction", {"format": "baskets"}),
            ],
        )
