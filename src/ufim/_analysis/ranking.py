"""Top-k's order: the higher support first, then the shorter itemset, then the earlier items."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES
from ufim._search.levels import SUPPORT, Level, by_length, order_of
from ufim._search.query import Query
from ufim._stats.criterion import Criterion


class BestItemsets:
    """The first k of the itemsets that it has been given.

    Once there are k, `threshold` is the support of the last of them, and `last` has its items.
    """

    def __init__(self, k: int, criterion: Criterion) -> None:
        self._k, self._criterion = k, criterion
        self._parts: list[Level] = []
        self._n_held = 0
        self.threshold, self.last = 0.0, NO_CODES

    def __len__(self) -> int:
        return self._n_held

    @property
    def is_full(self) -> bool:
        return self._n_held == self._k

    @property
    def supports(self) -> NDArray[np.float64]:
        return np.concatenate([np.empty(0), *(part.stats[:, SUPPORT] for part in self._parts)])

    def levels(self) -> list[Level]:
        """Return one level for each length, the shortest first."""
        self._parts = by_length(self._parts)
        return list(self._parts)

    def add(self, levels: list[Level]) -> None:
        self._parts += [level for level in levels if len(level.rows)]
        self._n_held += sum(len(level.rows) for level in levels)
        if levels and self._n_held >= self._k:
            self._cut()

    def narrowed(self, query: Query) -> Query:
        """Return the query that asks only for itemsets that could still get in."""
        return query._replace(
            criterion=query.criterion.with_min_count(self.threshold),
            max_len_at_threshold=len(self.last),
            last_at_threshold=self.last,
        )

    def _cut(self) -> None:
        """Keep those above the k-th support, and give the places left to its first ties."""
        levels, least_tie = self.levels(), self._criterion.least_tie
        supports = self.supports
        # Expected supports tie within a margin, which must not let the threshold sink.
        self.threshold = max(self.threshold, float(np.partition(supports, -self._k)[-self._k]))
        n_places = self._k - np.count_nonzero(least_tie(supports) > self.threshold)
        self._parts, self._n_held = [], self._k
        for level in levels:
            support = level.stats[:, SUPPORT]
            is_kept = least_tie(support) > self.threshold
            if n_places:
                tied = np.flatnonzero(~is_kept & (support >= least_tie(self.threshold)))
                if len(tied) >= n_places:
                    rows = level.rows[tied]
                    tied = tied[order_of(rows, int(rows.max()) + 1)[:n_places]]
                    self.last = level.rows[tied[-1]].copy()
                is_kept[tied] = True
                n_places -= len(tied)
            if is_kept.any():
                self._parts.append(level.select(is_kept))


def ranking(supports: NDArray[Any], criterion: Criterion) -> NDArray[np.int64]:
    """Return the order that puts the highest support first, and leaves ties as they stand.

    A row's rank and its position are packed into one integer, which NumPy sorts fastest.
    """
    n = len(supports)
    if criterion.measure.is_count or n == 0:
        return np.sort(np.arange(n) - supports.astype(np.int64) * n) % max(n, 1)
    order = np.argsort(-supports)
    ranked = supports[order]
    ranks = np.cumsum(ranked < criterion.least_tie(np.concatenate([ranked[:1], ranked[:-1]])))
    return np.sort(ranks * n + order) % n
