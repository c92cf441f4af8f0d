"""Turn given itemsets into codes and judge them, a run at a time so as to need little memory.

They may be a result, a matrix, or lists of labels. They may also be a result that was written and
read back: a table, one of its columns, or its rows as records. There a set is a list or, from CSV,
the JSON text of one.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, pairwise
from operator import add
from typing import Any

import numpy as np

from ufim._analysis import tuning
from ufim._backends.backend import Backend
from ufim._backends.local import Local
from ufim._base.ragged import NO_CODES, Codes, offsets_of
from ufim._data.database import Database
from ufim._data.labels import listed, native, shown, unknown_item
from ufim._results.itemsets import Itemsets
from ufim._results.new_rows import column_names, refuse_lookalikes
from ufim._results.row import labels_of
from ufim._results.sets import Sets
from ufim._search.constraints import Constraints
from ufim._search.levels import N_STATS, SUPPORT, used_items
from ufim._stats.criterion import Criterion

Ragged = tuple[np.ndarray, Codes]  # some itemsets' lengths, and all their codes

# The columns in which a result has its sets: those of itemsets, or the two sides of rules.
_SET_COLUMNS = ("itemsets",), ("antecedents", "consequents")


def judge_sets(
    backend: Backend, sets: Sets, criterion: Criterion, fields: dict[str, int]
) -> dict[str, np.ndarray]:
    """Return the named fields of each itemset's stats. They are 0 if it has rival items."""
    kinds = {name: np.int64 if field == SUPPORT else np.float64 for name, field in fields.items()}
    columns = {name: np.zeros(len(sets), kind) for name, kind in kinds.items()}
    relations = backend.source._relations
    constraints = Constraints(relations, len(sets.items))
    # In memory, the columns of all the runs' items are laid out at once.
    judge = backend.evaluator(sets.codes[np.newaxis]) if isinstance(backend, Local) else backend
    for start, run in _runs_of(sets):
        for places, rows in run.by_length():
            if not (allowed := constraints.allow(rows)).all():
                relations.refuse_lineages(rows[~allowed], sets.items)
                places, rows = places[allowed], rows[allowed]
            stats = judge.judge(rows, criterion, True) if len(rows) else np.empty((0, N_STATS))
            for name, field in fields.items():
                columns[name][start + places] = stats[:, field]
    return columns


def used_labels(sets: Sets) -> list[Any]:
    """Return the items that any of the sets has, in the order of their codes."""
    codes = used_items(len(sets.items), sets.distinct()[0].codes[np.newaxis])
    return [sets.items[code] for code in codes.tolist()]


def encode(given: Any, database: Database, allows_unknown: bool) -> Sets:
    """Return the itemsets with ascending codes, and with an itemset's repeated items taken once.

    Their `items` are the database's, followed by any unknown ones.
    """
    book, is_result = _Codebook(database, allows_unknown), isinstance(given, Itemsets)
    sets = _recoded(book, given.itemsets) if is_result else _joined(_runs_of_any(book, given))
    if book.added:
        has_sets = any(isinstance(item, frozenset) for item in database.items)
        if not has_sets and any(isinstance(label, frozenset) for label in book.added):
            raise _not_itemsets()
        refuse_lookalikes(book.added, database.items)
    # A result may come from data with other items, but such a list has surely been misread.
    if not is_result and len(sets.codes) and sets.codes.min() >= database.n_items:
        raise ValueError(
            f"none of the itemsets' items is in the data: they have {listed(list(book.added))}, "
            f"and the data has {listed(database.items) or 'no items'}"
        )
    return Sets((*database.items, *book.added), sets.offsets, sets.codes)


def _runs_of(sets: Sets) -> Iterator[tuple[int, Sets]]:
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


def _recoded(book: _Codebook, sets: Sets) -> Sets:
    """Return a result's own sets, if its codes mean the same here, or else new ones."""
    used = used_items(len(sets.items), sets.codes[np.newaxis])
    new_codes = np.zeros(len(sets.items), np.int32)
    new_codes[used] = book.codes([sets.items[code] for code in used.tolist()])
    if np.array_equal(new_codes[used], used):
        return sets
    return _joined((run.lengths, new_codes[run.codes]) for _, run in _runs_of(sets))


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


def _joined(runs: Iterable[Ragged]) -> Sets:
    """Join runs into sets whose codes ascend, without repeats."""
    parts = [Sets((), offsets_of(NO_CODES), NO_CODES)]
    for lengths, codes in runs:
        if not lengths.all():
            empty = sum(map(len, parts)) + lengths.argmin()
            raise ValueError(f"itemset {empty} is empty; give it at least one item")
        # One sort orders every itemset, when each code has its position in the high bits.
        keys = np.sort(np.arange(len(lengths), dtype=np.int64).repeat(lengths) << 32 | codes)
        ascending = Sets((), offsets_of(lengths), keys.astype(np.int32))
        parts.append(ascending.filtered(np.diff(keys, prepend=-1) > 0))
    return Sets.joined(*parts)
