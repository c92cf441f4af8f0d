"""Find the rules of any itemsets, asking the data for the supports that they lack.

Each itemset starts as a *root*, with all the items that may stand there in its antecedent. A *move*
takes one item from the antecedent to the consequent, and never raises a rule's confidence, in any
possible world. So, as in Agrawal and Srikant's ap-genrules, only rules that pass are extended. A
rule's *choices* are the items that it may move: those after the one that its parent moved, less
those whose move made the parent fail.

The search goes level by level, on arrays of many rules at once. Sets are numbers in `KnownSets`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.given_itemsets import cell_keys
from ufim._analysis.improvement import have_no_implied_item, imply, improve, may_improve
from ufim._analysis.known_sets import EMPTY_SET, KnownSets
from ufim._analysis.probable_rules import ProbableRules
from ufim._base.ragged import Codes, Floats, expand, offsets_of, runs_of
from ufim._base.tolerances import TIE
from ufim._results.itemsets import Itemsets, first_arrivals
from ufim._results.rules import Splits
from ufim._results.sets import Sets
from ufim._search.limits import Budget

USUAL_MAX_RULES = 20_000_000
_NEW_CODES_PER_RULE = 2  # at the usual limit, 160 MB of sets that the result did not hold
_ITEMS_THAT_STAND_FOR_ALL = 64  # if none implies another, they alone have too many subsets
_TOO_MANY_FOUND = (
    "there are more than {:,} rules{}: raise min_confidence, set max_consequent_len=1, mine fewer "
    "or shorter itemsets (top_k, max_len), or raise max_rules"
)
_TOO_MANY_COMPARED = (
    "min_improvement would compare too many rules, since each subset of an antecedent gives one: "
    "mine shorter itemsets (max_len), name the antecedents, or raise max_rules above {:,}"
)


class TooManyRulesError(ValueError):
    """There are more than `max_rules` rules."""


def rule_budget(limit: float, message: str = _TOO_MANY_FOUND) -> Budget:
    """Return the budget that refuses more than so many rules."""
    return Budget(limit, lambda evidence: TooManyRulesError(message.format(limit, evidence)))


class RuleQuery(NamedTuple):
    """Which rules are wanted. A side's items are a mask over the codes."""

    min_confidence: float
    tau: float | None
    min_improvement: float | None
    max_consequent_len: float
    max_rules: float
    in_antecedent: np.ndarray
    in_consequent: np.ndarray


class _RuleBatch(NamedTuple):
    """Rules, each of which has the choices ``items[start : start + n_choices]``."""

    rules: Splits
    items: Codes
    start: np.ndarray
    n_choices: np.ndarray


class RuleSearch:
    """One search for rules. If it finds none, its attributes say how near it came."""

    def __init__(self, known: KnownSets, found: Itemsets, query: RuleQuery) -> None:
        self._known, self._query = known, query
        numbers = known.admit(found.itemsets, found.expected_support, found.variance)
        self._probable = None
        if query.tau is not None:
            self._probable = ProbableRules(known, found, numbers, query.min_confidence, query.tau)
        # A repeated itemset is split once, and one that never occurs not at all.
        rows = first_arrivals(numbers, EMPTY_SET + 1)
        rows = rows[found.expected_support[rows] > 0]
        self._wholes, self._itemsets = numbers[rows], found.itemsets.at(rows)
        self._budget = rule_budget(query.max_rules)
        if query.min_improvement is not None:
            # Rules that do not improve are not held, but looking at them takes time. In a long
            # itemset each brings long sets, which cost more than their number says.
            self._budget = rule_budget(max(query.max_rules, USUAL_MAX_RULES))
            self._comparisons = rule_budget(self._budget.limit, _TOO_MANY_COMPARED)
            # The sets' budget counts codes, but its refusal names the limit on rules.
            known.budget = rule_budget(self._budget.limit, _TOO_MANY_COMPARED)
            known.budget.limit = len(found.codes) + _NEW_CODES_PER_RULE * self._budget.limit
        self._kept: list[tuple[np.ndarray, ...]] = []  # rules' sets, and then any probabilities
        self.n_passed = 0  # before min_improvement
        self.best_failed = 0.0, EMPTY_SET, EMPTY_SET  # a confidence, whole itemset and antecedent

    def run(self) -> tuple[Splits, dict[str, np.ndarray]]:
        """Return the rules in order, and their added columns."""
        known, query, roots = self._known, self._query, self._roots()
        level = list(self._extend(roots))
        if level and query.max_consequent_len > 1:
            self._refuse_if_hopeless(roots.rules, level)
        while level:
            level = [children for batch in level for children in self._extend(batch)]
        kept = [np.concatenate(column) for column in zip(*self._kept, strict=True)]
        if query.min_improvement is not None:
            improves = improve(known, Splits(*kept[:3]), query.min_improvement, self._comparisons)
            kept = [column[improves] for column in kept]
            rule_budget(query.max_rules).check(len(kept[0]))
        if not query.in_antecedent.all():  # then the roots' consequents differ in length
            order = np.lexsort((kept[0], known.lengths(kept[2])))
            kept = [column[order] for column in kept]
        return Splits(*kept[:3]), {} if query.tau is None else {"probability": kept[3]}

    def _roots(self) -> _RuleBatch:
        """Split each itemset with the smallest consequent that the sides allow, even none."""
        known, query, itemsets = self._known, self._query, self._itemsets
        left, right = map(itemsets.restricted, (query.in_antecedent, ~query.in_antecedent))
        fits = (left.lengths > 0) & (right.lengths <= query.max_consequent_len)
        fits &= right.restricted(~query.in_consequent).lengths == 0
        roots = Splits(self._wholes, self._wholes.copy(), np.full_like(self._wholes, EMPTY_SET))
        # A root that has a consequent is a rule already, and goes on only if it passes.
        rows = np.flatnonzero(fits & (right.lengths > 0))
        roots.antecedent[rows] = known.add(left.take(rows))
        roots.consequent[rows] = known.add(right.take(rows))
        fits[rows], scores = self._test(roots.whole[rows], roots.antecedent[rows])
        self._keep(roots.take(rows[fits[rows]]), scores[fits[rows]])
        movable = left.restricted(query.in_consequent)
        start = movable.offsets[movable.rows]
        return _RuleBatch(roots.take(fits), movable.codes, start[fits], movable.lengths[fits])

    def _extend(self, batch: _RuleBatch) -> Iterator[_RuleBatch]:
        """Keep and yield the rules that pass with one more item in the consequent."""
        known, lengths = self._known, self._known.lengths(batch.rules.antecedent)
        n_choices = batch.n_choices * self._can_move(batch.rules.whole, lengths)
        for run in runs_of(n_choices * lengths, tuning.RULE_CODES_AT_ONCE):
            offsets, cells = expand(batch.start[run], n_choices[run])
            rules, items = batch.rules.take(run), batch.items[cells]
            # A move is a position in `items`, and its parent is one in `rules`.
            moves = np.arange(len(items))
            parent = np.arange(len(rules.whole)).repeat(n_choices[run])
            if self._query.min_improvement is not None:
                ends = offsets[:-1] + self._n_useful_moves(rules, Sets((), offsets, items))
                moves = np.flatnonzero(moves < ends[parent])
                parent = parent[moves]
            whole = rules.whole[parent]
            antecedent = known.toggle(rules.antecedent[parent], items[moves])
            passes, scores = self._test(whole, antecedent)
            remains = np.ones(len(items), bool)  # as a choice for the children
            remains[moves] = passes
            if len(passed := np.flatnonzero(passes)):
                parent, moves = parent[passed], moves[passed]
                consequent = known.toggle(rules.consequent[parent], items[moves])
                children = Splits(whole[passed], antecedent[passed], consequent)
                self._keep(children, scores[passed])
                # A child's choices are those of its parent that remain after its own move.
                n_before = offsets_of(remains).astype(np.int32)
                start, stop = n_before[1:][moves], n_before[offsets[1:]][parent]
                yield _RuleBatch(children, items[remains], start, stop - start)

    def _can_move(self, whole: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return whether antecedents of these lengths can give their consequents another item."""
        has_room = self._known.lengths(whole) - lengths < self._query.max_consequent_len
        return np.logical_and(has_room, lengths > 1)

    def _test(self, whole: np.ndarray, antecedent: np.ndarray) -> tuple[np.ndarray, Floats]:
        """Return whether each rule passes, and its confidence or, under tau, its probability."""
        scores = self._known.confidences(whole, antecedent)
        if not self.n_passed and len(whole) and scores.max() > self.best_failed[0]:
            self.best_failed = scores.max(), whole[scores.argmax()], antecedent[scores.argmax()]
        if self._probable is not None:
            return self._probable.test(whole, antecedent)
        return scores >= self._query.min_confidence * (1 - TIE), scores

    def _keep(self, rules: Splits, scores: Floats) -> None:
        """Count rules that have passed, and hold those that may be in the answer."""
        self.n_passed += len(scores)
        self._budget.check(self.n_passed)
        if self._query.min_improvement is not None:
            is_held = may_improve(self._known, rules, self._query.min_improvement)
            rules, scores = rules.take(is_held), scores[is_held]
        self._kept.append(rules if self._probable is None else (*rules, scores))

    def _n_useful_moves(self, rules: Splits, choices: Sets) -> np.ndarray:
        """Return how many of each rule's first choices may lead to a rule that improves.

        An antecedent in which some items imply another is redundant. The items that are no longer
        a choice will stay in it, and so will the choices before the one that moves. So those are
        added one by one, until an item is implied.
        """
        known, n_choices, n_useful = self._known, choices.lengths, choices.lengths
        # A look costs more than it can save on rules with only a few choices.
        rows = np.flatnonzero(n_choices > np.log2(known.lengths(rules.antecedent)) + 1)
        antecedents = known.sets.take(rules.antecedent[rows])
        is_choice = np.isin(
            cell_keys(antecedents), cell_keys(choices.take(rows)), assume_unique=True
        )
        staying, n_useful[rows] = known.add(antecedents.filtered(~is_choice)), 0
        goes_on = have_no_implied_item(known, staying, rules.whole[rows])
        while goes_on.any():
            rows, fewer = rows[goes_on], staying[goes_on]
            staying = known.toggle(fewer, choices.codes[choices.offsets[rows] + n_useful[rows]])
            n_useful[rows] += 1
            goes_on = ~imply(known, fewer, staying, rules.whole[rows])
            goes_on &= n_useful[rows] < n_choices[rows]
        return n_useful

    def _refuse_if_hopeless(self, roots: Splits, level: list[_RuleBatch]) -> None:
        """Refuse, without listing them, rules that random dives show to be too many.

        `level` has the rules that are one move from the `roots`. Say that s items of an itemset
        can make that move. A dive moves them in a random order, for as long as the rule passes. Its
        c-th rule is a uniform draw from the C(s, c) that are c moves away, and stands for them all.
        """
        known, limit, random = self._known, self._budget.limit, np.random.default_rng(0)
        n_movable = np.bincount(np.concatenate([batch.rules.whole for batch in level]))
        if np.logaddexp2.reduce(n_movable) <= np.log2(limit):
            return
        # Every s is drawn equally often, since a few long itemsets may have most of the rules.
        chances = (n_movable > 0) / np.bincount(n_movable)[n_movable]
        whole = random.choice(len(chances), tuning.RULE_DIVES, p=chances / chances.sum())
        sizes, weights = n_movable[whole], chances.sum() / chances[whole]
        starts, cells = expand(offsets_of(n_movable)[whole], sizes)
        cells = cells[np.lexsort((random.random(len(cells)), starts[:-1].repeat(sizes)))]
        moves = np.concatenate([batch.items[batch.start - 1] for batch in level])[cells]
        antecedent = roots.antecedent[roots.whole.searchsorted(whole)]

        estimates, goes_on = np.zeros(len(whole)), np.ones(len(whole), bool)
        if self._query.min_improvement is not None:  # count only where no rule would be skipped
            sets = known.sets.take(antecedent)
            is_head = expand(np.zeros_like(sizes), sets.lengths)[1] < _ITEMS_THAT_STAND_FOR_ALL
            goes_on = have_no_implied_item(known, known.add(sets.filtered(is_head)), whole)
        for n_moved in range(sizes.max()):
            goes_on &= self._can_move(whole, known.lengths(antecedent)) & (sizes > n_moved)
            goes_on &= estimates < tuning.RULE_DIVE_ENDS_AT * limit
            moved = moves[starts[:-1][goes_on] + n_moved]
            antecedent[goes_on] = known.toggle(antecedent[goes_on], moved)
            goes_on[goes_on] = self._test(whole[goes_on], antecedent[goes_on])[0]
            weights *= goes_on * (sizes - n_moved) / (n_moved + 1)
            estimates += weights
        self._budget.bet(estimates)
