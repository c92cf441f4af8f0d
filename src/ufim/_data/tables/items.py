"""Make transactions from cells that name items, one in each or several, and their scores."""

import re
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ufim._base.ragged import NO_CODES, Codes, Floats
from ufim._data.csr import group_by_row
from ufim._data.iterables import collected
from ufim._data.labels import as_objects, whole
from ufim._data.layout import Layout
from ufim._data.tables.arrow import ArrowColumn, texts_as_arrow
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind, not_a_number
from ufim._data.tables.lists import parsed_list
from ufim._data.tables.names import NAMED_BY_R, record_fields
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, as_probabilities, checked

_PAIR = re.compile(r"(.+?) *: *([01]?\.[0-9]+(?:e-[0-9]+)?|[01]\.?)", re.DOTALL)


class _Mentions(NamedTuple):
    """Entries that are yet to be checked."""

    rows: Codes | slice  # each one's row of the table; a slice if there is one in every row
    codes: Codes  # positions in `labels`
    labels: list[Any]
    values: Floats


def from_items(
    table: Table, layout: Layout, items: Columns, scores: Columns, owners: Codes
) -> Transactions:
    """Read the columns of items and of their scores. `owners` gives each row's transaction."""
    if scores and len(scores) != len(items):
        raise ValueError(f"name a column of probabilities for each of the {len(items)} of items")
    items, scores = ([_with_lists(table, column) for column in given] for given in (items, scores))
    parts = [_of_column(table, layout, *pair) for pair in zip_longest(items, scores)]
    rows, codes, labels, values = parts[0] if len(parts) == 1 else _end_to_end(parts, table.n_rows)
    if len(items) > 1 and all(column.text_kind is TextKind.UNTYPED for column in items):
        labels = TextKind.UNTYPED.labels(_as_texts(labels))  # all are integers, or none is

    def place(owner: int, position: int) -> str:
        return table.place(np.arange(table.n_rows)[rows][owners[rows] == owner][position])

    n_owners = owners.max(initial=-1) + np.int32(1)
    steps = np.diff(owners[rows], prepend=np.int32(-1), append=n_owners)
    if 0 <= steps.min() <= steps.max() <= 1:  # each transaction's entries follow the last one's
        csr = np.flatnonzero(steps > 0), codes.copy(), values.copy()
    else:
        csr = group_by_row(owners[rows], codes, values, int(n_owners))
    return checked(csr, labels, layout, place)


def _end_to_end(parts: list[_Mentions], n_rows: int) -> _Mentions:
    starts = np.cumsum([0, *(len(part.labels) for part in parts)], dtype=np.int32)
    rows = np.concatenate([NO_CODES, *(np.arange(n_rows, dtype=np.int32)[p.rows] for p in parts)])
    codes = np.concatenate([NO_CODES, *(part.codes + starts[at] for at, part in enumerate(parts))])
    values = np.concatenate([np.empty(0), *(part.values for part in parts)])
    return _Mentions(rows, codes, [label for part in parts for label in part.labels], values)


def _as_texts(labels: list[Any]) -> list[str]:
    return ["" if label is None else str(label) for label in labels]


def _with_lists(table: Table, column: TableColumn) -> TableColumn:
    """Parse a column of lists that were saved as text. Any other is returned as it is."""
    if column.is_nested or not column.holds_lists:
        return column
    lists = as_objects([parsed_list(str(text)) for text in column.encoded.labels()])
    is_bad = np.array([each is None for each in lists])[column.encoded.codes]
    table.refuse(column, is_bad & ~column.are_missing(), "it is not a whole list, such as [7, 4]")
    text_kind = min(column.text_kind, TextKind.UNTIDY)  # its numbers and texts differ already
    return TableColumn(column.name, lists[column.encoded.codes], text_kind)


def _of_column(table: Table, layout: Layout, column: TableColumn, scores: Any) -> _Mentions:
    # Where cells are the places of a basket, an empty one is padding, and no missing item.
    has_places = layout.format == "baskets" or len(layout.item or ()) > 1
    is_padded = bool(layout.item_separator) or (has_places and not column.is_nested)
    if layout.item_separator and not column.is_nested:
        column = _split(column, layout.item_separator)
    if column.is_nested:
        entries = _of_lists(table, column, scores, is_padded or layout.missing == "absent")
    else:
        entries = _of_labels(table, slice(None), column, scores)
    (rows, codes, labels, values), is_untyped = entries, column.text_kind is TextKind.UNTYPED
    if is_padded and is_untyped and NAMED_BY_R.fullmatch(str(column.name)):
        labels = [None if label == "NA" else label for label in labels]  # as R pads its rows
    if is_padded and scores is None and all(_PAIR.fullmatch(str(x)) for x in filter(None, labels)):
        pairs = [_PAIR.fullmatch(str(x)) or (x, x, 1) for x in labels]  # tea:0.9, as on a line
        labels, values = [x[1] for x in pairs], np.array([float(x[2]) for x in pairs])[codes]
        labels = column.text_kind.labels(_as_texts(labels)) if is_untyped else labels
    if layout.values:
        if scores is None and np.isin(values, (0, 1)).all():
            raise ValueError("values= says what numbers mean; name their column with probability=")
        values = as_probabilities(values, layout.values).astype(np.float64)
    if is_padded and None in labels:
        values = np.where(np.array([label is None for label in labels])[codes], 0.0, values)
    return _Mentions(rows, codes, labels, values)


def _of_labels(table: Table, rows: Codes | slice, items: TableColumn, scores: Any) -> _Mentions:
    """Take one item from each cell. `rows` says where in the table the cells are from."""
    if scores is not None and (at := scores.numbers.first_word) >= 0:
        place = table.place(np.arange(table.n_rows)[rows][at])
        raise BadEntry(not_a_number(place, items.cell(at), scores.cell(at)))
    values = np.broadcast_to(1.0, len(items)) if scores is None else scores.numbers.values
    return _Mentions(rows, items.encoded.codes, items.encoded.labels(), np.asarray(values, float))


def _split(column: TableColumn, mark: str) -> ArrowColumn:
    import pyarrow.compute as pc

    is_arrow = isinstance(column, ArrowColumn)
    texts = column.values if is_arrow else texts_as_arrow(_as_texts([*map(whole, column.values)]))
    text_kind = max(column.text_kind, TextKind.UNTIDY)  # spaces may follow the separator
    return ArrowColumn(column.name, pc.split_pattern(texts.cast("large_utf8"), mark), text_kind)


def _of_lists(table: Table, lists: TableColumn, scores: Any, may_be_null: bool) -> _Mentions:
    """Take the items of each cell. Arrow takes apart lists of plain items, and of records."""
    kind = lists.values.type if isinstance(lists, ArrowColumn) else pa.null()
    if pa.types.is_large_list(kind) and (may_be_null or not lists.values.null_count):
        lengths = np.nan_to_num(ArrowColumn("", lists.values.value_lengths()).numbers.values)
        rows = np.arange(table.n_rows, dtype=np.int32).repeat(lengths.astype(np.intp))
        flat, inner = lists.values.flatten(), kind.value_type
        if pa.types.is_struct(inner):
            fields = {f.name: ArrowColumn(f.name, flat.field(f.name)) for f in inner}
            floats = tuple(field.name for field in inner if pa.types.is_floating(field.type))
            if not flat.null_count and (found := record_fields(tuple(fields), floats)):
                return _of_labels(table, rows, fields[found[0]], fields.get(found[1]))
        elif not (pa.types.is_nested(inner) or pa.types.is_floating(inner) or inner == pa.bool_()):
            items = ArrowColumn(lists.name, flat, lists.text_kind)
            return _of_labels(table, rows, items, scores and _spread(table, scores, rows))
    (indptr, codes, values), labels = collected(lists.cells())
    rows = np.arange(table.n_rows, dtype=np.int32).repeat(np.diff(indptr))
    values = values * _spread(table, scores, rows).values if scores else values
    return _Mentions(rows, codes, lists.text_kind.labels(labels), values)


def _spread(table: Table, scores: TableColumn, rows: Codes) -> TableColumn:
    """Return a probability for each entry, from a list or a single number in each row."""
    if not scores.is_nested:
        if scores.has_words:
            raise BadEntry(table.explain_word(scores))
        return TableColumn(scores.name, scores.numbers.values[rows])
    lists = [() if cell is None else cell for cell in scores.cells()]
    is_unequal = np.bincount(rows, minlength=len(lists)) != list(map(len, lists))
    table.refuse(scores, is_unequal, "it does not have one probability for each item")
    return TableColumn(scores.name, np.array(list(chain.from_iterable(lists)), np.float64))
