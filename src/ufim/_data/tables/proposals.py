"""Readings to offer for a table that has no plain shape, the likeliest first.

They decide nothing: `asking` tries each on the table, and the caller chooses. So a candidate that
is wrong costs only a trial, and one that leaves a further doubt gets that doubt's readings.
"""

import re

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import JOINERS, Layout, Reading
from ufim._data.tables.attributes import USUAL_BINS, has_more_numbers_than
from ufim._data.tables.columns import Columns, Table, TableColumn, are_in_runs, together
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, hint_of
from ufim._data.tables.roles import Roles, are_padded, cited, names_of, unlike, without

Readings = list[Reading]

AS_WIDE = Reading("each column of numbers is an item", {"format": "wide"})
AS_TRANSPOSED = Reading("each row is an item, and each column a transaction", {"transpose": True})
AS_LONG = Reading("the rows with one id are one transaction", {"format": "long"})
AS_BASKETS = Reading("each row is a transaction, and a cell is one item", {"format": "baskets"})
_AS_CATEGORIES = Reading("each row is a transaction of column=value", {"format": "categorical"})
_AS_CONDITIONS = Reading("rows meet conditions, as age<=30", {"format": "conditions"})
_AS_BINS = Reading(f"numbers go into {USUAL_BINS} bins", {"bins": USUAL_BINS})

_MOST_COLUMNS = 40  # that are compared with each other, or listed in an option
_MEANINGS = {
    "item": "holds the items",
    "probability": "holds their probabilities",
    "existence": "is how likely the row is real",
    "counts": "is how many transactions the row stands for",
}
_DIGITS = re.compile("[0-9]+")


def for_table(table: Table, asked: Layout) -> Readings:
    """Return the readings of a whole table. Rows of categories always fit, so they come third."""
    roles = Roles(table, asked)
    columns = [c for c in roles.items or roles.possible_items if not c.holds_lists]
    labels = [column for column in columns if column.holds_labels][:_MOST_COLUMNS]
    cells = [c for c in columns if c.hint not in (*KEYS, Hint.TIME) or c.has_fractions]
    shaped = as_pairs(table, labels, [c for c in cells if c.could_be_scores]) + _as_slots(labels)
    shaped += [r for c in labels if c in cells for r in as_joined(c.opening, len(cells) == 1)]
    shaped += _as_matrix(roles, cells) + ([] if shaped else _as_long(roles, labels))
    rows = [] if asked.values else as_rows(table, cells)
    return [*shaped[:2], *rows[:1], *shaped[2:], *rows[1:]]


def as_role(option: str, columns: Columns) -> Readings:
    """Return a reading for each column, in which it has the role of this option."""
    return [Reading(f"{shown(c.name)} {_MEANINGS[option]}", {option: c.name}) for c in columns]


def as_counts(columns: Columns) -> Readings:
    """Do that for the columns that can be counts, which no trial checks."""
    named = [column for column in columns if column.hint is Hint.WEIGHT]
    return as_role("counts", [c for c in named if c.holds_labels and (c.numbers.values >= 0).all()])


def as_key(*columns: TableColumn) -> Reading:
    """Return the reading in which these columns together name a transaction."""
    names = list(names_of(columns))
    meaning = f"each {' with '.join(map(shown, names))} is a transaction"
    return Reading(meaning, {"transaction": names if len(names) > 1 else names[0]})


def as_keys(roles: Roles, keys: Columns) -> Readings:
    """Offer the likeliest key, alone and with a second column, and rows as transactions."""
    keys = sorted(keys, key=_unlikeliness)
    readings = [as_key(key) for key in keys[:2]]
    for other in without([*roles.hinted(Hint.TIME), *keys], keys[:1])[:1] if keys else ():
        if together(keys[0], other).n_distinct > max(keys[0].n_values, other.n_values):
            readings.insert(1, as_key(keys[0], other))
    return [*readings[:2], as_rows(roles.table, roles.free)[0], *readings[2:], AS_BASKETS]


def _unlikeliness(key: TableColumn) -> tuple[bool, bool, int]:
    """Sort possible keys: those whose rows stand together, then named ones, then the finest."""
    return not are_in_runs(key.encoded), key.hint not in KEYS, -key.n_values


def as_ignored(roles: Roles, columns: Columns) -> Reading:
    """Return the reading that ignores these columns too."""
    ignore = [*roles.asked.ignore, *names_of(columns)]
    return Reading(f"the items do not include {cited(columns)}", {"ignore": ignore})


def as_joined(column: TableColumn, is_likely: bool, joiners: str = JOINERS) -> Readings:
    """Return a reading for each mark that seems to part several items within a column's cells.

    Unless that `is_likely`, the parts must be few, or be whole cells elsewhere. Names may hold
    commas too, but hardly with another name between.
    """
    labels = [] if column.has_number_type else column.encoded.labels()
    texts, readings = {label for label in labels if isinstance(label, str)}, []
    for mark in joiners:
        parts = {part.strip() for text in texts if mark in text for part in text.split(mark)}
        if parts and (is_likely or parts & texts or len(parts) < sum(mark in x for x in texts)):
            meaning = f"a cell of {shown(column.name)} holds a whole basket"
            readings.append(Reading(meaning, {"item": column.name, "item_separator": mark}))
    return readings


def as_rows(table: Table, columns: Columns) -> Readings:
    """Return the readings in which each row is a transaction, and each of its cells gives items."""
    columns = [c for c in columns if c.hint not in (*KEYS, Hint.WEIGHT) and not c.holds_lists]
    others = (c for c in columns if not (c.holds_probabilities or c.resembles_scores))
    if any(has_more_numbers_than(column, USUAL_BINS) for column in others):
        return [_AS_CATEGORIES.joined(_AS_BINS), _AS_CONDITIONS, _AS_CATEGORIES]
    # A reader of baskets would not look for the header.
    header = {} if table.syntax.header is None else {"header": table.syntax.header}
    readings = [_AS_CATEGORIES, AS_BASKETS.joined(Reading("", header))]
    answers = {str(x) for c in columns[:_MOST_COLUMNS] for x in c.opening.encoded.labels()}
    if len(columns) > 1 and len(answers) == 2 and "None" not in answers:
        mark = max(answers)  # as Y follows N, t follows ? and 1 follows -1
        readings.insert(0, Reading(f"only {shown(mark)} marks an item", {"categories": [mark]}))
    return readings


def _as_matrix(roles: Roles, columns: Columns) -> Readings:
    """Return the readings as a matrix: without the columns that do not fit, or on another scale."""
    fitting = [column for column in columns if column.holds_probabilities]
    misfits, readings = without(columns, fitting), []
    numbers = [column for column in misfits if not column.has_words or column.holds_marks]
    # A matrix's other text names its rows, or describes them.
    texts = [c for c in without(misfits, numbers) if c.hint is Hint.OTHER and not c.is_distinct]
    left_out, has_scores = numbers + texts or misfits, any(c.has_fractions for c in fitting)
    if 0 < len(left_out) <= min(len(fitting) * (2 if has_scores else 1), _MOST_COLUMNS):
        readings = [*as_counts(numbers), as_ignored(roles, left_out)]
    if not numbers or roles.asked.values or len(numbers + fitting) <= max(2 * len(texts), 1):
        return readings
    cells = np.concatenate([column.opening.numbers.values for column in numbers[:_MOST_COLUMNS]])
    scaled = Reading("any number above 0, or any mark, means present", {"values": "presence"})
    if (cells < 0).mean() > 0.1 and all(column.has_fractions for column in numbers):
        scaled = Reading("the numbers are logits", {"values": "logits"})
    elif (cells > 0).mean() >= 0.85:
        return readings
    scaled = scaled.joined(as_ignored(roles, texts)) if texts else scaled
    turned, first = scaled.joined(AS_TRANSPOSED), roles.table.columns[0]
    if lies_on_its_side(first, numbers + fitting):
        return [*readings, turned, scaled.joined(AS_WIDE)]
    return [*readings, scaled, turned] if first.is_text else [*readings, scaled]


def _as_long(roles: Roles, labels: Columns) -> Readings:
    """Return the readings as a long table: a key that groups the rows, with likely items."""
    n_rows = roles.table.n_rows
    labels = [column for column in labels if column.n_values > 1 or n_rows < 3]
    # Without a name to say so, a key must give many transactions, of several rows each.
    groups = [c for c in labels if 1.5 * c.n_values <= n_rows <= c.n_values**2]
    keys = roles.keys or [c for c in labels if c.hint in KEYS and not c.is_distinct]
    keys = keys + [c for c in groups if are_in_runs(c.encoded) and c.hint not in ITEMS]
    if len(roles.table.columns) <= 3 + (roles.table.syntax.header is False):  # with a time
        keys = keys or [column for column in labels[:1] if column in groups]
    if not keys:
        return []
    key = min(roles.keys or keys, key=_unlikeliness)
    items = [c for c in labels if c.hint not in (Hint.TIME, Hint.WEIGHT, Hint.AMOUNT)]
    # A transaction seldom has an item twice.
    items = [c for c in unlike(without(items, [key])) if 2 * together(key, c).n_distinct > n_rows]
    items.sort(key=lambda c: (c.hint not in ITEMS, c.is_distinct, not c.has_words))
    readings = as_role("item", items[:2])
    # The rules find a named key for themselves, and then check it.
    return readings if roles.keys or key.hint in KEYS else list(map(as_key(key).joined, readings))


def as_pairs(table: Table, labels: Columns, scores: Columns) -> Readings:
    """Return the reading, if any, in which each column of scores belongs to a column of labels.

    It does if their names have the same number, or if it stands just after it. A lone one must
    also be named like scores.
    """
    partners = []
    for column in scores if len(scores) <= len(labels) else ():
        number = _DIGITS.findall(str(column.name))
        numbered = [c for c in labels if number and _DIGITS.findall(str(c.name)) == number]
        before = table.all_columns[: table.all_columns.index(column)][-1:]
        partners += (numbered or [c for c in before if c in labels and c.hint not in KEYS])[:1]
    is_named = any(hint_of(word) in SCORES for word in re.findall("[a-z]+", cited(scores).lower()))
    if len(set(partners)) < len(scores) or not (is_named or len(scores) > 1):
        return []
    options = {"item": [*names_of(partners)], "probability": [*names_of(scores)]}
    pairs = Reading(f"{cited(partners)} hold items, each with its score", options)
    may_be_long = any(c.hint in KEYS and not c.is_distinct for c in labels)
    return [pairs if len(scores) > 1 or may_be_long else pairs.joined(AS_BASKETS)]


def _as_slots(labels: Columns) -> Readings:
    """Return the readings in which numbered columns, such as DX1 to DX9, are a basket's places."""
    families: dict[str, Columns] = {}
    for column in labels:
        families.setdefault(_DIGITS.sub("*", str(column.name)), []).append(column)
    patterns = [x for x, kin in families.items() if x != "*" and kin[1:] and are_padded(kin)]
    return [Reading(f"{shown(x)} hold items", {"item": x, "format": "baskets"}) for x in patterns]


def lies_on_its_side(ids: TableColumn, columns: Columns) -> bool:
    """Return whether the rows are named as items are, or the columns as transactions are."""
    if len(columns) < 2 or ids.hint in KEYS or not ids.is_distinct:
        return False
    stem, *others = {_DIGITS.sub("", str(column.name)) for column in columns}
    are_words = not any(_DIGITS.search(str(name)) for name in ids.opening.encoded.labels())
    are_occasions = hint_of(stem) in KEYS or (are_words and hint_of(stem) is Hint.OTHER)
    return ids.hint in (Hint.ITEM, Hint.PRODUCT) or (ids.is_text and not others and are_occasions)
