"""Which rules improve on every more general rule (Bayardo et al. 1999).

A → C is compared with B → C for each proper subset B of A. The empty set is one of them, and its
confidence is the share of transactions that hold C. With a hierarchy, B may also have ancestors in
place of its items, as long as B and C make an itemset.

There are two tests. `may_improve` is quick, and runs during the search so that few rules are held.
`improve` then compares those that remain with all their generalisations.
"""

from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import EMPTY_SET, KnownSets
from ufim._base.itemset_table import ItemsetTable
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import TIE
from ufim._results.itemsets import first_arrivals
from ufim._results.rules import Splits
from ufim._search.limits import Budget


def imply(known: KnownSets, smaller: Codes, sets: Codes, wholes: Codes) -> np.ndarray:
    """Return whether each of `smaller` implies the one more item that its set has.

    It does if their supports are so close that no rule of the whole itemset can tell them apart.
    """
    return known.supports[smaller] - known.supports[sets] <= TIE / 2 * known.supports[wholes]


def have_no_implied_item(known: KnownSets, sets: Codes, wholes: np.ndarray) -> np.ndarray:
    """Return whether each set needs all its items, as an antecedent that improves must."""
    has_none = np.ones(len(sets), bool)
    for rows, items in _items_in_turn(known, sets, has_none):
        has_none[rows] = ~imply(known, known.toggle(sets[rows], items), sets[rows], wholes[rows])
    return has_none


def may_improve(known: KnownSets, rules: Splits, margin: float) -> np.ndarray:
    """Return whether each rule beats B → C where B is empty, or lacks just one item of A."""
    bar = _bar(known, rules, margin)
    is_better = known.confidences(rules.consequent, EMPTY_SET) < bar
    for rows, items in _items_in_turn(known, rules.antecedent, is_better):
        general = (known.toggle(sets[rows], items) for sets in (rules.whole, rules.antecedent))
        is_better[rows] = known.confidences(*general) < bar[rows]
    return is_better


def improve(known: KnownSets, rules: Splits, margin: float, budget: Budget) -> np.ndarray:
    """Return whether each rule beats all its generalisations. The budget limits those."""
    budget.check(2 ** int(known.lengths(rules.antecedent).max(initial=0)))
    # Only rules with one consequent can share a generalisation, so a batch holds all of those.
    order = np.argsort(rules.consequent, kind="stable")
    consequents, best = rules.consequent[order], np.empty(len(order))
    cuts = np.unique(np.searchsorted(consequents, consequents[:: tuning.RULES_COMPARED_AT_ONCE]))
    for start, stop in pairwise([*cuts.tolist(), len(order)]):
        best[order[start:stop]] = _best_general(known, rules.take(order[start:stop]), budget)
    return best < _bar(known, rules, margin)


def _bar(known: KnownSets, rules: Splits, margin: float) -> Floats:
    """Return the confidence that each rule's generalisations must stay under."""
    return known.confidences(rules.whole, rules.antecedent) * (1 - TIE) - margin


def _items_in_turn(
    known: KnownSets, sets: np.ndarray, is_open: np.ndarray
) -> Iterator[tuple[np.ndarray, Codes]]:
    """Yield the first item of each set, then the second, and so on, after those sets' positions.

    Only the sets that are true in `is_open` count. The caller closes them as it goes.
    """
    rows, lengths = np.arange(len(sets)), known.lengths(sets)
    for position in count():
        rows = rows[is_open[rows] & (lengths[rows] > position)]
        if not len(rows):
            return
        yield rows, known.sets.codes[known.sets.offsets[sets[rows]] + position]


def _best_general(known: KnownSets, rules: Splits, budget: Budget) -> Floats:
    """Return the highest confidence among the generalisations of each of these distinct rules.

    A *step* replaces one item of the antecedent by its parent. If it has none, or if that is a
    rival of another item there, the step drops the item. Such steps reach every generalisation.
    They are taken in waves, and a table numbers the rules so that each is met only once.
    """
    table, parents, n_given = ItemsetTable(), known.relations.parents, len(rules.whole)
    _numbers(table, rules.antecedent, rules.consequent)
    confidences, steps = [], []
    while len(rules.whole):
        budget.check(len(table))
        confidences.append(known.confidences(rules.whole, rules.antecedent))
        sets, n_met = known.sets.take(rules.antecedent), len(table)
        rule, item = np.arange(len(sets)).repeat(sets.lengths), sets.codes
        antecedent = known.toggle(rules.antecedent[rule], item)
        rises = parents[item] >= 0 if len(parents) else np.zeros(len(item), bool)
        raised = known.toggle(antecedent[rises], parents[item[rises]])
        rises[rises] = is_possible = known.supports[raised] > 0
        antecedent[rises] = raised[is_possible]
        reached = _numbers(table, antecedent, rules.consequent[rule])
        steps.append((n_met - len(sets) + rule, reached))

        # A parent that is a rival of the consequent gives the confidence 0, and so does no harm.
        new = first_arrivals(reached, n_met)
        rule, item, rises = rule[new], item[new], rises[new]
        whole = known.toggle(rules.whole[rule], item)
        whole[rises] = known.toggle(whole[rises], parents[item[rises]])
        rules = Splits(whole, antecedent[new], rules.consequent[rule])

    # Pass the best confidences back along the steps, until none rises any more.
    confidence, best = np.concatenate(confidences), np.zeros(len(table))
    while True:
        before = best.copy()
        for rule, reached in reversed(steps):
            np.maximum.at(best, rule, np.maximum(confidence[reached], best[reached]))
        if np.array_equal(best, before):
            return best[:n_given]


def _numbers(table: ItemsetTable, antecedent: np.ndarray, consequent: np.ndarray) -> np.ndarray:
    """Number the rules, each as a set of two codes. The consequent's is made negative."""
    pairs = np.column_stack([~consequent, antecedent])
    return table.add(np.arange(0, pairs.size + 1, 2, dtype=np.int64), pairs.ravel())
