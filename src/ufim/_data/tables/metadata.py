"""The columns that are not items, as an Arrow table with a row for each transaction."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.labels import as_ids
from ufim._data.tables import arrow
from ufim._data.tables.arrow import ArrowColumn, as_arrow, as_numpy, decoded, with_nulls
from ufim._data.tables.columns import Columns, TableColumn, TextKind
from ufim._data.tables.records import EXACT_INTEGERS


def as_metadata(columns: Columns, rows: NDArray[np.intp] | None = None) -> Any:
    """Return the columns' cells in these rows, or in all; None if there are no columns."""
    if not columns:
        return None
    arrays = [_cells(c, np.arange(len(c)) if rows is None else rows) for c in columns]
    return pa.Table.from_arrays(arrays, [str(column.name) for column in columns])


def _cells(column: TableColumn, rows: NDArray[np.intp]) -> Any:
    """The array shares no memory with the caller's frame."""
    if isinstance(column, ArrowColumn):
        array = decoded(column.values.take(as_arrow(rows)))
        return _typed(array) if column.text_kind is TextKind.UNTYPED and len(rows) else array
    if column.has_number_type:
        return as_arrow(column.values[rows], np.isnan(column.values[rows]))
    cells = as_ids(column.values[rows].tolist()).tolist()
    with suppress(*arrow.UNCONVERTIBLE):
        if not isinstance((array := pa.array(cells)).type, pa.BaseExtensionType):
            return array
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _typed(texts: Any) -> Any:
    """Give a file's texts the type that all of them have. 007, yes and no stay text."""
    import pyarrow.compute as pc

    column = ArrowColumn("", pc.utf8_trim_whitespace(texts))

    def has_match(pattern: str) -> bool:
        return bool(pc.match_substring_regex(column.values, pattern).true_count)

    if not column.has_words and not has_match(r"^0\d|^(?i:yes|no)$"):
        is_missing = np.isnan(column.numbers.values)
        known = np.where(is_missing, 0, column.numbers.values)
        if column.has_fractions or np.isinf(known).any():
            return as_arrow(known, is_missing)
        if np.abs(known).max() < EXACT_INTEGERS:
            are_truths = column.is_in_range and has_match("^(?i:true|false)$")
            return as_arrow(known.astype(bool if are_truths else np.int64), is_missing)
    return with_nulls(column.values, as_numpy(pc.binary_length(column.values)) == 0)
