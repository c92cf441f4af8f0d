"""The one place that chooses where a query runs, and by which search."""

from __future__ import annotations

from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from ufim._backends.backend import Backend
from ufim._backends.executor import ExecutorBackend
from ufim._backends.local import Local
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.evaluator import is_tall
from ufim._search.query import Query

if TYPE_CHECKING:
    from concurrent.futures import Executor

ALGORITHMS = ("auto", "apriori", "depth-first")


def backend_of(source: Any, threads: Threads, algorithm: str = "auto") -> Backend:
    """The backend for a database, or for a handle on data that is elsewhere."""
    if isinstance(source, Database):
        return Local(source, threads, algorithm == "apriori", may_choose=algorithm == "auto")
    backend: Backend = source._backend(threads, level_wise=algorithm == "apriori")
    return backend


def open_backend(
    source: Any, threads: Threads, algorithm: str, executor: Executor | None
) -> AbstractContextManager[Backend]:
    if executor is None:
        return nullcontext(backend_of(source, threads, algorithm))
    return closing(ExecutorBackend(executor, source, threads, algorithm == "apriori"))


def suits_level_wise(backend: Backend, query: Query) -> bool:
    """Whether a query whose whole answer is held runs faster level by level.

    On tall, dense data the depth-first search waits on memory, while a level reads the data
    once. That must not cost the shortcuts that certain items, or constraints, give.
    """
    if not (isinstance(backend, Local) and backend.may_choose):
        return False
    is_plain = query.top_k is None and query.min_len == 1 and len(query.include) == 0
    n = backend.source.n_transactions
    if not (is_plain and is_tall(n, backend.source.n_items)) or query.target == "maximal":
        return False
    floor = query.criterion.mean_floor
    items = backend.tally.commonest(floor, query.exclude)
    counts, n_certain = backend.tally.counts[items], backend.tally.n_certain[items]
    if query.target == "closed":  # whose levels may be larger than its answer
        uncertain = (n_certain < floor).all() and query.max_itemsets >= 10**7
    else:
        uncertain = (n_certain < np.maximum(floor, counts // 2)).all()
    is_dense = counts.sum() >= 0.4 * n * len(items)
    return bool(is_tall(n, len(items)) and is_dense and uncertain and query.criterion.tau < 1)
