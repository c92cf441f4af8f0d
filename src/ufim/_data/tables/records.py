"""Turn Python's records (dicts) and rows (tuples) into a Table's columns.

Records such as {tag: p} may each have a few of many thousand keys. A column therefore holds only
the cells that were stated, with their rows, and costs no more than they do.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_objects
from ufim._data.labels import as_objects, shown
from ufim._data.objects import cells_by_key
from ufim._data.tables.arrow import ArrowColumn, texts_as_arrow
from ufim._data.tables.columns import SparseColumn, Table, TableColumn, cached

_EXACT_INTEGERS = 2**53  # a double holds all below this


def records_as_table(records: Iterable[Mapping[Any, Any]]) -> Table:
    """Make a column of each key, in order of first appearance."""
    n_rows, by_key = cells_by_key(records)
    columns = []
    for name, stated in by_key.items():
        column = column_of_cells(name, stated.cells)
        is_full = len(stated.cells) == n_rows
        columns.append(column if is_full else with_gaps(column, stated.rows(), n_rows))
    return Table(columns, n_rows)


class PartialColumn(SparseColumn):
    """Numbers that only some rows state. As an item, it is absent from the other rows.

    In any other role their cells are missing, and only then are they written out, as NaN.
    """

    has_number_type = True
    is_nested = False

    def __init__(self, stated: TableColumn, rows: NDArray[np.int32], n_rows: int) -> None:
        self.name, self.text_kind = stated.name, stated.text_kind
        self.stated, self.rows, self._n_rows = stated, rows, n_rows

    def __len__(self) -> int:
        return self._n_rows

    @cached
    def values(self) -> NDArray[np.float64]:
        values = np.full(self._n_rows, np.nan)
        values[self.rows] = self.stated.numbers.values
        return values

    @property
    def opening(self) -> TableColumn:
        return self

    @cached
    def holds_probabilities(self) -> bool:
        return self.stated.holds_probabilities

    @cached
    def has_fractions(self) -> bool:
        return self.stated.has_fractions

    @cached
    def encoded(self) -> Encoded:
        return encode_objects(_spread(self.stated, self.rows, self._n_rows))

    def entries(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.rows, self.stated.numbers.values


def with_gaps(stated: TableColumn, rows: NDArray[np.int32], n_rows: int) -> TableColumn:
    """Return a column of `n_rows` cells, of which only those in these ascending rows are stated."""
    if stated.has_number_type and not (np.abs(stated.values) >= _EXACT_INTEGERS).any():
        return PartialColumn(stated, rows, n_rows)
    return column_of_cells(stated.name, _spread(stated, rows, n_rows))


def _spread(stated: TableColumn, rows: NDArray[np.int32], n_rows: int) -> list[Any]:
    """Return a cell for every row, with None where none is stated."""
    cells = np.full(n_rows, None)
    cells[rows] = stated.values if stated.has_number_type else as_objects(list(stated.cells()))
    return list(cells)


def rows_as_table(rows: Sequence[Any], names: Sequence[Any] | None = None) -> Table:
    """Make a column of each position in equally long rows. Without names, they are numbered."""
    for at, row in enumerate(rows):
        if isinstance(row, str | set) or not hasattr(row, "__len__") or len(row) != len(rows[0]):
            raise ValueError(
                f"row {at} is {shown(row)}, but these options are for columns; give every row the "
                "same number of cells"
            )
    columns = list(zip(*rows, strict=True))
    named = zip(names or range(len(columns)), columns, strict=False)
    return Table(list(starmap(column_of_cells, named)), len(rows))


def column_of_cells(name: Any, cells: Sequence[Any]) -> TableColumn:
    """Hold Python's values as numbers or as Arrow's text if that loses nothing, else as objects."""
    kinds = set(map(type, cells))
    if kinds - {type(None)} == {str}:
        with suppress(UnicodeEncodeError):  # a lone surrogate
            return ArrowColumn(name, texts_as_arrow(cells))
    with suppress(OverflowError):  # an integer that is too large
        if kinds == {bool}:
            return TableColumn(name, np.fromiter(cells, bool, len(cells)))
        if kinds <= {int, bool}:
            return TableColumn(name, np.fromiter(cells, np.int64, len(cells)))
        if kinds <= {int, float, bool} or kinds <= {float, type(None)}:  # None becomes NaN
            floats = np.fromiter(cells, np.float64, len(cells))
            if int not in kinds or not (np.abs(floats) >= _EXACT_INTEGERS).any():
                return TableColumn(name, floats)
    return TableColumn(name, as_objects(cells))
