"""The loops over the labelled transactions behind `estimate`: see sample.py.

A matrix has a row for each set. Its columns are the labelled transactions, sorted by stratum.
Stratum s has the columns from ``bounds[s]`` to the next bound.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Values

# The slope is drawn towards 1 as if by one more labelled row, because a rare itemset's few rows
# would otherwise be fitted too well. It is capped, which bounds the residual of an unseen row.
cdef double PRIOR_ROWS = 1
cdef double STEEPEST = 2


cdef inline double dot(const double* a, const double* b, int64_t at, int64_t stop) noexcept nogil:
    """Return the sum of a * b in a range. The kernel takes only whole groups of PAD values."""
    cdef Py_ssize_t i, n = (stop - at) & -PAD
    cdef double total = kernels.multiply(a + at, Values(b + at, False), n, NULL) if n else 0
    for i in range(at + n, stop):
        total += a[i] * b[i]
    return total


def fit_lines(const double[:, ::1] scores not None, double[:, ::1] truth not None):
    """Fit each row of `truth` by a line in that row of `scores`, and replace it by its residuals.

    Return three rows: the truth's sums, the intercepts and the slopes.
    """
    cdef double[:, ::1] lines = np.empty((3, len(truth)))
    cdef double[::1] ones = np.ones(truth.shape[1])
    cdef double sum_p, sum_y, covariance, squares, slope, intercept
    cdef Py_ssize_t k, i, n = truth.shape[1]
    with nogil:
        for k in range(truth.shape[0]):
            p, y = &scores[k, 0], &truth[k, 0]
            sum_p, sum_y = dot(p, &ones[0], 0, n), dot(y, &ones[0], 0, n)
            covariance = dot(p, y, 0, n) - sum_p * sum_y / n
            squares = max(dot(p, p, 0, n) - sum_p * sum_p / n, 0.0)
            slope = min(max((covariance + PRIOR_ROWS) / (squares + PRIOR_ROWS), 0.0), STEEPEST)
            intercept = (sum_y - slope * sum_p) / n
            for i in range(n):
                y[i] -= intercept + slope * p[i]
            lines[0, k], lines[1, k], lines[2, k] = sum_y, intercept, slope
    return lines.base


def stratum_sums(const double[:, ::1] residuals not None, const int64_t[::1] bounds not None):
    """Return each set's sum of residuals in each stratum, and then its sum of their squares."""
    cdef double[:, :, ::1] sums = np.empty((2, len(residuals), len(bounds) - 1))
    cdef double[::1] ones = np.ones(residuals.shape[1])
    cdef Py_ssize_t k, s
    for k in range(sums.shape[1]):
        for s in range(sums.shape[2]):
            sums[0, k, s] = dot(&residuals[k, 0], &ones[0], bounds[s], bounds[s + 1])
            sums[1, k, s] = dot(&residuals[k, 0], &residuals[k, 0], bounds[s], bounds[s + 1])
    return sums.base


def split_ratios(
    fit, const int64_t[::1] bounds not None, const int32_t[:, :] splits not None, double inflation,
    double least, double most,
):
    """Return three rows: each split's ratio, its denominator, and the squares of its residuals.

    A column of `splits` names four sets of the `Fit`: the whole, its left and right sides, and the
    empty set. The ratio is the whole's count over the sum of left * right / empty in the strata,
    kept between `least` and `most`. So it is a lift, or a confidence if the right side is the empty
    set. `inflation` turns a sum of products of residuals into the covariance of two counts.

    The ratio's residuals are those of whole - ratio * denominator: a weighted sum of the four sets'
    own. So their squares follow from the products of those, of which most are known or 0.
    """
    cdef const double[:, ::1] counts = fit.counts, residuals = fit.residuals
    cdef const double[:, ::1] errors = fit.errors, squares = fit.squares
    cdef double[:, ::1] answer = np.empty((3, splits.shape[1]))
    cdef double[:, ::1] slopes = np.empty((len(bounds), 2))  # of the denominator, in the two sides
    cdef Py_ssize_t k, s, i, j, whole, left, right, empty, n_strata = counts.shape[1]
    cdef double above, below, size, ratio, total, spread
    cdef double[4] weights
    with nogil:
        for k in range(splits.shape[1]):
            whole, left, right, empty = splits[0, k], splits[1, k], splits[2, k], splits[3, k]
            above = below = total = spread = 0
            for s in range(n_strata):
                size = counts[empty, s] if counts[empty, s] > 0 else INFINITY
                slopes[s, 0] = counts[right, s] / size if right != empty else 1
                slopes[s, 1] = counts[left, s] / size if right != empty else 0
                above += counts[whole, s]
                below += counts[left, s] * slopes[s, 0]
                # Both factors rest on the same labels. In small strata that inflates the product.
                if n_strata > 1 and right != empty:
                    a, b = &residuals[left, 0], &residuals[right, 0]
                    below -= inflation / size * dot(a, b, bounds[s], bounds[s + 1])
            ratio = min(max(above / below, least), most)
            for s in range(n_strata):
                weights = [1, -ratio * slopes[s, 0], -ratio * slopes[s, 1], 0]
                weights[3] = -weights[1] * slopes[s, 1]
                for i in range(4):
                    total += weights[i] * errors[splits[i, k], s]
                    spread += weights[i] * weights[i] * squares[splits[i, k], s]
                    for j in range(i if weights[i] and squares[splits[i, k], s] else 0):
                        a, b = &residuals[splits[i, k], 0], &residuals[splits[j, k], 0]
                        spread += 2 * weights[i] * weights[j] * dot(a, b, bounds[s], bounds[s + 1])
            answer[0, k], answer[1, k] = ratio, below
            answer[2, k] = max(spread - total * total / residuals.shape[1], 0.0)
    return answer.base
