"""The results of 0.1's miners."""

from typing import Any

from ufim._results import itemsets
from ufim._results.row import Itemset as Itemset
from ufim._results.source import DetachedSource


def Itemsets(source: Any, *fields: Any) -> itemsets.Itemsets:
    """Make today's result from the arguments of the old class."""
    if isinstance(source, tuple):  # a transformer's, which has only the items and the size
        items, n_transactions = source
        source = DetachedSource(items, n_transactions, n_transactions)
    return itemsets.Itemsets(source, *fields)
