"""True counts and their ratios, from the scores of all transactions and the labels of some.

This is the regression estimator of survey sampling. In the labelled sample, an itemset's true
presence is fitted by a line in its probability. The line is summed over all transactions, and the
sample's residuals are scaled up to correct that sum. Their spread gives the interval, and for a
ratio they combine linearly. Only the randomness of the sample is relied on. docs/estimates.md has
the formulas.

Each estimate is returned as three rows: the values, and the low and high ends of their intervals.
"""

from __future__ import annotations

import math
from itertools import repeat
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, Floats
from ufim._data.database import Database
from ufim._data.reducers import DenseFeatures
from ufim._data.vectors import columns_of, prefix_steps
from ufim._results.features import ranked_paths
from ufim._results.sets import Sets

# The slope is drawn towards 1 as if by one more labelled row, because a rare itemset's few rows
# would otherwise be fitted too well. It is capped, which bounds the residual of an unseen row.
_PRIOR_ROWS = 1.0
_STEEPEST = 2.0


class Counts(NamedTuple):
    """Estimates of some true counts, with a row for each."""

    by_stratum: Floats
    residuals: Floats  # a column for each labelled transaction
    n_seen: Floats  # among those

    @property
    def totals(self) -> Floats:
        return np.asarray(self.by_stratum.sum(axis=1))

    def take(self, rows: np.ndarray | slice) -> Counts:
        return Counts(*(values[rows] for values in self))


class Sample:
    """The labelled transactions, sorted by stratum, with their scores and their true items."""

    def __init__(
        self, scores: Database, known: Database, rows: NDArray[np.intp], strata: Codes, level: float
    ) -> None:
        order = np.argsort(strata[rows], kind="stable")
        self.rows, self._level = rows[order], level
        self._all_strata, self._strata = strata, strata[self.rows]
        self._sizes = np.bincount(strata)
        self._unseen = len(scores) / len(rows) - 1  # the other rows that a labelled one stands for
        codes = np.fromiter(map(known._code_of.get, scores.items, repeat(-1)), np.int32)
        self._scores = _Vectors(scores, np.arange(scores.n_items, dtype=np.int32), self.rows)
        self._truth = _Vectors(known, codes, order)

    def counts(self, sets: Sets, supports: Floats, weights: Floats | None = None) -> Counts:
        """Estimate how many transactions truly hold each set, or else their sum of `weights`.

        `supports` has the scores' own answers, with a column for each stratum.
        """
        paths = ranked_paths(sets, np.arange(len(sets.items)))
        p, y = self._scores.of(paths), self._truth.of(paths)
        p[~supports.any(axis=1)] = 0  # a plain product takes no notice of rival items
        n, sum_p, sum_y = len(self.rows), p.sum(axis=1), y.sum(axis=1)
        covariances = _dots(p, y) - sum_p * sum_y / n + _PRIOR_ROWS
        slopes = np.clip(covariances / (_dots(p, p) - sum_p**2 / n + _PRIOR_ROWS), 0, _STEEPEST)
        intercepts = (sum_y - slopes * sum_p) / n
        p *= slopes[:, np.newaxis]
        p += intercepts[:, np.newaxis]
        residuals, sizes = np.subtract(y, p, out=y), self._sizes
        if weights is not None:
            residuals *= weights[self.rows]
            sizes = np.bincount(self._all_strata, weights)
        fitted = np.outer(intercepts, sizes) + slopes[:, np.newaxis] * supports
        return Counts(fitted + (self._unseen + 1) * self._by_stratum(residuals), residuals, sum_y)

    def count(self, counts: Counts) -> Floats:
        """Return the counts, within what the labelled transactions leave possible."""
        most = counts.n_seen + (len(self._all_strata) - len(self.rows))
        totals = np.clip(counts.totals, counts.n_seen, most)
        return np.clip(totals + self._margins(counts.residuals), counts.n_seen, most)

    def ratio(
        self,
        above: Counts,
        below: Counts,
        limits: tuple[float, float],
        step: float = 1.0,
        n_rivals: int = 1,
    ) -> Floats:
        """Return the ratios, within `limits`. One whose denominator was never seen is NaN."""
        is_known = (below.totals > 0) & (below.n_seen > 0)
        totals = np.where(is_known, below.totals, 1)
        ratios = np.clip(above.totals / totals, *limits)
        residuals = below.residuals * -ratios[:, np.newaxis]
        residuals += above.residuals
        ends = np.clip(ratios + self._margins(residuals, step, n_rivals) / totals, *limits)
        return np.where(is_known, ends, np.array([[math.nan, *limits]]).T)

    def chance(self, left: Counts, right: Counts, everything: Counts) -> Counts:
        """Estimate the sum over the strata of left × right / everything, which has one row."""
        sizes = np.where(everything.by_stratum > 0, everything.by_stratum, math.inf)
        left_share, right_share = left.by_stratum / sizes, right.by_stratum / sizes
        chances = left.by_stratum * right_share
        if len(self._sizes) > 1:
            # Both factors rest on the same labels. In small strata that would inflate the product.
            shared = self._by_stratum(left.residuals * right.residuals)
            chances -= (self._unseen + 1) * self._unseen * shared / sizes
            left_share, right_share = left_share[:, self._strata], right_share[:, self._strata]
        residuals = left.residuals * right_share
        residuals += right.residuals * left_share
        if everything.residuals.any():  # some transactions may not exist
            residuals -= everything.residuals * (left_share * right_share)
        return Counts(chances, residuals, np.minimum(left.n_seen, right.n_seen))

    def _margins(self, residuals: Floats, step: float = 1.0, n_rivals: int = 1) -> Floats:
        """Return what to add to each estimate: 0, a negative margin and a positive one.

        As in Wilson's interval, they allow for a kind of row that the sample happens to lack,
        whose residual would be `step`. The high end is for the least of `n_rivals` estimates.
        """
        tail, deviate = (1 - self._level) / 2, NormalDist().inv_cdf
        z = np.array([[0], [deviate(tail)], [-deviate(tail / n_rivals)]])
        squares = _dots(residuals, residuals) - residuals.sum(axis=1) ** 2 / len(self.rows)
        variances = (self._unseen + 1) * self._unseen * np.maximum(squares, 0)
        lacking = abs(z) * step * self._unseen / 2
        return np.asarray(z * (lacking + np.sqrt(variances + lacking**2)))

    def _by_stratum(self, values: Floats) -> Floats:
        """Add up each row's values within each stratum."""
        starts = np.flatnonzero(np.diff(self._strata, prepend=-1))
        sums = np.zeros((len(values), len(self._sizes)))
        sums[:, self._strata[starts]] = np.add.reduceat(values, starts, axis=1)
        return sums


class _Vectors:
    """Some rows of a database, with a column for each of `codes`."""

    def __init__(self, database: Database, codes: Codes, rows: NDArray[np.intp]) -> None:
        existence, entries = database.existence, database._transactions.entries
        self._existence = np.ones(len(rows)) if existence is None else existence[rows]
        self._columns = columns_of(entries, codes, database.n_items, rows, self._existence)

    def of(self, paths: Codes) -> Floats:
        """Return each itemset's probability in each row. A path of -1s is the empty set."""
        vectors, is_empty = np.zeros((len(paths), len(self._existence))), paths[:, 0] < 0
        steps = prefix_steps(paths, np.flatnonzero(~is_empty).astype(np.int64))
        self._columns.walk(steps, DenseFeatures(vectors))
        vectors[is_empty] = self._existence
        return vectors


def _dots(a: Floats, b: Floats) -> Floats:
    """Return the dot product of each row of one matrix with the same row of the other."""
    return np.asarray(np.matmul(a[:, np.newaxis], b[:, :, np.newaxis]).ravel())
