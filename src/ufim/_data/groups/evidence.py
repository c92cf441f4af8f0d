"""The one test of a group: its sum never exceeds 1, and chance cannot explain that."""

import math

import numpy as np

from ufim._base.ragged import Floats
from ufim._data.groups.rounding import SOFTMAX_ERROR, rounding_of

NEAR = 0.25  # a sum that is further from 1 is not 1, however it was rounded
TINY = 1e-12  # keeps a ratio finite where nothing varies

_STRAYS = 0.1  # the share of transactions that may fall short, as where a value is missing
_FEWEST_SHUFFLED = 256  # transactions, so that the shuffle of a small sample is not merely lucky


def fits(block: Floats, n_judged: int | None = None) -> bool:
    """Return whether all transactions, or the first so many, stay within 1 and its rounding."""
    excess = block.sum(axis=0) - 1
    of_value, of_sum = rounding_of(block) if (excess > SOFTMAX_ERROR).any() else (0, SOFTMAX_ERROR)
    return bool((excess <= of_value * (block > 0).sum(axis=0) + of_sum)[:n_judged].all())


def adds_up_to_one(block: Floats) -> bool:
    """Return whether the items add up to 1, within rounding, nearly wherever they meet."""
    misses = np.sort(np.abs(where_items_meet(block).sum(axis=0) - 1))
    miss = misses[: len(misses) - int(_STRAYS * len(misses))].max(initial=0)
    if not SOFTMAX_ERROR < miss <= NEAR:
        return bool(miss <= SOFTMAX_ERROR)
    # A zero may have been rounded down too. Many errors mostly cancel, hence the square root.
    of_value, of_sum = rounding_of(block)
    return bool(miss <= of_value * min(len(block), 2 * len(block) ** 0.5) + of_sum)


def where_items_meet(block: Floats) -> Floats:
    """Return the transactions that hold two items or more. No other says anything of a group."""
    return block.compress((block > 0).sum(axis=0) > 1, axis=1)


def variation(block: Floats) -> float:
    """Return the variance of the items' sum, as a share of what shuffled items would give."""
    means = np.einsum("ij->i", block) / block.shape[1]
    apart = np.einsum("ij,ij", block, block) / block.shape[1] - np.square(means).sum()
    return float((block.sum(axis=0).var() + TINY) / (abs(apart) + TINY))


def evidence(block: Floats, is_complete: bool) -> float:
    """Return minus the logarithm of the chance that shuffled items would add up as these do.

    That is, to at most 1, and as near to 1 if these are near it. A set is complete if it adds up
    to 1. Any other is doubted, and so is its evidence:
    - Repeated transactions count once, and those that resemble the one before count for less.
    - Zeros are not shuffled, lest items pass because they seldom meet, and a transaction counts in
      proportion to its sum, lest low scores pass because they are opposed. A top k is spared this.
    """
    # The items are sorted, so that the shuffle does not depend on their order in the table.
    block = where_items_meet(block[np.lexsort([block.max(axis=1), block.sum(axis=1)])])
    if not is_complete:
        block = block[:, list({row.tobytes(): at for at, row in enumerate(block.T)}.values())]
    sums = np.sort(block.sum(axis=0))
    n, high = len(sums), sums.max(initial=1) + SOFTMAX_ERROR
    if n < 2 or not fits(block) or block.max() * (block > 0).sum(axis=0).max() <= high:
        return 0  # in the last case, so few values of this size would fit whatever they meant
    is_trusted = is_complete or _is_top_k(block)
    if not is_trusted and sums.mean() < 1 / 2 and (block.max(axis=1) > 1 / 2).sum() <= 2:
        return 0  # two low scores that are opposed look just like this, in any number of rows
    shuffled, low = _shuffled_sums(block, is_trusted), sums[int(_STRAYS * n)] - SOFTMAX_ERROR
    if low < 1 - NEAR:
        low = 0
    seen = (sums >= low).mean()
    chance = (np.count_nonzero((shuffled >= low) & (shuffled <= high)) + 1) / (len(shuffled) + 1)
    if chance >= seen:
        return 0
    weight = n if is_trusted else sums.sum()
    if not is_complete:
        weight *= min((np.diff(block) ** 2).mean() / block.var(axis=1).mean(), 1)
    # Chernoff's bound on a binomial.
    return weight * math.log((seen / chance) ** seen * ((1 - seen) / (1 - chance)) ** (1 - seen))


def _is_top_k(block: Floats) -> bool:
    """Return whether transactions hold equally many items, besides those that all of them hold."""
    n_chosen = (block[~block.all(axis=1)] > 0).sum(axis=0)
    return bool(n_chosen.max() > 1 and (n_chosen < n_chosen.max()).mean() <= _STRAYS)


def _shuffled_sums(block: Floats, moves_zeros: bool) -> Floats:
    """Return the transactions' sums after each item's values are shuffled among them."""
    random = np.random.default_rng(0)
    block = np.tile(block, math.ceil(_FEWEST_SHUFFLED / block.shape[1]))
    if moves_zeros:
        return np.asarray(random.permuted(block, axis=1).sum(axis=0))
    items, rows = block.nonzero()
    shuffled = rows[np.argsort(items + random.random(len(items)))]
    return np.asarray(np.bincount(shuffled, block[items, rows]), float)
