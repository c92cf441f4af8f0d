"""The jobs that one partition does in a pass, and the functions that merge two of their answers.

A job runs where the partition is, on one thread. Its last argument is the partition, as a database
with only the items that the pass needs, numbered from 0. See backend.py for the passes.
"""

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes, Floats
from ufim._base.threads import Threads
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._data.database import Database
from ufim._search.certainty import count_doubts
from ufim._search.depth_first import DepthFirst, Task
from ufim._search.evaluator import Bands, evaluator_for
from ufim._search.levels import MEAN, SUPPORT
from ufim._search.query import Query
from ufim._search.roots import ItemTotals
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge

Surpluses = tuple[NDArray[np.int64], Floats] | None  # keys and values; None if they are too many


def sketches(criterion: Criterion, order: int, rows: Codes, database: Database) -> Floats:
    """Return each itemset's sketch and, if the verdict needs it, its certain count. These add."""
    evaluator = evaluator_for(rows, database, Threads(1))
    sums = evaluator.sketches(rows, criterion, order)
    if not criterion.counts_certain:
        return sums
    return np.column_stack([sums, evaluator.judge(rows, criterion.with_min_count(1))[:, SUPPORT]])


def doubts(rows: Codes, database: Database) -> Floats:
    """Count the transactions that may hold each row's first items but lack its last. These add."""
    return count_doubts(database, Threads(1), rows)


def bands(criterion: Criterion, rows: Codes, database: Database) -> Bands:
    """Return the mass function of each itemset's support. `convolve` merges these."""
    return evaluator_for(rows, database, Threads(1)).bands(rows, criterion)


def convolve(criterion: Criterion, a: Bands, b: Bands) -> Bands:
    """Return the mass functions of the supports in two partitions together."""
    return PooledJudge(criterion).convolve(a, b)


def pair_surpluses(
    n_required: int, first: int, quota_per_row: float, most: int, database: Database
) -> Surpluses:
    """Find the pairs whose mean, with the first `n_required` items, is over the quota here.

    Only pairs i < j with j at least `first` count. Each has the key ``i * n_items + j``, and its
    mean less the quota as its value. If there are more than `most`, the answer is None.
    """
    quota, length = quota_per_row * len(database), n_required + 2
    query = Query(Criterion("expected", max(quota, LEAST_THRESHOLD), 1), "frequent", length, length)
    required, others = np.split(np.arange(database.n_items, dtype=np.int32), [n_required])
    task = Task(required, NO_CODES, others, first - n_required)
    keys, surpluses = [np.empty(0, np.int64)], [np.empty(0)]
    totals = ItemTotals(database, Threads(1), required)
    for batch in DepthFirst(totals, query, "support", Threads(1), task).batches(most // 8 + 1):
        for rows, stats in batch.levels:
            keys.append(rows[:, -2].astype(np.int64) * database.n_items + rows[:, -1])
            surpluses.append(stats[:, MEAN] - quota)
        if sum(map(len, keys)) > most:
            return None
    return np.concatenate(keys), np.concatenate(surpluses)


def add_surpluses(most: int, a: Surpluses, b: Surpluses) -> Surpluses:
    """Merge two answers of `pair_surpluses`, adding up the values of each key."""
    if a is None or b is None:
        return None
    keys = np.concatenate([a[0], b[0]])
    order = np.argsort(keys, kind="stable")  # which merges runs that are sorted already
    keys, values = keys[order], np.concatenate([a[1], b[1]])[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return (keys[firsts], np.add.reduceat(values, firsts)) if len(firsts) <= most else None
