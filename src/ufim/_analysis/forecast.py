"""Keep a miner's answer within `max_itemsets`, and refuse a hopeless one long before it is found.

`within_budget` watches the batches of a search. While that runs, a small share of the time goes to
sampling the answer by *dives*. A dive adds random items for as long as the itemset stays frequent.
Each wanted itemset on its way stands for all those that the dive might as well have reached, so
their sum estimates the size of the answer, and on average is not too high (Knuth 1975). The
`Budget` decides when the estimates are proof enough. The clock decides only when to dive.
"""

import math
import time
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ufim._analysis import tuning
from ufim._backends import plan
from ufim._backends.backend import Backend
from ufim._base.ragged import Codes
from ufim._search.apriori import hopeful_items, required_items
from ufim._search.levels import SUPPORT, Batch, StatsRows
from ufim._search.limits import Budget, n_subsets
from ufim._search.normal import may_have_failing_subset
from ufim._search.query import Query
from ufim._stats.criterion import Criterion

_DECISIVE_ESTIMATE = 1e40  # a dive stops here, which is proof enough under any real limit
# If several items at once make an itemset infrequent, the dive adds one instead. Either try can
# reach the same itemsets, so the two share their weight. Any share is sound.
_SECOND_TRY = 1 / 8


def within_budget(backend: Backend, query: Query) -> Iterator[Batch]:
    """Yield the answer to a caller that will hold all of it, or raise TooManyItemsetsError."""
    budget, started = Budget.for_itemsets(query), time.perf_counter()
    sampler: Sampler | None = None
    if backend.is_level_wise:  # its first batch of pairs may be long in coming
        sampler = Sampler(backend, query, budget)
        if sampler.n_items >= tuning.ITEMS_WORTH_AN_EARLY_DIVE or query.criterion.recurrence_only:
            sampler.catch_up(0)

    n_found = n_seen = n_bytes = 0
    size = min(tuning.HELD_BATCH, query.max_itemsets + 1)
    for batch in plan.batches(backend, query, "all", size, may_hold=True):
        n_found += batch.n_itemsets
        _check_longest(budget, query, batch.longest)
        budget.check(n_found)

        # Counting takes no memory, except level by level, so it comes before holding much more.
        was_small = n_bytes <= tuning.BYTES_BEFORE_COUNTING
        n_bytes += batch.n_bytes
        if was_small and n_bytes > tuning.BYTES_BEFORE_COUNTING and not backend.is_level_wise:
            budget.check(plan.count(backend, query, limit=budget.limit))

        n_seen = max(n_seen, n_found + batch.n_pending)
        seconds = time.perf_counter() - started
        if seconds > tuning.SECONDS_BEFORE_FORECAST:
            sampler = sampler or Sampler(backend, query, budget)
            is_worth_passes = n_seen > tuning.FOUND_PER_ITEM_WORTH_PASSES * sampler.n_items
            if backend.is_in_memory or is_worth_passes:
                sampler.catch_up(seconds - sampler.seconds)
        yield batch


def _check_longest(budget: Budget, query: Query, longest: int) -> None:
    """Refuse if one frequent itemset has too many subsets, all of which are frequent too."""
    n_free = longest - len(query.include)
    if query.target == "frequent" and n_free > 0:
        evidence = f" (all subsets of one with {longest:,} items do)"
        budget.check(n_subsets(query, n_free), evidence)


class Sampler:
    """Estimates the size of a query's answer by dives, and gives the estimates to a budget."""

    def __init__(self, backend: Backend, query: Query, budget: Budget) -> None:
        criterion = query.criterion  # dives take the quickest verdict, whatever the method
        quickest = Criterion(criterion.measure.name, criterion.min_count, criterion.tau)
        self._backend, self._budget = backend, budget
        self._query = query._replace(criterion=quickest)
        self._random: np.random.Generator | None = None  # whose module is slow to import
        self._first_step: tuple[Codes, StatsRows] | None = None  # which all dives share
        self.start = required_items(backend, query)
        self._items = hopeful_items(backend, query._replace(include=self.start))
        self.n_items = len(self._items)
        self.seconds = 0.0  # spent on dives

        is_quick_to_count = self.n_items < 64 or query.max_len < 64
        whole = query._replace(include=self.start)
        self._surely_fits = is_quick_to_count and n_subsets(whole, self.n_items) <= budget.limit

    def catch_up(self, search_seconds: float) -> None:
        """Dive until the dives have had more than their share of the search's time.

        That is the time that it has taken, or the time that the estimates foresee.
        """
        while not self._surely_fits:
            size, share = self._budget.estimate, tuning.FORECAST_SHARE
            foreseen = share * size * tuning.SECONDS_PER_ITEMSET
            if size > self._budget.limit:
                share = tuning.FORECAST_SHARE_IF_TOO_MANY
            if self.seconds > max(share * search_seconds, foreseen):
                return
            started = time.perf_counter()
            self._random = self._random or np.random.default_rng(0)
            self._budget.bet(self.dive(self._random))
            self.seconds += time.perf_counter() - started

    def dive(self, random: np.random.Generator) -> float:
        """Return one estimate of how many wanted itemsets are longer than `start`."""
        query, criterion = self._query, self._query.criterion
        itemset, others = self.start, self._items
        support: float | None = None  # of the itemset, once an item has been added
        estimate = log_weight = 0.0  # the weight is how many itemsets this one stands for
        while estimate < _DECISIVE_ESTIMATE:
            others, stats = self._extensions(itemset, others)
            supports = stats[:, SUPPORT]
            # An extension that reaches the bar shows that the itemset is not closed, or maximal.
            bar = criterion.least_support
            if query.target == "closed":
                bar = criterion.least_tie(support or supports.max(initial=0))
            is_beaten = query.target != "frequent" and (supports >= bar).any()
            if support is not None and not is_beaten and len(itemset) >= query.min_len:
                estimate += math.exp(min(log_weight, math.log(2 * _DECISIVE_ESTIMATE)))

            ways = others[~may_have_failing_subset(stats, criterion)]
            room = min(len(ways), query.max_len - len(itemset))
            if room <= 0:
                break
            # Where most items cost nothing, one at a time would make a long dive too slow.
            stride = 1
            if 2 * np.count_nonzero(supports >= bar) > len(others):
                stride = self._stride(itemset, self._draw(random, ways, room)[0], bar)
            added, n_choices = self._draw(random, ways, stride)
            if len(added) > 1:
                support = self._support(np.concatenate([itemset, added]))
                if support >= criterion.least_support:
                    log_weight += math.log(1 - _SECOND_TRY)
                else:
                    log_weight += math.log(_SECOND_TRY)
                    added, n_choices = self._draw(random, ways, 1)
            if len(added) == 1:
                support = supports[others == added[0]][0]

            # The same itemset is reached by adding its items in any order.
            n_orders = len(itemset) - len(self.start) + 1 + np.arange(len(added))
            log_weight += np.log(n_choices / n_orders).sum()
            itemset = np.concatenate([itemset, added])
            _check_longest(self._budget, query, len(itemset))
            others = np.setdiff1d(others, np.union1d(added, query.constraints.rivals_of(added)))
        return estimate

    def _draw(
        self, random: np.random.Generator, items: Codes, most: int
    ) -> tuple[Codes, NDArray[np.intp]]:
        """Draw up to `most` items, no two of them rivals. Also return how many each was among."""
        drawn, constraints = random.permutation(items), self._query.constraints
        n_choices = np.arange(len(items), 0, -1)
        if constraints.spans is not None:
            for at in range(most - 1):
                is_rival = np.isin(drawn, constraints.rivals_of(drawn[at : at + 1]))
                drawn = drawn[~is_rival]
                n_choices[at + 1 :] -= np.count_nonzero(is_rival)
        return drawn[:most], n_choices[: min(len(drawn), most)]

    def _stride(self, itemset: Codes, trial: Codes, bar: float) -> int:
        """Choose how many items to add at once, by how many of `trial` keep the support at `bar`.

        Any stride keeps the estimate sound, so long as it is not chosen by the items to be added.
        """

        def falls(n_added: int) -> bool:
            return self._support(np.concatenate([itemset, trial[:n_added]])) < bar

        n_added = 1
        while 2 * n_added <= len(trial) and not falls(2 * n_added):
            n_added *= 2
        doubtful = range(n_added + 1, min(2 * n_added, len(trial) + 1))
        n_added += bisect_left(doubtful, True, key=falls)
        if bar <= self._query.criterion.least_support:  # a worse draw would be infrequent
            return (n_added + 1) // 2
        return n_added

    def _support(self, itemset: Codes) -> float:
        """Return the itemset's support if it is sure to be frequent, and otherwise a lower one."""
        stats = self._backend.judge(itemset[np.newaxis], self._query.criterion)
        if may_have_failing_subset(stats, self._query.criterion)[0]:
            return 0
        return float(stats[0, SUPPORT])

    def _extensions(self, itemset: Codes, others: Codes) -> tuple[Codes, StatsRows]:
        """Return those of `others` with which the itemset is frequent, and the stats with each."""
        if len(itemset) == len(self.start) and self._first_step is not None:
            return self._first_step
        rows = np.column_stack([np.tile(itemset, (len(others), 1)), others])
        stats = self._backend.judge(rows, self._query.criterion)
        is_frequent = stats[:, SUPPORT] >= self._query.criterion.least_support
        found = others[is_frequent], stats[is_frequent]
        self._first_step = self._first_step or found
        return found
