"""The level-wise search's view of partitioned data: every question is a pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends import partition_jobs as jobs
from ufim._base.ragged import Codes
from ufim._base.threads import Threads
from ufim._search.evaluator import VARIANCE_WORTH_A_FULL_SKETCH
from ufim._search.level_wise import LevelWise, Store, required_items
from ufim._search.levels import SUPPORT, VARIANCE, Level, Search, Stats
from ufim._search.limits import TooManyItemsetsError
from ufim._search.query import Catalogue, Query
from ufim._search.roots import may_reach
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge, order_to_settle

# Limits on one pass: the candidates that go out, and what one partition sends back.
_MOST_BYTES_OUT = 8_000_000
_MOST_BYTES_BACK = 32 << 20

# Only speed depends on these.
_USUAL_VARIANCE_SHARE = 1 / 16  # of the threshold, for an itemset that is near it
_HIGHEST_FIRST_ORDER = 4
_ITEMSETS_WORTH_A_PASS = 16  # fewer go straight to their bands
_ITEMS_WORTH_SCREENING = 300
_QUOTA = 0.75  # of a partition's share of the least mean


class Partitioned:
    """Partitioned data, for the length of one call."""

    is_level_wise = True
    is_in_memory = False

    def __init__(
        self,
        source: Catalogue,
        run_pass: Callable[..., Any],
        item_sketches: NDArray[np.float64],
        universal: Codes,
        most_transactions: int,
        threads: Threads,
    ) -> None:
        self.source, self.universal, self.threads = source, universal, threads
        self._item_sketches, self.means = item_sketches, item_sketches[:, 0]
        self._run_pass, self._most_transactions = run_pass, most_transactions

    def search(self, query: Query, output: str) -> Search:
        return LevelWise(self.store(query), query, self.threads)

    def store(self, query: Query) -> Store:
        return _PartitionedStore(self, query)

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> Stats:
        """Sketches, then finer ones for what those leave open, then bands for the rest."""
        pool = PooledJudge(criterion)
        stats, unsettled = np.empty((len(rows), 4)), np.ones(len(rows), bool)

        def settle_by_sketches(chosen: NDArray[np.intp], order: int) -> None:
            for part in _passes(chosen, rows.shape[1], np.full(len(chosen), 2 + 2 * order)):
                sums = self._ask("sketch", jobs.sketches, np.add, rows[part], criterion, order)
                settled = pool.settle_sketches(sums, self._most_transactions, infrequent_too)
                stats[part], unsettled[part] = settled

        if rows.shape[1] == 1 and not pool.counts_certain:
            known = self._item_sketches[rows[:, 0]]
            stats, unsettled = pool.settle_sketches(known, self._most_transactions, infrequent_too)
        else:
            settle_by_sketches(np.arange(len(rows)), _first_order(criterion))
        hopeful = np.flatnonzero(unsettled & (stats[:, VARIANCE] > VARIANCE_WORTH_A_FULL_SKETCH))
        if len(hopeful) >= _ITEMSETS_WORTH_A_PASS and not pool.counts_certain:
            settle_by_sketches(hopeful, max(order_to_settle(stats[hopeful, VARIANCE].min()), 8))

        chosen, convolve = np.flatnonzero(unsettled), partial(jobs.convolve, criterion)
        for part in _passes(chosen, rows.shape[1], 20 + 20 * np.sqrt(stats[chosen, VARIANCE])):
            completed = stats[part]
            bands = self._ask("band", jobs.bands, convolve, rows[part], criterion)
            pool.settle_bands(bands, completed)
            stats[part] = completed
        return stats

    def possible_pairs(self, required: Codes, others: Codes, floor: float) -> Codes:
        """The sets of `required` and two `others` whose mean may reach the floor.

        The floor's quota is shared out by rows, and a partition names only the pairs that are over
        its share. A pair's mean is then at most the quota plus the surpluses reported for it.
        """
        used = np.concatenate([required, others])
        labels = [self.source.items[code] for code in used.tolist()]
        per_row = _QUOTA * floor / self.source.n_transactions
        job = partial(jobs.pair_surpluses, labels, len(required), per_row)
        keys, surpluses = self._run_pass(
            f"screen{len(required) + 2}", job, jobs.add_sparse, set(labels)
        )
        pairs = np.divmod(np.sort(keys[surpluses >= (1 - _QUOTA - 1e-5) * floor]), len(used))
        return np.column_stack([np.tile(required, (len(pairs[0]), 1)), *(used[p] for p in pairs)])

    def _ask(
        self, name: str, job: Callable[..., Any], merge: Callable[..., Any], rows: Codes, *rest: Any
    ) -> Any:
        used, positions = np.unique(rows, return_inverse=True)
        labels = [self.source.items[code] for code in used.tolist()]
        job = partial(job, labels, positions.reshape(rows.shape).astype(np.int32), *rest)
        return self._run_pass(f"{name}{rows.shape[1]}", job, merge, set(labels))


def _first_order(criterion: Criterion) -> int:
    if criterion.measure != "probabilistic" or criterion.tau == 1:
        return 2  # the lowest whose mean is a compensated sum
    order = order_to_settle(criterion.min_count * _USUAL_VARIANCE_SHARE)
    # Under a low threshold most candidates fail on their mean, and the others need bands anyway.
    return order if order <= _HIGHEST_FIRST_ORDER else 2


def _passes(chosen: NDArray[np.intp], length: int, n_numbers: NDArray[Any]) -> list[Any]:
    """Divide itemsets among passes, given how many numbers come back for each."""
    loads = np.maximum(4 * length / _MOST_BYTES_OUT, 8 * n_numbers / _MOST_BYTES_BACK)
    cuts = np.flatnonzero(np.diff(np.cumsum(loads).astype(np.int64))) + 1
    return np.split(chosen, cuts) if len(chosen) else []


class _PartitionedStore:
    rows_per_call = 1 << 19

    def __init__(self, backend: Partitioned, query: Query) -> None:
        self._backend, self._query = backend, query
        self.judge, self.universal = backend.judge, backend.universal
        self.required = required_items(query, self.universal, backend.source.n_transactions)
        rarest = np.argsort(backend.means, kind="stable").astype(np.int32)
        rarest = rarest[~np.isin(rarest, np.union1d(self.required, query.exclude))]
        self.ranked = self._that_may_reach(rarest, query.criterion)

    def pairs(self, criterion: Criterion) -> Level | None:
        """With many items, a sketch for every pair would be most of what ever travels."""
        others = self._that_may_reach(self.ranked, criterion)
        if len(others) < _ITEMS_WORTH_SCREENING:
            return None
        rows = self._backend.possible_pairs(self.required, others, criterion.mean_floor)
        rows = rows[self._query.constraints.allow(rows)]
        stats = self.judge(rows, criterion)
        level = Level(rows, stats).select(stats[:, SUPPORT] >= criterion.least_support)
        if len(level.rows) > self._query.max_itemsets:
            raise TooManyItemsetsError.over(self._query)
        return level

    def _that_may_reach(self, items: Codes, criterion: Criterion) -> Codes:
        means, n_rows = self._backend.means[items], self._backend.source.n_transactions
        return items[may_reach(means, criterion.mean_floor, n_rows)]
