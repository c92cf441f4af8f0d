"""The plan: where a query runs, and by which search. Every such choice is made here.

    Where         `open_backend`   in this process, on an executor, or in passes over partitions
    Which search  `search`         depth-first, or level by level
    What is added `batches`        the normal measure's rule on subsets, or sifting

Every plan gives the same answer.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING, Any

from ufim._backends import tuning
from ufim._backends.backend import Backend
from ufim._backends.local import Local
from ufim._base.progress import Callback
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.apriori import Apriori
from ufim._search.levels import Batch, Search, with_progress
from ufim._search.normal import SubsetRule
from ufim._search.query import Query
from ufim._search.sifting import sifted

if TYPE_CHECKING:
    from concurrent.futures import Executor


def open_backend(
    source: Any, threads: Threads, algorithm: str, executor: Executor | None
) -> AbstractContextManager[Backend]:
    """Return the backend for one call, as a context that lets an executor's workers go."""
    if executor is None:
        return nullcontext(backend_of(source, threads, algorithm))
    from ufim._backends.executor import ExecutorBackend

    return closing(ExecutorBackend(executor, source, threads, algorithm == "apriori"))


def backend_of(source: Any, threads: Threads, algorithm: str = "auto") -> Backend:
    """Return the backend for a database, or for partitions, which make their own."""
    if isinstance(source, Database):
        return Local(source, threads)
    return source._backend(threads, algorithm)


def is_level_wise(backend: Backend, query: Query) -> bool:
    """Say whether the search goes level by level. Depth-first is faster, but needs all the rows."""
    return query.algorithm == "apriori" or not backend.is_in_memory


def search(backend: Backend, query: Query, output: str) -> Search:
    """Start the bare search, whose threshold top-k may raise as it goes."""
    if is_level_wise(backend, query):
        return Apriori(backend, query, output)
    return backend.search(query, output)


def batches(
    backend: Backend, query: Query, output: str, size: int, may_hold: bool = False
) -> Iterator[Batch]:
    """Yield the answer at the query's threshold, about `size` itemsets at a time.

    `may_hold` says that the caller will keep all of it, so the search may use memory freely.
    """
    if not query.criterion.measure.is_antimonotone:
        return subset_rule(backend, query).batches(query, output, size)
    if may_hold and suits_sifting(backend, query):
        assert isinstance(backend, Local)
        return sifted(backend.totals_with(query.include), query, backend.threads, size)
    return search(backend, query, output).batches(size)


def count(
    backend: Backend, query: Query, report: Callback | None = None, limit: float = math.inf
) -> int:
    """Count the itemsets at the query's threshold, but stop at some number above `limit`."""
    total = 0
    for batch in with_progress(batches(backend, query, "count", tuning.COUNTED_BATCH), report):
        total += batch.n_itemsets
        if total > limit:
            break
    return total


def subset_rule(backend: Backend, query: Query) -> SubsetRule:
    """Return the wrapper that a search needs under a measure that is not anti-monotone."""
    return SubsetRule(backend, None if is_level_wise(backend, query) else backend.search)


def suits_sifting(backend: Backend, query: Query) -> bool:
    """Say whether closed or maximal sets are likely to be found sooner among all frequent ones.

    They are not where many values are certain, since that makes the frequent sets far more
    numerous than the answer, and gives the direct search its shortcuts.
    """
    if query.target == "frequent" or query.algorithm != "auto":
        return False
    if not isinstance(backend, Local) or backend.has_workers:
        return False
    totals = backend.totals
    items = totals.means > query.criterion.mean_floor
    items[query.exclude] = False
    most_certain = tuning.CERTAIN_SHARE_TO_SIFT[query.target] * totals.counts[items].sum()
    return bool(totals.n_certain[items].sum() < most_certain)
