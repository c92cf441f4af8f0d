"""Decide which rules hold with probability tau, over the possible worlds.

Bounds from the means and variances of a rule's two itemsets settle most rules. For the others, the
two itemsets' row vectors are read from the data.
"""

from __future__ import annotations

import math
from functools import cached_property, partial

import numpy as np

from ufim._analysis.known_sets import KnownSets
from ufim._base.tolerances import TIE
from ufim._data.reducers import RuleProbabilities
from ufim._data.vectors import ItemColumns, columns_of, prefix_steps
from ufim._results.features import ranked_paths
from ufim._results.itemsets import Itemsets
from ufim._results.source import in_memory
from ufim._search.levels import FREQUENTNESS, MEAN, VARIANCE
from ufim._search.query import make_criterion
from ufim._stats.rule_probability import RuleJudge


class ProbableRules:
    """Judges the rules of one result, whose itemsets are the first that `known` admits."""

    def __init__(
        self, known: KnownSets, found: Itemsets, min_confidence: float, tau: float
    ) -> None:
        self._database = in_memory(found.source, "tau in rules")
        self._known, self._codes = known, found.codes
        min_count = found.parameters.get("min_count") or 1
        if not isinstance(min_count, int):
            min_count = math.ceil(min_count * (1 - TIE))
        self._new_judge = partial(RuleJudge, min_count, min_confidence, tau, known.threads.flags)
        # Frequentness does not depend on the criterion's tau.
        self._criterion = make_criterion(len(self._database), "probabilistic", min_count, 0.5)
        self._frequentness = np.full(len(found) + 1, np.nan)  # by number; NaN until it is known

    def admit(self, found: Itemsets, numbers: np.ndarray) -> None:
        """Take a result's word for its itemsets' frequentness, where that is exact."""
        if found.exact and found.frequentness is not None:
            self._frequentness[numbers] = found.frequentness

    def passing(self, whole: np.ndarray, antecedent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the rules that reach tau, and their probabilities.

        A rule is given by the numbers that its whole itemset and its antecedent have in `known`.
        """
        values, judge = self._known.values, self._new_judge()
        probabilities = judge.screen(
            values[whole, MEAN],
            values[whole, VARIANCE],
            values[antecedent, MEAN],
            values[antecedent, VARIANCE],
            self._frequentness_of(whole),
        )
        in_doubt = np.flatnonzero(np.isnan(probabilities))
        if len(in_doubt):
            in_doubt = in_doubt[np.argsort(antecedent[in_doubt], kind="stable")]
            rules = np.column_stack([whole[in_doubt], antecedent[in_doubt]])
            from_data = partial(self._from_data, self._columns)
            probabilities[in_doubt] = self._known.threads.map_rows(from_data, rules, len(rules))
        passed = np.flatnonzero(judge.reaches(probabilities))
        return passed, probabilities[passed]

    def _frequentness_of(self, whole: np.ndarray) -> np.ndarray:
        """Return each itemset's probability of reaching the count, computing it only once."""
        unknown = np.unique(whole[np.isnan(self._frequentness[whole])])
        for places, rows in self._known.sets.at(unknown).by_length():
            stats = self._known.backend.judge(rows, self._criterion, True)
            self._frequentness[unknown[places]] = stats[:, FREQUENTNESS]
        return self._frequentness[whole]

    def _from_data(self, columns: ItemColumns, rules: np.ndarray) -> np.ndarray:
        """Return the probability of each rule. Those with the same antecedent stand together."""
        sets, (whole, antecedent) = self._known.sets, rules.T
        # The rarest item comes first, so that only the rows in which it is possible are read.
        by_rank = np.argsort(columns.lengths, kind="stable").astype(np.int32)
        wholes = ranked_paths(sets.at(whole), by_rank)
        antecedents = ranked_paths(sets.at(antecedent), by_rank)
        # A rule's path has its antecedent's items and then the others, so it extends that vector.
        is_first = (wholes[:, :, np.newaxis] == antecedents[:, np.newaxis]).any(axis=2)
        is_first &= wholes >= 0
        wholes = np.take_along_axis(wholes, np.argsort(~is_first, axis=1, kind="stable"), axis=1)
        # Each antecedent gets a path too, which is visited just before its first rule.
        firsts = np.flatnonzero(np.diff(antecedent, prepend=-1))
        prefixes = np.where(np.sort(~is_first[firsts], axis=1), -1, wholes[firsts])
        order = np.arange(len(rules) + len(firsts), dtype=np.int64)
        order = np.insert(order[: len(rules)], firsts, order[len(rules) :])
        paths = np.vstack([wholes, prefixes])
        steps = prefix_steps(np.where(paths < 0, paths, by_rank[paths]), order)

        probabilities = np.empty(len(rules))
        reducer = RuleProbabilities(probabilities, self._new_judge(), len(self._database))
        columns.walk(steps, reducer, self._known.threads.flags)
        return probabilities

    @cached_property
    def _columns(self) -> ItemColumns:
        """A column for each item of the database, which is empty unless the result has the item."""
        database = self._database
        codes = np.full(database.n_items, -1, np.int32)
        codes[self._codes] = self._codes
        entries = database._transactions.entries
        return columns_of(entries, codes, database.n_items, weights=database.existence)
