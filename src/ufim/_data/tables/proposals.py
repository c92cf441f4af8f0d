"""Readings to offer for a table that has no plain shape, the likeliest first.

They come from what the columns hold, and decide nothing: `asking` tries them on the table, and the
caller chooses.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ufim._data.encoding import Encoded, encode_together
from ufim._data.labels import shown
from ufim._data.layout import JOINERS, Layout, Reading
from ufim._data.tables.attributes import USUAL_BINS, has_more_numbers_than
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, hint_of, matches
from ufim._data.tables.roles import Roles, listed_names, names_of, unlike, without

AS_CATEGORIES = Reading(
    "each row is a transaction of items column=value", {"format": "categorical"}
)
AS_TRANSPOSED = Reading("each row is an item, and each column a transaction", {"transpose": True})

_MOST_COLUMNS = 40  # that are compared with each other, or listed in an option
_MEANINGS = {
    "item": "holds the items",
    "probability": "holds their probabilities",
    "existence": "is how likely the row is real",
    "counts": "is how many transactions the row stands for",
}
_DIGITS = re.compile("[0-9]+")


def as_role(option: str, columns: Columns) -> list[Reading]:
    """Return a reading for each column that can have the role of this option."""
    if option in ("existence", "counts"):  # which the trials do not check
        most = 1 if option == "existence" else np.inf
        columns = [c for c in columns if ((c.numbers[0] >= 0) & (c.numbers[0] <= most)).all()]
    return [Reading(f"{shown(c.name)} {_MEANINGS[option]}", {option: c.name}) for c in columns]


def as_key(columns: Columns) -> Reading:
    """Return the reading in which these columns together name a transaction."""
    names = list(names_of(columns))
    meaning = f"each {' with '.join(map(shown, names))} is a transaction"
    return Reading(meaning, {"transaction": names if len(names) > 1 else names[0]})


def as_joined(column: TableColumn, joiner: str) -> Reading:
    meaning = f"a cell of {shown(column.name)} holds a whole basket"
    return Reading(meaning, {"item": column.name, "item_separator": joiner})


def for_table(table: Table, asked: Layout) -> list[Reading]:
    """Return the readings of a whole table."""
    roles = Roles(table, asked)
    columns = roles.items or without(roles.possible_items, roles.row_names())
    columns = [column for column in columns if not column.holds_lists]
    unnamed = [c for c in columns if c.hint not in (*KEYS, Hint.TIME) or c.has_fractions]
    numbers = [column for column in unnamed if not column.numbers.has_words or column.holds_marks]
    scores = [column for column in numbers if column.could_be_scores]
    labels = [column for column in columns if column.holds_labels][:_MOST_COLUMNS]
    # In a matrix, the text that there is names the rows or describes them.
    texts = [c for c in without(unnamed, numbers) if not c.is_distinct and c.hint is Hint.OTHER]
    is_matrix = len(numbers) > 2 * len(texts) and len(numbers) > 1

    misfits = [column for column in unnamed if not column.holds_probabilities]
    as_matrix = for_numbers(roles, misfits) if numbers else []
    if not is_matrix:
        as_matrix = [r for r in as_matrix if not r.options.keys() & {"values", "transaction"}]
    readings = [*as_pairs(table, labels, scores), *_as_slots(table, labels)]
    sure_long, other_long = ([], []) if readings else _as_long(roles, labels)
    readings += _as_joined(unnamed)
    if is_matrix and (len(numbers) > 3 or not sure_long):
        readings += as_matrix[:2]
    readings += sure_long[:2]  # which leaves room for one reading of another kind
    if len(scores) > len(texts) or (scores and len(texts) == 1):
        readings += as_matrix[:1]
    as_rows = _as_rows(roles, columns, without(numbers, scores))
    return [*readings, as_rows[0], *sure_long[2:], *other_long[:2], *as_matrix, *as_rows[1:]]


def _as_rows(roles: Roles, columns: Columns, numbers: Columns) -> list[Reading]:
    """Return the readings in which each row is a transaction, and each of its cells gives items."""
    if any(has_more_numbers_than(column, USUAL_BINS) for column in numbers):
        binned = f"each row is a transaction of categories, with numbers in {USUAL_BINS} bins"
        compared = "each row is a transaction of conditions such as age<=30, to find subgroups"
        return [
            Reading(binned, {"format": "categorical", "bins": USUAL_BINS}),
            Reading(compared, {"format": "conditions"}),
        ]
    # A reader of baskets would not look for the header.
    has_header = roles.table.syntax.header
    options: dict[str, Any] = {"format": "baskets"} | (
        {} if has_header is None else {"header": has_header}
    )
    readings = [AS_CATEGORIES, Reading("each cell is an item", options)]
    last = [column for column in columns[-3:] if column.holds_labels or column.has_number_type]
    answers = {str(label) for column in last for label in column.opening.encoded.labels()}
    if len(last) > 1 and len(answers) == 2 and "None" not in answers:
        present = max(answers)  # as Y follows N, t follows ? and 1 follows -1
        readings.insert(
            0, Reading(f"only {shown(present)} marks an item", {"categories": [present]})
        )
    return readings


def for_numbers(roles: Roles, misfits: Columns) -> list[Reading]:
    """Return the readings of a matrix in which the `misfits` hold no probabilities."""
    columns = roles.items or without(roles.possible_items, roles.row_names())
    numbers = [c for c in misfits if not c.numbers.has_words or c.holds_marks]
    fitting = [c for c in without(columns, misfits) if c.holds_probabilities and c.hint not in KEYS]
    described = [c for c in without(misfits, numbers) if c.hint is Hint.OTHER and not c.is_distinct]
    readings, ignoring = [], roles.ignoring(described) if described else {}
    if 0 < len(misfits) <= min(2 * len(fitting), _MOST_COLUMNS):
        left_out = numbers + described or misfits
        counts = [c for c in numbers if c.hint is Hint.WEIGHT and not c.has_fractions]
        ids = [c for c in numbers[:1] if c is columns[0] and c.holds_labels and c.is_distinct]
        readings += as_role("counts", counts) + [as_key([column]) for column in ids]
        meaning = f"each column but {listed_names(left_out)} is an item"
        readings.append(Reading(meaning, roles.ignoring(left_out)))
    if not numbers or roles.asked.values:
        return readings
    cells = np.concatenate([column.opening.numbers.values for column in numbers[:_MOST_COLUMNS]])
    if (cells < 0).mean() > 0.1 and all(column.has_fractions for column in numbers):
        scaled = Reading("the numbers are logits", {"values": "logits"} | ignoring)
    elif (cells > 0).mean() < 0.85 or any(column.holds_marks for column in numbers):
        meaning = "any number above 0, or any mark, means that the item is present"
        scaled = Reading(meaning, {"values": "presence"} | ignoring)
    else:
        return readings
    turned = Reading(f"{scaled.meaning}, and {AS_TRANSPOSED.meaning}", scaled.options)
    both = [scaled, turned._replace(options=scaled.options | AS_TRANSPOSED.options)]
    first = roles.table.columns[0]
    may_be_samples = first.hint not in KEYS or all(_DIGITS.search(str(c.name)) for c in numbers)
    if lies_on_its_side([first], numbers + fitting):
        both.reverse()
    elif not (first.is_text and may_be_samples) or roles.asked.transpose:
        both.pop()
    # A column beside scores, or one without a 0, is more like a site's elevation than like counts.
    has_no_zeros = all((column.numbers.values > 0).all() for column in numbers)
    is_apart = has_no_zeros or any(column.has_fractions for column in fitting[:_MOST_COLUMNS])
    are_few = len(numbers) <= len(fitting) and (is_apart or 4 * len(numbers) < len(fitting))
    if len(numbers) + len(fitting) < 2:
        return readings
    return readings + both[:1] if are_few else both + readings


def _as_long(roles: Roles, labels: Columns) -> tuple[list[Reading], list[Reading]]:
    """Return the readings as a long table: those with a likely key, and then the others."""
    n_rows = roles.table.n_rows
    varying = [column for column in labels if _n_values(column) > 1 or n_rows < 3]
    keys = roles.keys or list(filter(_could_be_key, varying))
    in_runs = sorted(filter(_is_in_runs, keys), key=lambda c: (c.hint not in KEYS, -_n_values(c)))
    keys = in_runs or sorted(keys, key=lambda c: c.hint not in KEYS)
    sure: list[Reading] = []
    others: list[Reading] = []
    for key in keys[:3]:
        is_sure = bool(roles.keys) or key.hint in KEYS or _is_in_runs(key)
        # Without a header, a fourth column is commonly a time.
        is_narrow = len(roles.table.columns) <= 3 + (roles.table.syntax.header is False)
        if not (is_sure or is_narrow or (key.is_text and _n_values(key) > _MOST_COLUMNS)):
            continue
        items = unlike([c for c in without(varying, [key]) if c.hint is not Hint.TIME])
        items.sort(key=lambda c: (c.hint not in ITEMS, c.is_distinct, not c.holds_names))
        # A transaction seldom has an item twice.
        items = [c for c in items if 2 * _n_together([key, c]) > n_rows]
        for reading in as_role("item", items[:2]):
            # The rules will check a key that they find for themselves.
            if not roles.keys and key.hint not in KEYS:
                meaning, options = as_key([key])
                reading = Reading(f"{meaning}, and {reading.meaning}", options | reading.options)
            (sure if is_sure else others).append(reading)
    return sure, others


def _could_be_key(column: TableColumn) -> bool:
    """Without a name to say so, a key must give many transactions, of several rows each."""
    if column.hint in (*KEYS, *ITEMS):
        return column.hint in KEYS and not column.is_distinct
    n_rows, n_values = len(column), _n_values(column)
    return n_rows <= n_values**2 and (1.5 * n_values <= n_rows or _is_in_runs(column))


def for_key(roles: Roles, named: Columns, labels: Columns) -> list[Reading]:
    """Return the readings for a long table whose key is not known."""
    labels = [column for column in labels if column.holds_labels and not column.is_nested]
    repeating = [c for c in labels[:_MOST_COLUMNS] if 1 < _n_values(c) < len(c)]
    keys = sorted(named or repeating or labels, key=lambda c: (not _is_in_runs(c), -_n_values(c)))
    groups = [[column] for column in keys]
    times = without(roles.hinted(Hint.TIME), keys[:1])
    for pair in ([*keys[:1], *times[:1]], named[:2]):
        if len(pair) == 2 and _n_together(pair) > max(map(_n_values, pair)):
            groups.insert(1, pair)
    readings = list(map(as_key, groups))
    if named:
        return [*readings[:2], AS_CATEGORIES, *readings[2:]] if named[0].is_distinct else readings
    each_row = {"format": "baskets", "item": roles.items[0].name}
    whole = [r for r in for_table(roles.table, roles.asked) if "ignore" not in r.options]
    n_likely = sum(_is_in_runs(group[0]) or len(labels) <= 3 for group in groups[:2])
    others = [*whole[:2], Reading("each row is a transaction of that one item", each_row)]
    return [*readings[:n_likely], *others, *readings[n_likely:]]


def as_pairs(table: Table, labels: Columns, scores: Columns) -> list[Reading]:
    """Return the reading in which each column of scores belongs to a column of labels.

    It does if their names have the same number, or if it stands just after it.
    """
    if not 0 < len(scores) <= len(labels):
        return []
    partners = []
    for column in scores:
        number = _DIGITS.findall(str(column.name))
        numbered = [c for c in labels if number and _DIGITS.findall(str(c.name)) == number]
        before = table.all_columns[: table.all_columns.index(column)][-1:]
        partners += (numbered or [c for c in before if c in labels and c.hint not in KEYS])[:1]
    words = re.findall("[a-z]+", str(scores[0].name).lower())
    is_named = any(hint_of(word) in SCORES for word in words)
    if len(set(partners)) < len(scores) or not (len(scores) > 1 or is_named):
        return []
    options: dict[str, Any] = {"item": [*names_of(partners)], "probability": [*names_of(scores)]}
    if len(scores) == 1 and not any(c.hint in KEYS and not c.is_distinct for c in labels):
        options["format"] = "baskets"
    return [Reading(f"{listed_names(partners)} hold items, each with its score", options)]


def _as_slots(table: Table, labels: Columns) -> Iterator[Reading]:
    """Yield the readings in which numbered columns, such as DX1 to DX9, are a basket's places."""
    families: dict[str, Columns] = defaultdict(list)
    for column in labels:
        families[_DIGITS.sub("*", str(column.name))].append(column)
    families.pop("*", None)  # columns without names
    for pattern, family in families.items():
        is_padded = len(family) > 1 and have_gaps_only_at_ends(family)
        if is_padded or (len(family) > 1 and family[0].is_text and share_labels(family)):
            meaning = f"{listed_names(family)} hold a row's items"
            fitting = [column for column in table.columns if matches(column.name, pattern)]
            is_exact = all(_DIGITS.sub("*", str(column.name)) == pattern for column in fitting)
            item = pattern if is_exact else list(names_of(family))
            yield Reading(meaning, {"item": item, "format": "baskets"})


def _as_joined(columns: Columns) -> Iterator[Reading]:
    """Yield the readings in which a cell holds several items, of which some recur."""
    for column in islice((column for column in columns if column.is_text), _MOST_COLUMNS):
        texts = [text for text in column.opening.encoded.labels() if isinstance(text, str)]
        for joiner in JOINERS:
            parts = [part.strip() for text in texts for part in text.split(joiner)]
            is_alone = len(columns) == 1 and len(parts) > len(texts)
            if is_alone or (len(parts) > 1.2 * len(texts) and len(set(parts)) < 0.7 * len(parts)):
                yield as_joined(column, joiner)


def lies_on_its_side(ids: Columns, columns: Columns) -> bool:
    """Return whether the rows are named as items are, or the columns as transactions are."""
    if len(columns) < 2 or not ids[0].is_distinct or ids[0].hint in KEYS:
        return False
    if ids[0].hint in (Hint.ITEM, Hint.PRODUCT):
        return True
    stems = {_DIGITS.sub("", str(column.name)) for column in columns}
    if len(stems) > 1 or stems == {""} or not ids[0].is_text:
        return False
    if hint_of(*stems) in (*ITEMS, *SCORES):
        return False
    are_words = not any(_DIGITS.search(str(name)) for name in ids[0].opening.encoded.labels())
    return are_words or hint_of(*stems) in KEYS


def have_gaps_only_at_ends(columns: Columns) -> bool:
    """Return whether some cells are empty, and only such cells follow them in their rows."""
    gaps = np.stack([column.encoded.codes == column.encoded.missing_code for column in columns])
    return bool(gaps.any() and not (gaps[:-1] & ~gaps[1:]).any())


def share_labels(columns: Columns) -> bool:
    """Return whether a label of the first column comes again in another."""
    labels = [{*column.opening.encoded.labels()} - {None} for column in columns]
    return any(labels[0] & other for other in labels[1:])


def n_runs(encoded: Encoded) -> int:
    """Return how many runs of equal values a column has."""
    return 1 + int(np.count_nonzero(np.diff(encoded.codes)))


def _is_in_runs(column: TableColumn) -> bool:
    """Return whether equal values stand together, as the rows of a transaction mostly do."""
    return 1 < n_runs(column.encoded) == _n_values(column) < len(column)


def _n_values(column: TableColumn) -> int:
    return column.encoded.n_distinct


def _n_together(columns: Columns) -> int:
    return encode_together([column.encoded for column in columns]).n_distinct
