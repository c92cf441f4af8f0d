"""The loops that propose sets of items. A sample has the shape (items, transactions).

The search takes its large products here or with `einsum`, and never with `@`. That would wake
BLAS's threads, which then spin for a while on the cores that mining is about to need.
"""

import numpy as np

cdef int FEWEST_DIVIDED = 4  # transactions that hold two items of a run; rare items have fewer
cdef double NOTHING = 1e-9  # a sum that is only the error of adding and subtracting
cdef double MOST_LACK = 0.03  # that a transaction counts for, since it may lack the group entirely
cdef double LEAST_LACK = 0.003  # in all transactions together; less is only rounding
cdef double MOST_MISFIT = 1.0 / 16  # of a set's sums, as a share of how much its items vary


def adjacent_sets(const double[:, ::1] sample, const Py_ssize_t[:] items):
    """Return (misfit, start, stop) for the runs of adjacent items that add up to about 1, or to 0.

    A window slides along the items, and grows while its sums that are not 0 fall short of 1.
    """
    cdef Py_ssize_t start, stop = 0, row, n_divided
    cdef Py_ssize_t n_items = len(items), n_rows = sample.shape[1]
    cdef double[::1] sums = np.zeros(n_rows)
    cdef int[::1] n_held = np.zeros(n_rows, np.intc)
    cdef double room, lack, misfit, scatter = 0
    runs = []
    for start in range(n_items):
        while stop < n_items:
            lack = 0
            for row in range(n_rows):
                room = 1 - sums[row] - sample[items[stop], row] / 2
                lack += (n_held[row] > 0) * min(room, MOST_LACK)
            if stop > start + 1 and lack < LEAST_LACK:
                break
            scatter += add(sample, items[stop], 1, sums, n_held)
            stop += 1
        misfit = n_divided = 0
        for row in range(n_rows):
            misfit += (n_held[row] > 0) * (1 - sums[row]) * (1 - sums[row])
            n_divided += n_held[row] > 1
        if n_divided >= FEWEST_DIVIDED and misfit + NOTHING < MOST_MISFIT * scatter:
            runs.append((misfit / scatter, start, stop))
        scatter += add(sample, items[start], -1, sums, n_held)
    return runs


cdef inline double add(
    const double[:, ::1] sample, Py_ssize_t item, int sign, double[::1] sums, int[::1] n_held
) noexcept:
    """Add an item to the sums, or take it away. Return the change in how much the items vary."""
    cdef Py_ssize_t row
    cdef double scatter = 0
    for row in range(sample.shape[1]):
        sums[row] += sign * sample[item, row]
        n_held[row] += sign * (sample[item, row] > 0)
        scatter += (sample[item, row] - sample[item, row >> 1]) ** 2
    return sign * scatter


def first_fit(const double[:, ::1] sample, const Py_ssize_t[:] order, double each, double whole):
    """Take each item in turn, unless a sum would then exceed 1 by more than its rounding allows."""
    cdef Py_ssize_t item, row, n_rows = sample.shape[1]
    cdef double[::1] sums = np.zeros(n_rows)
    cdef int[::1] n_held = np.zeros(n_rows, np.intc)
    taken = []
    for item in order:
        for row in range(n_rows):
            if sums[row] + sample[item, row] - 1 > max(each * (n_held[row] + 1), whole):
                break
        else:
            taken.append(item)
            add(sample, item, 1, sums, n_held)
    return np.array(sorted(taken), np.intp)


def cancellation(const double[:, ::1] sample, const Py_ssize_t[:] items, float pull, bint by_held):
    """Return a weight from 0 to 1 for each item: how far others fall as it rises.

    Coordinate descent minimizes half the variance of the items' weighted sum, less `pull` times
    their weighted variances. So an independent item settles near `pull`, while the items of every
    set whose sum hardly varies rise to 1. With a negative `pull` the first item is held at 1, and
    only those that cancel it rise. They are slow to, so the steps then overshoot, and are more.
    With `by_held`, a zero counts as its item's mean.
    """
    cdef Py_ssize_t item, row, n_items = len(items), n_rows = sample.shape[1]
    cdef int n_counted, n_steps
    cdef float[:, ::1] deviations = np.empty((n_items, n_rows), np.float32)
    cdef float[::1] weights = np.zeros(n_items, np.float32), sums = np.zeros(n_rows, np.float32)
    cdef float[::1] scatters = np.empty(n_items, np.float32)
    cdef float step, total, uncounted = 0 if by_held else -1, stride = 1 if pull > 0 else 1.7
    for item in range(n_items):
        total = n_counted = 0
        for row in range(n_rows):
            total += <float>sample[items[item], row]
            n_counted += sample[items[item], row] > uncounted
        for row in range(n_rows):
            step = sample[items[item], row]
            deviations[item, row] = (step - total / n_counted) * (step > uncounted)
        scatters[item] = dot(&deviations[item, 0], &deviations[item, 0], n_rows) + NOTHING
    for _ in range(20 if pull > 0 else 50):
        n_steps = 0
        for item in range(n_items):
            step = stride * (pull - dot(&deviations[item, 0], &sums[0], n_rows) / scatters[item])
            step = 1 if item == 0 and pull < 0 else step
            step = min(max(step, -weights[item]), 1 - weights[item])
            if abs(step) > abs(pull) / 12 and scatters[item] > 2 * NOTHING:
                weights[item] += step
                n_steps += 1
                for row in range(n_rows):
                    sums[row] += step * deviations[item, row]
        if n_steps == 0:
            break
    return weights.base


cdef inline float dot(const float* a, const float* b, Py_ssize_t n) noexcept:
    """Multiply two vectors, in eight separate sums that a compiler may keep in vectors."""
    cdef float[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t at, lane
    for at in range(n // 8):
        for lane in range(8):
            sums[lane] += a[8 * at + lane] * b[8 * at + lane]
    for at in range(n - n % 8, n):
        sums[0] += a[at] * b[at]
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]
