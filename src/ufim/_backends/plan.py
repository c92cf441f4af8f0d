"""The plan: where a query runs, and by which search.

    Where         `open_backend`    in this process, on an executor, or in passes over partitions
    Which search  `Backend.search`  depth-first, or level by level
    What is added `batches`         the normal measure's rule on subsets, or sifting

Every plan gives the same answer.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from ufim._backends import tuning
from ufim._backends.backend import Backend
from ufim._backends.local import Local
from ufim._base.progress import Callback
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search import levels
from ufim._search.normal import SubsetRule
from ufim._search.query import Query
from ufim._search.sifting import sifted


def open_backend(
    source: Any, threads: Threads, algorithm: str, executor: Any
) -> AbstractContextManager[Backend]:
    """Return the backend for one call, as a context that lets an executor's workers go."""
    if executor is None:
        return nullcontext(backend_of(source, threads, algorithm))
    from ufim._backends.executor import ExecutorBackend

    return closing(ExecutorBackend(executor, source, threads, algorithm))


def backend_of(source: Any, threads: Threads, algorithm: str = "auto") -> Backend:
    """Return the backend for a database, or for partitions, which make their own."""
    if isinstance(source, Database):
        return Local(source, threads, algorithm)
    return source._backend(threads, algorithm)


def batches(
    backend: Backend, query: Query, output: str, size: int, may_hold: bool = False
) -> Iterator[levels.Batch]:
    """Yield the answer at the query's threshold, about `size` itemsets at a time.

    `may_hold` says that the caller will keep all of it, so the search may use memory freely.
    """
    if not query.criterion.measure.is_antimonotone:
        return SubsetRule(backend).batches(query, output, size)
    if may_hold and isinstance(backend, Local) and backend.suits_sifting(query):
        return sifted(backend.totals_with(query.include), query, size)
    return backend.search(query, output).batches(size)


def count(
    backend: Backend, query: Query, report: Callback | None = None, limit: float = math.inf
) -> int:
    """Count the itemsets at the query's threshold, but stop at some number above `limit`."""
    found = batches(backend, query, "count", tuning.COUNTED_BATCH)
    return levels.count(levels.with_progress(found, report), limit)
