"""Which rules improve on every more general rule (Bayardo et al. 1999).

A → C is compared with B → C for each proper subset B of A. The empty set is one of them, and its
confidence is the share of transactions that hold C. With a hierarchy, B may also have ancestors in
place of its items, as long as B and C make an itemset.

There are two tests. `may_improve` is quick, and runs during the search so that few rules are held.
`improve` then compares those that remain with all their generalisations.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import EMPTY_SET, KnownSets, TooManySetsError
from ufim._base.ragged import offsets_of
from ufim._base.tolerances import TIE
from ufim._results.rules import Splits
from ufim._search.constraints import Constraints


def imply(
    known: KnownSets, smaller: np.ndarray, sets: np.ndarray, wholes: np.ndarray
) -> np.ndarray:
    """Return whether each of `smaller` implies the one more item that its set has.

    It does if their supports are so close that no rule of the whole itemset can tell them apart.
    """
    supports = known.supports
    return supports[smaller] - supports[sets] <= TIE / 2 * supports[wholes]


def have_no_implied_item(known: KnownSets, sets: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Return whether no item of each set is implied by the others."""
    has_none = np.ones(len(sets), bool)
    for position, rows in _positions(known.lengths(sets), has_none):
        smaller = known.toggle(sets[rows], known.items_at(sets[rows], position))
        has_none[rows] = ~imply(known, smaller, sets[rows], wholes[rows])
    return has_none


def may_improve(known: KnownSets, rules: Splits, margin: float) -> np.ndarray:
    """Return the positions of the rules that beat B → C where B is empty, or lacks one item."""
    confidence = known.confidences(rules.whole, rules.antecedent)
    is_better = _exceeds(confidence, known.confidences(rules.consequent, EMPTY_SET), margin)
    for position, rows in _positions(known.lengths(rules.antecedent), is_better):
        general = _without_item(known, rules.whole[rows], rules.antecedent[rows], position)
        is_better[rows] = _exceeds(confidence[rows], known.confidences(*general), margin)
    return np.flatnonzero(is_better)


def _positions(lengths: np.ndarray, is_open: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each position, with the sets that have an item there and are true in `is_open`.

    The caller closes sets as it goes, and those are not yielded again.
    """
    rows = np.arange(len(lengths))
    for position in count():
        rows = rows[is_open[rows] & (lengths[rows] > position)]
        if not len(rows):
            return
        yield position, rows


def improve(known: KnownSets, rules: Splits, margin: float, most_rules: float) -> np.ndarray:
    """Return whether each rule beats all its generalisations. Raise past `most_rules` of those."""
    lengths = known.lengths(rules.antecedent)
    if lengths.max(initial=0) > np.log2(most_rules):
        raise TooManySetsError
    confidence = known.confidences(rules.whole, rules.antecedent)
    best, generalisations = np.empty(len(confidence)), _Generalisations(known)
    # Only rules with one consequent can share a generalisation, so a batch holds all of those.
    order = np.argsort(rules.consequent, kind="stable")
    consequents = rules.consequent[order]
    cuts = np.unique(np.searchsorted(consequents, consequents[:: tuning.RULES_COMPARED_AT_ONCE]))
    for start, stop in pairwise([*cuts.tolist(), len(order)]):
        rows = order[start:stop]
        best[rows] = generalisations.best(rules.whole[rows], rules.antecedent[rows], most_rules)
    return _exceeds(confidence, best, margin)


class _Generalisations:
    """Lists the more general rules, a step at a time.

    A step replaces one item of the antecedent by its parent. If it has none, or if no itemset may
    hold the parent with the rule's other items, the step drops it. Such steps reach every
    generalisation. Each lowers the antecedent's *height*: its items and their ancestors, counted.
    """

    def __init__(self, known: KnownSets) -> None:
        self._known = known
        relations = known.source._relations  # type: ignore[attr-defined]
        self._parents = relations.parents
        self._constraints = Constraints(relations, len(known.source.items))
        self._item_heights, ancestors = np.ones(len(self._parents), np.int64), self._parents
        while (ancestors >= 0).any():
            self._item_heights += ancestors >= 0
            ancestors = np.where(ancestors >= 0, self._parents[ancestors], -1)

    def best(self, whole: np.ndarray, antecedent: np.ndarray, most_rules: float) -> np.ndarray:
        """Return the highest confidence among each rule's generalisations.

        The rules with the highest antecedents are replaced by those one step on, and the rest is
        done by recursion. So each generalisation is listed once, however many rules share it.
        """
        known, heights = self._known, self._heights(antecedent)
        if heights.max() == 0:
            return np.zeros(len(whole))
        is_highest = heights == heights.max()
        most_rules -= np.count_nonzero(is_highest)
        if most_rules < 0:
            raise TooManySetsError
        others = np.flatnonzero(~is_highest)
        stepped = [rows for _, rows in _positions(known.lengths(antecedent), is_highest)]
        keys = [_keys(whole[others], antecedent[others])]
        for position, rows in enumerate(stepped):
            keys.append(_keys(*self._step(whole[rows], antecedent[rows], position)))
        distinct_keys, places = np.unique(np.concatenate(keys), return_inverse=True)
        places_by_part = np.split(places.astype(np.int32), np.cumsum(list(map(len, keys))))
        distinct = (distinct_keys >> 32).astype(np.int32), distinct_keys.astype(np.int32)
        del keys, places, distinct_keys  # or every level of the recursion would hold its own

        best_under = self.best(*distinct, most_rules)
        best_at_or_under = np.maximum(known.confidences(*distinct), best_under)
        best = np.zeros(len(whole))
        best[others] = best_under[places_by_part[0]]
        for rows, reached in zip(stepped, places_by_part[1:], strict=False):
            best[rows] = np.maximum(best[rows], best_at_or_under[reached])
        return best

    def _heights(self, sets: np.ndarray) -> np.ndarray:
        if not len(self._parents):
            return self._known.lengths(sets)
        chosen = self._known.sets.take(sets)
        return np.diff(offsets_of(self._item_heights[chosen.codes])[chosen.offsets])

    def _step(
        self, whole: np.ndarray, antecedent: np.ndarray, position: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rules one step on, at their antecedents' items at a position."""
        known = self._known
        shorter = _without_item(known, whole, antecedent, position)
        if len(self._parents):
            parents = self._parents[known.items_at(antecedent, position)]
            rises = parents >= 0
            for places, rest in known.sets.take(shorter[0]).by_length():
                rises[places] &= self._constraints.allow(np.column_stack([rest, parents[places]]))
            for sets in shorter:
                sets[rises] = known.toggle(sets[rises], parents[rises])
        return shorter


def _keys(whole: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
    """Return one integer for each rule, so that sorting finds the equal ones."""
    return whole.astype(np.int64) << 32 | antecedent


def _without_item(
    known: KnownSets, whole: np.ndarray, antecedent: np.ndarray, position: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rules without their antecedents' items at a position."""
    items = known.items_at(antecedent, position)
    return known.toggle(whole, items), known.toggle(antecedent, items)


def _exceeds(confidence: np.ndarray, general: np.ndarray, margin: float) -> np.ndarray:
    return confidence * (1 - TIE) > general + margin
