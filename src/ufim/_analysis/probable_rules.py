"""Decide which rules hold with probability tau, over the possible worlds.

Bounds from the means and variances of a rule's two itemsets settle most rules. For the others, the
two itemsets' row vectors are read from the data.
"""

import math
from functools import cached_property, partial

import numpy as np

from ufim._analysis.given_itemsets import judge_sets
from ufim._analysis.known_sets import KnownSets
from ufim._base.ragged import Floats
from ufim._base.tolerances import TIE
from ufim._data.reducers import RuleProbabilities
from ufim._data.vectors import ItemColumns, columns_of, prefix_steps
from ufim._results.features import ranked_paths
from ufim._results.itemsets import Itemsets
from ufim._results.source import in_memory
from ufim._stats.rule_probability import RuleJudge


class ProbableRules:
    """Judges the rules of one result, whose itemsets have these `numbers` in `known`."""

    def __init__(
        self, known: KnownSets, found: Itemsets, numbers: np.ndarray, confidence: float, tau: float
    ) -> None:
        self._database = in_memory(found.source, "tau in rules")
        self._known, self._codes = known, found.codes
        min_count = found.parameters.get("min_count") or 1
        if not isinstance(min_count, int):
            min_count = math.ceil(min_count * (1 - TIE))
        self._new_judge = partial(RuleJudge, min_count, confidence, tau, known.threads.flags)
        columns = found.columns
        if not found.exact or "frequentness" not in columns:
            wanted = ["frequentness"], "probabilistic", min_count, 0.5
            columns = judge_sets(known.backend, found.itemsets, *wanted)
        self._frequentness = np.zeros(known.n_sets)  # the probability of reaching min_count
        self._frequentness[numbers] = columns["frequentness"]

    def test(self, whole: np.ndarray, antecedent: np.ndarray) -> tuple[np.ndarray, Floats]:
        """Return whether each rule reaches tau, and its probability if it does."""
        known, judge, values = self._known, self._new_judge(), self._known.values
        chances = judge.screen(values[whole], values[antecedent], self._frequentness[whole])
        in_doubt = np.flatnonzero(np.isnan(chances))
        if len(in_doubt):
            in_doubt = in_doubt[np.argsort(antecedent[in_doubt], kind="stable")]
            rules = np.column_stack([antecedent[in_doubt], whole[in_doubt]])
            from_data = partial(self._from_data, self._columns)
            chances[in_doubt] = known.threads.map_rows(from_data, rules, len(rules))
        return chances >= judge.least_probability, chances

    def _from_data(self, columns: ItemColumns, rules: np.ndarray) -> Floats:
        """Return the probability of each rule. Those with the same antecedent stand together."""
        # The rarest item comes first, so that only the rows in which it is possible are read.
        by_rank = np.argsort(columns.lengths, kind="stable").astype(np.int32)
        paths = ranked_paths(self._known.sets.at(rules.T.ravel()), by_rank)
        antecedents, wholes = np.split(np.where(paths < 0, paths, by_rank[paths]), 2)
        # A rule's path has its antecedent's items and then the others, so it extends that vector.
        is_later = (wholes < 0) | (wholes[:, :, np.newaxis] != antecedents[:, np.newaxis]).all(2)
        wholes = np.take_along_axis(wholes, np.argsort(is_later, axis=1, kind="stable"), axis=1)
        # Each antecedent's own path is visited just before its first rule.
        firsts = np.flatnonzero(np.diff(rules[:, 0], prepend=-1))
        order = np.insert(np.arange(len(rules), dtype=np.int64), firsts, len(rules) + firsts)
        chances = np.empty(len(rules))
        reducer = RuleProbabilities(chances, self._new_judge(), len(self._database))
        steps = prefix_steps(np.vstack([wholes, antecedents]), order)
        columns.walk(steps, reducer, self._known.threads.flags)
        return chances

    @cached_property
    def _columns(self) -> ItemColumns:
        """A column for each item of the database, which is empty unless the result has the item."""
        rows, codes = self._database._transactions, np.full(self._database.n_items, -1, np.int32)
        codes[self._codes] = self._codes
        return columns_of(rows.entries, codes, len(codes), weights=rows.existence)
