"""Plots. They need the ``plot`` extra: matplotlib, and networkx for `network`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from ufim.plot._network import network as network
from ufim.plot._pairs import pair_lifts as pair_lifts
from ufim.plot._points import rules as rules
from ufim.plot._points import validation as validation
from ufim.plot._rows import contrast as contrast
from ufim.plot._rows import lifts as lifts
from ufim.plot._rows import top_itemsets as top_itemsets
from ufim.plot._supports import itemset_counts as itemset_counts
from ufim.plot._supports import support_distribution as support_distribution
