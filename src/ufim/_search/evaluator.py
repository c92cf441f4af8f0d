"""Compute the supports of given itemsets in a database: their verdicts, sketches or bands.

candidates.pyx does the work, but needs the itemsets arranged so that neighbours share their
prefixes. This module arranges them, shares them among the threads, and puts the answers back in the
caller's order.

Tall, dense data would be read from memory once for each prefix. It is *tiled* instead: sketches are
added up over tiles of rows, and only the itemsets that those leave open are judged whole.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._search import tuning
from ufim._search.candidates import band_candidates, judge_candidates, sketch_candidates
from ufim._search.levels import StatsRows, in_rank_order
from ufim._search.roots import ItemTotals
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge

Bands = tuple[NDArray[np.int64], NDArray[np.int64], Floats]  # see _stats/pooled.pyx

# The criterion for callers that want only means and variances: nothing possible fails it.
ANY_SUPPORT = Criterion("expected", LEAST_THRESHOLD, 1)


class Evaluator:
    """Answers for itemsets, given as rows of codes, that are made of the items in `order`.

    It is fastest with the commonest items first in `order`. Rows may be padded at the end with -1.
    """

    def __init__(self, totals: ItemTotals, order: Codes) -> None:
        self._root, self._threads = totals.root(order, len(order)), totals.threads
        self._by_rank = np.append(order[::-1], np.int32(-1))  # padding ranks last
        self._ranks = np.zeros(len(totals.means) + 1, np.int32)
        self._ranks[self._by_rank] = np.arange(len(order) + 1)

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        """Return each row's stats. An infrequent row's are complete only with `infrequent_too`."""
        n_rows = self._root.n_rows
        is_tall = n_rows >= tuning.TALL_ROWS and n_rows * self._root.n_columns >= tuning.TALL_CELLS
        suits_sketches = not (criterion.recurrence_only or criterion.counts_certain)
        if not (self._root.is_dense and is_tall and suits_sketches):
            return self._walk(judge_candidates, rows, criterion, infrequent_too)
        sums = self.sketches(rows, criterion, 1)
        stats, is_open = PooledJudge(criterion).settle_sketches(sums, n_rows, infrequent_too)
        stats[is_open] = self._walk(judge_candidates, rows[is_open], criterion, infrequent_too)
        return stats

    def sketches(self, rows: Codes, criterion: Criterion, order: int) -> Floats:
        """Return each row's mean, W_1..W_order and U_1..U_order. These add over transactions."""
        return self._walk(sketch_candidates, rows, criterion, order)

    def bands(self, rows: Codes, criterion: Criterion) -> Bands:
        """Return the mass function of each row's support."""
        starts, lengths, masses = self._walk(band_candidates, rows, criterion).T
        offsets = offsets_of(lengths.astype(np.int64))
        return starts.astype(np.int64), offsets, np.frombuffer(bytearray().join(masses))

    def _walk(self, walk: Callable[..., Any], rows: Codes, *arguments: Any) -> NDArray[Any]:
        """Arrange the rows for `walk`, share them out, and put the answers back in their order."""

        def shared_out(arranged: Codes) -> NDArray[Any]:
            return self._threads.map_rows(
                lambda chunk: walk(self._root, chunk, *arguments, self._threads.flags),
                arranged,
                most_chunks=len(arranged) * self._root.n_rows / tuning.PRODUCTS_PER_CHUNK,
            )

        return in_rank_order(shared_out, rows, self._by_rank, self._ranks)


def padded(matrices: list[Codes]) -> Codes:
    """Join itemsets of several lengths in one matrix, in which the shorter end in -1s."""
    width = max(rows.shape[1] for rows in matrices)
    ends = (np.full((len(rows), width - rows.shape[1]), -1, np.int32) for rows in matrices)
    return np.vstack([np.hstack(parts) for parts in zip(matrices, ends, strict=True)])
