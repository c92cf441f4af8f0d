"""Rough guesses at which columns of a sample are a group, the likeliest first.

The Gram matrix gives them in any order. Runs of adjacent columns are quicker to complete, and show
even where the columns are too many for it or for the rows. The last guess is all that remain.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats

Members = NDArray[np.intp]

MOST_PAIRED_ITEMS = 512  # the Gram matrix of more would cost as much as mining them
MOST_ROUNDED_SUM = 1.5  # a sum above this is taken to be more than 1, however it was rounded
SPARE_ROWS = 12  # with no more rows than columns, some combination always has a steady sum


def seeds_in(sample: Floats, is_free: NDArray[np.bool_]) -> Iterator[list[Members]]:
    """Yield the guesses of each kind. The caller updates `is_free` as it finds groups."""
    free = is_free.nonzero()[0]
    block = sample.T[free].T
    if block.sum(axis=1).max() <= MOST_ROUNDED_SUM:
        yield [free]
    n_spare, is_narrow = len(block) - len(free), len(free) <= MOST_PAIRED_ITEMS
    gram_can_tell = is_narrow and n_spare >= max(SPARE_ROWS, len(free) // 2)
    seeds = []
    # If all the columns are in groups, their sum is steady, and a large Gram matrix pays too.
    if gram_can_tell or ((is_narrow or n_spare >= SPARE_ROWS) and is_steady(block)):
        seeds = _opposed_sets(block)
    if seeds or not gram_can_tell:
        yield [free[run] for run in _adjacent_runs(block)]
        yield [free[seed] for seed in seeds]
        if not gram_can_tell:
            chosen = _most_opposed(block)
            yield [free[chosen[seed]] for seed in _opposed_sets(block[:, chosen])]
        yield [is_free.nonzero()[0]]


def never_both_high(block: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Return for each pair of columns whether no row has both clearly over a half."""
    is_high = (block > 0.56).astype(np.float32)
    return np.asarray(is_high.T @ is_high == 0)


def is_steady(block: Floats) -> bool:
    """Return whether the sum of the columns varies far less than they do.

    Short baskets of one length have a steady sum too, so most of the columns must not be rare.
    """
    is_common = 50 * np.count_nonzero(block) > block.size
    return bool(is_common and 16 * block.sum(axis=1).var() < block.var(axis=0).sum())


def _opposed_sets(block: Floats) -> list[Members]:
    """Return the sets of columns that fall as each other rise."""
    if block.all():
        return _linked_sets(block, block - block.sum(axis=0) / len(block), True)
    is_held = block > 0
    common = (is_held.sum(axis=0) >= 4).nonzero()[0]  # rarer columns would only seem alike
    block, held = block[:, common], is_held[:, common].astype(float)
    sums, n_meetings = block.sum(axis=0), held.T @ held
    seeds = _linked_sets(block, block - sums / len(block), n_meetings > 0)
    # Deviations from the mean of the values above 0 show a group that many rows lack.
    meet_often = n_meetings >= SPARE_ROWS
    if _has_pairs(meet_often):
        seeds += _linked_sets(block, block - held * (sums / n_meetings.diagonal()), meet_often)
    return [common[seed] for seed in seeds]


def _linked_sets(
    block: Floats, deviations: Floats, may_pair: NDArray[np.bool_] | bool
) -> list[Members]:
    """Return each column with those that fall as it rises, if all the others are held still.

    A sum that barely varies dominates the inverse of the Gram matrix. Scaled to a unit diagonal,
    that inverse is then near 1 for two columns of the set, and near 0 for other pairs.
    """
    n_rows, n_columns = block.shape
    gram = deviations.T @ deviations
    gram.flat[:: n_columns + 1] = scatter = gram.diagonal() * (1 + 1e-6) + 1e-12  # now invertible
    inverse = np.linalg.inv(gram)
    scale = np.sqrt(inverse.diagonal())
    beyond_noise = min(4.5 / max(n_rows - n_columns, 1) ** 0.5, 0.7)
    is_linked = (inverse > beyond_noise * scale * scale[:, np.newaxis]) & may_pair
    if not _has_pairs(is_linked):
        return []
    is_linked = (is_linked & never_both_high(block)) | np.eye(n_columns, dtype=bool)
    best_explained = np.argsort(-scatter * scale**2)
    return [
        is_linked[at].nonzero()[0]
        for at in best_explained[is_linked.sum(axis=1)[best_explained] > 1]
    ]


def _has_pairs(square: NDArray[np.bool_]) -> bool:
    return bool(np.count_nonzero(square) > np.count_nonzero(square.diagonal()))


def _most_opposed(block: Floats) -> Members:
    """Return the columns with the most negative correlations: few enough for a Gram matrix."""
    rows = block[:: len(block) // 160 + 1]
    common = np.flatnonzero((rows > 0).sum(axis=0) >= min(SPARE_ROWS, len(rows)))
    if not 1 < len(common) <= 4 * MOST_PAIRED_ITEMS:
        return common[:0]
    scaled = rows.T[common].astype(np.float32) + 1  # rid of tiny values, which are slow to multiply
    scaled -= scaled.mean(axis=1, keepdims=True)
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-6
    n_chosen = min(max(len(block) - SPARE_ROWS, len(block) // 2), 96)
    return common[np.argsort((scaled @ scaled.T).min(axis=0))[:n_chosen]]


def _adjacent_runs(block: Floats) -> list[Members]:
    """Return the runs of columns whose sum stays near 1, or is 0, while they vary."""
    rows = block[np.arange(-8, 8) % len(block)]  # the last rows of a sample hold its rare items
    totals = np.hstack([np.zeros((len(rows), 1)), rows]).cumsum(axis=1)
    # The first row to come near 1 shows roughly where a run ends, and so which rows hold it.
    # It then ends where the sums of those rows are nearest to 1 on average.
    stops = np.min([np.searchsorted(row[:-1], row + 0.9) for row in totals], axis=0)
    n_holding, overall = (totals[:, stops] > totals).sum(axis=0), totals.sum(axis=0)
    stops = np.searchsorted((overall[:-1] + overall[1:]) / 2, overall + n_holding - 1e-9)
    sums, scatter = totals[:, stops] - totals, np.append(0, rows.var(axis=0).cumsum())
    misfit = ((sums - (sums > 0)) ** 2).mean(axis=0)
    starts = np.flatnonzero(8 * misfit < scatter[stops] - scatter)
    # A run of single items near 1 divides nothing.
    n_values = np.append(0, (rows > 0).sum(axis=0).cumsum())
    starts = starts[n_values[stops[starts]] - n_values[starts] >= n_holding[starts] + 4]
    return [np.arange(start, stops[start]) for start in starts[np.argsort(misfit[starts])]]
