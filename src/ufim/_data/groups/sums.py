"""What groups add up to in each row of all the data, and the rows that make a sample."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._data.entries import DenseEntries, Entries
from ufim._data.groups.rounding import SOFTMAX_ERROR
from ufim._data.merging import merge_items
from ufim._data.relations import Groups

RowNumbers = NDArray[np.intp]

_EXTREME_ROWS = 16  # at each end of each group's sums
_STRIP = 4  # adjacent rows, which are much quicker to fetch than rows that lie apart


def group_sums(
    entries: Entries, groups: Groups, n_items: int
) -> Iterator[tuple[RowNumbers, Floats, Codes]]:
    """Yield for each group the rows that hold any of it, their sums and their numbers of items."""
    if isinstance(entries, DenseEntries):
        for group in groups:
            sums, n_held = np.zeros(entries.n_rows), np.zeros(entries.n_rows, np.int32)
            for code in group:
                column = entries.columns[code, : entries.n_rows]
                sums += column
                n_held += column > 0
            rows = np.flatnonzero(n_held)
            yield rows, sums[rows], n_held[rows]
    elif groups:
        group_of = group_numbers(groups, n_items)
        targets_of = offsets_of(group_of >= 0), group_of[group_of >= 0]
        (indptr, numbers, sums), n_held = merge_items(entries, targets_of, len(groups), False)
        rows = np.repeat(np.arange(entries.n_rows), np.diff(indptr))
        order = np.argsort(numbers.astype(np.min_scalar_type(len(groups))), kind="stable")
        for start, stop in pairwise(offsets_of(np.bincount(numbers, minlength=len(groups)))):
            part = order[start:stop]
            yield rows[part], sums[part], n_held[part]


def extreme_rows(entries: Entries, groups: Groups, n_items: int) -> RowNumbers:
    """Choose the rows in which each group's sum is furthest above 1, and below it."""
    chosen = [np.empty(0, np.intp)]
    for rows, sums, n_held in group_sums(entries, groups, n_items):
        if np.abs(sums - 1).max(initial=0) <= SOFTMAX_ERROR:
            continue
        excess = (sums - 1).round(9)  # so that the order of adding breaks no tie
        # Rounding allows an excess that is the same for all rows, or grows with their items.
        for distance in (excess, excess / n_held, -excess):
            off = np.flatnonzero((distance > 0) & (np.abs(excess) > SOFTMAX_ERROR))
            if len(off) > _EXTREME_ROWS:  # which spares sorting them all
                least = np.partition(distance[off], -_EXTREME_ROWS)[-_EXTREME_ROWS]
                off = off[distance[off] >= least]
            chosen.append(rows[off[np.argsort(-distance[off], kind="stable")[:_EXTREME_ROWS]]])
    return np.unique(np.concatenate(chosen))


def group_numbers(groups: Groups, n_items: int) -> Codes:
    """Return each item's group, or -1."""
    group_of = np.full(n_items, -1, np.int32)
    for number, group in enumerate(groups):
        group_of[list(group)] = number
    return group_of


def as_matrix(sample: Entries, n_items: int) -> tuple[RowNumbers, Floats]:
    """Return the items that a sample holds, and a matrix with a row for each of them."""
    if isinstance(sample, DenseEntries):
        used = np.flatnonzero(sample.columns.any(axis=1))
        columns = sample.matrix.T if len(used) == n_items else sample.matrix.T[used]
        return used, np.ascontiguousarray(columns, np.float64)
    is_used = sample.item_counts(n_items) > 0
    columns = np.zeros((np.count_nonzero(is_used), sample.n_rows))
    rows = np.repeat(np.arange(sample.n_rows), sample.row_lengths())
    columns[is_used.cumsum()[sample.indices] - 1, rows] = sample.data
    return is_used.nonzero()[0], columns


def spread_rows(n: int, most: int) -> RowNumbers:
    """Return at most so many positions below n: in strips, spread out, in step with no period."""
    if n <= most:
        return np.arange(n)
    golden_ratio = (5**0.5 - 1) / 2
    steps = np.arange(most // _STRIP)
    starts = ((steps + steps * golden_ratio % 1) * (n // _STRIP / len(steps))).astype(np.intp)
    return (_STRIP * starts[:, np.newaxis] + np.arange(_STRIP)).ravel()
