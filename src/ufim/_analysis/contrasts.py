"""Find what marks a group: subgroup discovery on expected supports.

With probabilities p and outcomes y, an itemset's *hits* are Σ p y. That is its expected support in
a database whose transactions exist only as far as they have the outcome. So there are two tables
of supports, one of the data and one of the hits, and the search runs on the hits.

Other outcomes are first scaled to lie from 0 to 1, and turned round to find what lowers them. Their
search runs on a third table, of the *gains* Σ p max(y − ȳ, 0), which bound an excess more tightly.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from ufim._analysis.call import Call, Run
from ufim._analysis.clusters import clusters_of
from ufim._analysis.findings import Answer, findings_call, result_of, search
from ufim._analysis.inference import SHARED_ERROR, Tester
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.question import Question, Settings, lift_columns
from ufim._analysis.rank_by import RANKING_MEASURES, SupersetLimits
from ufim._analysis.row_sums import RowSums
from ufim._analysis.supports import SupportTable
from ufim._analysis.variables import (
    Outcome,
    Strata,
    column_names,
    columns_of_conditions,
    outcome_of,
    strata_of,
)
from ufim._backends.backend import Backend
from ufim._backends.plan import backend_of
from ufim._base.progress import Callback, Progress
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import SCREENING_SLACK, TIE
from ufim._data.aligned import is_name
from ufim._data.database import Database, as_database
from ufim._data.foreign import is_instance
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
    max_len: int | str | None = "auto",
    *,
    strata: Any = None,
    clusters: Any = "auto",
    alternative: str = "greater",
    distinct: bool = True,
    min_support: float | None = None,
    min_count: float | None = None,
    min_len: int = 1,
    include: Iterable[Hashable] = (),
    exclude: Iterable[Hashable] = (),
    n_jobs: int | None = -1,
    progress: bool | Callback | None = None,
    max_itemsets: int | str | None = "auto",
) -> Itemsets:
    """Find the itemsets that most raise an outcome: errors, a loss, cases, or one group.

    Each item must raise it among the transactions that hold the others, by a test that is corrected
    for the whole search.

    Parameters
    ----------
    data : Database, anything that Database takes, or ufim.dask.Partitions
        A frame of numbers and categories is read with ``format="conditions"``.
    outcome : vector, item, or name of a column
        Bools, probabilities or other numbers. Text, or up to 12 whole numbers other than just 0 and
        1, compares each of its values with the rest. An item is left out of the itemsets, with its
        relatives. Transactions without an outcome are left out.
    top_k : int, default 20
        The most itemsets to return, for each value of a text.
    alternative : {"greater", "less"}
        "less" finds what lowers the outcome.
    distinct : bool, default True
        Whether each itemset must also explain something that the earlier ones do not. That takes a
        search for each. False gives the whole ranking.
    alpha, rank_by, max_len, strata, clusters, min_support, min_count
        As for `surprising`. The values of a text share `alpha`.
    min_len, include, exclude, n_jobs, progress, max_itemsets
        As for `surprising`.

    Returns
    -------
    Itemsets
        In the order found. `rate` is the outcome's share of the transactions with the itemset, and
        `other_rate` of the rest, adjusted for any strata; other numbers than probabilities have
        `mean` and `other_mean`. The columns of `surprising` compare the former with chance. A text
        adds the column `group`, and the rows come group by group.
    """
    data = _read_if_frame(data, outcome, strata, clusters)
    call, settings = findings_call(shortest=1, **locals())
    source = call.source
    target, within = outcome_of(source, outcome), strata_of(source, strata)
    if rank_by == "lift" and (target.values < 0).any():
        raise ValueError("an outcome with negative values has no lift; use rank_by='leverage'")
    if target.groups:
        settings = settings._replace(n_searches=len(target.groups))
    if len(target.item):
        settings = settings._replace(n_items=_leave_out(call, target.item))
    answers = []
    with call.running() as run:
        supports, rows = known_rows(run.backend, within, target)
        alike = clusters_of(clusters, rows, within, target, run.query.exclude)
        for group, values in target.each():
            question = Contrast(supports, alike.rows, values, settings, len(target.item) > 0)
            for answer in _distinct(question, run) if distinct else [search(question, run)]:
                groups = (
                    {} if group is None else {"group": np.full(len(answer.sets), group, object)}
                )
                answers.append(answer._replace(columns=groups | answer.columns))
    parameters = {"analysis": "contrast", "outcome": target.name, "distinct": bool(distinct)}
    return result_of(source, run.parameters | parameters, answers, within, alike, target)


def _read_if_frame(data: Any, outcome: Any, *groupings: Any) -> Any:
    """Read a frame as conditions, unless it is a table of probabilities or of items."""
    if not (hasattr(data, "__arrow_c_stream__") or is_instance(data, "pandas", "DataFrame")):
        return data
    named = [name for given in (outcome, *groupings) for name in column_names(given)]
    names = list(getattr(data, "column_names", getattr(data, "columns", ())))
    ignored = [
        name for name in names if any(name == other and other is not False for other in named)
    ]
    try:
        database = as_database(data)
    except ValueError as error:
        conditions = Database(data, format="conditions", ignore=ignored)
        cuts = [cut for _, cuts in getattr(conditions.layout, "bins", ()) for cut in cuts]
        if cuts and 0 <= min(cuts) <= max(cuts) <= 1:
            raise error from None  # these are scores, and the error says what is wrong with them
        return conditions
    if not is_name(outcome) and np.shape(outcome)[:1] == data.shape[:1] != (len(database),):
        return Database(data, format="conditions", ignore=ignored)
    return database


def known_rows(
    backend: Backend, strata: Strata | None, outcome: Outcome
) -> tuple[SupportTable, RowSums]:
    """Return the supports and the rows of the transactions that have an outcome."""
    if not outcome.is_known.all():
        known = backend.source._weighted(outcome.is_known.astype(np.float64))
        backend = backend_of(known, backend.threads)
    return SupportTable(backend, strata, True), RowSums(backend, strata)


def _distinct(plain: Contrast, run: Run) -> Iterator[Answer]:
    """Yield the best itemset, and then each time the best for what a fit on those leaves over."""
    rows, top_k, report = plain.tester.rows, run.query.top_k or 1, run.report
    strata = rows.variables.get("stratum", np.zeros(rows.n_rows, np.int32))
    weights, source = rows.by_row(_existence), rows.backend.source
    sizes = np.bincount(strata, weights)

    def centred(values: Floats) -> Floats:
        means = np.bincount(strata, weights * values) / np.where(sizes > 0, sizes, 1)
        return np.asarray((values - means[strata]) * (weights > 0))

    question, residuals, basis = plain, centred(rows.variables["outcome"]), list[Floats]()
    for n_found in range(top_k):

        def report_share(progress: Progress, n_found: int = n_found) -> None:
            if report is not None:
                report(Progress(n_found, (n_found + (progress.fraction or 1)) / top_k))

        answer = search(
            question, run._replace(query=run.query._replace(top_k=1), report=report_share)
        )
        yield answer if question is plain else answer._replace(columns=plain.described(answer.sets))
        if not len(answer.sets) or n_found + 1 == top_k:
            return
        # Least squares, by Gram and Schmidt.
        vector = centred(np.prod([source._probabilities(item) for item in answer.sets[0]], axis=0))
        for unit in basis:
            vector -= (weights * vector @ unit) * unit
        basis.append(vector / math.sqrt(weights @ vector**2))
        residuals -= (weights * residuals @ basis[-1]) * basis[-1]
        if np.ptp(residuals) < SCREENING_SLACK:
            return
        question = Remainder(plain, residuals)


def _existence(database: Database) -> Floats:
    return np.ones(len(database)) if database.existence is None else database.existence


def _leave_out(call: Call, item: Codes) -> int:
    """Exclude the outcome's item and its rivals from the query; return how many items remain."""
    query, source = call.query, call.source
    left_out = np.concatenate([item, query.constraints.rivals_of(item)])
    columns = columns_of_conditions(source)
    if columns is not None:
        left_out = np.union1d(left_out, np.flatnonzero(columns == columns[item])).astype(np.int32)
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

    def __init__(
        self,
        supports: SupportTable,
        rows: RowSums,
        outcomes: Floats,
        settings: Settings,
        is_item: bool = False,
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
        y = np.nan_to_num((outcomes - self._offset) / self._scale).clip(0, 1) + 0.0

        def weighted(weights: Floats) -> SupportTable:
            source = supports.backend.source._weighted(weights)
            return SupportTable(backend_of(source, supports.threads), supports.strata, True)

        self._supports, self._hits, self._by_stratum = supports, weighted(y), supports.by_stratum
        hits = self._hits
        self._sizes = supports.values[EMPTY_SET, self._by_stratum].copy()
        self._inverse_sizes = 1 / np.where(self._sizes > 0, self._sizes, 1)
        self._all_hits = hits.values[EMPTY_SET, self._by_stratum].copy()
        self._rates = np.minimum(self._all_hits * self._inverse_sizes, 1)
        # The least rate in a stratum that has hits to give.
        self._least_rate = float(self._rates.min(initial=1, where=self._rates > 0))
        # The least chance that the threshold allows. It is 0 if a stratum has no hits.
        self._least_chance = settings.min_count * float(self._rates.min())

        table = hits
        if by_leverage and not self._is_rate:
            rates = self._rates[0 if supports.strata is None else supports.strata.codes]
            table = weighted(np.maximum(y - rates, 0))
        tester = Tester(rows.given(outcome=y), supports, hits, 1, SHARED_ERROR * is_item)
        super().__init__(table, tester, settings)

    def least_count_to_score(self, score: float) -> float:
        if self.table is not self._hits:
            return score
        # Each hit brings its stratum's rate as chance, so it adds at most 1 less that rate.
        excess = self.settings.measure.least_excess(score, self._least_chance)
        by_rate = excess / (1 - self._least_rate) if excess else 0
        return max(by_rate, excess + self._least_chance)

    def least_count_to_pass(self, length: int) -> int:
        return super().least_count_to_pass(length) if self.table is self._hits else 0

    def rows_at_once(self, length: int) -> int:
        return self.table.rows_at_once(2 * length + 2)

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        length, hits = rows.shape[1], self.table.of(rows)
        # At best an itemset, or a superset, has all of these hits and no other transaction.
        counts, most_excess = hits[:, MEAN], hits[:, self._by_stratum] @ (1 - self._rates)
        if self.table is not self._hits:
            most_excess = counts * (1 + SCREENING_SLACK)
        most_lift = (counts > 0) / self._least_rate
        limits = SupersetLimits(counts, most_excess, most_lift, self._least_chance)
        reach = self.settings.measure.bound(limits)
        may_pass = counts >= self.least_count_to_pass(length) * (1 - TIE)
        chosen = ((reach > min(bars)) & may_pass).nonzero()[0]

        # Only those that the hits leave a hope are measured in the whole data.
        supports, counts = self._supports.of(rows.take(chosen, axis=0)), counts[chosen]
        if self.table is not self._hits:
            counts = self._hits.of(rows.take(chosen, axis=0))[:, MEAN]
        is_common = supports[:, MEAN] >= self.least_support * (1 - TIE)
        result = np.zeros((2, len(rows)))
        result[0, chosen] = (
            self.scores(counts, supports[:, self._by_stratum] @ self._rates) * is_common
        )
        result[1, chosen] = reach[chosen] * is_common
        level = self.log_level(length + 1)
        if level < math.inf and bars[1] < math.inf:
            # A superset's new item is tested among no more transactions than hold this itemset.
            least = least_log_p_within(supports[:, MEAN], counts, self.is_fishers)
            result[1, chosen] *= least <= level
        return result

    def splits(self, rows: Codes) -> tuple[Codes, Codes]:
        length, full = rows.shape[1], 2 ** rows.shape[1] - 1
        masks = np.append(full - 2 ** np.arange(length), full)  # without each item, and whole
        parts = np.hstack([self._supports.subsets(rows, masks), self._hits.subsets(rows, masks)])
        # Each item against the outcome, among the transactions that hold the others.
        whole, first_of_hits = length, length + 1  # columns of `parts`
        tests = [(i, whole, first_of_hits + i, first_of_hits + whole) for i in range(length)]
        return parts, np.array(tests, np.int32)

    def columns(self, rows: Codes) -> dict[str, Floats]:
        splits = np.zeros((len(rows), 4), np.int32)
        splits[:, 1], splits[:, 3] = self._supports.numbers(rows), self._hits.numbers(rows)
        supports, hits = self._supports.values[splits[:, 1]], self._hits.values[splits[:, 3]]
        compared = self.tester.against_chance(splits, self._offset, self._scale)
        if not self._has_lift:
            compared[:, 1:] = np.nan
        name = "rate" if self._is_rate else "mean"
        with np.errstate(divide="ignore", invalid="ignore"):  # on new rows, a support may be 0
            means = self._offset + self._scale * np.minimum(hits[:, MEAN] / supports[:, MEAN], 1)
            others = self._other_means(
                supports[:, self._by_stratum], hits[:, self._by_stratum], means
            )
        return {
            "expected_support": supports[:, MEAN],
            "variance": supports[:, VARIANCE],
            name: means,
            f"other_{name}": others,
            **lift_columns(compared, self.n),
        }

    def _other_means(self, supports: Floats, hits: Floats, means: Floats) -> Floats:
        """Return the outcome's mean without each itemset, adjusted as by Mantel and Haenszel.

        A rate is adjusted by their risk ratio, and any other mean by their difference, as is a rate
        of 0. With one stratum either gives the plain mean of the other transactions.
        """
        others = np.maximum(self._sizes - supports, 0)
        weights = (supports * others) @ self._inverse_sizes
        inside = (hits * others) @ self._inverse_sizes
        outside = (np.maximum(self._all_hits - hits, 0) * supports) @ self._inverse_sizes
        inside, outside = (self._offset * weights + self._scale * x for x in (inside, outside))
        by_ratio = self._is_rate & (inside > TIE * weights)
        return np.where(by_ratio, means * outside / inside, means + (outside - inside) / weights)


class Remainder(Contrast):
    """A contrast of residuals, whose findings must be findings for the outcome itself too."""

    is_one_of_many = True

    def __init__(self, plain: Contrast, residuals: Floats) -> None:
        settings = plain.settings._replace(sign=1)
        super().__init__(plain._supports, plain.tester.rows, residuals, settings)
        self._plain, self.tester.shared_error = plain, plain.tester.shared_error

    def limit_memory(self) -> None:
        super().limit_memory()
        self._plain.limit_memory()

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        result = super().appraise(rows, bars)
        if self.settings.alpha == 1:  # or else `screen` sees to it, for far fewer itemsets
            chosen = np.flatnonzero(result[0] > bars[0])
            result[0, chosen] *= self._raises_outcome(rows[chosen])
        return result

    def screen(self, rows: Codes, level: float) -> Floats:
        return self._with_plain(super().screen(rows, level), rows, level, self._plain.screen)

    def log_p(self, rows: Codes, level: float | None = None) -> Floats:
        return self._with_plain(super().log_p(rows, level), rows, level, self._plain.log_p)

    def _with_plain(self, log_p: Floats, rows: Codes, level: float | None, test: Any) -> Floats:
        """Raise the log p-values that may pass to those for the outcome itself."""
        last = log_p if log_p.ndim == 1 else log_p[:, -1]
        chosen = np.flatnonzero(last <= (level or 0))
        if len(chosen):
            log_p[chosen] = np.maximum(log_p[chosen], test(rows[chosen], level))
            log_p[chosen[~self._raises_outcome(rows[chosen])]] = 0
        return log_p

    def _raises_outcome(self, rows: Codes) -> np.ndarray:
        chances = self._supports.of(rows)[:, self._by_stratum] @ self._plain._rates
        return self.scores(self._plain._hits.of(rows)[:, MEAN], chances) > 0
