"""Itemsets as features: the probability that each transaction holds each of them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes, Floats, offsets_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.reducers import DenseFeatures, SparseFeatures
from ufim._data.vectors import ItemColumns, columns_of, prefix_steps
from ufim._results import tuning
from ufim._results.sets import Sets
from ufim._search.constraints import Constraints

Returned = TypeVar("Returned")
_ROW_ALIGNMENT = 16  # at which `columns_of` lets a range of rows start


def ranked_paths(sets: Sets, by_rank: NDArray[np.integer]) -> Codes:
    """Return a row for each set, with its items' places in `by_rank`, ascending and then -1s."""
    sets = sets.take(slice(None))
    ranks = np.empty(len(sets.items), np.int32)
    ranks[by_rank] = np.arange(len(by_rank))
    is_item = np.arange(sets.lengths.max(initial=1)) < sets.lengths[:, np.newaxis]
    paths = np.full(is_item.shape, len(by_rank), np.int32)
    paths[is_item] = ranks[sets.codes]
    paths.sort(axis=1)
    paths[~is_item] = -1
    return paths


class PrefixTree:
    """Itemsets that are prepared once, to be applied to any database that shares their labels.

    The items that most of them have come first, so that they share long prefixes. With `stages`,
    the walk takes those of a lower stage before those of a higher one.
    """

    def __init__(self, sets: Sets, stages: NDArray[np.integer] | None = None) -> None:
        sets = sets.take(slice(None))
        counts = np.bincount(sets.codes)
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.labels = [sets.items[code] for code in used.tolist()]
        self._paths = ranked_paths(sets, used)
        keys = self._paths.T[::-1] if stages is None else [*self._paths.T[::-1], stages]
        self.steps = prefix_steps(self._paths, np.lexsort(keys).astype(np.int64))

    def dense(self, database: Database, threads: Threads) -> Floats:
        """Return a row for each transaction and a column for each itemset, in Fortran order."""
        out = np.zeros((len(self._paths), len(database)))

        def fill(start: int, stop: int, columns: ItemColumns) -> None:
            columns.walk(self.steps, DenseFeatures(out, start), threads.flags)

        self.map(fill, database, threads, weights=database.existence)
        out[~self.are_possible(database)] = 0
        return out.T

    def sparse(
        self, database: Database, threads: Threads
    ) -> tuple[Floats, Codes, NDArray[np.int64]]:
        """Return the same as compressed sparse columns: data, indices and indptr.

        A first walk counts the entries, so that a second can write each one in its place.
        """
        parts = self.map(lambda *part: part, database, threads, weights=database.existence)

        def walk(cursors: NDArray[np.int64], rows: Codes | None, values: Floats | None) -> None:
            def walk_part(i: int) -> None:
                start, _, columns = parts[i]
                reducer = SparseFeatures(cursors[i], rows, values, start)
                columns.walk(self.steps, reducer, threads.flags)

            threads.map(walk_part, range(len(parts)))

        counts = np.zeros((len(parts), len(self._paths)), np.int64)
        walk(counts, None, None)
        indptr = offsets_of(counts.sum(axis=0))
        rows, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        walk(indptr[:-1] + counts.cumsum(axis=0) - counts, rows, values)
        for itemset in np.flatnonzero(~self.are_possible(database)):
            values[indptr[itemset] : indptr[itemset + 1]] = 0
        return values, rows, indptr

    def are_possible(self, database: Database) -> NDArray[np.bool_]:
        """Say whether each itemset is free of items that exclude each other in this database."""
        groups = Constraints(database._relations._replace(parents=NO_CODES), database.n_items).spans
        if groups is None:
            return np.ones(len(self._paths), bool)
        # Items that the database lacks, and the -1s that end a path, are in the group -1.
        group_of = np.append(groups[:, 0], -1)[np.append(self._codes(database), -1)]
        met = np.sort(group_of[self._paths], axis=1)
        return ~((met[:, 1:] == met[:, :-1]) & (met[:, 1:] >= 0)).any(axis=1)

    def map(
        self,
        function: Callable[[int, int, ItemColumns], Returned],
        database: Database,
        threads: Threads,
        most_rows: int | None = None,
        weights: Floats | None = None,
    ) -> list[Returned]:
        """Share the rows among the threads. Give `function` each share's ends and its columns."""
        n_rows, entries = len(database), database._transactions.entries
        codes = self._codes(database)
        n_parts = min(
            threads.count, n_rows * len(self.steps) // tuning.ROW_STEPS_WORTH_A_THREAD + 1
        )
        height = n_rows // n_parts if most_rows is None else min(n_rows // n_parts, most_rows)
        height = (height // _ROW_ALIGNMENT + 1) * _ROW_ALIGNMENT

        def share_from(start: int) -> Returned:
            stop = min(start + height, n_rows)
            its_weights = None if weights is None else weights[start:stop]
            columns = columns_of(entries, codes, database.n_items, range(start, stop), its_weights)
            return function(start, stop, columns)

        return threads.map(share_from, range(0, n_rows or 1, height))

    def _codes(self, database: Database) -> Codes:
        """Return the database's code of each label, or -1."""
        return np.fromiter(map(database._code_of.get, self.labels, repeat(-1)), np.int32)
