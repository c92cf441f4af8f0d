"""The backend for data in partitions. Every question is a *pass*: one read of all of them.

To judge itemsets, each partition returns a sketch of every one, and the sketches are added up. That
settles nearly all. The rest get a finer sketch, and at last their whole distributions, or *bands*.

A *job* runs where a partition is, on one thread. It is given the partition with only the items that
the pass needs, numbered from 0. It travels there, so it must not refer to the backend.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends import tuning
from ufim._backends.backend import VectorJob
from ufim._backends.local import Local, universal_items
from ufim._base.ragged import NO_CODES, Codes, Floats, runs_of
from ufim._base.threads import Threads
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._data.database import Database
from ufim._data.source import Source
from ufim._search import levels
from ufim._search.apriori import Apriori
from ufim._search.depth_first import DepthFirst, Task
from ufim._search.levels import MEAN, N_STATS, SUPPORT, VARIANCE, Batch, Level, Search, StatsRows
from ufim._search.query import Query
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge
from ufim.dask.survey import Surveyed

RowsJob = Callable[[Local, Codes], Any]  # takes a partition, and itemsets
Surpluses = tuple[NDArray[Any], NDArray[Any]] | None  # keys and values; None if they are too many

_BYTES_PER_SURPLUS = 16
_BAND_WIDTH = 20  # standard deviations, roughly

# The share of the least mean that the pairs' quotas add up to, and the share that is left for
# their surpluses, less the rounding of plain sums over up to 2^31 rows.
_QUOTA = 0.75
_LEAST_SURPLUS = 0.25 - 1e-5


class Gathered(Local):
    """Partitions that are small enough to have been brought here, and the handle on them."""

    def __init__(self, source: Source, passes: Surveyed, threads: Threads) -> None:
        found = passes.gather(np.arange(len(source.items), dtype=np.int32), threads.count)
        found = found._replace(items=source.items, relations=source._relations)
        super().__init__(Database._of(found), threads)
        self.source, self._passes = source, passes

    def sum_over_parts(self, job: VectorJob, items: Codes, vector: NDArray[Any]) -> Any:
        as_gathered = np.concatenate(self._passes.by_partition(vector))
        return super().sum_over_parts(job, items, as_gathered)


class Partitioned:
    """Partitioned data, for the length of one call."""

    is_in_memory, is_level_wise = False, True

    def __init__(self, source: Source, passes: Surveyed, threads: Threads) -> None:
        self.source, self._passes, self.threads = source, passes, threads
        self.means = passes.item_sketches[:, 0]
        self._run = partial(passes.run, threads.count)
        self.universal = universal_items(source, passes.are_always_certain)

    def search(self, query: Query, output: str) -> Search:
        return Apriori(self, query, output)

    def find_pairs(self, query: Query) -> Iterator[Batch] | None:
        # With many items, a sketch for every pair would be most of what ever travels.
        if len(self.means) - len(query.exclude) < tuning.ITEMS_WORTH_SCREENING:
            return None
        return self._screened_pairs(query)

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        """Judge by a cheap sketch, those left open by a finer one, and the rest by their bands."""
        if len(rows) == 0:
            return np.empty((0, N_STATS))
        judge, most_rows = PooledJudge(criterion), self._passes.most_rows
        if rows.shape[1] == 1 and not criterion.counts_certain:
            sums = self._passes.item_sketches[rows[:, 0]]
        else:
            sums = self._sketch(rows, criterion, _first_order(criterion))
        stats, is_open = judge.settle_sketches(sums, most_rows, infrequent_too)

        wide = np.flatnonzero(is_open & (stats[:, VARIANCE] > tuning.VARIANCE_WORTH_A_FINER_SKETCH))
        if len(wide) >= tuning.ITEMSETS_WORTH_A_PASS and not criterion.counts_certain:
            order = judge.order_to_settle(stats[wide, VARIANCE].min())
            sums = self._sketch(rows[wide], criterion, max(order, tuning.LOWEST_FINER_ORDER))
            stats[wide], is_open[wide] = judge.settle_sketches(sums, most_rows, infrequent_too)

        def bands_in(part: Local, rows: Codes) -> Any:
            return part.evaluator(rows).bands(rows, criterion)

        left, convolve = np.flatnonzero(is_open), lambda a, b: PooledJudge(criterion).convolve(a, b)
        widths = _BAND_WIDTH * (1 + np.sqrt(stats[left, VARIANCE]))
        for part in _split_among_passes(rows[left], widths):
            bands = self._ask("band", bands_in, convolve, rows[left[part]])
            stats[left[part]] = judge.settle_bands(bands, stats[left[part]])
        return stats

    def are_perfect(self, rows: Codes) -> NDArray[np.bool_]:
        return np.equal(self._add_up("doubt", Local.count_doubts, rows, 1), 0)

    def sum_over_parts(self, job: VectorJob, items: Codes, vector: NDArray[Any]) -> Any:
        return self._run("sums", job, np.add, items, vector=vector)

    def _sketch(self, rows: Codes, criterion: Criterion, order: int) -> Floats:
        """Return each itemset's sketch and, if the verdict needs it, its certain count."""

        def sketches_in(part: Local, rows: Codes) -> Floats:
            sums = part.evaluator(rows).sketches(rows, criterion, order)
            if not criterion.counts_certain:
                return sums
            n_certain = part.judge(rows, criterion.with_min_count(1))[:, SUPPORT]
            return np.column_stack([sums, n_certain])

        return self._add_up("sketch", sketches_in, rows, 2 * order + 2)

    def _add_up(self, name: str, job: RowsJob, rows: Codes, n_numbers: int) -> Floats:
        """Add up a job's `n_numbers` for each row over the partitions, in one or more passes."""
        parts = _split_among_passes(rows, n_numbers)
        return np.concatenate([self._ask(name, job, np.add, rows[part]) for part in parts])

    def _screened_pairs(self, query: Query) -> Iterator[Batch]:
        """Judge only the pairs whose mean, with the included items, may reach the floor.

        Most of the floor, the *quota*, is shared out among the partitions by their rows. Each names
        only the pairs that are over its share, and by how much. A pair's mean is then at most the
        quota plus its surpluses, so only pairs whose surpluses make up the rest can be frequent.
        """
        required, floor = query.include, query.criterion.mean_floor
        others = np.setdiff1d(np.arange(len(self.means)), np.union1d(required, query.exclude))
        others = others[np.argsort(-self.means[others], kind="stable")]
        items = np.concatenate([required, others], dtype=np.int32)
        quota_per_row = _QUOTA * floor / self.source.n_transactions
        most = max(tuning.MOST_BYTES_BACK // _BYTES_PER_SURPLUS, len(items))
        # A pass pairs items[first:stop] with all before them: as many as the answers have room for.
        first, n_pairs, name = len(required), len(items) ** 2, f"screen{len(required) + 2}"
        while first < len(items):
            stop = min(max(math.isqrt(first**2 + 2 * n_pairs), first + 1), len(items))
            job = partial(_pair_surpluses, len(required), first, quota_per_row, most)
            # In a few rows chance alone puts many pairs over the quota, so partitions are joined.
            found = self._run(name, job, partial(_add_surpluses, most), items[:stop], n_pairs)
            if found is None:  # the answers overflowed, so try again with a quarter of the pairs
                n_pairs = (stop**2 - first**2) // 2 // 4
                yield Batch([])
                continue
            keys, surpluses = found
            hopeful = keys[surpluses >= _LEAST_SURPLUS * floor]
            pairs = items[np.column_stack(np.divmod(hopeful, stop))]
            rows = levels.with_items(required, pairs[query.constraints.allow(pairs)])
            yield Batch([Level(rows, self.judge(rows, query.criterion))])
            first, n_pairs = stop, n_pairs * (2 if 2 * len(keys) < most else 1)

    def _ask(self, name: str, job: RowsJob, merge: Callable[..., Any], rows: Codes) -> Any:
        """Run a job on the rows in one pass, for which the partitions keep only their items."""
        used = levels.used_items(len(self.means), rows)
        positions = np.full(len(self.means) + 1, -1, np.int32)  # the last is for padding
        positions[used] = np.arange(len(used))
        name, codes = f"{name}{rows.shape[1]}", positions[rows]
        return self._run(name, lambda part: job(Local(part, Threads(1)), codes), merge, used)


def _pair_surpluses(
    n_required: int, first: int, quota_per_row: float, most: int, database: Database
) -> Surpluses:
    """Find the pairs whose mean, with the first `n_required` items, is over the quota here.

    Only pairs i < j with j at least `first` count. Each has the key ``i * n_items + j``, and its
    mean less the quota as its value. If there are more than `most`, the answer is None.
    """
    quota, length = quota_per_row * len(database), n_required + 2
    query = Query(Criterion("expected", max(quota, LEAST_THRESHOLD), 1), "frequent", length, length)
    required, others = np.split(np.arange(database.n_items, dtype=np.int32), [n_required])
    task = Task(required, NO_CODES, others, first - n_required)
    keys, surpluses = [np.empty(0, np.int64)], [np.empty(0)]
    totals = Local(database, Threads(1)).totals_with(required)
    for batch in DepthFirst(totals, query, "support", task).batches(most // 8 + 1):
        for rows, stats in batch.levels:
            keys.append(rows[:, -2].astype(np.int64) * database.n_items + rows[:, -1])
            surpluses.append(stats[:, MEAN] - quota)
        if sum(map(len, keys)) > most:
            return None
    return np.concatenate(keys), np.concatenate(surpluses)


def _add_surpluses(most: int, a: Surpluses, b: Surpluses) -> Surpluses:
    """Merge two answers of `_pair_surpluses`, adding up the values of each key."""
    if a is None or b is None:
        return None
    keys, places = np.unique(np.concatenate([a[0], b[0]]), return_inverse=True)
    return (keys, np.bincount(places, np.concatenate([a[1], b[1]]))) if len(keys) <= most else None


def _first_order(criterion: Criterion) -> int:
    """Return the order of the sketch that every candidate gets."""
    if not criterion.measure.needs_distribution or criterion.counts_certain:
        return 2  # the lowest whose mean is a compensated sum
    order = PooledJudge(criterion).order_to_settle(
        criterion.min_count * tuning.USUAL_VARIANCE_SHARE
    )
    # Under a low threshold most candidates fail on their mean, and the others need bands anyway.
    return order if order <= tuning.HIGHEST_FIRST_ORDER else 2


def _split_among_passes(rows: Codes, n_numbers: float | NDArray[np.float64]) -> list[slice]:
    """Cut the rows into runs that fit a pass, given how many numbers come back for each."""
    bytes_out, bytes_back = rows.itemsize * rows.shape[1], np.float64().itemsize * n_numbers
    load = np.maximum(bytes_out / tuning.MOST_BYTES_OUT, bytes_back / tuning.MOST_BYTES_BACK)
    return runs_of(np.broadcast_to(load, len(rows)), 1)
