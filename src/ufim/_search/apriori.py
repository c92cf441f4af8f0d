"""Apriori-Gen: the candidates of one level from the frequent itemsets of the level below."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._base.ragged import Codes
from ufim._base.row_index import RowIndex
from ufim._search.levels import distinct_rows

_JOINS_PER_CHUNK = 1 << 17


class Candidates:
    """The candidates from distinct, ascending rows in lexicographic order, a chunk at a time."""

    def __init__(self, level: Codes, n_chunks: int = 1) -> None:
        self._level = level
        self._index = RowIndex(level)
        # A row joins each later row that has the same prefix.
        starts_group = (level[1:, :-1] != level[:-1, :-1]).any(axis=1)
        bounds = np.concatenate([[0], np.flatnonzero(starts_group) + 1, [len(level)]])
        self._n_partners = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(1, len(level) + 1)
        n_joins = np.cumsum(self._n_partners)
        total = int(n_joins[-1]) if len(level) else 0
        step = min(_JOINS_PER_CHUNK, total // n_chunks + 1)
        cuts = np.unique(np.searchsorted(n_joins, np.arange(0, total, step), "right")).tolist()
        self.chunks = [slice(*pair) for pair in zip(cuts, [*cuts[1:], len(level)], strict=False)]

    def generate(self, chunk: slice) -> Codes:
        """Join, then drop every candidate that has an infrequent subset."""
        n_partners = self._n_partners[chunk]
        length = self._level.shape[1]
        first_joins = np.cumsum(n_partners) - n_partners
        shifts = np.arange(chunk.start + 1, chunk.stop + 1) - first_joins
        partners = np.repeat(shifts, n_partners)
        partners += np.arange(len(partners))
        left = np.empty((len(n_partners), length + 1), np.int32)
        left[:, :length] = self._level[chunk]
        candidates = np.repeat(left, n_partners, axis=0)
        candidates[:, length] = self._level[:, -1][partners]
        for column in range(length - 1):  # without either of its last two items, it is a parent
            found = self._index.find_without(candidates, column)
            candidates = candidates.take(np.flatnonzero(found >= 0), axis=0)
        return candidates


def apriori_gen(level: ArrayLike) -> NDArray[np.integer[Any]]:
    """Generate the (k+1)-itemsets all of whose k-subsets are in `level`.

    Parameters
    ----------
    level : array_like of int, shape (m, k)
        Frequent itemsets, one a row. Rows, and the items in a row, may be in any order.

    Returns
    -------
    ndarray of int, shape (c, k + 1)
        Ascending rows in lexicographic order; int32 unless an item needs more.
    """
    rows = np.asarray(level)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"level must have one row for each itemset, but has shape {rows.shape}")
    if rows.size and rows.dtype.kind not in "iu":
        raise TypeError(f"level must hold integers, not {rows.dtype}")
    items, ranks = np.unique(rows, return_inverse=True)
    ranked = np.sort(ranks.reshape(rows.shape).astype(np.int32), axis=1)
    if (repeats := np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]).any(axis=1))).size:
        raise ValueError(f"row {repeats[0]} of level repeats an item: {rows[repeats[0]].tolist()}")
    if np.array_equal(items, items.astype(np.int32)):
        items = items.astype(np.int32)
    candidates = Candidates(distinct_rows(ranked, len(items))[0])
    result = bytearray()  # grows in place, where concatenating would need the memory twice
    for chunk in candidates.chunks:
        result += items[candidates.generate(chunk)].tobytes()
    return np.frombuffer(result, items.dtype).reshape(-1, rows.shape[1] + 1)
