"""Runs of adjacent columns that add up to about 1, or to 0, in every row of a small sample."""

import numpy as np

cimport cython
from libc.math cimport fabs

cdef double WIDEST_ROUNDING = 0.25  # of a row's sum; the caller holds a run to its own
cdef double NOTHING = 1e-9  # a difference of running totals that is only their rounding

# Independent columns scatter their sum about as much as they vary themselves. That 20 rows of them
# scatter it 16 times less has a probability of about 1e-8, by Chernoff's bound on chi-square.
cdef double MOST_SCATTER = 1.0 / 16


@cython.final
cdef class _Totals:
    """Running totals along the columns, so that any run's sums are differences."""

    cdef double[:, ::1] by_row  # (columns + 1, rows)
    cdef double[::1] overall
    cdef double[::1] scatter  # the columns' squared deviations from their means
    cdef Py_ssize_t n_rows, n_columns

    def __init__(self, const double[:, :] sample):
        cdef Py_ssize_t row, c
        cdef double total, squares
        self.n_rows, self.n_columns = sample.shape[0], sample.shape[1]
        self.by_row = np.zeros((self.n_columns + 1, self.n_rows))
        self.overall, self.scatter = np.zeros(self.n_columns + 1), np.zeros(self.n_columns + 1)
        for c in range(self.n_columns):
            total = squares = 0
            for row in range(self.n_rows):
                self.by_row[c + 1, row] = self.by_row[c, row] + sample[row, c]
                total += sample[row, c]
                squares += sample[row, c] * sample[row, c]
            self.overall[c + 1] = self.overall[c] + total
            self.scatter[c + 1] = self.scatter[c] + squares - total * total / self.n_rows

    cdef inline double sum(self, Py_ssize_t row, Py_ssize_t start, Py_ssize_t stop) noexcept:
        return self.by_row[stop, row] - self.by_row[start, row]

    cdef Py_ssize_t shortest_stop(self, Py_ssize_t start) noexcept:
        """Where the shortest run ends whose rows add up to roughly 1 or to 0; or 0 if none does."""
        cdef Py_ssize_t row = 0, n_fitting = 0, stop = start + 2
        while n_fitting < self.n_rows:
            if NOTHING < self.sum(row, start, stop) < 1 - WIDEST_ROUNDING:
                stop = first_reaching(
                    &self.by_row[0, row], self.n_rows, stop, self.n_columns + 1,
                    self.by_row[start, row] + 1 - WIDEST_ROUNDING,
                )
                n_fitting = 0
            if stop > self.n_columns or self.sum(row, start, stop) > 1 + WIDEST_ROUNDING:
                return 0
            n_fitting += 1
            row = (row + 1) % self.n_rows
        return stop

    cdef Py_ssize_t n_holding(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        cdef Py_ssize_t row, n = 0
        for row in range(self.n_rows):
            n += self.sum(row, start, stop) > NOTHING
        return n

    cdef double misfit(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """The squared distances from 1 of the sums that are not 0."""
        cdef Py_ssize_t row
        cdef double distance, squares = 0
        for row in range(self.n_rows):
            if self.sum(row, start, stop) > NOTHING:
                distance = fabs(self.sum(row, start, stop) - 1)
                if distance > WIDEST_ROUNDING:
                    return self.n_rows
                squares += distance * distance if distance > NOTHING else 0
        return squares


cdef Py_ssize_t first_reaching(
    const double* totals, Py_ssize_t stride, Py_ssize_t low, Py_ssize_t high, double level
) noexcept:
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if totals[middle * stride] < level:
            low = middle + 1
        else:
            high = middle
    return low


def fitting_runs(const double[:, :] sample):
    """For each column that starts such a run: (misfit for each row, start, stop) of the best."""
    cdef _Totals totals = _Totals(sample)
    cdef Py_ssize_t start, stop, shortest, n_holding
    cdef double misfit
    runs = []
    for start in range(totals.n_columns - 1):
        shortest = totals.shortest_stop(start)
        n_holding = totals.n_holding(start, shortest) if shortest else 0
        if not n_holding:
            continue
        # The best end is on one side or the other of where the rows' sums average 1.
        stop = first_reaching(
            &totals.overall[0], 1, shortest, totals.n_columns,
            totals.overall[start] + n_holding * (1 - NOTHING),
        )
        stop -= stop > shortest and totals.misfit(start, stop - 1) < totals.misfit(start, stop)
        misfit = totals.misfit(start, stop)
        if misfit + NOTHING < MOST_SCATTER * (totals.scatter[stop] - totals.scatter[start]):
            runs.append((misfit / n_holding, start, stop))
    return runs
