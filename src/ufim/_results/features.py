"""Itemsets as features: the probability that each transaction holds each of them.

The itemsets become the steps of a walk through their prefix tree, as _data/vectors.pyx takes them.
Each thread walks a range of the rows, and a reducer writes what the walk finds.
"""

from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.reducers import DenseFeatures, SparseFeatures
from ufim._data.vectors import Reducer, columns_of, prefix_steps
from ufim._results import tuning
from ufim._results.sets import Sets

# What is done with a range of rows, given a function that takes a reducer on a walk through them.
Use = Callable[[range, Callable[[Reducer], None]], Any]
_ROW_ALIGNMENT = 16  # at which `columns_of` lets a range of rows start


def ranked_paths(sets: Sets, by_rank: np.ndarray) -> Codes:
    """Return a row for each set, with its items' places in `by_rank`, ascending and then -1s."""
    sets = sets[:]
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

    def __init__(self, sets: Sets, stages: np.ndarray | None = None) -> None:
        sets = sets[:]
        counts = np.bincount(sets.codes)
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.labels = [sets.items[code] for code in used.tolist()]
        self._paths = ranked_paths(sets, used)
        keys = self._paths.T[::-1] if stages is None else [*self._paths.T[::-1], stages]
        self._steps = prefix_steps(self._paths, np.lexsort(keys).astype(np.int64))

    def dense(self, database: Database, n_threads: int) -> Floats:
        """Return a row for each transaction and a column for each itemset, in Fortran order."""
        out = np.zeros((len(self._paths), len(database)))
        with Threads(n_threads) as threads:
            self.map(lambda rows, walk: walk(DenseFeatures(out, rows.start)), database, threads)
        return out.T

    def sparse(self, database: Database, n_threads: int) -> tuple[Floats, Codes, np.ndarray]:
        """Return the same as compressed sparse columns: data, indices and indptr.

        A first walk counts the entries, so that a second can write each one in its place.
        """
        with Threads(n_threads) as threads:
            shares = self.map(lambda rows, walk: (rows.start, walk), database, threads)

            def walk_share(i: int, cursors: np.ndarray, rows: Any = None, out: Any = None) -> None:
                """Count the entries of share i or, given arrays, write them."""
                start, walk = shares[i]
                walk(SparseFeatures(cursors[i], rows, out, start))

            counts = np.zeros((len(shares), len(self._paths)), np.int64)
            threads.map(lambda i: walk_share(i, counts), range(len(shares)))
            indptr = offsets_of(counts.sum(axis=0))
            rows, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
            # Within a column, each share's entries follow those of the shares before it.
            cursors = indptr[:-1] + counts.cumsum(axis=0) - counts
            threads.map(lambda i: walk_share(i, cursors, rows, values), range(len(shares)))
        return values, rows, indptr

    def map(self, use: Use, database: Database, threads: Threads, most_rows: int = 0) -> list:
        """Share the rows among the threads, and give each share to `use`.

        Return what `use` returns for each share. A share has about `most_rows` at most, unless that
        is 0. The probabilities of a transaction are weighted by its existence.
        """
        n_rows, steps, rows = len(database), self._steps_in(database), database._transactions
        codes = np.fromiter(map(database._code_of.get, self.labels, repeat(-1)), np.int32)
        n_shares = min(threads.count, n_rows * len(steps) // tuning.ROW_STEPS_WORTH_A_THREAD + 1)
        height = min(n_rows // n_shares, most_rows or n_rows)
        height = (height // _ROW_ALIGNMENT + 1) * _ROW_ALIGNMENT

        def run_from(start: int) -> Any:
            share = range(start, min(start + height, n_rows))
            weights = None if rows.existence is None else rows.existence[start : share.stop]
            columns = columns_of(rows.entries, codes, database.n_items, share, weights)
            return use(share, partial(columns.walk, steps, flags=threads.flags))

        return threads.map(run_from, range(0, n_rows or 1, height))

    def _steps_in(self, database: Database) -> Codes:
        """Return steps that complete no itemset whose items exclude each other in this database."""
        group_of = {label: i for i, group in enumerate(database.exclusive) for label in group}
        if not group_of:
            return self._steps
        # Items without a group, and the -1s that end a path, are in the group -1.
        groups = np.array([*map(group_of.get, self.labels, repeat(-1)), -1])
        met = np.sort(groups[self._paths], axis=1)
        is_impossible = ((met[:, 1:] == met[:, :-1]) & (met[:, 1:] >= 0)).any(axis=1)
        steps = self._steps.copy()
        # A step's last number is the itemset that it completes, or else -1.
        steps[is_impossible[steps[:, -1]], -1] = -1
        return steps
