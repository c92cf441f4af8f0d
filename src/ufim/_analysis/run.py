"""Run a query on a backend: as batches, as a count, or to the end within `max_itemsets`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ufim._analysis.forecast import Forecast
from ufim._backends.backend import Backend
from ufim._base.progress import Callback, Progress
from ufim._search.apriori import level_wise
from ufim._search.levels import Batch, Level, batch_of
from ufim._search.limits import TooManyItemsetsError, check_longest
from ufim._search.normal import subsets_pass
from ufim._search.query import Query

_BATCH = 1 << 22
_COUNTED_BATCH = 1 << 18
_BYTES_BEFORE_COUNTING = 1 << 30  # past this, make sure that the rest fits before holding it


def batches(backend: Backend, query: Query, output: str, size: int) -> Iterator[Batch]:
    """The query's answer, whatever the measure and the search."""
    criterion = query.criterion
    if criterion.measure == "normal" and criterion.min_count > backend.source.n_transactions:
        # A low tau lets doubtful items pass here, but none that is certain everywhere.
        if np.isin(query.include, backend.universal).any():
            return iter(())
        query = query._replace(exclude=np.union1d(query.exclude, backend.universal))
    if query.criterion.measure != "normal" or backend.is_level_wise:
        return backend.search(query, output).batches(size)
    if query.target == "frequent" and output != "count":
        return _whose_subsets_pass(backend, query, output, size)
    return _after_a_trial_run(backend, query, output, size)


def _after_a_trial_run(backend: Backend, query: Query, output: str, size: int) -> Iterator[Batch]:
    """First see whether the normal approximation is anti-monotone wherever the search goes."""
    n_seen = 0
    for batch in backend.search(query, "count").batches(_BATCH):
        if batch.irregular:
            break
        n_seen = min(n_seen + batch.n_itemsets, 2**62)
        yield Batch([], 0, n_pending=n_seen)  # so that a hopeless run can be ended
    else:
        yield from backend.search(query, output).batches(size)
        return
    if query.target == "frequent":
        yield from _whose_subsets_pass(backend, query, "support", size)
    else:  # the depth-first shortcuts to closed and maximal sets rest on anti-monotony
        yield from level_wise(backend, query).batches(size)


def _whose_subsets_pass(backend: Backend, query: Query, output: str, size: int) -> Iterator[Batch]:
    for batch in backend.search(query, output).batches(size):
        levels = [
            level.select(subsets_pass(level, query.criterion, backend.judge, backend.universal))
            for level in batch.levels
        ]
        yield batch._replace(levels=levels, n_itemsets=batch_of(levels).n_itemsets)


def count(backend: Backend, query: Query, report: Callback | None, limit: float = np.inf) -> int:
    """How many itemsets match, or some number above `limit`."""
    total = 0
    for batch in batches(backend, query, "count", _COUNTED_BATCH):
        total += batch.n_itemsets
        if report is not None:
            report(Progress(total, batch.fraction))
        if total > limit:
            break
    return total


def collect(backend: Backend, query: Query, report: Callback | None) -> list[Level]:
    """All matching itemsets, or TooManyItemsetsError as soon as they are known to be too many."""
    levels: list[Level] = []
    total = n_bytes = 0
    forecast = Forecast(backend, query)
    counted = False
    for batch in batches(backend, query, "all", min(_BATCH, query.max_itemsets + 1)):
        levels += batch.levels
        total += batch.n_itemsets
        n_bytes += sum(level.rows.nbytes + level.stats.nbytes for level in batch.levels)
        if report is not None:
            report(Progress(total + batch.n_pending, batch.fraction))
        if not batch.irregular:
            check_longest(query, batch.longest)
        forecast.check(total + batch.n_pending)
        too_many = total > query.max_itemsets
        if n_bytes > _BYTES_BEFORE_COUNTING and not (counted or too_many or backend.is_level_wise):
            too_many = count(backend, query, None, query.max_itemsets) > query.max_itemsets
            counted = True
        if too_many:
            levels.clear()  # the traceback keeps this frame alive
            raise TooManyItemsetsError.over(query)
    forecast.close()
    return levels
