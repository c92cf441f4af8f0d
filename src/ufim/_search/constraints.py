"""Which items may not meet in an itemset: those of one exclusive group, or of one lineage."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes
from ufim._data.relations import Relations


class Constraints:
    """Each item has a span of integers, and two items are *rivals* if their spans overlap.

    The members of an exclusive group share one span, and a parent's covers its children's.
    `spans` has a row (start, stop) for each item, or is None where no item has a rival.
    """

    def __init__(self, relations: Relations | None = None, n_items: int = 0) -> None:
        self.spans: Codes | None = None
        if relations is not None and (relations.groups or len(relations.parents)):
            self.spans = _spans(relations, n_items)

    def rivals_of(self, items: Codes) -> Codes:
        """Return the other items that are a rival of any of these."""
        if self.spans is None or not len(items):
            return NO_CODES
        others = np.setdiff1d(np.arange(len(self.spans), dtype=np.int32), items)
        return others[_n_overlaps(self.spans[others], self.spans[items]) > 0]

    def are_unrivalled(self, items: Codes, within: NDArray[Any] | None = None) -> NDArray[np.bool_]:
        """Say whether each item has no rival among them, or among those equal to it in `within`."""
        if self.spans is None:
            return np.ones(len(items), bool)
        spans = self.spans[items]
        if within is not None:
            spans = spans + within[:, np.newaxis].astype(np.int64) * len(self.spans)
        return _n_overlaps(spans, spans) == 1

    def may_meet(self, items: Codes, others: Codes) -> NDArray[np.bool_]:
        """Say whether each item differs from its other, and is no rival of it. They broadcast."""
        if self.spans is None:
            return np.not_equal(items, others)
        starts, stops = self.spans.T
        return (stops[items] <= starts[others]) | (stops[others] <= starts[items])

    def allow(self, rows: Codes) -> NDArray[np.bool_]:
        """Say whether each row of distinct items is free of rivals."""
        if self.spans is None:
            return np.ones(len(rows), bool)
        # Disjoint spans end in the order in which they start.
        starts, stops = (np.sort(ends[rows], axis=1) for ends in self.spans.T)
        return np.logical_and.reduce(stops[:, :-1] <= starts[:, 1:], axis=1)


def _n_overlaps(spans: Codes, others: Codes) -> NDArray[np.intp]:
    """Count how many of `others` overlap each span."""
    n_started = np.searchsorted(np.sort(others[:, 0]), spans[:, 1], "left")
    return n_started - np.searchsorted(np.sort(others[:, 1]), spans[:, 0], "right")


def _spans(relations: Relations, n_items: int) -> Codes:
    """Number the forest in preorder, with each exclusive group as one leaf.

    An item outside a group is an ancestor of all its members or of none, so a group has one place.
    """
    node_of = list(range(n_items))
    for group in relations.groups:
        for member in group:
            node_of[member] = group[0]
    if not len(relations.parents):
        return np.add.outer(node_of, [0, 1]).astype(np.int32)
    parent_of = {
        node_of[item]: node_of[parent]
        for item, parent in enumerate(relations.parents.tolist())
        if parent >= 0 and node_of[parent] != node_of[item]
    }
    children: dict[int, list[int]] = {}
    for node in dict.fromkeys(node_of):
        children.setdefault(parent_of.get(node, -1), []).append(node)
    spans = np.zeros((n_items, 2), np.int32)
    n_entered, to_do = 0, [(node, False) for node in children[-1]]
    while to_do:
        node, is_leaving = to_do.pop()
        spans[node, int(is_leaving)] = n_entered
        if not is_leaving:
            n_entered += 1
            to_do += [(node, True), *((child, False) for child in children.get(node, ()))]
    return spans[node_of]
