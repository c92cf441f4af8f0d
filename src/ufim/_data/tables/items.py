"""The items that a table's cells name, one in each or several, with their probabilities."""

from __future__ import annotations

import re
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes, Floats
from ufim._data.iterables import collected
from ufim._data.labels import shown, typed_labels
from ufim._data.layout import Layout
from ufim._data.tables.arrow import ArrowColumn, chunks_as_numpy, decoded, is_text
from ufim._data.tables.cells import NotANumber
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.names import is_named_by_r, record_fields
from ufim._data.validation import BadEntry, Policy
from ufim._data.values import as_probabilities

_PAIR = re.compile(r"(.+?) *: *([01]?\.[0-9]+(?:e-[0-9]+)?|[01]\.?)", re.DOTALL)
Rows = NDArray[np.int32]


class ItemCells(NamedTuple):
    """Entries that are yet to be checked. The checks may overwrite their arrays."""

    rows: Rows | None  # each one's row of the table; None if there is one in every row
    codes: Codes  # positions in `labels`
    labels: list[Any]
    values: Floats


def item_cells(
    table: Table, layout: Layout, columns: Columns, scores: Columns, policy: Policy
) -> ItemCells:
    """Return the entries of the columns that hold items. Each may have a column of scores."""
    if not columns:
        return ItemCells(NO_CODES, NO_CODES.copy(), [], np.empty(0))
    if scores and len(scores) != len(columns):
        raise ValueError(
            f"the items are in {len(columns)} columns, and the probabilities in {len(scores)}; "
            "name a column of probabilities for each"
        )
    columns = [_parsed_lists(table, column) for column in columns]
    scores = [_parsed_lists(table, column) for column in scores]
    parts = [_of_column(table, layout, *pair, policy) for pair in zip_longest(columns, scores)]
    cells = parts[0] if len(parts) == 1 else _end_to_end(parts, table.n_rows)
    if layout.values:
        if not scores and (cells.values % 1 == 0).all() and cells.values.max(initial=0) <= 1:
            raise ValueError("values= says what numbers mean; name their column with probability=")
        is_padding = np.array([label is None for label in cells.labels], bool)[cells.codes]
        values = as_probabilities(cells.values, layout.values).astype(np.float64)
        cells = cells._replace(values=np.where(is_padding, cells.values, values))
    is_one_item_each = layout.format == "long" and len(parts) == 1 and not layout.item_separator
    if is_one_item_each or any(column.text_kind is not TextKind.UNTYPED for column in columns):
        return cells
    # Only now are the labels known, of which all are integers or none is.
    return cells._replace(labels=typed_labels(_as_texts(cells.labels)))


def _parsed_lists(table: Table, column: TableColumn) -> TableColumn:
    if column.is_nested or not column.holds_lists:
        return column
    for row, cell in enumerate(column.lists.values):
        if isinstance(cell, str | int):
            raise BadEntry(
                f"{table.place(row)}: {shown(cell)} is not a whole list, as the other cells of "
                f"{shown(column.name)} are; write it as [7, 4] or ['a', 'b']"
            )
    return column.lists


def _end_to_end(parts: list[ItemCells], n_rows: int) -> ItemCells:
    every_row = np.arange(n_rows, dtype=np.int32)
    starts = np.cumsum([0, *(len(part.labels) for part in parts[:-1])], dtype=np.int32)
    return ItemCells(
        np.concatenate([every_row if part.rows is None else part.rows for part in parts]),
        np.concatenate([part.codes + start for part, start in zip(parts, starts, strict=True)]),
        list(chain.from_iterable(part.labels for part in parts)),
        np.concatenate([part.values for part in parts]),
    )


def _as_texts(labels: list[Any]) -> list[str]:
    return ["" if label is None else str(label) for label in labels]


def _of_column(
    table: Table, layout: Layout, column: TableColumn, scores: TableColumn | None, policy: Policy
) -> ItemCells:
    # Where cells are the places of a basket, an empty one is padding, and no missing item.
    has_places = layout.format == "baskets" or len(layout.item or ()) > 1
    is_padded = layout.item_separator or (has_places and not column.is_nested)
    rows = None
    if column.is_nested and not _can_flatten(column, policy):
        return _of_objects(table, column, scores)
    if column.is_nested or layout.item_separator:
        lists = column if column.is_nested else _split(column, str(layout.item_separator))
        rows, column, scores = _flattened(table, lists, scores)
    codes, labels = column.encoded.codes, column.encoded.labels()
    cells = ItemCells(rows, codes, labels, _values(table, column, scores, rows))
    column.forget()
    if not is_padded:
        return cells
    if column.text_kind is TextKind.UNTYPED and is_named_by_r(column.name):
        labels = [None if label == "NA" else label for label in labels]  # as R pads its rows
    for code in (code for code, label in enumerate(labels) if label is None):
        cells.values[codes == code] = 0
    cells = cells._replace(labels=labels)
    return _with_written_probabilities(cells) if scores is None else cells


def _values(
    table: Table, items: TableColumn, scores: TableColumn | None, rows: Rows | None
) -> Floats:
    if scores is None:
        return np.ones(len(items))
    if not scores.has_number_type and scores.numbers.has_words:
        at = scores.numbers.first_word
        place = table.place(at if rows is None else int(rows[at]))
        label = items.encoded.labels()[items.encoded.codes[at]]
        raise BadEntry(NotANumber(scores.cell(at)).explain(place, label))
    if scores.has_number_type:  # which may be the caller's own memory
        return np.concatenate(scores.pieces, dtype=np.float64)
    values = scores.numbers.values
    scores.forget()
    return values


def _with_written_probabilities(cells: ItemCells) -> ItemCells:
    """Read tea:0.9 as on a line of a file, if every item is written so."""
    texts = [label for label in cells.labels if label is not None]
    if not texts or not all(isinstance(text, str) and _PAIR.fullmatch(text) for text in texts):
        return cells
    pairs = [_PAIR.fullmatch(label or "") for label in cells.labels]
    values = np.array([float(pair[2]) if pair else 0 for pair in pairs])[cells.codes]
    return cells._replace(labels=[pair and pair[1] for pair in pairs], values=values)


def _can_flatten(lists: TableColumn, policy: Policy) -> bool:
    """Whether Arrow can take the cells apart: lists of items, or of records of item and score."""
    types = pa.types
    if not isinstance(lists, ArrowColumn) or (lists.values.null_count and not policy.skip_missing):
        return False  # a null list is then an error, whose row `_of_objects` names
    if not (types.is_list(lists.values.type) or types.is_large_list(lists.values.type)):
        return False
    inner = lists.values.type.value_type
    if types.is_struct(inner):
        return _fields_of(inner) is not None
    return not (types.is_nested(inner) or types.is_floating(inner) or types.is_boolean(inner))


def _fields_of(record: Any) -> tuple[Any, Any] | None:
    floats = tuple(field.name for field in record if pa.types.is_floating(field.type))
    return record_fields(tuple(field.name for field in record), floats)


def _split(column: TableColumn, separator: str) -> ArrowColumn:
    import pyarrow.compute as pc

    if isinstance(column, ArrowColumn):
        texts = decoded(column.values)
        texts = texts if is_text(texts.type) else texts.cast(pa.large_string())
    else:
        distinct = pa.array(_as_texts(column.encoded.labels()), pa.large_string())
        texts = distinct.take(column.encoded.codes)
    text_kind = max(column.text_kind, TextKind.UNTIDY)  # spaces may follow the separator
    return ArrowColumn(column.name, pc.split_pattern(texts, separator), text_kind)


def _flattened(
    table: Table, lists: TableColumn, scores: TableColumn | None
) -> tuple[Rows, TableColumn, TableColumn | None]:
    """Return each list element's row, the elements, and their probabilities if they have any."""
    import pyarrow.compute as pc

    parents = chunks_as_numpy(pc.list_parent_indices(lists.values))
    rows = np.concatenate([NO_CODES, *parents], dtype=np.int32)
    flat = pc.list_flatten(lists.values)
    if len(flat) != len(rows):  # a null list may still span elements
        rows = rows[np.concatenate(chunks_as_numpy(lists.values.is_valid()))[rows]]
    if pa.types.is_struct(flat.type):
        fields = dict(zip((field.name for field in flat.type), flat.flatten(), strict=True))
        item, score = _fields_of(flat.type) or (None, None)
        flat, scores = fields[item], None if score is None else ArrowColumn(score, fields[score])
    elif scores is not None:
        scores = TableColumn(scores.name, _spread(table, scores, rows))
    return rows, ArrowColumn(lists.name, flat, lists.text_kind), scores


def _of_objects(table: Table, column: TableColumn, scores: TableColumn | None) -> ItemCells:
    (indptr, codes, values), labels = collected(column.cells())
    rows = np.arange(table.n_rows, dtype=np.int32).repeat(np.diff(indptr))
    if scores is not None:
        values = values * _spread(table, scores, rows)
    return ItemCells(rows, codes, column.text_kind.labels(labels), values)


def _spread(table: Table, scores: TableColumn, rows: Rows) -> Floats:
    """Return a probability for each entry, from a list or a single number in each row."""
    if not scores.is_nested:
        if scores.numbers.has_words:
            raise BadEntry(table.explain_word(scores))
        return scores.numbers.values[rows].astype(np.float64)
    lists = [() if cell is None else cell for cell in scores.cells()]
    is_unequal = np.bincount(rows, minlength=len(lists)) != list(map(len, lists))
    if is_unequal.any():
        raise BadEntry(
            f"{table.place(int(is_unequal.argmax()))}: {shown(scores.name)} does not have one "
            "probability for each item"
        )
    return np.array(list(chain.from_iterable(lists)), np.float64)
