"""The one test of a group: its sum never exceeds 1, and chance cannot explain that.

A block is a set's columns in a sample of the rows. Evidence is minus the logarithm of the chance
that the block would stay within its limit if each column were shuffled. That chance is counted
exactly, one column at a time.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ufim._base.ragged import Floats
from ufim._data.groups.rounding import SOFTMAX_ERROR, rounding_of_sums

_AMPLE = 200  # evidence after which no other way of counting it is tried
_WIDEST_ROUNDING = 0.25  # a sum that is further off does not count as 1, however many its items
_MOST_INCOMPLETE_ROWS = 0.1  # the share that may miss 1, as where a value is missing


def fits(block: Floats) -> bool:
    """Return whether no row adds up to more than 1, beyond its rounding."""
    excess = block.sum(axis=1) - 1
    if excess.max(initial=0) <= SOFTMAX_ERROR:
        return True
    return bool((excess <= rounding_of_sums(block, (block > 0).sum(axis=1))).all())


def adds_up_to_one(block: Floats) -> bool:
    """Return whether nearly every row that is not empty adds up to 1, within its rounding."""
    sums = block.sum(axis=1)
    misses = np.abs(sums[sums > 0] - 1)
    if misses.max(initial=0) <= SOFTMAX_ERROR:
        return True
    # A zero may have been rounded down too. Many errors mostly cancel, hence the square root.
    n_errors = min(block.shape[1], 2 * block.shape[1] ** 0.5)
    allowed = min(rounding_of_sums(block, n_errors), _WIDEST_ROUNDING)
    return bool((misses > allowed).mean() <= _MOST_INCOMPLETE_ROWS)


def evidence(block: Floats, is_complete: bool) -> float:
    """Return the evidence that a block which fits is a group. `is_complete`: it adds up to 1.

    A set that adds up to less may merely be negatively associated. So a repeated row counts once,
    and zeros stay in place, lest items pass because they seldom meet. The exception is a top k,
    whose rows all hold the same number of items.
    """
    n_held = (block > 0).sum(axis=1)
    if is_complete:
        return _of_all_columns(block[n_held > 1], moves_zeros=True)
    block = block[n_held > 0]
    n_chosen = (block[:, ~block.all(axis=0)] > 0).sum(axis=1)  # besides items that are in all rows
    k = n_chosen.max(initial=0)
    is_top_k = k > 1 and (n_chosen < k).mean() <= _MOST_INCOMPLETE_ROWS
    found = _of_all_columns(block, is_top_k)
    if is_top_k and found < _AMPLE:
        found = max(found, _by_shuffling(block))
    distinct = list({row.tobytes(): at for at, row in enumerate(block.copy(order="C"))}.values())
    return min(found, evidence(block[distinct], False)) if len(distinct) < len(block) else found


def _by_shuffling(block: Floats, n_shuffles: int = 4) -> float:
    """Count the rows that exceed 1 in a few shuffles, which tells more if no sum comes near 1."""
    columns, random = _lightest_first(block).T, np.random.default_rng(0)
    limit = block.sum(axis=1).max(initial=1) + SOFTMAX_ERROR
    sums = (random.permuted(columns, axis=1).sum(axis=0) for _ in range(n_shuffles))
    # Each counts for a little less than 1 / n_shuffles, which allows for a lucky count.
    return float(sum((each > limit).sum() for each in sums) * np.log1p(1 / n_shuffles))


def _lightest_first(block: Floats) -> Floats:
    """Put the columns in an order that does not depend on the table's."""
    return block[:, np.lexsort([block.max(axis=0, initial=0), block.sum(axis=0)])]


def _of_all_columns(block: Floats, moves_zeros: bool) -> float:
    """Add up each column's evidence of fitting beside the columns that are lighter than it."""
    block = _lightest_first(block)
    found = float(of_each_column(block, block.cumsum(axis=1) - block, moves_zeros).sum())
    if found < _AMPLE and (moves_zeros or block.all()):
        # Of many small columns, none says much alone. One half beside the other says more.
        one, other = (block[:, start::2].sum(axis=1, keepdims=True) for start in (0, 1))
        found = max(found, *of_each_column(one, other, moves_zeros=True))
    return found


def of_each_column(block: Floats, others: Floats, moves_zeros: bool = False) -> Any:
    """Return each column's evidence of fitting beside the same column of `others`.

    Deal a column's values out to its rows, largest first. Each needs a free row with room for it,
    and every larger value has used up one such row. The chance is the product of those shares.
    """
    room = (block + others).max(initial=1) + SOFTMAX_ERROR - others
    is_dealt = (block > 0) | moves_zeros
    # Only the values that some row has no room for matter, and only such rows.
    is_large = block > room.min(axis=0, where=is_dealt, initial=np.inf)
    is_tight = is_dealt & (room < block.max(axis=0, initial=0))
    # One sort orders every column, if each is first moved to its own range of numbers.
    shift = 2 * np.arange(block.shape[1])
    values, rooms = np.sort((block + shift)[is_large]), np.sort((room + shift)[is_tight])
    column = np.repeat(np.arange(len(shift)), is_large.sum(axis=0))
    n_larger = np.searchsorted(values, shift + 2)[column] - 1 - np.arange(len(values))
    n_free = is_dealt.sum(axis=0)[column] - n_larger
    n_too_tight = np.searchsorted(rooms, values) - np.searchsorted(rooms, shift)[column]
    return np.bincount(column, np.log(n_free / np.maximum(n_free - n_too_tight, 1)), len(shift))
