"""Signs that a table has been misread, though each column got a role.

Each check raises UnclearLayout with the readings that would settle its doubt. Options that the
caller gave have settled theirs.
"""

from __future__ import annotations

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import JOINERS, NONE, Reading, UnclearLayout
from ufim._data.tables import proposals
from ufim._data.tables.columns import Columns, TableColumn, n_runs, n_together, together
from ufim._data.tables.lists import has_own_scores
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, folded
from ufim._data.tables.proposals import AS_WIDE, as_ignored, as_key, as_role
from ufim._data.tables.roles import Roles, listed_names, without

_AS_CERTAIN = Reading("every item is certain", {"probability": NONE})
_AS_LONG = Reading("the rows with one id are one transaction", {"format": "long"})
_AS_BASKETS = Reading("each row is a transaction, and a cell is one item", {"format": "baskets"})


def check_wide(roles: Roles) -> None:
    """Ask if a column of probabilities may be no item, or the table may lie on its side."""
    asked, items, keys = roles.asked, roles.items, roles.keys
    beside = without(roles.table.columns, [*items, *roles.unlisted])
    if not asked.ignore and (pairs := proposals.as_pairs(roles.table, beside, items)):
        doubt = f"{listed_names(items)} may be the scores of the labels beside them"
        raise UnclearLayout(doubt, [*pairs, AS_WIDE])
    if keys and not asked.transaction and proposals.lies_on_its_side(keys[0], items):
        doubt = f"{shown(keys[0].name)} may name the items, and not the transactions"
        raise UnclearLayout(doubt, [proposals.AS_TRANSPOSED, AS_WIDE])
    if suspects := [column for column in items if _describes_rows(roles, column)]:
        scores = [column for column in suspects if column.hint in (*SCORES, Hint.WEIGHT)]
        labels = [c for c in beside if scores and c.is_text and c.hint not in KEYS]
        readings = [*as_role("item", labels), as_ignored(roles, suspects), AS_WIDE]
        doubt = f"{listed_names(suspects)} may describe the rows, and be no item"
        raise UnclearLayout(doubt, readings + as_role("existence", scores))


def _describes_rows(roles: Roles, column: TableColumn) -> bool:
    """Return whether a column that fits a wide table is more like a score, a time or a number."""
    items = roles.items
    if column.hint in (*SCORES, Hint.WEIGHT):
        is_letter = folded(column.name) == "p" and len(items) > 1  # items may be named by letters
        return column.has_fractions and not is_letter
    if column.hint is Hint.TIME:
        # "daytime" may be a tag. Times never fall, or come as a start and an end.
        is_paired = column.has_fractions and sum(c.hint is Hint.TIME for c in items) > 1
        return is_paired or (len(column) > 2 and np.diff(1.0 * column.numbers.values).min() >= 0)
    if roles.asked.values and not roles.keys and column is items[0] and len(column) > 3:
        return bool((np.diff(column.numbers.values) == 1).all())
    return column.hint is Hint.UNNAMED


def check_long(roles: Roles, key: TableColumn, item: TableColumn) -> None:
    """Ask if a long table's items are no plain labels, or if an ignored column matters."""
    _check_cells(roles, is_one_row_each=key.is_distinct)
    # Were it a table of categories with an id, nearly every id would have just one item.
    is_sure = roles.asked.format or roles.asked.item or roles.scores or item.hint is Hint.ITEM
    if not is_sure and len(roles.free) > 1 and n_together(key, item) < 1.1 * key.n_values:
        rows = proposals.as_rows(roles.table, roles.free)[0]
        doubt = f"nearly every {shown(key.name)} has just one {shown(item.name)}"
        raise UnclearLayout(doubt, [as_key(key).joined(rows), _AS_LONG])
    check_ignored(roles, key, item)


def check_ignored(roles: Roles, key: TableColumn, item: TableColumn) -> None:
    """Ask if a long table's ignored column may hold probabilities, or tell transactions apart."""
    columns = [column for column in roles.free if not column.holds_lists]
    for column in columns if roles.scores is None else ():
        _check_numbers(roles, column, key, item)
    if not (roles.asked.transaction or item.holds_lists):
        for column in sorted(columns, key=lambda column: column.hint is not Hint.TIME):
            _check_key(roles, column, key, item)


def _check_numbers(roles: Roles, column: TableColumn, key: TableColumn, item: TableColumn) -> None:
    """Ask about scores, even in percent or with a slip, and about a 0 that may mean absent.

    A column that is the same for each item, as a price is, says nothing of an entry.
    """
    is_amount = column.hint in (Hint.AMOUNT, Hint.WEIGHT)
    if len(roles.free) == 1 and column.hint is Hint.OTHER and not column.is_text:
        is_amount = column.varies_within(key) and column.varies_within(item)
    is_scored = column.resembles_scores and (column.has_words or column.varies_within(item))
    if column.could_be_scores or is_scored or (is_amount and (column.numbers.values == 0).any()):
        others = [other for other in without(roles.free, [column]) if other.could_be_scores]
        readings = as_role("probability", [column, *others[:1]])
        if not (column.holds_probabilities or is_scored):
            readings = [Reading("0 means absent", readings[0].options | {"values": "presence"})]
        doubt = f"it is not clear whether {shown(column.name)} holds the probabilities"
        raise UnclearLayout(doubt, [*readings, _AS_CERTAIN])


def _check_key(roles: Roles, column: TableColumn, key: TableColumn, item: TableColumn) -> None:
    """Ask about a column that splits the key, as dates do a customer, or that crosses it."""
    if not column.varies_within(key):
        return
    position, is_time = roles.table.all_columns.index, column.hint is Hint.TIME
    is_outer = position(column) < position(key) and not column.is_distinct
    if not is_time and (column.has_fractions or not (is_outer or column.varies_within(item))):
        return
    joint = together(key, column)
    groups_rows = joint.n_distinct < len(key)
    may_split = (is_time or column.is_text) and not roles.is_key_certain(key)
    restarts = not key.is_in_runs and n_runs(joint) == joint.n_distinct
    if may_split or (groups_rows and (is_outer or restarts)):
        both = as_key(*sorted([key, column], key=position))
        readings = [both, as_key(key)] if groups_rows else [as_key(key), both]
        readings += proposals.as_rows(roles.table, roles.free)[:1] if len(roles.free) > 2 else []
        raise UnclearLayout(f"{shown(column.name)} varies within one {shown(key.name)}", readings)


def check_baskets(roles: Roles) -> None:
    """Ask if an ignored column may hold probabilities or counts, or if rows may belong together."""
    items, keys = roles.items, roles.keys or []
    fractions = [c for c in roles.possible_items if c.resembles_scores or c.could_be_scores]
    scores = roles.hinted(*SCORES) or fractions
    # The best score of a row says nothing new beside the scores in its records.
    are_scored = any(has_own_scores(column.first_list) for column in items)
    if scores and roles.scores is None and not (roles.existence or are_scored):
        readings = proposals.as_pairs(roles.table, items, scores)
        readings += as_role("existence", [c for c in scores[:1] if c.holds_probabilities])
        doubt = f"it is not clear what {listed_names(scores)} says of a basket"
        raise UnclearLayout(doubt, [*readings, *as_role("probability", scores[:1]), _AS_CERTAIN])
    check_counts(roles, roles.free)
    _check_cells(roles, is_one_row_each=len(items) == 1)
    may_be_long = len(items) == len(keys) == 1 and not roles.asked.format
    if may_be_long and roles.is_key_certain(keys[0]) and not keys[0].is_distinct:
        doubt = f"several rows have the same {shown(keys[0].name)}"
        raise UnclearLayout(doubt, [_AS_LONG, _AS_BASKETS])


def check_counts(roles: Roles, columns: Columns) -> None:
    """Ask about a column that may say how often each row occurs."""
    for column in [] if roles.counts else columns:
        if column.hint is Hint.WEIGHT and not (column.has_words or column.has_fractions):
            as_item = Reading("it is like the others", {"item": [c.name for c in roles.free]})
            readings = [*proposals.as_counts([column]), as_ignored(roles, [column])]
            doubt = f"it is not clear what {shown(column.name)} says of a row"
            raise UnclearLayout(doubt, readings if roles.items else [*readings, as_item])


def _check_cells(roles: Roles, is_one_row_each: bool) -> None:
    """Ask if the items are fractions, or if a cell may hold several."""
    as_it_stands = _AS_BASKETS if is_one_row_each or len(roles.items) > 1 else _AS_LONG
    for column in roles.items:
        first = list(map(str, column.first_list))
        are_marks = len(first) > 2 and {"0", "1", "True", "False"}.issuperset(first)
        if first and (are_marks or column.resembles_scores):
            raise ValueError(
                f"column {shown(column.name)} holds lists of probabilities, and not of items; to "
                "read them as the rows of a matrix, pass numpy.stack of the column to ufim.Database"
            )
        if roles.asked.format or roles.asked.item_separator or column.holds_lists:
            continue
        if column.could_be_scores:
            doubt = f"{shown(column.name)} holds fractions, and not labels"
            raise UnclearLayout(doubt, [AS_WIDE, as_it_stands])
        is_plural = column.hint in ITEMS and folded(column.name).endswith("s")
        if len(roles.items) > 1 or column.has_number_type or not (is_plural or is_one_row_each):
            continue
        texts = dict.fromkeys(label for label in column.encoded.labels() if isinstance(label, str))
        for joiner in JOINERS + " " * (is_plural and is_one_row_each):
            for text in (text for text in texts if joiner in text):
                # A long table's names may hold commas, but hardly with another item's name between.
                if is_one_row_each or any(part.strip() in texts for part in text.split(joiner)):
                    whole = as_role("item", [column])[0].joined(as_it_stands)
                    doubt = f"{shown(text)} in column {shown(column.name)} may be several items"
                    raise UnclearLayout(doubt, [proposals.as_joined(column, joiner), whole])
