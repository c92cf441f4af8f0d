"""Learn that an answer is too large long before the search has found that many itemsets.

A dive adds one item after another for as long as the itemset stays frequent. A greedy dive looks
for one long itemset, whose subsets are proof enough. A random one gives an unbiased estimate of
the size of the answer (Knuth 1975), or under the normal measure one that is too low.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

import numpy as np

from ufim._backends.backend import Backend
from ufim._search.levels import MEAN, SUPPORT, Stats
from ufim._search.limits import TooManyItemsetsError, check_longest
from ufim._search.normal import may_have_failing_subset
from ufim._search.query import Query

_SECONDS_BEFORE_DIVING = 1.0
_DEEPEST = 60
_STAKES = np.array([0.5, 0.1, 0.02])  # on each dive; small ones suit very uneven estimates
_ODDS = 1e15  # against refusing an answer that would have fitted


class Forecast:
    """Spends a share of a long run on dives, and little once they show that the answer fits."""

    def __init__(self, backend: Backend, query: Query) -> None:
        self._backend, self._query = backend, query
        self._started = self._last_check = time.monotonic()
        self._allowance = 0.0  # seconds
        self._evidence = 1.0
        self._steps = self._dive_forever()

    def close(self) -> None:
        """End the cycle that would keep the backend's copies of the data until a collection."""
        del self._steps

    def check(self, n_found: int) -> None:
        """Raise TooManyItemsetsError if the dives so far show that too many itemsets match."""
        now, filled = time.monotonic(), n_found / self._query.max_itemsets
        searched, self._last_check = now - self._last_check, now
        # Dives need a copy of the data, which a run that finds little should not pay for.
        if now - self._started < max(_SECONDS_BEFORE_DIVING, 0.01 / (filled + 1e-30)):
            return
        self._allowance += searched * (2 if self._evidence >= 1 else max(filled, 0.04))
        while self._allowance > 0 and next(self._steps, False):
            before, self._last_check = self._last_check, time.monotonic()
            self._allowance -= self._last_check - before

    def _dive_forever(self) -> Iterator[bool]:
        query, limit = self._query, self._query.max_itemsets
        if query.top_k is not None or not self._backend.is_in_memory:
            return
        if query.target == "frequent":
            for length, _, _ in self._dive(lambda stats: int(stats[:, MEAN].argmax())):
                check_longest(query, length)
                yield True
        random = np.random.default_rng(0)
        estimates, wealth = [], np.ones(len(_STAKES))
        # If the answer fits, the evidence is a supermartingale, so by Ville's inequality it
        # reaches _ODDS with a probability of at most 1 / _ODDS.
        while self._evidence < _ODDS:
            estimates.append(0.0)
            for _, weight, wanted in self._dive(lambda stats: int(random.integers(len(stats)))):
                estimates[-1] += weight * wanted
                yield True
            wealth *= 1 + _STAKES * (estimates[-1] / limit - 1)
            self._evidence = float(wealth.mean())
            yield True
        size = math.fsum(estimates) / len(estimates)
        raise TooManyItemsetsError.over(query, f" (a random sample suggests {size:.0e})")

    def _dive(self, choose: Callable[[Stats], int]) -> Iterator[tuple[int, float, bool]]:
        """For each itemset passed: its length, how many it stands for, and whether it matches."""
        query, criterion = self._query, self._query.criterion
        items = np.flatnonzero(self._backend.means > criterion.mean_floor * (1 - 1e-6))
        others = np.setdiff1d(items, np.union1d(query.include, query.exclude)).astype(np.int32)
        itemset, support, weight = query.include, 0.0, 1.0
        for n_added in range(_DEEPEST):
            rows = np.column_stack([np.tile(itemset, (len(others), 1)), others])
            stats = self._backend.judge(rows, criterion) if len(rows) else np.empty((0, 4))
            frequent = stats[:, SUPPORT] >= criterion.least_support
            others, stats = others[frequent], stats[frequent]
            if n_added:
                bar = {"frequent": np.inf, "closed": criterion.least_tie(support), "maximal": 0}
                unbeaten = not (stats[:, SUPPORT] >= bar[query.target]).any()
                yield len(itemset), weight, unbeaten and len(itemset) >= query.min_len
            ways = np.arange(len(others))
            if criterion.measure == "normal":
                ways = ways[~may_have_failing_subset(stats, criterion)]
            if len(ways) == 0 or len(itemset) >= query.max_len:
                return
            chosen = ways[choose(stats[ways])]
            weight *= len(ways) / (n_added + 1)  # an itemset is reached in any order of its items
            itemset, support = np.append(itemset, others[chosen]), stats[chosen, SUPPORT]
            rivals = query.constraints.rivals_of(itemset[-1:])
            others = others[(others != itemset[-1]) & ~np.isin(others, rivals)]
