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

    They are listed once each, in layers by the antecedent's length, from the longest down. Then
    the highest confidence is carried back up.
    """
    lengths, keys = known.lengths(antecedent), _packed(whole, antecedent)
    layers, from_above, n_listed = [], np.empty((0, 0), np.int64), 0
    for length in range(lengths.max(), -1, -1):
        given = np.flatnonzero(lengths == length)
        layer, places = np.unique(np.append(keys[given], from_above), return_inverse=True)
        n_listed += len(layer)
        if n_listed > most_rules:
            raise TooManySetsError
        rules = (layer >> 32).astype(np.int32), layer.astype(np.int32)
        given_places, places_from_above = np.split(places.astype(np.int32), [len(given)])
        layers.append((known.confidences(*rules), given, given_places, places_from_above))
        # A row for each item that can be left out, and a column for each rule of this layer.
        from_above = np.array(
            [_packed(*_generalised(known, *rules, position)) for position in range(length)],
            np.int64,
        )

    # From the shortest up: the best under a rule is the best of, or under, its direct subrules.
    best, best_below = np.empty(len(keys)), np.zeros((0, 0))
    for length, (confidence, given, given_places, places_from_above) in enumerate(layers[::-1]):
        best_general = best_below.reshape(length, len(confidence)).max(axis=0, initial=0)
        best[given] = best_general[given_places]
        best_below = np.maximum(confidence, best_general)[places_from_above]
    return best


def _generalised(
    known: KnownSets, whole: np.ndarray, antecedent: np.ndarray, position: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rules without their antecedents' items at a position."""
    items = known.items_at(antecedent, position)
    return known.toggle(whole, items), known.toggle(antecedent, items)


def _packed(whole: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
    """Return one integer for each rule, so that equal rules can be found by sorting."""
    return whole.astype(np.int64) << 32 | antecedent


def _exceeds(confidence: np.ndarray, general: np.ndarray, margin: float) -> np.ndarray:
    return confidence * (1 - TIE) > general + margin
