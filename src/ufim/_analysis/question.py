"""How itemsets are scored and tested: what `surprising` and `contrast` have in common.

A `Question` gives each itemset a *count* and a *chance*, which is the count that it would have if
there were no association. For `surprising` the count is the expected support, and for `contrast`
it is the expected support among the transactions with the outcome. A measure from rank_by.py makes
a score of the two, and inference.py says whether the difference is significant.

The search in discovery.py knows a question only by these methods. It skips whatever their bounds
rule out, so a bound that is too tight loses findings in silence.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ufim._analysis.inference import Tester
from ufim._analysis.rank_by import RANKING_MEASURES, RankingMeasure
from ufim._analysis.supports import SupportTable
from ufim._analysis.sweep import Forecaster
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import TIE
from ufim._results.sets import Sets
from ufim._stats.corrections import log_search_factor

LONGEST_TESTED = 20  # items: an itemset's test may need the supports of all its subsets
# Two columns that no result shows: the p-values if the rows were independent.
UNCLUSTERED = "unclustered_p_value", "unclustered_adjusted_p_value"


class Settings(NamedTuple):
    """The options that bear on an itemset's score and test."""

    n_items: int  # among which the itemsets were sought
    alpha: float = 1.0
    measure: RankingMeasure = RANKING_MEASURES["leverage"]
    min_count: float = 0.0
    is_limit_auto: bool = True  # rather than a `max_itemsets` of the caller's
    n_searches: int = 1  # that share alpha
    is_length_auto: bool = False  # so the search stops short, rather than refuse
    is_one_of_many: bool = False  # searches for one result, so that each may do less
    sign: float = 1.0  # of the excess over chance that is sought


class Question(ABC):
    """Scores, bounds and tests itemsets of one length, given as rows of ascending codes."""

    shortest: int  # the fewest items that can be tested
    n_rough_products: int  # about so many for each itemset and row of a sweep

    def __init__(self, table: SupportTable, tester: Tester, settings: Settings) -> None:
        self.table = table  # of the counts, or of what bounds their excess
        # The expected number of transactions, whatever their outcome.
        self.n = tester.supports.source.expected_n_transactions
        self.tester, self.settings, self.is_fishers = tester, settings, tester.is_fishers
        # The least expected support of a finding. A test needs that of one transaction.
        self.least_support = max(settings.min_count, settings.alpha < 1)

    def log_factor(self, length: int) -> float:
        """Return the logarithm of what a p-value is multiplied by, to allow for the search."""
        factor = log_search_factor(self.settings.n_items, length, self.shortest)
        return factor + math.log(self.settings.n_searches)

    def log_level(self, length: int) -> float:
        """Return the largest log p-value that passes. It never rises with the length."""
        if self.settings.alpha == 1:
            return math.inf
        return math.log(self.settings.alpha) - self.log_factor(length)

    def check_length(self, length: int) -> None:
        """Refuse an itemset that has too many splits to test."""
        if length > LONGEST_TESTED:
            raise ValueError(
                f"an itemset of {length} items is too long to test, since each way to split it "
                f"counts; the limit is max_len={LONGEST_TESTED}"
            )

    def limit_memory(self) -> None:
        """Let the tables of supports start afresh, if they have grown too large."""
        for table in (self.table, self.tester.supports, self.tester.hits):
            table.limit_memory()

    def scores(self, counts: Floats, chances: Floats) -> Floats:
        """Return the measure's scores, and 0 where a count does not exceed chance."""
        scores = np.zeros(len(counts))
        raised = ((chances > 0) & (chances < counts * (1 - TIE))).nonzero()[0]
        scores[raised] = self.settings.measure.score(counts[raised], chances[raised])
        return scores

    def least_count_to_pass(self, length: int) -> int:
        """Return the least count with which an itemset this long, or longer, may pass the test."""
        level = self.log_level(max(length, self.shortest))
        if level == math.inf or not self.is_fishers:
            return 0
        # No table of n transactions or fewer, with a count of c, has a p-value under 1 / C(n, c).
        n, count, log_least = self.n + 1, 0, 0.0
        while log_least > level and count < n / 2:
            count += 1
            log_least -= math.log((n - count + 1) / count)
        return count

    @abstractmethod
    def least_count_to_score(self, score: float) -> float:
        """Return the least count with which an itemset may reach this score, and the threshold."""

    @abstractmethod
    def rows_at_once(self, length: int) -> int:
        """Return the most rows that the methods below should be given."""

    @abstractmethod
    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        """Return two rows: the scores, and their *reach*, the most that a proper superset's can be.

        `bars` has the score to beat for these itemsets, and that for their supersets. A score or a
        reach may be given as 0 if it misses its bar, or if no such itemset can pass the test.
        """

    @abstractmethod
    def forecaster(self, heads: Codes, tails: Codes) -> Forecaster:
        """Prepare to give the outlook of a sweep's blocks, on any thread. The data is in memory."""

    @abstractmethod
    def splits(self, rows: Codes) -> tuple[Codes, Codes]:
        """Return each itemset's `parts`, and the `tests` that it must pass, for `Tester.log_p`."""

    @abstractmethod
    def columns(self, rows: Codes) -> dict[str, Floats]:
        """Return a result's columns, but for the p-values."""

    def screen(self, rows: Codes, level: float) -> Floats:
        """Return numbers that are over the level only where the log p-values are, and quickly."""
        return self.tester.screen(*self.splits(rows), level)

    def log_p(self, rows: Codes, level: float | None = None) -> Floats:
        """Return the log p-values without and with clusters, as `Tester.log_p` does."""
        return self.tester.log_p(*self.splits(rows), level)

    def p_values(self, rows: Codes) -> dict[str, Floats]:
        """Return a result's p-values, and the `UNCLUSTERED` ones."""
        return p_values(self.log_p(rows), self.log_factor(rows.shape[1]))

    def tested(self, rows: Codes) -> dict[str, Floats]:
        """Return all of a result's columns, and the `UNCLUSTERED` ones."""
        return self.columns(rows) | self.p_values(rows)

    def described(self, sets: Sets, by: Callable[[Codes], Any] | None = None) -> dict[str, Floats]:
        """Return the columns of `tested`, or of another method, for sets of any lengths."""
        columns: dict[str, Floats] = {}
        none = [(np.arange(0), np.empty((0, self.shortest), np.int32))]
        for places, rows in self.batches(sets) if len(sets) else none:
            for name, values in (by or self.tested)(rows).items():
                columns.setdefault(name, np.empty(len(sets)))[places] = values
        return columns

    def batches(self, sets: Sets) -> Iterator[tuple[np.ndarray, Codes]]:
        """Yield positions and rows as `Sets.by_length` does, but no more than suit one call."""
        for places, rows in sets.by_length():
            step = self.rows_at_once(rows.shape[1])
            for start in range(0, len(rows), step):
                self.limit_memory()
                yield places[start : start + step], rows[start : start + step]


def lift_columns(compared: Floats, n: float) -> dict[str, Floats]:
    """Name the columns from `Tester.against_chance`. The lift is NaN where chance is 0."""
    excess, lift, low, high = compared.T.copy()
    return {"leverage": excess / (n or 1), "lift": lift, "lift_low": low, "lift_high": high}


def p_values(log_p: Floats, log_factor: float | Floats) -> dict[str, Floats]:
    """Return the p-values, before and after the correction for the search."""
    plain, adjusted = np.exp(log_p.T.copy()), np.exp(np.minimum(log_p.T.copy() + log_factor, 0))
    unclustered = dict(zip(UNCLUSTERED, (plain[0], adjusted[0]), strict=True))
    return {"p_value": plain[1], "adjusted_p_value": adjusted[1], **unclustered}


def n_set_aside(columns: dict[str, Floats], alpha: float) -> int:
    """Count the rows that fail only for the clusters."""
    return int(np.sum((columns[UNCLUSTERED[1]] <= alpha) & (columns["adjusted_p_value"] > alpha)))
