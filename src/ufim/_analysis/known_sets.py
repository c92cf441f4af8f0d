"""The sets that a search for rules has met, by number, with their supports."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ufim._backends.backend import Backend
from ufim._backends.plan import backend_of
from ufim._base.itemset_table import ItemsetTable
from ufim._base.threads import Threads
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._results.itemsets import Itemsets, first_arrivals
from ufim._results.result import frozen
from ufim._results.sets import Sets
from ufim._results.source import ResultSource
from ufim._search.levels import MEAN, VARIANCE
from ufim._stats.criterion import Criterion

EMPTY_SET = 0


class KnownSets:
    """Numbers sets in order of arrival, and asks the data once about each that is new.

    It cannot grow while an array that it has given out as a view is alive.
    """

    def __init__(self, source: ResultSource, threads: Threads) -> None:
        self.source, self.threads = source, threads
        self._table = ItemsetTable()
        self._table.add(np.zeros(2, np.int64), np.zeros(0, np.int32))
        # These grow in place, which arrays cannot.
        self._supports = bytearray(np.float64(source.expected_n_transactions).data)
        self._variances = bytearray(np.float64(np.nan).data)

    @cached_property
    def backend(self) -> Backend:
        return backend_of(self.source, self.threads)

    @property
    def supports(self) -> np.ndarray:
        """A view of each set's expected support."""
        return np.frombuffer(self._supports)

    @property
    def variances(self) -> np.ndarray:
        """A view of the variance of each non-empty set's support."""
        return np.frombuffer(self._variances)

    @property
    def sets(self) -> Sets:
        """A view of each set's items."""
        offsets, codes = self._table.arrays()
        return Sets(self.source.items, frozen(offsets), frozen(codes))

    def lengths(self, numbers: np.ndarray) -> np.ndarray:
        offsets = self._table.arrays()[0]
        return offsets[1:].take(numbers) - offsets.take(numbers)

    def confidences(self, whole: np.ndarray, antecedent: np.ndarray | int) -> np.ndarray:
        return self.supports.take(whole) / self.supports.take(antecedent)

    def admit(self, found: Itemsets) -> tuple[np.ndarray, np.ndarray]:
        """Take a result's word for its itemsets. Return the new ones' numbers, and their rows."""
        n_known = len(self._table)
        numbers = self._table.add(found.offsets, found.codes)
        rows = first_arrivals(numbers, n_known)
        self._supports += found.expected_support[rows].data
        self._variances += found.variance[rows].data
        return numbers[rows], rows

    def add(self, offsets: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the number of each set of ascending codes."""
        numbers = self._table.add(offsets, codes)
        self._measure_new_sets()
        return numbers

    def toggle(self, numbers: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the number of each set with an item taken out, or else put in."""
        toggled = self._table.toggle(numbers, items)
        self._measure_new_sets()
        return toggled

    def items_at(self, numbers: np.ndarray, position: int) -> np.ndarray:
        """Return each set's code at a position."""
        return self.sets.codes[self.sets.offsets[numbers] + position]

    def by_length(self, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each length, yield where such sets are in `numbers`, and a row of codes for each."""
        sets = self.sets
        starts, lengths = sets.offsets[numbers], self.lengths(numbers)
        for length in np.flatnonzero(np.bincount(lengths)):
            alike = np.flatnonzero(lengths == length)
            yield alike, sets.codes[starts[alike, None] + np.arange(length)]

    def _measure_new_sets(self) -> None:
        new = np.arange(len(self.supports), len(self._table))
        if not len(new):
            return
        moments = np.empty((2, len(new)))
        criterion = Criterion("expected", LEAST_THRESHOLD, 1)
        for alike, rows in self.by_length(new):
            moments[:, alike] = self.backend.judge(rows, criterion, True)[:, [MEAN, VARIANCE]].T
        self._supports += moments[0].data
        self._variances += moments[1].data
