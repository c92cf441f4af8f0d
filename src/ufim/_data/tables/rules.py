"""The rules that give a table its format, and each column its role.

A role comes from the caller's options or from a well-known name. Unasked, only the plain shapes
are read: a matrix of probabilities, a long table with well-known names, and baskets. `checks` then
looks for signs of a misreading. In all other cases the rules raise UnclearLayout, with readings
from `proposals` that `asking` has yet to try.
"""

from __future__ import annotations

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import NONE, TABLE_FORMATS, Layout, Reading, UnclearLayout
from ufim._data.tables import checks, proposals
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind, together
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, ends_in_id, is_slot
from ufim._data.tables.roles import (
    Roles,
    are_padded,
    find_columns,
    listed_names,
    settings,
    unlike,
    without,
)
from ufim._data.validation import explain_entry

_FEWEST_DISTINCT_TEXTS = 13  # with fewer rows, categories may all differ by chance
_TELLING_COLUMNS = 40


def resolve(table: Table, asked: Layout) -> Layout:
    """Return the layout in which nothing that the caller left open is open any more."""
    if asked.transpose:  # either option may name the column of the items' names
        asked = asked._replace(
            transaction=None, item=(asked.item or ()) + (asked.transaction or ())
        )
    roles = Roles(table, asked)
    format = asked.format if asked.format in (*TABLE_FORMATS, "measurements") else _format(roles)
    lists_items = format in ("long", "baskets")
    if (roles.scores or asked.item_separator) and not lists_items:
        raise ValueError(f"probability= and item_separator= are not for a {format} table")
    if (asked.bins or asked.sd or asked.categories) and (lists_items or format == "wide"):
        raise ValueError('bins=, sd= and categories= need format="categorical" or "conditions"')
    if asked.transpose and format != "wide":
        raise ValueError(f"transpose=True turns a wide table round, not a {format} one")
    assign = {"wide": _transposed if asked.transpose else _wide, "long": _long, "baskets": _baskets}
    assign.get(format, _attributes)(roles)
    return roles.layout(format)


def _format(roles: Roles) -> str:
    """Return the format that the options imply, or else the plain shape that the table has."""
    asked, items = roles.asked, roles.items
    if asked.transpose:
        return "wide"
    if asked.bins or asked.sd or asked.categories:
        return "categorical"
    if asked.item_separator or any(column.holds_lists for column in items):
        return "baskets"
    if len(items) > 1:
        are_names = all(column.has_words or column.is_empty for column in items)
        return "baskets" if roles.scores or (are_names and not asked.values) else "wide"
    return _plain_shape(roles)


def _plain_shape(roles: Roles) -> str:
    """Return the format that the names and cells show. If none does, "wide" will raise a doubt."""
    asked, items = roles.asked, roles.items
    keys, scores = roles.keys or roles.named_keys(), roles.scores or roles.hinted(*SCORES)
    # A column of 0 and 1 that is named like the items may hold two classes, or be one item.
    may_be_classes = keys and (scores or (len(roles.free) <= 3 and roles.hinted(Hint.ITEM)))
    named = [c for c in roles.named_items() if not (c.holds_probabilities and c.has_fractions)]
    items = items or [c for c in named if may_be_classes or not c.holds_probabilities]
    rest = without(roles.possible_items, [*items, *keys, *scores, *roles.row_names()])
    has_slots = roles.item_slots() and not (roles.items or asked.values)
    is_best_label = items and scores and not (keys or rest or roles.table.row_labels)
    has_lists = any(c.holds_lists for c in items or without(roles.free, roles.row_names()))
    if has_slots or is_best_label or has_lists:
        return "baskets"
    if roles.items or roles.scores is not None:
        return "long"
    if items and (keys or scores or (len(rest) == 1 and not rest[0].could_be_scores)):
        return _long_or_wide(items[0], keys, scores, rest)
    times = roles.hinted(Hint.TIME)
    if (keys or (scores and times)) and _has_unnamed_items(scores, without(rest, times)):
        return "long"
    cells = [*items, *scores, *rest]
    is_frame = roles.table.syntax.header is None  # a file's unknown names may be its first basket
    are_slots = all(is_slot(column.name) or str(column.name).isdecimal() for column in cells)
    may_be_baskets = not asked.values and cells and (are_slots or (is_frame and cells[0].is_text))
    return "baskets" if may_be_baskets and are_padded(cells, must_share=not are_slots) else "wide"


def _has_unnamed_items(scores: Columns, rest: Columns) -> bool:
    """Return whether, beside a key, one of the `rest` must hold the items, whatever its name."""
    if not scores:
        return len(rest) == 1 and rest[0].is_text and rest[0].hint is not Hint.NOTE
    has_labels = any(c.is_text or (len(rest) == 1 and c.holds_labels) for c in rest)
    return has_labels and not any(column.could_be_scores for column in rest)


def _long_or_wide(item: TableColumn, keys: Columns, scores: Columns, rest: Columns) -> str:
    """Tell a long table from a classifier's scores with its verdict, which looks like an item."""
    across = [c for c in rest if c.holds_probabilities and c.hint not in KEYS]  # a wide one's items
    if not across or (not keys and len(across) < len(rest)):
        return "long"
    keys_repeat = keys and not any(key.is_distinct for key in keys)
    if keys_repeat and (scores or not 1 < len(across) == len(rest)):
        return "long"
    if item.hint is Hint.CLASS and len(across) > 1 and not (scores or keys_repeat):
        return "wide"
    as_wide = {"format": "wide", "item": [column.name for column in across]}
    raise UnclearLayout(
        f"the items may be the values of {shown(item.name)}, or the columns {listed_names(across)}",
        [
            Reading("they are the values", {"format": "long"}),
            Reading("they are the columns", as_wide),
        ],
    )


def _wide(roles: Roles) -> None:
    """Every column that is no id or description must hold probabilities."""
    asked, are_given = roles.asked, bool(roles.items)
    roles.table.in_threads(lambda column: column.holds_probabilities, roles.possible_items)
    roles.take_ids([c for c in roles.free if c.hint is not Hint.OTHER and _names_rows(roles, c)])
    if not are_given:
        described = [c for c in roles.hinted(Hint.CLASS, Hint.TIME, Hint.NOTE) if c.holds_labels]
        texts = [c for c in roles.possible_items if c.is_text and not _fits(c, asked)]
        if roles.keys is None and any(_fits(column, asked) for column in roles.possible_items):
            ids = [c for c in without(texts, described) + described if c.is_text and c.is_distinct]
            roles.keys = roles.take(ids[:1])
        others = described + texts if asked.format == "wide" else described
        roles.set_aside(without(dict.fromkeys(others), roles.keys or []))
        roles.items = roles.take(roles.possible_items)
    _check_fit(roles, roles.items)
    if not are_given and asked.format != "wide":
        checks.check_wide(roles)


def _transposed(roles: Roles) -> None:
    """One column names the items. Each other column is a transaction, unless it is text."""
    if roles.asked.model_columns or len(roles.items) > 1:
        raise ValueError(
            "with transpose=True the columns are transactions; name only the column of the "
            "items' names with item=, and those to leave out with ignore="
        )
    texts = [c for c in roles.possible_items if c.is_text and not _fits(c, roles.asked)]
    first = [column for column in roles.free[:1] if column in roles.table.columns[:1]]
    ids = [column for column in first if column.hint in (Hint.UNNAMED, *KEYS, *ITEMS)]
    roles.items = roles.items or roles.take(([c for c in texts if c.is_distinct] + ids + texts)[:1])
    roles.set_aside(without(dict.fromkeys(texts + ids), roles.items))
    # The first few show what the numbers are. Reading names any wrong cell among the others.
    _check_fit(roles, roles.take(roles.possible_items)[:_TELLING_COLUMNS])


def _fits(column: TableColumn, asked: Layout) -> bool:
    """Return whether a column can be part of a matrix."""
    if asked.values is None:
        return column.holds_probabilities
    is_marked = asked.values == "presence" and column.holds_marks
    return is_marked or column.has_number_type or not column.has_words


def _check_fit(roles: Roles, columns: Columns) -> None:
    """Ask how to read the table, unless these columns are a matrix. Name a cell that shows why."""
    table = roles.table
    misfits = [column for column in columns if not _fits(column, roles.asked)]
    if not misfits and (columns or not table.columns):
        return
    doubt = f"none of the columns {listed_names(table.columns)} holds probabilities"
    for column in sorted(misfits, key=lambda column: not column.is_text)[:1]:
        if column.is_text:
            word = column.cell(column.numbers.first_word)
            doubt = f"column {shown(column.name)} holds text, such as {shown(word)}"
        elif column.has_words:
            doubt = table.explain_word(column)
        else:
            row = column.numbers.first_out_of_range
            value = float(column.numbers.values[row])
            doubt = explain_entry(table.place(row), column.name, value, advises=False)
    if len(misfits) > 1 and all(10 <= np.nanmax(c.numbers[0], initial=0) <= 100 for c in columns):
        doubt += "; divide percentages by 100"
    raise UnclearLayout(doubt, proposals.for_table(table, roles.asked))


def _names_rows(roles: Roles, column: TableColumn) -> bool:
    """Return whether a column holds ids. Its name is not enough: an item can be called "order"."""
    is_surely_id = column.hint is Hint.TRANSACTION or ends_in_id(column.name)
    is_surely_id |= column.hint is Hint.UNNAMED and column in roles.row_names()
    if not (is_surely_id or column.hint in KEYS):
        return False
    if column.is_empty or column.holds_labels or column in roles.table.row_labels:
        return True
    if not column.holds_probabilities:
        return is_surely_id
    if column.has_fractions or column.numbers.values.dtype == bool or roles.keys == []:
        return False
    # It holds only 0 and 1, as a certain item does.
    if is_surely_id and (column.is_distinct or any(c.has_fractions for c in roles.free)):
        return True
    if roles.keys is None and (is_surely_id or column.is_distinct):
        readings = [proposals.as_key(column), Reading("it is an item", {"transaction": NONE})]
        raise UnclearLayout(f"{shown(column.name)} may name the rows, or be an item", readings)
    return False


def _long(roles: Roles) -> None:
    """The item and the key each come from the caller, from a name, or as the only column left."""
    table, asked, times = roles.table, roles.asked, roles.hinted(Hint.TIME)
    roles.set_aside(roles.hinted(Hint.UNNAMED))
    scores = roles.hinted(*SCORES) if roles.scores is None else []
    labels = [c for c in without(roles.free, scores) if not (c.is_nested or c.could_be_scores)]
    keys = roles.keys or roles.named_keys()
    if not roles.items:
        rest = without(labels, [*keys, *times]) if keys or times else []
        is_plain = len(rest) == 1 or all(column.is_text for column in rest)
        items = unlike(roles.named_items() or (rest if is_plain else []))
        if len(items) != 1:
            readings = proposals.as_role("item", items) + proposals.for_table(table, asked)
            raise _unclear_role("items", items or table.all_columns, readings)
        roles.items = roles.take(items)
    if not roles.keys:
        keys, labels = without(keys, roles.items), without(labels, roles.items)
        repeating = [column for column in labels if 1 < column.n_values < table.n_rows]
        if len(keys) == 1 and keys[0].hint is Hint.ROW and keys[0].is_distinct:
            # An "id" may just number the rows, while another column groups them.
            keys += [column for column in labels if column.holds_labels and not column.is_distinct]
        keys = unlike(keys) or (labels if len(labels) == 1 else [])
        if len(keys) != 1:
            raise _unclear_key(roles, keys or repeating or labels)
        roles.keys = roles.take(keys)
    if roles.scores is None:
        named = roles.hinted(Hint.PROBABILITY) or roles.hinted(Hint.SCORE)
        if asked.values and not named:  # any column of numbers will do
            numbers = [c for c in roles.free if not (c.is_nested or c.has_words)]
            named = roles.hinted(Hint.AMOUNT, Hint.WEIGHT) or without(numbers, times)
        if len(named) > 1:
            doubt = f"it is not clear whether {listed_names(named)} holds the probabilities"
            raise UnclearLayout(doubt, proposals.as_role("probability", named))
        roles.scores = roles.take(named) or None
    checks.check_long(roles, roles.keys[0], roles.items[0])


def _unclear_key(roles: Roles, keys: Columns) -> UnclearLayout:
    """Offer the likeliest key, alone and with a second column, and rows as transactions."""
    keys = proposals.by_likelihood(keys)
    readings = [proposals.as_key(key) for key in keys[:2]]
    for other in without([*roles.hinted(Hint.TIME), *keys], keys[:1])[:1] if keys else ():
        if together(keys[0], other).n_distinct > max(keys[0].n_values, other.n_values):
            readings.insert(1, proposals.as_key(keys[0], other))
    readings.insert(2, next(proposals.as_rows(roles.table, roles.free)))
    readings.append(Reading("each row is a transaction", {"format": "baskets"}))
    return _unclear_role("transactions", keys or roles.table.all_columns, readings)


def _unclear_role(role: str, columns: Columns, readings: list[Reading]) -> UnclearLayout:
    doubt = f"it is not clear which of the columns {listed_names(columns)} holds the {role}"
    return UnclearLayout(doubt, readings)


def _baskets(roles: Roles) -> None:
    """One column holds whole baskets, or each of several holds one item."""
    columns = roles.possible_items
    # A lone column named "basket" holds the baskets, and not their ids.
    keys = roles.hinted(*(hint for hint in KEYS if len(columns) > 1 or hint is not Hint.OCCASION))
    roles.take_ids([c for c in roles.free if c in keys or c in roles.row_names()])
    named_scores = roles.hinted(*SCORES) if roles.scores is None else []
    rest = without(roles.possible_items, named_scores) or roles.possible_items
    holders = [column for column in rest if column.holds_lists]
    if not roles.items and (holders or roles.asked.item_separator):
        holders = holders or [column for column in rest if column.is_text] or rest or columns
        named = [column for column in holders if column.hint in (*ITEMS, Hint.OCCASION)]
        if len(named) != 1 and len(holders) != 1:
            raise _unclear_role("items", holders, proposals.as_role("item", holders))
        roles.items = roles.take(named if len(named) == 1 else holders)
    elif not roles.items:
        roles.set_aside(roles.hinted(Hint.TIME))
        roles.items = roles.take(roles.item_slots() or without(rest, roles.ignored))
        if len(roles.items) > 2 and not roles.items[0].has_words:
            lengths = sum(~column.are_missing() for column in roles.items[1:])
            if np.array_equal(roles.items[0].numbers.values, lengths):  # it only counts the others
                roles.ignored.append(roles.items.pop(0))
    named_scores = without(named_scores, roles.items)
    is_one_pair = len(named_scores) == len(roles.items) == 1 and not roles.asked.item_separator
    if is_one_pair and named_scores[0].holds_lists == roles.items[0].holds_lists:
        roles.scores = roles.take(named_scores)
    if not roles.items and roles.keys and roles.table.n_rows and len(roles.table.columns) > 1:
        raise ValueError("every column is an id or is ignored; name the items' with item=")
    checks.check_baskets(roles)
    if roles.keys is None and len(roles.possible_items) == 1:
        roles.keys = roles.take(c for c in roles.possible_items if c.is_text and c.is_distinct)


def _attributes(roles: Roles) -> None:
    """Only distinct values are ids, since site=north is as good an item as any."""
    table, asked = roles.table, roles.asked
    for _, sd in asked.sd:
        errors = find_columns(table, sd, "sd")[:1] if isinstance(sd, str) else []
        roles.set_aside(column for column in errors if column in roles.free)
    given = (settings(table, asked, option) for option in ("bins", "sd", "categories"))
    named = [column for by_column in given for column in by_column if column is not None]
    if asked.format == "measurements" and not roles.items:
        _measurements(roles, list(dict.fromkeys(named)))
        return
    ids = roles.row_names() + [column for column in roles.hinted(*KEYS) if column.is_distinct]
    if (asked.format == "conditions" or asked.bins) and table.n_rows >= _FEWEST_DISTINCT_TEXTS:
        ids += [column for column in roles.possible_items if column.is_text and column.is_distinct]
    roles.take_ids(without(dict.fromkeys(ids), named))
    if not roles.items:
        if asked.format != "conditions":
            checks.check_counts(roles, without(roles.free, named))
        roles.items = roles.take(roles.possible_items)


def _holds_readings(column: TableColumn) -> bool:
    """A file's column counts even if one cell is wrong. A frame's must have a type of numbers."""
    if column.text_kind is TextKind.UNTYPED:
        return not column.is_text
    if column.is_nested or column.has_words or column.numbers.values.dtype == bool:
        return False
    return not (len(column) and isinstance(column.cell(0), str))


def _measurements(roles: Roles, named: Columns) -> None:
    """The readings are the columns that `bins` or `sd` names, or else those that hold numbers."""
    if roles.keys != []:  # the caller has not said that there are no ids
        roles.take_ids(without(roles.hinted(*KEYS, Hint.UNNAMED), named))
        roles.set_aside(without(roles.hinted(Hint.TIME), named))
    roles.items = roles.take(named or filter(_holds_readings, roles.possible_items))
    if not roles.items:
        raise ValueError(f"none of the columns {listed_names(roles.table.columns)} holds numbers")
