"""The backend for a database in this process."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends import tuning
from ufim._backends.backend import VectorJob
from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.entries import DenseEntries, SparseEntries
from ufim._data.source import Source
from ufim._data.transactions import Transactions
from ufim._search.apriori import Apriori
from ufim._search.constraints import Constraints
from ufim._search.depth_first import DepthFirst
from ufim._search.evaluator import ANY_SUPPORT, Evaluator
from ufim._search.levels import MEAN, Batch, Search, StatsRows
from ufim._search.query import NO_LIMIT, Query
from ufim._search.roots import ItemTotals
from ufim._stats.criterion import Criterion

_PAIRS_PER_BATCH = 1 << 20


def only_items(transactions: Transactions, labels: Sequence[Any]) -> Transactions:
    """Keep just these items, numbered from 0. One that the transactions lack never occurs."""
    position = dict(zip(labels, range(len(labels)), strict=True))
    new_codes = np.array([position.get(label, -1) for label in transactions.items], np.int32)
    entries, is_kept = transactions.entries, new_codes >= 0
    if is_kept.all():
        entries = entries.recoded(new_codes, len(labels))
    elif isinstance(entries, DenseEntries):
        entries = DenseEntries.of(entries.matrix[:, is_kept])
        entries = entries.recoded(new_codes[is_kept], len(labels))
    else:
        indptr, indices, data = entries
        kept = is_kept[indices]
        entries = SparseEntries(offsets_of(kept)[indptr], new_codes[indices[kept]], data[kept])
    return Transactions(entries, tuple(range(len(labels))), existence=transactions.existence)


def universal_items(source: Source, are_always_certain: NDArray[np.bool_]) -> Codes:
    """Return the items that are certain in every transaction, and have no rival."""
    items = np.arange(len(source.items), dtype=np.int32)
    are_unrivalled = Constraints(source._relations, len(items)).are_unrivalled(items)
    return items[are_always_certain & are_unrivalled]


class Local:
    """A database in this process."""

    is_in_memory = True

    def __init__(self, database: Database, threads: Threads, algorithm: str = "auto") -> None:
        self.database, self.threads = database, threads
        self.source: Source = database
        self.is_level_wise, self._may_sift = algorithm == "apriori", algorithm == "auto"

    @cached_property
    def totals(self) -> ItemTotals:
        return ItemTotals(self.database, self.threads)

    @property
    def means(self) -> Floats:
        return self.totals.means

    @property
    def are_always_certain(self) -> NDArray[np.bool_]:
        """Whether each item is certain in every transaction."""
        all_exist = self.database.existence is None
        return np.equal(self.totals.n_certain, len(self.database)) & all_exist

    @cached_property
    def universal(self) -> Codes:
        return universal_items(self.database, self.are_always_certain)

    def search(self, query: Query, output: str) -> Search:
        if self.is_level_wise:
            return Apriori(self, query, output)
        return self._depth_first(query, output)

    def _depth_first(self, query: Query, output: str) -> Search:
        return DepthFirst(self.totals_with(query.include), query, output)

    def suits_sifting(self, query: Query) -> bool:
        """Say whether closed or maximal sets are likely to be found sooner among all frequent ones.

        They are not where many values are certain, since that makes the frequent sets far more
        numerous than the answer, and gives the direct search its shortcuts. But sparse data has few
        of those, and `max_len` keeps its frequent sets few.
        """
        if query.target == "frequent" or not self._may_sift:
            return False
        items, existence = self.means > query.criterion.mean_floor, self.database.existence
        items[query.exclude] = False
        n_certain, n_values = self.totals.n_certain[items].sum(), self.totals.counts[items].sum()
        n_cells = len(self.database) * items.sum()
        if query.max_len < NO_LIMIT and n_values < tuning.DENSITY_TO_SIFT * n_cells:
            return True
        if existence is not None and n_certain:  # what may not exist is not certain
            n_certain *= np.mean(existence == 1)
        return bool(n_certain < tuning.CERTAIN_SHARE_TO_SIFT[query.target] * n_values)

    def totals_with(self, items: Codes) -> ItemTotals:
        """Return the items' totals over the transactions that may hold all of these."""
        return ItemTotals(self.database, self.threads, items) if len(items) else self.totals

    def find_pairs(self, query: Query) -> Iterator[Batch]:
        """Find frequent pairs depth-first, which takes one scan for each item."""
        return self._depth_first(query, "all").batches(_PAIRS_PER_BATCH)

    def are_perfect(self, rows: Codes) -> NDArray[np.bool_]:
        return np.equal(self.count_doubts(rows), 0)

    def count_doubts(self, rows: Codes) -> Floats:
        """Count the transactions in which each row's last item is not certain, yet the rest occur.

        No rounded sum can show that. So the count is made on a copy of the data that has only the
        entries in question, set to 1. There an expected support is a whole number, and is exact.
        """
        n_items = self.database.n_items
        indptr, indices, data = self.database._transactions.entries.sparse()
        # Each entry counts as a possible item and, if it is 1, as a certain one with a higher code.
        is_possible, is_certain = np.zeros((2, n_items), bool)
        is_possible[rows[:, :-1]] = is_certain[rows[:, -1]] = True
        kept = np.column_stack([is_possible[indices], is_certain[indices] & (data == 1)]).ravel()
        codes = np.column_stack([indices, indices + n_items]).ravel()[kept]
        entries = SparseEntries(offsets_of(kept)[2 * indptr], codes, np.ones(len(codes)))
        copy = Local(Database._of(Transactions(entries, tuple(range(2 * n_items)))), self.threads)
        both = np.vstack([rows, rows])  # each row without its last item, and with it as certain
        both[: len(rows), -1] = -1
        both[len(rows) :, -1] += n_items
        counts = copy.evaluator(both).sketches(both, ANY_SUPPORT, 1)[:, MEAN]
        return counts[: len(rows)] - counts[len(rows) :]

    def evaluator(self, rows: Codes) -> Evaluator:
        """Return an evaluator for these itemsets, and for any others of the same items."""
        return Evaluator(self.totals, self.totals.order_for(rows))

    def judge(self, rows: Codes, criterion: Criterion, infrequent_too: bool = False) -> StatsRows:
        return self.evaluator(rows).judge(rows, criterion, infrequent_too)

    def sum_over_parts(self, job: VectorJob, items: Codes, vector: NDArray[Any]) -> Any:
        part = self.database
        if not np.array_equal(items, np.arange(part.n_items)):
            labels = [part.items[code] for code in items.tolist()]
            part = Database._of(only_items(part._transactions, labels))
        return job(part, vector)
