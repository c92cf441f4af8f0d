"""Build the node that a search starts from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ufim._base.ragged import NO_CODES, Codes
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.constraints import Constraints
from ufim._search.root import Root, Rows

_ENTRIES_PER_THREAD = 60_000
_ROW_ALIGNMENT = 512  # threads must not share a vector of bits


def may_reach(means: np.ndarray, floor: float, n_rows: int) -> np.ndarray:
    """Whether each plain sum over n_rows may be above the floor, given its worst rounding."""
    return means > floor * (1 - (n_rows + 4000) * 2.3e-16)


class _Built(NamedTuple):
    order: Codes
    key: tuple[bytes, bytes, bool]
    root: Root


class ItemTotals:
    """What each item adds up to in the transactions that may hold all of `required`."""

    def __init__(self, database: Database, threads: Threads, required: Codes = NO_CODES) -> None:
        self._threads = threads
        self._last: _Built | None = None
        self._rows = rows = Rows(database._transactions, required, threads.flags)
        n_entries = (
            database._transactions.entries.n_entries
            * rows.n_rows
            // max(database.n_transactions, 1)
        )
        n_parts = min(threads.count, 1 + n_entries // (_ENTRIES_PER_THREAD + 8 * database.n_items))
        step = (rows.n_rows // n_parts // _ROW_ALIGNMENT + 1) * _ROW_ALIGNMENT
        starts = range(0, max(rows.n_rows, 1), step)
        self._spans = [(start, min(start + step, rows.n_rows)) for start in starts]
        self._parts = threads.map(lambda span: rows.tally(*span, threads.flags), self._spans)
        self.means, self.counts, self.n_certain = (
            sum((part[field] for part in self._parts[1:]), self._parts[0][field])
            for field in ("mean", "count", "n_certain")
        )

    def commonest(self, floor: float, *left_out: Codes) -> Codes:
        """The items that may reach this expected support, commonest first."""
        chosen = may_reach(self.means, floor, self._rows.n_rows)
        for codes in left_out:
            chosen[codes] = False
        items = np.flatnonzero(chosen).astype(np.int32)
        return items[np.argsort(-self.means[items], kind="stable")]

    def are_perfect(self, items: Codes) -> np.ndarray:
        """Whether each item is certain in all of the transactions."""
        return self.n_certain[items] == self._rows.n_rows

    def root(
        self,
        order: Codes,
        n_tail: int,
        items: Codes = NO_CODES,
        folded: Codes = NO_CODES,
        constraints: Constraints | None = None,
    ) -> Root:
        """A root for the itemset `items`, with a column for each of `order`.

        The last root serves again, as it does for top-k, if it only has a few rarer items more.
        """
        spans = None if constraints is None else constraints.spans
        key = items.tobytes(), folded.tobytes(), spans is None
        last, self._last = self._last, None
        if last is not None and last.key == key and n_tail == len(order):
            starts_alike = np.array_equal(last.order[:n_tail], order)
            if starts_alike and len(last.order) == last.root.n_tail <= 4 * n_tail:
                self._last = last
                return last.root
        del last  # before the next takes as much memory
        counts = self.counts[order].astype(np.int64)
        certain = bool((counts == self.n_certain[order]).all())
        root = Root(
            self._rows, order, n_tail, self.means[order], counts, certain, items, folded, spans
        )
        jobs = []
        earlier = np.zeros(len(order), np.intp)
        for span, part in zip(self._spans, self._parts, strict=True):
            jobs.append((*span, earlier, self._threads.flags))
            earlier = earlier + part["count"][order]
        self._threads.map(lambda job: root.fill(*job), jobs)
        self._last = _Built(order, key, root)
        return root
