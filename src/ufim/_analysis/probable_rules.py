"""Which rules hold with probability tau. Moments settle most; the others are read from the data."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from ufim._analysis.known_sets import KnownSets
from ufim._analysis.rule_vectors import ItemColumns, transposed
from ufim._base.ragged import offsets_of
from ufim._base.tolerances import TIE
from ufim._data.entries import DenseEntries
from ufim._results.itemsets import Itemsets
from ufim._results.source import in_memory
from ufim._search.levels import FREQUENTNESS
from ufim._search.query import make_criterion
from ufim._stats.rule_probability import RuleJudge

_CHUNKS_PER_THREAD = 8  # rules differ much in cost


class ProbableRules:
    """Judges the rules of one result, whose itemsets are the first that `known` admits."""

    def __init__(
        self, known: KnownSets, found: Itemsets, min_confidence: float, tau: float
    ) -> None:
        self._database = in_memory(found.source, "tau in rules")
        self._known, self._codes = known, found.codes
        threshold = found.parameters.get("min_count") or 1
        self._min_count = (
            threshold if isinstance(threshold, int) else np.ceil(threshold * (1 - TIE))
        )
        self._new_judge = partial(
            RuleJudge, self._min_count, min_confidence, tau, known.threads.flags
        )
        self._frequentness = np.full(len(found) + 1, np.nan)  # by number; NaN until it is known

    def admit(self, found: Itemsets, numbers: np.ndarray, rows: np.ndarray) -> None:
        """Take a result's word for its rows' frequentness, where that is exact."""
        if found.exact and found.frequentness is not None:
            self._frequentness[numbers] = found.frequentness[rows]

    def passing(self, whole: np.ndarray, antecedent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rules that reach tau, and their probabilities."""
        known, judge = self._known, self._new_judge()
        probabilities = judge.screen(
            known.supports[whole],
            known.variances[whole],
            known.supports[antecedent],
            known.variances[antecedent],
            self._frequentness_of(whole),
        )
        in_doubt = np.flatnonzero(np.isnan(probabilities))
        if len(in_doubt):
            in_doubt = in_doubt[np.argsort(antecedent[in_doubt], kind="stable")]
            probabilities[in_doubt] = self._from_data(whole[in_doubt], antecedent[in_doubt])
        passed = np.flatnonzero(judge.reaches(probabilities))
        return passed, probabilities[passed]

    def _frequentness_of(self, whole: np.ndarray) -> np.ndarray:
        unknown = np.unique(whole[np.isnan(self._frequentness[whole])])
        criterion = make_criterion(len(self._database), "probabilistic", self._min_count, 0.5)
        for alike, rows in self._known.by_length(unknown):
            stats = self._known.backend.judge(rows, criterion, True)
            self._frequentness[unknown[alike]] = stats[:, FREQUENTNESS]
        return self._frequentness[whole]

    def _from_data(self, whole: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
        threads, sets, columns = self._known.threads, self._known.sets, self._columns

        def judge_chunk(rules: np.ndarray) -> np.ndarray:
            return columns.probabilities(
                self._new_judge(), sets.offsets, sets.codes, whole[rules], antecedent[rules]
            )

        n_chunks = min(threads.count * _CHUNKS_PER_THREAD, len(whole))
        chunks = np.array_split(np.arange(len(whole)), n_chunks)
        return np.concatenate(threads.map(judge_chunk, chunks))

    @cached_property
    def _columns(self) -> ItemColumns:
        """The columns of the result's items."""
        database = self._database
        entries, n_rows = database._transactions.entries, len(database)
        is_used = np.zeros(database.n_items, bool)
        is_used[self._codes] = True
        if isinstance(entries, DenseEntries):
            starts, rows = offsets_of(is_used * n_rows), None
            values = entries.matrix.T[is_used].astype(np.float64, copy=False).ravel()
        else:
            starts = offsets_of(is_used * entries.item_counts(database.n_items))
            rows, values = transposed(*entries, starts)
        return ItemColumns(starts, rows, values, database.existence, n_rows)
