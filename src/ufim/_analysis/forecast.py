"""Learn that an answer is too large long before the search has found that many itemsets.

A *dive* adds random items for as long as the itemset stays frequent. Each itemset on its way stands
for all that the dive might as well have reached, so their sum estimates the size of the answer, and
on average is not too high (Knuth 1975). The estimates are bet on: if the answer fits, the winnings
are a supermartingale, so by Ville's inequality they reach _ODDS with a probability of 1 / _ODDS.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from ufim._backends.backend import Backend
from ufim._base.ragged import Codes
from ufim._search.levels import N_STATS, SUPPORT, Batch, Level, Stats, join
from ufim._search.limits import TooManyItemsetsError, check_longest, family_size
from ufim._search.normal import may_have_failing_subset
from ufim._search.query import Query

_ODDS = 1e15  # against refusing an answer that would have fitted
_STAKES = np.array([0.5, 0.1, 0.02, 0.002])  # on each dive; small ones suit very uneven estimates
_LARGEST_LOG_ESTIMATE = 230  # which keeps the winnings finite

# When to dive goes by work, in rough processor cycles. Only speed depends on these.
_SHARE = 0.05  # of the search's work
_SHARE_IF_TOO_MANY = 8.0  # while the estimates' mean is above the limit
_ODDS_TO_HURRY = 1.5  # gained on each dive
_LEAST_WORK_FOR_DIVES = 2e7  # of that share, before the first
_WORK_PER_CALL = 1e6  # for each question to the backend
_WORK_PER_PASS = 2e7  # the same, if it must read the data
_WORK_PER_ITEMSET = 1e3  # that is judged or built level by level, apart from its rows
_WORK_PER_ROW = 10


class Forecast:
    """Spends a small share of a long run on dives, and most of it while they suggest too many."""

    def __init__(self, backend: Backend, query: Query) -> None:
        self._backend, self._query = backend, query
        self._random: np.random.Generator | None = None
        self._winnings = np.ones(len(_STAKES))
        self._estimates: list[float] = []
        self._first_step: tuple[Codes, Stats] | None = None
        self._n_found = 0

        may_be_frequent = backend.means > query.criterion.mean_floor * (1 - 1e-6)
        self._start = query.include
        if query.target != "frequent":  # each closed or maximal set has these
            self._start = np.union1d(self._start, np.setdiff1d(backend.universal, query.exclude))
        may_be_frequent[self._start] = may_be_frequent[query.exclude] = False
        self._items = np.flatnonzero(may_be_frequent).astype(np.int32)

        rows_per_item = backend.means[self._items].sum() / max(len(self._items), 1)
        self._work_per_item = _WORK_PER_ROW * float(rows_per_item)
        first_step = self._cost(len(self._items))
        self._credit = -_LEAST_WORK_FOR_DIVES - first_step / 4
        if backend.is_level_wise:  # which finds all its pairs before it reports any
            pairs = len(self._items) ** 2 / 2 * _WORK_PER_ITEMSET
            self._credit += min(_SHARE * pairs, 1 - self._credit + 3 * first_step)

    def check(self, batch: Batch) -> None:
        """Raise TooManyItemsetsError if the dives that this batch pays for show too many."""
        work = batch.work
        if not work:
            n_new = batch.n_itemsets + max(batch.n_pending - self._n_found, 0)
            work, self._n_found = n_new * (_WORK_PER_ITEMSET + self._work_per_item), batch.n_pending
        self._credit += (_SHARE_IF_TOO_MANY if self._suggests_too_many() else _SHARE) * work
        if self._credit > 0 and not self._surely_fits():
            # Few dives are needed while they look far too many, so the search need not pay first.
            while self.bet() ** (1 / len(self._estimates)) > _ODDS_TO_HURRY or self._credit > 0:
                pass

    def _suggests_too_many(self) -> bool:
        return sum(self._estimates) > len(self._estimates) * self._query.max_itemsets

    def bet(self) -> float:
        """Make a dive, and return the odds against the answer fitting."""
        if self._random is None:
            self._random = np.random.default_rng(0)
        limit, estimate, winnings = self._query.max_itemsets, 0.0, self._winnings
        for n_itemsets in self.dive(self._random):
            estimate += n_itemsets
            winnings = self._winnings * (1 + _STAKES * (estimate / limit - 1))
            if winnings.mean() >= _ODDS:  # the rest of the dive could only add to it
                size = math.fsum([*self._estimates, estimate]) / (len(self._estimates) + 1)
                evidence = f" (a random sample suggests {size:.0e} or more)"
                raise TooManyItemsetsError.over(self._query, evidence)
        self._estimates.append(estimate)
        self._winnings = self._winnings * (1 + _STAKES * (estimate / limit - 1))
        return float(self._winnings.mean())

    def dive(self, random: np.random.Generator) -> Iterator[float]:
        """For each matching itemset on the way, how many it stands for."""
        query, criterion = self._query, self._query.criterion
        itemset, others, support, log_weight = self._start, self._items, None, 0.0
        while True:
            others, stats = self._extensions(itemset, others)
            bar = criterion.least_support  # which an extension reaches if it changes nothing
            if query.target == "closed":
                bar = criterion.least_tie(
                    stats[:, SUPPORT].max(initial=0) if support is None else support
                )
            is_beaten = query.target != "frequent" and (stats[:, SUPPORT] >= bar).any()
            if support is not None and not is_beaten and len(itemset) >= query.min_len:
                yield math.exp(min(log_weight, _LARGEST_LOG_ESTIMATE))

            ways = others[self._are_sure(stats)]
            room = min(len(ways), query.max_len - len(itemset))
            if room <= 0:
                return
            n_added = 1
            if 2 * np.count_nonzero(stats[:, SUPPORT] >= bar) > len(others):
                n_added = self._stride(itemset, random.permutation(ways)[:room], bar)
            added = random.permutation(ways)[:n_added]
            itemset = np.concatenate([itemset, added])
            if n_added == 1:
                support = stats[others == added[0], SUPPORT][0]
            elif (support := self._support(itemset)) < criterion.least_support:
                return
            check_longest(query, len(itemset))
            # The same itemset is reached with any of its items as the newest.
            repeats = math.comb(len(itemset) - len(self._start), n_added)
            log_weight += math.log(math.comb(len(ways), n_added)) - math.log(repeats)
            others = np.setdiff1d(others, np.union1d(added, query.constraints.rivals_of(added)))

    def _stride(self, itemset: Codes, trial: Codes, bar: float) -> int:
        """How many items to add at once: as many as can be of `trial`, without falling below `bar`.

        Any stride keeps the estimate sound, so long as it is not chosen by the items to be added.
        """

        def falls(n_added: int) -> bool:
            return self._support(np.concatenate([itemset, trial[:n_added]])) < bar

        n_added = 1
        while 2 * n_added <= len(trial) and not falls(2 * n_added):
            n_added *= 2
        doubtful = range(n_added + 1, min(2 * n_added, len(trial) + 1))
        return n_added + bisect_left(doubtful, True, key=falls)

    def _support(self, itemset: Codes) -> float:
        """The itemset's support if it is sure to be frequent; otherwise less than the threshold."""
        if not self._query.constraints.allow(itemset[np.newaxis])[0]:
            return 0.0
        self._credit -= self._cost(len(itemset))
        stats = self._backend.judge(itemset[np.newaxis], self._query.criterion)
        return float(stats[0, SUPPORT] * self._are_sure(stats)[0])

    def _are_sure(self, stats: Stats) -> np.ndarray:
        """Whether the subsets of each itemset are sure to pass if it does."""
        if self._query.criterion.measure != "normal":
            return np.ones(len(stats), bool)
        return ~may_have_failing_subset(stats, self._query.criterion)

    def _extensions(self, itemset: Codes, others: Codes) -> tuple[Codes, Stats]:
        """Those of `others` with which the itemset is frequent, ascending, and the stats then."""
        if len(itemset) == len(self._start) and self._first_step is not None:
            return self._first_step
        self._credit -= self._cost(len(others))
        length, everything = len(itemset) + 1, np.arange(len(self._backend.means), dtype=np.int32)
        exclude = np.setdiff1d(everything, np.concatenate([itemset, others]))
        query = Query(self._query.criterion, "frequent", length, length, np.sort(itemset), exclude)
        parts = [Level(np.empty((0, length), np.int32), np.empty((0, N_STATS)))]
        for batch in self._backend.search(query, "support").batches(len(others) + 1):
            parts += batch.levels
        rows, stats = join(parts)
        added = (rows.sum(axis=1) - itemset.sum()).astype(np.int32)
        found = np.sort(added), stats[np.argsort(added)]
        self._first_step = self._first_step or found
        return found

    def _cost(self, n_items: int) -> float:
        call = _WORK_PER_CALL if self._backend.is_in_memory else _WORK_PER_PASS
        return call + n_items * (_WORK_PER_ITEMSET + self._work_per_item)

    def _surely_fits(self) -> bool:
        query = self._query
        is_few = len(self._items) < 64 or query.max_len < 64  # or counting them would take long
        return (
            is_few and family_size(len(self._start), len(self._items), query) <= query.max_itemsets
        )
