"""Which rules improve on every rule with a smaller antecedent (Bayardo et al. 1999).

A → C is compared with B → C for each proper subset B of A. The empty set is one of them, and its
confidence is the share of transactions that hold C.

There are two tests. `may_improve` is quick, and runs during the search so that few rules are held.
`improve` then compares those that remain with all their generalisations.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np

from ufim._analysis import tuning_rules as tuning
from ufim._analysis.known_sets import EMPTY_SET, KnownSets, TooManySetsError
from ufim._base.tolerances import TIE
from ufim._results.rules import Splits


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
        general = _generalised(known, rules.whole[rows], rules.antecedent[rows], position)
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
    best = np.empty(len(confidence))
    # Only rules with one consequent can share a generalisation, so a batch holds all of those.
    order = np.argsort(rules.consequent, kind="stable")
    consequents = rules.consequent[order]
    cuts = np.unique(np.searchsorted(consequents, consequents[:: tuning.RULES_COMPARED_AT_ONCE]))
    for start, stop in pairwise([*cuts.tolist(), len(order)]):
        rows = order[start:stop]
        best[rows] = _best_general(known, rules.whole[rows], rules.antecedent[rows], most_rules)
    return _exceeds(confidence, best, margin)


def _best_general(
    known: KnownSets, whole: np.ndarray, antecedent: np.ndarray, most_rules: float
) -> np.ndarray:
    """Return the highest confidence among each rule's generalisations.

    The rules with the longest antecedents are replaced by those with one item less, and the rest
    is done by recursion. So each generalisation is listed once, however many rules share it.
    """
    lengths = known.lengths(antecedent)
    longest = lengths.max()
    if longest == 0:
        return np.zeros(len(whole))
    is_longest = lengths == longest
    most_rules -= np.count_nonzero(is_longest)
    if most_rules < 0:
        raise TooManySetsError
    n_others = np.count_nonzero(~is_longest)
    distinct, places = _one_item_shorter(known, whole, antecedent, is_longest)
    best_under = _best_general(known, *distinct, most_rules)
    best_at_or_under = np.maximum(known.confidences(*distinct), best_under)

    best = np.empty(len(whole))
    best[~is_longest] = best_under[places[:n_others]]
    best[is_longest] = best_at_or_under[places[n_others:]].reshape(longest, -1).max(axis=0)
    return best


def _one_item_shorter(
    known: KnownSets, whole: np.ndarray, antecedent: np.ndarray, is_longest: np.ndarray
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """List the other rules, then the longest less their first item, less their second, and so on.

    Return the distinct rules of that list, and each entry's place among them.
    """
    longest = whole[is_longest], antecedent[is_longest]
    length = known.lengths(longest[1][:1])[0]
    rules = [(whole[~is_longest], antecedent[~is_longest])]
    rules += [_generalised(known, *longest, position) for position in range(length)]
    # One integer stands for each rule, so that sorting finds the equal ones.
    keys = np.concatenate([wholes.astype(np.int64) << 32 | sides for wholes, sides in rules])
    keys, places = np.unique(keys, return_inverse=True)
    return ((keys >> 32).astype(np.int32), keys.astype(np.int32)), places.astype(np.int32)


def _generalised(
    known: KnownSets, whole: np.ndarray, antecedent: np.ndarray, position: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rules without their antecedents' items at a position."""
    items = known.items_at(antecedent, position)
    return known.toggle(whole, items), known.toggle(antecedent, items)


def _exceeds(confidence: np.ndarray, general: np.ndarray, margin: float) -> np.ndarray:
    return confidence * (1 - TIE) > general + margin
