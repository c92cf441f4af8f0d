"""Turn the caller's own itemsets into codes, a run at a time so as to need little memory.

They may be a result, a matrix, or lists of labels. They may also be a result that was written and
read back: a table, one of its columns, or its rows as records. There a set is a list or, from CSV,
the JSON text of one.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, pairwise
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._analysis import tuning
from ufim._base.ragged import Codes
from ufim._data.database import Database
from ufim._data.labels import listed, native, shown, unknown_item
from ufim._results.itemsets import Itemsets
from ufim._results.new_rows import column_names, refuse_lookalikes
from ufim._results.row import labels_of
from ufim._results.sets import Sets
from ufim._search.levels import used_items

Offsets = NDArray[np.int64]
Ragged = tuple[Offsets, Codes]  # each itemset's length or offset, and all their codes

# The columns in which a result has its sets: those of itemsets, or the two sides of rules.
_SET_COLUMNS = ("itemsets",), ("antecedents", "consequents")


def encode(given: Any, database: Database, allows_unknown: bool) -> Sets:
    """Return the itemsets with ascending codes, and with an itemset's repeated items taken once.

    Their `items` are the database's, followed by any unknown ones.
    """
    book = _Codebook(database, allows_unknown)
    if isinstance(given, Itemsets):
        offsets, codes = _recoded(book, given.itemsets)
    else:
        offsets, codes = _joined(_runs_of_any(book, given))
    if book.added:
        has_sets = any(isinstance(item, frozenset) for item in database.items)
        if not has_sets and any(isinstance(label, frozenset) for label in book.added):
            raise _not_itemsets()
        refuse_lookalikes(book.added, database.items)
    # A result may come from data with other items, but such a list has surely been misread.
    if not isinstance(given, Itemsets) and len(codes) and codes.min() >= database.n_items:
        raise ValueError(
            f"none of the itemsets' items is in the data: they have {listed(list(book.added))}, "
            f"and the data has {listed(database.items) or 'no items'}"
        )
    return Sets((*database.items, *book.added), offsets, codes)


def runs_of_sets(sets: Sets) -> Iterator[tuple[int, Sets]]:
    """Yield runs of the sets, each with the position of its first."""
    cuts = np.searchsorted(sets.offsets, np.arange(0, len(sets.codes), tuning.CODES_PER_RUN))
    for start, stop in pairwise(sorted({*cuts.tolist(), len(sets)})):
        yield start, sets.take(slice(start, stop))


class _Codebook:
    """The codes of a database's items, and of any unknown ones, which are added after them."""

    def __init__(self, database: Database, allows_unknown: bool) -> None:
        self._items, self.known = database.items, database._code_of
        self._allows_unknown = allows_unknown
        self.added: dict[Any, int] = {}

    def codes(self, labels: list[Any]) -> Codes:
        """Return the code of each label."""
        try:
            unknown = set(labels).difference(self.known)
            if any(_plain(label) is not label for label in unknown):
                return self.codes(list(map(_plain, labels)))
        except TypeError:  # which only a label that cannot be hashed raises
            raise _not_itemsets() from None
        for label in sorted(unknown, key=repr):
            if not self._allows_unknown:
                message = unknown_item(label, self._items)
                raise ValueError(f'{message} (unknown="absent" gives such an item the support 0)')
            self.added.setdefault(native(label), len(self.known) + len(self.added))
        code_of = self.known | self.added if self.added else self.known
        return np.fromiter(map(code_of.__getitem__, labels), np.int32, len(labels))


def _not_itemsets() -> TypeError:
    return TypeError(
        "an itemset holds a collection where an item should be; if these are the rows of a "
        'result, give its whole table or its "itemsets" column'
    )


def _recoded(book: _Codebook, sets: Sets) -> Ragged:
    """Return a result's own arrays, if its codes mean the same here, or else new ones."""
    used = used_items(len(sets.items), sets.codes[np.newaxis])
    new_codes = np.zeros(len(sets.items), np.int32)
    new_codes[used] = book.codes([sets.items[code] for code in used.tolist()])
    if np.array_equal(new_codes[used], used):
        return sets.offsets, sets.codes
    return _joined((run.lengths, new_codes[run.codes]) for _, run in runs_of_sets(sets))


def _runs_of_any(book: _Codebook, given: Any) -> Iterator[Ragged]:
    """Yield runs of lengths and codes, for anything but a result."""
    if isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype.kind in "iuU":
        height = tuning.CODES_PER_RUN // max(given.shape[1], 1) + 1
        for start in range(0, len(given), height):
            rows = given[start : start + height]
            labels, places = np.unique(rows.ravel(), return_inverse=True)
            yield np.full(len(rows), rows.shape[1]), book.codes(labels.tolist())[places]
        return
    lists = _lists_of(book, given)
    while run := list(islice(lists, tuning.LISTS_PER_RUN)):
        lengths = np.fromiter(map(len, run), np.int64, len(run))
        yield lengths, book.codes(list(chain.from_iterable(run)))


def _lists_of(book: _Codebook, given: Any) -> Iterator[tuple[Any, ...]]:
    """Return the labels of each itemset in a table, a column or a collection."""
    names = column_names(given)
    columns = _set_columns(names)
    if columns:
        sides = [_lists_of(book, given[name]) for name in columns]
        return map(add, *sides) if len(sides) > 1 else sides[0]
    if names and not isinstance(given, Mapping):
        raise ValueError(
            'a table of itemsets needs the column "itemsets", or "antecedents" and "consequents", '
            f"but has {listed(names)}; give the one column that has the sets"
        )
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"itemsets must be a list of itemsets, such as [[{shown(given)}]]")
    return (_labels_in(book, cell) for cell in _plain(given))


def _labels_in(book: _Codebook, cell: Any) -> tuple[Any, ...]:
    """Return the labels of one itemset, which may be a row of a result."""
    if type(cell) in (tuple, list, frozenset):
        return tuple(cell)
    cell = _plain(cell)
    if isinstance(cell, Mapping):
        columns = _set_columns(list(cell))
        if columns:
            return tuple(chain.from_iterable(_labels_in(book, cell[name]) for name in columns))
    if isinstance(cell, str) and cell.startswith("[") and cell not in book.known:
        with suppress(ValueError):
            cell = json.loads(cell)
    return labels_of(cell)


def _set_columns(names: list[Any]) -> tuple[str, ...]:
    """Return those of a result's column names that hold its sets, or none if it is no result."""
    return next((columns for columns in _SET_COLUMNS if set(columns) <= set(names)), ())


def _plain(value: Any) -> Any:
    """Return Arrow's and tensors' values as Python's own, since theirs equal no label."""
    if isinstance(value, np.ndarray | np.generic):
        return value
    for method in ("to_pylist", "as_py", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _joined(runs: Iterable[Ragged]) -> Ragged:
    """Join runs of lengths and codes into offsets and sorted codes, without repeats.

    A bytearray grows in place, where NumPy would copy.
    """
    offsets, codes = bytearray(np.int64(0).tobytes()), bytearray()
    n_itemsets = n_codes = 0
    for lengths, unsorted in runs:
        if not lengths.all():
            empty = n_itemsets + lengths.argmin()
            raise ValueError(f"itemset {empty} is empty; give it at least one item")
        # One sort orders every itemset, when each code has its position in the high bits.
        positions = np.arange(len(lengths), dtype=np.int64)
        keys = np.sort(np.repeat(positions, lengths) << 32 | unsorted)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        ends = np.searchsorted(keys, (positions + 1) << 32).astype(np.int64)
        offsets += (n_codes + ends).tobytes()
        codes += keys.astype(np.int32).tobytes()
        n_itemsets, n_codes = n_itemsets + len(lengths), n_codes + len(keys)
    return np.frombuffer(offsets, np.int64), np.frombuffer(codes, np.int32)
