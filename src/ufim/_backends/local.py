"""What the miners need of the data, and how a database in this process provides it."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.constraints import Constraints
from ufim._search.depth_first import DepthFirst
from ufim._search.evaluator import Evaluator, is_tall
from ufim._search.level_wise import LevelWise, Store, required_items
from ufim._search.levels import MEAN, Level, Search, Stats, join
from ufim._search.limits import TooManyItemsetsError
from ufim._search.normal import Judge
from ufim._search.query import LEAST_EXPECTED_SUPPORT, Query
from ufim._search.roots import Tally
from ufim._stats.criterion import Criterion

_TILED_ROWS_PER_CALL = 1 << 14


class Backend(Protocol):
    """Data and the means to search it, for the length of one call."""

    @property
    def source(self) -> Any:
        """What the result will keep: an `Itemsets` source that is also a `Catalogue`."""

    @property
    def threads(self) -> Threads: ...

    @property
    def means(self) -> NDArray[np.float64]:
        """Each item's expected support, roughly."""

    @property
    def universal(self) -> Codes:
        """The items that are certain in every transaction, and have no rival."""

    @property
    def is_level_wise(self) -> bool: ...

    @property
    def is_in_memory(self) -> bool:
        """If not, each call of `judge` reads all the data."""

    def search(self, query: Query, output: str) -> Search:
        """`output` is the least that is needed: "count", "support" or "all"."""

    def store(self, query: Query) -> Store: ...

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> Stats:
        """Stats for any rows of codes."""


class Local:
    """A database in this process."""

    is_in_memory = True

    def __init__(self, database: Database, threads: Threads, is_level_wise: bool = False) -> None:
        self.source, self.threads, self.is_level_wise = database, threads, is_level_wise
        self._evaluator: Evaluator | None = None

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.source, self.threads)

    @property
    def means(self) -> NDArray[np.float64]:
        return self.tally.means

    @cached_property
    def universal(self) -> Codes:
        items = np.arange(self.source.n_items, dtype=np.int32)
        unrivalled = Constraints(self.source._relations, len(items)).are_unrivalled(items)
        return items[self.tally.are_perfect(items) & unrivalled & (self.source.existence is None)]

    def search(self, query: Query, output: str) -> Search:
        if self.is_level_wise:
            return LevelWise(self.store(query), query, self.threads)
        return self.depth_first(query, output)

    def depth_first(self, query: Query, output: str) -> Search:
        return DepthFirst(self.tally_with(query.include), query, output, self.threads)

    def tally_with(self, items: Codes) -> Tally:
        return Tally(self.source, self.threads, items) if len(items) else self.tally

    def store(self, query: Query) -> Store:
        return _LocalStore(self, query)

    def level_judge(self, order: Codes) -> tuple[Judge, int]:
        """`Store.judge` and `Store.rows_per_call`, for candidates whose items are in `order`."""
        evaluator = Evaluator(self.source, self.threads, self.tally, order)
        return evaluator.judge_arranged, _TILED_ROWS_PER_CALL * evaluator.is_tiled

    def suits_level_wise(self, query: Query) -> bool:
        """Whether a query whose whole answer is held runs faster level by level.

        On tall, dense data the depth-first search waits on memory, while a level reads the data
        once. That must not cost the shortcuts that certain items, or constraints, give.
        """
        is_plain = query.top_k is None and query.min_len == 1 and len(query.include) == 0
        n = self.source.n_transactions
        if not (is_plain and is_tall(n, self.source.n_items)) or query.target == "maximal":
            return False
        floor = query.criterion.mean_floor
        items = self.tally.commonest(floor, query.exclude)
        counts, n_certain = self.tally.counts[items], self.tally.n_certain[items]
        if query.target == "closed":  # whose levels may be larger than its answer
            uncertain = (n_certain < floor).all() and query.max_itemsets >= 10**7
        else:
            uncertain = (n_certain < np.maximum(floor, counts // 2)).all()
        is_dense = counts.sum() >= 0.4 * n * len(items)
        return bool(is_tall(n, len(items)) and is_dense and uncertain and query.criterion.tau < 1)

    def evaluator(self, *matrices: Codes) -> Evaluator:
        """An evaluator for these itemsets; the last one, if it has all their items."""
        used = Evaluator.items_in(self.source, *matrices)
        if self._evaluator is None or not np.isin(used, self._evaluator.order).all():
            known = NO_CODES if self._evaluator is None else self._evaluator.order
            used = np.union1d(used, known)
            order = used[np.argsort(-self.means[used], kind="stable")]
            self._evaluator = Evaluator(self.source, self.threads, self.tally, order)
        return self._evaluator

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> Stats:
        return self.evaluator(rows).judge(rows, criterion, infrequent_too)


class _LocalStore:
    def __init__(self, local: Local, query: Query) -> None:
        self._local, self._query = local, query
        self.universal = local.universal
        self.required = required_items(query, self.universal, local.source.n_transactions)
        order = local.tally.commonest(query.criterion.mean_floor, self.required, query.exclude)
        self.ranked = order[::-1].copy()
        order = np.concatenate([order, self.required[::-1]])
        self.judge, self.rows_per_call = local.level_judge(order)

    def pairs(self, criterion: Criterion) -> Level | None:
        """No subset can prune a pair, so here both searches do the same: one scan for each item."""
        if self.rows_per_call == _TILED_ROWS_PER_CALL:
            return None
        length = len(self.required) + 2
        query = Query(
            criterion,
            "frequent",
            length,
            length,
            self.required,
            self._query.exclude,
            constraints=self._query.constraints,
        )
        parts = [Level(np.empty((0, length), np.int32), np.empty((0, 4)))]
        for batch in self._local.depth_first(query, "all").batches(1 << 22):
            parts += batch.levels
            if sum(len(part.rows) for part in parts) > self._query.max_itemsets:
                raise TooManyItemsetsError.over(self._query)
        return join(parts)


def backend_of(source: Any, threads: Threads) -> Backend:
    """The backend for a result's source: a database, or a handle on data that is elsewhere."""
    return Local(source, threads) if isinstance(source, Database) else source._backend(threads)


def expected_supports(backend: Backend, rows: Codes) -> NDArray[np.float64]:
    criterion = Criterion("expected", LEAST_EXPECTED_SUPPORT, 1)
    return backend.judge(rows, criterion, infrequent_too=True)[:, MEAN].copy()
