"""Plots. They need the ``plot`` extra: matplotlib, and networkx for `network`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from ufim.plot._contrast import contrast
from ufim.plot._counts import itemset_counts
from ufim.plot._distribution import support_distribution
from ufim.plot._lifts import lifts
from ufim.plot._network import network
from ufim.plot._pairs import pair_lifts
from ufim.plot._rules import rules
from ufim.plot._top import top_itemsets
from ufim.plot._validation import validation

__all__ = [
    "contrast",
    "itemset_counts",
    "lifts",
    "network",
    "pair_lifts",
    "rules",
    "support_distribution",
    "top_itemsets",
    "validation",
]
