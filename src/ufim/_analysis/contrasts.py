"""What marks a group: subgroup discovery on expected supports.

With outcomes y, an itemset's *hits* are ν = Σ p y: its expected support in a database whose
transactions exist only as far as they have the outcome.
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
from ufim._analysis.supports import SupportTable
from ufim._analysis.variables import outcome_of, strata_of
from ufim._backends.plan import backend_of
from ufim._base.progress import Callback
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import LEAST_THRESHOLD, TIE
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
        `other_rate` of the rest. `leverage`, `lift`, `p_value` and `adjusted_p_value` compare the
        former with chance. A text adds the column `group`, and the rows come group by group.
    """
    call, settings = findings_call(shortest=1, **locals())
    source = call.source
    target, within = outcome_of(source, outcome), strata_of(source, strata)
    call.parameters["outcome"] = target.name
    settings = settings._replace(n_searches=len(target.groups) if target.groups else 1)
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
    if len(both := np.intersect1d(query.include, left_out)):
        raise ValueError(
            f"include: {shown(source.items[both[0]])} is the outcome, or is tied to it by an "
            "exclusive group or the hierarchy"
        )
    call.query = query._replace(exclude=np.union1d(query.exclude, left_out))
    return len(source.items) - len(np.union1d(left_out, source.codes(call.parameters["exclude"])))


class Contrast(Question):
    """An itemset's hits against its support times the outcome's rate, stratum by stratum."""

    shortest = 1

    def __init__(self, supports: SupportTable, outcomes: Floats, settings: Settings) -> None:
        backend = backend_of(supports.backend.source._weighted(outcomes), supports.threads)
        hits = SupportTable(backend, supports.strata)
        super().__init__(hits, settings)
        self._supports = supports
        sizes, n_hits = supports.values[EMPTY_SET], hits.values[EMPTY_SET]
        self._n, self._n_hits = sizes[MEAN], n_hits[MEAN]
        self._rates = np.minimum(n_hits / np.where(sizes > 0, sizes, 1), 1)[BY_STRATUM]
        self._least_rate = float(self._rates.min(initial=1, where=self._rates > 0))
        # The least chance that the threshold allows; none, if a stratum has no hits.
        self._least_chance = settings.min_count * float(self._rates.min())

    def least_support(self, score: float) -> float:
        if self.settings.by_lift:
            return max(score, 1) * self._least_chance
        return score / (1 - self._least_rate) if score else 0

    def limit_memory(self) -> None:
        self.table.limit_memory()
        self._supports.limit_memory()

    def rows_at_once(self, length: int) -> int:
        return self.table.rows_at_once(2 * length + 2)

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        scores, reaches = result = np.zeros((2, len(rows)))
        length = rows.shape[1]
        hits = self.table.of(rows)
        # At best a superset keeps all of the hits, and no other transaction.
        if self.settings.by_lift:
            chances = np.maximum(hits[:, MEAN] * self._least_rate, self._least_chance)
            reach = hits[:, MEAN] / np.maximum(chances, LEAST_THRESHOLD)
        else:
            reach = hits[:, BY_STRATUM] @ (1 - self._rates)
        least = self.least_passing_support(length) * (1 - TIE)
        chosen = ((reach > min(bars)) & (hits[:, MEAN] >= least)).nonzero()[0]
        supports = self._supports.of(rows.take(chosen, axis=0))
        counts, chances = hits[chosen, MEAN], supports[:, BY_STRATUM] @ self._rates
        is_common = supports[:, MEAN] >= self.settings.min_count * (1 - TIE)
        is_raised = is_common & (chances < counts * (1 - TIE)) & (chances > 0)
        score = np.divide if self.settings.by_lift else np.subtract
        scores[chosen[is_raised]] = score(counts[is_raised], chances[is_raised])
        level = self.log_level(length + 1)  # which some superset must be able to pass
        if level < math.inf and bars[1] < math.inf:
            has_strata = self.table.strata is not None
            is_common &= least_log_p_within(supports[:, MEAN], counts, has_strata) <= level
        reaches[chosen] = reach[chosen] * is_common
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
        supports, counts = self._supports.of(rows), self.table.of(rows)[:, MEAN]
        means = supports[:, MEAN]
        return {
            "expected_support": means,
            "variance": supports[:, VARIANCE],
            "rate": np.minimum(counts / means, 1),
            # An itemset that raises the outcome is not in every transaction.
            "other_rate": np.clip((self._n_hits - counts) / (self._n - means), 0, 1),
            **against_chance(counts, supports[:, BY_STRATUM] @ self._rates, self._n),
        }
