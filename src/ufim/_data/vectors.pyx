"""Make the row vectors of given itemsets, and hand each one to a reducer.

An itemset's vector has a value for each row: the row's weight times its probabilities of the
items. The itemsets come as a prefix tree, so the product over a shared prefix is taken once. What
becomes of a vector is up to the reducer: see reducers.pyx.

Dense data is read where it lies, a tile of rows at a time. Sparse data is first laid out by item.
A vector then lists only the rows in which it is not 0, unless the items are so common that dense
columns are quicker. Weights may be any real numbers.

Every value keeps its row here. Where only the values matter, as for the verdict,
_search/candidates.pyx is quicker, because it drops rows and packs certain ones into bits.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ufim._base.runtime cimport ThreadFlags, WorkMeter, count_work, meter_watching, new_meter
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Values, Vector, from_row, pad, padded, plain_vector

# Only speed depends on these. They are estimates.
cdef enum:
    TILE = 2048  # rows, a multiple of PAD: fewer stay in the cache, and more need fewer calls
    ENTRIES_PER_SEEK = 12  # reading so many of a column costs as much as looking for one row in it
    ROWS_PER_ENTRY_TO_FILL_IN = 6  # sparse columns that are fuller than this are quicker dense
    STEPS_PER_COLUMN_TO_FILL_IN = 4  # which repay filling them in for one walk alone
    # Rough costs, which set how often Ctrl-C is looked for.
    CYCLES_PER_VALUE = 4
    CYCLES_PER_STEP = 20

# The columns of `steps`: see `prefix_steps`.
cdef enum:
    DEPTH
    COLUMN
    ITEMSET

ctypedef const int32_t[:, ::1] Steps
ctypedef const double[::1] Weights

# Row i has the eight bits of the byte i.
cdef float[:, ::1] BITS = (np.arange(256)[:, np.newaxis] >> np.arange(8) & 1).astype(np.float32)


def prefix_steps(const int32_t[:, ::1] paths not None, const int64_t[::1] order not None):
    """Return the prefix tree of some itemsets, as the steps of a walk through it.

    Row i of `paths` has the columns of itemset i, and may end in -1s. The itemsets are visited in
    the given order, and each shares what it can with the one before. A step is a row of three: its
    depth from 0, the column to multiply by, and the itemset that is then complete or else -1.
    """
    cdef int32_t[:, ::1] steps = np.empty((paths.shape[0] * paths.shape[1], 3), np.int32)
    cdef Py_ssize_t i, depth, length, shared, n_steps = 0
    cdef const int32_t* path
    with nogil:
        for i in range(order.shape[0]):
            path, length, shared = &paths[order[i], 0], paths.shape[1], 0
            while path[length - 1] < 0:
                length -= 1
            while i and shared < length - 1 and path[shared] == paths[order[i - 1], shared]:
                shared += 1
            for depth in range(shared, length):
                steps[n_steps, DEPTH], steps[n_steps, COLUMN] = <int32_t>depth, path[depth]
                steps[n_steps, ITEMSET] = -1
                n_steps += 1
            steps[n_steps - 1, ITEMSET] = <int32_t>order[i]
    return steps.base[:n_steps]


cdef class Reducer:
    """What a walk does with each itemset's vector. One thread uses it at a time."""

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil:
        """Take all or part of a vector, which is valid only during the call.

        An itemset's parts come in the order of their rows.
        """

    cdef int take_bits(
        self, Py_ssize_t itemset, const uint64_t* a, const uint64_t* b
    ) except -1 nogil:
        """Take a certain vector, which is 1 in the rows whose bits are set in both `a` and `b`."""


def columns_of(entries, codes, Py_ssize_t n_items, rows=None, weights=None, bint dense=False):
    """Lay out a column for each of the distinct `codes`. The code -1 gives a column of zeros.

    `rows` chooses and orders the rows: an array of positions, or a range that starts at a multiple
    of 16. `weights` has a number for each chosen row. By default all rows count, with the weight 1.
    Sparse entries are filled in if their columns are full enough, and always with `dense`.
    """
    if rows is None:
        rows = range(entries.n_rows)
    if hasattr(entries, "indptr"):
        columns = _SparseColumns(entries, codes, n_items, rows, weights)
        return columns.filled_in(np.flatnonzero(columns.lengths), dense) or columns
    if isinstance(rows, range):
        return _DenseColumns(entries.columns, codes, rows, weights)
    return _DenseColumns(entries.take(rows).columns, codes, range(len(rows)), weights)


cdef class ItemColumns:
    """Some items' probabilities in some weighted rows. Several threads may walk them at once."""

    cdef Py_ssize_t n_rows
    cdef readonly object lengths  # of each column: its entries, as far as they were counted
    cdef const double[::1] weights  # padded

    def __init__(self, Py_ssize_t n_rows, weights):
        self.n_rows = n_rows
        self.weights = padded_weights = np.zeros(n_rows + PAD)
        padded_weights[:n_rows] = 1 if weights is None else weights

    def walk(self, const int32_t[:, ::1] steps, Reducer reducer not None, ThreadFlags flags=None):
        """Give the reducer the vector of each itemset that the steps complete."""
        n_levels = np.asarray(steps)[:, <int>DEPTH].max(initial=-1) + 1
        reducer.meter = meter_watching(flags)
        weights = self.weights if reducer.weights is None else reducer.weights
        self.walk_levels(steps, n_levels, weights, reducer)

    cdef walk_levels(self, Steps steps, int n_levels, Weights weights, Reducer reducer):
        raise NotImplementedError


@cython.final
cdef class _DenseColumns(ItemColumns):
    """Column c is a range of ``matrix[codes[c]]``, which has floats or doubles, and is padded."""

    cdef const uint8_t[:, ::1] matrix  # the bytes of each item's column
    cdef bint single_precision
    cdef const int32_t[::1] codes
    cdef Py_ssize_t start  # the row of `matrix` that is row 0 here

    def __init__(self, matrix, codes, rows, weights):
        ItemColumns.__init__(self, len(rows), weights)
        self.matrix, self.codes, self.start = matrix.view(np.uint8), codes, rows.start
        self.single_precision = matrix.dtype == np.float32
        self.lengths = np.full(len(codes), self.n_rows)

    cdef walk_levels(self, Steps steps, int n_levels, Weights weights, Reducer reducer):
        cdef Py_ssize_t tile = min(self.n_rows, reducer.tile or <Py_ssize_t>TILE)
        # Row d has the product of the current prefix's first d + 1 items. The last row stays 0.
        cdef double[:, ::1] products = np.zeros((n_levels + 1, padded(tile) + PAD))
        cdef Py_ssize_t step, depth, n, first = 0, last_step = steps.shape[0] - 1
        cdef int32_t code
        cdef RowVector vector
        cdef const double* prefix
        cdef Values item
        with nogil:
            while first < self.n_rows:
                n = min(tile, self.n_rows - first)
                for step in range(steps.shape[0]):
                    depth, code = steps[step, DEPTH], self.codes[steps[step, COLUMN]]
                    prefix = &products[depth - 1, 0] if depth else &weights[first]
                    item = Values(&products[n_levels, 0], False)
                    if code >= 0:
                        item = Values(&self.matrix[code, 0], self.single_precision)
                        item = from_row(item, self.start + first)
                    vector = RowVector(Vector(prefix, item, n), NULL, first)
                    # The product is stored only if the reducer or the next step needs it.
                    if not reducer.takes_factors or steps[min(step + 1, last_step), DEPTH] > depth:
                        kernels.multiply(prefix, item, n, &products[depth, 0])
                        vector.p = plain_vector(&products[depth, 0], n)
                    if steps[step, ITEMSET] >= 0:
                        reducer.take(steps[step, ITEMSET], &vector)
                    count_work(&reducer.meter, n + CYCLES_PER_STEP)
                first += n


@cython.final
cdef class BitColumns(ItemColumns):
    """Certain sparse entries, of which row ``rows[i]`` has bit i in a column for each item."""

    cdef uint64_t[:, ::1] bits

    def __init__(self, entries, Py_ssize_t n_items, rows):
        ItemColumns.__init__(self, len(rows), None)
        cdef uint64_t[:, ::1] bits = np.zeros((n_items, self.n_rows // 64 + 1), np.uint64)
        cdef const int64_t[::1] indptr = entries.indptr, chosen = rows.astype(np.int64)
        cdef const int32_t[::1] items = entries.indices
        cdef Py_ssize_t row, e
        self.bits = bits
        with nogil:
            for row in range(self.n_rows):
                for e in range(indptr[chosen[row]], indptr[chosen[row] + 1]):
                    bits[items[e], row >> 6] |= <uint64_t>1 << (row & 63)

    cdef walk_levels(self, Steps steps, int n_levels, Weights weights, Reducer reducer):
        # Row d has the rows that hold the current prefix's first d items.
        cdef Py_ssize_t step, depth, n_words = self.bits.shape[1], last_step = steps.shape[0] - 1
        cdef uint64_t[:, ::1] held = np.empty((n_levels + 1, n_words), np.uint64)
        has_weight = np.zeros(64 * n_words, bool)
        has_weight[:self.n_rows] = np.asarray(weights)[:self.n_rows]
        held.base[0] = np.packbits(has_weight, bitorder="little").view("<u8")
        cdef float[::1] marks = np.zeros(64 * n_words + PAD, np.float32)
        cdef double[::1] products = np.zeros(padded(self.n_rows) + PAD)
        cdef Vector factors = Vector(&weights[0], Values(&marks[0], True), self.n_rows)
        cdef RowVector vector = RowVector(factors, NULL, 0)
        cdef const uint64_t* column
        with nogil:
            for step in range(steps.shape[0]):
                depth, column = steps[step, DEPTH], &self.bits[steps[step, COLUMN], 0]
                if not reducer.takes_bits or steps[min(step + 1, last_step), DEPTH] > depth:
                    kernels.intersect(&held[depth, 0], column, n_words, &held[depth + 1, 0])
                if steps[step, ITEMSET] >= 0 and reducer.takes_bits:
                    reducer.take_bits(steps[step, ITEMSET], &held[depth, 0], column)
                elif steps[step, ITEMSET] >= 0:  # any other reducer gets a dense vector
                    unpack(&held[depth + 1, 0], n_words, &marks[0])
                    if not reducer.takes_factors:
                        kernels.multiply(factors.x, factors.y, factors.n, &products[0])
                        vector.p = plain_vector(&products[0], factors.n)
                    reducer.take(steps[step, ITEMSET], &vector)
                count_work(&reducer.meter, n_words * (1 if reducer.takes_bits else 64))


cdef inline void unpack(const uint64_t* words, Py_ssize_t n_words, float* out) noexcept nogil:
    """Write a 0 or a 1 for each bit."""
    cdef const float* bits = &BITS[0, 0]
    cdef Py_ssize_t w, i
    for w in range(n_words):
        for i in range(8):
            memcpy(out + 64 * w + 8 * i, bits + 8 * (words[w] >> 8 * i & 255), 8 * sizeof(float))


# The vector of one prefix of the current itemset, in a walk of sparse columns.
cdef struct Prefix:
    int32_t* rows
    double* values
    Py_ssize_t n
    double* by_row  # the same values with a place for every row, if is_spread; otherwise zeros
    bint is_spread


@cython.final
cdef class _SparseColumns(ItemColumns):
    """Column c has ``values[starts[c]:stops[c]]``, in the ascending `rows` at the same places."""

    cdef int64_t[::1] starts, stops
    cdef int32_t[::1] rows
    cdef double[::1] values

    def __init__(self, entries, const int32_t[::1] codes, Py_ssize_t n_items, rows, weights):
        ItemColumns.__init__(self, len(rows), weights)
        cdef const int64_t[::1] indptr = entries.indptr
        cdef const int32_t[::1] items = entries.indices
        cdef const double[::1] data = entries.data
        cdef const int64_t[::1] chosen = None
        cdef Py_ssize_t first = 0, last = entries.n_rows
        if isinstance(rows, range):
            first, last = rows.start, rows.stop
        else:
            chosen = rows.astype(np.int64, copy=False)

        # Leave each column room for its entries in all rows from the first to the last. A few
        # columns may as well have room for every row, which spares counting.
        cdef bint are_few = codes.shape[0] * self.n_rows <= indptr[last] - indptr[first]
        cdef int64_t[::1] counts = np.full(n_items, self.n_rows if are_few else 0, np.int64)
        cdef Py_ssize_t c, e, row, source, at, n_entries = 0
        if not are_few:
            with nogil:
                for e in range(indptr[first], indptr[last]):
                    counts[items[e]] += 1
        self.starts, self.stops = np.zeros((2, codes.shape[0]), np.int64)
        cdef int32_t[::1] column_of = np.full(n_items, -1, np.int32)
        for c in range(codes.shape[0]):
            self.starts[c] = self.stops[c] = n_entries
            if codes[c] >= 0:
                column_of[codes[c]] = <int32_t>c
                n_entries += counts[codes[c]]
        self.rows, self.values = np.empty(n_entries + 1, np.int32), np.empty(n_entries + 1)

        cdef WorkMeter meter = new_meter()
        cdef int64_t* stops = &self.stops[0] if codes.shape[0] else NULL
        cdef int32_t* to_rows = &self.rows[0]
        cdef double* to_values = &self.values[0]
        with nogil:
            for row in range(self.n_rows):
                source = first + row if chosen is None else chosen[row]
                for e in range(indptr[source], indptr[source + 1]):
                    c = column_of[items[e]]
                    if c >= 0:
                        at = stops[c]
                        to_rows[at], to_values[at], stops[c] = <int32_t>row, data[e], at + 1
                count_work(&meter, CYCLES_PER_VALUE * (indptr[source + 1] - indptr[source] + 1))
        self.lengths = np.subtract(self.stops, self.starts)

    def filled_in(self, used, bint always=False):
        """Return a dense copy of just these columns if they are full enough, or else None."""
        n_entries = self.lengths[used].sum()
        if not always and n_entries * ROWS_PER_ENTRY_TO_FILL_IN <= len(used) * self.n_rows:
            return None
        cdef int32_t[::1] codes = np.full(len(self.lengths), -1, np.int32)
        codes.base[used] = np.arange(len(used))
        cdef double[:, ::1] matrix = np.zeros((len(used), padded(self.n_rows) + PAD))
        cdef Py_ssize_t c, e
        with nogil:
            for c in range(codes.shape[0]):
                for e in range(self.starts[c], self.stops[c] if codes[c] >= 0 else 0):
                    matrix[codes[c], self.rows[e]] = self.values[e]
        dense = _DenseColumns(matrix.base, codes, range(self.n_rows), self.weights[:self.n_rows])
        dense.lengths = self.lengths
        return dense

    cdef walk_levels(self, Steps steps, int n_levels, Weights weights, Reducer reducer):
        used = np.flatnonzero(np.bincount(steps[:, COLUMN]))
        is_long = steps.shape[0] > STEPS_PER_COLUMN_TO_FILL_IN * len(used)
        cdef ItemColumns dense = self.filled_in(used) if is_long else None
        if dense is not None:
            return dense.walk_levels(steps, n_levels, weights, reducer)
        cdef Py_ssize_t room = self.lengths.max(initial=0) + 1 + PAD, step, d
        cdef int32_t[:, ::1] rows = np.empty((n_levels, room), np.int32)
        cdef double[:, ::1] values = np.empty((n_levels, room))
        cdef double[:, ::1] by_row = np.zeros((n_levels, self.n_rows + 1))
        # path[d] is the prefix of d items. That of none is the weights, which are not listed.
        cdef uint8_t[::1] memory = np.empty((n_levels + 1) * sizeof(Prefix), np.uint8)
        cdef Prefix* path = <Prefix*>&memory[0]
        path[0] = Prefix(NULL, NULL, self.n_rows, <double*>&weights[0], True)
        for d in range(n_levels):
            path[d + 1] = Prefix(&rows[d, 0], &values[d, 0], 0, &by_row[d, 0], False)
        cdef Prefix* longer
        cdef RowVector vector
        with nogil:
            for step in range(steps.shape[0]):
                longer = &path[steps[step, DEPTH] + 1]
                set_spread(longer, False)
                self.extend(longer - 1, steps[step, COLUMN], longer, &reducer.meter)
                if steps[step, ITEMSET] >= 0:
                    pad(longer.values, longer.n)
                    vector = RowVector(plain_vector(longer.values, longer.n), longer.rows, 0)
                    reducer.take(steps[step, ITEMSET], &vector)

    cdef inline int extend(
        self, Prefix* prefix, Py_ssize_t c, Prefix* longer, WorkMeter* meter
    ) except -1 nogil:
        """Write to `longer` the prefix's vector times column c, without its zeros."""
        cdef const int32_t* rows = &self.rows[self.starts[c]]
        cdef const double* values = &self.values[self.starts[c]]
        cdef Py_ssize_t i, at = 0, n = 0, length = self.stops[c] - self.starts[c]
        cdef int32_t* to_rows = longer.rows
        cdef double* to_values = longer.values
        cdef const double* by_row = prefix.by_row
        cdef double product
        if prefix.n * ENTRIES_PER_SEEK < length:  # look for the prefix's few rows in the column
            for i in range(prefix.n):
                at = seek(rows, at, length, prefix.rows[i])
                if at < length and rows[at] == prefix.rows[i]:
                    to_rows[n], to_values[n] = rows[at], prefix.values[i] * values[at]
                    n += to_values[n] != 0
            length = prefix.n * ENTRIES_PER_SEEK
        else:  # look up each of the column's rows in the prefix
            set_spread(prefix, True)
            for i in range(length):
                product = by_row[rows[i]] * values[i]
                to_rows[n], to_values[n] = rows[i], product
                n += product != 0
        longer.n = n
        return count_work(meter, CYCLES_PER_VALUE * length + CYCLES_PER_STEP)


cdef inline void set_spread(Prefix* prefix, bint is_spread) noexcept nogil:
    """Write the prefix's values to their places in `by_row`, or clear those places again."""
    cdef Py_ssize_t i
    if prefix.is_spread != is_spread:
        prefix.is_spread = is_spread
        for i in range(prefix.n):
            prefix.by_row[prefix.rows[i]] = prefix.values[i] if is_spread else 0
