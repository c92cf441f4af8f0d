"""The expected supports that the findings need, in all and by stratum, each computed once.

Without strata they come from the backend's verdict. With strata they are sums over the itemsets'
row vectors, which add up over the parts of the data.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import KnownSets
from ufim._analysis.row_sums import RowSums, existence_of
from ufim._backends.plan import backend_of
from ufim._base.ragged import NO_CODES, Codes, Floats
from ufim._data.database import Database
from ufim._data.split_sums import StratumSums
from ufim._results.sets import Sets
from ufim._search.levels import in_rank_order


class SupportTable(KnownSets):
    """Known sets that may have strata. A set of rival items has the support 0.

    With strata, a row of `values` ends with the set's variance in each.
    The sets' numbers last only until `limit_memory` is called.
    """

    def __init__(self, rows: RowSums, are_few: bool = False) -> None:
        self._are_few = are_few  # sets to come, so that walking the rows is the quicker way
        self.rows, self.backend, source = rows, rows.backend, rows.backend.source
        super().__init__(source, rows.backend.threads)
        (codes, self.n_strata, _), self.n_restarts = rows.strata, 0
        self.by_stratum = slice(2, 2 + self.n_strata)  # the columns of `values` that are supports
        n = source.expected_n_transactions
        if self.n_strata > 1 or n != source.n_transactions:
            # No item is needed, but data in memory would be copied in order to drop them.
            items = rows.all_items if rows.backend.is_in_memory else NO_CODES
            sums = rows.backend.sum_over_parts(partial(_sizes_in, self.n_strata), items, codes)
            by_stratum = sums.ravel() if self.n_strata > 1 else [n]
            self.values = np.array([[n, sums[1].sum(), *by_stratum]])

    def weighted(self, weights: Floats, are_few: bool = False) -> SupportTable:
        """Return a table for the same transactions, whose existence is multiplied by these."""
        backend = backend_of(self.backend.source._weighted(weights), self.threads)
        rows = RowSums(backend, self.rows.strata, self.rows.clusters, weights > 0)
        table = SupportTable(rows, are_few)
        table._ranks = self._ranks
        return table

    @cached_property
    def by_cell(self) -> SupportTable:
        """A table whose strata are the cells."""
        rows = RowSums.of(self.backend, self.rows.cells[0])
        return SupportTable(replace(self.rows, strata=rows.strata, clusters=rows.clusters))

    def rows_at_once(self, n_subsets: int) -> int:
        """Return how many itemsets to ask about in one call, with so many subsets of each."""
        return max(tuning.SUPPORTS_AT_ONCE // (n_subsets * self.values.shape[1]), 1)

    def limit_memory(self) -> None:
        """Forget all the sets, if they have grown too many."""
        if self.n_sets * self.values.shape[1] > tuning.MOST_SUPPORTS_KEPT:
            self.clear()
            self.n_restarts += 1

    def admit(self, sets: Sets, supports: Floats, variances: Floats | float) -> np.ndarray:
        if self.n_strata == 1:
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
        if self.n_strata == 1 and not self._are_few:
            return super()._measure(rows)

        def walk(paths: Codes) -> Floats:
            sums = self.rows.reduce(StratumSums, paths[:, np.newaxis], (2, self.n_strata))
            return np.hstack([np.einsum("ijk->ij", sums), sums.reshape(len(sums), -1)])

        return in_rank_order(walk, rows, *self._ranks)[:, : self.values.shape[1]]

    @cached_property
    def _ranks(self) -> tuple[Codes, Codes]:
        """The items by rank, and their ranks. The last of a set is read for each, so it is rare."""
        by_rank = np.argsort(-self.backend.means).astype(np.int32)
        return by_rank, np.argsort(by_rank).astype(np.int32)


def _sizes_in(n_strata: int, database: Database, strata: Codes) -> Floats:
    """Return one part's expected number of transactions in each stratum, and its variance."""
    existence = existence_of(database)
    weights = existence, existence * (1 - existence)
    return np.array([np.bincount(strata, each, n_strata) for each in weights], np.float64)
