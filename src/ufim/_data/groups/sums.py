"""What groups add up to in each row of all the data, and the rows that make a sample."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats, offsets_of, renumber
from ufim._data.csr import group_by_row, merge_items
from ufim._data.entries import DenseEntries, Entries
from ufim._data.groups.rounding import SOFTMAX_ERROR
from ufim._data.relations import Groups

RowNumbers = NDArray[np.intp]

_STRIP = 4  # adjacent rows, which are much quicker to fetch than rows that lie apart
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def group_sums(
    entries: Entries, groups: Groups, n_items: int
) -> Iterator[tuple[RowNumbers, Floats]]:
    """Yield for each group the rows that hold any of it, and their sums."""
    if isinstance(entries, DenseEntries):
        for group in groups:
            sums = np.zeros(entries.n_rows)
            for code in group:
                sums += entries.matrix[:, code]
            yield np.flatnonzero(sums > 0), sums[sums > 0]
    elif groups:
        group_of = np.full(n_items, -1, np.int32)
        for number, group in enumerate(groups):
            group_of[list(group)] = number
        targets_of = offsets_of(group_of >= 0), group_of[group_of >= 0]
        indptr, numbers, sums = merge_items(entries, targets_of, len(groups), adds=True)
        rows = np.repeat(np.arange(entries.n_rows, dtype=np.int32), np.diff(indptr))
        starts, rows, sums = group_by_row(numbers, rows, sums, len(groups))
        for start, stop in pairwise(starts):
            yield rows[start:stop].astype(np.intp), sums[start:stop]


def extreme_rows(entries: Entries, groups: Groups, n_items: int, each: int = 16) -> RowNumbers:
    """Choose the rows with each group's highest and lowest sums, of those that are not 0 or 1."""
    chosen = [np.empty(0, np.intp)]
    for rows, sums in group_sums(entries, groups, n_items):
        is_off = np.abs(sums - 1) > SOFTMAX_ERROR
        rows, sums = rows[is_off], sums[is_off].round(9)  # so the order of adding breaks no tie
        for keys in (sums, -sums):
            # Only the rows that can be among the first are sorted.
            first = keys <= (np.partition(keys, each)[each] if len(keys) > each else np.inf)
            chosen.append(rows[first][keys[first].argsort(kind="stable")[:each]])
    return np.unique(np.concatenate(chosen))


def as_matrix(sample: Entries, n_items: int) -> tuple[RowNumbers, Floats]:
    """Return the items that a sample holds, and a matrix with a row for each of them."""
    if isinstance(sample, DenseEntries):
        used = np.nonzero(sample.columns.any(axis=1))[0]
        held = sample.matrix.T if len(used) == n_items else sample.matrix.T[used]
        return used, np.ascontiguousarray(held, np.float64)
    used, positions = renumber(sample.indices, n_items)
    matrix = np.zeros((len(used), sample.n_rows))
    matrix[positions, np.repeat(np.arange(sample.n_rows), sample.row_lengths())] = sample.data
    return used, matrix


def spread_rows(n: int, most: int) -> RowNumbers:
    """Return at most so many positions below n: in strips, spread out, in step with no period."""
    if n <= most:
        return np.arange(n)
    steps = np.arange(most // _STRIP)
    starts = ((steps + steps * _GOLDEN_RATIO % 1) * (n // _STRIP / len(steps))).astype(np.intp)
    return (_STRIP * starts[:, np.newaxis] + np.arange(_STRIP)).ravel()
