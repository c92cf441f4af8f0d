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
from ufim._data.tables.attributes import settings
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, ends_in_id, is_slot
from ufim._data.tables.roles import Roles, find_column, listed_names, unlike, without
from ufim._data.validation import explain_entry

_FEWEST_DISTINCT_TEXTS = 13  # with fewer rows, categories may all differ by chance


def resolve(table: Table, asked: Layout) -> Layout:
    """Return the layout in which nothing that the caller left open is open any more."""
    if asked.transpose and asked.format not in ("long", "baskets", "categorical", "conditions"):
        return _transposed(table, asked)
    roles = Roles(table, asked)
    format = asked.format if asked.format in (*TABLE_FORMATS, "measurements") else _format(roles)
    _refuse_needless_options(roles, format)
    assign = {"wide": _wide, "long": _long, "baskets": _baskets}.get(format, _attributes)
    assign(roles)
    return roles.layout(format)


def _refuse_needless_options(roles: Roles, format: str) -> None:
    asked, lists_items = roles.asked, format in ("long", "baskets")
    if roles.scores and not lists_items:
        raise ValueError(f"probability= names a column of a long table, not of a {format} one")
    if asked.item_separator and not lists_items:
        raise ValueError(f"item_separator= splits cells of items, which a {format} table lacks")
    if (asked.bins or asked.sd or asked.categories) and (lists_items or format == "wide"):
        raise ValueError('bins=, sd= and categories= need format="categorical" or "conditions"')
    if asked.transpose and format != "wide":
        raise ValueError(f"transpose=True turns a wide table round, not a {format} one")


def _format(roles: Roles) -> str:
    """Return the format that the options imply, or else the plain shape that the table has."""
    asked, items = roles.asked, roles.items
    if asked.bins or asked.sd or asked.categories:
        return "categorical"
    if asked.item_separator or any(column.holds_lists for column in items):
        return "baskets"
    if len(items) > 1:
        are_names = all(column.holds_names or column.is_empty for column in items)
        return "baskets" if roles.scores or (are_names and not asked.values) else "wide"

    keys, scores = roles.keys or roles.named_keys(), roles.scores or roles.hinted(*SCORES)
    items = items or _likely_items(roles)
    rest = without(roles.possible_items, [*items, *keys, *scores, *roles.row_names()])
    if roles.item_slots() and not (roles.items or asked.values):
        return "baskets"
    if any(column.holds_lists for column in items or roles.free):
        return "baskets"
    if items and scores and not (keys or rest or roles.table.row_labels):
        return "baskets"  # a classifier's best label for each row
    if roles.items or roles.scores is not None:
        return "long"
    if items and (keys or scores or (len(rest) == 1 and not rest[0].could_be_scores)):
        return _long_or_wide(roles, items[0], keys, scores, rest)
    times = roles.hinted(Hint.TIME)
    if (keys or (scores and times)) and _has_unnamed_items(scores, without(rest, times)):
        return "long"
    return (
        "baskets" if not asked.values and _are_padded(roles, [*items, *scores, *rest]) else "wide"
    )


def _likely_items(roles: Roles) -> Columns:
    """Return the columns named like a long table's items, unless their cells are a wide table's."""
    has_key = roles.keys or roles.hinted(*KEYS)
    is_bare_item = len(roles.free) <= 3 and roles.hinted(Hint.ITEM)
    may_be_0_and_1 = has_key and (roles.hinted(*SCORES) or is_bare_item)  # as two classes are
    return [
        column
        for column in roles.named_items()
        if not column.holds_probabilities or (may_be_0_and_1 and not column.has_fractions)
    ]


def _has_unnamed_items(scores: Columns, rest: Columns) -> bool:
    """Return whether, beside a key, one of the `rest` must hold the items, whatever its name."""
    if not scores:
        return len(rest) == 1 and rest[0].is_text and rest[0].hint is not Hint.NOTE
    if any(column.could_be_scores for column in rest):
        return False
    return any(column.is_text or (len(rest) == 1 and column.holds_labels) for column in rest)


def _long_or_wide(
    roles: Roles, item: TableColumn, keys: Columns, scores: Columns, rest: Columns
) -> str:
    """A classifier's scores may have its verdict beside them, which looks like an item."""
    across = [c for c in rest if c.holds_probabilities and c.hint not in KEYS]  # a wide one's items
    if not across or (not keys and len(across) < len(rest)):
        return "long"
    keys_repeat = keys and not any(key.is_distinct for key in keys)
    if keys_repeat and (scores or not 1 < len(across) == len(rest)):
        return "long"
    if item.hint is Hint.CLASS and len(across) > 1 and not (scores or keys_repeat):
        return "wide"
    as_wide = {"format": "wide"} | roles.ignoring(without([*scores, item, *rest], across))
    raise UnclearLayout(
        f"the items may be the values of {shown(item.name)}, or the columns {listed_names(across)}",
        [
            Reading(f"{shown(item.name)} holds the items", {"format": "long"}),
            Reading("each of those columns is an item", as_wide),
            proposals.AS_CATEGORIES,
        ],
    )


def _are_padded(roles: Roles, columns: Columns) -> bool:
    """Return whether the columns hold labels of one kind, with empty cells only at rows' ends."""
    if not columns or not all(column.holds_labels or column.is_empty for column in columns):
        return False
    if not proposals.have_gaps_only_at_ends(columns):
        return False
    if all(is_slot(column.name) or str(column.name).isdecimal() for column in columns):
        return True
    is_frame = roles.table.syntax.header is None  # a file's unknown names may be its first basket
    return is_frame and columns[0].is_text and proposals.share_labels(columns)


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
    misfits = [column for column in roles.items if not _fits(column, asked)]
    if misfits:
        doubt = _misfit(roles.table, ([c for c in misfits if c.is_text] or misfits)[0])
        if len(misfits) > 1 and all(map(_could_be_percentages, roles.items)):
            doubt += "; divide percentages by 100"
        raise UnclearLayout(doubt, proposals.for_table(roles.table, asked))
    if roles.table.columns and not roles.items:
        doubt = f"none of the columns {listed_names(roles.table.columns)} holds probabilities"
        raise UnclearLayout(doubt, proposals.for_table(roles.table, asked))
    if not are_given:
        checks.check_wide(roles)


def _could_be_percentages(column: TableColumn) -> bool:
    return not column.numbers.has_words and 10 <= np.nanmax(column.numbers.values, initial=0) <= 100


def _fits(column: TableColumn, asked: Layout) -> bool:
    """Return whether a column can be one item of a wide table."""
    if column.holds_probabilities or asked.values is None:
        return column.holds_probabilities
    if column.has_number_type or not column.numbers.has_words:
        return True
    return asked.values == "presence" and column.holds_marks


def _names_rows(roles: Roles, column: TableColumn) -> bool:
    """Return whether a column holds ids. Its name is not enough: an item can be called "order"."""
    if column.hint is Hint.UNNAMED:
        is_surely_id = column in roles.row_names()
    else:
        is_surely_id = column.hint is Hint.TRANSACTION or ends_in_id(column.name)
    if not (is_surely_id or column.hint in KEYS):
        return False
    if column.is_empty or column.holds_labels or column in roles.table.row_labels:
        return True
    if not column.holds_probabilities:
        return is_surely_id
    if column.has_fractions or column.pieces[0].dtype == bool or roles.keys == []:
        return False
    # It holds only 0 and 1, as a certain item does.
    if is_surely_id and (column.is_distinct or any(c.has_fractions for c in roles.free)):
        return True
    if roles.keys is None and (is_surely_id or column.is_distinct):
        raise UnclearLayout(
            f"{shown(column.name)} may name the rows, or be an item",
            [proposals.as_key([column]), Reading("it is an item", {"transaction": NONE})],
        )
    return False


def _misfit(table: Table, column: TableColumn) -> str:
    """Name a column's first cell that is no probability."""
    values, first_word, _ = column.numbers
    if column.is_text:
        return f"column {shown(column.name)} holds text, such as {shown(column.cell(first_word))}"
    if column.numbers.has_words:
        return table.explain_word(column)
    row = int(column.numbers.are_out_of_range.argmax())
    return explain_entry(table.place(row), column.name, float(values[row]), advises=False)


def _transposed(table: Table, asked: Layout) -> Layout:
    """One column names the items. Each other column is a transaction, unless it is text."""
    given = (asked.item or ()) + (asked.transaction or ())
    roles = Roles(table, asked._replace(transaction=None, item=given))
    _refuse_needless_options(roles, "wide")
    if asked.model_columns or len(roles.items) > 1:
        raise ValueError(
            "with transpose=True the columns are transactions; name only the column of the "
            "items' names with item=, and those to leave out with ignore="
        )
    texts = [c for c in roles.possible_items if c.is_text and not _fits(c, asked)]
    ids = [c for c in roles.hinted(Hint.UNNAMED, *KEYS, *ITEMS) if c in table.columns[:1]]
    roles.items = roles.items or roles.take(([c for c in texts if c.is_distinct] + ids + texts)[:1])
    roles.set_aside(without(dict.fromkeys(texts + ids), roles.items))
    misfits = [column for column in roles.possible_items if not _fits(column, asked)]
    if misfits:
        raise UnclearLayout(_misfit(table, misfits[0]), proposals.for_numbers(roles, misfits))
    roles.take(roles.possible_items)
    return roles.layout("wide")


def _long(roles: Roles) -> None:
    """The item and the key each come from the caller, from a name, or as the only column left."""
    table, asked = roles.table, roles.asked
    roles.set_aside(roles.hinted(Hint.UNNAMED))
    scores = roles.hinted(*SCORES) if roles.scores is None else []
    labels = [column for column in without(roles.free, scores) if not column.could_be_scores]
    keys = roles.keys or roles.named_keys()
    if not roles.items:
        fitting = roles.named_items()
        if not fitting and (keys or roles.hinted(Hint.TIME)):
            rest = without(labels, [*keys, *roles.hinted(Hint.TIME)])
            fitting = rest if len(rest) == 1 or all(column.is_text for column in rest) else []
        fitting = unlike(fitting)
        if len(fitting) != 1:
            readings = proposals.as_role("item", fitting) + proposals.for_table(table, asked)
            raise _unclear_role("items", fitting or table.all_columns, readings)
        roles.items = roles.take(fitting)
    labels = without(labels, roles.items)
    if not roles.keys:
        keys = without(keys, roles.items)
        if len(keys) == 1 and keys[0].hint is Hint.ROW and keys[0].is_distinct:
            # An "id" may just number the rows, while another column groups them.
            keys += [c for c in labels if c.holds_labels and not (c.is_nested or c.is_distinct)]
        keys = unlike(keys) or (labels if len(labels) == 1 else [])
        if len(keys) != 1:
            readings = proposals.for_key(roles, keys, labels)
            raise _unclear_role("transactions", keys or table.all_columns, readings)
        roles.keys = roles.take(keys)
    _take_long_scores(roles)
    checks.check_long(roles)


def _take_long_scores(roles: Roles) -> None:
    """Take the one column that is named as probabilities or, given `values`, that has numbers."""
    if roles.scores is not None:
        return
    named = roles.hinted(Hint.PROBABILITY) or roles.hinted(Hint.SCORE)
    if roles.asked.values and not named:
        numbers = [c for c in roles.free if not (c.is_nested or c.numbers.has_words)]
        named = roles.hinted(Hint.AMOUNT, Hint.WEIGHT) or without(numbers, roles.hinted(Hint.TIME))
    if len(named) > 1:
        doubt = f"it is not clear whether {listed_names(named)} holds the probabilities"
        raise UnclearLayout(doubt, proposals.as_role("probability", named))
    roles.scores = roles.take(named) or None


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
        if isinstance(sd, str) and find_column(table, sd, "sd") in roles.free:
            roles.set_aside([find_column(table, sd, "sd")])
    named = [
        column
        for option in ("bins", "sd", "categories")
        for column in settings(table, asked, option)
        if column is not None
    ]
    if asked.format == "measurements" and not roles.items:
        _measurements(roles, list(dict.fromkeys(named)))
        return
    ids = roles.row_names() + [column for column in roles.hinted(*KEYS) if column.is_distinct]
    if asked.format == "conditions" and table.n_rows >= _FEWEST_DISTINCT_TEXTS:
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
    if column.is_nested or column.numbers.has_words or column.pieces[0].dtype == bool:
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
