"""Find what occurs together more than chance: Webb's productive itemsets, on expected supports.

An itemset is set against every way to split it in two, so its score, its bounds and its test all
come from the supports of its subsets. _stats/chance.pyx does that arithmetic.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ufim._analysis.clusters import grouping_of
from ufim._analysis.findings import findings_call, result_of, search
from ufim._analysis.inference import Tester
from ufim._analysis.question import Question, Settings, lift_columns
from ufim._analysis.rank_by import SupersetLimits
from ufim._analysis.supports import SupportTable
from ufim._analysis.sweep import Forecaster, SurpriseForecaster
from ufim._analysis.variables import columns_of_conditions
from ufim._base.progress import Callback
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import LEAST_THRESHOLD, TIE
from ufim._results.itemsets import Itemsets
from ufim._search.levels import MEAN, VARIANCE
from ufim._stats.chance import SplitScorer


def surprising(
    data: Any,
    top_k: int = 100,
    alpha: float = 0.05,
    strata: Any = None,
    rank_by: str = "leverage",
    max_len: int | str | None = "auto",
    *,
    clusters: Any = "auto",
    alternative: str = "greater",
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

    An itemset must exceed chance however it is split in two, by a test that is corrected for the
    whole search. None holds an item that its other items imply. On soft scores the findings are
    about the scores: `estimate` says what holds of the true items.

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
    max_len : int, None or "auto"
        The most items in an itemset. "auto" is 4, or as many as `max_itemsets` allows.
    clusters : "auto", False, vector, or name or names of metadata columns
        Groups of transactions that may be alike, such as one patient's. "auto" takes blocks of
        consecutive ones if their order shows that. False says that they are independent.
    alternative : {"greater", "less"}
        "less" finds the pairs that avoid each other.
    min_support, min_count : float, optional
        The least expected support, as a fraction of the transactions or as a number of them.
    min_len, include, exclude, n_jobs, progress
        As for `mine`.
    max_itemsets : int, None or "auto"
        The most itemsets of one length to examine. "auto" is 50,000,000, or some tens of seconds'
        worth while fewer than `top_k` have been found. If `max_len` is not "auto", more raise
        `TooManyItemsetsError`.

    Returns
    -------
    Itemsets
        Best first, with the columns `leverage`, `lift`, its 95% interval from `lift_low` to
        `lift_high`, `p_value` and `adjusted_p_value`.
    """
    if alternative == "less":
        if max_len not in ("auto", 2):
            raise ValueError(f'alternative="less" finds pairs, so max_len is 2, not {max_len!r}')
        max_len = 2
        max_itemsets = None if max_itemsets == "auto" else max_itemsets
    call, settings = findings_call(shortest=2, **locals())
    with call.running() as run:
        grouping = grouping_of(run.backend, strata, clusters, run.query.exclude)
        answer = search(Surprise(grouping.table, settings), run)
    return result_of(call.source, run.parameters | {"analysis": "surprising"}, [answer], grouping)


class Surprise(Question):
    """Sets an itemset's expected support against the split in two that best explains it."""

    shortest, n_rough_products = 2, 1

    def __init__(self, table: SupportTable, settings: Settings) -> None:
        super().__init__(table, Tester(table, table, settings.sign), settings)
        self._has_existence = self.n != table.source.n_transactions
        self._columns = columns_of_conditions(table.backend.source)

    def are_apart(self, rows: Codes) -> np.ndarray:
        """Say of each itemset whether no two of its items are conditions on one column."""
        if self._columns is None:
            return np.ones(len(rows), bool)
        return np.asarray(np.diff(np.sort(self._columns[rows], axis=1), axis=1).all(axis=1))

    def least_count_to_pass(self, length: int) -> int:
        return super().least_count_to_pass(length) if self.settings.sign > 0 else 0

    def least_count_to_score(self, score: float) -> float:
        excess = self.settings.measure.least_excess(score, 0)
        if self.settings.sign < 0:  # for a pair that avoids, this is the least chance
            return max(excess, self.least_support)
        # Both sides of a split have at least the itemset's support μ, so chance is at least μ²/n.
        # Hence μ ≥ excess + μ²/n ≥ excess + excess²/n.
        return max(excess + excess**2 / (self.n or 1), self.least_support)

    def rows_at_once(self, length: int) -> int:
        return self.table.rows_at_once(2**length)

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        n_subsets = 2 ** rows.shape[1]
        if rows.shape[1] < 3:
            appraise = self._appraise if self.settings.sign > 0 else self._appraise_avoidance
            parts = self.table.subsets(rows, np.arange(n_subsets))
            return appraise(parts, rows, bars) * self.are_apart(rows)
        # The proper subsets alone rule out most longer itemsets, which then are never measured.
        parts = self.table.subsets(rows, np.arange(n_subsets - 1))
        result = self._appraise(parts, rows, bars)
        hopeful = ((result[0] + result[1]) * self.are_apart(rows)).nonzero()[0]
        rows = rows.take(hopeful, axis=0)
        parts = np.column_stack([parts.take(hopeful, axis=0), self.table.numbers(rows)])
        result[:, hopeful] = self._appraise(parts, rows, bars)
        return result

    def _appraise(self, parts: Codes, rows: Codes, bars: tuple[float, float]) -> Floats:
        """Appraise itemsets by the numbers of their subsets, with or without their own."""
        measure, length, flags = self.settings.measure, rows.shape[1], self.table.threads.flags
        levels = [self.log_level(length + i) if self.is_fishers else math.inf for i in (0, 1)]
        scorer = SplitScorer(self.table.values, parts, self._has_existence)
        least_excess = measure.least_excess(min(bars), 0)
        counts, chances, excess, lift = scorer.prospects(
            self.least_support, bars[1] < math.inf, least_excess, levels[0], levels[1], flags
        )
        reach = measure.bound(SupersetLimits(counts, excess, lift, 0))
        result = np.stack([self.scores(counts, chances), reach])
        return np.where(result > np.reshape(bars, (2, 1)), result, 0)

    def _appraise_avoidance(self, parts: Codes, rows: Codes, _: tuple[float, float]) -> Floats:
        """Score pairs by how far chance exceeds their support. No item is ruled out."""
        result = np.zeros((2, len(rows)))
        if rows.shape[1] == 1:
            result[1] = np.finfo(float).max
            return result
        counts, chances = self.table.values[parts[:, -1], MEAN], self.tester.chances(parts)
        least = self.settings.min_count if self.settings.min_count > LEAST_THRESHOLD else 0
        is_common = (counts >= least * (1 - TIE)) & (chances >= self.least_support * (1 - TIE))
        result[0, is_common] = self.scores(
            chances[is_common], np.maximum(counts[is_common], LEAST_THRESHOLD)
        )
        return result

    def forecaster(self, heads: Codes, tails: Codes) -> Forecaster:
        return SurpriseForecaster(self.tester, heads, tails)

    def splits(self, rows: Codes) -> tuple[Codes, Codes]:
        # A test has the masks of no item, of a split's two sides, and of all the items.
        full = 2 ** rows.shape[1] - 1
        sides = np.arange(1, full // 2 + 1, dtype=np.int32)
        tests = np.column_stack([0 * sides, sides, full - sides, np.full_like(sides, full)])
        return self.table.subsets(rows, np.arange(full + 1)), tests

    def columns(self, rows: Codes) -> dict[str, Floats]:
        parts, tests = self.splits(rows)
        own, splits = self.table.values.take(parts[:, -1], axis=0), parts[:, tests]
        best = (self.settings.sign * self.tester.chances(splits)).argmax(axis=1)
        compared = self.tester.against_chance(splits[np.arange(len(rows)), best])
        supports = {"expected_support": own[:, MEAN], "variance": own[:, VARIANCE]}
        return supports | lift_columns(compared, self.n)
