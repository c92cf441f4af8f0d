"""True counts and their ratios, from the scores of all transactions and the labels of some.

This is the regression estimator of survey sampling. In the labelled sample, an itemset's true
presence is fitted by a line in its probability. The line is summed over all transactions, and the
sample's residuals are scaled up to correct that sum. Their spread gives the interval, and for a
ratio they combine linearly. Only the randomness of the sample is relied on. docs/estimates.md has
the formulas.

Each estimate is returned as three rows: the values, and the low and high ends of their intervals.
"""

import math
from itertools import repeat
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ufim._analysis.residuals import fit_lines, split_ratios
from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._data.database import Database
from ufim._data.reducers import DenseFeatures
from ufim._data.vectors import columns_of, prefix_steps
from ufim._results.features import ranked_paths
from ufim._results.sets import Sets

_PADDING = 8  # zeros after a row of residuals, since the kernels read whole vectors


class Fit(NamedTuple):
    """Estimates of K sets' true counts in S strata, and their errors in the sample."""

    counts: Floats  # (K, S)
    n_seen: Floats  # (K,), in the sample
    residuals: Floats  # a row for each set, as residuals.pyx describes


class Sample:
    """The labelled transactions, sorted by stratum, with their scores and their true items."""

    def __init__(
        self, scores: Database, known: Database, rows: np.ndarray, strata: Codes, level: float
    ) -> None:
        order = np.argsort(strata[rows], kind="stable")
        self.rows, self._tail = rows[order], (1 - level) / 2
        self._strata, self._sizes = strata, np.bincount(strata)
        self._bounds = offsets_of(np.bincount(strata[rows], minlength=len(self._sizes)))
        self._unseen = len(scores) / len(rows) - 1  # the other rows that a labelled one stands for
        self._inflation = (self._unseen + 1) * self._unseen  # from squared residuals to a variance
        codes = np.fromiter(map(known._code_of.get, scores.items, repeat(-1)), np.int32)
        self._scores = _Vectors(scores, np.arange(scores.n_items, dtype=np.int32), self.rows)
        self._truth = _Vectors(known, codes, order)

    def fit(self, sets: Sets, supports: Floats, weights: Floats | None = None) -> Fit:
        """Estimate how many transactions truly hold each of K sets, given their expected supports.

        With W rows of `weights`, estimate instead each of their sums over those transactions: all
        the sets for the first row, and so on. That row marks the transactions that count.
        `supports` is (W, K, S), and W is otherwise 1.
        """
        paths, n, sizes = (
            ranked_paths(sets, np.arange(len(sets.items))),
            len(self.rows),
            self._sizes,
        )
        is_empty = paths[:, 0] < 0
        steps = prefix_steps(paths, np.flatnonzero(~is_empty).astype(np.int64))
        p, y = self._scores.of(steps, is_empty), self._truth.of(steps, is_empty)
        p[~supports[0].any(axis=1)] = 0  # a plain product takes no notice of rival items
        if weights is not None:
            sizes = np.array([[np.bincount(self._strata, row)] for row in weights])
            weights = np.pad(weights[:, self.rows], [(0, 0), (0, _PADDING)])
            n_counted = np.tile(y @ weights[0], len(weights))
        lines = fit_lines(p, y, n)
        n_seen, residuals, (intercepts, slopes) = lines[0], y, lines[1:, :, np.newaxis]
        if weights is not None:
            n_seen, residuals = n_counted, np.vstack([row * residuals for row in weights])
        counts = (intercepts * sizes + slopes * supports).reshape(-1, len(self._sizes))
        # The line is corrected by its residuals in each stratum that has any.
        is_seen = np.diff(self._bounds) > 0
        errors = np.add.reduceat(residuals, self._bounds[:-1][is_seen], axis=1)
        counts[:, is_seen] += (self._unseen + 1) * errors
        return Fit(counts, n_seen, residuals)

    def counts(self, fit: Fit) -> Floats:
        """Return the counts, within what the labelled transactions leave possible."""
        n, residuals = len(self.rows), fit.residuals
        least, most = fit.n_seen, fit.n_seen + (len(self._strata) - n)
        totals = np.clip(fit.counts.sum(axis=1), least, most)
        squares = np.einsum("ij,ij->i", residuals, residuals) - residuals.sum(axis=1) ** 2 / n
        margin = self._margin(np.maximum(squares, 0), self._tail)
        return np.clip([totals, totals - margin, totals + margin], least, most)

    def ratios(
        self, fit: Fit, splits: Codes, limits: Any = (0, math.inf), step: float = 1, rivals: int = 1
    ) -> Floats:
        """Return the splits' ratios, as `split_ratios` defines them, within two `limits`.

        One whose denominator was never seen is NaN. The high end is for the least of so many
        `rivals`, and `step` is as for `_margin`.
        """
        ratios, below, squares = split_ratios(
            fit.counts, fit.residuals, self._bounds, splits, self._inflation, *limits
        )
        is_unknown = (below <= 0) | (fit.n_seen[splits[1]] <= 0) | (fit.n_seen[splits[2]] <= 0)
        ratios[is_unknown] = below[is_unknown] = np.nan
        low = ratios - self._margin(squares, self._tail, step) / below
        high = ratios + self._margin(squares, self._tail / rivals, step) / below
        return np.array([ratios, np.fmax(low, limits[0]), np.fmin(high, limits[1])])

    def _margin(self, squares: Floats, tail: float, step: float = 1) -> Floats:
        """Return the error that a count, whose residuals have these squares, seldom passes.

        As in Wilson's interval, it allows for a kind of row that the sample happens to lack, whose
        residual would be `step`.
        """
        z = -NormalDist().inv_cdf(tail)
        lacking = z * step * self._unseen / 2
        return np.asarray(z * (lacking + np.sqrt(self._inflation * squares + lacking**2)))


class _Vectors:
    """Some rows of a database, with a column for each of `codes`."""

    def __init__(self, database: Database, codes: Codes, rows: np.ndarray) -> None:
        existence, entries = database.existence, database._transactions.entries
        self._existence = np.ones(len(rows)) if existence is None else existence[rows]
        self._columns = columns_of(entries, codes, database.n_items, rows, self._existence)

    def of(self, steps: Codes, is_empty: np.ndarray) -> Floats:
        """Return each set's probability in each row. The steps lead to all but the empty ones."""
        vectors = np.zeros((len(is_empty), len(self._existence) + _PADDING))
        self._columns.walk(steps, DenseFeatures(vectors))
        vectors[is_empty, :-_PADDING] = self._existence
        return vectors
