"""A table's columns, seen as numbers or as labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum, auto
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ufim._base.threads import Threads
from ufim._data.csr import ROUNDING
from ufim._data.encoding import Encoded, encode_integers, encode_objects, encode_together
from ufim._data.labels import as_ids, clean_text, native, shown, typed_labels
from ufim._data.layout import Layout
from ufim._data.tables.cell_parser import is_meant_as_number, number_in
from ufim._data.tables.lists import CONTAINERS, are_written_lists, parsed_list
from ufim._data.tables.names import hint_of
from ufim._data.validation import BadEntry, are_probabilities

_OPENING_ROWS = 512
# Threads pay only for passes that outlast the handing over of the GIL.
_FEWEST_ROWS_IN_THREADS = 1 << 12
_FEWEST_CELLS_IN_THREADS = 1 << 17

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

    def misfits(self) -> NDArray[np.bool_]:
        """Return which values are below 0 or above 1, by more than rounding."""
        return (self.values < -ROUNDING) | (self.values > 1 + ROUNDING)


class TableColumn:
    """A column held in a NumPy array, of numbers or of Python objects.

    Whatever it says of its cells holds for all of them. It looks at its `opening` first, since one
    cell there can disprove a claim, which spares the rest.
    """

    def __init__(self, name: Any, values: Any, text_kind: TextKind = TextKind.EXACT) -> None:
        self.name, self.values, self.text_kind = native(name), values, text_kind
        self.hint, self.n_rows = hint_of(self.name), len(values)

    def __len__(self) -> int:
        return self.n_rows

    def cell(self, row: int) -> Any:
        return self.values[row]

    def cells(self) -> Iterable[Any]:
        return self.values

    def ids(self) -> Callable[[], NDArray[Any]]:
        """Keep the cells, to serve as transaction ids."""
        if self.values.dtype == object:
            return partial(np.asarray, as_ids(self.text_kind.labels(self.values.tolist())))
        return partial(np.asarray, np.array(self.values))

    @cached
    def numbers(self) -> Numbers:
        """The cells as numbers."""
        if self.has_number_type:
            return Numbers(self.values)
        texts = ["list" if self.is_nested else str("" if x is None else x) for x in self.values]
        values = list(map(number_in, texts))
        words = [row for row, value in enumerate(values) if value is None]
        has_near_miss = any(is_meant_as_number(texts[row]) for row in words)
        return Numbers(np.array(values, np.float64), min(words, default=-1), has_near_miss)

    @cached
    def encoded(self) -> Encoded:
        """The cells as labels, with a code for each."""
        if self.is_nested:
            raise TypeError(f"column {shown(self.name)} holds lists; it must hold single labels")
        are_integers = self.has_number_type and self.numbers.values.dtype.kind in "iu"
        return encode_integers([self.numbers.values]) if are_integers else self._encode()

    def _encode(self) -> Encoded:
        return encode_objects(self.text_kind.labels(self.values))

    @property
    def opening(self) -> TableColumn:
        """The first rows, or all if they are so few that they are as quickly looked at whole."""
        return self if len(self) <= 16 * _OPENING_ROWS else self._opening

    @cached
    def _opening(self) -> TableColumn:
        return type(self)(self.name, self.values[:_OPENING_ROWS], self.text_kind)

    @cached
    def has_number_type(self) -> bool:
        return bool(self.values.dtype.kind in "biuf")

    @cached
    def is_nested(self) -> bool:
        """Whether cells hold whole baskets."""
        kinds = set(map(type, self.values)) if self.values.dtype == object else ()
        return any(issubclass(kind, CONTAINERS) for kind in kinds)

    @cached
    def holds_lists(self) -> bool:
        """Whether cells hold whole baskets, or lists that were saved as text."""
        if self.has_number_type or self.is_nested or not len(self):
            return self.is_nested
        may_be_list = str(self.cell(0) or "").rstrip()[-1:] in "]})"
        return may_be_list and are_written_lists(self.opening.encoded.labels())

    @cached
    def first_list(self) -> Any:
        """The first of its lists that is not empty, or else an empty one."""
        cells = self.opening.cells() if self.holds_lists else ()
        lists = (parsed_list(cell) if isinstance(cell, str) else cell for cell in cells)
        return next((cell for cell in lists if isinstance(cell, CONTAINERS) and len(cell)), ())

    def _parts(self) -> Iterable[Numbers]:
        return (part.numbers for part in dict.fromkeys((self.opening, self)))

    @property
    def has_words(self) -> bool:
        """Whether some cell is neither missing, nor a truth value, nor a number."""
        return not self.has_number_type and any(part.first_word >= 0 for part in self._parts())

    @cached
    def is_in_range(self) -> bool:
        """Whether all its numbers are from 0 to 1."""
        return all(are_probabilities(x.values) or not x.misfits().any() for x in self._parts())

    @cached
    def has_fractions(self) -> bool:
        return any(x.dtype.kind == "f" and (x > np.floor(x)).any() for x, *_ in self._parts())

    @cached
    def is_text(self) -> bool:
        """Whether it has words, and nothing that is or was meant as a number."""
        are_words = (not x.has_near_miss and np.isnan(x.values).all() for x in self._parts())
        return self.has_words and all(are_words)

    @property
    def is_empty(self) -> bool:
        return self.holds_probabilities and bool(np.isnan(self.numbers.values).all())

    @property
    def holds_probabilities(self) -> bool:
        return not self.opening.has_words and self.is_in_range and not self.has_words

    @property
    def holds_labels(self) -> bool:
        """Whether its cells are text or integers, and not scores of which one is wrong."""
        return not self.holds_probabilities and not self.has_fractions

    @property
    def holds_marks(self) -> bool:
        """Whether its cells are either empty or one and the same word, such as x."""
        is_label = self.is_text and not self.is_nested
        return is_label and self.n_values == 2 and self.encoded.missing_code >= 0

    @property
    def could_be_scores(self) -> bool:
        """Whether its numbers are from 0 to 1, and some are between. It may have words too."""
        return not self.opening.is_text and self.is_in_range and self.has_fractions

    @property
    def resembles_scores(self) -> bool:
        """Whether it starts with percentages, or mostly with numbers between 0 and 1."""
        if len(self.first_list):
            return all(isinstance(x, float) and 0 <= x <= 1 for x in self.first_list)
        values, first_word, has_near_miss = self.opening.numbers
        has_percent = has_near_miss and str(self.cell(first_word)).rstrip().endswith("%")
        return bool(has_percent or 2 * np.count_nonzero((values > 0) & (values < 1)) > len(values))

    @property
    def n_values(self) -> int:
        return self.encoded.n_distinct

    @property
    def is_distinct(self) -> bool:
        return not self.is_nested and all(c.n_values == len(c) for c in (self.opening, self))

    def are_missing(self) -> NDArray[np.bool_]:
        """Return which cells are empty, as labels."""
        return np.equal(self.encoded.codes, self.encoded.missing_code)

    def first_change(self, key: Encoded) -> int:
        """Return the first row that differs from an earlier one with the same key, or -1."""
        for part in dict.fromkeys((self.opening, self)) if key.n_distinct < len(self) else ():
            if part.is_nested:
                values = encode_objects(map(repr, part.cells())).codes
            else:
                values = part.numbers.values if part.has_number_type else part.encoded.codes
            firsts = values[key.first_rows[key.codes[: len(part)]]]
            differs = (values != firsts) & ((values == values) | (firsts == firsts))  # or both NaN
            if differs.any():
                return int(differs.argmax())
        return -1

    def varies_within(self, key: TableColumn) -> bool:
        return not key.is_nested and self.first_change(key.encoded) >= 0


Columns = list[TableColumn]


class Table(NamedTuple):
    """Columns of equal length."""

    columns: Columns
    n_rows: int
    # These describe the rows, and are never a wide table's items: an index, or folders' names.
    row_labels: tuple[TableColumn, ...] = ()
    make_ids: Callable[[], NDArray[Any]] | None = None
    place: Callable[[int], str] = "row {}".format  # what messages call a row
    syntax: Layout = Layout()  # a file's separator, header and so on
    bare_rows: Sequence[int] = ()  # where a file had rows of nothing but separators
    threads: Threads | None = None

    @property
    def all_columns(self) -> Columns:
        return [*self.columns, *self.row_labels]

    def in_threads(self, column_pass: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
        """Apply a function that takes a pass over one column to each job."""
        fewest_rows = max(_FEWEST_ROWS_IN_THREADS, _FEWEST_CELLS_IN_THREADS // max(len(jobs), 1))
        return (self.threads or Threads(1)).map(column_pass, jobs, self.n_rows >= fewest_rows)

    def refuse(self, column: TableColumn, is_bad: NDArray[np.bool_], cause: str) -> None:
        """Name the first of a column's cells that is bad, if any is."""
        for row in np.flatnonzero(is_bad)[:1].tolist():
            raise BadEntry(f"{self.place(row)}, column {shown(column.name)}: {cause}")

    def explain_word(self, column: TableColumn) -> str:
        """Say where a column of probabilities has its first word."""
        row = column.numbers.first_word
        return not_a_number(self.place(row), column.name, column.cell(row))


def not_a_number(place: str, label: Any, cell: Any) -> str:
    """Explain that an item has a word for its probability."""
    return f"{place}, item {shown(label)}: {shown(cell)} is not a number; write one such as 0.75"


def are_in_runs(encoded: Encoded) -> bool:
    """Return whether equal values stand together, as the rows of a transaction mostly do."""
    return 1 + np.count_nonzero(np.diff(encoded.codes)) == encoded.n_distinct < len(encoded.codes)


def together(*columns: TableColumn) -> Encoded:
    """Give each different row of these columns a code."""
    return encode_together([column.encoded for column in columns])


def row_ids(keys: Columns) -> Callable[[], NDArray[Any]]:
    """Return what makes an id for each row, from one column or as a tuple from several."""
    if len(keys) == 1:
        return keys[0].ids()
    return partial(np.asarray, (key := together(*keys)).ids()()[key.codes])
