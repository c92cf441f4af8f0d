"""Turn Python's records (dicts) and rows (tuples) into a Table's columns.

Records such as {tag: p} may each have a few of many thousand keys. A column therefore holds only
the cells that were stated, with their rows, and costs no more than they do.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_objects
from ufim._data.labels import as_objects, shown
from ufim._data.tables.arrow import ArrowColumn, texts_as_arrow
from ufim._data.tables.columns import Columns, SparseColumn, Table, TableColumn, cached

_EXACT_INTEGERS = 2**53  # a double holds all below this


class RecordGatherer:
    """Takes records a batch at a time, so that they need not all be in memory at once."""

    def __init__(self) -> None:
        self._n_rows = 0
        # For each key, the rows that have it and their cells.
        self._stated: dict[Any, tuple[array[int], list[Any]]]
        self._stated = defaultdict(lambda: (array("i"), []))

    def add(self, records: Sequence[Mapping[Any, Any]]) -> None:
        """Append the records as rows."""
        numbers = np.arange(self._n_rows, self._n_rows + len(records), dtype=np.intc)
        self._n_rows += len(records)
        columns = _if_alike(records)
        for name, column in columns.items():
            rows, cells = self._stated[name]
            rows.frombytes(numbers.tobytes())
            cells += column
        if not columns:
            for row, record in zip(numbers.tolist(), records, strict=True):
                for name, cell in record.items():
                    rows, cells = self._stated[name]
                    rows.append(row)
                    cells.append(cell)

    def records(self) -> list[dict[Any, Any]]:
        """Return the records that were added."""
        records: list[dict[Any, Any]] = [{} for _ in range(self._n_rows)]
        for name, (rows, cells) in self._stated.items():
            for row, cell in zip(rows, cells, strict=True):
                records[row][name] = cell
        return records

    def table(self) -> Table:
        """Return a column for each key, in order of first appearance."""
        columns: Columns = []
        for name, (rows, cells) in self._stated.items():
            column = column_of_cells(name, cells)
            if len(rows) < self._n_rows:
                column = _with_gaps(column, np.array(rows, np.int32), self._n_rows)
            columns.append(column)
        return Table(columns, self._n_rows)


def _if_alike(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """Return the cells by key if all the records have the same keys, and otherwise nothing."""
    if len(set(map(len, records))) == 1:
        with suppress(KeyError):
            return {name: list(map(itemgetter(name), records)) for name in records[0]}
    return {}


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


def _with_gaps(stated: TableColumn, rows: NDArray[np.int32], n_rows: int) -> TableColumn:
    """Return a column of `n_rows` cells, of which only those in `rows` are stated."""
    if stated.has_number_type and not (np.abs(stated.values) >= _EXACT_INTEGERS).any():
        return PartialColumn(stated, rows, n_rows)
    return column_of_cells(stated.name, _spread(stated, rows, n_rows))


def _spread(stated: TableColumn, rows: NDArray[np.int32], n_rows: int) -> list[Any]:
    """Return a cell for every row, with None where none is stated."""
    cells = np.full(n_rows, None)
    cells[rows] = stated.values if stated.has_number_type else as_objects(list(stated.cells()))
    return list(cells)


def records_as_table(records: Sequence[Mapping[Any, Any]]) -> Table:
    """Make a column of each key."""
    gatherer = RecordGatherer()
    gatherer.add(records)
    return gatherer.table()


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
            floats = np.array(cells, np.float64)
            if int not in kinds or not (np.abs(floats) >= _EXACT_INTEGERS).any():
                return TableColumn(name, floats)
    return TableColumn(name, as_objects(cells))
