"""The question of `contrast`: which itemsets raise an outcome.

With probabilities p and outcomes y, an itemset's *hits* are Σ p y. That is its expected support in
a database whose transactions exist only as far as they have the outcome. So there are two tables
of supports, one of the data and one of the hits, and the search runs on the hits.

Other outcomes are first scaled to lie from 0 to 1, and turned round to find what lowers them. Their
search runs on a third table, of the *gains* Σ p max(y − ȳ, 0), which bound an excess more tightly.
"""

import math

import numpy as np

from ufim._analysis.inference import SHARED_ERROR, Tester
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.question import Question, Settings, lift_columns
from ufim._analysis.rank_by import RANKING_MEASURES, SupersetLimits
from ufim._analysis.supports import SupportTable
from ufim._analysis.sweep import ContrastForecaster, Forecaster
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import SCREENING_SLACK, TIE
from ufim._search.levels import MEAN, VARIANCE
from ufim._stats.chance import least_log_p_within


class Contrast(Question):
    """Sets an itemset's hits against its support times the outcome's rate, stratum by stratum.

    `outcomes` has NaN in the rows without one, whose weight is 0. With `is_item`, the outcome comes
    from the same scorer as the items, and may share their errors. `are_few` says that only a few
    thousand given itemsets will be examined, so that nothing is worth preparing for a search.
    """

    shortest, n_rough_products = 1, 2

    def __init__(
        self,
        supports: SupportTable,
        outcomes: Floats,
        settings: Settings,
        is_item: bool = False,
        are_few: bool = False,
    ) -> None:
        # The outcome is offset + scale * y, where y is from 0 to 1 and is to be raised.
        low, high = float(np.nanmin(outcomes)), float(np.nanmax(outcomes))
        self._has_lift, self._is_rate = low >= 0, low >= 0 and high <= 1
        by_leverage = settings.measure is RANKING_MEASURES["leverage"]
        if self._is_rate:
            low, high = 0, 1
        elif self._has_lift and not by_leverage:
            low = 0  # which keeps the lifts
        self._offset, self._scale = (low, high - low) if settings.sign > 0 else (high, low - high)
        self.y = y = np.abs(np.nan_to_num((outcomes - self._offset) / self._scale)).clip(0, 1)

        self.hits = hits = supports.weighted(y, are_few)
        self.supports, self._by_stratum = supports, supports.by_stratum
        self._sizes = supports.values[EMPTY_SET, self._by_stratum].copy()
        self._inverse_sizes = 1 / np.where(self._sizes > 0, self._sizes, 1)
        self._all_hits = hits.values[EMPTY_SET, self._by_stratum].copy()
        self._rates = np.minimum(self._all_hits * self._inverse_sizes, 1)
        # The least rate in a stratum that has hits to give.
        self._least_rate = float(self._rates.min(initial=1, where=self._rates > 0))
        # The least chance that the threshold allows. It is 0 if a stratum has no hits.
        self._least_chance = settings.min_count * float(self._rates.min())

        table, self._uses_gains = hits, by_leverage and not (self._is_rate or are_few)
        if self._uses_gains:
            table = supports.weighted(np.maximum(y - self._rates[supports.rows.strata.codes], 0))
        super().__init__(table, Tester(supports, hits, 1, SHARED_ERROR * is_item, y), settings)

    def least_count_to_score(self, score: float) -> float:
        if self._uses_gains:
            return score
        # Each hit brings its stratum's rate as chance, so it adds at most 1 less that rate.
        excess = self.settings.measure.least_excess(score, self._least_chance)
        by_rate = excess / (1 - self._least_rate) if excess else 0
        return max(by_rate, excess + self._least_chance)

    def least_count_to_pass(self, length: int) -> int:
        if self._uses_gains or self.settings.alpha == 1:
            return 0
        return max(super().least_count_to_pass(length), self.tester.is_binary)  # one case at least

    def rows_at_once(self, length: int) -> int:
        return self.table.rows_at_once(2 * length + 2)

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        # Gains rule out nothing at the last length unless there is a bar.
        uses_gains = self._uses_gains and bars != (0, math.inf)
        length, hits = rows.shape[1], (self.table if uses_gains else self.hits).of(rows)
        # At best an itemset, or a superset, has all of these hits and no other transaction.
        counts, most_excess = hits[:, MEAN], self._weighted(hits, 1 - self._rates)
        if uses_gains:
            most_excess = counts * (1 + SCREENING_SLACK)
        most_lift = (counts > 0) / self._least_rate
        limits = SupersetLimits(counts, most_excess, most_lift, self._least_chance)
        reach = self.settings.measure.bound(limits)
        may_pass = counts >= self.least_count_to_pass(length) * (1 - TIE)
        chosen = ((reach > min(bars)) & may_pass).nonzero()[0]

        # Only those that the hits leave a hope are measured in the whole data.
        supports, counts = self.supports.of(rows.take(chosen, axis=0)), counts[chosen]
        if uses_gains:
            counts = self.hits.of(rows.take(chosen, axis=0))[:, MEAN]
        is_common = supports[:, MEAN] >= self.least_support * (1 - TIE)
        result = np.zeros((2, len(rows)))
        result[0, chosen] = self.scores(counts, self._weighted(supports, self._rates)) * is_common
        result[1, chosen] = reach[chosen] * is_common
        level = self.log_level(length + 1)
        if level < math.inf and bars[1] < math.inf:
            # A superset's new item is tested among no more transactions than hold this itemset.
            least = least_log_p_within(supports[:, MEAN], counts, self.tester.is_binary)
            result[1, chosen] *= least <= level
        return result

    def _weighted(self, values: Floats, weights: Floats) -> Floats:
        """Sum rows of a table over the strata. Unlike a matrix product, this starts no threads."""
        return np.asarray(np.einsum("is,s->i", values[:, self._by_stratum], weights))

    def forecaster(self, heads: Codes, tails: Codes) -> Forecaster:
        return ContrastForecaster(self.tester, self._rates, heads, tails)

    def raises_outcome(self, rows: Codes) -> np.ndarray:
        """Say of each itemset whether its hits exceed chance."""
        chances = self._weighted(self.supports.of(rows), self._rates)
        return self.scores(self.hits.of(rows)[:, MEAN], chances) > 0

    def splits(self, rows: Codes) -> tuple[Codes, Codes]:
        length, full = rows.shape[1], 2 ** rows.shape[1] - 1
        masks = np.append(full - 2 ** np.arange(length), full)  # without each item, and whole
        parts = np.hstack([self.supports.subsets(rows, masks), self.hits.subsets(rows, masks)])
        # Each item against the outcome, among the transactions that hold the others.
        whole, first_of_hits = length, length + 1  # columns of `parts`
        tests = [(i, whole, first_of_hits + i, first_of_hits + whole) for i in range(length)]
        return parts, np.array(tests, np.int32)

    def columns(self, rows: Codes) -> dict[str, Floats]:
        splits = np.zeros((len(rows), 4), np.int32)
        splits[:, 1], splits[:, 3] = self.supports.numbers(rows), self.hits.numbers(rows)
        supports, hits = self.supports.values[splits[:, 1]], self.hits.values[splits[:, 3]]
        compared = self.tester.against_chance(splits, self._offset, self._scale)
        if not self._has_lift:
            compared[:, 1:] = np.nan
        name = "rate" if self._is_rate else "mean"
        with np.errstate(divide="ignore", invalid="ignore"):  # on new rows, a support may be 0
            means = self._offset + self._scale * np.minimum(hits[:, MEAN] / supports[:, MEAN], 1)
            others = self._other_means(supports, hits, means)
        columns = {"expected_support": supports[:, MEAN], "variance": supports[:, VARIANCE]}
        return columns | {name: means, f"other_{name}": others} | lift_columns(compared, self.n)

    def _other_means(self, supports: Floats, hits: Floats, means: Floats) -> Floats:
        """Return the outcome's mean without each itemset, adjusted as by Mantel and Haenszel.

        A rate is adjusted by their risk ratio, and any other mean by their difference, as is a rate
        of 0. With one stratum either gives the plain mean of the other transactions.
        """
        supports, hits = supports[:, self._by_stratum], hits[:, self._by_stratum]
        others = np.maximum(self._sizes - supports, 0)
        weights = (supports * others) @ self._inverse_sizes
        inside = (hits * others) @ self._inverse_sizes
        outside = (np.maximum(self._all_hits - hits, 0) * supports) @ self._inverse_sizes
        inside, outside = (self._offset * weights + self._scale * x for x in (inside, outside))
        by_ratio = self._is_rate & (inside > TIE * weights)
        return np.where(by_ratio, means * outside / inside, means + (outside - inside) / weights)
