"""The expected supports that the findings need, in all and by stratum, each computed once.

Without strata they come from the backend's verdict. With strata they are sums over the itemsets'
row vectors, which add up over the parts of the data.
"""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import EMPTY_SET, KnownSets
from ufim._analysis.variables import Strata
from ufim._backends.backend import Backend
from ufim._base.ragged import NO_CODES, Codes, Floats, offsets_of, renumber
from ufim._base.threads import Threads
from ufim._data.bit_counts import BitColumns
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.reducers import StratumSums
from ufim._data.vectors import ItemColumns, columns_of, prefix_steps
from ufim._results.sets import Sets
from ufim._search.levels import MEAN, VARIANCE, in_rank_order


class SupportTable(KnownSets):
    """Known sets that may have strata. A set of rival items has the support 0.

    With strata, a row of `values` ends with the set's variance in each.
    The sets' numbers last only until `limit_memory` is called.
    """

    def __init__(self, backend: Backend, strata: Strata | None) -> None:
        source = backend.source
        super().__init__(source, backend.threads)
        self.backend, self.strata, self.n_restarts = backend, strata, 0
        self._all_items = np.arange(len(source.items), dtype=np.int32)
        n, n_strata = source.expected_n_transactions, 1 if strata is None else strata.n_strata
        self.by_stratum = slice(2, 2 + n_strata)  # the columns of `values` that are supports
        if strata is not None or n != source.n_transactions:
            codes = np.zeros(source.n_transactions, np.int32) if strata is None else strata.codes
            # No item is needed, but data in memory would be copied in order to drop them.
            items = self._all_items if backend.is_in_memory else NO_CODES
            sizes, variances = backend.sum_over_parts(partial(_sizes_in, n_strata), items, codes)
            self.values[EMPTY_SET, VARIANCE] = variances.sum()
            if strata is not None:
                self.values = np.array([[n, variances.sum(), *sizes, *variances]], np.float64)

    def rows_at_once(self, n_subsets: int) -> int:
        """Return how many itemsets to ask about in one call, with so many subsets of each."""
        return max(tuning.SUPPORTS_AT_ONCE // (n_subsets * self.values.shape[1]), 1)

    def limit_memory(self) -> None:
        """Forget all the sets, if they have grown too many."""
        if self.n_sets * self.values.shape[1] > tuning.MOST_SUPPORTS_KEPT:
            self.clear()
            self.n_restarts += 1

    def admit(self, sets: Sets, supports: Floats, variances: Floats | float) -> np.ndarray:
        if self.strata is None:
            return super().admit(sets, supports, variances)
        return self.add(sets)  # since their supports by stratum are not known

    def numbers(self, rows: Codes) -> np.ndarray:
        """Return the number of each itemset, given as a row of ascending codes."""
        return self.add(Sets.of_rows(self.source.items, rows))

    def of(self, rows: Codes) -> Floats:
        """Return these itemsets' rows of `values`."""
        numbers = self.numbers(rows)  # which may replace `values`
        return self.values.take(numbers, axis=0)

    def subsets(self, rows: Codes, masks: np.ndarray) -> np.ndarray:
        """Return, for each row and mask, the number of the subset that the mask's bits choose."""
        owners, columns = (masks[:, np.newaxis] & 1 << np.arange(rows.shape[1])).nonzero()
        starts = owners.searchsorted(np.arange(len(masks)))  # of each mask's columns
        offsets = np.add.outer(np.arange(len(rows) + 1) * len(columns), starts).ravel()
        offsets, codes = offsets[: len(rows) * len(masks) + 1], rows.take(columns, axis=1).ravel()
        return self.add(Sets(self.source.items, offsets, codes)).reshape(len(rows), len(masks))

    def _measure(self, rows: Codes) -> Floats:
        if self.strata is None:
            return super()._measure(rows)
        if self.backend.is_in_memory:
            return self._sorted_rows.sums(rows, self.threads)
        used, positions = renumber(rows, len(self.source.items))
        on_part, codes = partial(_on_part, positions, self.strata.n_strata), self.strata.codes
        return np.asarray(self.backend.sum_over_parts(on_part, used.astype(np.int32), codes))

    @cached_property
    def _sorted_rows(self) -> RowsByStratum:
        """Data in memory is a single part, which is sorted once for all questions."""
        assert self.strata is not None
        sort, items = partial(RowsByStratum, self.strata.n_strata), self._all_items
        sorted_rows: RowsByStratum = self.backend.sum_over_parts(sort, items, self.strata.codes)
        return sorted_rows


class RowsByStratum:
    """The transactions that may exist, sorted so that each stratum is one range of rows.

    Certain ones become bits, unless those would take more words than there are entries.
    """

    def __init__(self, n_strata: int, database: Database, strata: Codes) -> None:
        order, weights = np.argsort(strata, kind="stable"), database.existence
        if weights is not None:
            order = order[weights[order] != 0]
            weights = weights[order]
        self._strata = strata[order]
        sizes = np.bincount(self._strata, minlength=n_strata)
        self._ends, words = offsets_of(sizes)[1:], offsets_of(-(-sizes // 64))
        codes, entries = np.arange(database.n_items, dtype=np.int32), database._transactions.entries
        self._columns: BitColumns | ItemColumns
        if (
            isinstance(entries, SparseEntries)
            and 0 < len(codes) * words[-1] <= entries.n_entries
            and entries.data.min() == 1 == (1 if weights is None else weights.min())
        ):
            places, shifts = np.full(len(strata), -1), 64 * words[:-1] - self._ends + sizes
            places[order] = np.arange(len(order)) + shifts[self._strata]
            self._columns, self._by_rank = BitColumns(entries, len(codes), places, words), codes
        else:
            self._columns = columns_of(entries, codes, len(codes), order, weights)
            # The commonest come first, so that the last, which is read for each set, is short.
            self._by_rank = np.argsort(-self._columns.lengths, kind="stable").astype(np.int32)
        self._ranks = np.argsort(self._by_rank).astype(np.int32)

    def sums(self, rows: Codes, threads: Threads) -> Floats:
        """Return each itemset's expected support, its variance, and both by stratum."""

        def walk(paths: Codes) -> Floats:
            sums = np.zeros((len(paths), 2 + 2 * len(self._ends)))
            steps = prefix_steps(paths, np.arange(len(paths), dtype=np.int64))
            if isinstance(self._columns, BitColumns):
                self._columns.count(steps, sums[:, 2 : 2 + len(self._ends)], threads.flags)
                sums[:, MEAN] = np.einsum("ij->i", sums)
            else:
                reducer = StratumSums(sums, self._strata, self._ends)
                self._columns.walk(steps, reducer, threads.flags)
            return sums

        most_chunks = len(rows) * len(self._strata) / tuning.PRODUCTS_WORTH_A_THREAD
        shared_out = partial(threads.map_rows, walk, most_chunks=most_chunks)
        return in_rank_order(shared_out, rows, self._by_rank, self._ranks)


def _sizes_in(n_strata: int, database: Database, strata: Codes) -> Floats:
    """Return one part's expected number of transactions in each stratum, and its variance."""
    existence = np.ones(len(strata)) if database.existence is None else database.existence
    weights = existence, existence * (1 - existence)
    return np.array([np.bincount(strata, each, n_strata) for each in weights], np.float64)


def _on_part(rows: Codes, n_strata: int, database: Database, strata: Codes) -> Floats:
    """Take the sums on one partition, where it is."""
    return RowsByStratum(n_strata, database, strata).sums(rows, Threads(1))
