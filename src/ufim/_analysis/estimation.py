"""Estimate what labelling every transaction would show, from a labelled sample.

truth.py reads the labels, and sample.py has the estimator. This module says which counts make up
each kind of result's columns, and fetches the scores' own supports for them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from ufim._analysis import tuning_estimates as tuning
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.sample import Counts, Sample
from ufim._analysis.supports import SupportTable
from ufim._analysis.truth import check_random, labelled_rows, notes_on, read_truth
from ufim._analysis.validation import check_level
from ufim._analysis.variables import Outcome, Strata
from ufim._backends.plan import backend_of
from ufim._base.ragged import Codes, Floats, renumber
from ufim._base.threads import Threads, thread_count
from ufim._data.labels import listed
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim._results.source import in_memory

Found = TypeVar("Found", Itemsets, Rules)
_Estimates = dict[str, Floats]  # by a measure's name: its values, low ends and high ends
_Estimated = Iterator[tuple[Any, _Estimates]]  # some of a result's rows, and their estimates
_ENDS = "", "_low", "_high"
_OF_SHARES, _OF_LIFTS = (0, 1), (0, math.inf)  # limits


def estimate(
    found: Found, truth: Any, rows: Any = None, level: float = 0.9, *, n_jobs: int | None = -1
) -> Found:
    """Estimate true counts, lifts, confidences and rates from a labelled random sample.

    The intervals assume nothing about the scores. Better scores make them narrower.

    Parameters
    ----------
    found : Itemsets or Rules
        Any result whose data is in memory.
    truth : Database, or anything that Database takes
        The real items, each 0 or 1, of a simple random sample of the transactions. It is matched
        with the scores by id. A wide table needs a column for each item of `found`. In any other
        form, an item that it lacks never occurs, and the title says so.
    rows : positions, mask or slice, optional
        Which transactions those are, in the order of `truth`, where there are no ids.
    level : float, default 0.9
        The probability that each interval holds the true value.
    n_jobs : int, default -1
        Threads, as for `mine`.

    Returns
    -------
    Itemsets or Rules
        The same rows, with `true_count`; and with `true_lift`, `true_confidence`, `true_rate` or
        `true_mean` where `found` has that measure. Each has its `_low` and `_high`. A ratio is NaN
        where the sample never has its denominator.

    Raises
    ------
    ValueError
        If the truth does not match the scores' rows or columns, or is plainly no random sample.
    """
    if not isinstance(found, Itemsets | Rules):
        raise TypeError(f"estimate takes Itemsets or Rules, not a {type(found).__name__}")
    level, scores = check_level(level), in_memory(found.source, "estimate")
    strata, outcome = _variables_of(found)
    known, lacking = read_truth(truth, found, outcome.item if outcome else (), thread_count(n_jobs))
    if lacking and known.layout is not None and known.layout.format == "wide":
        raise ValueError(
            f"truth has no column for {listed(lacking)}. Add a column of 0s for an item that the "
            "sample never has; leave those that were not labelled out of the search, with exclude="
        )
    positions = labelled_rows(scores, known, rows)
    codes = np.zeros(len(scores), np.int32) if strata is None else strata.codes
    with Threads(thread_count(n_jobs)) as threads:
        check_random(scores, positions, _outcome_columns(outcome), threads)
        table = SupportTable(backend_of(scores, threads), strata)
        estimator = _Estimator(Sample(scores, known, positions, codes, level), table)
        estimates: _Estimates = {}
        for places, batch in estimator.batches(found, outcome):
            for name, values in batch.items():
                if name not in estimates:
                    estimates[name] = np.full((3, len(found)), np.nan)
                estimates[name][:, places] = values
    columns = {
        f"true_{name}{end}": column
        for name, values in estimates.items()
        for end, column in zip(_ENDS, values, strict=True)
    }
    settings = ("n_labelled", "level", *found._heading.settings)
    heading = Heading(found._heading.noun, settings, notes_on(lacking), _shown(found, estimates))
    return found._with(columns, {"n_labelled": len(known), "level": level}, heading)


def _variables_of(found: Itemsets | Rules) -> tuple[Strata | None, Outcome | None]:
    """Return the strata and the outcome with which a result was tested, if it was."""
    is_contrast = "rate" in found.columns or "mean" in found.columns
    has_strata = "lift" in found.columns and found.parameters.get("n_strata")
    if (is_contrast or has_strata) and not found._variables:
        raise ValueError(
            "a stored result does not keep its strata or its outcome; pass them to "
            "ufim.evaluate(data, found, ...), and estimate from what that returns"
        )
    return found._variables.get("strata"), found._variables.get("outcome")


def _outcome_columns(outcome: Outcome | None) -> dict[str, np.ndarray]:
    """Return whether each row's outcome is above its mean, to show a sample chosen by outcome."""
    return {
        f"a high outcome{f' ({group})' if group else ''}": values > np.nanmean(values)
        for group, values in (outcome.each() if outcome else ())
    }


def _shown(found: Itemsets | Rules, names: _Estimates) -> tuple[str, ...]:
    """Return the columns to print: the sets, and the measure that the result is about."""
    if isinstance(found, Rules):
        sets, name = ["antecedents", "consequents"], "confidence"
    else:
        sets = ["group", "itemsets"] if "group" in found.columns else ["itemsets"]
        name = list(names)[-1]
    of_scores = "expected_support" if name == "count" else name
    others = [f"true_{other}" for other in names if other != name]
    return (*sets, of_scores, *(f"true_{name}{end}" for end in _ENDS), *others)


class _Estimator:
    """Estimates the rows of a result, a batch at a time. Sets are numbers in the table."""

    def __init__(self, sample: Sample, table: SupportTable) -> None:
        self._sample, self._table = sample, table
        width = len(sample.rows) + table.values.shape[1]
        self._step = max(tuning.RESIDUALS_AT_ONCE // width, 1)

    def batches(self, found: Itemsets | Rules, outcome: Outcome | None) -> _Estimated:
        """Yield estimates that name every measure, even if there is no row."""
        table = self._table
        if isinstance(found, Rules):
            used, places = renumber(np.stack(found._splits), len(found._sets))
            splits = table.admit(found._sets.take(used), found._supports[used], np.nan)[places]
            for run in self._runs(len(found)):
                yield run, self._of_rules(*splits[:, run])
        elif outcome is not None:
            yield from self._of_contrasts(found, outcome)
        else:
            numbers = table.admit(found.itemsets, found.expected_support, found.variance)
            for run in self._runs(len(found)):
                yield run, {"count": self._sample.count(*self._counts(numbers[run]))}
            if "lift" in found.columns:
                yield from self._of_tested(found.itemsets)

    def _runs(self, n_rows: int, splits_in_each: int = 1) -> list[slice]:
        """Cut rows into batches, of which there is at least one."""
        step = max(self._step // splits_in_each, 1)
        return [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]

    def _counts(self, *numbers: np.ndarray) -> list[Counts]:
        """Estimate the counts of each list of sets. A set that recurs is fitted once."""
        used, places = np.unique(np.concatenate(numbers), return_inverse=True)
        sets, supports = (
            self._table.sets.take(used),
            self._table.values[used, self._table.by_stratum],
        )
        counts = self._sample.counts(sets, supports[np.newaxis])
        return list(map(counts.take, np.split(places, len(numbers))))

    def _of_rules(self, *sides: np.ndarray) -> _Estimates:
        """Estimate rules, given their whole sets, their antecedents and their consequents."""
        sample = self._sample
        whole, left, right, everything = self._counts(*sides, np.full_like(sides[0], EMPTY_SET))
        return {
            "count": sample.count(whole),
            "lift": sample.ratio(whole, sample.chance(left, right, everything), _OF_LIFTS),
            "confidence": sample.ratio(whole, left, _OF_SHARES),
        }

    def _of_tested(self, sets: Sets) -> _Estimated:
        """Estimate each itemset's lift: the least over the ways to split it in two."""
        yield slice(0), {"lift": np.empty((3, 0))}
        for places, rows in sets.by_length():
            full = 2 ** rows.shape[1] - 1  # the mask of all the items
            sides = np.arange(1, full // 2 + 1)
            masks = np.stack([np.full_like(sides, full), sides, full - sides, 0 * sides])
            for run in self._runs(len(rows), len(sides)) if len(sides) else ():
                self._table.limit_memory()
                subsets = self._table.subsets(rows[run], np.arange(full + 1))
                splits = subsets.T[masks].reshape(4, -1)  # every itemset's first, and so on
                lifts = [
                    self._lifts(splits[:, part], len(sides)) for part in self._runs(splits.shape[1])
                ]
                yield places[run], {"lift": np.hstack(lifts).reshape(3, len(sides), -1).min(axis=1)}

    def _lifts(self, splits: np.ndarray, n_rivals: int) -> Floats:
        """Estimate lifts, given rows of whole sets, of their two sides, and of the empty set."""
        whole, *parts = self._counts(*splits)
        return self._sample.ratio(whole, self._sample.chance(*parts), _OF_LIFTS, n_rivals=n_rivals)

    def _of_contrasts(self, found: Itemsets, outcome: Outcome) -> _Estimated:
        """Estimate each itemset's count and lift, and the outcome's rate or mean where it is."""
        names = "count", "lift", "mean" if "mean" in found.columns else "rate"
        yield slice(0), dict.fromkeys(names, np.empty((3, 0)))
        for group, values in outcome.each():
            own = (
                np.arange(len(found)) if group is None else np.flatnonzero(found["group"] == group)
            )
            for run in self._runs(len(own)) if len(own) else ():
                numbers = self._table.add(found.itemsets.take(own[run]))
                if len(outcome.item):
                    estimates = self._against_item(outcome.item.repeat(len(numbers)), numbers)
                else:
                    estimates = self._against_values(values, numbers)
                yield own[run], dict(zip(names, estimates, strict=True))

    def _against_item(self, items: Codes, numbers: np.ndarray) -> tuple[Floats, ...]:
        """Estimate contrasts whose outcome is an item. The truth has it too, so they are rules."""
        alone = self._table.toggle(np.full_like(numbers, EMPTY_SET), items)
        rules = self._of_rules(self._table.toggle(numbers, items), numbers, alone)
        return self._sample.count(*self._counts(numbers)), rules["lift"], rules["confidence"]

    def _against_values(self, values: Floats, numbers: np.ndarray) -> tuple[Floats, ...]:
        """Estimate contrasts whose outcome is given. Rows where it is NaN are left out."""
        sample, table = self._sample, self._table
        sets, is_known = table.sets.take(np.append(numbers, EMPTY_SET)), ~np.isnan(values)
        least, most = np.nanmin(values), np.nanmax(values)
        # A transaction's weight must be from 0 to 1, so the outcome is scaled to that and back.
        scaled = np.nan_to_num((values - least) / (most - least))
        supports = _weighted_supports(table, sets, is_known.astype(np.float64))
        sums = least * supports + (most - least) * _weighted_supports(table, sets, scaled)
        weights = np.stack([is_known, np.nan_to_num(values)])
        both = sample.counts(sets, np.stack([supports, sums]), weights)

        own, empty = np.arange(len(numbers)), np.full(len(numbers), len(numbers))
        counts, everything = both.take(own), both.take(empty)
        hits, all_hits = both.take(len(sets) + own), both.take(len(sets) + empty)
        step = _step_of(values[is_known])
        lifts = sample.ratio(hits, sample.chance(counts, all_hits, everything), _OF_LIFTS, step)
        if least < 0:  # such a mean may be near 0, and a ratio to it says nothing
            lifts[:] = np.nan
        return sample.count(counts), lifts, sample.ratio(hits, counts, (least, most), step)


def _weighted_supports(table: SupportTable, sets: Sets, weights: Floats) -> Floats:
    """Return the sets' expected sums of the weights, by stratum."""
    source = table.backend.source._weighted(weights)
    weighted = SupportTable(backend_of(source, table.threads), table.strata)
    numbers = weighted.add(sets)
    return weighted.values[numbers, weighted.by_stratum]


def _step_of(values: Floats) -> float:
    """Return how far apart an outcome's values are: 1 for bools, and more for a long tail."""
    squares = (values - values.mean()) ** 2
    return math.sqrt(squares @ squares / squares.sum() + 3 * squares.mean())
