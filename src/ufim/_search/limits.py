"""The budget: how large an answer may be, and the evidence on which a larger one is refused.

The miners, the rules and the findings all refuse through a `Budget`. It takes two kinds of
evidence: a count that is known to be reached, and random estimates of the answer's size.
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ufim._search.query import Query
from ufim._search.reporter import family_size

_LOG_ODDS = math.log(1e15)  # against refusing an answer that would have fitted
_STAKES = np.array([0.5, 0.1, 0.02, 0.002])  # the small ones suit very uneven estimates

# What `affordable` allows, counted in products of two probabilities.
_MOST_PRODUCTS = 4e10
_PRODUCTS_PER_ITEMSET = 4000  # what handling an itemset costs, whatever the data
_ALWAYS_AFFORDABLE = 100_000  # itemsets


class TooManyItemsetsError(ValueError):
    """More itemsets match than `max_itemsets` allows."""


class Budget:
    """A limit on the size of an answer.

    `refusal` makes the error to raise. It is given a remark on the evidence, such as
    " (a random sample suggests 1e+12 or more)", or "" where the answer was simply counted.
    """

    def __init__(self, limit: float, refusal: Callable[[str], Exception]) -> None:
        self.limit, self._refusal = limit, refusal
        self._log_winnings = np.zeros(len(_STAKES))
        self.n_estimates, self._sum_of_estimates = 0, 0.0

    @classmethod
    def for_itemsets(cls, query: Query) -> Self:
        """Return the budget that a miner's `max_itemsets` sets."""
        closed = "target='closed' or 'maximal', " if query.target == "frequent" else ""

        def refusal(evidence: str) -> Exception:
            return TooManyItemsetsError(
                f"more than max_itemsets={query.max_itemsets:,} itemsets match{evidence}. "
                f"Raise min_support or min_count, or ask for fewer with {closed}max_len or top_k; "
                "to go through them all, use ufim.stream or ufim.count, or raise max_itemsets"
            )

        return cls(query.max_itemsets, refusal)

    @property
    def estimate(self) -> float:
        """The mean of the estimates that `bet` has been given."""
        return self._sum_of_estimates / max(self.n_estimates, 1)

    def check(self, at_least: float, evidence: str = "") -> None:
        """Refuse if the answer, which is known to have at least this size, is over the limit."""
        if at_least > self.limit:
            raise self._refusal(evidence)

    def bet(self, estimates: ArrayLike) -> None:
        """Refuse once random estimates of the answer's size make it all but sure to be too large.

        Each estimate must be finite and not negative, and its expectation, given the earlier ones,
        must be no more than the true size. A few gamblers each stake a fixed share of their money
        on every estimate being above the limit. If the answer fits, they cannot expect to gain,
        so by Ville's inequality their mean wealth ever grows 1e15-fold with a chance of 1e-15.
        """
        values = np.ravel(estimates).astype(np.float64)
        self.n_estimates += len(values)
        self._sum_of_estimates += float(values.sum())
        self._log_winnings += np.log1p(np.outer(values / self.limit - 1, _STAKES)).sum(axis=0)
        if np.logaddexp.reduce(self._log_winnings) - math.log(len(_STAKES)) >= _LOG_ODDS:
            raise self._refusal(f" (a random sample suggests {self.estimate:.0e} or more)")


def affordable(n_transactions: int, density: float, length: int) -> int:
    """Return how many itemsets of this length can be examined in some tens of seconds.

    It is reckoned from counts and not from the clock, so it is the same on every machine.
    `density` is the share of the matrix that is not 0: an itemset costs a product for each
    transaction in which all its items but the last are possible.
    """
    n_products = n_transactions * density ** (length - 1) + _PRODUCTS_PER_ITEMSET
    return max(int(_MOST_PRODUCTS / n_products), _ALWAYS_AFFORDABLE)


def n_subsets(query: Query, n_free: int) -> int:
    """Count the itemsets of a wanted length that add any of `n_free` items to the included ones."""
    return family_size(len(query.include), n_free, query.min_len, query.max_len)
