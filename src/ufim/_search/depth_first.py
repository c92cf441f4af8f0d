"""The depth-first search, in this process.

This module builds the root of the tree and collects the results. The walk itself is in walker.pyx,
one walker for each thread, and work_sharing.py keeps the threads busy.

Each node is an itemset with a *tail*: the items that may still extend it. An item that is certain
wherever the itemset is possible changes no probability, so it is *folded* in without a branch of
its own. For closed and maximal sets, the items outside the tail are kept as *witnesses*, which may
show that a superset is as good.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ufim._base.ragged import NO_CODES, Codes
from ufim._search.levels import Batch, batch_from
from ufim._search.query import COUNTLESS, Query
from ufim._search.root import Root
from ufim._search.roots import ItemTotals, screen_pairs
from ufim._search.walker import Walker
from ufim._search.work_sharing import WorkSharing


class Task(NamedTuple):
    """A part of a search that can be sent to another process.

    It covers `items`, with any of `folded`, and with any of `tail` so long as one of those stands
    at `first` or later. With no tail it covers `items` with at least one of `folded`.
    """

    items: Codes
    folded: Codes
    tail: Codes
    first: int


class DepthFirst:
    """One run of a query, or of one task of it.

    The totals are those of the task's items, or else of the query's included ones.
    `output` is "count", "support" (itemsets without frequentness) or "all".
    """

    def __init__(
        self, totals: ItemTotals, query: Query, output: str, task: Task | None = None
    ) -> None:
        if task is not None and len(task.tail) == 0:
            query = query._replace(min_len=max(query.min_len, len(task.items) + 1))
        root, first = _plant(totals, query, task)
        self._root, self._query, self._output = root, query, output
        self._threads = threads = totals.threads
        if task is None and query.stride == 1 and query.max_len > len(query.include) + 1:
            # Screening here lets the threads share the result, and top-k's searches use it again.
            screen_pairs(root, query.criterion.mean_floor, threads, query.target != "frequent")
        self._sharing = WorkSharing(self._new_walker(), (root, first, root.n_tail), threads)
        if task is None or len(task.tail) == 0:
            self._sharing.walkers[0].visit_root()

    @property
    def finished(self) -> bool:
        return self._sharing.finished

    def batches(self, size: int) -> Iterator[Batch]:
        yield self.next_batch(size)
        while not self.finished:
            yield self.next_batch(size)

    def next_batch(self, size: int) -> Batch:
        """Go on until about `size` itemsets are found, or for a moment."""
        self._sharing.walk_round(COUNTLESS if self._output == "count" else size, self._new_walker)
        # Itemsets stay with their walker until there are enough, which saves joining them.
        walkers = self._sharing.walkers
        is_full = any(walker.reporter.n_held * len(walkers) >= size for walker in walkers)
        return self.take(is_full or self.finished)

    def narrow(self, query: Query) -> None:
        self._query = query._replace(min_len=self._query.min_len)
        for walker in self._sharing.walkers:
            walker.narrow(self._query)

    def take(self, held_too: bool = True) -> Batch:
        """Return what has been found since the last batch."""
        walkers = self._sharing.walkers
        return batch_from([walker.reporter for walker in walkers], held_too)._replace(
            fraction=sum(walker.share_done for walker in walkers),
            irregular=any(walker.met_small_variance for walker in walkers),
        )

    def unfinished(self) -> list[Task]:
        """Return tasks that make up the rest of a one-thread run. Call it between batches."""
        (walker,) = self._sharing.walkers
        families: list[Any] = [(*each, [], 0) for each in walker.reporter.unwritten() if each[1]]
        as_codes = partial(np.array, dtype=np.int32)
        return [
            Task(as_codes(items), as_codes(folded), as_codes(tail), first)
            for items, folded, tail, first in families + walker.unvisited()
        ]

    def _new_walker(self) -> Walker:
        return Walker(self._root, self._query, self._output, self._threads.flags)


def _plant(totals: ItemTotals, query: Query, task: Task | None) -> tuple[Root, int]:
    """Build the root, and return it with the first of its columns that is to be visited."""
    items = query.include if task is None else task.items
    left_out = items, query.exclude, query.constraints.rivals_of(items)
    candidates = totals.commonest(query.criterion.mean_floor, *left_out)
    root = partial(totals.root, constraints=query.constraints, floor=query.criterion.mean_floor)
    if task is not None:
        alive = np.isin(task.tail, candidates)
        tail, first, folded = task.tail[alive], int(alive[: task.first].sum()), task.folded
    else:
        perfect = totals.are_perfect(candidates) & query.constraints.are_unrivalled(candidates)
        tail, first, folded = candidates[~perfect], 0, candidates[perfect]
    if query.target == "frequent":
        return root(tail, len(tail), items, folded), first
    if task is None:
        return root(tail, len(tail), np.sort(np.concatenate([items, folded]))), first
    witnesses = candidates[~np.isin(candidates, tail)]
    return root(np.concatenate([tail, witnesses]), len(tail), items, NO_CODES), first
