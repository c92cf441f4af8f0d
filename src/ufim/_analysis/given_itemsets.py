"""Turn given itemsets into codes and judge them, a run at a time so as to need little memory.

They may be a result, a matrix, or lists of labels. They may also be a result that was written and
read back: a table, one of its columns, or its rows as records. There a set is a list or, from CSV,
the JSON text of one.
"""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, count, pairwise
from operator import add
from typing import Any

import numpy as np

from ufim._analysis import tuning
from ufim._backends.backend import Backend
from ufim._backends.local import Local
from ufim._base.ragged import Codes, offsets_of
from ufim._data.database import Database
from ufim._data.labels import listed, native, shown, unknown_item
from ufim._results.itemsets import Itemsets
from ufim._results.new_rows import column_names, refuse_lookalikes
from ufim._results.row import labels_of
from ufim._results.sets import Sets
from ufim._search.constraints import Constraints
from ufim._search.levels import SUPPORT, used_items
from ufim._search.query import make_criterion

STATS = "expected_support", "variance", "probabilistic_support", "frequentness"  # as in levels.py

# The columns in which a result has its sets: those of itemsets, or the two sides of rules.
_SET_COLUMNS = ("itemsets",), ("antecedents", "consequents")
_NOT_ITEMSETS = (
    "an itemset holds a collection where an item should be; if these are the rows of a result, "
    'give its whole table or its "itemsets" column'
)


def judge_sets(
    backend: Backend, sets: Sets, names: Iterable[str], measure: str, min_count: float, tau: float
) -> dict[str, np.ndarray]:
    """Return the named STATS of each itemset. They are 0 if it has rival items."""
    columns = {x: np.zeros(len(sets), np.int64 if x == STATS[SUPPORT] else float) for x in names}
    criterion = make_criterion(backend.source.n_transactions, measure, min_count, tau)
    relations = backend.source._relations
    constraints = Constraints(relations, len(sets.items))
    # In memory, the columns of all the runs' items are laid out at once.
    used = _used_codes(sets)[np.newaxis]
    judge = backend.evaluator(used) if isinstance(backend, Local) else backend
    for start, run in _runs_of(sets):
        for places, rows in run.by_length():
            if not (allowed := constraints.allow(rows)).all():
                relations.refuse_lineages(rows[~allowed], sets.items)
                places, rows = places[allowed], rows[allowed]
            if len(rows):
                stats = judge.judge(rows, criterion, True)
                for name, column in columns.items():
                    column[start + places] = stats[:, STATS.index(name)]
    return columns


def used_labels(sets: Sets) -> list[Any]:
    """Return the items that any of the sets has, in the order of their codes."""
    return [sets.items[code] for code in _used_codes(sets).tolist()]


def _used_codes(sets: Sets) -> Codes:
    return used_items(len(sets.items), sets.distinct()[0].codes[np.newaxis])


def encode(given: Any, database: Database, allows_unknown: bool) -> Sets:
    """Return the itemsets with ascending codes, and with an itemset's repeated items taken once.

    Their `items` are the database's, followed by any unknown ones.
    """
    is_result, known = isinstance(given, Itemsets), database._code_of
    sets = given.itemsets if is_result else _as_sets(given, known)
    used = _used_codes(sets)
    labels = [sets.items[code] for code in used.tolist()]
    if unknown := sorted(set(labels).difference(known), key=repr):
        _check_unknown(unknown, database.items, allows_unknown)
        # A result may come from data with other items, but such a list has surely been misread.
        if not is_result and known.keys().isdisjoint(labels):
            raise ValueError(
                f"none of the itemsets' items is in the data: they have {listed(unknown)}, "
                f"and the data has {listed(database.items) or 'no items'}"
            )
        known = known | dict(zip(unknown, count(len(known))))
    new_codes = np.zeros(len(sets.items), np.int32)
    new_codes[used] = [known[label] for label in labels]
    if len(sets) and not (is_result and np.array_equal(new_codes[used], used)):
        sets = Sets.joined(*(_recoded(run, new_codes) for _, run in _runs_of(sets)))
    return Sets((*database.items, *unknown), sets.offsets, sets.codes)


def _runs_of(sets: Sets) -> Iterator[tuple[int, Sets]]:
    """Yield runs of the sets, each with the position of its first."""
    cuts = np.searchsorted(sets.offsets, np.arange(0, len(sets.codes), tuning.CODES_PER_RUN))
    for start, stop in pairwise(sorted({*cuts.tolist(), len(sets)})):
        yield start, sets.take(slice(start, stop))


def _check_unknown(unknown: list[Any], items: tuple[Any, ...], are_allowed: bool) -> None:
    """Raise unless these labels may be taken for items that never occur."""
    if not are_allowed:
        message = unknown_item(unknown[0], items)
        raise ValueError(f'{message} (unknown="absent" gives such an item the support 0)')
    if frozenset in map(type, unknown) and frozenset not in map(type, items):
        raise TypeError(_NOT_ITEMSETS)
    refuse_lookalikes(unknown, items)


def _recoded(sets: Sets, new_codes: Codes) -> Sets:
    """Return the sets under new codes, which ascend in each, without repeats."""
    keys = np.sort(cell_keys(Sets((), sets.offsets, new_codes[sets.codes])))
    return Sets((), sets.offsets, keys.astype(np.int32)).filtered(np.diff(keys, prepend=-1) > 0)


def cell_keys(sets: Sets) -> np.ndarray:
    """Return a number for each item of each set: its code, under the set's position."""
    return np.arange(len(sets), dtype=np.int64).repeat(sets.lengths) << 32 | sets.codes


def _as_sets(given: Any, known: Container[Any]) -> Sets:
    """Return anything but a result as sets whose `items` are the labels in it."""
    if isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype.kind in "iuU":
        labels = np.unique(given)
        sets = Sets.of_rows(tuple(labels.tolist()), labels.searchsorted(given).astype(np.int32))
    else:
        lists, code_of = list(_lists_of(known, given)), defaultdict[Any, int](count().__next__)
        try:
            codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(lists)), np.int32)
            items = tuple(x if x in known else native(_plain(x)) for x in code_of)
            hash(items)  # a tensor may have become a list
        except TypeError:  # which only a label that cannot be hashed raises
            raise TypeError(_NOT_ITEMSETS) from None
        sets = Sets(items, offsets_of(np.fromiter(map(len, lists), np.int64)), codes)
    if not sets.lengths.all():
        raise ValueError(f"itemset {sets.lengths.argmin()} is empty; give it at least one item")
    return sets


def _lists_of(known: Container[Any], given: Any) -> Iterator[tuple[Any, ...]]:
    """Return the labels of each itemset in a table, a column or a collection."""
    names = column_names(given)
    columns = _set_columns(names)
    if columns:
        sides = [_lists_of(known, given[name]) for name in columns]
        return map(add, *sides) if len(sides) > 1 else sides[0]
    if names and not isinstance(given, Mapping):
        raise ValueError(
            'a table of itemsets needs the column "itemsets", or "antecedents" and "consequents", '
            f"but has {listed(names)}; give the one column that has the sets"
        )
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"itemsets must be a list of itemsets, such as [[{shown(given)}]]")
    return (_labels_in(known, cell) for cell in _plain(given))


def _labels_in(known: Container[Any], cell: Any) -> tuple[Any, ...]:
    """Return the labels of one itemset, which may be a row of a result."""
    if type(cell) in (tuple, list, frozenset):
        return tuple(cell)
    cell = _plain(cell)
    if isinstance(cell, Mapping):
        columns = _set_columns(list(cell))
        if columns:
            return tuple(chain.from_iterable(_labels_in(known, cell[name]) for name in columns))
    if isinstance(cell, str) and cell.startswith("[") and cell not in known:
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
