"""Plots. They need the ``plot`` extra: matplotlib, and networkx for `network`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from ufim.plot._network import network
from ufim.plot._pairs import pair_lifts
from ufim.plot._points import rules, validation
from ufim.plot._rows import contrast, lifts, top_itemsets
from ufim.plot._supports import itemset_counts, support_distribution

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
