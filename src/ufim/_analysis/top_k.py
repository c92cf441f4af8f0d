"""Find the best k itemsets, raising the threshold to the k-th best so far as the search goes.

A search that starts too low finds k itemsets many times over, and one that starts too high must be
run again. So it starts from a guess, on which only speed depends. For a small k the guess comes
from the single items, and for a large one from a *pilot*: the same search for fewer itemsets.

Where most frequent sets are closed, the best closed sets are sifted from the best frequent ones.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ufim._analysis import tuning
from ufim._analysis.forecast import within_budget
from ufim._analysis.ranking import BestItemsets
from ufim._backends import plan
from ufim._backends.backend import Backend
from ufim._backends.local import Local
from ufim._base.progress import Callback, Progress
from ufim._base.tolerances import SCREENING_SLACK
from ufim._search.evaluator import padded
from ufim._search.levels import FREQUENTNESS, MEAN, SUPPORT, VARIANCE, Batch, Level, with_progress
from ufim._search.limits import Budget
from ufim._search.normal import SubsetRule
from ufim._search.query import Query
from ufim._search.sifting import survivors

_NEGLIGIBLE_EXPONENT = 40  # 1 - exp(-40) rounds to 1


class _Leaders:
    """The itemsets that a search has found so far, of which the best k are wanted.

    Their supports alone give the threshold. Choosing among ties costs more, so it waits until they
    are many. `irregular` is as for a `Batch`.
    """

    def __init__(self, k: int, query: Query) -> None:
        self.query = query._replace(most_per_family=tuning.HELD_PER_K * k)  # what is still wanted
        self.supports = np.empty(0)  # those that reach the threshold
        self.threshold = 0.0  # the k-th best support, once there are k
        self.irregular = False
        self._k, self._chosen = k, BestItemsets(k, query.criterion)
        self._waiting: list[Level] = []

    def add(self, batch: Batch) -> None:
        self.irregular |= batch.irregular
        self._waiting += batch.levels
        supports = np.concatenate([self.supports, *(x.stats[:, SUPPORT] for x in batch.levels)])
        if batch.levels and len(supports) >= self._k:
            # Expected supports tie within a margin, which must not let the threshold sink.
            self.threshold = max(self.threshold, float(np.partition(supports, -self._k)[-self._k]))
            supports = supports[supports >= self.threshold]
            self.query = self.query.at_threshold(self.threshold)
            n_waiting = sum(len(level.rows) for level in self._waiting)
            if n_waiting >= self.query.most_per_family or not self.has_all_from(self.threshold):
                self.query = self.best().narrowed(self.query)
                supports = self._chosen.supports
        self.supports = supports

    def has_all_from(self, support: float) -> bool:
        """Say whether every itemset with this support or more has been wanted, and kept."""
        least = self.query.criterion.least_tie(support)
        return support >= self.threshold and least > self._chosen.threshold

    def held(self) -> list[Level]:
        return self._chosen.levels() + self._waiting

    def best(self) -> BestItemsets:
        """Drop all but the best k, and return those."""
        self._chosen.add(self._waiting)
        self._waiting = []
        return self._chosen


def best_itemsets(
    backend: Backend, query: Query, report: Callback | None
) -> tuple[Query, list[Level]]:
    """Return the query at its final threshold, and the best k itemsets."""
    k = query.top_k or 0
    if k > query.max_itemsets:
        Budget.for_itemsets(query).check(plan.count(backend, query, limit=query.max_itemsets))
    leaders = _sifted_leaders(backend, query, k, report)
    leaders = leaders or _search_down(backend, _within_best_items(backend, query, k), k, report)
    best = leaders.best()
    if best.is_full:
        query = query.at_threshold(best.threshold)

    # If the rule on subsets may matter, that search has only come near the threshold.
    rule = SubsetRule(backend)
    if not (leaders.irregular or rule.may_hide_irregularity(query)):
        return query, _with_frequentness(backend, query, best.levels())
    query = query.at_threshold(rule.highest_threshold_with(k, query))
    best = BestItemsets(k, query.criterion)
    for batch in with_progress(within_budget(backend, query), report):
        best.add(batch.levels)
    return query, best.levels()


def _search_down(
    backend: Backend, query: Query, k: int, report: Callback | None, guess: float | None = None
) -> _Leaders:
    """Search from a guess, and from lower down for as long as that finds fewer than k."""
    lowest = query.criterion.min_count
    if guess is None:
        guess = _guess(backend, query, k, report)
    while True:
        leaders = _Leaders(k, query.at_threshold(max(guess, lowest)))
        search = backend.search(leaders.query, "support")
        for batch in search.batches(max(k // tuning.BATCHES_PER_K, tuning.SMALLEST_BATCH)):
            leaders.add(batch)
            search.narrow(leaders.query)
            if report is not None:
                report(Progress(min(len(leaders.supports), k), batch.fraction))
        del search  # before the next takes as much memory

        tried = leaders.query.criterion.min_count
        if leaders.threshold or tried == lowest:
            return leaders
        guess = _extrapolate(leaders.supports, tried, k)
        if guess >= tried:
            # An expected support may have far to fall, so below 1 it is squared as well as halved.
            guess = tried * min(tried, 1) / 2


def _sifted_leaders(
    backend: Backend, query: Query, k: int, report: Callback | None
) -> _Leaders | None:
    """Sift the best closed sets from the best frequent ones; or return None if too few are closed.

    What beats a set has the same support, so it is among them too.
    """
    is_antimonotone = query.criterion.measure.is_antimonotone
    if not (is_antimonotone and isinstance(backend, Local) and backend.suits_sifting(query)):
        return None
    wider, n_frequent = query._replace(target="frequent", max_len=query.max_len + 1), float(k)
    while n_frequent <= tuning.MOST_SIFTED_PER_K * k:
        n_frequent = math.ceil(tuning.SPARE * n_frequent)
        frequent = _search_down(backend, wider, n_frequent, _silenced(report))
        closed = _Leaders(k, query)
        closed.add(Batch(survivors(frequent.held(), query)))
        if not frequent.threshold or frequent.has_all_from(closed.threshold):
            return closed
        n_closed = int(np.sum(closed.supports >= frequent.threshold))
        if n_closed >= k:  # so ties with the k-th were dropped
            break
        n_frequent *= k / max(n_closed, 1)
    return None


def _silenced(report: Callback | None) -> Callback | None:
    """Return what shows that a search goes on, although what it finds does not count."""
    return report and (lambda _: report(Progress(0, 0.0)))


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
    best = _search_down(backend, items, k, None, _guess_from_items(backend, items, k)[0]).best()
    return best.narrowed(query) if best.is_full else query


def _guess(backend: Backend, query: Query, k: int, report: Callback | None) -> float:
    """Return a threshold that a little more than k itemsets probably reach."""
    guess, n_items = _guess_from_items(backend, query, k)
    if k < tuning.LEAST_K_FOR_A_PILOT:
        return guess
    fewer, report = k // tuning.PILOT_RATIO, _silenced(report)

    if n_items >= tuning.PILOT_RATIO**2 and not backend.is_level_wise:
        # The first items' branches are enough for a fair sample of them. Frequent sets come first,
        # since they are cheaper than closed ones while the threshold is still far too low.
        for target in dict.fromkeys(["frequent", query.target]):
            sample = query._replace(stride=tuning.PILOT_RATIO, target=target)
            guess = _search_down(backend, sample, int(tuning.AIM * fewer), report, guess).threshold
        return guess

    pilot = _search_down(backend, query, fewer, report)
    return pilot.threshold and max(guess, _extrapolate(pilot.supports, pilot.threshold, k))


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


def _extrapolate(supports: NDArray[np.float64], last: float, k: int) -> float:
    """Return a support that k itemsets reach, if the best ones go on falling by one power law.

    The further it has to look, the more it aims beyond k.
    """
    early_rank = len(supports) // tuning.RANKS_TO_FIT_OVER
    early = np.partition(supports, -early_rank)[-early_rank] if early_rank else last
    if early <= last:
        return last
    exponent = math.log(last / early) / math.log(len(supports) / early_rank)
    return float(last * (tuning.SPARE * k / len(supports)) ** (exponent * tuning.OVERSHOOT))


def _with_frequentness(backend: Backend, query: Query, found: list[Level]) -> list[Level]:
    """Fill in the chance of reaching the final threshold, which the search did not know."""
    measure = query.criterion.measure
    if not measure.is_count or not found:
        return found
    stats = np.concatenate([level.stats for level in found])
    # By Bernstein's inequality, those far above it fall short with a chance that 1.0 cannot show.
    surplus = stats[:, MEAN] - query.criterion.min_count
    variance = stats[:, MEAN if measure.variance_is_mean else VARIANCE]
    is_far = (surplus > 0) & (surplus**2 > 2 * _NEGLIGIBLE_EXPONENT * (variance + surplus / 3))
    stats[:, FREQUENTNESS], unsure = 1, (variance > 0) & ~is_far
    ends = np.cumsum([len(level.rows) for level in found])[:-1]
    if unsure.any():
        chosen = zip(found, np.split(unsure, ends), strict=True)
        rows = padded([level.rows[mask] for level, mask in chosen if mask.any()])
        stats[unsure, FREQUENTNESS] = backend.judge(rows, query.criterion, True)[:, FREQUENTNESS]
    return list(map(Level, (level.rows for level in found), np.split(stats, ends)))
