"""Find what occurs together more than chance: Webb's productive itemsets, on expected supports.

An itemset is set against every way to split it in two, so its score, its bounds and its test all
come from the supports of its subsets. _stats/chance.pyx does that arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._analysis.findings import findings, findings_call
from ufim._analysis.question import Question, Settings, against_chance, log_p_values
from ufim._analysis.rank_by import SupersetLimits
from ufim._analysis.supports import SupportTable
from ufim._analysis.variables import strata_of
from ufim._base.progress import Callback
from ufim._base.ragged import Codes, Floats
from ufim._results.itemsets import Itemsets
from ufim._search.levels import MEAN, VARIANCE
from ufim._stats.chance import SplitScorer


def surprising(
    data: Any,
    top_k: int = 100,
    alpha: float = 0.05,
    strata: Any = None,
    rank_by: str = "leverage",
    max_len: int | None = 4,
    *,
    min_support: float | None = None,
    min_count: float | None = None,
    min_len: int = 1,
    include: Iterable[Hashable] = (),
    exclude: Iterable[Hashable] = (),
    n_jobs: int | None = -1,
    progress: bool | Callback | None = None,
    max_itemsets: int | str | None = "auto",
) -> Itemsets:
    """Find the itemsets whose items occur together most beyond chance.

    An itemset must exceed chance however it is split in two, by Fisher's exact test on the expected
    counts, corrected for the whole search. None holds an item that its other items imply.

    Parameters
    ----------
    data : Database, anything that Database takes, or ufim.dask.Partitions
    top_k : int, default 100
        The most itemsets to return. Ties go as in `mine`.
    alpha : float, default 0.05
        The most probability of reporting anything false. 1 turns the test off.
    strata : vector, or name or names of metadata columns, optional
        Reckon chance within each of these groups of transactions, such as sites.
    rank_by : {"leverage", "lift"}
        The support's excess over chance as a share of the transactions, or its ratio to chance.
        Lift favours rare itemsets, and so needs a threshold.
    max_len : int or None, default 4
        The most items in an itemset.
    min_support, min_count : float, optional
        The least expected support, as a fraction of the transactions or as a number of them.
    min_len, include, exclude, n_jobs, progress
        As for `mine`.
    max_itemsets : int, None or "auto"
        Raise `TooManyItemsetsError` rather than examine more itemsets of one length. "auto" is
        50,000,000, or some tens of seconds' worth while fewer than `top_k` have been found.

    Returns
    -------
    Itemsets
        Best first, with the columns `leverage`, `lift`, `p_value` and `adjusted_p_value`.
    """
    call, settings = findings_call(shortest=2, **locals())
    within = strata_of(call.source, strata)
    with call.running() as run:
        question = Surprise(SupportTable(run.backend, within), settings)
        return findings("surprising", run, within, [(None, question)])


class Surprise(Question):
    """Sets an itemset's expected support against the split in two that best explains it."""

    shortest = 2

    def __init__(self, table: SupportTable, settings: Settings) -> None:
        super().__init__(table, table.source.expected_n_transactions, settings)
        self._has_existence = self.n != table.source.n_transactions

    def least_count_to_score(self, score: float) -> float:
        # Both sides of a split have at least the itemset's support μ, so chance is at least μ²/n.
        # Hence μ ≥ excess + μ²/n ≥ excess + excess²/n.
        excess = self.settings.measure.least_excess(score, 0)
        return max(excess + excess**2 / (self.n or 1), self.settings.min_count)

    def rows_at_once(self, length: int) -> int:
        return self.table.rows_at_once(2**length)

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        n_subsets = 2 ** rows.shape[1]
        if rows.shape[1] < 3:
            return self._appraise(self.table.subsets(rows, np.arange(n_subsets)), rows, bars)
        # The proper subsets alone rule out most longer itemsets, which then are never measured.
        parts = self.table.subsets(rows, np.arange(n_subsets - 1))
        result = self._appraise(parts, rows, bars)
        hopeful = (result[0] + result[1]).nonzero()[0]
        rows = rows.take(hopeful, axis=0)
        parts = np.column_stack([parts.take(hopeful, axis=0), self.table.numbers(rows)])
        result[:, hopeful] = self._appraise(parts, rows, bars)
        return result

    def _appraise(self, parts: NDArray[np.int32], rows: Codes, bars: tuple[float, float]) -> Floats:
        """Appraise itemsets by the numbers of their subsets, with or without their own."""
        scorer, extends = self._scorer(parts), bars[1] < math.inf
        counts, chances, excess, lift = scorer.prospects(self.settings.min_count, extends, True)
        result = np.zeros((2, len(rows)))

        def keep_hopeful(values: Floats, n_more_items: int) -> None:
            chosen = (values > bars[n_more_items]).nonzero()[0]
            level = self.log_level(rows.shape[1] + n_more_items)
            if level < math.inf and len(chosen):
                chosen = chosen[scorer.may_pass(chosen, level, of_supersets=n_more_items > 0)]
            result[n_more_items][chosen] = values[chosen]

        if rows.shape[1] >= self.shortest:
            keep_hopeful(self.scores(counts, chances), 0)
        if extends:
            keep_hopeful(self.settings.measure.bound(SupersetLimits(counts, excess, lift, 0)), 1)
        return result

    def log_p(self, rows: Codes, level: float | None = None) -> Floats:
        parts = self.table.subsets(rows, np.arange(2 ** rows.shape[1]))
        values, tests = self.table.values, _split_tests(rows.shape[1])
        return log_p_values(values, values, parts, tests, level, self.threads)

    def columns(self, rows: Codes) -> dict[str, Floats]:
        parts = self.table.subsets(rows, np.arange(2 ** rows.shape[1]))
        own = self.table.values.take(parts[:, -1], axis=0)
        chances = self._scorer(parts).prospects(0, False, False)[1]
        return {
            "expected_support": own[:, MEAN],
            "variance": own[:, VARIANCE],
            **against_chance(own[:, MEAN], chances, self.n),
        }

    def _scorer(self, parts: NDArray[np.int32]) -> SplitScorer:
        return SplitScorer(self.table.values, parts, self._has_existence, self.threads.flags)


def _split_tests(length: int) -> NDArray[np.int32]:
    """Return a row for each split: the masks of no item, of its two sides and of all the items."""
    full = 2**length - 1
    tests = np.zeros((full // 2, 4), np.int32)
    tests[:, 1] = sides = np.arange(1, len(tests) + 1)
    tests[:, 2], tests[:, 3] = full - sides, full
    return tests
