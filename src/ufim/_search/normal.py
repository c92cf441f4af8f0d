"""The normal measure's rule on subsets, as a wrapper around the searches.

Under the other measures an itemset never has more support than its subsets. Under the normal
approximation it may: a subset has a larger mean, but can have a variance that fails it. So an
itemset is reported only if all its subsets pass too, as in Calders' AprioriApprox.

That can only matter for an itemset with almost no variance of its own (docs/method.md). A search
that meets one marks its batches `irregular`. A search that meets none needs no correction.
"""

from collections.abc import Generator, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._base.tolerances import SCREENING_SLACK
from ufim._search import levels
from ufim._search.apriori import Apriori, LevelBackend
from ufim._search.levels import MEAN, SUPPORT, VARIANCE, Batch, Level, StatsRows
from ufim._search.limits import Budget
from ufim._search.query import COUNTLESS, NO_LIMIT, Query
from ufim._stats.criterion import Criterion

_BATCH = 1 << 18  # itemsets, of the searches whose answers are not kept


class SubsetRule:
    """Answers queries under the rule."""

    def __init__(self, backend: LevelBackend) -> None:
        self._backend = backend

    def batches(self, query: Query, output: str, size: int) -> Iterator[Batch]:
        """Yield the answer at the query's threshold."""
        backend = self._backend
        if query.criterion.min_count > backend.source.n_transactions:
            # A low tau lets uncertain items pass here, but none that is certain everywhere.
            if np.isin(query.include, backend.universal).any():
                return
            query = query._replace(exclude=np.union1d(query.exclude, backend.universal))

        may_filter = not backend.is_level_wise and query.target == "frequent"
        # Filtering needs the itemsets, so a count is first tried without it.
        is_worth_a_trial = not backend.is_level_wise and (output == "count" or not may_filter)
        if is_worth_a_trial and (yield from self._is_regular(query)):
            yield from backend.search(query, output).batches(size)
        elif may_filter:
            yield from self._filtered(query, "support" if output == "count" else output, size)
        else:
            # Apriori-Gen applies the rule by itself, and uses no shortcut that assumes otherwise.
            rule = partial(self._subsets_pass, query.criterion)
            yield from Apriori(backend, query, output, rule).batches(size)

    def may_hide_irregularity(self, query: Query) -> bool:
        """Say whether the rule might matter although no batch of the search is `irregular`.

        An itemset with no variance at all does not mark its batch, and a search may skip the
        relative that would. Constraints can hide a subset that fails. Under a low tau, top-k can
        cut a tie whose superset has gained variance, and so support.
        """
        criterion, backend = query.criterion, self._backend
        is_plain = query.min_len == 1 and len(query.include) == 0 and query.top_k is None
        if is_plain or criterion.measure.is_antimonotone:
            return False
        barely_frequent = np.array([[criterion.min_count, 0]])  # its mean and its variance
        subset_may_fail = may_have_failing_subset(barely_frequent, criterion)[0]
        # A superset gains at most z * z / 4, and needs 1/2 to be rounded up to the next count.
        superset_may_gain = query.top_k is not None and criterion.z < -1.4
        items = np.setdiff1d(np.flatnonzero(backend.means), query.exclude).astype(np.int32)
        if len(items) == 0 or not (subset_may_fail or superset_may_gain):
            return False
        # Each item of a frequent itemset without variance is certain in enough transactions.
        when_certain = Criterion("probabilistic", criterion.min_count, tau=1)
        stats = backend.judge(items[:, np.newaxis], when_certain, infrequent_too=True)
        is_often_certain, varies = stats[:, SUPPORT] >= criterion.min_count, stats[:, VARIANCE] > 0
        if superset_may_gain:
            return bool(is_often_certain.any() and varies.any())
        return bool((is_often_certain & varies).any())

    def highest_threshold_with(self, k: int, query: Query) -> int:
        """Return top-k's threshold, starting from the query's, which is near it.

        The threshold also decides whose subsets all pass, so each one that is tried takes a count.
        """

        def has_k(threshold: int) -> bool:
            batches = self.batches(query.at_threshold(threshold), "count", _BATCH)
            return levels.count(batches, k - 1) >= k

        # Under a low tau an uncertain itemset may reach more than n, where no certain one does. A
        # superset can then no longer beat it, so the count may rise again with the threshold.
        n, z = self._backend.source.n_transactions, min(query.criterion.z, 0)
        if threshold := next(filter(has_k, range(int(n + 0.5 + z * z / 4), n, -1)), 0):
            return threshold
        threshold = int(query.criterion.min_count)
        while has_k(threshold + 1):
            threshold += 1
        while threshold > 1 and not has_k(threshold):
            threshold -= 1
        if query.target != "closed":
            return threshold
        higher = self._thresholds_that_close(query.at_threshold(threshold))
        return next(filter(has_k, higher), threshold)

    def _thresholds_that_close(self, query: Query) -> list[int]:
        """Return the higher thresholds at which a set may become closed, the highest first.

        There a superset with the same support is lost because another of its subsets fails. That
        subset's support is lower by no more than z squared.
        """
        criterion, budget, total = query.criterion, Budget.for_itemsets(query), 0
        thresholds: set[int] = set()
        if query.max_len < NO_LIMIT:  # otherwise each such superset has a closed one that fails too
            query = query._replace(target="frequent", max_len=query.max_len + 1)
        for batch in self.batches(query, "support", _BATCH):
            total += batch.n_itemsets
            budget.check(total)
            for level in batch.levels:
                for support in map(int, np.unique(level.stats[:, SUPPORT])):
                    tied = level.select(level.stats[:, SUPPORT] == support)
                    at_support = criterion.with_min_count(support)
                    if not self._subsets_pass(at_support, tied).all():
                        thresholds.update(range(int(support - criterion.z**2), support + 1))
        return sorted((t for t in thresholds if t > criterion.min_count), reverse=True)

    def _is_regular(self, query: Query) -> Generator[Batch, None, bool]:
        """Make a trial run, and return whether it shows that the rule cannot matter.

        Meanwhile it yields empty batches, so that a hopeless run can be refused or interrupted.
        """
        if self.may_hide_irregularity(query):
            return False
        n_seen = 0
        for batch in self._backend.search(query, "count").batches(_BATCH):
            if batch.irregular:
                return False
            n_seen = min(n_seen + batch.n_itemsets, COUNTLESS)
            yield Batch([], n_pending=n_seen)
        return True

    def _filtered(self, query: Query, output: str, size: int) -> Iterator[Batch]:
        """Search for frequent itemsets, and drop those that have a failing subset."""
        passes = partial(self._subsets_pass, query.criterion)
        for batch in self._backend.search(query, output).batches(size):
            kept = [level.select(passes(level)) for level in batch.levels]
            longest = 0 if batch.irregular else batch.longest  # whose subsets may not all pass
            yield batch._replace(levels=kept, longest=longest)

    def _subsets_pass(self, criterion: Criterion, level: Level) -> NDArray[np.bool_]:
        """Say, for itemsets that pass, whether all their subsets do."""
        passes = np.ones(len(level.rows), bool)
        doubtful = np.flatnonzero(may_have_failing_subset(level.stats, criterion))
        if doubtful.size:
            # Items that are certain in every transaction change nothing, and are set aside.
            rows = level.rows[doubtful]
            ordinary = ~np.isin(rows, self._backend.universal)
            lengths = ordinary.sum(axis=1)
            for length in np.unique(lengths[lengths > 1]):
                chosen = lengths == length
                reduced = rows[chosen][ordinary[chosen]].reshape(-1, length)
                passes[doubtful[chosen]] = _proper_subsets_pass(reduced, criterion, self._backend)
        return passes


def may_have_failing_subset(stats: StatsRows, criterion: Criterion) -> NDArray[np.bool_]:
    """Say, for itemsets that pass, whether their mean and variance leave room for one."""
    if criterion.measure.is_antimonotone:
        return np.zeros(len(stats), bool)
    mean, variance, z = stats[:, MEAN], stats[:, VARIANCE], criterion.z
    needed = criterion.min_count - 0.5 + SCREENING_SLACK
    if z >= 0:
        return (variance < z * z / 4) & (mean - variance - z * z / 4 < needed)
    return (variance < z * z) & (mean + variance < needed)


def _proper_subsets_pass(
    rows: Codes, criterion: Criterion, backend: LevelBackend
) -> NDArray[np.bool_]:
    """Judge each row without each of its items, and go on down from those that are in doubt."""
    length = rows.shape[1]
    if length == 1 or len(rows) == 0:
        return np.ones(len(rows), bool)
    shorter = np.concatenate([np.delete(rows, column, axis=1) for column in range(length)])
    subsets, places = levels.distinct_rows(shorter, int(rows.max()) + 1)
    stats = backend.judge(subsets, criterion)
    passes = stats[:, SUPPORT] >= criterion.min_count
    doubtful = passes & may_have_failing_subset(stats, criterion)
    passes[doubtful] = _proper_subsets_pass(subsets[doubtful], criterion, backend)
    return np.logical_and.reduce(passes[places].reshape(length, -1))
