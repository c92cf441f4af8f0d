"""Itemsets as features: the probability that each transaction holds each of them."""

from __future__ import annotations

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from ufim._analysis import tuning_findings as tuning
from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.reducers import DenseFeatures, SparseFeatures
from ufim._data.vectors import ItemColumns, columns_of, prefix_steps
from ufim._results.itemsets import Itemsets
from ufim._results.sets import Sets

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

    The commonest items come first, by `item_counts`, because most itemsets share those.
    """

    def __init__(self, itemsets: Itemsets, item_counts: NDArray[np.intp]) -> None:
        used = np.unique(itemsets.codes)
        used = used[np.argsort(-item_counts[used], kind="stable")]
        paths = ranked_paths(itemsets.itemsets, used)
        self._labels = [itemsets.source.items[code] for code in used.tolist()]
        self._n_itemsets = len(itemsets)
        self._steps = prefix_steps(paths, np.lexsort(paths.T[::-1]).astype(np.int64))

    def dense(self, database: Database, threads: Threads) -> Floats:
        """Return a row for each transaction and a column for each itemset, in Fortran order."""
        out = np.zeros((self._n_itemsets, len(database)))

        def fill(part: tuple[int, ItemColumns]) -> None:
            start, columns = part
            columns.walk(self._steps, DenseFeatures(out, start), threads.flags)

        threads.map(fill, self._parts(database, threads))
        return out.T

    def sparse(
        self, database: Database, threads: Threads
    ) -> tuple[Floats, Codes, NDArray[np.int64]]:
        """Return the same as compressed sparse columns: data, indices and indptr.

        A first walk counts the entries, so that a second can write each one in its place.
        """
        parts = self._parts(database, threads)

        def walk(cursors: NDArray[np.int64], rows: Codes | None, values: Floats | None) -> None:
            def walk_part(i: int) -> None:
                start, columns = parts[i]
                reducer = SparseFeatures(cursors[i], rows, values, start)
                columns.walk(self._steps, reducer, threads.flags)

            threads.map(walk_part, range(len(parts)))

        counts = np.zeros((len(parts), self._n_itemsets), np.int64)
        walk(counts, None, None)
        indptr = offsets_of(counts.sum(axis=0))
        rows, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        walk(indptr[:-1] + counts.cumsum(axis=0) - counts, rows, values)
        return values, rows, indptr

    def _parts(self, database: Database, threads: Threads) -> list[tuple[int, ItemColumns]]:
        """Share the rows among the threads. Return each share's first row, and its columns."""
        n_rows, entries = len(database), database._transactions.entries
        codes = np.fromiter(map(database._code_of.get, self._labels, repeat(-1)), np.int32)
        n_parts = min(
            threads.count, n_rows * len(self._steps) // tuning.PRODUCTS_WORTH_A_THREAD + 1
        )
        step = (n_rows // n_parts // _ROW_ALIGNMENT + 1) * _ROW_ALIGNMENT

        def part_from(start: int) -> tuple[int, ItemColumns]:
            rows = range(start, min(start + step, n_rows))
            return start, columns_of(entries, codes, database.n_items, rows)

        return threads.map(part_from, range(0, n_rows, step))
