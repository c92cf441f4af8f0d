"""Signs that a table has been misread, though each column got a role.

Each check raises UnclearLayout with the readings that would settle its doubt. Options that the
caller gave have settled theirs.
"""

import numpy as np

from ufim._data.labels import shown
from ufim._data.layout import JOINERS, NONE, Reading, UnclearLayout
from ufim._data.tables import proposals
from ufim._data.tables.columns import Columns, TableColumn, are_in_runs, together
from ufim._data.tables.lists import CONTAINERS
from ufim._data.tables.names import ITEMS, KEYS, OCCASIONS, SCORES, Hint, folded
from ufim._data.tables.proposals import AS_BASKETS, AS_LONG, AS_WIDE, as_ignored, as_key, as_role
from ufim._data.tables.roles import Roles, cited, without

_AS_CERTAIN = Reading("every item is certain", {"probability": NONE})


def check_wide(roles: Roles) -> None:
    """Ask if a column of probabilities may be no item, or the table may lie on its side."""
    asked, items, keys = roles.asked, roles.items, roles.keys
    beside = without(roles.table.columns, [*items, *roles.unlisted])
    if not asked.ignore and (pairs := proposals.as_pairs(roles.table, beside, items)):
        raise UnclearLayout(f"{cited(items)} may be the scores of labels", [*pairs, AS_WIDE])
    if keys and not asked.transaction and proposals.lies_on_its_side(keys[0], items):
        raise UnclearLayout(f"{cited(keys)} may name the items", [proposals.AS_TRANSPOSED, AS_WIDE])
    if suspects := [column for column in items if _describes_rows(roles, column)]:
        scores = [column for column in suspects if column.hint in (*SCORES, Hint.WEIGHT)]
        labels = [c for c in beside if scores and c.is_text and c.hint not in KEYS]
        readings = [*as_role("item", labels), as_ignored(roles, suspects), AS_WIDE]
        doubt = f"{cited(suspects)} may describe the rows, and be no item"
        raise UnclearLayout(doubt, readings + as_role("existence", scores))


def _describes_rows(roles: Roles, column: TableColumn) -> bool:
    """Return whether a column that fits a wide table is more like a score, a time or a number."""
    if column.hint in (*SCORES, Hint.WEIGHT):  # but items may be named by letters
        return column.has_fractions and (folded(column.name) != "p" or len(roles.items) == 1)
    if column.hint is Hint.TIME:
        # "daytime" may be a tag. Times never fall, or come as a start and an end.
        is_paired = column.has_fractions and sum(c.hint is Hint.TIME for c in roles.items) > 1
        return is_paired or (len(column) > 2 and np.diff(1.0 * column.numbers.values).min() >= 0)
    if roles.asked.values and not roles.keys and column is roles.items[0] and len(column) > 3:
        return bool((np.diff(column.numbers.values) == 1).all())
    return column.hint is Hint.UNNAMED


def check_long(roles: Roles, key: TableColumn, item: TableColumn) -> None:
    """Ask if a long table's items are no plain labels, or if an ignored column matters."""
    _check_cells(roles, AS_BASKETS if key.is_distinct else AS_LONG)
    # Were it a table of categories with an id, nearly every id would have just one item.
    is_sure = roles.asked.format or roles.asked.item or roles.scores or item.hint is Hint.ITEM
    if not is_sure and len(roles.free) > 1 and together(key, item).n_distinct < 1.1 * key.n_values:
        readings = [as_key(key).joined(proposals.as_rows(roles.table, roles.free)[0]), AS_LONG]
        raise UnclearLayout(f"nearly every {cited([key])} has just one {cited([item])}", readings)
    check_ignored(roles, key, item)


def check_ignored(roles: Roles, key: TableColumn, item: TableColumn) -> None:
    """Ask if a long table's ignored column may hold probabilities, or tell transactions apart."""
    columns = [column for column in roles.free if not column.holds_lists]
    for column in columns if roles.scores is None else ():
        _check_numbers(roles, column, key, item)
    for column in sorted(columns, key=lambda column: column.hint is not Hint.TIME):
        if not (roles.asked.transaction or item.holds_lists) and column.varies_within(key):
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
    position, is_time = roles.table.all_columns.index, column.hint is Hint.TIME
    is_outer = position(column) < position(key) and not column.is_distinct
    if not is_time and (column.has_fractions or not (is_outer or column.varies_within(item))):
        return
    groups_rows = (joint := together(key, column)).n_distinct < len(key)
    may_split = (is_time or column.is_text) and key.hint not in OCCASIONS
    restarts = are_in_runs(joint) and not are_in_runs(key.encoded)
    if may_split or restarts or (groups_rows and is_outer):
        both = as_key(*sorted([key, column], key=position))
        readings = [both, as_key(key)] if groups_rows else [as_key(key), both]
        readings += proposals.as_rows(roles.table, roles.free)[:1] if len(roles.free) > 2 else []
        raise UnclearLayout(f"{shown(column.name)} varies within one {shown(key.name)}", readings)


def check_baskets(roles: Roles) -> None:
    """Ask if an ignored column may hold probabilities or counts, or if rows may belong together."""
    asked, items, keys = roles.asked, roles.items, roles.keys or []
    fractions = [c for c in roles.possible_items if c.resembles_scores or c.could_be_scores]
    scores = roles.hinted(*SCORES) or fractions
    # The best score of a row says nothing new beside those in its dict, pairs or records.
    lists = [column.first_list for column in items]
    are_scored = any(isinstance(x, dict) or isinstance(next(iter(x), 0), CONTAINERS) for x in lists)
    if scores and roles.scores is None and not (roles.existence or are_scored):
        readings = proposals.as_pairs(roles.table, items, scores)
        readings += as_role("existence", [c for c in scores[:1] if c.holds_probabilities])
        readings += [*as_role("probability", scores[:1]), _AS_CERTAIN]
        raise UnclearLayout(f"it is not clear what {cited(scores)} says of a basket", readings)
    check_counts(roles, roles.free)
    _check_cells(roles, AS_BASKETS)
    may_be_long = len(items) == len(keys) == 1 and not asked.format
    if may_be_long and (asked.transaction or keys[0].hint in OCCASIONS) and not keys[0].is_distinct:
        raise UnclearLayout(f"several rows have the same {cited(keys)}", [AS_LONG, AS_BASKETS])


def check_counts(roles: Roles, columns: Columns) -> None:
    """Ask about a column that may say how often each row occurs."""
    for column in [] if roles.counts else columns:
        if column.hint is Hint.WEIGHT and not (column.has_words or column.has_fractions):
            as_item = Reading("it is like the others", {"item": [c.name for c in roles.free]})
            readings = [*proposals.as_counts([column]), as_ignored(roles, [column])]
            doubt = f"it is not clear what {shown(column.name)} says of a row"
            raise UnclearLayout(doubt, readings if roles.items else [*readings, as_item])


def _check_cells(roles: Roles, as_it_stands: Reading) -> None:
    """Ask if the items are fractions, or if a cell may hold several."""
    for column in roles.items:
        name, first = shown(column.name), list(map(str, column.first_list))
        are_marks = len(first) > 2 and {"0", "1", "True", "False"}.issuperset(first)
        if first and (are_marks or column.resembles_scores):
            raise ValueError(f"{name} holds a matrix's rows; pass numpy.stack of it to Database")
        if roles.asked.format or roles.asked.item_separator or column.holds_lists:
            continue
        if column.could_be_scores:
            raise UnclearLayout(f"{name} holds fractions, and not labels", [AS_WIDE, as_it_stands])
        is_plural = column.hint in ITEMS and folded(column.name).endswith("s")
        is_one_row_each = as_it_stands is AS_BASKETS
        if len(roles.items) == 1 and (is_plural or is_one_row_each):
            marks = JOINERS + " " * (is_plural and is_one_row_each)
            for joined in proposals.as_joined(column, is_one_row_each, marks)[:1]:
                whole = as_role("item", [column])[0].joined(as_it_stands)
                raise UnclearLayout(f"a cell of {name} may hold several items", [joined, whole])
