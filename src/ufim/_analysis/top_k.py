"""Find the best k itemsets, raising the threshold to the k-th best so far as the search goes.

A search that starts too low finds k itemsets many times over, and one that starts too high must be
run again. So it starts from a guess, on which only speed depends. For a small k the guess comes
from the single items, and for a large one from a *pilot*: the same search for fewer itemsets.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ufim._analysis import tuning
from ufim._analysis.forecast import within_budget
from ufim._analysis.ranking import BestItemsets
from ufim._backends import plan
from ufim._backends.backend import Backend
from ufim._base.progress import Callback, Progress
from ufim._base.tolerances import SCREENING_SLACK
from ufim._search.evaluator import padded
from ufim._search.levels import FREQUENTNESS, MEAN, VARIANCE, Level, with_progress
from ufim._search.limits import Budget
from ufim._search.query import Query

_NEGLIGIBLE_EXPONENT = 40  # 1 - exp(-40) rounds to 1


def best_itemsets(
    backend: Backend, query: Query, report: Callback | None
) -> tuple[Query, list[Level]]:
    """Return the query at its final threshold, and the best k itemsets."""
    k = query.top_k or 0
    if k > query.max_itemsets:
        Budget.for_itemsets(query).check(plan.count(backend, query, limit=query.max_itemsets))
    start = _within_best_items(backend, query, k)
    best, irregular = _search_down(backend, start, k, _guess(backend, start, k, report), report)
    if best.is_full:
        query = query.at_threshold(best.threshold)

    # If the rule on subsets may matter, that search has only come near the threshold.
    rule = plan.subset_rule(backend, query)
    if not (irregular or rule.may_hide_irregularity(query)):
        return query, _with_frequentness(backend, query, best.levels())
    query = query.at_threshold(rule.highest_threshold_with(k, query))
    best = BestItemsets(k, query.criterion)
    for batch in with_progress(within_budget(backend, query), report):
        best.add(batch.levels)
    return query, best.levels()


def _search_down(
    backend: Backend, query: Query, k: int, guess: float, report: Callback | None
) -> tuple[BestItemsets, bool]:
    """Search from the guess, and from lower down for as long as that finds fewer than k.

    Return the best itemsets, and whether the last search was `Batch.irregular`.
    """
    lowest, n_aimed_at = query.criterion.min_count, tuning.AIM * k
    while True:
        start = query.at_threshold(max(guess, lowest))._replace(most_per_family=k)
        search = plan.search(backend, start, "support")
        best, irregular = BestItemsets(k, start.criterion), False
        for batch in search.batches(max(k // tuning.BATCHES_PER_K, tuning.SMALLEST_BATCH)):
            best.add(batch.levels)
            irregular |= batch.irregular
            if report is not None:
                report(Progress(len(best), batch.fraction))
            if batch.levels and best.is_full:
                search.narrow(best.narrowed(start))
        del search  # before the next takes as much memory

        tried = start.criterion.min_count
        if best.is_full or tried == lowest:
            return best, irregular
        n_aimed_at *= tuning.AIM
        guess = _extrapolate(best.supports, tried, n_aimed_at)
        if guess >= tried:
            # An expected support may have far to fall, so below 1 it is squared as well as halved.
            guess = tried * min(tried, 1) / 2


def _within_best_items(backend: Backend, query: Query, k: int) -> Query:
    """Narrow the query to what can match the best k single items, if half of those may tie.

    Single items win ties, but a depth-first search would meet most of them only after countless
    longer itemsets with the same support.
    """
    length, means = len(query.include) + 1, _best_means(backend, query, k)
    if query.target != "frequent" or not query.min_len <= length < query.max_len:
        return query
    if not query.criterion.measure.is_count or len(means) < k or means[k // 2] > means[-1] + 1:
        return query
    items = query._replace(max_len=length)
    best, _ = _search_down(backend, items, k, _guess_from_items(backend, items, k)[0], None)
    return best.narrowed(query) if best.is_full else query


def _guess(backend: Backend, query: Query, k: int, report: Callback | None) -> float:
    """Return a threshold that a little more than k itemsets probably reach."""
    guess, n_items = _guess_from_items(backend, query, k)
    if k < tuning.LEAST_K_FOR_A_PILOT:
        return guess
    fewer = k // tuning.PILOT_RATIO
    waiting = report and (lambda _: report(Progress(0, 0.0)))  # a pilot's finds do not count

    if n_items >= tuning.PILOT_RATIO**2 and not plan.is_level_wise(backend, query):
        # The first items' branches are enough for a fair sample of them. Frequent sets come first,
        # since they are cheaper than closed ones while the threshold is still far too low.
        for target in dict.fromkeys(["frequent", query.target]):
            sample = query._replace(stride=tuning.PILOT_RATIO, target=target)
            pilot, _ = _search_down(backend, sample, int(tuning.AIM * fewer), guess, waiting)
            guess = pilot.threshold
        return guess

    pilot, _ = _search_down(backend, query, fewer, _guess(backend, query, fewer, report), waiting)
    if not pilot.is_full:
        return 0
    return max(guess, _extrapolate(pilot.supports, pilot.threshold, tuning.AIM**2 * k))


def _guess_from_items(backend: Backend, query: Query, k: int) -> tuple[float, int]:
    """Return a threshold that k itemsets probably reach, and how many items do.

    Either k single items reach it, or all subsets of the commonest few would if independent.
    """
    best, criterion = _best_means(backend, query, k), query.criterion
    if len(best) == 0:
        return 0, 0
    length = min(k.bit_length() + query.min_len - 1, query.max_len)
    shares = best[1:length] / backend.source.expected_n_transactions
    mean = max(best[-1], best[0] * shares.prod())
    n_items = int(np.count_nonzero(np.delete(backend.means, query.exclude) >= mean))
    if not criterion.measure.is_count:
        return mean * (1 - SCREENING_SLACK), n_items
    # A support lies about z deviations below the mean, and equal rows have the largest variance.
    variance = mean
    if not criterion.measure.variance_is_mean:
        variance *= max(1 - mean / backend.source.n_transactions, 0)
    return mean - (max(criterion.z, 0) + 1) * variance**0.5, n_items


def _best_means(backend: Backend, query: Query, k: int) -> NDArray[np.float64]:
    """Return the k highest means, in order, that single items may have beside the included ones."""
    means = np.delete(backend.means, query.exclude)
    means = np.minimum(means[means > 0], backend.means[query.include].min(initial=np.inf))
    return np.sort(means)[::-1][:k]


def _extrapolate(supports: NDArray[np.float64], last: float, rank: float) -> float:
    """Return the support at this rank, if the best ones go on falling by the same power law."""
    early_rank = len(supports) // tuning.RANKS_TO_FIT_OVER
    early = np.partition(supports, -early_rank)[-early_rank] if early_rank else last
    if early <= last:
        return last
    exponent = math.log(last / early) / math.log(len(supports) / early_rank)
    return float(last * (rank / len(supports)) ** exponent)


def _with_frequentness(backend: Backend, query: Query, levels: list[Level]) -> list[Level]:
    """Fill in the chance of reaching the final threshold, which the search did not know."""
    measure = query.criterion.measure
    if not measure.is_count or not levels:
        return levels
    stats = np.concatenate([level.stats for level in levels])
    stats[:, FREQUENTNESS] = 1
    # By Bernstein's inequality, those far above it fall short with a chance that 1.0 cannot show.
    surplus = stats[:, MEAN] - query.criterion.min_count
    variance = stats[:, MEAN if measure.variance_is_mean else VARIANCE]
    is_far = (surplus > 0) & (surplus**2 > 2 * _NEGLIGIBLE_EXPONENT * (variance + surplus / 3))
    unsure = (variance > 0) & ~is_far
    ends = np.cumsum([len(level.rows) for level in levels])[:-1]
    if unsure.any():
        masks = np.split(unsure, ends)
        rows = padded([level.rows[mask] for level, mask in zip(levels, masks, strict=True)])
        judged = backend.judge(rows, query.criterion, infrequent_too=True)
        stats[unsure, FREQUENTNESS] = judged[:, FREQUENTNESS]
    return list(map(Level, (level.rows for level in levels), np.split(stats, ends)))
