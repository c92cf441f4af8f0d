"""Screen a whole length of itemsets at once, where the search's bounds rule out few of them.

An itemset is a *head* followed by a *tail* of two items. So the supports of all the itemsets of one
length are the matrix product of the heads' vectors with the tails'. That product is taken in short
integers, which bounds each support on both sides. The question turns those bounds into an
`Outlook`, and only the itemsets that may then pass its test are examined.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.inference import Tester
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.row_sums import RowSums
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import LEAST_THRESHOLD, SCREENING_SLACK
from ufim._data.reducers import RoughProducts
from ufim._data.vectors import columns_of, prefix_steps
from ufim._search.levels import VARIANCE, distinct_rows, order_of


class Outlook(NamedTuple):
    """Bounds that err in each itemset's favour: a row for each head, and a column for each tail.

    The last three are of one of the tests that the itemset must pass.
    """

    most_count: Floats
    chance: Floats
    excess: Floats
    tested_excess: Floats
    variance: Floats  # among shuffles
    is_soft: np.ndarray  # so the test is surely not Fisher's

    def deviates(self, level: float, n: float) -> tuple[Floats, np.ndarray]:
        """Return each test's normal deviate, and whether its log p-value may reach the level.

        By `bracket_p`, Fisher's log p is over −z² − log(1 + 6n)/2 while the deviate z is under the
        standard deviation.
        """
        errors = np.sqrt(self.variance + LEAST_THRESHOLD)
        deviates = self.tested_excess / errors
        if level == math.inf:
            return deviates, np.ones(deviates.shape, bool)
        normal = -NormalDist().inv_cdf(math.exp(max(level, -700))) - SCREENING_SLACK
        fishers = math.sqrt(max(-level - math.log(2 + 6 * n) / 2, 0))
        may_pass = deviates >= normal
        if not self.is_soft.all():
            may_pass |= (deviates >= np.minimum(errors, fishers)) & ~self.is_soft
        return deviates, may_pass


# Gives the outlook of a block: some of a sweep's heads, and some of its tails.
Forecaster = Callable[[slice, slice], Outlook]


class Sweep:
    """The itemsets with one or two more items than a level's, as far as its heads and tails go.

    They include all whose subsets are in the level. Heads are sorted by their last item, so each
    tail follows the first few of them.
    """

    def __init__(self, level: Codes, n_more: int, n_items: int) -> None:
        heads = distinct_rows(level[:, : level.shape[1] + n_more - 2].copy(), n_items)[0]
        self.heads = heads.take(order_of(heads[:, ::-1].copy(), n_items), axis=0)
        self.tails = distinct_rows(level[:, -2:].copy(), n_items)[0]
        self._n_heads = np.searchsorted(self.heads[:, -1], self.tails[:, 0])  # of each tail
        self.size = int(self._n_heads.sum())

    def sample(self, n: int) -> Codes:
        """Return some of the itemsets at random."""
        places, ends = np.random.default_rng(0).integers(self.size, size=n), self._n_heads.cumsum()
        tails = np.searchsorted(ends, places, "right")
        return np.hstack([self.heads[ends[tails] - 1 - places], self.tails[tails]])

    def blocks(self) -> list[tuple[slice, slice]]:
        """Return ranges of heads and of tails that cover the itemsets."""
        height, width = tuning.HEADS_AT_ONCE, tuning.TAILS_AT_ONCE
        return [
            (slice(head, head + height), slice(tail, tail + width))
            for head in range(0, len(self.heads), height)
            for tail in range(self._n_heads.searchsorted(head, "right"), len(self.tails), width)
        ]


class RoughSums:
    """Bounds the sums of heads' vectors times tails', over the rows that have weights."""

    def __init__(self, rows: RowSums, weights: Floats, items: Codes) -> None:
        part, self._flags = rows.in_memory[0], rows.backend.threads.flags
        database = part.database
        self._column_of = np.zeros(database.n_items + 1, np.int32)
        self._column_of[items], self._column_of[-1] = np.arange(1, len(items) + 1), -1
        # Column 0 has zeros. Heads and tails each take the root of the weights.
        codes, entries = np.append(np.int32(-1), items), database._transactions.entries
        chosen, roots = part.order[np.flatnonzero(weights)], np.sqrt(weights[weights > 0])
        self._columns = columns_of(entries, codes, database.n_items, chosen, roots, dense=True)

    def __call__(self, heads: Codes, tails: Codes) -> tuple[Floats, Floats]:
        """Return a low and a high matrix, which hold where a head ends before the tail begins."""
        paths = np.full((len(heads) + len(tails) + 2, max(heads.shape[1], 3)), -1, np.int32)
        paths[:, 0], first_tail = 0, len(heads) + 2
        paths[1 : first_tail - 1, : heads.shape[1]] = self._column_of[heads[:, ::-1]]
        paths[first_tail:, : tails.shape[1]] = self._column_of[tails]
        products = RoughProducts(np.append(len(heads), heads[:, -1].searchsorted(tails[:, 0])) + 1)
        self._columns.walk(prefix_steps(paths, np.arange(len(paths))), products, self._flags)
        # Rounding added at most one unit to each value. The first head and the first tail have only
        # those units, so their products say how much that can have added.
        sums = products.sums()
        low = sums[1:, 1:] - sums[1:, :1]
        low -= sums[:1, 1:] - sums[0, 0] * (1 - SCREENING_SLACK)
        return np.maximum(low, 0, out=low), sums[1:, 1:]


class SurpriseForecaster:
    """Tests each itemset's head against its tail, as `most_deviate` in _stats/chance.pyx does."""

    def __init__(self, tester: Tester, heads: Codes, tails: Codes) -> None:
        self._tester, self._heads, self._tails = tester, heads, tails
        existence, table = tester.rows.in_memory[0].existence, tester.supports
        self._sums = RoughSums(tester.rows, existence, np.union1d(heads, tails))
        self._of_heads, self._of_tails = table.of(np.sort(heads)), table.of(tails)
        self._whole = table.values[EMPTY_SET]
        self._sizes = self._whole[table.by_stratum] + LEAST_THRESHOLD

    def __call__(self, heads: slice, tails: slice) -> Outlook:
        a, deviations_a, variances_a = self._side(self._of_heads[heads])
        b, deviations_b, variances_b = self._side(self._of_tails[tails])
        counts = self._sums(self._heads[heads], self._tails[tails])[1]
        chances = np.einsum("hs,ts->ht", a / self._sizes, b)
        excess = counts - chances
        tested = excess - np.outer(self._tester.shared_error * variances_a**0.5, variances_b**0.5)
        variances = np.einsum("hs,ts->ht", deviations_a / self._sizes, deviations_b)
        is_soft = np.logical_or.outer(variances_a + self._whole[VARIANCE] > 0, variances_b > 0)
        return Outlook(counts, chances, excess, tested, variances, is_soft)

    def _side(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return sets' supports and least squared deviations by stratum, and their variances."""
        table = self._tester.supports
        supports = values[:, table.by_stratum]
        variances = values[:, table.by_stratum.stop :] if table.n_strata > 1 else values[:, 1:2]
        deviations = supports * (1 - SCREENING_SLACK - supports / self._sizes) - variances
        return supports * (1 - SCREENING_SLACK), np.maximum(deviations, 0), values[:, VARIANCE]


class ContrastForecaster:
    """Tests each itemset's last item against the outcome, in the rows that hold the *rest*.

    With the rest's probabilities w and the item's a, the excess is Σ w a (y − ȳ). So w and w a are
    summed under y, the hits, and under 1 − y, the misses. The variance takes the sum of w a². That
    is taken under only one of the two, since a share of the variance rules out most itemsets.
    """

    def __init__(self, tester: Tester, rates: Floats, heads: Codes, tails: Codes) -> None:
        self._rates, self._heads, self._tails = rates, heads, tails
        rows, items = tester.rows, np.union1d(heads, tails)
        (part, positions), self._is_certain = rows.in_memory, rows.is_certain
        assert tester.outcome is not None
        y, strata = tester.outcome[positions[part.order]], part.strata.of_row
        shares = y.mean(), 1 - y.mean()
        is_enough = min(shares) >= tuning.LEAST_SHARE_FOR_VARIANCE
        self._squared = int(np.argmin(shares) if is_enough else np.argmax(shares))
        by_stratum = (part.existence[: len(y)] * (strata == s) for s in range(len(rates)))
        self._sums = [
            [RoughSums(rows, weights * x, items) for x in (y, 1 - y, y - y**2)]
            for weights in by_stratum
        ]

    def __call__(self, some_heads: slice, some_tails: slice) -> Outlook:
        heads, tails = self._heads[some_heads], self._tails[some_tails]
        firsts, first_of_tail = np.unique(tails[:, 0], return_inverse=True)
        # What follows a head to make w, w a and w a².
        paths = np.full((len(firsts) + 2 * len(tails), 3), -1, np.int32)
        rest, whole = slice(len(firsts)), slice(len(firsts), len(firsts) + len(tails))
        squares = whole if self._is_certain else slice(whole.stop, len(paths))
        paths[rest, 0], paths[whole, :2], paths[whole.stop :] = firsts, tails, tails[:, [0, 1, 1]]

        counts, chances, excess, tested, variances = np.zeros((5, len(heads), len(tails)))
        is_soft = np.zeros(counts.shape, bool)
        for sums, rate in zip(self._sums, self._rates, strict=True):
            stops = [squares.stop if side == self._squared else whole.stop for side in (0, 1)]
            sides = sums[0](heads, paths[: stops[0]]), sums[1](heads, paths[: stops[1]])
            (low_hits, hits), (misses, high_misses) = sides
            sizes = hits[:, rest] + high_misses[:, rest] + LEAST_THRESHOLD
            rates = low_hits[:, rest] / (low_hits[:, rest] + high_misses[:, rest] + LEAST_THRESHOLD)
            spreads = low_hits[:, rest] * misses[:, rest] / sizes - sums[2](heads, paths[rest])[1]
            spreads = (np.maximum(spreads, 0) / sizes)[:, first_of_tail]  # the variance of y
            supports = hits[:, whole] + misses[:, whole]
            counts += hits[:, whole]
            chances += rate * (low_hits[:, whole] + misses[:, whole])
            excess += hits[:, whole] - rate * supports
            tested += hits[:, whole] - rates[:, first_of_tail] * supports
            for low, high in sides if self._is_certain else [sides[self._squared]]:
                by_mean = high[:, whole] ** 2 / (low[:, rest] + LEAST_THRESHOLD)[:, first_of_tail]
                variances += spreads * np.maximum(low[:, squares] - by_mean, 0)
                is_soft |= high[:, squares] < low[:, whole]
        return Outlook(counts, chances, excess, tested, variances, is_soft)
