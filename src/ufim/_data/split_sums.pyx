"""The sums over rows that the findings need. Each is a reducer for the walk in vectors.pyx.

The rows come as a `row_sums.Part`. They are sorted so that each stratum is a range of rows, and so
is each *cell*, or pair of a stratum and a cluster. A vector is therefore summed in *runs*, each of
which lies in one range.
"""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.string cimport memcpy, memset

from ufim._base.runtime cimport count_work
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._data.vectors cimport Reducer, RowVector, row_at, seek
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, Vector, from_row, plain_vector

cdef enum:
    NODES = 33  # of a histogram
    # Most scores share a node, and each addition to it must wait for the last. So rows take turns
    # among this many histograms.
    COPIES = 4
    ROWS_PER_ENTRY_TO_SPREAD = 4  # two sparse vectors that are fuller are quicker dense than merged
    # Rough costs, which set how often Ctrl-C is looked for.
    CYCLES_PER_ROW = 10
    CYCLES_PER_RUN = 30

N_NODES = NODES

cdef double LAST_STEP = NODES - 1 - 4e-15  # the last double under the top node

# The weights and the two values of n rows.
cdef struct SplitRows:
    const double* w
    const double* a
    const double* b
    Py_ssize_t n


cdef class _RangeReducer(Reducer):
    """Adds to ``out[i]`` some sums of itemset i, in the `row_sums.Ranges` of the strata."""

    cdef const int32_t[::1] range_of_row, ends
    cdef double[:, :, ::1] out

    def __init__(self, ranges, out):
        self.range_of_row, self.ends, self.out = ranges.of_row, ranges.ends, out

    cdef inline Py_ssize_t end_of_run(
        self, const RowVector* vector, Py_ssize_t start, Py_ssize_t* number
    ) noexcept nogil:
        """Return where the run that begins at `start` ends, and write its range's number."""
        number[0] = self.range_of_row[row_at(vector, start)]
        if vector.rows == NULL:
            return min(self.ends[number[0]] - vector.first, vector.p.n)
        return seek(vector.rows, start + 1, vector.p.n, self.ends[number[0]])


cdef class StratumSums(_RangeReducer):
    """Sums p into ``out[i, 0, stratum]``, and p(1 - p) into the next row. p includes existence."""

    def __init__(self, part, out):
        _RangeReducer.__init__(self, part.strata, out)
        self.weights, self.takes_factors, self.takes_bits = part.existence, True, part.is_whole

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef Py_ssize_t i, s, stop, start = 0, n_runs = 0
        cdef Vector run
        cdef Column sums
        cdef double p
        while start < vector.p.n:
            stop = self.end_of_run(vector, start, &s)
            # The kernel reads whole groups of PAD values, so the others are added one at a time.
            run = Vector(vector.p.x + start, vector.p.y, (stop - start) // PAD * PAD)
            if run.y.data != NULL:
                run.y = from_row(run.y, start)
            sums.stats.mean = sums.stats.variance = 0
            if run.n:
                kernels.measure(&run, &sums)
            for i in range(run.n, stop - start):
                p = run.x[i]
                if run.y.single_precision:
                    p *= (<const float*>run.y.data)[i]
                elif run.y.data != NULL:
                    p *= (<const double*>run.y.data)[i]
                sums.stats.mean += p
                sums.stats.variance += p * (1 - p)
            self.out[itemset, 0, s] += sums.stats.mean
            self.out[itemset, 1, s] += sums.stats.variance
            start, n_runs = stop, n_runs + 1
        return count_work(&self.meter, CYCLES_PER_RUN * n_runs)

    cdef int take_bits(
        self, Py_ssize_t itemset, const uint64_t* a, const uint64_t* b
    ) except -1 nogil:
        """Count up to each stratum's end: in whole words, and in part of the next."""
        cdef Py_ssize_t s, word = 0, in_words = 0, before = 0, count
        cdef uint64_t part
        for s in range(self.ends.shape[0]):
            in_words += kernels.intersect(a + word, b + word, self.ends[s] // 64 - word, NULL)
            word = self.ends[s] // 64
            part = a[word] & ((<uint64_t>1 << self.ends[s] % 64) - 1)
            count = in_words + kernels.intersect(&part, b + word, 1, NULL)
            self.out[itemset, 0, s], before = count - before, count
        return count_work(&self.meter, CYCLES_PER_RUN * self.ends.shape[0])


cdef class Neighbours(_RangeReducer):
    """Adds to ``out[i, stratum]`` the sums of a, a², a a′, (a a′)², and a times its cell's mean.

    a′ is the value in the stratum's previous row, or for its first row in its last. Every row has
    the weight 1.
    """

    cdef const int32_t[::1] cell_of_row, cell_ends

    def __init__(self, part, out):
        _RangeReducer.__init__(self, part.strata, out)
        self.cell_of_row, self.cell_ends = part.cells.of_row, part.cells.ends
        self.tile = len(part.order)

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef RowVector a = vector[0]
        cdef Py_ssize_t s, cell, start, end, stop, last_row, i = 0
        cdef double last, product, total, squares, products, squared_products
        while i < a.p.n:
            stop = self.end_of_run(vector, i, &s)
            last_row = (self.ends[s - 1] if s else 0) - 1
            last = a.p.x[stop - 1] * (row_at(&a, stop - 1) == self.ends[s] - 1)
            squares = products = squared_products = 0
            while i < stop:
                cell, total = self.cell_of_row[row_at(&a, i)], 0
                start, end = self.cell_ends[cell - 1] if cell else 0, self.cell_ends[cell]
                while i < stop and row_at(&a, i) < end:
                    product = a.p.x[i] * last * (row_at(&a, i) == last_row + 1)
                    last, last_row, i = a.p.x[i], row_at(&a, i), i + 1
                    total, squares = total + last, squares + last * last
                    products, squared_products = products + product, squared_products + product**2
                self.out[itemset, s, 0] += total
                self.out[itemset, s, 4] += total**2 / (end - start)
            self.out[itemset, s, 1], self.out[itemset, s, 2] = squares, products
            self.out[itemset, s, 3] = squared_products
        return count_work(&self.meter, CYCLES_PER_ROW * a.p.n)


cdef class SplitReducer(_RangeReducer):
    """Compares two values a and b in rows that have weights w. It calls `reduce` for each run.

    Those three come from the one or two itemsets of each split, which it is given in turn:

        itemsets            w                   a           b
        A                   existence           p(A)        the outcome, if there is one
        A, B                existence           p(A)        p(B)
        R, X (an outcome)   existence · p(R)    p(X)/p(R)   the outcome

    Sparse vectors list only the rows that are not 0. The rows of a range in which a = b = 0 are
    then taken as one, so the time follows the entries. Split i has its settings in ``given[i]``.
    """

    cdef const double[::1] existence, outcome, sizes
    cdef const double[:, :, ::1] given
    cdef Py_ssize_t n_turns, n_first
    # The split's first vector, as it came: its values, and its rows if it is sparse.
    cdef double[::1] first
    cdef int32_t[::1] first_rows
    # Room for the rows that count, and for five values in each.
    cdef int32_t[::1] rows
    cdef double[::1] left, right, w, y, unlisted

    def __init__(self, part, out, Py_ssize_t n_turns, given, outcome, ranges=None):
        ranges = ranges or part.strata
        _RangeReducer.__init__(self, ranges, out)
        self.existence, self.outcome, self.sizes = part.existence, outcome, ranges.sizes
        self.n_turns, self.given, self.unlisted = n_turns, given, np.empty(len(ranges.sizes))
        self.first, self.left, self.right, self.w, self.y = np.empty((5, len(part.existence)))
        self.first_rows, self.rows = np.empty((2, len(part.existence)), np.int32)

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        cdef Py_ssize_t i, split = itemset // self.n_turns, n_rows = self.range_of_row.shape[0]
        cdef RowVector last = vector[0]
        if itemset % self.n_turns < self.n_turns - 1:
            memcpy(&self.first[0], last.p.x, last.p.n * sizeof(double))
            if last.rows != NULL:
                memcpy(&self.first_rows[0], last.rows, last.p.n * sizeof(int32_t))
            self.n_first = last.p.n
            return 0

        # Line the two vectors up. Without a first one, an outcome needs all the rows.
        cdef const double* first = &self.first[0]
        cdef bint is_full = (self.n_first + last.p.n) * ROWS_PER_ENTRY_TO_SPREAD > n_rows
        if last.rows != NULL and (is_full if self.n_turns == 2 else self.outcome is not None):
            first = spread(first, &self.first_rows[0], self.n_first, &self.left[0], n_rows)
            last.p.x = spread(last.p.x, last.rows, last.p.n, &self.right[0], n_rows)
            last.p.n, last.rows = n_rows, NULL
        elif last.rows != NULL and self.n_turns == 2:
            last, first = self.merged(vector), &self.left[0]

        cdef SplitRows rows = SplitRows(&self.existence[last.first], last.p.x, last.p.x, last.p.n)
        if last.rows != NULL:
            rows.w = gathered(rows.w, last.rows, rows.n, &self.w[0])
        if self.outcome is not None:
            rows.b = &self.outcome[last.first]
            if last.rows != NULL:
                rows.b = gathered(rows.b, last.rows, rows.n, &self.y[0])
        if self.n_turns == 2 and self.outcome is None:
            rows.a = first
        elif self.n_turns == 2:
            for i in range(rows.n):
                self.w[i] = rows.w[i] * first[i]
            for i in range(rows.n):
                self.left[i] = rows.a[i] / (first[i] + DBL_MIN)
            rows.w, rows.a = &self.w[0], &self.left[0]
        self.reduce_runs(split, &last, rows)
        return count_work(&self.meter, CYCLES_PER_ROW * (rows.n + self.sizes.shape[0]))

    cdef RowVector merged(self, const RowVector* last) noexcept nogil:
        """Return the last vector in the rows that either lists, and put the first's in `left`."""
        cdef Py_ssize_t i = 0, j = 0, n = 0
        cdef int32_t of_first, of_last
        self.first_rows[self.n_first], self.first[self.n_first] = INT32_MAX, 0
        while i < self.n_first or j < last.p.n:
            of_first, of_last = self.first_rows[i], last.rows[j] if j < last.p.n else INT32_MAX
            self.rows[n] = min(of_first, of_last)
            self.left[n] = self.first[i] * (of_first <= of_last)
            self.right[n] = last.p.x[j] * (of_last <= of_first)
            i, j, n = i + (of_first <= of_last), j + (of_last <= of_first), n + 1
        return RowVector(plain_vector(&self.right[0], n), &self.rows[0], 0)

    cdef void reduce_runs(
        self, Py_ssize_t split, const RowVector* listed, SplitRows rows
    ) noexcept nogil:
        """Reduce the listed rows run by run, and then those that are not listed."""
        cdef Py_ssize_t i, r, stop, start = 0
        cdef bint lacks_rows = listed.rows != NULL and self.outcome is None
        cdef double weight, zero = 0
        if lacks_rows:
            memcpy(&self.unlisted[0], &self.sizes[0], self.sizes.shape[0] * sizeof(double))
        while start < rows.n:
            stop, weight = self.end_of_run(listed, start, &r), 0
            self.reduce(
                split, r, SplitRows(rows.w + start, rows.a + start, rows.b + start, stop - start)
            )
            for i in range(start, stop if lacks_rows else 0):
                weight += rows.w[i]
            self.unlisted[r], start = self.sizes[r] - weight, stop
        for r in range(self.sizes.shape[0] if lacks_rows else 0):
            if self.unlisted[r] > SCREENING_SLACK * self.sizes[r]:
                self.reduce(split, r, SplitRows(&self.unlisted[r], &zero, &zero, 1))

    cdef void reduce(self, Py_ssize_t split, Py_ssize_t r, SplitRows rows) noexcept nogil:
        """Take some rows of the range r."""


cdef inline double* spread(
    const double* values, const int32_t* rows, Py_ssize_t n, double* out, Py_ssize_t n_rows
) noexcept nogil:
    """Write a sparse vector with a place for every row."""
    cdef Py_ssize_t i
    memset(out, 0, n_rows * sizeof(double))
    for i in range(n):
        out[rows[i]] = values[i]
    return out


cdef inline double* gathered(
    const double* by_row, const int32_t* rows, Py_ssize_t n, double* out
) noexcept nogil:
    """Write the values of just these rows."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = by_row[rows[i]]
    return out


cdef class Extremes(SplitReducer):
    """Raises ``out[i, 0]`` to the greatest -a and a, and any ``out[i, 1]`` likewise for b."""

    cdef void reduce(self, Py_ssize_t split, Py_ssize_t stratum, SplitRows rows) noexcept nogil:
        cdef double least, most
        cdef Py_ssize_t side, i
        for side in range(self.out.shape[1]):
            least, most = -self.out[split, side, 0], self.out[split, side, 1]
            for i in range(rows.n):
                # The test of the value comes first, since it soon fails for nearly every row.
                if not least <= rows.a[i] <= most and rows.w[i] > 0:
                    least, most = min(least, rows.a[i]), max(most, rows.a[i])
            self.out[split, side, 0], self.out[split, side, 1] = -least, most
            rows.a = rows.b


cdef class Histograms(SplitReducer):
    """Shares each row's weight between the two nodes around its value, so that the mean stays.

    ``given[i, side]`` has the lowest node, and the number of steps in 1. ``out[i, side]`` has the
    nodes of each stratum in turn, and last the sum of squares that the sharing adds, in steps.
    """

    cdef void reduce(self, Py_ssize_t split, Py_ssize_t stratum, SplitRows rows) noexcept nogil:
        cdef double[COPIES * NODES][2] shares  # of the node under a value, and of the one over it
        cdef double lowest, scale, steps, upper, added
        cdef Py_ssize_t side, i, node
        for side in range(self.out.shape[1]):
            lowest, scale, added = self.given[split, side, 0], self.given[split, side, 1], 0
            memset(shares, 0, sizeof(shares))
            for i in range(rows.n):
                steps = min(fabs(rows.a[i] - lowest) * scale, LAST_STEP)
                node = <Py_ssize_t>steps
                steps -= node
                upper, node = rows.w[i] * steps, node * COPIES + (i & (COPIES - 1))
                shares[node][0] += rows.w[i] - upper
                shares[node][1] += upper
                added += upper * (1 - steps)
            for i in range(COPIES * (NODES - 1)):
                self.out[split, side, stratum * NODES + i // COPIES] += shares[i][0]
                self.out[split, side, stratum * NODES + i // COPIES + 1] += shares[i][1]
            self.out[split, side, self.out.shape[2] - 1] += added
            rows.a = rows.b


cdef class Influences(SplitReducer):
    """Adds up a quadratic f(a, b): ``out[i, 0]`` gets Σ w f for each cell, and last Σ w f².

    ``given[i, stratum]`` has the centres of a and b, and then f's coefficients of 1, x, y, xy, x²
    and y², where x and y are a and b less their centres.
    """

    cdef const int32_t[::1] stratum_of_cell

    def __init__(self, part, *arguments):
        SplitReducer.__init__(self, part, *arguments, part.cells)
        self.stratum_of_cell = part.stratum_of_cell

    cdef void reduce(self, Py_ssize_t split, Py_ssize_t cell, SplitRows rows) noexcept nogil:
        cdef const double* c = &self.given[split, self.stratum_of_cell[cell], 0]
        cdef double x, y, f, total = 0, squares = 0
        cdef Py_ssize_t i
        for i in range(rows.n):
            x, y = rows.a[i] - c[0], rows.b[i] - c[1]
            f = c[2] + x * (c[3] + c[5] * y + c[6] * x) + y * (c[4] + c[7] * y)
            total += rows.w[i] * f
            squares += rows.w[i] * f * f
        self.out[split, 0, cell] += total
        self.out[split, 0, self.out.shape[2] - 1] += squares
