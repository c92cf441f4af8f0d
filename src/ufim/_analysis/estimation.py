"""Estimate what labelling every transaction would show, from a labelled sample.

truth.py reads the labels, and sample.py has the estimator. This module says which counts make up
each kind of result's columns, and fetches the scores' own supports for them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.sample import Counts, Sample
from ufim._analysis.supports import SupportTable
from ufim._analysis.truth import check_random, labelled_rows, notes_on, read_truth
from ufim._analysis.validation import Found, check_level, check_result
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

_Estimates = dict[str, Floats]  # by a measure's name: its values, low ends and high ends
_RATIOS = "lift", "confidence", "rate", "mean"  # each is estimated for a result that has it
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
    check_result("estimate", found)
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
        sample = Sample(scores, known, positions, codes, level)
        estimates = _Estimator(found, sample, table).estimate(outcome)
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
    is_rules = isinstance(found, Rules)
    sets = ["antecedents", "consequents"] if is_rules else ["group", "itemsets"]
    sets, name = [column for column in sets if column in found._names], list(names)[-1]
    of_scores = "expected_support" if name == "count" else name
    others = [f"true_{other}" for other in names if other != name]
    return (*sets, of_scores, *(f"true_{name}{end}" for end in _ENDS), *others)


class _Estimator:
    """Estimates the rows of a result, a batch at a time. Sets are numbers in the table."""

    def __init__(self, found: Any, sample: Sample, table: SupportTable) -> None:
        self._found, self._sample, self._table = found, sample, table
        width = len(sample.rows) + table.values.shape[1]
        self._step = max(tuning.RESIDUALS_AT_ONCE // width, 1)
        names = ["count", *(name for name in _RATIOS if name in found._names)]
        self._estimates = {name: np.full((3, len(found)), np.nan) for name in names}

    def estimate(self, outcome: Outcome | None) -> _Estimates:
        """Return the estimates for all the rows."""
        found, table = self._found, self._table
        if isinstance(found, Rules):
            used, places = renumber(np.stack(found._splits), len(found._sets))
            splits = table.admit(found._sets.take(used), found._supports[used], np.nan)[places]
            for run in self._runs(len(found)):
                self._keep(run, *self._of_rules(*splits[:, run]))
        elif outcome is not None:
            self._estimate_contrasts(outcome)
        else:
            numbers = table.admit(found.itemsets, found.expected_support, found.variance)
            for run in self._runs(len(found)):
                self._keep(run, self._sample.count(*self._counts(numbers[run])))
            if "lift" in self._estimates:
                self._estimate_lifts()
        return self._estimates

    def _keep(self, places: slice | np.ndarray, *estimates: Floats) -> None:
        """Store some rows' counts, and then as many of their ratios as are given."""
        for stored, values in zip(self._estimates.values(), estimates, strict=False):
            stored[:, places] = values

    def _runs(self, n_rows: int, splits_in_each: int = 1) -> list[slice]:
        """Cut rows into batches."""
        step = max(self._step // splits_in_each, 1)
        return [slice(start, start + step) for start in range(0, n_rows, step)]

    def _counts(self, *numbers: np.ndarray) -> list[Counts]:
        """Estimate the counts of each list of sets. A set that recurs is fitted once."""
        used, places = np.unique(np.concatenate(numbers), return_inverse=True)
        table = self._table
        supports = table.values[np.newaxis, used, table.by_stratum]
        counts = self._sample.counts(table.sets.take(used), supports)
        return list(map(counts.take, np.split(places, len(numbers))))

    def _of_rules(self, *sides: np.ndarray) -> tuple[Floats, Floats, Floats]:
        """Return counts, lifts and confidences, given whole sets, antecedents and consequents."""
        sample = self._sample
        whole, left, right, everything = self._counts(*sides, np.full_like(sides[0], EMPTY_SET))
        lifts = sample.ratio(whole, sample.chance(left, right, everything), _OF_LIFTS)
        return sample.count(whole), lifts, sample.ratio(whole, left, _OF_SHARES)

    def _estimate_lifts(self) -> None:
        """Estimate each itemset's lift: the least over the ways to split it in two."""
        for places, rows in self._found.itemsets.by_length():
            full = 2 ** rows.shape[1] - 1  # the mask of all the items
            sides = np.arange(1, full // 2 + 1)
            masks = np.stack([np.full_like(sides, full), sides, full - sides, 0 * sides])
            for run in self._runs(len(rows), len(sides)) if len(sides) else ():
                self._table.limit_memory()
                subsets = self._table.subsets(rows[run], np.arange(full + 1))
                splits = subsets.T[masks].reshape(4, -1)  # every itemset's first, and so on
                parts = self._runs(splits.shape[1])  # several, only for a very long itemset
                lifts = np.hstack([self._lifts(splits[:, part], len(sides)) for part in parts])
                self._estimates["lift"][:, places[run]] = lifts.reshape(3, len(sides), -1).min(1)

    def _lifts(self, splits: np.ndarray, n_rivals: int) -> Floats:
        """Estimate lifts, given rows of whole sets, of their two sides, and of the empty set."""
        whole, *parts = self._counts(*splits)
        return self._sample.ratio(whole, self._sample.chance(*parts), _OF_LIFTS, n_rivals=n_rivals)

    def _estimate_contrasts(self, outcome: Outcome) -> None:
        """Estimate each itemset's count and lift, and the outcome's rate or mean where it is."""
        found = self._found
        for group, values in outcome.each():
            own = np.arange(len(found)) if group is None else np.flatnonzero(found.group == group)
            for run in self._runs(len(own)):
                numbers = self._table.add(found.itemsets.take(own[run]))
                if len(outcome.item):
                    self._keep(own[run], *self._against_item(outcome.item, numbers))
                else:
                    self._keep(own[run], *self._against_values(values, numbers))

    def _against_item(self, item: Codes, numbers: np.ndarray) -> tuple[Floats, ...]:
        """Estimate contrasts whose outcome is an item. The truth has it too, so they are rules."""
        items = item.repeat(len(numbers))
        alone = self._table.toggle(np.full_like(numbers, EMPTY_SET), items)
        _, lifts, rates = self._of_rules(self._table.toggle(numbers, items), numbers, alone)
        return self._sample.count(*self._counts(numbers)), lifts, rates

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
