"""Estimate what labelling every transaction would show, from a labelled sample.

truth.py reads the labels, and sample.py has the estimator. This module says which counts make up
each kind of result's columns, and fetches the scores' own supports for them.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.row_sums import RowSums
from ufim._analysis.sample import Fit, Sample
from ufim._analysis.supports import SupportTable
from ufim._analysis.truth import check_random, labelled_rows, notes_on, read_truth
from ufim._analysis.validation import Found, check_level, check_result
from ufim._analysis.variables import Outcome, Strata
from ufim._backends.plan import backend_of
from ufim._base.ragged import Codes, Floats, renumber, runs_of
from ufim._base.threads import Threads, thread_count
from ufim._data.labels import listed
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim._results.source import in_memory

_RATIOS = "lift", "confidence", "rate", "mean"  # each is estimated for a result that has it
_ENDS = "", "_low", "_high"
_SET_COLUMNS = "group", "itemsets", "antecedents", "consequents"
_AS_CONFIDENCE = [0, 1, 3, 3]  # the rows of some splits, with the empty set as their right side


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
    check_random(scores, positions, outcome)
    codes = np.zeros(len(scores), np.int32) if strata is None else strata.codes
    sample = Sample(scores, known, positions, codes, level)
    with Threads(thread_count(n_jobs)) as threads:
        table = SupportTable(RowSums.of(backend_of(scores, threads), strata))
        estimates = _Estimator(sample, table).estimate(found, outcome)
    names = ["count", *(name for name in _RATIOS if name in found._names)]
    labels = [f"true_{name}{end}" for name in names for end in _ENDS]
    columns = dict(zip(labels, estimates, strict=True))
    settings = ("n_labelled", "level", *found._heading.settings)
    heading = Heading(found._heading.noun, settings, notes_on(lacking), _shown(found, names))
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


def _shown(found: Itemsets | Rules, names: list[str]) -> tuple[str, ...]:
    """Return the columns to print: the sets, and the measure that the result is about."""
    sets = [name for name in _SET_COLUMNS if name in found._names]
    *others, name = names
    estimates = [name + end for end in _ENDS] + others
    return (*sets, name if others else "expected_support", *(f"true_{x}" for x in estimates))


class _Estimator:
    """Estimates the rows of a result, a batch at a time. Sets are numbers in the table.

    Its answers are lists of columns, three for each measure: the values, and their two ends.
    """

    def __init__(self, sample: Sample, table: SupportTable) -> None:
        self._sample, self._table = sample, table
        width = len(sample.rows) + table.values.shape[1]
        self._most_sets = max(tuning.RESIDUALS_AT_ONCE // width, 1)

    def estimate(self, found: Any, outcome: Outcome | None) -> list[Floats]:
        """Return the counts, and then the lifts and the confidences, rates or means, if any."""
        table = self._table
        if isinstance(found, Rules):
            used, places = renumber(np.stack(found._splits), len(found._sets))
            numbers = table.admit(found._sets.take(used), found._supports[used], np.nan)
            return self._in_batches(self._of_rules, numbers.take(places))
        if outcome is None:
            numbers = table.admit(found.itemsets, found.expected_support, found.variance)
            counts = self._in_batches(self._counts, numbers)
            return [*counts, *self._lifts(found.itemsets)] if "lift" in found.columns else counts
        numbers = table.add(found.itemsets)
        if len(outcome.item):  # the truth has that item too, so these are rules
            items = outcome.item.repeat(len(numbers))
            alone = table.toggle(np.full_like(numbers, EMPTY_SET), items)
            sides = np.array([table.toggle(numbers, items), numbers, alone])
            return self._in_batches(partial(self._of_rules, counted=1), sides)
        estimates = np.empty((3 * len(_ENDS), len(found)))
        for group, values in outcome.each():
            own = slice(None) if group is None else found.group == group
            estimates[:, own] = self._in_batches(partial(self._against, values), numbers[own])
        return list(estimates)

    def _in_batches(self, estimate: Callable[[Codes], list[Floats]], sets: Codes) -> list[Floats]:
        """Call a function on runs of the sets' last axis, and join its answers."""
        step = tuning.RESIDUALS_AT_ONCE if self._table.n_sets < self._most_sets else self._most_sets
        batches = [estimate(sets[..., i : i + step]) for i in range(0, sets.shape[-1] or 1, step)]
        return [*map(np.concatenate, zip(*batches, strict=True))] if batches[1:] else batches[0]

    def _fit(self, numbers: Codes) -> tuple[Fit, Codes]:
        """Fit each of the sets once. Return that, and their places in it."""
        table = self._table
        used, places = renumber(numbers, table.n_sets)
        supports = table.values[np.newaxis, used, table.by_stratum]
        return self._sample.fit(table.sets.take(used), supports), places

    def _counts(self, numbers: Codes) -> list[Floats]:
        fit, places = self._fit(numbers)
        return [column.take(places) for column in self._sample.counts(fit)]

    def _of_rules(self, sides: Codes, counted: int = 0) -> list[Floats]:
        """Return counts, lifts and confidences, given whole sets, antecedents and consequents.

        The counts are of the `counted` one of those three rows.
        """
        sample = self._sample
        fit, splits = self._fit(np.vstack([sides, np.full_like(sides[0], EMPTY_SET)]))
        counts = [column.take(splits[counted]) for column in sample.counts(fit)]
        confidences = sample.ratios(fit, splits[_AS_CONFIDENCE], (0, 1))
        return counts + sample.ratios(fit, splits) + confidences

    def _lifts(self, itemsets: Sets) -> Floats:
        """Return each itemset's lift: the least over the ways to split it in two."""

        def of_splits(splits: Codes) -> list[Floats]:
            return self._sample.ratios(*self._fit(splits), rivals=len(sides))

        least = np.full((3, len(itemsets)), np.nan)
        for places, rows in itemsets.by_length():
            full = 2 ** rows.shape[1] - 1  # the mask of all the items
            sides = np.arange(1, full // 2 + 1)
            masks = np.stack([np.full_like(sides, full), sides, full - sides, 0 * sides])
            for run in runs_of(np.full(len(rows), len(sides)), self._most_sets) if full > 1 else ():
                self._table.limit_memory()
                subsets = self._table.subsets(rows[run], np.arange(full + 1))
                splits = subsets.T[masks].reshape(4, -1)  # every itemset's first, and so on
                lifts = self._in_batches(of_splits, splits)
                least[:, places[run]] = np.reshape(lifts, (3, len(sides), -1)).min(axis=1)
        return least

    def _against(self, values: Floats, numbers: Codes) -> list[Floats]:
        """Estimate contrasts whose outcome is given. Rows where it is NaN are left out."""
        sample, table, n = self._sample, self._table, len(numbers)
        sets, is_known = table.sets.take(np.append(numbers, EMPTY_SET)), ~np.isnan(values)
        least, most = np.nanmin(values), np.nanmax(values)
        # A transaction's weight must be from 0 to 1, so the outcome is scaled to that and back.
        scaled = np.nan_to_num((values - least) / (most - least))
        supports = _weighted_supports(table, sets, is_known.astype(np.float64))
        sums = least * supports + (most - least) * _weighted_supports(table, sets, scaled)
        weights = np.stack([is_known, np.nan_to_num(values)])
        fit = sample.fit(sets, np.stack([supports, sums]), weights)

        # The fit has the sets and the empty one, and then the outcome's sum in each of those.
        own, empty = np.arange(n), np.full(n, n)
        splits = np.array([own + len(sets), own, empty + len(sets), empty], np.int32)
        step = _step_of(values[is_known])
        lifts = sample.ratios(fit, splits, step=step)
        if least < 0:  # such a mean may be near 0, and a ratio to it says nothing
            lifts = [np.full(n, np.nan) for _ in _ENDS]
        means = sample.ratios(fit, splits[_AS_CONFIDENCE], (least, most), step)
        return [column[:n] for column in sample.counts(fit)] + lifts + means


def _weighted_supports(table: SupportTable, sets: Sets, weights: Floats) -> Floats:
    """Return the sets' expected sums of the weights, by stratum."""
    weighted = table.weighted(weights)
    numbers = weighted.add(sets)
    return weighted.values[numbers, weighted.by_stratum]


def _step_of(values: Floats) -> float:
    """Return how far apart an outcome's values are: 1 for bools, and more for a long tail."""
    squares = (values - values.mean()) ** 2
    return math.sqrt(squares @ squares / squares.sum() + 3 * squares.mean())
