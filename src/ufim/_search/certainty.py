"""Count exactly the transactions in which items are certain, which no rounded sum can show.

Each count is made on a copy of the data that keeps only the entries in question, set to 1. There an
itemset's expected support is a whole number, and so is exact.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, offsets_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.transactions import Transactions
from ufim._search.evaluator import ANY_SUPPORT, evaluator_for
from ufim._search.levels import MEAN


def count_certain(database: Database, threads: Threads, rows: Codes) -> NDArray[np.float64]:
    """Count the transactions in which each itemset has the probability 1."""
    indptr, indices, data = database._transactions.entries.sparse()
    kept = data == 1
    if database.existence is not None:
        kept &= np.repeat(database.existence == 1, np.diff(indptr))
    return _count_among(offsets_of(kept)[indptr], indices[kept], database.n_items, threads, rows)


def count_doubts(database: Database, threads: Threads, rows: Codes) -> NDArray[np.float64]:
    """Count the transactions in which each row's last item is not certain, yet the rest occur."""
    n_items = database.n_items
    indptr, indices, data = database._transactions.entries.sparse()
    # Each entry counts as a possible item, and as a certain one, with a higher code, if it is 1.
    is_possible, is_certain = np.zeros((2, n_items), bool)
    is_possible[rows[:, :-1]] = is_certain[rows[:, -1]] = True
    kept = np.column_stack([is_possible[indices], is_certain[indices] & (data == 1)]).ravel()
    codes = np.column_stack([indices, indices + n_items]).ravel()[kept]
    both = np.vstack([rows, rows])
    both[: len(rows), -1] = -1
    both[len(rows) :, -1] += n_items
    counts = _count_among(offsets_of(kept)[2 * indptr], codes, 2 * n_items, threads, both)
    return counts[: len(rows)] - counts[len(rows) :]


def _count_among(
    indptr: NDArray[np.int64], codes: Codes, n_items: int, threads: Threads, rows: Codes
) -> NDArray[np.float64]:
    """Count how many of these certain transactions hold each itemset."""
    entries = SparseEntries(indptr, codes, np.ones(len(codes)))
    database = Database._of(Transactions(entries, tuple(range(n_items))))
    return evaluator_for(rows, database, threads).sketches(rows, ANY_SUPPORT, 1)[:, MEAN]
