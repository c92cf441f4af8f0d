"""Find what marks a group: subgroup discovery on expected supports.

With probabilities p and outcomes y, an itemset's *hits* are Σ p y. That is its expected support in
a database whose transactions exist only as far as they have the outcome. So there are two tables
of supports, one of the data and one of the hits, and the search runs on the hits.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ufim._analysis.call import Call
from ufim._analysis.findings import findings, findings_call
from ufim._analysis.known_sets import BY_STRATUM, EMPTY_SET
from ufim._analysis.question import Question, Settings, against_chance, log_p_values
from ufim._analysis.rank_by import SupersetLimits
from ufim._analysis.supports import SupportTable
from ufim._analysis.variables import outcome_of, strata_of
from ufim._backends.plan import backend_of
from ufim._base.progress import Callback
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import TIE
from ufim._data.labels import shown
from ufim._results.itemsets import Itemsets
from ufim._search.levels import MEAN, VARIANCE
from ufim._stats.chance import least_log_p_within


def contrast(
    data: Any,
    outcome: Any,
    top_k: int = 20,
    alpha: float = 0.05,
    rank_by: str = "leverage",
    max_len: int | None = 4,
    *,
    strata: Any = None,
    min_support: float | None = None,
    min_count: float | None = None,
    min_len: int = 1,
    include: Iterable[Hashable] = (),
    exclude: Iterable[Hashable] = (),
    n_jobs: int | None = -1,
    progress: bool | Callback | None = None,
    max_itemsets: int | str | None = "auto",
) -> Itemsets:
    """Find the itemsets that most raise an outcome: errors, cases, or one group.

    Each item must raise it among the transactions that hold the others, by Fisher's exact test on
    the expected counts, corrected for the whole search.

    Parameters
    ----------
    data : Database, anything that Database takes, or ufim.dask.Partitions
    outcome : vector, item, or name of a metadata column
        Bools or probabilities. Text, or a named column of other whole numbers than 0 and 1,
        compares each of its values with the rest. An item is left out of the itemsets, with those
        that it excludes and its ancestors and descendants.
    top_k : int, default 20
        The most itemsets to return, for each value of a text.
    alpha, rank_by, max_len, strata, min_support, min_count
        As for `surprising`. The values of a text share `alpha`.
    min_len, include, exclude, n_jobs, progress, max_itemsets
        As for `surprising`.

    Returns
    -------
    Itemsets
        Best first. `rate` is the outcome's share of the transactions with the itemset, and
        `other_rate` of the rest, adjusted for any strata. `leverage`, `lift`, `p_value` and
        `adjusted_p_value` compare the former with chance. A text adds the column `group`, and the
        rows come group by group.
    """
    call, settings = findings_call(shortest=1, **locals())
    source = call.source
    target, within = outcome_of(source, outcome), strata_of(source, strata)
    call.parameters["outcome"] = target.name
    if target.groups:
        settings = settings._replace(n_searches=len(target.groups))
    if len(target.item):
        settings = settings._replace(n_items=_leave_out(call, target.item))
    with call.running() as run:
        supports = SupportTable(run.backend, within)
        questions = (
            (group, Contrast(supports, outcomes, settings)) for group, outcomes in target.each()
        )
        return findings("contrast", run, within, questions)


def _leave_out(call: Call, item: Codes) -> int:
    """Exclude the outcome's item and its rivals from the query; return how many items remain."""
    query, source = call.query, call.source
    left_out = np.concatenate([item, query.constraints.rivals_of(item)])
    both = np.intersect1d(query.include, left_out)
    if len(both):
        raise ValueError(
            f"include: {shown(source.items[both[0]])} is the outcome, or is tied to it by an "
            "exclusive group or the hierarchy"
        )
    call.query = query._replace(exclude=np.union1d(query.exclude, left_out))
    return len(source.items) - len(np.union1d(left_out, source.codes(call.parameters["exclude"])))


class Contrast(Question):
    """Sets an itemset's hits against its support times the outcome's rate, stratum by stratum."""

    shortest = 1

    def __init__(self, supports: SupportTable, outcomes: Floats, settings: Settings) -> None:
        backend = backend_of(supports.backend.source._weighted(outcomes), supports.threads)
        hits = SupportTable(backend, supports.strata)
        super().__init__(hits, supports.source.expected_n_transactions, settings)
        self._supports = supports
        self._sizes = supports.values[EMPTY_SET, BY_STRATUM].copy()
        self._inverse_sizes = 1 / np.where(self._sizes > 0, self._sizes, 1)
        self._all_hits = hits.values[EMPTY_SET, BY_STRATUM].copy()
        self._rates = np.minimum(self._all_hits * self._inverse_sizes, 1)
        # The least rate in a stratum that has hits to give.
        self._least_rate = float(self._rates.min(initial=1, where=self._rates > 0))
        # The least chance that the threshold allows. It is 0 if a stratum has no hits.
        self._least_chance = settings.min_count * float(self._rates.min())

    def least_count_to_score(self, score: float) -> float:
        # Each hit brings its stratum's rate as chance, so it adds at most 1 less that rate.
        excess = self.settings.measure.least_excess(score, self._least_chance)
        by_rate = excess / (1 - self._least_rate) if excess else 0
        return max(by_rate, excess + self._least_chance)

    def limit_memory(self) -> None:
        self.table.limit_memory()
        self._supports.limit_memory()

    def rows_at_once(self, length: int) -> int:
        return self.table.rows_at_once(2 * length + 2)

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        length, hits = rows.shape[1], self.table.of(rows)
        # At best an itemset, or a superset, has all of these hits and no other transaction.
        counts, most_excess = hits[:, MEAN], hits[:, BY_STRATUM] @ (1 - self._rates)
        most_lift = (counts > 0) / self._least_rate
        limits = SupersetLimits(counts, most_excess, most_lift, self._least_chance)
        reach = self.settings.measure.bound(limits)
        may_pass = counts >= self.least_count_to_pass(length) * (1 - TIE)
        chosen = ((reach > min(bars)) & may_pass).nonzero()[0]

        # Only those that the hits leave a hope are measured in the whole data.
        supports, counts = self._supports.of(rows.take(chosen, axis=0)), counts[chosen]
        is_common = supports[:, MEAN] >= self.settings.min_count * (1 - TIE)
        result = np.zeros((2, len(rows)))
        result[0, chosen] = self.scores(counts, supports[:, BY_STRATUM] @ self._rates) * is_common
        result[1, chosen] = reach[chosen] * is_common
        level = self.log_level(length + 1)
        if level < math.inf and bars[1] < math.inf:
            # A superset's new item is tested among no more transactions than hold this itemset.
            has_strata = self.table.strata is not None
            result[1, chosen] *= least_log_p_within(supports[:, MEAN], counts, has_strata) <= level
        return result

    def log_p(self, rows: Codes, level: float | None = None) -> Floats:
        length, full = rows.shape[1], 2 ** rows.shape[1] - 1
        masks = np.append(full - 2 ** np.arange(length), full)  # without each item, and whole
        parts = np.hstack([self._supports.subsets(rows, masks), self.table.subsets(rows, masks)])
        # Each item against the outcome, among the transactions that hold the others.
        whole, first_of_hits = length, length + 1  # columns of `parts`
        tests = [(i, whole, first_of_hits + i, first_of_hits + whole) for i in range(length)]
        values = self._supports.values, self.table.values
        return log_p_values(*values, parts, np.array(tests, np.int32), level, self.threads)

    def columns(self, rows: Codes) -> dict[str, Floats]:
        supports, hits = self._supports.of(rows), self.table.of(rows)
        rates = np.minimum(hits[:, MEAN] / supports[:, MEAN], 1)
        ratios = self._other_rates_over_own(supports[:, BY_STRATUM], hits[:, BY_STRATUM])
        return {
            "expected_support": supports[:, MEAN],
            "variance": supports[:, VARIANCE],
            "rate": rates,
            "other_rate": rates * ratios,
            **against_chance(hits[:, MEAN], supports[:, BY_STRATUM] @ self._rates, self.n),
        }

    def _other_rates_over_own(self, supports: Floats, hits: Floats) -> Floats:
        """Return Mantel and Haenszel's ratio of the rate without each itemset to the rate with it.

        With one stratum it is the plain ratio. The denominator exceeds the numerator by just the
        excess over chance, so the ratio is under 1 exactly where the lift is over 1.
        """
        without = (np.maximum(self._all_hits - hits, 0) * supports) @ self._inverse_sizes
        return without / ((hits * (self._sizes - supports)) @ self._inverse_sizes)
