"""The items that a table's cells name: one in each, several, or as column=value."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.iterables import collected
from ufim._data.labels import shown, typed_labels
from ufim._data.layout import Layout
from ufim._data.tables.arrow import ArrowColumn, as_numpy, decoded, is_text
from ufim._data.tables.cells import NotANumber
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.names import is_named_by_r, record_fields
from ufim._data.validation import BadEntry, Policy

_PAIR = re.compile(r"(.+?) *: *([01]?\.[0-9]+(?:e-[0-9]+)?|[01]\.?)", re.DOTALL)
Rows = NDArray[np.int32]


class ItemCells(NamedTuple):
    """Entries that are yet to be checked. Their arrays may be overwritten."""

    rows: Rows | None  # each one's row of the table; None if there is one in every row
    codes: NDArray[np.int32]  # positions in `labels`
    labels: list[Any]
    values: NDArray[np.float64]


def item_cells(
    table: Table,
    layout: Layout,
    columns: list[TableColumn],
    scores: TableColumn | None,
    policy: Policy,
) -> ItemCells:
    """Return the entries of the columns that hold items."""
    parts = [_of_column(table, layout, column, scores, policy) for column in columns]
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return ItemCells(np.empty(0, np.int32), np.empty(0, np.int32), [], np.empty(0))
    every_row = np.arange(table.n_rows, dtype=np.int32)
    starts = np.cumsum([0, *(len(part.labels) for part in parts[:-1])], dtype=np.int32)
    labels = list(chain.from_iterable(part.labels for part in parts))
    if all(column.from_file for column in columns):  # 7 is text in every column, or in none
        labels = _retyped(labels)
    return ItemCells(
        np.concatenate([every_row if part.rows is None else part.rows for part in parts]),
        np.concatenate([part.codes + start for part, start in zip(parts, starts, strict=True)]),
        labels,
        np.concatenate([part.values for part in parts]),
    )


def _of_column(
    table: Table, layout: Layout, column: TableColumn, scores: TableColumn | None, policy: Policy
) -> ItemCells:
    rows, from_file = None, column.from_file
    if column.is_nested:
        if not (isinstance(column, ArrowColumn) and _is_flat_list(column.values.type)):
            return _of_objects(table, column, scores)
        if column.values.null_count and not policy.skip_missing:
            return _of_objects(table, column, scores)  # which names the row
        rows, column, scores = _flattened(table, column, scores)
    elif layout.item_separator:
        rows, column, scores = _flattened(table, _split(column, layout.item_separator), scores)
    encoded = column.encoded
    labels = encoded.labels()
    cells = ItemCells(rows, encoded.codes, labels, _values(table, scores, rows, encoded, labels))
    if layout.format == "categorical":
        name, absent = column.name, (None, "NA") if from_file and policy.skip_missing else (None,)
        return cells._replace(labels=[None if x in absent else f"{name}={x}" for x in labels])
    is_padded = layout.item_separator or (layout.format == "baskets" and rows is None)
    if is_padded and encoded.missing_code >= 0:
        cells.values[cells.codes == encoded.missing_code] = 0
    if is_padded and from_file and "NA" in labels and is_named_by_r(column.name):
        cells.values[cells.codes == labels.index("NA")] = 0
        labels[labels.index("NA")] = None
    if is_padded and scores is None:
        cells = _with_written_probabilities(cells)
    if is_padded and from_file:
        return cells._replace(labels=_retyped(cells.labels))
    if layout.item_separator and rows is not None:  # a frame's text stays text
        return cells._replace(labels=[None if x is None else str(x) for x in cells.labels])
    return cells


def _retyped(labels: list[Any]) -> list[Any]:
    return typed_labels(["" if label is None else str(label) for label in labels])


def _values(
    table: Table, scores: TableColumn | None, rows: Rows | None, items: Any, labels: list[Any]
) -> NDArray[np.float64]:
    if scores is None:
        return np.ones(len(items.codes))
    values, at, _ = scores.numbers
    if at >= 0:
        place = table.place(at if rows is None else int(rows[at]))
        raise BadEntry(NotANumber(scores.cell(at)).explain(place, labels[items.codes[at]]))
    is_ours = values.flags.owndata and isinstance(scores, ArrowColumn)
    return values.astype(np.float64, copy=not is_ours)


def _with_written_probabilities(cells: ItemCells) -> ItemCells:
    """Read tea:0.9 as on a line of a file, if every item is written so."""
    texts = [label for label in cells.labels if label is not None]
    if not texts or not all(isinstance(text, str) and _PAIR.fullmatch(text) for text in texts):
        return cells
    pairs = [_PAIR.fullmatch(label or "") or ("", "", "0") for label in cells.labels]
    values = np.array([float(pair[2]) for pair in pairs])[cells.codes]
    return cells._replace(labels=[pair[1] or None for pair in pairs], values=values)


def _is_flat_list(kind: Any) -> bool:
    """Whether Arrow can take the lists apart: they hold items, or records of item and score."""
    types = pa.types
    if not (types.is_list(kind) or types.is_large_list(kind)):
        return False
    inner = kind.value_type
    if types.is_struct(inner):
        return _fields_of(inner) is not None
    return not (types.is_nested(inner) or types.is_floating(inner) or types.is_boolean(inner))


def _fields_of(record: Any) -> tuple[Any, Any] | None:
    floats = tuple(field.name for field in record if pa.types.is_floating(field.type))
    return record_fields(tuple(field.name for field in record), floats)


def _split(column: TableColumn, separator: str) -> ArrowColumn:
    import pyarrow.compute as pc

    if isinstance(column, ArrowColumn):
        texts = column.values
        texts = decoded(texts) if pa.types.is_dictionary(texts.type) else texts
    else:
        labels = ["" if label is None else str(label) for label in column.encoded.labels()]
        texts = pa.array(labels, pa.large_string()).take(column.encoded.codes)
    texts = texts if is_text(texts.type) else texts.cast(pa.large_string())
    return ArrowColumn(column.name, pc.split_pattern(texts, separator), from_file=True)


def _flattened(
    table: Table, lists: TableColumn, scores: TableColumn | None
) -> tuple[Rows, TableColumn, TableColumn | None]:
    """Return each list element's row, the elements, and their probabilities if they have any."""
    import pyarrow.compute as pc

    chunks = pc.list_parent_indices(lists.values).chunks
    parents = [as_numpy(chunk) for chunk in chunks if len(chunk)]
    rows = np.concatenate([np.empty(0, np.int32), *parents], dtype=np.int32)
    flat = pc.list_flatten(lists.values)
    if len(flat) != len(rows):  # a null list may still span elements
        rows = rows[~np.concatenate([as_numpy(c.is_null()) for c in lists.values.chunks])[rows]]
    if pa.types.is_struct(flat.type):
        fields = dict(zip((field.name for field in flat.type), flat.flatten(), strict=True))
        item, score = _fields_of(flat.type) or (None, None)
        items = ArrowColumn(lists.name, fields[item])
        return rows, items, None if score is None else ArrowColumn(score, fields[score])
    if scores is not None:
        scores = TableColumn(scores.name, _spread(table, scores, rows))
    return rows, ArrowColumn(lists.name, flat, lists.from_file), scores


def _of_objects(table: Table, column: TableColumn, scores: TableColumn | None) -> ItemCells:
    (indptr, codes, values), labels = collected(column.cells())
    rows = np.arange(table.n_rows, dtype=np.int32).repeat(np.diff(indptr))
    if scores is not None:
        values = values * _spread(table, scores, rows)
    return ItemCells(rows, codes, labels, values)


def _spread(table: Table, scores: TableColumn, rows: Rows) -> NDArray[np.float64]:
    """Return a probability for each entry, from a list or a single number in each row."""
    if not scores.is_nested:
        values, row, _ = scores.numbers
        if row >= 0:
            raise BadEntry(NotANumber(scores.cell(row)).explain(table.place(row), scores.name))
        return values[rows].astype(np.float64)
    lists = [() if cell is None else cell for cell in scores.cells()]
    is_unequal = np.bincount(rows, minlength=len(lists)) != list(map(len, lists))
    if is_unequal.any():
        raise BadEntry(
            f"{table.place(int(is_unequal.argmax()))}: {shown(scores.name)} does not have one "
            "probability for each item"
        )
    return np.array(list(chain.from_iterable(lists)), np.float64)
