"""Corrections of p-values for the number of tests made."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

CORRECTIONS = ("search", "bonferroni", "holm", "bh")


@lru_cache(256)
def log_search_factor(n_items: int, length: int, shortest: int) -> float:
    """Return the logarithm of Webb's layered factor, in a search from `shortest` items up.

    Each length gets half of the error rate that the last one got, shared among all its itemsets.
    A longer itemset is never let off more lightly than a shorter one.
    """
    lengths = range(shortest, min(length, n_items) + 1)
    factors = [math.comb(n_items, k) * 2 ** (k - shortest + 1) for k in lengths]
    return math.log(max(factors, default=1))


def adjusted_among(p_values: NDArray[np.float64], correction: str) -> NDArray[np.float64]:
    """Adjust for just these tests: by Bonferroni, Holm, or Benjamini and Hochberg."""
    n = len(p_values)
    if correction == "bonferroni":
        return np.minimum(p_values * n, 1)
    order, adjusted = np.argsort(p_values), np.empty(n)
    if correction == "holm":
        adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(n, 0, -1))
    else:
        order = order[::-1]
        adjusted[order] = np.minimum.accumulate(p_values[order] * n / np.arange(n, 0, -1))
    return np.minimum(adjusted, 1)
