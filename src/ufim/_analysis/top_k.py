"""Find the threshold that the best k itemsets reach, raising it as the search goes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._analysis import run
from ufim._backends.backend import Backend
from ufim._base.progress import Callback, Progress
from ufim._search.levels import SUPPORT, Batch, Level
from ufim._search.limits import TooManyItemsetsError
from ufim._search.query import NO_LIMIT, Query
from ufim._stats.criterion import Criterion

# Only speed depends on these.
_RAISES_PER_K = 6
_SMALLEST_BATCH = 32
_FEWEST_FOR_A_PILOT = 400
_PILOT_RATIO = 13
_CAUTION = 1.15
_SURPLUS = 1.7
_SAMPLE_SURPLUS = 1.35


class _Best:
    """The best k itemsets so far, and any that tie with the k-th.

    `bar` is the support and the length of the k-th, once there is one.
    """

    def __init__(self, k: int, criterion: Criterion) -> None:
        self._k, self._criterion = k, criterion
        self.levels: list[Level] = []  # these also have itemsets that were overtaken
        self.supports = np.empty(0)
        self.lengths = np.empty(0, np.int64)
        self.bar: tuple[float, int] | None = None
        self.irregular = False

    def add(self, batch: Batch) -> None:
        self.irregular |= batch.irregular
        if not batch.levels:
            return
        if self._criterion.measure == "expected":
            self.levels += batch.levels
        supports = [level.stats[:, SUPPORT] for level in batch.levels]
        lengths = np.repeat([level.length for level in batch.levels], list(map(len, supports)))
        self.supports = np.concatenate([self.supports, *supports])
        self.lengths = np.concatenate([self.lengths, lengths])
        if len(self.supports) >= self._k:
            self._raise_bar()

    def _raise_bar(self) -> None:
        threshold = np.partition(self.supports, -self._k)[-self._k]
        better = self._criterion.least_tie(self.supports) > threshold
        tied = ~better & (self.supports >= self._criterion.least_tie(threshold))
        place = self._k - np.count_nonzero(better) - 1
        length = np.partition(self.lengths[tied], place)[place]
        kept = np.flatnonzero(better | tied & (self.lengths <= length))
        self.supports, self.lengths = self.supports[kept], self.lengths[kept]
        self.bar = float(threshold), int(length)


def _at(query: Query, min_count: float, max_len_at_threshold: int = NO_LIMIT) -> Query:
    is_count = query.criterion.measure != "expected"
    criterion = query.criterion.with_min_count(int(min_count) if is_count else min_count)
    return query._replace(criterion=criterion, max_len_at_threshold=max_len_at_threshold)


def _guess_from_items(backend: Backend, query: Query, k: int) -> tuple[float, int]:
    """A threshold that k itemsets probably reach, and how many items do.

    Either k single items reach it, or all subsets of the commonest few would if independent.
    """
    means = np.delete(backend.means, query.exclude)
    means = np.minimum(means[means > 0], backend.means[query.include].min(initial=np.inf))
    if len(means) == 0:
        return 0, 0
    best = -np.sort(np.partition(-means, min(k, len(means)) - 1)[:k])
    shares = best[1 : k.bit_length() + query.min_len - 1] / backend.source.n_transactions
    mean = max(best[-1], best[0] * shares.prod())
    n_items = int(np.count_nonzero(means >= mean))
    if query.criterion.measure == "expected":
        return mean * (1 - 1e-6), n_items
    return mean - (max(query.criterion.z, 0) + 1) * mean**0.5, n_items


def _guess_from_best(supports: NDArray[np.float64], last: float, k: int, caution: float) -> float:
    """Carry on the power law by which the best supports fall to `last`, to rank k and beyond."""
    rank = len(supports) // 6
    higher = np.partition(supports, -rank)[-rank] if rank else last
    if higher <= last:
        return last
    slope = math.log(last / higher) / math.log(len(supports) / rank)
    return last * (_SURPLUS * k / len(supports)) ** (slope * caution)


def _search(backend: Backend, query: Query, k: int, report: Callback | None) -> _Best:
    search = backend.search(query, "support")
    best = _Best(k, query.criterion)
    for batch in search.batches(max(k // _RAISES_PER_K, _SMALLEST_BATCH)):
        best.add(batch)
        if len(best.supports) > max(query.max_itemsets, k):  # ties beyond counting
            raise TooManyItemsetsError.over(query)
        if report is not None:
            report(Progress(min(len(best.supports), k), batch.fraction))
        if batch.levels and best.bar is not None:
            support, length = best.bar
            # Itemsets that tie with the k-th cannot move the bar; they matter only if kept.
            length -= query.criterion.measure != "expected"
            search.raise_threshold(query.criterion.with_min_count(support), length)
    return best


def _descend(
    backend: Backend, query: Query, k: int, guess: float, report: Callback | None = None
) -> _Best:
    """Search from the guess, and from lower down for as long as that finds fewer than k."""
    lowest, caution = query.criterion.min_count, _CAUTION
    while True:
        start = _at(query, max(guess, lowest))
        best, guess = _search(backend, start, k, report), start.criterion.min_count
        if best.bar is not None or guess == lowest:
            return best
        caution *= 1.3
        lower = _guess_from_best(best.supports, guess, k, caution)
        guess = lower if lower < guess else guess * min(guess, 1) / 2


def _guess(backend: Backend, query: Query, k: int) -> float:
    """A search that starts far too low finds k itemsets many times over before its threshold has
    risen, so smaller searches look for a better start."""
    guess, n_items = _guess_from_items(backend, query, k)
    if k < _FEWEST_FOR_A_PILOT:
        return guess
    if n_items < _PILOT_RATIO**2 or backend.is_level_wise:
        fewer = k // _PILOT_RATIO
        pilot = _descend(backend, query, fewer, _guess(backend, query, fewer))
        if pilot.bar is None:
            return 0
        return max(guess, _guess_from_best(pilot.supports, pilot.bar[0], k, _CAUTION))
    # Of many small branches, a sample is like the whole. Frequent sets are the cheaper to waste.
    for target in dict.fromkeys(["frequent", query.target]):
        sample = query._replace(stride=_PILOT_RATIO, target=target)
        pilot = _descend(backend, sample, int(_SAMPLE_SURPLUS * k / _PILOT_RATIO), guess)
        guess = 0 if pilot.bar is None else pilot.bar[0]
    return guess


def collect(backend: Backend, query: Query, report: Callback | None) -> tuple[Query, list[Level]]:
    """The query at its final threshold, and itemsets among which are the best k."""
    k = min(query.top_k or 0, 2**60)
    best = _descend(backend, query, k, _guess(backend, query, k), report)
    final = _with_final_threshold(backend, query, best)
    if query.criterion.measure != "expected":  # frequentness depends on the threshold
        return final, run.collect(backend, final, report)
    least = final.criterion.least_support
    return final, [level.select(level.stats[:, SUPPORT] >= least) for level in best.levels]


def _with_final_threshold(backend: Backend, query: Query, best: _Best) -> Query:
    k = query.top_k or 0
    if query.criterion.measure != "normal" or not (best.irregular or backend.is_level_wise):
        return query if best.bar is None else _at(query, *best.bar)
    # Here the threshold also decides which itemsets have all their subsets pass.
    threshold = 1 if best.bar is None else best.bar[0]
    n, z = backend.source.n_transactions, min(query.criterion.z, 0)
    for beyond in range(int(n + 0.5 + z * z / 4), n, -1):  # where certain items beat nothing
        if run.count(backend, _at(query, beyond), None, k) >= k:
            return _at(query, beyond)
    while run.count(backend, _at(query, threshold + 1), None, k) >= k:
        threshold += 1
    while threshold > 1 and run.count(backend, _at(query, threshold), None, k) < k:
        threshold -= 1
    return _at(query, threshold)


def ranking(supports: NDArray[Any], criterion: Criterion) -> NDArray[np.int64]:
    """Highest support first; ties stay in their present order."""
    n = len(supports)
    if criterion.measure != "expected" or n == 0:
        return np.sort(np.arange(n) - supports.astype(np.int64) * n) % max(n, 1)
    order = np.argsort(-supports)
    ranked = supports[order]
    groups = np.cumsum(ranked < criterion.least_tie(np.concatenate([ranked[:1], ranked[:-1]])))
    return np.sort(groups * n + order) % n
