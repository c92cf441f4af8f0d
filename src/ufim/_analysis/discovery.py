"""The search for the best k itemsets that pass a test, level by level.

The k-th best score so far is a rising bar. An itemset is extended only while some superset could
clear the bar and pass the test. Pairs, which no subset prunes well, come from the miners' search.
"""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._analysis.call import Call, Run
from ufim._analysis.question import Question, Settings, check_length
from ufim._analysis.supports import Floats, density
from ufim._analysis.variables import Strata, strata_parameters
from ufim._base.checks import check_choice, check_number, check_whole
from ufim._base.progress import Progress
from ufim._base.ragged import Codes, offsets_of
from ufim._base.tolerances import LEAST_THRESHOLD, SCREENING_SLACK, TIE, with_margin
from ufim._results.heading import Heading, counted
from ufim._results.itemsets import Itemsets
from ufim._results.output.escaping import shown_label
from ufim._results.ranking import largest
from ufim._search.apriori import Candidates
from ufim._search.levels import order_of
from ufim._search.limits import TooManyItemsetsError

# Only speed depends on these.
_PILOT_ITEMS = 48  # the most promising, whose pairs give the first bar
_FIRST_BATCH = 2048
_FEWEST_TESTS_AT_ONCE = 64

# While the bar has not risen, one length may take this many products of probabilities.
_MOST_PRODUCTS = 4e10
_PRODUCTS_PER_ITEMSET = 4000  # what handling one costs, whatever the data
_NEVER_REFUSED = 100_000  # itemsets of one length


def findings_call(
    shortest: int, data: Any, alpha: Any, rank_by: str, **given: Any
) -> tuple[Call, Settings]:
    """Check the arguments of `surprising` or `contrast`."""
    options = {name: value for name, value in given.items() if name not in ("strata", "outcome")}
    check_choice("rank_by", rank_by, ("leverage", "lift"))
    if not 0 < (alpha := check_number("alpha", alpha)) <= 1:
        raise ValueError(
            f"alpha is a probability above 0 and at most 1, such as 0.05, not {alpha:g}"
        )
    check_whole("top_k", options["top_k"])
    if options["max_len"] is not None:
        check_whole("max_len", options["max_len"], shortest)
    if rank_by == "lift" and options["min_support"] is None and options["min_count"] is None:
        raise ValueError(
            "rank_by='lift' needs min_support or min_count, or else the rarest itemsets win"
        )
    if options["max_itemsets"] == "auto":
        del options["max_itemsets"]
    call = Call(data, measure="expected", **options)
    min_count = call.query.criterion.min_count
    has_threshold = min_count > LEAST_THRESHOLD
    call.parameters |= {"alpha": alpha, "rank_by": rank_by, "target": None}
    call.parameters["min_count"] = min_count if has_threshold else None
    n_items = len(call.source.items) - len(call.parameters["exclude"])
    return call, Settings(n_items, alpha, rank_by == "lift", min_count)


def findings_result(
    run: Run, analysis: str, strata: Strata | None, rows: Codes, columns: dict[str, Any], note: str
) -> Itemsets:
    """The result, from padded rows."""
    parameters = run.parameters | {"analysis": analysis, **strata_parameters(strata)}
    settings = "outcome", "top_k", "alpha", "rank_by", "strata", "n_strata"
    shown = ("itemsets", *(name for name in columns if name not in ("variance", "p_value")))
    heading = Heading(f"{analysis} itemset", settings, (note,) * bool(note), shown)
    offsets = offsets_of((rows >= 0).sum(axis=1))
    return Itemsets(run.backend.source, offsets, rows[rows >= 0], columns, parameters, heading)


class _Ranking:
    """The best k rows so far, padded with -1. Ties go to the shorter, then to the earlier items."""

    def __init__(self, k: int) -> None:
        self.k, self.rows, self.scores = k, np.empty((0, 1), np.int32), np.empty(0)
        self._last: tuple[float, int] = 0.0, 0  # the k-th's score and length

    @property
    def is_full(self) -> bool:
        return len(self.scores) >= self.k

    def bar(self, length: int) -> float:
        """A row of this length must score more to enter."""
        score, last_length = self._last
        return score * (1 + TIE / 2 if length > last_length else 1 - 2 * TIE)

    def add(self, rows: Codes, scores: Floats) -> None:
        n_old, width = self.rows.shape
        joined = np.full((n_old + len(rows), max(width, rows.shape[1])), -1, np.int32)
        joined[:n_old, :width], joined[n_old:, : rows.shape[1]] = self.rows, rows
        self.rows, self.scores = joined, np.concatenate([self.scores, scores])
        if self.is_full:
            self.sort()
            self._last = float(self.scores[-1]), int((self.rows[-1] >= 0).sum())

    def sort(self) -> None:
        order = np.argsort(-self.scores)
        scores = self.scores[order]
        is_lower = scores[1:] < scores[:-1] * (1 - TIE)
        if not is_lower.all():
            rows, ties = self.rows[order], np.concatenate([[0], np.cumsum(is_lower)])
            order = order[np.lexsort([*rows.T[::-1], (rows >= 0).sum(axis=1), ties])]
        self.rows, self.scores = self.rows[order[: self.k]], self.scores[order[: self.k]]


class Discovery:
    """One search. Its levels hold the *free* items of their itemsets: those not in `include`."""

    def __init__(self, question: Question, run: Run, is_limit_given: bool) -> None:
        self._question, self._query, self._report = question, run.query, run.report
        self._backend, self._is_limit_given = question.table.backend, is_limit_given
        self._required = run.query.include
        self._best = _Ranking(run.query.top_k or 1)

    def best(self) -> Codes:
        """The best itemsets, best first, as padded rows."""
        if len(self._required):
            self._examine(np.empty((1, 0), np.int32))
        level = self._promising(self._singles_and_pairs())
        while len(level) > 1:
            level = self._promising(self._extended(level))
        self._best.sort()
        return self._best.rows

    def _singles_and_pairs(self) -> list[tuple[Codes, Floats]]:
        length, source = len(self._required) + 1, self._backend.source
        if length > self._query.max_len:
            return []
        floor = with_margin(self._least_support(length), source.n_transactions)
        is_free = self._backend.means > floor
        is_free[self._required] = is_free[self._query.exclude] = False
        singles = self._examine(is_free.nonzero()[0].astype(np.int32)[:, np.newaxis])
        rows, reach = _joined(singles)
        pilot = np.sort(rows[largest(reach, _PILOT_ITEMS), 0])
        first, second = np.less.outer(pilot, pilot).nonzero()
        pairs = np.column_stack([pilot[first], pilot[second]])
        found = self._examine(pairs[self._query.constraints.allow(pairs)])
        items = rows[reach > self._best.bar(length + 1), 0]
        is_pilot = np.zeros(len(is_free), bool)
        is_pilot[pilot] = True
        return found if is_pilot[items].all() else found + self._other_pairs(items, is_pilot)

    def _least_support(self, length: int) -> float:
        by_score = self._question.least_support(self._best.bar(length))
        by_test = self._question.least_passing_support(length)
        return max(by_score, by_test) * (1 - SCREENING_SLACK)

    def _other_pairs(self, items: Codes, is_pilot: NDArray[np.bool_]) -> list[Any]:
        length, required = len(self._required) + 2, self._required
        is_excluded = np.ones(len(is_pilot), bool)
        is_excluded[items] = is_excluded[required] = False
        excluded = is_excluded.nonzero()[0].astype(np.int32)
        query = self._query._replace(min_len=length, max_len=length, exclude=excluded, top_k=None)

        def narrowed() -> Any:
            floor = min(max(self._least_support(length), LEAST_THRESHOLD), 1e300)
            return query._replace(criterion=query.criterion.with_min_count(floor))

        search, found, n_pairs = self._backend.search(narrowed(), "support"), [], 0
        size = _FIRST_BATCH if self._backend.is_in_memory else self._question.rows_at_once(length)
        for batch in search.batches(size):
            for level in batch.levels:
                self._question.table.remember(level.rows, level.stats)
                pairs = level.rows
                if len(required):
                    pairs = pairs[~np.isin(pairs, required)].reshape(-1, 2)
                found += self._examine(pairs[~(is_pilot[pairs[:, 0]] & is_pilot[pairs[:, 1]])])
            n_pairs += batch.n_itemsets
            self._check(n_pairs, length)
            self._show(batch.fraction or 0.0, length)
            if batch.levels:
                search.narrow(narrowed())
        return found

    def _extended(self, level: Codes) -> list[tuple[Codes, Floats]]:
        """Examine the candidates with one more item."""
        length = len(self._required) + level.shape[1] + 1
        candidates, found, held, n_seen = Candidates(level), [], [], 0
        n_chunks = len(candidates.chunks)
        # In a random order, the chunks so far forecast the rest.
        order = np.random.default_rng(0).permutation(n_chunks) if n_chunks > 1 else range(n_chunks)
        for n_done, number in enumerate(order, 1):
            held.append(candidates.generate(candidates.chunks[number]))
            n_seen += len(held[-1])
            self._check(n_seen * n_chunks // (n_done + 1), length)
            is_enough = sum(map(len, held)) >= self._question.rows_at_once(length)
            if self._backend.is_in_memory or is_enough or n_done == n_chunks:
                found += self._examine(np.concatenate(held))
                held.clear()
                self._show(n_done / n_chunks, length)
        return found

    def _examine(self, free: Codes) -> list[tuple[Codes, Floats]]:
        """Rank the itemsets. Return those worth extending, with the most that could come of it."""
        required, length = self._required, len(self._required) + free.shape[1]
        if length > self._query.max_len or not len(free):
            return []
        check_length(length)
        found, step = [], self._question.rows_at_once(length)
        for start in range(0, len(free), step):
            rows = part = free[start : start + step]
            if len(required):
                rows = np.sort(np.hstack([np.tile(required, (len(part), 1)), part]), axis=1)
            bar = self._best.bar(length) if length >= self._query.min_len else math.inf
            next_bar = self._best.bar(length + 1) if length < self._query.max_len else math.inf
            self._question.limit_memory()
            scores, reach = self._question.appraise(rows, (bar, next_bar))
            self._rank(rows, scores, (scores > bar).nonzero()[0])
            kept = (reach > next_bar).nonzero()[0]
            found.append((part.take(kept, axis=0), reach[kept]))
        return found

    def _rank(self, rows: Codes, scores: Floats, chosen: NDArray[np.intp]) -> None:
        """Test the chosen rows, best first, for as long as they clear the bar."""
        length, size = rows.shape[1], max(self._best.k, _FEWEST_TESTS_AT_ONCE)
        level = self._question.log_level(length)
        while len(chosen):
            if len(chosen) > size:
                chosen = chosen[np.argpartition(-scores[chosen], size)]
            tested, chosen = chosen[:size], chosen[size:]
            if level < math.inf:
                tested = tested[self._question.log_p(rows.take(tested, axis=0), level) <= level]
            if len(tested):
                self._best.add(rows.take(tested, axis=0), scores[tested])
            chosen, size = chosen[scores[chosen] > self._best.bar(length)], 8 * size

    def _promising(self, found: list[tuple[Codes, Floats]]) -> Codes:
        """The rows that are still worth extending, in lexicographic order."""
        rows, reach = _joined(found)
        rows = rows[reach > self._best.bar(len(self._required) + rows.shape[1] + 1)]
        return rows.take(order_of(rows, len(self._backend.source.items)), axis=0)

    def _check(self, n_itemsets: int, length: int) -> None:
        """Refuse a length that has too many candidates."""
        limit, n_found = self._query.max_itemsets, len(self._best.scores)
        if n_itemsets > _NEVER_REFUSED and not (self._is_limit_given or self._best.is_full):
            limit = min(limit, _affordable(self._backend.source, length))
        if n_itemsets > limit:
            fewer = f"top_k={n_found}, " if 0 < n_found < self._best.k else ""
            raise TooManyItemsetsError(
                f"more than {limit:,} itemsets of {length} items would have to be examined, with "
                f"{n_found:,} found so far. Ask for less with {fewer}max_len={length - 1}, "
                "min_support or include; to wait for the answer, give max_itemsets=None"
            )

    def _show(self, fraction: float, length: int) -> None:
        if self._report is not None:
            n_lengths = min(self._query.max_len, length + 2) - 1
            self._report(Progress(len(self._best.scores), (length - 2 + fraction) / n_lengths))


def nearest(question: Question, run: Run) -> tuple[float, str]:
    """For an empty result: the best itemset of the least length but for the test, and its score."""
    length = max(run.query.min_len, question.shortest, len(run.query.include))
    query = run.query._replace(top_k=1, max_len=min(length, run.query.max_len))
    untested = copy.copy(question)
    untested.settings = question.settings._replace(alpha=1)
    try:
        rows = Discovery(untested, run._replace(query=query, report=None), False).best()
    except TooManyItemsetsError:
        return 0, ""
    if not len(rows):
        return 0, f"No itemset of {counted(length, 'item')} exceeds chance."
    row = {name: column[0] for name, column in question.described(rows).items()}
    labels = ", ".join(shown_label(run.backend.source.items[code]) for code in rows[0])
    return row[run.parameters["rank_by"]], (
        f"The nearest, {{{labels}}}, has leverage {row['leverage']:.3g}, lift {row['lift']:.3g} "
        f"and adjusted p-value {row['adjusted_p_value']:.2g}."
    )


def _joined(found: list[tuple[Codes, Floats]]) -> tuple[Codes, Floats]:
    if not found:
        return np.empty((0, 1), np.int32), np.empty(0)
    rows, reach = zip(*found, strict=True)
    return np.concatenate(rows), np.concatenate(reach)


def _affordable(source: Any, length: int) -> int:
    """How many itemsets may be examined, if each takes the rows where its prefix is possible."""
    n_rows = source.n_transactions * density(source) ** (length - 1)
    return max(int(_MOST_PRODUCTS / (n_rows + _PRODUCTS_PER_ITEMSET)), _NEVER_REFUSED)
