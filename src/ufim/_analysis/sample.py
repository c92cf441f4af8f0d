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

from ufim._analysis.residuals import centred_squares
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
    """Estimates of K true counts in S strata, and their errors in the labelled transactions.

    Estimate k's error is the sum over t of ``residuals[terms[t, k]]``, times ``factors[t, k]`` in
    each stratum. Counts that are combined must share their `residuals`.
    """

    by_stratum: Floats  # (K, S)
    n_seen: Floats  # (K,), in the sample
    terms: NDArray[np.int64]  # (T, K)
    factors: Floats  # (T, K, S)
    residuals: Floats  # a column for each labelled transaction

    def take(self, rows: np.ndarray) -> Counts:
        own = self.by_stratum[rows], self.n_seen[rows], self.terms[:, rows], self.factors[:, rows]
        return Counts(*own, self.residuals)

    def with_errors(self, *parts: tuple[Counts, Floats | float]) -> Counts:
        """Return these estimates, with an error that is a sum of multiples of others' errors."""
        terms = np.concatenate([part.terms for part, _ in parts])
        factors = np.concatenate([part.factors * multiple for part, multiple in parts])
        return self._replace(terms=terms, factors=factors)


class Sample:
    """The labelled transactions, sorted by stratum, with their scores and their true items."""

    def __init__(
        self, scores: Database, known: Database, rows: NDArray[np.intp], strata: Codes, level: float
    ) -> None:
        order = np.argsort(strata[rows], kind="stable")
        self.rows, self._level = rows[order], level
        self._strata, self._sizes = strata, np.bincount(strata)
        self._ends = np.bincount(strata[rows], minlength=len(self._sizes)).cumsum(dtype=np.int64)
        self._unseen = len(scores) / len(rows) - 1  # the other rows that a labelled one stands for
        codes = np.fromiter(map(known._code_of.get, scores.items, repeat(-1)), np.int32)
        self._scores = _Vectors(scores, np.arange(scores.n_items, dtype=np.int32), self.rows)
        self._truth = _Vectors(known, codes, order)

    def counts(self, sets: Sets, supports: Floats, weights: Floats | None = None) -> Counts:
        """Estimate how many transactions truly hold each of K sets, given their expected supports.

        With W rows of `weights`, estimate instead each of their sums over those transactions: all
        the sets for the first row, and so on. That row marks the transactions that count.
        `supports` is (W, K, S), and W is otherwise 1.
        """
        paths = ranked_paths(sets, np.arange(len(sets.items)))
        p, y = self._scores.of(paths), self._truth.of(paths)
        p[~supports[0].any(axis=1)] = 0  # a plain product takes no notice of rival items
        n, sum_p, sum_y = len(self.rows), p.sum(axis=1), y.sum(axis=1)
        n_seen = sum_y if weights is None else np.tile(y @ weights[0, self.rows], len(weights))
        covariances = _dots(p, y) - sum_p * sum_y / n + _PRIOR_ROWS
        slopes = np.clip(covariances / (_dots(p, p) - sum_p**2 / n + _PRIOR_ROWS), 0, _STEEPEST)
        slopes, intercepts = slopes[:, np.newaxis], ((sum_y - slopes * sum_p) / n)[:, np.newaxis]
        p *= slopes
        p += intercepts
        residuals, sizes = np.subtract(y, p, out=y), self._sizes
        if weights is not None:
            residuals = (weights[:, np.newaxis, self.rows] * residuals).reshape(-1, n)
            sizes = np.array([[np.bincount(self._strata, row)] for row in weights])
        fitted = (intercepts * sizes + slopes * supports).reshape(-1, len(self._sizes))
        counts = fitted + (self._unseen + 1) * self._by_stratum(residuals)
        terms = np.arange(len(counts), dtype=np.int64)[np.newaxis]
        return Counts(counts, n_seen, terms, np.ones((1, *counts.shape)), residuals)

    def count(self, counts: Counts) -> Floats:
        """Return the counts, within what the labelled transactions leave possible."""
        most = counts.n_seen + (len(self._strata) - len(self.rows))
        totals = np.clip(counts.by_stratum.sum(axis=1), counts.n_seen, most)
        return np.clip(totals + self._margins(counts), counts.n_seen, most)

    def ratio(
        self,
        above: Counts,
        below: Counts,
        limits: tuple[float, float],
        step: float = 1.0,
        n_rivals: int = 1,
    ) -> Floats:
        """Return the ratios, within `limits`. One whose denominator was never seen is NaN."""
        totals = below.by_stratum.sum(axis=1)
        is_known = (totals > 0) & (below.n_seen > 0)
        totals[~is_known] = 1
        ratios = np.clip(above.by_stratum.sum(axis=1) / totals, *limits)
        excess = above.with_errors((above, 1), (below, -ratios[:, np.newaxis]))
        ends = np.clip(ratios + self._margins(excess, step, n_rivals) / totals, *limits)
        return np.where(is_known, ends, np.array([[math.nan, *limits]]).T)

    def chance(self, left: Counts, right: Counts, everything: Counts) -> Counts:
        """Estimate the sum over the strata of left × right / everything."""
        sizes = np.where(everything.by_stratum > 0, everything.by_stratum, math.inf)
        left_share, right_share = left.by_stratum / sizes, right.by_stratum / sizes
        chances = left.by_stratum * right_share
        if len(self._sizes) > 1:
            # Both factors rest on the same labels. In small strata that would inflate the product.
            shared = self._by_stratum(
                left.residuals[left.terms[0]] * right.residuals[right.terms[0]]
            )
            chances -= (self._unseen + 1) * self._unseen * shared / sizes
        product = left._replace(by_stratum=chances, n_seen=np.minimum(left.n_seen, right.n_seen))
        return product.with_errors(
            (left, right_share), (right, left_share), (everything, -left_share * right_share)
        )

    def _margins(self, counts: Counts, step: float = 1.0, n_rivals: int = 1) -> Floats:
        """Return what to add to each estimate: 0, a negative margin and a positive one.

        As in Wilson's interval, they allow for a kind of row that the sample happens to lack,
        whose residual would be `step`. The high end is for the least of `n_rivals` estimates.
        """
        tail, deviate = (1 - self._level) / 2, NormalDist().inv_cdf
        z = np.array([[0], [deviate(tail)], [-deviate(tail / n_rivals)]])
        terms, factors = np.ascontiguousarray(counts.terms), np.ascontiguousarray(counts.factors)
        squares = centred_squares(counts.residuals, terms, factors, self._ends)
        variances = (self._unseen + 1) * self._unseen * squares
        lacking = abs(z) * step * self._unseen / 2
        return np.asarray(z * (lacking + np.sqrt(variances + lacking**2)))

    def _by_stratum(self, values: Floats) -> Floats:
        """Add up each row's values within each stratum."""
        starts, sums = np.r_[0, self._ends[:-1]], np.zeros((len(values), len(self._ends)))
        has_rows = starts < self._ends
        sums[:, has_rows] = np.add.reduceat(values, starts[has_rows], axis=1)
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
