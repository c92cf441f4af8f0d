"""What one partition contributes to a pass. Items come as labels, itemsets as positions in them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends.local import Local, expected_supports
from ufim._base.ragged import Codes
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._search.levels import MEAN
from ufim._search.query import LEAST_EXPECTED_SUPPORT, Query
from ufim._stats.criterion import Criterion
from ufim._stats.pooled import PooledJudge

Floats = NDArray[np.float64]
Bands = tuple[NDArray[np.int64], NDArray[np.int64], Floats]  # see _stats/pooled.pyx
Sparse = tuple[NDArray[np.int64], Floats]  # distinct keys, and a value for each


def _with_items(database: Database, labels: list[Any]) -> tuple[Database, Codes]:
    """Add the items that this partition lacks, and return the labels' codes."""
    known = set(database.items)
    items = database.items + tuple(label for label in labels if label not in known)
    database = Database._of(database._transactions.with_items(items))
    return database, database.codes(labels)


def sketches(
    labels: list[Any], rows: Codes, criterion: Criterion, order: int, database: Database, _: int
) -> Floats:
    database, codes = _with_items(database, labels)
    rows = codes[rows]
    with Threads(1) as threads:
        sums = Local(database, threads).evaluator(rows).sketches(rows, criterion, order)
        if not PooledJudge(criterion).counts_certain:
            return sums
        certain = Local(_certain_part(database), threads)
        return np.column_stack([sums, expected_supports(certain, rows)])


def _certain_part(database: Database) -> Database:
    kept = np.flatnonzero(database.data == 1)
    indptr = np.searchsorted(kept, database.indptr).astype(np.int64, copy=False)
    entries = SparseEntries(indptr, database.indices[kept], database.data[kept])
    existence = None if database.existence is None else np.floor(database.existence)
    return Database._of(database._transactions._replace(entries=entries, existence=existence))


def bands(
    labels: list[Any], rows: Codes, criterion: Criterion, database: Database, _: int
) -> Bands:
    database, codes = _with_items(database, labels)
    rows = codes[rows]
    with Threads(1) as threads:
        found = Local(database, threads).evaluator(rows).bands(rows, criterion)
    starts, masses = zip(*found, strict=True)
    offsets = np.cumsum([0, *map(len, masses)], dtype=np.int64)
    return np.array(starts, np.int64), offsets, np.concatenate(masses)


def convolve(criterion: Criterion, a: Bands, b: Bands) -> Bands:
    return PooledJudge(criterion).convolve(a, b)


def pair_surpluses(
    labels: list[Any], n_required: int, quota_per_row: float, database: Database, _: int
) -> Sparse:
    """The pairs whose mean, with the first `n_required` items, is over this partition's quota.

    Each pair (i, j) of positions has the key ``i * len(labels) + j``, and its mean less the quota.
    """
    database, codes = _with_items(database, labels)
    positions = np.full(database.n_items, -1, np.int64)
    positions[codes] = np.arange(len(codes))
    quota, length = quota_per_row * len(database), n_required + 2
    query = Query(
        Criterion("expected", max(quota, LEAST_EXPECTED_SUPPORT), 1),
        min_len=length,
        max_len=length,
        include=np.sort(codes[:n_required]),
        exclude=np.flatnonzero(positions < 0).astype(np.int32),
    )
    keys, surpluses = [np.empty(0, np.int64)], [np.empty(0)]
    with Threads(1) as threads:
        for batch in Local(database, threads).search(query, "support").batches(1 << 18):
            for level in batch.levels:
                pairs = np.sort(positions[level.rows], axis=1)
                keys.append(pairs[:, -2] * len(labels) + pairs[:, -1])
                surpluses.append(level.stats[:, MEAN] - quota)
    return np.concatenate(keys), np.concatenate(surpluses)


def add_sparse(a: Sparse, b: Sparse) -> Sparse:
    keys = np.concatenate([a[0], b[0]])
    order = np.argsort(keys, kind="stable")  # which merges runs that are sorted already
    keys, values = keys[order], np.concatenate([a[1], b[1]])[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[firsts], np.add.reduceat(values, firsts)
