"""A table's columns, seen as numbers or as labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data.encoding import Encoded, encode_integers, encode_objects
from ufim._data.labels import as_ids, native
from ufim._data.layout import Layout
from ufim._data.tables.cells import NUMBER_LIKE, NotANumber, number
from ufim._data.tables.names import Hint, hint_of

_OPENING_ROWS = 512
_BITS_OF_ONE: dict[Any, Any] = {
    np.dtype(np.float32): np.float32(1).view(np.uint32),
    np.dtype(np.float64): np.float64(1).view(np.uint64),
}
_CONTAINERS = (list, tuple, set, frozenset, dict, np.ndarray)


if TYPE_CHECKING:
    from functools import cached_property as cached
else:

    class cached:
        """Like functools.cached_property, which in Python 3.11 lets one thread run at a time."""

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, column, _):
            value = column.__dict__[self._compute.__name__] = self._compute(column)
            return value


class Numbers(NamedTuple):
    """A column's values, with NaN for each cell that is missing or is a word."""

    values: NDArray[Any]
    first_word: int = -1
    has_near_miss: bool = False  # a word that was meant as a number, such as 50%

    @property
    def are_in_range(self) -> bool:
        values = self.values
        if values.dtype.kind == "b" or not len(values):
            return True
        # Read as unsigned integers, 0 to 1 come before all other floats: one quick pass.
        one = _BITS_OF_ONE.get(values.dtype)
        if one is not None and values.view(one.dtype).max() <= one:
            return True
        return not (np.fmin.reduce(values) < 0 or np.fmax.reduce(values) > 1)


class TableColumn:
    """A column held in a NumPy array, of numbers or of Python objects.

    Whatever it says of its cells holds for all of them.
    """

    from_file = False  # its text is still to be cleaned, and may stand for integers

    def __init__(self, name: Any, values: Any) -> None:
        self.name = native(name)
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    @cached
    def hint(self) -> Hint:
        return hint_of(self.name)

    @property
    def has_number_type(self) -> bool:
        return bool(self.values.dtype.kind in "biuf")

    @cached
    def is_nested(self) -> bool:
        """Whether cells hold whole baskets."""
        return self.values.dtype == object and any(
            issubclass(kind, _CONTAINERS) for kind in set(map(type, self.values))
        )

    @cached
    def numbers(self) -> Numbers:
        return Numbers(np.asarray(self.values)) if self.has_number_type else numbers_of(self.values)

    @property
    def opening(self) -> TableColumn:
        """The first rows. One cell among them can disprove a claim, which spares the rest."""
        return self if len(self) <= 16 * _OPENING_ROWS else self._opening

    @cached
    def _opening(self) -> TableColumn:
        part = type(self)(self.name, self.values[:_OPENING_ROWS])
        part.from_file = self.from_file
        return part

    @cached
    def holds_probabilities(self) -> bool:
        """Whether every cell is missing, a truth value or a number from 0 to 1."""
        if not self.has_number_type and not _are_probabilities(self.opening.numbers):
            return False
        return _are_probabilities(self.numbers)

    @cached
    def is_text(self) -> bool:
        """Whether it has words, and nothing that is or was meant as a number."""
        if self.has_number_type:
            return False
        values, first_word, has_near_miss = self.numbers
        return first_word >= 0 and not has_near_miss and bool(np.isnan(values).all())

    @cached
    def has_fractions(self) -> bool:
        if self.dtype.kind != "f":
            return False
        parts = (part.numbers.values for part in (self.opening, self))
        return any((values > np.floor(values)).any() for values in parts)

    @property
    def could_be_scores(self) -> bool:
        """Whether its numbers are from 0 to 1, and some are between. It may have words too."""
        opening = self.opening
        if opening.is_text or not opening.numbers.are_in_range:
            return False
        return self.numbers.are_in_range and self.has_fractions

    @property
    def resembles_scores(self) -> bool:
        """Whether it starts with percentages, or mostly with numbers between 0 and 1."""
        if self.is_nested:
            first = next((cell for cell in self.opening.cells() if _has_elements(cell)), ())
            return len(first) > 0 and all(isinstance(x, float) and 0 <= x <= 1 for x in first)
        values, first_word, has_near_miss = self.opening.numbers
        if has_near_miss and str(self.cell(first_word)).rstrip().endswith("%"):
            return True
        return bool(2 * np.count_nonzero((values > 0) & (values < 1)) > len(values))

    @property
    def is_empty(self) -> bool:
        return self.holds_probabilities and bool(np.isnan(self.numbers.values).all())

    @cached
    def encoded(self) -> Encoded:
        """A code for each cell, as a label."""
        if self.values.dtype.kind in "iu":
            return encode_integers([np.asarray(self.values)])
        try:
            return encode_objects(self.values)
        except TypeError:
            raise TypeError(
                f"column {self.name!r} holds lists; it must hold single labels"
            ) from None

    @property
    def is_distinct(self) -> bool:
        parts = () if self.is_nested else (self.opening, self)
        return bool(parts) and all(part.encoded.n_distinct == len(part) for part in parts)

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of `numbers`."""
        return self.numbers.values.dtype

    def copy_numbers(self, start: int, target: NDArray[Any]) -> None:
        """Fill the target with `numbers` from row `start` on."""
        target[:] = self.numbers.values[start : start + len(target)]

    def cell(self, row: int) -> Any:
        return self.values[row]

    def cells(self) -> Iterable[Any]:
        return self.values

    def ids(self) -> Callable[[], NDArray[Any]]:
        """Keep the cells, to serve as transaction ids."""
        if self.values.dtype == object:
            return partial(np.asarray, as_ids(self.values.tolist()))
        return partial(np.asarray, np.array(self.values))


class SparseColumn(TableColumn):
    """A pandas SparseArray whose unstored cells are absent items."""

    @cached
    def holds_probabilities(self) -> bool:
        return Numbers(self.values.sp_values).are_in_range

    def entries(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the rows and values that are stored."""
        return self.values.sp_index.to_int_index().indices, self.values.sp_values


def _has_elements(cell: Any) -> bool:
    return isinstance(cell, _CONTAINERS) and len(cell) > 0


def _are_probabilities(numbers: Numbers) -> bool:
    return numbers.first_word < 0 and numbers.are_in_range


def numbers_of(cells: Sequence[Any]) -> Numbers:
    """Convert Python objects one by one."""
    values, first_word, has_near_miss = np.empty(len(cells)), -1, False
    for row, cell in enumerate(cells):
        try:
            values[row] = number(cell)
        except NotANumber:
            values[row] = np.nan
            first_word = row if first_word < 0 else first_word
            has_near_miss |= isinstance(cell, str) and bool(NUMBER_LIKE.fullmatch(cell.strip()))
    return Numbers(values, first_word, has_near_miss)


class Table(NamedTuple):
    """Columns of equal length."""

    columns: list[TableColumn]
    n_rows: int
    # These describe the rows, and are never a wide table's items: an index, or folders' names.
    row_labels: tuple[TableColumn, ...] = ()
    make_ids: Callable[[], NDArray[Any]] | None = None
    place: Callable[[int], str] = "row {}".format
    syntax: Layout = Layout()  # a file's separator, header and so on
    bare_rows: NDArray[np.int64] | None = None  # where a file had rows of nothing but separators
    lacking: tuple[tuple[Any, slice], ...] = ()  # columns that some of several files do not have
    threads: Threads | None = None

    @property
    def all_columns(self) -> list[TableColumn]:
        return [*self.columns, *self.row_labels]

    def in_threads(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        """Run jobs that each take a pass over a column."""
        if self.threads is None or self.n_rows * len(jobs) < 1 << 17 or self.n_rows < 1 << 12:
            return [job() for job in jobs]
        return self.threads.map(lambda job: job(), jobs)
