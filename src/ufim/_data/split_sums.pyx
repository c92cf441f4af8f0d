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

from libc.float cimport DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ufim._base.runtime cimport count_work
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._data.vectors cimport Reducer, RowVector

cdef enum:
    NODES = 33  # of a histogram
    # Most scores share a node, and each addition to it must wait for the last. So rows take turns
    # among this many histograms, unless they have strata to spread them.
    COPIES = 4
    CYCLES_PER_ROW = 10  # a rough cost, which sets how often Ctrl-C is looked for

N_NODES, N_COPIES = NODES, COPIES

cdef double LAST_STEP = NODES - 1 - 4e-15  # the last double under the top node

# The rows that count: the first n of these arrays, or else the n that are `listed`.
cdef struct Rows:
    const double* w
    const double* a
    const double* b
    const int32_t* strata
    const int32_t* clusters
    const int32_t* listed
    Py_ssize_t n


cdef inline Py_ssize_t place(Rows rows, Py_ssize_t i) noexcept nogil:
    return i if rows.listed == NULL else rows.listed[i]


cdef class SplitReducer(Reducer):
    """Gathers w, a and b by row, and calls `reduce` with the rows that count.

    `part` is a `row_sums.Part`. Split i has the itemsets from ``i * n_turns`` on, and its
    settings in ``given[i]``.
    """

    cdef double[::1] w, a, b  # by row, the spare ones last; for dense vectors, by row of the tile
    cdef const double[::1] existence, outcome, cell_sizes
    cdef const int32_t[::1] strata, clusters, cells
    cdef int32_t[::1] listed
    cdef Py_ssize_t n_listed, n_rows, n_turns
    cdef bint is_conditional
    cdef const double[:, :, ::1] given
    cdef double[:, :, ::1] out

    def __init__(self, part, Py_ssize_t n_turns, bint is_conditional, given, out):
        self.n_turns, self.is_conditional = n_turns, is_conditional
        self.given, self.out, self.outcome = given, out, part.outcome
        self.existence, self.cells, self.cell_sizes = part.existence, part.cells, part.cell_sizes
        self.strata, self.clusters, self.n_rows = part.strata, part.clusters, len(part.cells)
        self.w = np.concatenate([part.existence, part.cell_sizes])
        self.a, self.b = np.zeros((2, len(self.w)))
        self.listed = np.empty(len(self.w) + 1, np.int32)

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef Py_ssize_t split = itemset // self.n_turns, turn = itemset % self.n_turns
        cdef Py_ssize_t first = vector.first
        cdef Rows rows = Rows(
            &self.w[0], &self.a[0], &self.b[0], &self.strata[first], &self.clusters[first], NULL,
            vector.p.n,
        )
        if self.outcome is not None:
            rows.b = &self.outcome[first]
        if vector.rows == NULL:
            self.take_dense(split, turn, vector, rows)
        elif self.is_conditional:
            self.take_conditional(split, turn, vector, rows)
        else:
            self.take_sparse(split, turn, vector, rows)
        return count_work(&self.meter, CYCLES_PER_ROW * vector.p.n)

    cdef void take_dense(
        self, Py_ssize_t split, Py_ssize_t turn, const RowVector* vector, Rows rows
    ) noexcept nogil:
        """Keep a copy of the first of two vectors. The last is read where it lies."""
        cdef const double* existence = &self.existence[vector.first]
        cdef const double* p = vector.p.x
        cdef double* w = &self.w[0]
        cdef double* a = &self.a[0]
        cdef Py_ssize_t i
        if turn < self.n_turns - 1:
            memcpy(a, p, rows.n * sizeof(double))
            return
        if self.is_conditional:
            for i in range(rows.n):
                w[i], a[i] = a[i] * existence[i], p[i] / (a[i] + DBL_MIN)
        elif turn:
            rows.w, rows.b = existence, p
        else:
            rows.w, rows.a = existence, p
        self.reduce(split, rows)

    cdef void take_conditional(
        self, Py_ssize_t split, Py_ssize_t turn, const RowVector* vector, Rows rows
    ) noexcept nogil:
        """Take R, whose rows alone count, and then X, which lies within them. `b` keeps p(R)."""
        cdef const double* p = vector.p.x
        cdef Py_ssize_t i, row
        for i in range(vector.p.n):
            row = vector.rows[i]
            if turn:
                self.a[row] = p[i] / (self.b[row] + DBL_MIN)
            else:
                self.a[row], self.b[row], self.w[row] = 0, p[i], p[i] * self.existence[row]
                self.listed[i] = <int32_t>row
        if turn:
            rows.listed, rows.n = &self.listed[0], self.n_listed
            self.reduce(split, rows)
        self.n_listed = vector.p.n

    cdef void take_sparse(
        self, Py_ssize_t split, Py_ssize_t turn, const RowVector* vector, Rows rows
    ) noexcept nogil:
        """Spread a vector's values over their rows. After the last, reduce and clear them."""
        cdef Py_ssize_t i, row, cell, n = self.n_listed
        cdef double* values = &self.b[0] if turn else &self.a[0]
        cdef double* spare = &self.w[self.n_rows]
        for i in range(vector.p.n):
            row = self.listed[n] = vector.rows[i]
            n += self.a[row] == 0
            values[row] = vector.p.x[i]
        self.n_listed, rows.n = n, self.n_rows
        if turn < self.n_turns - 1:
            return
        if self.outcome is None:
            for cell in range(self.cell_sizes.shape[0]):
                spare[cell] = self.cell_sizes[cell]
            for i in range(n):
                spare[self.cells[self.listed[i]]] -= self.existence[self.listed[i]]
            for cell in range(self.cell_sizes.shape[0]):
                self.listed[n] = <int32_t>(self.n_rows + cell)
                n += spare[cell] > SCREENING_SLACK * self.cell_sizes[cell]
            rows.listed, rows.n = &self.listed[0], n
        self.reduce(split, rows)
        for i in range(self.n_listed):
            self.a[self.listed[i]] = self.b[self.listed[i]] = 0
        self.n_listed = 0

    cdef void reduce(self, Py_ssize_t split, Rows rows) noexcept nogil:
        pass


cdef class Extremes(SplitReducer):
    """Raises ``out[i, 0]`` to the greatest -a and a, and any ``out[i, 1]`` likewise for b."""

    cdef void reduce(self, Py_ssize_t split, Rows rows) noexcept nogil:
        cdef double value, least, most
        cdef Py_ssize_t side, i
        for side in range(self.out.shape[1]):
            least, most = -self.out[split, side, 0], self.out[split, side, 1]
            for i in range(rows.n):
                value = rows.a[place(rows, i)]
                # The test of the value comes first, since it soon fails for nearly every row.
                if not least <= value <= most and rows.w[place(rows, i)] > 0:
                    least, most = min(least, value), max(most, value)
            self.out[split, side, 0], self.out[split, side, 1] = -least, most
            rows.a = rows.b


cdef class Histograms(SplitReducer):
    """Shares each row's weight between the two nodes around its value, so that the mean stays.

    ``given[i, side]`` has the lowest node, the number of steps in 1, and the number of strata.
    ``out[i, side]`` has the nodes of each stratum in turn, or else of each copy, and last the sum
    of squares that the sharing adds, in steps.
    """

    cdef void reduce(self, Py_ssize_t split, Rows rows) noexcept nogil:
        cdef double* out
        cdef double lowest, scale, steps, upper, added
        cdef Py_ssize_t side, i, row, node
        cdef bint has_strata = self.given[split, 0, 2] > 1
        for side in range(self.out.shape[1]):
            out, added = &self.out[split, side, 0], 0
            lowest, scale = self.given[split, side, 0], self.given[split, side, 1]
            for i in range(rows.n):
                row = place(rows, i)
                steps = min(fabs(rows.a[row] - lowest) * scale, LAST_STEP)
                node = <Py_ssize_t>steps
                steps -= node
                upper = rows.w[row] * steps
                node += NODES * (rows.strata[row] if has_strata else i & (COPIES - 1))
                out[node] += rows.w[row] - upper
                out[node + 1] += upper
                added += upper * (1 - steps)
            out[self.out.shape[2] - 1] += added
            rows.a = rows.b


cdef class Influences(SplitReducer):
    """Adds up a quadratic f(a, b): ``out[i, 0]`` gets Σ w f for each cluster, and last Σ w f².

    ``given[i, stratum]`` has the centres of a and b, and then f's coefficients of 1, x, y, xy, x²
    and y², where x and y are a and b less their centres.
    """

    cdef void reduce(self, Py_ssize_t split, Rows rows) noexcept nogil:
        cdef const double* by_stratum = &self.given[split, 0, 0]
        cdef double* out = &self.out[split, 0, 0]
        cdef const double* c
        cdef double x, y, f, in_cluster = 0, squares = 0
        cdef Py_ssize_t i, row, cluster = 0
        for i in range(rows.n):
            row = place(rows, i)
            if rows.clusters[row] != cluster:
                out[cluster] += in_cluster
                cluster, in_cluster = rows.clusters[row], 0
            c = by_stratum + 8 * rows.strata[row]
            x, y = rows.a[row] - c[0], rows.b[row] - c[1]
            f = c[2] + x * (c[3] + c[5] * y + c[6] * x) + y * (c[4] + c[7] * y)
            in_cluster += rows.w[row] * f
            squares += rows.w[row] * f * f
        out[cluster] += in_cluster
        out[self.out.shape[2] - 1] += squares
