"""The loops of the search for groups. A sample has the shape (items, transactions).

The search takes its large products here or with `einsum`, and never with `@`. That would wake
BLAS's threads, which then spin for a while on the cores that mining is about to need.
"""

import numpy as np

from libc.math cimport sqrt

cdef double NOTHING = 1e-9  # a sum that is only the error of adding and subtracting
cdef double MOST_LACK = 0.03  # that a transaction counts for, since it may lack the group entirely
cdef double LEAST_LACK = 0.003  # in all transactions together; less is only rounding
cdef double MOST_MISFIT = 1.0 / 16  # of a run's sums, as a share of how much its items vary
cdef int FEWEST_DIVIDED = 4  # transactions that hold two items of a run; rare items have fewer
cdef int SWEEPS = 24  # each adds about 2 to the weights of a set that adds up to 1
cdef float LEAST_STEP = 0.05  # a smaller change of weight is not worth a pass over the items


def runs_near_one(const double[:, :] sample):
    """Return (misfit, start, stop) for the runs of adjacent items that add up to about 1, or to 0.

    A window slides along the items, and grows while its sums that are not 0 fall short of 1.
    """
    cdef Py_ssize_t start, stop = 0, row, n_divided
    cdef Py_ssize_t n_items = sample.shape[0], n_rows = sample.shape[1]
    cdef double[::1] sums = np.zeros(n_rows)
    cdef int[::1] n_held = np.zeros(n_rows, np.intc)
    cdef double lack, misfit, scatter = 0
    runs = []
    for start in range(n_items):
        while stop < n_items:
            lack = 0
            for row in range(n_rows):
                lack += (n_held[row] > 0) * min(1 - sums[row] - sample[stop, row] / 2, MOST_LACK)
            if stop > start + 1 and lack < LEAST_LACK:
                break
            scatter += _add(sample, stop, 1, sums, n_held)
            stop += 1
        misfit = n_divided = 0
        for row in range(n_rows):
            misfit += (n_held[row] > 0) * (1 - sums[row]) * (1 - sums[row])
            n_divided += n_held[row] > 1
        if n_divided >= FEWEST_DIVIDED and misfit + NOTHING < MOST_MISFIT * scatter:
            runs.append((misfit / scatter, start, stop))
        scatter += _add(sample, start, -1, sums, n_held)
    return runs


cdef inline double _add(
    const double[:, :] sample, Py_ssize_t item, int sign, double[::1] sums, int[::1] n_held
) noexcept:
    """Add an item to a window, or take it away. Return the change in how much its items vary."""
    cdef Py_ssize_t row
    cdef double scatter = 0
    for row in range(sample.shape[1]):
        sums[row] += sign * sample[item, row]
        n_held[row] += sign * (sample[item, row] > 0)
        scatter += (sample[item, row] - sample[item, row // 2]) ** 2
    return sign * scatter


def standardized(const double[:, ::1] sample, among, Py_ssize_t fewest, bint skips_zeros):
    """Return the items `among` these that vary and have `fewest` values, and their deviations.

    Each item's deviations are scaled to a length of 1. With `skips_zeros`, a zero deviates by
    nothing, and items that have no zero are left out.
    """
    cdef Py_ssize_t item, row, n_values, at, n_rows = sample.shape[1]
    cdef float[:, ::1] deviations = np.empty((len(among), n_rows), np.float32)
    cdef double value, total, squares, mean, scale, floor = 0 if skips_zeros else -1
    items = []
    for item in among.tolist():
        total = squares = n_values = 0
        for row in range(n_rows):
            n_values += sample[item, row] > 0
            total += sample[item, row]
            squares += sample[item, row] * sample[item, row]
        if n_values < fewest or (skips_zeros and n_values == n_rows):
            continue
        mean = total / (n_values if skips_zeros else n_rows)
        if squares - mean * total > NOTHING:
            at, scale = len(items), 1 / sqrt(squares - mean * total)
            for row in range(n_rows):
                value = sample[item, row]
                deviations[at, row] = (value - mean) * scale * (value > floor)
            items.append(item)
    return items, deviations.base[: len(items)]


def gram_matrix(vectors):
    """Return ``vectors @ vectors.T``, in single precision."""
    cdef Py_ssize_t item, other, row, n_items = len(vectors), n_rows = vectors.shape[1]
    padded = np.zeros((n_rows + 3, n_items), np.float32)
    padded[:n_rows] = vectors.T
    cdef const float[:, ::1] by_row = padded
    cdef float[:, ::1] gram = np.zeros((n_items, n_items), np.float32)
    cdef float a, b, c, d
    for item in range(n_items):
        for row in range(0, n_rows, 4):  # four rows at a time spare loading and storing the sums
            a, b = by_row[row, item], by_row[row + 1, item]
            c, d = by_row[row + 2, item], by_row[row + 3, item]
            for other in range(item + 1):
                gram[item, other] += (
                    a * by_row[row, other] + b * by_row[row + 1, other]
                    + c * by_row[row + 2, other] + d * by_row[row + 3, other]
                )
        for other in range(item):
            gram[other, item] = gram[item, other]
    return gram.base


def cancelled(const float[:, ::1] gram, float most_weight, float noise):
    """Return the items whose variation others cancel, given the matrix of their correlations.

    Coordinate descent minimizes w' G w / 2 - sum(w) over weights w >= 0. An independent item
    settles near 1, while the weights of a set whose sum hardly varies keep growing. An item also
    counts if its correlation with one other is negative beyond the noise.
    """
    cdef Py_ssize_t item, other, n = gram.shape[0]
    cdef float[::1] weights = np.zeros(n, np.float32), slopes = np.ones(n, np.float32)
    cdef float step
    cdef bint is_cancelled
    items = []
    for _ in range(SWEEPS):
        for item in range(n):
            step = max(slopes[item], -weights[item])
            if abs(step) > LEAST_STEP:
                weights[item] += step
                for other in range(n):
                    slopes[other] -= step * gram[item, other]
    for item in range(n):
        is_cancelled = weights[item] > most_weight
        for other in range(n):
            is_cancelled |= gram[item, other] < -noise
        if is_cancelled:
            items.append(item)
    return items


def first_fit(const double[:, :] sample, order, const double[::1] limits):
    """Take each item in turn if it fits. A sum of k values above 0 may reach `limits[k]`."""
    cdef Py_ssize_t item, row, n_rows = sample.shape[1]
    cdef double[::1] sums = np.zeros(n_rows)
    cdef int[::1] n_held = np.zeros(n_rows, np.intc)
    taken = []
    for item in order.tolist():
        for row in range(n_rows):
            if sums[row] + sample[item, row] > limits[n_held[row] + 1]:
                break
        else:
            taken.append(item)
            _add(sample, item, 1, sums, n_held)
    return taken
