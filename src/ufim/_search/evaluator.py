"""Evaluate given itemsets in a database."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.candidates import band_candidates, judge_candidates, sketch_candidates
from ufim._search.levels import VARIANCE, Stats, distinct_rows
from ufim._search.ordering import mark_items
from ufim._search.roots import ItemTotals
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge, order_to_settle

VARIANCE_WORTH_A_FULL_SKETCH = 20  # with less, go on to the band; only speed depends on it
_WORTH_THREADS = 3_000_000  # itemsets times transactions
_CHUNKS_PER_THREAD = 4
_MOST_PARTS = 32  # whose sums the sketch's allowance for rounding has room for
_TALL_ROWS = 32_768
_TALL_CELLS = 3_000_000


def is_tall(n_transactions: int, n_items: int) -> bool:
    """Whether dense columns of this shape are too long, and too many, to stay in the cache."""
    return n_transactions >= _TALL_ROWS and n_transactions * n_items >= _TALL_CELLS


class Evaluator:
    """Answers for itemsets, given as rows of codes, that are made of the items in `order`.

    It is fastest with the commonest items first in `order`.
    """

    def __init__(
        self, database: Database, threads: Threads, tally: ItemTotals, order: Codes
    ) -> None:
        self.order = order
        self._threads = threads
        self._n_transactions = database.n_transactions
        self._root = tally.root(order, len(order))
        self.is_tiled = self._root.is_dense and is_tall(database.n_transactions, len(order))
        self._by_rank = order[::-1].copy()
        self._ranks = np.zeros(database.n_items, np.int32)
        self._ranks[self._by_rank] = np.arange(len(order))

    @staticmethod
    def items_in(database: Database, *matrices: Codes) -> Codes:
        used = np.zeros(database.n_items, np.uint8)
        for rows in matrices:
            mark_items(rows, used)
        return np.flatnonzero(used).astype(np.int32)

    def judge_arranged(
        self, rows: Codes, criterion: Criterion, infrequent_too: bool = False
    ) -> Stats:
        """As `judge`, for rows that follow `order` backwards, sorted.

        It uses the threads if the evaluator is tiled, and otherwise only the calling one.
        """
        if not self.is_tiled:
            return judge_candidates(
                self._root, rows, criterion, infrequent_too, self._threads.flags
            )
        stats, unsettled = np.empty((len(rows), 4)), np.arange(len(rows))
        pool = PooledJudge(criterion)
        if not (pool.counts_certain or criterion.recurrence_only):
            stats, is_open = self._settle_by_tiles(pool, rows, criterion, 1, infrequent_too)
            hopeful = np.flatnonzero(is_open & (stats[:, VARIANCE] > VARIANCE_WORTH_A_FULL_SKETCH))
            if hopeful.size:
                order = order_to_settle(stats[hopeful, VARIANCE].min())
                stats[hopeful], is_open[hopeful] = self._settle_by_tiles(
                    pool, rows[hopeful], criterion, order, infrequent_too
                )
            unsettled = np.flatnonzero(is_open)
        if unsettled.size:
            stats[unsettled] = self._spread(
                judge_candidates, rows[unsettled], criterion, infrequent_too
            )
        return stats

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> Stats:
        """Stats for each row. Of an infrequent one they show only that, unless asked."""
        if not self.is_tiled:
            return self._apply(judge_candidates, rows, criterion, infrequent_too)
        arranged, places = self._arrange(rows)
        return self.judge_arranged(arranged, criterion, infrequent_too).take(places, axis=0)

    def sketches(self, rows: Codes, criterion: Criterion, order: int) -> NDArray[np.float64]:
        """For each row its mean, W_1..W_order and U_1..U_order. These add over transactions."""
        return self._apply(sketch_candidates, rows, criterion, order)

    def bands(self, rows: Codes, criterion: Criterion) -> NDArray[np.object_]:
        """For each row (start, mass), where P(S = start + i) is mass[i]."""
        return self._apply(band_candidates, rows, criterion)

    def _arrange(self, rows: Codes) -> tuple[Codes, NDArray[np.int64]]:
        ranked, places = distinct_rows(np.sort(self._ranks[rows], axis=1), len(self._by_rank))
        return self._by_rank[ranked], places

    def _apply(self, walk: Callable[..., NDArray[Any]], rows: Codes, *arguments: Any) -> Any:
        arranged, places = self._arrange(rows)
        return self._spread(walk, arranged, *arguments).take(places, axis=0)

    def _spread(self, walk: Callable[..., NDArray[Any]], rows: Codes, *arguments: Any) -> Any:
        """The threads share out the itemsets."""
        n_chunks = 1
        if self._threads.count > 1 and len(rows) * self._n_transactions > _WORTH_THREADS:
            n_chunks = min(self._threads.count * _CHUNKS_PER_THREAD, len(rows))
        return np.concatenate(
            self._threads.map(
                lambda chunk: walk(self._root, chunk, *arguments, self._threads.flags),
                np.array_split(rows, n_chunks),
            )
        )

    def _settle_by_tiles(
        self, pool: PooledJudge, rows: Codes, criterion: Criterion, order: int, infrequent_too: bool
    ) -> tuple[Stats, NDArray[np.bool_]]:
        """The threads share out the transactions, and each reads its share from memory once."""
        n_parts, flags = min(self._threads.count, _MOST_PARTS), self._threads.flags
        sums = self._threads.map(
            lambda part: sketch_candidates(
                self._root, rows, criterion, order, flags, part, n_parts
            ),
            range(n_parts),
        )
        return pool.settle_sketches(np.sum(sums, axis=0), self._n_transactions, infrequent_too)
