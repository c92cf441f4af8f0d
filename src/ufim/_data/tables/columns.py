"""A table's columns, seen as probabilities or as labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_integers, encode_objects
from ufim._data.labels import native
from ufim._data.tables.cells import NUMBER_LIKE, NotANumber, number

HEAD = 256  # cells that tell what a column holds

Kind = Literal["empty", "binary", "integer", "fraction", "text"]


class Column:
    """A column held in a NumPy array, of numbers or of Python objects."""

    def __init__(self, name: Any, values: Any) -> None:
        self.name = native(name)
        self.values = values

    @property
    def has_number_type(self) -> bool:
        """Whether the type alone says that the column holds numbers."""
        return bool(self.values.dtype.kind in "biuf")

    @property
    def holds_transactions(self) -> bool:
        """Whether each cell is a whole transaction."""
        return not self.has_number_type and any(
            isinstance(cell, list | set | frozenset | dict | np.ndarray) for cell in self.cells(8)
        )

    def cells(self, n_rows: int = HEAD) -> list[Any]:
        """Return the first values as Python objects."""
        return list(self.values[:n_rows])

    @cached_property
    def kind(self) -> Kind:
        """What the first values look like. A few bad cells do not turn numbers into text."""
        cells, numbers = self.cells(), []
        n_words = 0
        for cell in cells:
            try:
                numbers.append(number(cell))
            except NotANumber:
                if isinstance(cell, str) and NUMBER_LIKE.fullmatch(cell.strip()):
                    numbers.append(0.5)
                else:
                    n_words += 1
        numbers = [value for value in numbers if not math.isnan(value)]
        if n_words > len(numbers) or not (cells or self.has_number_type):
            return "text"
        if not all(value.is_integer() for value in numbers):
            return "fraction"
        if not numbers:
            return "empty"
        return "binary" if set(numbers) <= {0, 1} else "integer"

    def copy_numbers(self, start: int, target: NDArray[np.float64]) -> None:
        """Fill the target from row `start` on, with NaN for the missing."""
        part = self.values[start : start + len(target)]
        if self.has_number_type:
            target[:] = part
        else:
            parse_cells(part, start, target)

    def encode(self, are_ids: bool = False) -> Encoded:
        """Number the distinct values, which name transactions or else items."""
        if self.values.dtype.kind in "iu":
            return encode_integers([np.asarray(self.values)])
        return encode_objects(self.values)

    def ids(self) -> Callable[[], NDArray[Any]]:
        """Keep the values, to serve as transaction ids."""
        return partial(np.asarray, np.array(self.values))


class SparseColumn(Column):
    """A pandas SparseArray whose unstored cells are absent items."""

    def entries(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the rows and values that are stored."""
        return self.values.sp_index.to_int_index().indices, self.values.sp_values


class Table(NamedTuple):
    """Columns of equal length. `index_columns` label the rows, and are never items."""

    columns: list[Column]
    n_rows: int
    index_columns: tuple[Column, ...] = ()
    make_ids: Callable[[], NDArray[Any]] | None = None
    place: Callable[[int], str] = "row {}".format


def parse_cells(cells: Iterable[Any], start: int, target: NDArray[np.float64]) -> None:
    """Convert cells one by one, so that a bad one is reported with its row."""
    for at, cell in enumerate(cells):
        try:
            target[at] = number(cell)
        except NotANumber as error:
            error.row = start + at
            raise
