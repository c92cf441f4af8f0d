"""The columns that are not items, as an Arrow table with a row for each transaction."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.encoding import Encoded
from ufim._data.labels import as_ids
from ufim._data.tables.arrow import ArrowColumn, as_arrow, as_numpy, decoded, is_text
from ufim._data.tables.columns import TableColumn

_EXACT_INTEGERS = 2**53


class RowGroups:
    """The rows of a long table, by transaction."""

    def __init__(self, key: Encoded) -> None:
        self.key = key
        self.first_rows = key.first_rows()

    def first_change(self, column: TableColumn) -> int:
        """Return the first row that differs from its transaction's first, or -1."""
        if len(self.first_rows) == len(column):
            return -1
        for part in dict.fromkeys((column.opening, column)):
            differs = _differs(part, self.first_rows[self.key.codes[: len(part)]])
            if differs.any():
                return int(differs.argmax())
        return -1


def _differs(column: TableColumn, others: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Compare each row with another."""
    if column.is_nested:
        values = np.array(list(map(repr, column.cells())), object)
    elif column.has_number_type:
        values = column.numbers.values
        return (values != values[others]) & ~(np.isnan(values) & np.isnan(values[others]))
    else:
        values = column.encoded.codes
    return values != values[others]


def as_metadata(columns: list[TableColumn], rows: NDArray[np.intp] | None = None) -> Any:
    """Return the columns' cells in these rows, or in all; None if there are no columns."""
    if not columns:
        return None
    arrays = [_cells(column, rows) for column in columns]
    return pa.Table.from_arrays(arrays, [str(column.name) for column in columns])


def _cells(column: TableColumn, rows: NDArray[np.intp] | None) -> Any:
    if isinstance(column, ArrowColumn):
        rows = np.arange(len(column)) if rows is None and not column.from_file else rows
        values = column.values
        values = decoded(values) if pa.types.is_dictionary(values.type) else values
        values = values if rows is None else values.take(as_arrow(rows))  # a copy
        return _typed(ArrowColumn(column.name, values, True)) if column.from_file else values
    values = np.asarray(column.values) if rows is None else np.asarray(column.values)[rows]
    if column.has_number_type:
        return as_arrow(values, np.isnan(values) if values.dtype.kind == "f" else None)
    cells = as_ids(values.tolist()).tolist()
    try:
        array = pa.array(cells)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):  # mixed, or of a type that Arrow lacks
        pass
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _typed(column: ArrowColumn) -> Any:
    """Give a file's text the type that all its cells have. 007 stays text."""
    import pyarrow.compute as pc

    if not is_text(column.values.type) or not len(column):
        return column.values
    texts = pc.utf8_trim_whitespace(column.values.combine_chunks())
    values, first_word, _ = column.numbers
    is_missing = np.isnan(values)

    def matches(pattern: str) -> NDArray[np.bool_]:
        return as_numpy(pc.match_substring_regex(texts, pattern))

    if first_word < 0 and not matches(r"^0\d|^(?i:yes|no)$").any():
        known = np.where(is_missing, 0, values)
        if column.has_fractions or np.isinf(known).any():
            return as_arrow(known, is_missing)
        if column.holds_probabilities and matches("^(?i:true|false)$").any():
            return as_arrow(known.astype(bool), is_missing)
        if np.abs(known).max() < _EXACT_INTEGERS:
            return as_arrow(known.astype(np.int64), is_missing)
    is_empty = as_numpy(pc.binary_length(texts)) == 0
    return texts.take(as_arrow(np.arange(len(texts)), is_empty)) if is_empty.any() else texts
