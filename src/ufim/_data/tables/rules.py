"""The rules that give a table its format, and each column its role.

A role comes from the caller's options or from a well-known name. Unasked, only the plain shapes
are read: a matrix of probabilities, a long table with well-known names, and baskets. `checks` then
looks for signs of a misreading. In all other cases the rules raise UnclearLayout, with readings
from `proposals` that `asking` has yet to try.
"""

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import NONE, TABLE_FORMATS, Layout, Reading, UnclearLayout
from ufim._data.tables import checks, proposals
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.names import ITEM_SLOT, ITEMS, KEYS, SCORES, SLOT, Hint, ends_in_id, folded
from ufim._data.tables.roles import Roles, are_padded, cited, settings, unlike, without
from ufim._data.validation import explain_entry

_FEWEST_DISTINCT_TEXTS = 13  # with fewer rows, categories may all differ by chance
_TELLING_COLUMNS = 40


def resolve(table: Table, asked: Layout) -> Layout:
    """Return the layout in which nothing that the caller left open is open any more."""
    if asked.transpose:  # either option may name the column of the items' names
        asked = asked._replace(transaction=None, item=asked.item or asked.transaction)
    roles = Roles(table, asked)
    format = asked.format if asked.format in (*TABLE_FORMATS, "measurements") else _format(roles)
    if (roles.scores or asked.item_separator) and format not in ("long", "baskets"):
        raise ValueError(f"probability= and item_separator= are not for a {format} table")
    if (asked.bins or asked.sd or asked.categories) and format in ("long", "baskets", "wide"):
        raise ValueError('bins=, sd= and categories= need format="categorical" or "conditions"')
    if asked.transpose and (format != "wide" or asked.model_columns or len(roles.items) > 1):
        raise ValueError("transpose turns a wide table round; name only one item=, and ignore=")
    assign = {"wide": _transposed if asked.transpose else _wide, "long": _long, "baskets": _baskets}
    assign.get(format, _attributes)(roles)
    return roles.layout(format)


def _format(roles: Roles) -> str:
    """Return the format that the options imply, or else the plain shape that the table has."""
    asked, items = roles.asked, roles.items
    if asked.transpose or asked.bins or asked.sd or asked.categories:
        return "wide" if asked.transpose else "categorical"
    if asked.item_separator or any(column.holds_lists for column in items):
        return "baskets"
    if len(items) > 1:
        are_names = all((c.has_words and c.holds_labels) or c.is_empty for c in items)
        return "baskets" if roles.scores or (are_names and not asked.values) else "wide"
    return _plain_shape(roles)


def _plain_shape(roles: Roles) -> str:
    """Return the format that the names and cells show. If none does, "wide" will raise a doubt."""
    keys, scores = roles.named_keys(), roles.scores or roles.hinted(*SCORES)
    # A column of 0 and 1 that is named like the items may hold two classes, or be one item.
    may_be_classes = keys and (scores or (len(roles.free) <= 3 and roles.hinted(Hint.ITEM)))
    named = [c for c in roles.named_items() if not (c.holds_probabilities and c.has_fractions)]
    items = roles.items or [c for c in named if may_be_classes or not c.holds_probabilities]
    rest = without(roles.possible_items, [*items, *keys, *scores])
    is_best_label = items and scores and not (keys or rest or roles.table.row_labels)
    has_slots = not (roles.items or roles.asked.values) and _item_slots(roles)
    if has_slots or is_best_label or any(c.holds_lists for c in items or roles.possible_items):
        return "baskets"
    if roles.items or roles.scores is not None:
        return "long"
    if items and (keys or scores or (len(rest) == 1 and not rest[0].could_be_scores)):
        return _long_or_wide(items[0], keys, scores, rest)
    others = [column for column in rest if column.hint is not Hint.TIME]
    if (keys or (scores and others != rest)) and _hold_unnamed_items(others, scores):
        return "long"
    are_numbered = all(SLOT.fullmatch(folded(c.name)) or str(c.name).isdecimal() for c in rest)
    is_plain = are_numbered and not (items or scores or roles.asked.values)
    return "baskets" if is_plain and are_padded(rest) else "wide"


def _hold_unnamed_items(columns: Columns, scores: Columns) -> bool:
    """Return whether, beside a key, one of the columns must hold the items, whatever its name."""
    if not scores:
        return len(columns) == 1 and columns[0].is_text and columns[0].hint is not Hint.NOTE
    has_labels = any(c.is_text or (len(columns) == 1 and c.holds_labels) for c in columns)
    return has_labels and not any(column.could_be_scores for column in columns)


def _item_slots(roles: Roles) -> Columns:
    """Return the columns "Item 1", "Item 2" and so on, unless they hold probabilities."""
    slots = [c for c in roles.possible_items if ITEM_SLOT.fullmatch(folded(c.name))]
    are_labels = all(c.holds_labels or (at and c.is_empty) for at, c in enumerate(slots))
    slots += [column for column in roles.possible_items if slots and column.hint is Hint.UNNAMED]
    return slots if are_labels and len(slots) > 1 else []


def _long_or_wide(item: TableColumn, keys: Columns, scores: Columns, rest: Columns) -> str:
    """Tell a long table from a classifier's scores with its verdict, which looks like an item."""
    across = [c for c in rest if c.holds_probabilities and c.hint not in KEYS]  # a wide one's items
    keys_repeat = keys and not any(key.is_distinct for key in keys)
    if not across or (keys_repeat and (scores or not 1 < len(across) == len(rest))):
        return "long"
    if item.hint is Hint.CLASS and len(across) > 1 and not (scores or keys_repeat):
        return "wide"
    doubt = f"the items may be the values of {shown(item.name)}, or columns {cited(across)}"
    as_wide = Reading("they are the columns", {"format": "wide", "item": [c.name for c in across]})
    raise UnclearLayout(doubt, [Reading("they are the values", {"format": "long"}), as_wide])


def _wide(roles: Roles) -> None:
    """Every column that is no id or description must hold probabilities."""
    asked = roles.asked
    roles.table.in_threads(lambda column: column.holds_probabilities, roles.possible_items)
    roles.take_ids([column for column in roles.hinted(*KEYS) if _names_rows(roles, column)])
    if not asked.item:
        described = [c for c in roles.hinted(Hint.CLASS, Hint.TIME, Hint.NOTE) if c.holds_labels]
        texts = [c for c in roles.possible_items if c.is_text and not _fits(c, asked)]
        if roles.keys is None and any(_fits(column, asked) for column in roles.possible_items):
            ids = [c for c in without(texts, described) + described if c.is_text and c.is_distinct]
            roles.keys = roles.take(ids[:1])
        roles.take(described + texts if asked.format == "wide" else described)
        roles.items = roles.take(roles.possible_items)
    _check_fit(roles, roles.items)
    if not asked.item and asked.format != "wide":
        checks.check_wide(roles)


def _names_rows(roles: Roles, column: TableColumn) -> bool:
    """Return whether a column holds ids. Its name is not enough: an item can be called "order"."""
    is_surely_id = column.hint is Hint.TRANSACTION or ends_in_id(column.name)
    if column.is_empty or column.holds_labels or column in roles.table.row_labels:
        return True
    if column.has_fractions or column.numbers.values.dtype == bool or roles.keys == []:
        return is_surely_id and not column.holds_probabilities
    # It holds only 0 and 1, as a certain item does.
    if is_surely_id and (column.is_distinct or any(c.has_fractions for c in roles.free)):
        return True
    if roles.keys is None and (is_surely_id or column.is_distinct):
        readings = [proposals.as_key(column), Reading("it is an item", {"transaction": NONE})]
        raise UnclearLayout(f"{shown(column.name)} may name the rows, or be an item", readings)
    return False


def _transposed(roles: Roles) -> None:
    """One column names the items. Each other column is a transaction, unless it is text."""
    ids = [c for c in roles.table.columns[:1] if c.hint in (Hint.UNNAMED, *KEYS, *ITEMS)]
    texts = [c for c in roles.possible_items if c.is_text and not _fits(c, roles.asked)]
    names = roles.take([column for column in texts if column.is_distinct] + ids + texts)
    roles.items, transactions = roles.items or names[:1], roles.take(roles.possible_items)
    roles.unlisted += transactions
    # The first few show what the numbers are. Reading names any wrong cell among the others.
    _check_fit(roles, transactions[:_TELLING_COLUMNS])


def _fits(column: TableColumn, asked: Layout) -> bool:
    """Return whether a column can be part of a matrix."""
    if asked.values is None:
        return column.holds_probabilities
    return not column.has_words or (asked.values == "presence" and column.holds_marks)


def _check_fit(roles: Roles, columns: Columns) -> None:
    """Ask how to read the table, unless these columns are a matrix. Name a cell that shows why."""
    table, misfits = roles.table, [c for c in columns if not _fits(c, roles.asked)]
    if not misfits and (columns or not table.columns):
        return
    doubt = f"none of the columns {cited(table.columns)} holds probabilities"
    for column in sorted(misfits, key=lambda column: not column.is_text)[:1]:
        (values, word, _), row = column.numbers, int(column.numbers.misfits().argmax())
        doubt = explain_entry(table.place(row), column.name, float(values[row]), advises=False)
        doubt = table.explain_word(column) if column.has_words else doubt
        if column.is_text:
            doubt = f"column {shown(column.name)} holds text, such as {shown(column.cell(word))}"
    if len(misfits) > 1 and all(10 <= np.nanmax(c.numbers[0], initial=0) <= 100 for c in columns):
        doubt += "; divide percentages by 100"
    raise UnclearLayout(doubt, proposals.for_table(table, roles.asked))


def _long(roles: Roles) -> None:
    """The item and the key each come from the caller, from a name, or as the only column left."""
    roles.take(roles.hinted(Hint.UNNAMED))
    keys, times, scores = roles.named_keys(), roles.hinted(Hint.TIME), roles.hinted(*SCORES)
    labels = [c for c in without(roles.free, scores) if not (c.is_nested or c.could_be_scores)]
    if not roles.items:
        rest = without(labels, [*keys, *times]) if keys or times else []
        rest = rest if len(rest) == 1 or all(column.is_text for column in rest) else []
        roles.items = _only(roles, "item", unlike(roles.named_items() or rest))
    if not roles.keys:
        keys, labels = without(keys, roles.items), without(labels, roles.items)
        if len(keys) == 1 and keys[0].hint is Hint.ROW and keys[0].is_distinct:
            # An "id" may just number the rows, while another column groups them.
            keys += [column for column in labels if column.holds_labels and not column.is_distinct]
        if len(keys := unlike(keys) or (labels if len(labels) == 1 else [])) != 1:
            keys = keys or [c for c in labels if 1 < c.n_values < len(c)] or labels
            doubt = f"it is not clear whether {cited(keys or roles.free)} holds the transactions"
            raise UnclearLayout(doubt, proposals.as_keys(roles, keys))
        roles.keys = roles.take(keys)
    named = roles.hinted(Hint.PROBABILITY) or roles.hinted(Hint.SCORE)
    if roles.asked.values and not named:  # any column of numbers will do
        numbers = [column for column in without(roles.free, times) if not column.has_words]
        named = roles.hinted(Hint.AMOUNT, Hint.WEIGHT) or numbers
    if roles.scores is None and named:
        roles.scores = _only(roles, "probability", named)
    checks.check_long(roles, roles.keys[0], roles.items[0])


def _only(roles: Roles, option: str, columns: Columns) -> Columns:
    """Take the one column that may have this option's role. Ask if there are more, or none."""
    if len(columns) == 1:
        return roles.take(columns)
    others = proposals.for_table(roles.table, roles.asked) if option == "item" else []
    doubt = f"it is not clear whether {cited(columns or roles.table.all_columns)} is the {option}"
    raise UnclearLayout(doubt, proposals.as_role(option, columns) + others)


def _baskets(roles: Roles) -> None:
    """One column holds whole baskets, or each of several holds one item."""
    # A lone column named "basket" holds the baskets, and not their ids.
    is_alone = len(roles.possible_items) <= 1
    roles.take_ids([c for c in roles.hinted(*KEYS) if not (is_alone and c.hint is Hint.OCCASION)])
    scores = roles.hinted(*SCORES) if roles.scores is None else []
    rest = without(roles.possible_items, scores) or roles.possible_items
    holders = [column for column in rest if column.holds_lists]
    if not roles.items and (holders or roles.asked.item_separator):
        holders = holders or [column for column in rest if column.is_text] or rest
        named = [column for column in holders if column.hint in (*ITEMS, Hint.OCCASION)]
        roles.items = _only(roles, "item", named if len(named) == 1 else holders)
    elif not roles.items:
        roles.take(roles.hinted(Hint.TIME))
        roles.items = roles.take(_item_slots(roles) or rest)
        if len(roles.items) > 2 and not roles.items[0].has_words:
            lengths = sum(~column.are_missing() for column in roles.items[1:])
            if np.array_equal(roles.items[0].numbers.values, lengths):  # it only counts the others
                del roles.items[0]
    is_one_pair = len(scores) == len(roles.items) == 1 and not roles.asked.item_separator
    if is_one_pair and scores[0].holds_lists == roles.items[0].holds_lists:
        roles.scores = roles.take(scores)
    if not roles.items and roles.keys and roles.table.n_rows and len(roles.table.columns) > 1:
        raise ValueError("every column is an id or is ignored; name the items' with item=")
    checks.check_baskets(roles)
    if roles.keys is None and len(roles.possible_items) == 1:
        roles.keys = roles.take(c for c in roles.possible_items if c.is_text and c.is_distinct)


def _attributes(roles: Roles) -> None:
    """Only distinct values are ids, since site=north is as good an item as any."""
    table, asked = roles.table, roles.asked
    errors = {folded(sd) for _, sd in asked.sd if isinstance(sd, str)}
    roles.take(column for column in roles.free if folded(column.name) in errors)
    given = (settings(table, asked, option) for option in ("bins", "sd", "categories"))
    named = [column for by_column in given for column in by_column if column is not None]
    if asked.format == "measurements" and not roles.items:
        # The readings are the columns that `bins` or `sd` names, or else those that hold numbers.
        if roles.keys != []:  # the caller has not said that there are no ids
            roles.take_ids(without(roles.hinted(*KEYS, Hint.UNNAMED), named))
            roles.take(without(roles.hinted(Hint.TIME), named))
        roles.items = roles.take(named or filter(_holds_readings, roles.possible_items))
        if not roles.items:
            raise ValueError(f"none of the columns {cited(table.columns)} holds numbers")
        return
    ids = roles.hinted(*KEYS)
    if (asked.format == "conditions" or asked.bins) and table.n_rows >= _FEWEST_DISTINCT_TEXTS:
        ids += [column for column in roles.possible_items if column.is_text]
    roles.take_ids([column for column in without(ids, named) if column.is_distinct])
    if not roles.items and asked.format != "conditions":
        checks.check_counts(roles, without(roles.free, named))
    roles.items = roles.items or roles.take(roles.possible_items)


def _holds_readings(column: TableColumn) -> bool:
    """A file's column counts even if one cell is wrong. A frame's must have a type of numbers."""
    if column.text_kind is TextKind.UNTYPED:
        return not column.is_text
    is_written = len(column) and isinstance(column.cell(0), str)
    return not (is_written or column.has_words or column.numbers.values.dtype == bool)
