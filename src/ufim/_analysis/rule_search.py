"""Find the rules of any itemsets, asking the data for the supports that they lack.

Each itemset starts as a *root*, with all the items that may stand there in its antecedent. A *move*
takes one item from the antecedent to the consequent, and never raises a rule's confidence, in any
possible world. So, as in Agrawal and Srikant's ap-genrules, only rules that pass are extended, and
only by an item that a *sibling* has moved: a rule with the same parent, that also passed.

The search goes level by level, on arrays of many rules at once. Sets are numbers in `KnownSets`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ufim._analysis import improvement, tuning
from ufim._analysis.known_sets import EMPTY_SET, KnownSets, TooManySetsError
from ufim._analysis.probable_rules import ProbableRules
from ufim._base.ragged import expand, offsets_of, runs_of
from ufim._base.tolerances import TIE
from ufim._results.itemsets import Itemsets, first_arrivals
from ufim._results.rules import Splits
from ufim._search.limits import Budget

USUAL_MAX_RULES = 20_000_000
_NEW_CODES_PER_RULE = 2  # at the usual limit, 160 MB of sets that the result did not hold
_ITEMS_THAT_STAND_FOR_ALL = 64  # if none implies another, they alone have too many subsets
_LARGEST_EXPONENT = 512  # a power of 2 that a float still holds


class TooManyRulesError(ValueError):
    """There are more than `max_rules` rules."""


def rule_budget(limit: float) -> Budget:
    """Return the budget that refuses more than so many rules."""
    return Budget(
        limit,
        lambda evidence: TooManyRulesError(
            f"there are more than {limit:,} rules{evidence}: raise min_confidence, set "
            "max_consequent_len=1, mine fewer or shorter itemsets (top_k, max_len), "
            "or raise max_rules"
        ),
    )


class RuleQuery(NamedTuple):
    """Which rules are wanted. A side's items are a mask over the codes."""

    min_confidence: float
    tau: float | None
    min_improvement: float | None
    max_consequent_len: float
    max_rules: float
    in_antecedent: np.ndarray
    in_consequent: np.ndarray

    @property
    def least_confidence(self) -> float:
        """`min_confidence`, lowered so that a rule which ties with it passes."""
        return self.min_confidence * (1 - TIE)


class _RuleBatch(NamedTuple):
    """Rules, each of which may next move an item of ``choices[start : start + n_choices]``."""

    splits: Splits
    choices: np.ndarray
    start: np.ndarray
    n_choices: np.ndarray


class RuleSearch:
    """One search for rules. If it finds none, its attributes say how near it came."""

    def __init__(self, known: KnownSets, found: Itemsets, query: RuleQuery) -> None:
        self._known, self._found, self._query = known, found, query
        self._probable = None
        if query.tau is not None:
            self._probable = ProbableRules(known, found, query.min_confidence, query.tau)
        most_passed = query.max_rules
        if query.min_improvement is not None:
            # Rules that do not improve are not held, but looking at them takes time. In a long
            # itemset each brings long sets, which cost more than their number says.
            most_passed = max(query.max_rules, USUAL_MAX_RULES)
            known.most_codes = len(found.codes) + _NEW_CODES_PER_RULE * most_passed
        self._budget = rule_budget(most_passed)
        # The rules' splits and probabilities. A bytearray grows in place, and an array cannot.
        self._kept = [bytearray(), bytearray(), bytearray()]
        self._kept_probabilities = bytearray()
        self.n_passed = 0  # before min_improvement
        self.best_failed: tuple[float, int, int] | None = None  # confidence, whole, antecedent

    def run(self) -> tuple[Splits, dict[str, np.ndarray]]:
        """Return the rules in order, and their added columns."""
        try:
            # All are admitted before any is split, since some are the antecedents of others.
            admitted = [self._admit(batch) for batch in self._found._batches()]
            roots = [self._roots(*itemsets) for itemsets in admitted]
            level = self._next_level(roots)
            if level and self._query.max_consequent_len > 1:
                self._refuse_if_hopeless(roots, level)
            while level:
                level = self._next_level(level)
            return self._result()
        except TooManySetsError:
            raise TooManyRulesError(
                "min_improvement would compare too many rules, since each subset of an antecedent "
                "gives one: mine shorter itemsets (max_len), name the antecedents, "
                f"or raise max_rules above {self._budget.limit:,}"
            ) from None

    def _admit(self, found: Itemsets) -> tuple[Itemsets, np.ndarray, np.ndarray]:
        """Number the itemsets. Return them, with the numbers and rows of those to be split.

        A repeated itemset is split once, and one that never occurs not at all.
        """
        n_known = self._known.n_sets
        numbers = self._known.admit(found.itemsets, found.expected_support, found.variance)
        if self._probable is not None:
            self._probable.admit(found, numbers)
        rows = first_arrivals(numbers, n_known)
        rows = rows[found.expected_support[rows] > 0]
        return found, numbers[rows], rows

    def _roots(self, found: Itemsets, whole: np.ndarray, rows: np.ndarray) -> _RuleBatch:
        """Split each itemset with the smallest consequent that the sides allow, even none."""
        known, query = self._known, self._query
        if query.in_antecedent.all():
            splits = Splits(whole, whole, np.full_like(whole, EMPTY_SET))
        else:
            antecedents = found.itemsets.restricted(query.in_antecedent)
            consequents = found.itemsets.restricted(~query.in_antecedent)
            fits = (antecedents.lengths > 0) & (consequents.lengths <= query.max_consequent_len)
            fits &= consequents.restricted(~query.in_consequent).lengths == 0
            whole, rows = whole[fits[rows]], rows[fits[rows]]
            sides = known.add(antecedents.take(rows)), known.add(consequents.take(rows))
            splits = Splits(whole, *sides)
            # A split that has a consequent is a rule already, and goes on only if it passes.
            goes_on = splits.consequent == EMPTY_SET
            rules = np.flatnonzero(~goes_on)
            passed, probabilities = self._passing(whole[rules], splits.antecedent[rules])
            self._keep(splits.take(rules[passed]), probabilities)
            goes_on[rules[passed]] = True
            splits, rows = splits.take(goes_on), rows[goes_on]
        movable = found.itemsets.restricted(query.in_antecedent & query.in_consequent)
        return _RuleBatch(splits, movable.codes, movable.offsets[rows], movable.lengths[rows])

    def _next_level(self, level: list[_RuleBatch]) -> list[_RuleBatch]:
        return [children for batch in level for children in self._extend(batch)]

    def _extend(self, batch: _RuleBatch) -> Iterator[_RuleBatch]:
        """Keep and yield the rules that pass with one more item in the consequent."""
        known, splits = self._known, batch.splits
        lengths = known.lengths(splits.antecedent)
        n_moves = batch.n_choices * self._can_move(splits.whole, lengths)
        if not n_moves.any():
            return
        if self._query.min_improvement is not None:
            # A look costs more than it can save on rules with only a few choices.
            worth_a_look = np.flatnonzero(n_moves > np.log2(lengths) + 1)
            n_moves[worth_a_look] = self._n_useful_moves(batch, worth_a_look)
        for run in runs_of(n_moves * lengths, tuning.RULE_CODES_AT_ONCE):
            parent = np.repeat(np.arange(run.start, run.stop), n_moves[run])
            item = batch.choices[expand(batch.start[run], n_moves[run])[1]]
            whole = splits.whole[parent]
            antecedent = known.toggle(splits.antecedent[parent], item)
            passed, probabilities = self._passing(whole, antecedent)
            if len(passed):
                parent, item = parent[passed], item[passed]
                consequent = known.toggle(splits.consequent[parent], item)
                children = Splits(whole[passed], antecedent[passed], consequent)
                self._keep(children, probabilities)
                yield _RuleBatch(children, *_choices_of_children(batch, n_moves, parent, item))

    def _can_move(self, whole: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return whether antecedents of these lengths can give their consequents another item."""
        can_move, longest = lengths > 1, self._query.max_consequent_len
        if longest < np.inf:
            can_move &= self._known.lengths(whole) - lengths < longest
        return can_move

    def _passing(
        self, whole: np.ndarray, antecedent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the positions of the rules that pass, and under `tau` their probabilities."""
        confidence = self._known.confidences(whole, antecedent)
        if not self.n_passed and len(whole):
            i = confidence.argmax()
            if self.best_failed is None or confidence[i] > self.best_failed[0]:
                self.best_failed = float(confidence[i]), int(whole[i]), int(antecedent[i])
        if self._probable is not None:
            return self._probable.passing(whole, antecedent)
        return np.flatnonzero(confidence >= self._query.least_confidence), None

    def _keep(self, rules: Splits, probabilities: np.ndarray | None) -> None:
        """Count rules that have passed, and hold those that may be in the answer."""
        self.n_passed += len(rules.whole)
        self._budget.check(self.n_passed)
        rows: slice | np.ndarray = slice(None)
        if self._query.min_improvement is not None:
            rows = improvement.may_improve(self._known, rules, self._query.min_improvement)
        for kept, numbers in zip(self._kept, rules.take(rows), strict=True):
            kept.extend(numbers.data)
        if probabilities is not None:
            self._kept_probabilities.extend(probabilities[rows].data)

    def _result(self) -> tuple[Splits, dict[str, np.ndarray]]:
        """Put the rules that were kept in order, and give them the full test of improvement."""
        known, query = self._known, self._query
        splits = Splits(*(np.frombuffer(numbers, np.int32) for numbers in self._kept))
        rows: slice | np.ndarray = slice(None)
        if not query.in_antecedent.all():  # then the roots' consequents differ in length
            rows = np.lexsort((splits.whole, known.lengths(splits.consequent)))
        if query.min_improvement is not None:
            improves = improvement.improve(known, splits, query.min_improvement, self._budget.limit)
            rows = np.arange(len(improves))[rows][improves[rows]]
            rule_budget(query.max_rules).check(len(rows))
        if query.tau is None:
            return splits.take(rows), {}
        return splits.take(rows), {"probability": np.frombuffer(self._kept_probabilities)[rows]}

    def _n_useful_moves(self, batch: _RuleBatch, rows: np.ndarray) -> np.ndarray:
        """Return how many of each rule's first choices may lead to a rule that improves.

        An antecedent in which some items imply another is redundant. The items that are no longer
        a choice will stay in it, and so will the choices before the one that moves. So those are
        added one by one, until an item is implied.
        """
        known, n_items = self._known, len(self._query.in_antecedent)
        antecedents = known.sets.take(batch.splits.antecedent[rows])
        firsts = np.arange(len(rows)) * n_items  # make each rule's codes differ from the others'
        n_choices, whole = batch.n_choices[rows], batch.splits.whole[rows]
        _, positions = expand(batch.start[rows], n_choices)
        is_choice = np.isin(
            np.repeat(firsts, antecedents.lengths) + antecedents.codes,
            np.repeat(firsts, n_choices) + batch.choices[positions],
            assume_unique=True,
        )
        staying = known.add(antecedents.filtered(~is_choice))
        n_useful = np.zeros_like(n_choices)
        rules = np.flatnonzero(improvement.have_no_implied_item(known, staying, whole))
        staying = staying[rules]
        while len(rules):
            more = known.toggle(staying, batch.choices[batch.start[rows[rules]] + n_useful[rules]])
            n_useful[rules] += 1
            go_on = ~improvement.imply(known, staying, more, whole[rules])
            go_on &= n_useful[rules] < n_choices[rules]
            rules, staying = rules[go_on], more[go_on]
        return n_useful

    def _refuse_if_hopeless(self, roots: list[_RuleBatch], level: list[_RuleBatch]) -> None:
        """Refuse, without listing them, rules that random dives show to be too many.

        `level` has the rules that are one move from the `roots`. Say that s items of an itemset
        can make that move. A dive moves them in a random order, for as long as the rule passes. Its
        c-th rule is a uniform draw from the C(s, c) that are c moves away, and stands for them all.
        """
        known, limit = self._known, self._budget.limit
        n_movable = np.bincount(np.concatenate([batch.splits.whole for batch in level]))
        if (2.0 ** np.minimum(n_movable, _LARGEST_EXPONENT)).sum() <= limit:
            return
        movable = np.concatenate([batch.choices[batch.start - 1] for batch in level])
        root_antecedents = np.zeros(known.n_sets, np.int32)
        for batch in roots:
            root_antecedents[batch.splits.whole] = batch.splits.antecedent

        # Every s is drawn equally often, since a few long itemsets may have most of the rules.
        chances = (n_movable > 0) / np.bincount(n_movable)[n_movable]
        chances /= chances.sum()
        random = np.random.default_rng(0)
        whole = random.choice(len(chances), tuning.RULE_DIVES, p=chances).astype(np.int32)
        antecedent, sizes, weights = root_antecedents[whole], n_movable[whole], 1 / chances[whole]
        starts, cells = expand(offsets_of(n_movable)[whole], sizes)
        in_random_order = np.lexsort((random.random(len(cells)), np.repeat(starts[:-1], sizes)))
        moves = movable[cells[in_random_order]]

        estimates, dives = np.zeros(len(whole)), np.arange(len(whole))
        if self._query.min_improvement is not None:
            dives = dives[self._skip_no_rule(whole, antecedent)]
        for n_moved in range(sizes.max()):
            goes_on = self._can_move(whole, known.lengths(antecedent)) & (sizes > n_moved)
            goes_on &= estimates < tuning.RULE_DIVE_ENDS_AT * limit
            dives = dives[goes_on[dives]]
            if not len(dives):
                break
            antecedent[dives] = known.toggle(antecedent[dives], moves[starts[dives] + n_moved])
            dives = dives[self._passing(whole[dives], antecedent[dives])[0]]
            weights[dives] *= (sizes[dives] - n_moved) / (n_moved + 1)
            estimates[dives] += weights[dives]
        self._budget.bet(estimates)

    def _skip_no_rule(self, whole: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
        """Return whether `_n_useful_moves` will skip none of the rules that follow from a root."""
        sets = self._known.sets.take(antecedent)
        positions = np.arange(len(sets.codes)) - np.repeat(sets.offsets[:-1], sets.lengths)
        heads = self._known.add(sets.filtered(positions < _ITEMS_THAT_STAND_FOR_ALL))
        return improvement.have_no_implied_item(self._known, heads, whole)


def _choices_of_children(
    parents: _RuleBatch, n_tried: np.ndarray, parent: np.ndarray, item: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `choices`, `start` and `n_choices` of rules that each moved a parent's `item`.

    A child may move the items that its later siblings have moved, and those that its parent left
    untried. Each family's list is held once, and a child's choices are the rest of it.
    """
    start, family = np.arange(1, len(item) + 1, dtype=np.int32), parent - parent[0]
    end = np.cumsum(np.bincount(family), dtype=np.int32)[family]
    # The untried items go in after each family's last child.
    n_untried = (parents.n_choices[parent] - n_tried[parent]) * (start == end)
    if n_untried.any():
        _, untried = expand(parents.start[parent] + n_tried[parent], n_untried)
        item = np.insert(item, np.repeat(start, n_untried), parents.choices[untried])
        n_inserted = offsets_of(n_untried)
        start, end = start + n_inserted[:-1], end + n_inserted[end]
    return item, start, end - start
