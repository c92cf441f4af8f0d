"""Turn Python's records (dicts) and rows (tuples) into a Table's columns.

Records such as {tag: p} may each have a few of many thousand keys. A column therefore holds only
the cells that were stated, with their rows, and costs no more than they do.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_objects
from ufim._data.labels import as_objects, shown
from ufim._data.objects import cells_by_key
from ufim._data.tables.arrow import ArrowColumn, texts_as_arrow, with_nulls
from ufim._data.tables.columns import Table, TableColumn, TextKind, cached

EXACT_INTEGERS = 2**53  # a double holds all below this


class PartialColumn(TableColumn):
    """Numbers that only some rows state: in records, in several files or in a sparse frame.

    As an item, it is absent from the other rows. In any other role their cells are `fill`, and only
    then are they written out.
    """

    has_number_type, is_nested = True, False

    def __init__(self, stated: TableColumn, rows: NDArray[Any], n_rows: int, fill: Any = None):
        self.name, self.hint, self.text_kind = stated.name, stated.hint, TextKind.EXACT
        self.stated, self.rows, self._n_rows, self._fill = stated, rows, n_rows, fill
        self.is_in_range, self.has_fractions = stated.is_in_range, stated.has_fractions

    def __len__(self) -> int:
        return self._n_rows

    @property
    def opening(self) -> TableColumn:
        return self

    @cached
    def values(self) -> NDArray[np.float64]:
        values = np.full(self._n_rows, self._fill, np.float64)
        values[self.rows] = self.stated.numbers.values
        return values

    def _encode(self) -> Encoded:
        labels = np.full(self._n_rows, self._fill, object)
        labels[self.rows] = as_objects(self.stated.encoded.labels())[self.stated.encoded.codes]
        return encode_objects(labels)


def with_gaps(stated: TableColumn, rows: NDArray[Any], n_rows: int) -> TableColumn:
    """Return a column of `n_rows` cells, of which only those in these ascending rows are stated."""
    if len(stated) == n_rows:
        return stated
    if not stated.has_words and not (np.abs(stated.numbers.values) >= EXACT_INTEGERS).any():
        return PartialColumn(stated, rows, n_rows)
    cells = np.full(n_rows, None)
    cells[rows] = as_objects(list(stated.cells()))
    return column_of_cells(stated.name, list(cells), stated.text_kind)


def records_as_table(records: Iterable[Mapping[Any, Any]]) -> Table:
    """Make a column of each key, in order of first appearance."""
    n_rows, by_key = cells_by_key(records)
    columns = []
    for name, (cells, after_gap) in by_key.items():
        column = column_of_cells(name, cells)
        if len(cells) < n_rows:
            rows = np.concatenate([np.arange(len(cells) - len(after_gap)), after_gap])
            column = with_gaps(column, rows.astype(np.int32), n_rows)
        columns.append(column)
    return Table(columns, n_rows)


def rows_as_table(rows: Sequence[Any], names: Sequence[Any] | None = None) -> Table:
    """Make a column of each position in equally long rows. Without names, they are numbered."""
    for at, row in enumerate(rows):
        if isinstance(row, str | set) or not hasattr(row, "__len__") or len(row) != len(rows[0]):
            raise ValueError(
                f"row {at} is {shown(row)}, but these options are for columns; give every row the "
                "same number of cells"
            )
    columns = list(zip(*rows, strict=True))
    return Table(list(map(column_of_cells, names or range(len(columns)), columns)), len(rows))


def column_of_cells(
    name: Any, cells: Sequence[Any], kind: TextKind = TextKind.EXACT
) -> TableColumn:
    """Hold Python's values as numbers or as Arrow's text if that loses nothing, else as objects."""
    types = set(map(type, cells))
    with suppress(UnicodeEncodeError, OverflowError):  # a lone surrogate, or a vast integer
        if types == {str}:
            return ArrowColumn(name, texts_as_arrow(cells), kind)
        if types == {str, type(None)}:
            texts = texts_as_arrow([cell or "" for cell in cells])
            return ArrowColumn(name, with_nulls(texts, np.array([c is None for c in cells])), kind)
        if types <= {int, bool}:
            return TableColumn(name, np.fromiter(cells, bool if types == {bool} else np.int64))
        if types <= {int, float, bool} or types <= {float, type(None)}:  # None becomes NaN
            floats = np.fromiter(cells, np.float64, len(cells))
            if int not in types or not (np.abs(floats) >= EXACT_INTEGERS).any():
                return TableColumn(name, floats)
    return TableColumn(name, as_objects(cells), kind)
