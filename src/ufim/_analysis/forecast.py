"""Keep a miner's answer within `max_itemsets`, and refuse a hopeless one long before it is found.

`within_budget` watches the batches of a search. While that runs, a small share of the time goes to
sampling the answer by *dives*. A dive starts from the shortest itemsets, and goes one length at a
time. At each it holds a few itemsets, drawn from all the frequent extensions of the last few, and
knows how many itemsets each of them stands for. Adding up the wanted ones gives an estimate of the
answer's size, which on average is not too high (Knuth 1975). The `Budget` decides when the
estimates are proof enough. The clock decides only when to dive.
"""

import math
import time
from collections.abc import Iterator

import numpy as np

from ufim._analysis import tuning
from ufim._backends import plan
from ufim._backends.backend import Backend
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._search.apriori import hopeful_items, required_items
from ufim._search.evaluator import padded
from ufim._search.folding import Mask
from ufim._search.levels import MEAN, SUPPORT, Batch, beats
from ufim._search.limits import Budget, n_subsets
from ufim._search.normal import may_have_failing_subset
from ufim._search.query import Query
from ufim._stats.criterion import Criterion

_DECISIVE_ESTIMATE = 1e40  # a dive stops here, which is proof enough under any real limit
_MOST_LOG_WEIGHT = math.log(2 * _DECISIVE_ESTIMATE)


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
        self._query = query._replace(criterion=quickest, include=required_items(backend, query))
        self._items = hopeful_items(backend, self._query)
        self.n_items, self.seconds = len(self._items), 0.0  # the seconds spent on dives
        n_products = self.n_items * (backend.source.n_transactions + tuning.PRODUCTS_PER_VERDICT)
        self._width = 1 + tuning.PRODUCTS_PER_DIVE_STEP // max(n_products, 1)
        is_quick_to_count = self.n_items < 64 or query.max_len < 64
        self._fits = is_quick_to_count and n_subsets(self._query, self.n_items) <= budget.limit

    def catch_up(self, search_seconds: float) -> None:
        """Dive until the dives have had more than their share of the search's time.

        That is the time that it has taken, or the time that the estimates foresee. The further
        they are above the limit, the larger is the share. It also grows over the first seconds.
        """
        budget = self._budget
        early = min(tuning.EARLY_SHARE_PER_SECOND * search_seconds**2, tuning.EARLY_DIVE_SECONDS)
        while not self._fits:
            foreseen = tuning.FORECAST_SHARE * budget.estimate * tuning.SECONDS_PER_ITEMSET
            excess = min(budget.estimate / budget.limit - 1, tuning.MOST_FORECAST_SHARE)
            share = max(tuning.FORECAST_SHARE, excess)
            if self.seconds > max(share * search_seconds, foreseen, early):
                return
            started, turn = time.perf_counter(), budget.n_estimates
            bias = tuning.DIVE_BIASES[turn % len(tuning.DIVE_BIASES)]
            budget.bet(self.dive(np.random.default_rng(turn), bias))
            self.seconds += time.perf_counter() - started

    def dive(self, random: "np.random.Generator", bias: float = 0) -> float:
        """Return one estimate of how many wanted itemsets have more than the required items.

        A `bias` above 0 favours the items that cost little of the mean, and one below 0 the others.
        Either may meet a vast family that fair draws would miss.
        """
        query, items, estimate = self._query, self._items, 0.0
        itemsets, may_add = query.include[np.newaxis], np.ones((1, len(items)), bool)
        kept, n_to_add = np.ones(may_add.shape), 1  # as `_look` returns them
        log_weights = np.zeros(1)  # of how many itemsets each one stands for
        while kept.any() and itemsets.shape[1] < query.max_len and estimate < _DECISIVE_ESTIMATE:
            odds = np.ravel(kept.clip(tuning.LEAST_SHARE_KEPT, 1) ** bias * (kept > 0))
            drawn = random.choice(len(odds), self._width, p=odds / odds.sum())
            owners, added = drawn // len(items), items[drawn % len(items)]
            itemsets = np.column_stack([itemsets[owners], added])
            n_orders = itemsets.shape[1] - len(query.include)  # any item could have come last
            n_expected = len(drawn) * odds[drawn] / odds.sum()  # draws of each
            log_weights = log_weights[owners] - np.log(n_expected * n_orders)
            may_add = may_add[owners] & query.constraints.may_meet(added[:, np.newaxis], items)
            kept, n_to_add = kept[owners] * may_add, n_to_add - 1
            is_at_an_end = itemsets.shape[1] == query.max_len or not kept.any(axis=1).all()
            if n_to_add == 0 or is_at_an_end:
                is_wanted, may_add, kept, n_to_add = self._look(itemsets, may_add, random)
                estimate += np.exp(log_weights[is_wanted].clip(max=_MOST_LOG_WEIGHT)).sum()
        return estimate

    def _look(
        self, itemsets: Codes, may_add: Mask, random: "np.random.Generator"
    ) -> tuple[Mask, Mask, Floats, int]:
        """Judge the itemsets, and each with every item that it may add.

        Return which are wanted; the items with which each passes; the share of its mean that it
        keeps with each item, or 0 unless it is sure to stay frequent; and how many items to add
        before the next look.
        """
        query, n, length = self._query, *itemsets.shape
        owners, places = np.nonzero(may_add)
        rows = padded([itemsets, np.column_stack([itemsets[owners], self._items[places]])])
        stats = self._backend.judge(rows, query.criterion)
        supports = stats[:, SUPPORT]
        passes = supports >= query.criterion.least_support
        is_frequent = passes & ~may_have_failing_subset(stats, query.criterion)
        _check_longest(self._budget, query, length if is_frequent[:n].any() else 0)

        is_wanted = is_frequent[:n] & (length >= query.min_len)
        is_cheap = passes[n:]  # the extension keeps whatever support matters
        if query.target != "frequent":
            is_cheap = beats(query, supports[n:], supports[owners])
            is_wanted[owners[is_cheap]] = False
        passing, kept, means = may_add.copy(), np.zeros(may_add.shape), stats[:, MEAN]
        passing[may_add] = passes[n:]
        kept[may_add] = is_frequent[n:] * means[n:] / (means[owners] + LEAST_THRESHOLD)
        n_to_add = 1
        if 2 * is_cheap.sum() > len(is_cheap):  # one at a time would make a long dive too slow
            n_to_add = self._stride(itemsets[0], random.permutation(self._items[kept[0] > 0]))
        return is_wanted, passing, kept, n_to_add

    def _stride(self, itemset: Codes, trial: Codes) -> int:
        """Return about half as many items as the itemset can take from `trial` and lose nothing.

        Any number keeps the estimate sound, so long as it is not chosen by the items to be added.
        """
        room = min(len(trial), self._query.max_len - len(itemset))
        sizes = [0, *(4 << power for power in range((room // 4).bit_length()))]
        rows = padded([np.append(itemset, trial[:size])[np.newaxis] for size in sizes])
        supports = self._backend.judge(rows, self._query.criterion)[:, SUPPORT]
        is_cheap = supports >= self._query.criterion.least_support
        if self._query.target == "closed":
            is_cheap = beats(self._query, supports, supports[:1])
        return 1 << int(is_cheap[1:].sum())
