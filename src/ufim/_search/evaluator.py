"""Compute the supports of given itemsets in a database: their verdicts, sketches or bands.

candidates.pyx does the work, but needs the itemsets arranged so that neighbours share their
prefixes. This module arranges them, shares them among the threads, and puts the answers back in the
caller's order.

Tall, dense data would be read from memory once for each prefix. It is *tiled* instead: sketches are
added up over tiles of rows, and only the itemsets that those leave open are judged whole.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, Floats, expand
from ufim._base.threads import Threads
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._search import tuning
from ufim._search.candidates import band_candidates, judge_candidates, sketch_candidates
from ufim._search.levels import StatsRows, in_rank_order
from ufim._search.roots import ItemTotals
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge

Bands = tuple[NDArray[np.int64], NDArray[np.int64], Floats]  # see _stats/pooled.pyx
AnswerRows = Callable[..., NDArray[Any]]

# The criterion for callers that want only means and variances: nothing possible fails it.
ANY_SUPPORT = Criterion("expected", LEAST_THRESHOLD, 1)


class Evaluator:
    """Answers for itemsets, given as rows of codes, that are made of the items in `order`.

    It is fastest with the commonest items first in `order`. Rows may be padded at the end with -1.
    """

    def __init__(self, totals: ItemTotals, order: Codes, threads: Threads) -> None:
        self.order, self._threads = order, threads
        self._root = totals.root(order, len(order))
        self._by_rank = np.append(order[::-1], np.int32(-1))  # padding ranks last
        self._ranks = np.zeros(len(totals.means) + 1, np.int32)
        self._ranks[self._by_rank] = np.arange(len(order) + 1)

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        """Return each row's stats. An infrequent row's are complete only with `infrequent_too`."""
        walk, n_rows = partial(self._shared_out, judge_candidates), self._root.n_rows
        is_tall = n_rows >= tuning.TALL_ROWS and n_rows * len(self.order) >= tuning.TALL_CELLS
        suits_sketches = not (criterion.recurrence_only or criterion.counts_certain)
        if not (self._root.is_dense and is_tall and suits_sketches):
            return self._in_any_order(walk, rows, criterion, infrequent_too)
        sums = self.sketches(rows, criterion, 1)
        stats, is_open = PooledJudge(criterion).settle_sketches(sums, n_rows, infrequent_too)
        stats[is_open] = self._in_any_order(walk, rows[is_open], criterion, infrequent_too)
        return stats

    def sketches(self, rows: Codes, criterion: Criterion, order: int) -> NDArray[np.float64]:
        """Return each row's mean, W_1..W_order and U_1..U_order. These add over transactions."""
        walk = partial(self._shared_out, sketch_candidates)
        return self._in_any_order(walk, rows, criterion, order)

    def bands(self, rows: Codes, criterion: Criterion) -> Bands:
        """Return the mass function of each row's support."""
        masses = bytearray()
        walk = partial(band_candidates, self._root)
        found = self._in_any_order(walk, rows, criterion, masses, self._threads.flags)
        offsets, cells = expand(found[:, 1], found[:, 2])
        return found[:, 0].copy(), offsets, np.frombuffer(masses)[cells]

    def _in_any_order(self, walk: AnswerRows, rows: Codes, *arguments: Any) -> NDArray[Any]:
        """Arrange the rows for `walk`, and put its answers back in their order."""
        return in_rank_order(lambda part: walk(part, *arguments), rows, self._by_rank, self._ranks)

    def _shared_out(self, walk: AnswerRows, rows: Codes, *arguments: Any) -> NDArray[Any]:
        """Run `walk` on the root, with the itemsets shared among the threads."""
        return self._threads.map_rows(
            lambda chunk: walk(self._root, chunk, *arguments, self._threads.flags),
            rows,
            most_chunks=len(rows) * self._root.n_rows / tuning.PRODUCTS_PER_CHUNK,
        )


def padded(matrices: list[Codes]) -> Codes:
    """Join itemsets of several lengths in one matrix, in which the shorter end in -1s."""
    width = max(rows.shape[1] for rows in matrices if len(rows))
    joined = np.full((sum(map(len, matrices)), width), -1, np.int32)
    for start, rows in zip(np.cumsum([0, *map(len, matrices)]), matrices, strict=False):
        joined[start : start + len(rows), : rows.shape[1]] = rows[:, :width]
    return joined
