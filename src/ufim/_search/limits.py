"""Stop early, and with advice, when a threshold lets too many itemsets through."""

from __future__ import annotations

import math
from typing import Self

from ufim._search.query import Query


class TooManyItemsetsError(ValueError):
    """More itemsets match than `max_itemsets` allows."""

    @classmethod
    def over(cls, query: Query, evidence: str = "") -> Self:
        closed = "target='closed' or 'maximal', " if query.target == "frequent" else ""
        return cls(
            f"more than max_itemsets={query.max_itemsets:,} itemsets match{evidence}. "
            f"Raise min_support or min_count, or ask for fewer with {closed}max_len or top_k; "
            "to go through them all, use ufim.stream or ufim.count, or raise max_itemsets"
        )


def family_size(length: int, n_free: int, query: Query) -> int:
    """In how many ways any of `n_free` items can join `length` items, within the length limits."""
    fewest, most = max(query.min_len - length, 0), min(query.max_len - length, n_free)
    size, ways = 0, math.comb(n_free, fewest)
    for n_added in range(fewest, most + 1):
        size += ways
        ways = ways * (n_free - n_added) // (n_added + 1)
    return size


def check_longest(query: Query, longest: int) -> None:
    """Every subset of a frequent itemset is frequent, so a long one proves that there are many."""
    n_included = len(query.include)
    if query.target != "frequent" or query.max_len_at_threshold < query.max_len:
        return
    if longest > n_included and (
        family_size(n_included, longest - n_included, query) > query.max_itemsets
    ):
        raise TooManyItemsetsError.over(query, f" (all subsets of one with {longest:,} items do)")
