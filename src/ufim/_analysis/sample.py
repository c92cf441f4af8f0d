"""True counts and their ratios, from the scores of all transactions and the labels of some.

This is the regression estimator of survey sampling. In the labelled sample, an itemset's true
presence is fitted by a line in its probability. The line is summed over all transactions, and the
sample's residuals are scaled up to correct that sum. Their spread gives the interval, and for a
ratio they combine linearly. Only the randomness of the sample is relied on. docs/estimates.md has
the formulas.

Each estimate is a list of three arrays: the values, and the low and high ends of their intervals.
"""

import math
from itertools import repeat
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ufim._analysis.residuals import fit_lines, split_ratios, stratum_sums
from ufim._base.ragged import Codes, Floats, offsets_of
from ufim._data.database import Database
from ufim._data.reducers import DenseFeatures
from ufim._data.vectors import columns_of, prefix_steps
from ufim._results.features import ranked_paths
from ufim._results.sets import Sets


class Fit(NamedTuple):
    """Estimates of K sets' true counts in S strata, and their errors in the sample."""

    counts: Floats  # (K, S)
    n_seen: Floats  # (K,), in the sample
    residuals: Floats  # a row for each set, as residuals.pyx describes
    errors: Floats  # (K, S), the sums of the residuals
    squares: Floats  # (K, S), and of their squares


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
        paths = ranked_paths(sets, np.arange(len(sets.items)))
        is_empty, sizes = paths[:, 0] < 0, self._sizes
        steps = prefix_steps(paths, np.flatnonzero(~is_empty).astype(np.int64))
        p, y = np.zeros((2, len(sets), len(self.rows)))
        self._scores.write(p, steps, is_empty)
        self._truth.write(y, steps, is_empty)
        p[~supports[0].any(axis=1)] = 0  # a plain product takes no notice of rival items
        if weights is not None:
            sizes = np.array([[np.bincount(self._strata, row)] for row in weights])
            n_counted = np.tile(y @ weights[0, self.rows], len(weights))
        n_seen, intercepts, slopes = fit_lines(p, y)  # which leaves the residuals in y
        if weights is not None:
            n_seen, y = n_counted, np.vstack([row * y for row in weights[:, self.rows]])
        errors, squares = stratum_sums(y, self._bounds)
        # The line is summed over each stratum, and corrected by its residuals there.
        lines = intercepts[:, np.newaxis] * sizes + slopes[:, np.newaxis] * supports
        counts = np.ascontiguousarray(lines.reshape(errors.shape) + (self._unseen + 1) * errors)
        return Fit(counts, n_seen, y, errors, squares)

    def counts(self, fit: Fit) -> list[Floats]:
        """Return the counts, within what the labelled transactions leave possible."""
        least, most = fit.n_seen, fit.n_seen + (len(self._strata) - len(self.rows))
        totals = fit.counts.sum(axis=1).clip(least, most)
        squares = fit.squares.sum(axis=1) - fit.errors.sum(axis=1) ** 2 / len(self.rows)
        margin = self._margin(np.maximum(squares, 0), self._tail)
        return [totals, np.maximum(totals - margin, least), np.minimum(totals + margin, most)]

    def ratios(
        self, fit: Fit, splits: Codes, limits: Any = (0, math.inf), step: float = 1, rivals: int = 1
    ) -> list[Floats]:
        """Return the splits' ratios, as `split_ratios` defines them, within two `limits`.

        One whose denominator was never seen is NaN. The high end is for the least of so many
        `rivals`, and `step` is as for `_margin`.
        """
        ratios, below, squares = split_ratios(fit, self._bounds, splits, self._inflation, *limits)
        is_unknown = (below <= 0) | (fit.n_seen <= 0).take(splits[1:3]).any(axis=0)
        ratios[is_unknown] = below[is_unknown] = np.nan
        low = ratios - self._margin(squares, self._tail, step) / below
        high = ratios + self._margin(squares, self._tail / rivals, step) / below
        return [ratios, np.fmax(low, limits[0]), np.fmin(high, limits[1])]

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

    def write(self, out: Floats, steps: Codes, is_empty: np.ndarray) -> None:
        """Write each set's probability in each row. The steps lead to all but the empty sets."""
        self._columns.walk(steps, DenseFeatures(out))
        out[is_empty] = self._existence
