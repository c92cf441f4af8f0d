"""The sums over rows that the findings' test needs, beyond the supports.

A test compares two values a and b in rows that have weights w. Each reducer here is given the
vectors of a few itemsets in turn, from which it gets those three, and adds to its row of `out`:

    itemsets given      w                   a           b
    A                   existence           p(A)        the outcome, if there is one
    A, B                existence           p(A)        p(B)
    R, X (conditional)  existence · p(R)    p(X)/p(R)   the outcome

Sparse vectors list only the rows that are not 0. The rows in which a = b = 0 are then taken
together: one *spare row* for each cell, that is each pair of a stratum and a cluster, has all
their weight. So the time follows the entries, and the loops need not know the data's form.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ufim._base.runtime cimport count_work
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._data.vectors cimport Reducer, RowVector, row_at

cdef enum:
    NODES = 33  # of a histogram
    CYCLES_PER_ROW = 10  # a rough cost, which sets how often Ctrl-C is looked for

N_NODES = NODES


cdef class SplitReducer(Reducer):
    """Gathers w, a and b by row, and calls `reduce` with the rows that count.

    `part` is a `row_sums.Part`. Split i has the itemsets from ``i * n_turns`` on, and its
    settings in ``given[i]``.
    """

    cdef double[::1] w, a, b, rest  # by row, the spare ones last
    cdef const double[::1] existence, cell_sizes
    cdef const int32_t[::1] strata, clusters, cells, every_row
    cdef int32_t[::1] listed
    cdef Py_ssize_t n_listed, n_rows, n_turns
    cdef bint is_conditional, has_outcome
    cdef const double[:, :, ::1] given
    cdef double[:, :, ::1] out

    def __init__(self, part, Py_ssize_t n_turns, bint is_conditional, given, out):
        self.n_turns, self.is_conditional = n_turns, is_conditional
        self.given, self.out = given, out
        self.existence, self.cells, self.cell_sizes = part.existence, part.cells, part.cell_sizes
        self.strata, self.clusters, self.n_rows = part.strata, part.clusters, len(part.cells)
        self.w = np.concatenate([part.existence, part.cell_sizes])
        self.a, self.b, self.rest = np.zeros((3, len(self.w)))
        self.every_row = np.arange(len(self.w), dtype=np.int32)
        self.listed = np.empty(len(self.w) + 1, np.int32)
        self.has_outcome = part.outcome is not None
        if self.has_outcome:
            np.asarray(self.b)[:self.n_rows] = part.outcome

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef Py_ssize_t split = itemset // self.n_turns, turn = itemset % self.n_turns
        cdef double* values = &self.b[0] if turn else &self.a[0]
        count_work(&self.meter, CYCLES_PER_ROW * vector.p.n)
        if self.is_conditional:
            self.take_conditional(split, turn, vector)
        elif vector.rows != NULL:
            self.take_sparse(split, turn, vector, values)
        else:
            memcpy(values + vector.first, vector.p.x, vector.p.n * sizeof(double))
            if turn == self.n_turns - 1:
                self.reduce(split, &self.every_row[vector.first], vector.p.n)
        return 0

    cdef void take_conditional(
        self, Py_ssize_t split, Py_ssize_t turn, const RowVector* vector
    ) noexcept nogil:
        """Take R, whose rows alone count, and then X, which lies within them."""
        cdef const double* p = vector.p.x
        cdef Py_ssize_t i, row, n = 0
        if turn == 0:
            for i in range(vector.p.n):
                row = row_at(vector, i)
                self.rest[row], self.a[row] = p[i], 0
                self.w[row], self.listed[n] = p[i] * self.existence[row], <int32_t>row
                n += p[i] > 0
            self.n_listed = n
            return
        for i in range(vector.p.n):
            row = row_at(vector, i)
            self.a[row] = p[i] / (self.rest[row] or 1)
        self.reduce(split, &self.listed[0], self.n_listed)

    cdef void take_sparse(
        self, Py_ssize_t split, Py_ssize_t turn, const RowVector* vector, double* values
    ) noexcept nogil:
        """Spread a vector's values over their rows. After the last, reduce and clear them."""
        cdef Py_ssize_t i, row, cell, n = self.n_listed
        cdef double* spare = &self.w[self.n_rows]
        for i in range(vector.p.n):
            row = self.listed[n] = vector.rows[i]
            n += self.a[row] == 0
            values[row] = vector.p.x[i]
        self.n_listed = n
        if turn < self.n_turns - 1:
            return
        if self.has_outcome:
            self.reduce(split, &self.every_row[0], self.n_rows)
        else:
            for cell in range(self.cell_sizes.shape[0]):
                spare[cell] = self.cell_sizes[cell]
            for i in range(n if self.cell_sizes.shape[0] else 0):
                spare[self.cells[self.listed[i]]] -= self.existence[self.listed[i]]
            for cell in range(self.cell_sizes.shape[0]):
                self.listed[n] = <int32_t>(self.n_rows + cell)
                n += spare[cell] > SCREENING_SLACK * self.cell_sizes[cell]
            self.reduce(split, &self.listed[0], n)
        for i in range(self.n_listed):
            self.a[self.listed[i]] = 0
        if turn:
            for i in range(vector.p.n):
                self.b[vector.rows[i]] = 0
        self.n_listed = 0

    cdef void reduce(self, Py_ssize_t split, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        pass


cdef class Extremes(SplitReducer):
    """Raises ``out[i, 0]`` to the greatest -a and a, and ``out[i, 1]`` likewise for an outcome."""

    cdef void reduce(self, Py_ssize_t split, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef const double* w = &self.w[0]
        cdef const double* values
        cdef double least, most
        cdef Py_ssize_t side, i
        for side in range(self.out.shape[1]):
            values, least, most = &self.b[0] if side else &self.a[0], INFINITY, -INFINITY
            for i in range(n):
                if w[rows[i]] > 0:
                    least, most = min(least, values[rows[i]]), max(most, values[rows[i]])
            self.out[split, side, 0] = max(self.out[split, side, 0], -least)
            self.out[split, side, 1] = max(self.out[split, side, 1], most)


cdef class Histograms(SplitReducer):
    """Shares each row's weight between the two nodes around its value, so that the mean stays.

    ``given[i, side]`` has the lowest node, and the number of steps in 1. ``out[i, side]`` has each
    stratum's nodes in turn, and last the sum of squares that the sharing adds, in steps.
    """

    cdef void reduce(self, Py_ssize_t split, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef const double* w = &self.w[0]
        cdef const int32_t* strata = &self.strata[0]
        cdef const double* values
        cdef double* out
        cdef double lowest, scale, place, upper, added
        cdef Py_ssize_t side, i, row, node
        for side in range(self.out.shape[1]):
            values, out = &self.b[0] if side else &self.a[0], &self.out[split, side, 0]
            lowest, scale, added = self.given[split, side, 0], self.given[split, side, 1], 0
            for i in range(n):
                row = rows[i]
                if w[row] > 0:
                    place = (values[row] - lowest) * scale
                    node = max(min(<Py_ssize_t>place, <Py_ssize_t>NODES - 2), 0)
                    place = min(place - node, 1.0)
                    upper = w[row] * place
                    node += strata[row] * NODES
                    out[node] += w[row] - upper
                    out[node + 1] += upper
                    added += upper * (1 - place)
            out[self.out.shape[2] - 1] += added


cdef class Influences(SplitReducer):
    """Adds up a quadratic f(a, b): ``out[i, 0]`` gets Σ w f for each cluster, and last Σ w f².

    ``given[i, stratum]`` has the centres of a and b, and then f's coefficients of 1, x, y, xy, x²
    and y², where x and y are a and b less their centres.
    """

    cdef void reduce(self, Py_ssize_t split, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef const double* by_stratum = &self.given[split, 0, 0]
        cdef double* out = &self.out[split, 0, 0]
        cdef const double* c
        cdef const double* w = &self.w[0]
        cdef const double* a = &self.a[0]
        cdef const double* b = &self.b[0]
        cdef const int32_t* strata = &self.strata[0]
        cdef const int32_t* clusters = &self.clusters[0]
        cdef double x, y, f, in_cluster = 0, squares = 0
        cdef Py_ssize_t i, row, cluster = 0
        for i in range(n):
            row = rows[i]
            if clusters[row] != cluster:
                out[cluster] += in_cluster
                cluster, in_cluster = clusters[row], 0
            c = by_stratum + 8 * strata[row]
            x, y = a[row] - c[0], b[row] - c[1]
            f = c[2] + x * (c[3] + c[5] * y + c[6] * x) + y * (c[4] + c[7] * y)
            in_cluster += w[row] * f
            squares += w[row] * f * f
        out[cluster] += in_cluster
        out[self.out.shape[2] - 1] += squares


cdef class Neighbours(SplitReducer):
    """Adds to ``out[i, stratum]`` the sums of a, a², a a′, (a a′)², and a times its cell's mean.

    a′ is the value in the stratum's previous row, or for its first row in its last. Every row has
    the weight 1.
    """

    cdef const int32_t[::1] previous
    cdef double[::1] in_cells, inverse_sizes
    cdef int32_t[::1] run_rows  # a row of each run of rows that are in one cell

    def __init__(self, part, *arguments):
        SplitReducer.__init__(self, part, *arguments)
        self.previous, self.tile = part.previous, self.n_rows
        self.inverse_sizes = 1 / np.bincount(part.cells)
        self.in_cells = np.zeros(len(self.inverse_sizes))
        self.run_rows = np.empty(self.n_rows, np.int32)
        self.cell_sizes = np.zeros(0)  # so there are no spare rows

    cdef void reduce(self, Py_ssize_t split, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef const double* a = &self.a[0]
        cdef double* out
        cdef double value, product, total, squares, products, squared_products
        cdef Py_ssize_t cell, i = 0, n_runs = 0
        while i < n:
            cell, out = self.cells[rows[i]], &self.out[split, self.strata[rows[i]], 0]
            total = squares = products = squared_products = 0
            while i < n and self.cells[rows[i]] == cell:
                value = a[rows[i]]
                product = value * a[self.previous[rows[i]]]
                total += value
                squares += value * value
                products += product
                squared_products += product * product
                i += 1
            out[0] += total
            out[1] += squares
            out[2] += products
            out[3] += squared_products
            self.in_cells[cell] += total
            self.run_rows[n_runs] = rows[i - 1]
            n_runs += 1
        for i in range(n_runs):
            cell = self.cells[self.run_rows[i]]
            out = &self.out[split, self.strata[self.run_rows[i]], 0]
            out[4] += self.in_cells[cell] ** 2 * self.inverse_sizes[cell]
            self.in_cells[cell] = 0
