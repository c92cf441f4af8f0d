"""Rough guesses at which items of a sample are a group: sets whose sum varies little."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats
from ufim._data.groups import loops
from ufim._data.groups.evidence import NEAR, variation, where_items_meet

Members = NDArray[np.intp]

STEADY = 1 / 16  # the `variation` of a sum that is all but constant
WIDEST = 2048  # items; among more, even a small sample's correlations cost too much
_MOST_CORRELATED = 256  # items, unless they seem to be all in groups: more would slow mining down
_MANY_ITEMS = 64  # among more, a sample may hold a class too seldom for correlations
_FEW = 12  # rows for a correlation, or items for a piece of a large group
_RUN_ROWS = 32  # enough to tell where a run of items ends
_NOISE = 4.5  # standard errors, which chance gives to about one correlation in 300,000
_STRONG = 0.6  # a correlation that is worth a try, however few the rows
_RIDGE = 1e-5  # makes a Gram matrix invertible; just above its error in single precision


def seeds_in(sample: Floats) -> Iterator[Iterable[Members]]:
    """Yield the guesses of each kind: all items, adjacent ones, opposed ones, and the lightest."""
    n_items, n_rows = sample.shape
    if sample.sum(axis=0).max() <= 1 + 2 * NEAR:
        yield [np.arange(n_items)]
    runs = loops.runs_near_one(sample[:, :: -(-n_rows // _RUN_ROWS)])
    yield (np.arange(start, stop) for _, start, stop in sorted(runs))
    if n_items <= WIDEST:
        among = np.arange(n_items)
        if n_items > min(1.5 * n_rows, _MOST_CORRELATED) and variation(sample) > STEADY:
            # A few classes that share 1 are heavier than most tags.
            among = sample.sum(axis=1).argsort()[-min(n_rows, _MOST_CORRELATED) :]
        yield _opposed_sets(sample, among, skips_zeros=False)
        yield _opposed_sets(sample, among, skips_zeros=True)  # for a group that is often missing
    if n_items > _MANY_ITEMS:  # many classes that share 1 are light
        totals = np.einsum("ij->i", sample)
        order = totals.argsort()[np.sort(totals).cumsum() <= n_rows + NEAR]
        yield [order[sample[order].cumsum(axis=0).max(axis=1) <= 1 + NEAR]]


def is_promising(block: Floats) -> bool:
    """Return whether a seed makes a good part of 1, and its items offset each other."""
    met, least = where_items_meet(block), NEAR if len(block) > _FEW else 2 * NEAR
    is_heavy = met.sum() > least * met.shape[1] > 1
    return bool(is_heavy and (variation(block) < 1 - 2 * STEADY or variation(met) < NEAR))


def _opposed_sets(sample: Floats, among: Members, skips_zeros: bool) -> Iterator[Members]:
    """Yield each item with those that fall as it rises, if all the others are held still.

    A sum that hardly varies dominates the inverse of the Gram matrix. Scaled to a unit diagonal,
    that inverse is then near 1 for two items of the set, and near 0 for other pairs.
    """
    n_rows = sample.shape[1]
    common, deviations = loops.standardized(sample, among, min(_FEW, n_rows // 4), skips_zeros)
    if len(common) < 2:
        return
    gram, noise = loops.gram_matrix(deviations), min(_NOISE / n_rows**0.5, _STRONG)
    # Only the items that others cancel are worth inverting. The more items, the larger the weights
    # and the correlations that some of them have anyway.
    most_weight = 2 + 4 * len(common) / n_rows if len(among) <= _MOST_CORRELATED else -1
    pool = loops.cancelled(gram, most_weight, max(noise, _STRONG * len(common) / _MOST_CORRELATED))
    if len(pool) < 2:
        return
    items, links = np.array(common)[pool], -gram[pool][:, pool]
    if n_rows >= len(pool) + _FEW:  # or else plain correlations must do
        links = np.linalg.inv(_RIDGE * np.eye(len(pool)) - links)
        links /= np.sqrt(np.abs(np.outer(links.diagonal(), links.diagonal())))
        noise = min(_NOISE / (n_rows - len(pool)) ** 0.5, _STRONG)
    # Items that never meet need no group, and items that are high together cannot have one.
    n_held, n_high = (loops.gram_matrix(sample[items] > p) for p in (0, (1 + NEAR) / 2))
    links *= (n_held > 0) & (n_high == 0)
    np.fill_diagonal(links, 0)
    strongest = links.max(axis=1)
    for first in np.argsort(-strongest):
        if strongest[first] > noise:
            seed = np.append(first, (links[first] > strongest[first] / 2).nonzero()[0])
            strongest[seed] = 0  # they would give the same seed again
            values = sample[items[seed]]
            may_pair = (values[1:] + values[0]).max(axis=1) < 1 + NEAR / 2
            yield items[seed[np.append(True, may_pair)]]
