"""The sets that a search for rules or findings has met, with their supports.

Both searches need the supports of the same subsets again and again. So each set gets a number from
a hash table when it is first met, and is measured then, together with all the others that are new.
"""

from functools import cached_property

import numpy as np

from ufim._backends.backend import Backend
from ufim._backends.plan import backend_of
from ufim._base.itemset_table import ItemsetTable
from ufim._base.ragged import NO_CODES, Codes, Floats
from ufim._base.threads import Threads
from ufim._data.source import Summary
from ufim._results.result import frozen
from ufim._results.sets import Sets
from ufim._search.constraints import Constraints
from ufim._search.evaluator import ANY_SUPPORT
from ufim._search.levels import MEAN, VARIANCE
from ufim._search.limits import Budget

EMPTY_SET = 0


class KnownSets:
    """Numbers sets in order of arrival, and asks the data once about each that is new.

    Row i of `values` has set i's expected support, its variance, and its expected support in each
    stratum; here all the data is one stratum. No set can be added while a view from `sets` lives.
    """

    def __init__(self, source: Summary, threads: Threads) -> None:
        self.source, self.threads = source, threads
        self.relations = source._relations  # type: ignore[attr-defined]
        self._constraints = Constraints(self.relations, len(source.items))
        n = source.expected_n_transactions
        self.values = np.array([[n, 0, n]], np.float64)
        self.budget: Budget | None = None  # of the codes in all its sets together
        self.clear()

    def clear(self) -> None:
        """Forget all but the empty set."""
        self._table = ItemsetTable()
        self._table.add(np.zeros(2, np.int64), NO_CODES)
        self.values[1:], self.n_sets = 0, 1

    @cached_property
    def backend(self) -> Backend:
        return backend_of(self.source, self.threads)

    @property
    def supports(self) -> Floats:
        """The expected support of each set, by number."""
        return self.values[: self.n_sets, MEAN]

    @property
    def sets(self) -> Sets:
        """A view of all the sets, by number."""
        offsets, codes = self._table.arrays()
        return Sets(self.source.items, frozen(offsets), frozen(codes))

    def lengths(self, numbers: np.ndarray) -> np.ndarray:
        """Return the number of items in each of these sets."""
        return self.sets.at(numbers).lengths

    def confidences(self, whole: np.ndarray, antecedent: np.ndarray | int) -> Floats:
        """Return the confidence of each rule, given the numbers of its two sets."""
        supports = self.supports
        return supports[whole] / supports[antecedent]

    def admit(self, sets: Sets, supports: Floats, variances: Floats | float) -> np.ndarray:
        """Add sets whose supports the caller already has, and return their numbers."""
        numbers = self._table.add(sets.offsets, sets.codes)
        self._make_room()
        for column, values in enumerate([supports, variances, supports]):
            self.values[numbers, column] = values
        return numbers

    def add(self, sets: Sets) -> np.ndarray:
        """Return the number of each set, whose codes ascend."""
        numbers = self._table.add(sets.offsets, sets.codes)
        self._measure_new_sets()
        return numbers

    def toggle(self, numbers: np.ndarray, items: Codes) -> np.ndarray:
        """Return the number of each set with an item taken out, or else put in."""
        toggled = self._table.toggle(numbers, items)
        self._measure_new_sets()
        return toggled

    def _measure_new_sets(self) -> None:
        first = self.n_sets
        if first == len(self._table):
            return
        self._make_room()
        sets = self.sets
        if self.budget is not None:
            self.budget.check(len(sets.codes))
        # The longest come first: they have all the items, whose columns are then laid out once.
        for places, rows in reversed([*sets.take(slice(first, None)).by_length()]):
            if (are_possible := self._constraints.allow(rows)).any():
                self.values[first + places[are_possible]] = self._measure(rows[are_possible])

    def _measure(self, rows: Codes) -> Floats:
        """Ask the data for the rows of `values` of some itemsets of one length."""
        return self.backend.judge(rows, ANY_SUPPORT, True)[:, [MEAN, VARIANCE, MEAN]]

    def _make_room(self) -> None:
        """Give `values` a row for each set in the table."""
        self.n_sets = len(self._table)
        if self.n_sets > len(self.values):
            known, self.values = self.values, np.zeros((2 * self.n_sets, self.values.shape[1]))
            self.values[: len(known)] = known
