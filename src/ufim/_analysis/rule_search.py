"""Find the rules of itemsets, moving an item at a time from the antecedent to the consequent.

A move never raises a rule's confidence, in any possible world. So, as in Agrawal and Srikant's
ap-genrules, only rules that pass are extended, and only by an item that a sibling, a rule with the
same parent that also passed, has moved. Sets are numbers in `KnownSets`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ufim._analysis import improvement
from ufim._analysis import tuning_rules as tuning
from ufim._analysis.known_sets import EMPTY_SET, KnownSets, TooManySetsError
from ufim._analysis.probable_rules import ProbableRules
from ufim._base.ragged import expand, offsets_of, runs_of
from ufim._base.tolerances import TIE
from ufim._results.itemsets import Itemsets, first_arrivals
from ufim._results.rules import Splits

USUAL_MAX_RULES = 20_000_000
_NEW_CODES_PER_RULE = 2  # at the usual limit, 160 MB of sets that the result did not hold

# For the sample that foresees too many rules.
_SAMPLES = 1024
_LOG_ODDS_AGAINST_ERROR = 35.0
_RULES_WORTH_SAMPLING = 16 * _SAMPLES
_SHARE_WORTH_SAMPLING = 0.01  # of the limit
_ITEMS_THAT_STAND_FOR_ALL = 64  # if none implies another, they alone have too many subsets
_LARGEST_EXPONENT = 512  # a power of 2 that a float still holds


class TooManyRulesError(ValueError):
    """There are more than `max_rules` rules."""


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
        self._most_passed = query.max_rules
        if query.min_improvement is not None:
            # Rules that do not improve are not held, but looking at them takes time. In a long
            # itemset each brings long sets, which cost more than their number says.
            self._most_passed = max(query.max_rules, USUAL_MAX_RULES)
            known.most_codes = len(found.codes) + _NEW_CODES_PER_RULE * self._most_passed
        # The rules' splits and probabilities. These grow in place, which arrays cannot.
        self._kept = [bytearray(), bytearray(), bytearray()]
        self._kept_probabilities = bytearray()
        self.n_passed = 0  # before min_improvement
        self.best_failed: tuple[float, int, int] | None = None  # confidence, whole, antecedent

    def run(self) -> tuple[Splits, dict[str, np.ndarray]]:
        """Return the rules in order, and their added columns."""
        try:
            level = self._first_level()
            while level:
                level = self._next_level(level)
            return self._result()
        except TooManySetsError:
            raise TooManyRulesError(
                "min_improvement would compare too many rules, since each subset of an antecedent "
                "gives one: mine shorter itemsets (max_len), name the antecedents, "
                f"or raise max_rules above {self._most_passed:,}"
            ) from None

    def _first_level(self) -> list[_RuleBatch]:
        # All are admitted first, since some are the antecedents of others.
        admitted = [self._admit(batch) for batch in self._found._batches()]
        roots = [self._roots(*itemsets) for itemsets in admitted]
        if level := self._next_level(roots):
            self._refuse_if_hopeless(roots, level)
        return level

    def _next_level(self, level: list[_RuleBatch]) -> list[_RuleBatch]:
        return [children for batch in level for children in self._extend(batch)]

    def _result(self) -> tuple[Splits, dict[str, np.ndarray]]:
        known, query = self._known, self._query
        splits = Splits(*(np.frombuffer(numbers, np.int32) for numbers in self._kept))
        rows: slice | np.ndarray = slice(None)
        if not query.in_antecedent.all():  # then the roots' consequents differ in length
            rows = np.lexsort((splits.whole, known.lengths(splits.consequent)))
        if query.min_improvement is not None:
            improves = improvement.improve(known, splits, query.min_improvement, self._most_passed)
            rows = np.arange(len(improves))[rows][improves[rows]]
            check_count(len(rows), query.max_rules)
        if query.tau is None:
            return splits.take(rows), {}
        return splits.take(rows), {"probability": np.frombuffer(self._kept_probabilities)[rows]}

    def _admit(self, found: Itemsets) -> tuple[Itemsets, np.ndarray, np.ndarray]:
        """Return the itemsets, with the numbers and the rows of those that may have new rules."""
        n_known = self._known.n_sets
        numbers = self._known.admit(found.itemsets, found.expected_support, found.variance)
        if self._probable is not None:
            self._probable.admit(found, numbers)
        rows = first_arrivals(numbers, n_known)
        rows = rows[found.expected_support[rows] > 0]  # or else a confidence could be 0 / 0
        return found, numbers[rows], rows

    def _roots(self, found: Itemsets, whole: np.ndarray, rows: np.ndarray) -> _RuleBatch:
        """Each itemset's split with the smallest consequent that the sides allow, even none."""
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

    def _extend(self, batch: _RuleBatch) -> Iterator[_RuleBatch]:
        """Keep and yield the rules that pass with one more item in the consequent."""
        known, splits = self._known, batch.splits
        lengths = known.lengths(splits.antecedent)
        counts = np.where(lengths > 1, batch.n_choices, 0)
        if self._query.max_consequent_len < math.inf:
            counts *= known.lengths(splits.consequent) < self._query.max_consequent_len
        if not counts.any():
            return
        if self._query.min_improvement is not None:
            # A look costs more than it can save on rules with only a few choices.
            worth_a_look = np.flatnonzero(counts > np.log2(lengths) + 1)
            counts[worth_a_look] = self._n_useful_moves(batch, worth_a_look)
        for run in runs_of(counts * lengths, tuning.RULE_CODES_AT_ONCE):
            parent = np.repeat(np.arange(run.start, run.stop), counts[run])
            _, positions = expand(batch.start[run], counts[run])
            item = batch.choices[positions]
            whole = splits.whole[parent]
            antecedent = known.toggle(splits.antecedent[parent], item)
            passed, probabilities = self._passing(whole, antecedent)
            if not len(passed):
                continue
            parent, item = parent[passed], item[passed]
            consequent = known.toggle(splits.consequent[parent], item)
            children = Splits(whole[passed], antecedent[passed], consequent)
            self._keep(children, probabilities)
            # A child's choices are the items that its later siblings have moved.
            after, family = np.arange(1, len(passed) + 1, dtype=np.int32), parent - run.start
            family_end = np.cumsum(np.bincount(family), dtype=np.int32)[family]
            if (n_more := (batch.n_choices - counts)[parent] * (after == family_end)).any():
                # The moves that a parent did not try stay open to its children.
                _, untried = expand(batch.start[parent] + counts[parent], n_more)
                item = np.insert(item, np.repeat(after, n_more), batch.choices[untried])
                n_inserted = offsets_of(n_more)
                after, family_end = after + n_inserted[:-1], family_end + n_inserted[family_end]
            yield _RuleBatch(children, item, after, family_end - after)

    def _passing(
        self, whole: np.ndarray, antecedent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The positions of the rules that are confident, or probable, and their probabilities."""
        confidence = self._known.confidences(whole, antecedent)
        if not self.n_passed and len(whole):
            i = confidence.argmax()
            if self.best_failed is None or confidence[i] > self.best_failed[0]:
                self.best_failed = float(confidence[i]), int(whole[i]), int(antecedent[i])
        if self._probable is not None:
            return self._probable.passing(whole, antecedent)
        return np.flatnonzero(confidence >= self._query.least_confidence), None

    def _keep(self, rules: Splits, probabilities: np.ndarray | None) -> None:
        self.n_passed += len(rules.whole)
        check_count(self.n_passed, self._most_passed)
        rows: slice | np.ndarray = slice(None)
        if self._query.min_improvement is not None:
            rows = improvement.may_improve(self._known, rules, self._query.min_improvement)
        for kept, numbers in zip(self._kept, rules.take(rows), strict=True):
            kept.extend(numbers.data)
        if probabilities is not None:
            self._kept_probabilities.extend(probabilities[rows].data)

    def _n_useful_moves(self, batch: _RuleBatch, rows: np.ndarray) -> np.ndarray:
        """How many of each rule's first choices may lead to a rule that improves.

        An antecedent in which some items imply another is redundant. The items that are no longer
        a choice will stay in it, and so will the choices before the one that moves.
        """
        known, n_items = self._known, len(self._query.in_antecedent)
        antecedents = known.sets.take(batch.splits.antecedent[rows])
        firsts = np.arange(len(rows)) * n_items  # make each rule's codes differ from the others'
        n_choices, whole = batch.n_choices[rows], batch.splits.whole[rows]
        _, positions = expand(batch.start[rows], n_choices)
        stays = np.isin(
            np.repeat(firsts, antecedents.lengths) + antecedents.codes,
            np.repeat(firsts, n_choices) + batch.choices[positions],
            assume_unique=True,
            invert=True,
        )
        staying = known.add(antecedents.filtered(stays))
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
        """Refuse, without listing them, rules that a random sample shows to be too many.

        `level` has the rules that are one move from the `roots`. Where s items of an itemset can
        make that move, C(s, c) rules that are c moves away can pass. Moving the s items in a random
        order samples them uniformly, for every c at once.
        """
        known, query, limit = self._known, self._query, self._most_passed
        n_movable = np.bincount(np.concatenate([batch.splits.whole for batch in level]))
        n_itemsets = np.bincount(n_movable)  # with each number of movable items
        most_rules = n_itemsets * 2.0 ** np.minimum(np.arange(len(n_itemsets)), _LARGEST_EXPONENT)
        if most_rules[2:].sum() + self.n_passed <= limit:
            return
        movable = np.concatenate([batch.choices[batch.start - 1] for batch in level])
        starts = offsets_of(n_movable)
        root_antecedents = np.zeros(known.n_sets, np.int32)
        for batch in roots:
            root_antecedents[batch.splits.whole] = batch.splits.antecedent
        random, at_least = np.random.default_rng(0), float(self.n_passed)
        worth_sampling = most_rules > max(limit * _SHARE_WORTH_SAMPLING, _RULES_WORTH_SAMPLING)
        for size in np.flatnonzero(worth_sampling)[::-1].tolist():
            whole = random.choice(np.flatnonzero(n_movable == size), _SAMPLES).astype(np.int32)
            if query.min_improvement is not None:
                whole = whole[self._are_all_met(whole, root_antecedents[whole])]
            moves = random.permuted(movable[starts[whole, None] + np.arange(size)], axis=1)
            antecedent = root_antecedents[whole]
            for n_moves in range(1, size):
                antecedent = known.toggle(antecedent, moves[:, n_moves - 1].copy())
                lengths = known.lengths(whole) - known.lengths(antecedent)
                alive = np.flatnonzero(lengths <= query.max_consequent_len)
                alive = alive[self._passing(whole[alive], antecedent[alive])[0]]
                whole, antecedent, moves = whole[alive], antecedent[alive], moves[alive]
                # Chernoff's bound on the share of such rules that pass.
                share = (
                    len(alive) - math.sqrt(2 * _LOG_ODDS_AGAINST_ERROR * len(alive))
                ) / _SAMPLES
                if share <= 0:
                    break
                if n_moves > 1:  # the first moves are counted already
                    at_least += share * int(n_itemsets[size]) * math.comb(size, n_moves)
                check_count(at_least, limit)

    def _are_all_met(self, whole: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
        """Whether `_n_useful_moves` will skip none of the rules that follow from each of these."""
        sets = self._known.sets.take(antecedent)
        positions = np.arange(len(sets.codes)) - np.repeat(sets.offsets[:-1], sets.lengths)
        heads = self._known.add(sets.filtered(positions < _ITEMS_THAT_STAND_FOR_ALL))
        return improvement.have_no_implied_item(self._known, heads, whole)


def check_count(n_rules: float, limit: float) -> None:
    """Raise TooManyRulesError if there are more rules than the limit."""
    if n_rules > limit:
        raise TooManyRulesError(
            f"there are more than {limit:,} rules: raise min_confidence, set "
            "max_consequent_len=1, mine fewer or shorter itemsets "
            "(top_k, max_len), or raise max_rules"
        )
