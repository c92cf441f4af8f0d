"""Build the root, the node that a search starts from, with the help of threads.

`ItemTotals` adds up every item, from which the caller chooses the columns, and then builds a root
of those. `screen_pairs` runs the pair screen over a whole root.
"""

import threading
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes
from ufim._base.threads import Threads
from ufim._base.tolerances import with_margin
from ufim._data.database import Database
from ufim._data.entries import DenseEntries
from ufim._search import tuning
from ufim._search.constraints import Constraints
from ufim._search.levels import used_items
from ufim._search.root import PIVOTS_IN_A_BLOCK, Root, WeightedRows

_ROW_ALIGNMENT = 512  # threads must not share a vector of bits


def may_reach(means: NDArray[np.float64], floor: float, n_rows: int) -> NDArray[np.bool_]:
    """Return whether each plain sum over n_rows may be above the floor, given its rounding."""
    return means > with_margin(floor, n_rows)


def _row_ranges(n_rows: int, n_parts: int) -> list[range]:
    """Cut the rows into about n_parts ranges, one for each thread."""
    step = (n_rows // n_parts // _ROW_ALIGNMENT + 1) * _ROW_ALIGNMENT
    return [range(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step)]


class _Built(NamedTuple):
    """The last root, with its columns' items, and as a key its itemset, folded items and rivals."""

    order: Codes
    key: tuple[bytes, bytes, bytes]
    root: Root


class ItemTotals:
    """What each item adds up to in the transactions that may hold all of `required`.

    `means` are expected supports, up to the rounding of a plain sum. `counts` are the transactions
    in which an item is possible, and `n_certain` those in which it is certain.
    """

    def __init__(self, database: Database, threads: Threads, required: Codes = NO_CODES) -> None:
        self._database, self.threads, self._required = database, threads, required
        self._last: _Built | None = None
        self._rows = rows = WeightedRows(database._transactions, required)
        n_cells = rows.n_rows * rows.n_items
        if not rows.is_dense:
            n_cells = rows.entries.n_entries * rows.n_rows // max(len(database), 1)
        per_thread = tuning.ROOT_CELLS_PER_THREAD + tuning.ROOT_CELLS_PER_ITEM * rows.n_items
        n_parts = 1 + n_cells // per_thread
        self._ranges = _row_ranges(rows.n_rows, min(threads.count, n_parts))
        add_up = rows.add_up_columns if rows.is_dense else rows.add_up_rows
        self._parts = threads.map(lambda r: add_up(r.start, r.stop, threads.flags), self._ranges)
        self._sums = sums = self._parts[0].copy() if len(self._parts) > 1 else self._parts[0]
        for part, field in product(self._parts[1:], ["mean", "squares", "count", "n_certain"]):
            sums[field] += part[field]
        self.means, self.counts, self.n_certain = sums["mean"], sums["count"], sums["n_certain"]

    def commonest(self, floor: float, *left_out: Codes) -> Codes:
        """Return the items that may reach this expected support, the commonest first."""
        chosen = may_reach(self.means, floor, self._rows.n_rows)
        for codes in left_out:
            chosen[codes] = False
        items = np.flatnonzero(chosen).astype(np.int32)
        return items[np.argsort(-self.means[items], kind="stable")]

    def are_perfect(self, items: Codes) -> NDArray[np.bool_]:
        """Return whether each item is certain in all of the transactions."""
        return np.equal(self.n_certain[items], self._rows.n_possible)

    def order_for(self, rows: Codes) -> Codes:
        """Return an order of columns in which these itemsets are quick to judge.

        It keeps the last root's items, so that the root soon serves for all later itemsets.
        """
        known = NO_CODES if self._last is None or any(self._last.key) else self._last.order
        used = used_items(len(self.means), rows)
        if np.isin(used, known).all():
            return known
        # The walk starts from the last column, so the items that all the itemsets have go there.
        items, n_uses = np.union1d(used, known), np.bincount(rows[rows >= 0], None, len(self.means))
        return items[np.lexsort([-self.means[items], n_uses[items] >= len(rows)])]

    def root(
        self,
        order: Codes,
        n_tail: int,
        items: Codes = NO_CODES,
        folded: Codes = NO_CODES,
        constraints: Constraints | None = None,
        floor: float = np.inf,
    ) -> Root:
        """Return a root for the itemset `items`, with a column for each of `order`.

        Top-k and the level-wise search ask again and again, so the last root serves again if it
        only has a few more columns at its end. A search would visit those too, so it gives its
        `floor`, and they must all be under it.
        """
        spans = None if constraints is None else constraints.spans
        key = items.tobytes(), folded.tobytes(), b"" if spans is None else spans.tobytes()
        last, self._last = self._last, None
        if (
            last is not None
            and last.key == key
            and len(last.order) == last.root.n_tail <= tuning.MOST_SPARE_COLUMNS * n_tail
            and np.array_equal(last.order[:n_tail], order)
            and n_tail == len(order)
            and not may_reach(self.means[last.order[n_tail:]], floor, self._rows.n_rows).any()
        ):
            self._last = last
            return last.root
        del last  # before the next takes as much memory
        self._last = _Built(order, key, self._build(order, n_tail, items, folded, spans))
        return self._last.root

    def _build(
        self, order: Codes, n_tail: int, items: Codes, folded: Codes, spans: Codes | None
    ) -> Root:
        certain = np.array_equal(self.counts[order], self.n_certain[order])
        # Certain columns are searched far faster as bits, which only sparse entries become.
        if self._rows.is_dense and certain and n_tail > 1 and self._rows.is_certain:
            return self._of_sparse(order)._build(order, n_tail, items, folded, spans)
        root = Root(self._rows, order, n_tail, self._sums[order], items, folded, spans)
        if self._rows.is_dense:
            return root
        jobs, earlier = [], np.zeros(len(order), np.intp)
        for rows, part in zip(self._ranges, self._parts, strict=True):
            jobs.append((rows, earlier, self.threads.flags))
            earlier = earlier + part["count"][order]
        self.threads.map(lambda job: root.fill(*job), jobs)
        return root

    def _of_sparse(self, order: Codes) -> "ItemTotals":
        """Return the totals of just these dense columns, converted to sparse rows."""
        transactions = self._database._transactions
        assert isinstance(transactions.entries, DenseEntries)
        used = np.concatenate([order, self._required])
        entries = DenseEntries.of(transactions.entries.matrix[:, used]).sparse()
        transactions = transactions._replace(entries=entries.recoded(used, self._rows.n_items))
        return ItemTotals(Database._of(transactions), self.threads, self._required)


def screen_pairs(root: Root, floor: float, threads: Threads, witnesses: bool = False) -> None:
    """Before a search, bound the means of all the root's pairs, if that takes little memory.

    Otherwise each walker bounds its own pivots' pairs as it comes to them.
    """
    floor = with_margin(floor, root.n_rows)
    most_columns = max(tuning.FEW_PAIRED_COLUMNS, root.n_rows // tuning.ROWS_PER_PAIRED_COLUMN)
    if root.n_columns > most_columns or not root.needs_pair_bounds(floor, witnesses):
        return
    starts = range(0, root.n_tail, PIVOTS_IN_A_BLOCK)
    blocks = [range(start, min(start + PIVOTS_IN_A_BLOCK, root.n_tail)) for start in starts]
    n_parts = min(threads.count, 1 + root.n_rows * root.n_columns // tuning.ROOT_CELLS_PER_THREAD)
    means, lock = np.zeros((root.n_tail, root.n_columns)), threading.Lock()

    def add_share(job: tuple[range, range]) -> None:
        pivots, rows = job
        share = root.bound_pairs(pivots, rows, floor, witnesses, threads.flags)
        with lock:
            means[pivots.start : pivots.stop, : share.shape[1]] += share

    threads.map(add_share, list(product(blocks, _row_ranges(root.n_rows, n_parts))), n_parts > 1)
    root.set_pair_bounds(means, floor, witnesses)
