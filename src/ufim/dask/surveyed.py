"""Passes over partitions whose values are checked, transactions whole, and model known."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends import tuning
from ufim._backends.local import only_items
from ufim._base.ragged import NO_CODES, Codes, runs_of
from ufim._data import entries
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.transactions import Transactions
from ufim.dask.model import PartitionModel
from ufim.dask.passes import Answer
from ufim.dask.placement import Placement
from ufim.dask.survey import Survey


class Surveyed:
    """Makes the passes that a backend needs, and knows what the survey found under this model.

    `n_empty` more transactions, which `transactions=` adds, come last and are in no partition.
    """

    def __init__(
        self, placement: Placement, model: PartitionModel, found: Survey, n_empty: int
    ) -> None:
        self.placement, self.model, self.n_empty = placement, model, n_empty
        self.items = model.leaves if model.forest is None else model.forest.items
        self._n_rows, self._sizes = found.n_rows, np.add(found.n_rows, found.n_entries)
        self.n_transactions = sum(found.n_rows) + n_empty
        self.expected_n_transactions: float = self.n_transactions
        if found.existence:
            self.expected_n_transactions = math.fsum([*found.existence, n_empty])
        self.size = int(self._sizes.sum()) + n_empty  # entries plus transactions
        # The most that a job is given, unless it asks for `least_size`.
        self.most_rows = max(sum(found.n_rows[run]) for run in self._runs(0))
        totals = found.totals_of(self.items)
        self.item_sketches = totals[:, :-1].copy()
        self.are_always_certain = totals[:, -1] == self.n_transactions

    def run(
        self,
        name: str,
        job: Callable[..., Answer],
        merge: Callable[[Answer, Answer], Answer],
        items: Codes,
        n_threads: int,
        *vectors: NDArray[Any],
        least_size: int = 0,
    ) -> Answer:
        """Merge the job's answers for all partitions, which have only `items`, numbered from 0.

        The job is given a partition, and its share of each vector. Neighbours are joined until they
        have `least_size` entries, as far as memory allows.
        """
        labels, model = [self.items[code] for code in items.tolist()], self.model
        parts, shares = self.placement.whole(), list(map(self.by_partition, vectors))

        def select(part: Transactions, number: int) -> tuple[Any, ...]:
            return only_items(model.apply(part, number), labels), *(s[number] for s in shares)

        def run_on_joined(selected: list[tuple[Any, ...]]) -> Answer:
            neighbours, *pieces = zip(*selected, strict=True)
            return job(Database._of(_joined(neighbours)), *map(np.concatenate, pieces))

        to_read, runs = model.labels_to_read(labels), self._runs(least_size)
        answers = parts.each(name, select, to_read, runs, run_on_joined)
        answer = parts.scheduler.merged(name, merge, answers, n_threads)
        if self.n_empty and vectors:  # empty transactions matter only through their values
            empty = Database._of(self._empty(len(labels)))
            return merge(answer, job(empty, *(each[-1] for each in shares)))
        return answer

    def by_partition(self, vector: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut up a vector in a `Database`'s order. The last piece is for the added empty rows."""
        own, added = np.split(vector, [sum(self._n_rows)])
        return [*np.split(self.placement.as_placed(own), np.cumsum(self._n_rows)[:-1]), added]

    def gather(self, items: Codes, n_threads: int) -> Transactions:
        """Fetch all the transactions, in the partitions' order, with only `items`."""
        parts = self.run("gather", lambda db: [db._transactions], operator.add, items, n_threads)
        if self.n_empty:
            parts.append(self._empty(len(items)))
        return _joined(parts)

    def _empty(self, n_items: int) -> Transactions:
        nothing = SparseEntries(np.zeros(self.n_empty + 1, np.int64), NO_CODES, np.empty(0))
        return Transactions(nothing, tuple(range(n_items)))

    def _runs(self, least_size: int) -> list[slice]:
        """Return the runs of neighbouring partitions that one task joins."""
        size = max(min(least_size, tuning.USUAL_PARTITION_SIZE), tuning.LEAST_TASK_SIZE)
        return runs_of(self._sizes, size)


def _joined(parts: Sequence[Transactions]) -> Transactions:
    """Join partitions that have the same items. Added empty transactions surely exist."""
    if len(parts) == 1:
        return parts[0]
    joined = Transactions(entries.concat([part.entries for part in parts]), parts[0].items)
    if parts[0].existence is None:
        return joined
    existence = [np.ones(p.entries.n_rows) if p.existence is None else p.existence for p in parts]
    return joined._replace(existence=np.concatenate(existence))
