"""Count exactly the transactions in which an item is in doubt, which no rounded sum can show.

The count is made on a copy of the data that keeps only the entries in question, set to 1. There an
itemset's expected support is a whole number, and so is exact.
"""

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, offsets_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.transactions import Transactions
from ufim._search.evaluator import ANY_SUPPORT, evaluator_for
from ufim._search.levels import MEAN


def count_doubts(database: Database, threads: Threads, rows: Codes) -> NDArray[np.float64]:
    """Count the transactions in which each row's last item is not certain, yet the rest occur."""
    n_items = database.n_items
    indptr, indices, data = database._transactions.entries.sparse()
    # Each entry counts as a possible item, and as a certain one, with a higher code, if it is 1.
    is_possible, is_certain = np.zeros((2, n_items), bool)
    is_possible[rows[:, :-1]] = is_certain[rows[:, -1]] = True
    kept = np.column_stack([is_possible[indices], is_certain[indices] & (data == 1)]).ravel()
    codes = np.column_stack([indices, indices + n_items]).ravel()[kept]
    entries = SparseEntries(offsets_of(kept)[2 * indptr], codes, np.ones(len(codes)))
    copy = Database._of(Transactions(entries, tuple(range(2 * n_items))))
    both = np.vstack([rows, rows])  # each row without its last item, and with it as a certain one
    both[: len(rows), -1] = -1
    both[len(rows) :, -1] += n_items
    counts = evaluator_for(both, copy, threads).sketches(both, ANY_SUPPORT, 1)[:, MEAN]
    return counts[: len(rows)] - counts[len(rows) :]
