"""A table's columns, seen as numbers or as labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum, auto
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data.csr import ROUNDING
from ufim._data.dense import are_probabilities
from ufim._data.encoding import Encoded, encode_integers, encode_objects, encode_together
from ufim._data.labels import as_ids, as_objects, clean_text, native, typed_labels
from ufim._data.layout import Layout
from ufim._data.tables.cell_parser import is_meant_as_number
from ufim._data.tables.cells import NotANumber, number
from ufim._data.tables.lists import are_written_lists, parsed_list
from ufim._data.tables.names import Hint, hint_of

_OPENING_ROWS = 512
_FEWEST_ROWS_WITH_OPENING = 16 * _OPENING_ROWS  # fewer are as quickly looked at whole
# Threads pay only for passes that outlast the handing over of the GIL.
_FEWEST_ROWS_IN_THREADS = 1 << 12
_FEWEST_CELLS_IN_THREADS = 1 << 17
_CONTAINERS = (list, tuple, set, frozenset, dict, np.ndarray)


_Value = TypeVar("_Value")


class cached(cached_property[_Value]):
    """A cached_property without the lock by which, in Python 3.11, one thread runs at a time."""

    def __get__(self, column: Any, _: Any = None) -> _Value:  # type: ignore[override]
        value = vars(column)[self.func.__name__] = self.func(column)
        return value


class TextKind(IntEnum):
    """What must be done to a column's texts to make labels of them, from least to most."""

    EXACT = auto()  # nothing, as in a frame
    UNTIDY = auto()  # `clean_text`, as in JSON
    UNTYPED = auto()  # that, and `typed_labels`, as in CSV

    def labels(self, cells: list[Any]) -> list[Any]:
        if self is TextKind.UNTYPED:
            return typed_labels([clean_text(cell or "") for cell in cells])
        if self is TextKind.UNTIDY:
            return [clean_text(cell) or None if isinstance(cell, str) else cell for cell in cells]
        return cells


class Numbers(NamedTuple):
    """A column's values, with NaN for each cell that is missing or is a word."""

    values: NDArray[Any]
    first_word: int = -1  # its row, if there is one
    has_near_miss: bool = False  # a word that was meant as a number, such as 50%

    @property
    def has_words(self) -> bool:
        return self.first_word >= 0

    @property
    def are_out_of_range(self) -> NDArray[np.bool_]:
        """Which values are below 0 or above 1, by more than rounding."""
        return (self.values < -ROUNDING) | (self.values > 1 + ROUNDING)

    @property
    def are_in_range(self) -> bool:
        return are_probabilities(self.values) or not self.are_out_of_range.any()


class TableColumn:
    """A column held in a NumPy array, of numbers or of Python objects.

    Whatever it says of its cells holds for all of them.
    """

    def __init__(self, name: Any, values: Any, text_kind: TextKind = TextKind.EXACT) -> None:
        self.name = native(name)
        self.values = values
        self.text_kind = text_kind

    def __len__(self) -> int:
        return len(self.values)

    @cached
    def hint(self) -> Hint:
        return hint_of(self.name)

    @cached
    def has_number_type(self) -> bool:
        return bool(self.values.dtype.kind in "biuf")

    @cached
    def is_nested(self) -> bool:
        """Whether cells hold whole baskets."""
        return self.values.dtype == object and any(
            issubclass(kind, _CONTAINERS) for kind in set(map(type, self.values))
        )

    @cached
    def holds_lists(self) -> bool:
        """Whether cells hold whole baskets, or lists that were saved as text."""
        if self.has_number_type or self.is_nested or not len(self):
            return self.is_nested
        first = self.cell(0)
        may_be_list = first is None or (isinstance(first, str) and first.rstrip()[-1:] in "]})")
        return may_be_list and are_written_lists(self.opening.encoded.labels())

    @cached
    def lists(self) -> TableColumn:
        """The column that `holds_lists`, with each text parsed. One that is no list stays text."""
        if self.is_nested:
            return self
        texts = self.encoded.labels()
        parsed = [parsed_list(text) if isinstance(text, str) else None for text in texts]
        cells = [text if cell is None else cell for text, cell in zip(texts, parsed, strict=True)]
        text_kind = min(self.text_kind, TextKind.UNTIDY)  # its numbers and texts differ already
        return TableColumn(self.name, as_objects(cells)[self.encoded.codes], text_kind)

    @cached
    def _first_list(self) -> Any:
        cells = self.opening.lists.cells() if self.holds_lists else ()
        return next((cell for cell in cells if isinstance(cell, _CONTAINERS) and len(cell)), ())

    @property
    def holds_scored_items(self) -> bool:
        """Whether its baskets bring their own probabilities, as {item: p} or as records."""
        first = self._first_list
        return isinstance(first, dict) or any(isinstance(x, _CONTAINERS) for x in first)

    @property
    def holds_vectors(self) -> bool:
        """Whether its lists give items by place: they have fractions, or 0 and 1 with a repeat."""
        first = self._first_list
        are_marks = all(isinstance(x, Real | np.bool_) and x in (0, 1) for x in first)
        return self.holds_lists and (self.resembles_scores or (are_marks and len(first) > 2))

    @cached
    def numbers(self) -> Numbers:
        return Numbers(np.asarray(self.values)) if self.has_number_type else _parsed(self.values)

    @cached
    def pieces(self) -> list[NDArray[Any]]:
        """The values of `numbers` in consecutive parts, of which there is at least one."""
        return [self.numbers.values]

    @property
    def opening(self) -> TableColumn:
        """The first rows. One cell among them can disprove a claim, which spares the rest."""
        return self if len(self) <= _FEWEST_ROWS_WITH_OPENING else self._opening

    @cached
    def _opening(self) -> TableColumn:
        return type(self)(self.name, self.values[:_OPENING_ROWS], self.text_kind)

    @cached
    def needs_no_check(self) -> bool:
        """Whether one quick pass shows every cell to be a probability, and none to be missing."""
        return all(map(are_probabilities, self.pieces))

    @cached
    def holds_probabilities(self) -> bool:
        """Whether every cell is missing, a truth value or a number from 0 to 1."""
        if self.has_number_type:
            return self.needs_no_check or all(Numbers(p).are_in_range for p in self.pieces)
        parts = dict.fromkeys((self.opening, self))
        return all(not part.numbers.has_words and part.numbers.are_in_range for part in parts)

    @cached
    def is_text(self) -> bool:
        """Whether it has words, and nothing that is or was meant as a number."""
        if self.has_number_type or not self.numbers.has_words or self.numbers.has_near_miss:
            return False
        return bool(np.isnan(self.numbers.values).all())

    @cached
    def has_fractions(self) -> bool:
        parts = (*self.opening.pieces, *self.pieces)
        return any(part.dtype.kind == "f" and (part > np.floor(part)).any() for part in parts)

    @property
    def holds_labels(self) -> bool:
        """Whether its cells are text or integers, and not scores of which one is wrong."""
        return not self.holds_probabilities and (self.is_text or not self.has_fractions)

    @property
    def holds_names(self) -> bool:
        """Whether its cells are labels, and not all of them numbers."""
        return self.holds_labels and self.numbers.has_words

    @cached
    def holds_marks(self) -> bool:
        """Whether its cells are either empty or one and the same word, such as x."""
        if self.is_nested or self.has_number_type:
            return False
        return self.is_text and self.encoded.n_distinct == 2 and self.encoded.missing_code >= 0

    @property
    def could_be_scores(self) -> bool:
        """Whether its numbers are from 0 to 1, and some are between. It may have words too."""
        if self.opening.is_text or not self.opening.numbers.are_in_range:
            return False
        return self.numbers.are_in_range and self.has_fractions

    @property
    def resembles_scores(self) -> bool:
        """Whether it starts with percentages, or mostly with numbers between 0 and 1."""
        if self.holds_lists:
            first = self._first_list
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
            return encode_integers(self.pieces)
        try:
            return encode_objects(self.text_kind.labels(self.values))
        except TypeError:
            raise TypeError(
                f"column {self.name!r} holds lists; it must hold single labels"
            ) from None

    @property
    def is_distinct(self) -> bool:
        parts = self.opening, self
        return not self.is_nested and all(part.encoded.n_distinct == len(part) for part in parts)

    @property
    def n_values(self) -> int:
        return self.encoded.n_distinct

    @property
    def is_in_runs(self) -> bool:
        """Whether equal values stand together, as the rows of a transaction mostly do."""
        return n_runs(self.encoded) == self.n_values < len(self)

    def are_missing(self) -> NDArray[np.bool_]:
        """Return which cells are empty, as labels."""
        return np.equal(self.encoded.codes, self.encoded.missing_code)

    def steps(self) -> NDArray[np.float64]:
        """Return how much each number exceeds the one above it."""
        return np.diff(self.numbers.values.astype(np.float64))

    def first_change(self, key: Encoded) -> int:
        """Return the first row that differs from an earlier one with the same key, or -1."""
        if key.n_distinct == len(self):
            return -1
        for part in dict.fromkeys((self.opening, self)):
            if part.is_nested:
                values = as_objects(list(map(repr, part.cells())))
            else:
                values = part.numbers.values if part.has_number_type else part.encoded.codes
            firsts = values[key.first_rows[key.codes[: len(part)]]]
            differs = (values != firsts) & ((values == values) | (firsts == firsts))  # or both NaN
            if differs.any():
                return int(differs.argmax())
        return -1

    def varies_within(self, key: TableColumn) -> bool:
        return self.first_change(key.encoded) >= 0

    def entries(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the rows whose number is not 0, and those numbers."""
        rows = np.flatnonzero(self.numbers.values).astype(np.int32)
        return rows, self.numbers.values[rows]

    def blocks(self, height: int) -> Iterator[NDArray[Any]]:
        """Yield the values of `pieces` again, so many at a time."""
        rest = self.pieces[0][:0]
        for piece in self.pieces:
            rest = np.concatenate([rest, piece]) if len(rest) else piece
            while len(rest) >= height:
                yield rest[:height]
                rest = rest[height:]
        if len(rest):
            yield rest

    def forget(self) -> None:
        """Drop the codes and numbers that were worked out, whose new owner may overwrite them."""
        for name in ("encoded", "numbers", "pieces"):
            vars(self).pop(name, None)

    def cell(self, row: int) -> Any:
        return self.values[row]

    def cells(self) -> Iterable[Any]:
        return self.values

    def ids(self) -> Callable[[], NDArray[Any]]:
        """Keep the cells, to serve as transaction ids."""
        if self.values.dtype == object:
            return partial(np.asarray, as_ids(self.text_kind.labels(self.values.tolist())))
        return partial(np.asarray, np.array(self.values))


class SparseColumn(TableColumn):
    """A pandas SparseArray whose unstored cells are absent items."""

    @cached
    def holds_probabilities(self) -> bool:
        return Numbers(self.values.sp_values).are_in_range

    def entries(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.values.sp_index.to_int_index().indices, self.values.sp_values


def _parsed(cells: Sequence[Any]) -> Numbers:
    """Convert Python objects one by one."""
    values, first_word, has_near_miss = np.empty(len(cells)), -1, False
    for row, cell in enumerate(cells):
        try:
            values[row] = number(cell)
        except NotANumber:
            values[row] = np.nan
            first_word = row if first_word < 0 else first_word
            has_near_miss |= isinstance(cell, str) and is_meant_as_number(cell)
    return Numbers(values, first_word, has_near_miss)


Columns = list[TableColumn]


def n_runs(encoded: Encoded) -> int:
    """Return how many runs of equal values there are."""
    return 1 + int(np.count_nonzero(np.diff(encoded.codes)))


def n_together(*columns: TableColumn) -> int:
    """Return how many different rows these columns have."""
    return encode_together([column.encoded for column in columns]).n_distinct


def row_ids(keys: Columns) -> Callable[[], NDArray[Any]]:
    """Return what makes an id for each row, from one column or as a tuple from several."""
    if len(keys) == 1:
        return keys[0].ids()
    key = encode_together([column.encoded for column in keys])
    return partial(_spread_ids, key.ids(), key.codes)


def _spread_ids(make_distinct: Any, codes: NDArray[np.int32]) -> NDArray[Any]:
    return make_distinct()[codes]


class Table(NamedTuple):
    """Columns of equal length."""

    columns: Columns
    n_rows: int
    # These describe the rows, and are never a wide table's items: an index, or folders' names.
    row_labels: tuple[TableColumn, ...] = ()
    make_ids: Callable[[], NDArray[Any]] | None = None
    place: Callable[[int], str] = "row {}".format  # what messages call a row
    syntax: Layout = Layout()  # a file's separator, header and so on
    bare_rows: NDArray[np.int64] | None = None  # where a file had rows of nothing but separators
    lacking: tuple[tuple[Any, slice], ...] = ()  # columns that some of several files do not have
    threads: Threads | None = None

    @property
    def all_columns(self) -> Columns:
        return [*self.columns, *self.row_labels]

    def in_threads(self, column_pass: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
        """Apply a function that takes a pass over one column to each job."""
        fewest_rows = max(_FEWEST_ROWS_IN_THREADS, _FEWEST_CELLS_IN_THREADS // max(len(jobs), 1))
        if self.threads is None or self.n_rows < fewest_rows:
            return list(map(column_pass, jobs))
        return self.threads.map(column_pass, jobs)

    def explain_word(self, column: TableColumn) -> str:
        """Say where a column of probabilities has its first word."""
        row = column.numbers.first_word
        return NotANumber(column.cell(row)).explain(self.place(row), column.name)
