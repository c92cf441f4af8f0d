"""The loops over the labelled transactions behind `estimate`: see sample.py.

A matrix has a row for each set. Its columns are the labelled transactions, sorted by stratum, and
then zeros up to a multiple of PAD. Stratum s has the columns from ``bounds[s]`` to the next bound.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Column, Values, Vector, plain_vector

# The slope is drawn towards 1 as if by one more labelled row, because a rare itemset's few rows
# would otherwise be fitted too well. It is capped, which bounds the residual of an unseen row.
cdef double PRIOR_ROWS = 1
cdef double STEEPEST = 2


cdef inline double total_of(Vector vector, double* squares) noexcept nogil:
    """Return the sum of a vector, and write its sum of squares about its mean."""
    cdef Column sums
    kernels.measure(&vector, &sums)  # the sums of x and of x(1 - x)
    squares[0] = max(sums.stats.mean * (1 - sums.stats.mean / vector.n) - sums.stats.variance, 0.0)
    return sums.stats.mean


def fit_lines(const double[:, ::1] scores not None, double[:, ::1] truth not None, Py_ssize_t n):
    """Fit each row of `truth` by a line in that row of `scores`, and replace it by its residuals.

    There are n labelled transactions. Return three rows: the truth's sums, intercepts and slopes.
    """
    cdef double[:, ::1] lines = np.empty((3, len(truth)))
    cdef double sum_p, sum_y, covariance, squares, slope, intercept
    cdef Py_ssize_t k, i
    with nogil:
        for k in range(truth.shape[0]):
            covariance = total_of(Vector(&scores[k, 0], Values(&truth[k, 0], False), n), &squares)
            sum_y = total_of(plain_vector(&truth[k, 0], n), &squares)
            sum_p = total_of(plain_vector(&scores[k, 0], n), &squares)
            covariance -= sum_p * sum_y / n
            slope = min(max((covariance + PRIOR_ROWS) / (squares + PRIOR_ROWS), 0.0), STEEPEST)
            intercept = (sum_y - slope * sum_p) / n
            for i in range(n):
                truth[k, i] -= intercept + slope * scores[k, i]
            lines[0, k], lines[1, k], lines[2, k] = sum_y, intercept, slope
    return lines.base


def split_ratios(
    const double[:, ::1] counts not None, const double[:, ::1] residuals not None,
    const int64_t[::1] bounds not None, const int32_t[:, :] splits not None, double inflation,
    double least, double most,
):
    """Return three rows: each split's ratio, its denominator, and the squares of its residuals.

    A column of `splits` names four sets: the whole, its left and right sides, and the empty set.
    The ratio is the whole's count over the sum of left * right / empty in the strata, kept between
    `least` and `most`. So it is a lift, or a confidence if the right side is the empty set.

    `counts` has each set's estimate in each stratum. `inflation` turns a sum of products of
    residuals into the covariance of two counts.
    """
    cdef double[:, ::1] answer = np.empty((3, splits.shape[1]))
    cdef double[::1] excess = np.zeros(residuals.shape[1])  # the residuals of whole - ratio * below
    cdef double[::1] on_left = np.empty(counts.shape[1]), on_right = np.empty(counts.shape[1])
    cdef Py_ssize_t k, s, i, whole, left, right, empty, n_strata = counts.shape[1]
    cdef double above, below, size, ratio, a, b, c
    with nogil:
        for k in range(splits.shape[1]):
            whole, left, right, empty = splits[0, k], splits[1, k], splits[2, k], splits[3, k]
            above = below = 0
            for s in range(n_strata):
                size = counts[empty, s] if counts[empty, s] > 0 else INFINITY
                # By how much the denominator depends on each side.
                on_left[s] = counts[right, s] / size if right != empty else 1
                on_right[s] = counts[left, s] / size
                above += counts[whole, s]
                below += counts[left, s] * on_left[s]
                # Both factors rest on the same labels. In small strata that inflates the product.
                if n_strata > 1 and right != empty:
                    for i in range(bounds[s], bounds[s + 1]):
                        below -= inflation / size * residuals[left, i] * residuals[right, i]
            ratio = min(max(above / below, least), most)
            for s in range(n_strata):
                a, b, c = ratio * on_left[s], ratio * on_right[s], ratio * on_left[s] * on_right[s]
                for i in range(bounds[s], bounds[s + 1]):
                    excess[i] = (
                        residuals[whole, i] - a * residuals[left, i] - b * residuals[right, i]
                        + c * residuals[empty, i]
                    )
            answer[0, k], answer[1, k] = ratio, below
            total_of(plain_vector(&excess[0], bounds[n_strata]), &answer[2, k])
    return answer.base
