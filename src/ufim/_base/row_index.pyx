"""A hash index over the rows of a matrix of item codes."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t

from ufim._base.hashing cimport (
    absorb, finish, make_slot, may_hold, position_in, prefetch_slot, same_codes
)

import numpy as np

cdef enum:
    BATCH = 32  # slots requested from memory before the first one is read
    BATCHES_BETWEEN_SIGNAL_CHECKS = 8192


cdef inline int check_signals(Py_ssize_t batch) except -1 nogil:
    if (batch + 1) % BATCHES_BETWEEN_SIGNAL_CHECKS == 0:
        with gil:
            PyErr_CheckSignals()
    return 0


@cython.final
cdef class RowIndex:
    """Find rows of a C-contiguous (m, k) int32 matrix; of equal rows, the first.

    The matrix is not copied and must not change. Any number of threads may look up at once.
    """

    cdef const int32_t[:, ::1] rows
    cdef uint64_t[::1] slots
    cdef uint64_t mask

    def __cinit__(self, const int32_t[:, ::1] rows not None):
        cdef Py_ssize_t n_rows = rows.shape[0], width = rows.shape[1], batch, start, i, size
        cdef uint64_t digests[BATCH]
        cdef uint64_t at
        if n_rows >= 0xFFFFFFFFLL or (n_rows and not width):
            raise ValueError(f"cannot index a matrix of {n_rows} rows and {width} columns")
        self.rows = rows
        self.mask = 7
        while self.mask < 2 * <uint64_t>n_rows:
            self.mask = 2 * self.mask + 1
        self.slots = np.zeros(self.mask + 1, np.uint64)
        with nogil:
            for batch in range((n_rows + BATCH - 1) // BATCH):
                check_signals(batch)
                start = batch * BATCH
                size = min(BATCH, n_rows - start)
                for i in range(size):
                    digests[i] = finish(absorb(0, &rows[start + i, 0], width))
                    prefetch_slot(&self.slots[digests[i] & self.mask])
                for i in range(size):
                    at = self.probe(digests[i], &rows[start + i, 0], width)
                    if not self.slots[at]:
                        self.slots[at] = make_slot(digests[i], start + i)

    def find(self, const int32_t[:, ::1] queries not None):
        """Return the position of each of the (q, k) queries, or -1, as int64."""
        return self.find_all(queries, queries.shape[1], queries.shape[1])

    def find_without(self, const int32_t[:, ::1] queries not None, Py_ssize_t column):
        """Like `find`, for (q, k + 1) queries with one column left out."""
        if not 0 <= column < queries.shape[1]:
            raise ValueError(f"the queries have no column {column}")
        return self.find_all(queries, queries.shape[1] - 1, column)

    cdef find_all(self, const int32_t[:, ::1] queries, Py_ssize_t width, Py_ssize_t gap):
        cdef Py_ssize_t n_queries = queries.shape[0], batch, start, i, size
        cdef uint64_t digests[BATCH]
        cdef const int32_t* query
        if width != self.rows.shape[1]:
            raise ValueError(f"the rows have {self.rows.shape[1]} codes, the queries {width}")
        if not self.rows.shape[0]:
            return np.full(n_queries, -1, np.int64)
        found = np.empty(n_queries, np.int64)
        cdef int64_t[::1] positions = found
        with nogil:
            for batch in range((n_queries + BATCH - 1) // BATCH):
                check_signals(batch)
                start = batch * BATCH
                size = min(BATCH, n_queries - start)
                for i in range(size):
                    query = &queries[start + i, 0]
                    digests[i] = finish(absorb(absorb(0, query, gap), query + gap + 1, width - gap))
                    prefetch_slot(&self.slots[digests[i] & self.mask])
                for i in range(size):
                    positions[start + i] = position_in(
                        self.slots[self.probe(digests[i], &queries[start + i, 0], gap)]
                    )
        return found

    cdef inline uint64_t probe(
        self, uint64_t digest, const int32_t* query, Py_ssize_t gap
    ) noexcept nogil:
        """The slot that holds the query less its code at `gap`, or the empty one it would take."""
        cdef uint64_t at = digest & self.mask
        cdef const int32_t* row
        while self.slots[at]:
            if may_hold(self.slots[at], digest):
                row = &self.rows[position_in(self.slots[at]), 0]
                if same_codes(row, query, gap) and same_codes(
                    row + gap, query + gap + 1, self.rows.shape[1] - gap
                ):
                    break
            at = (at + 1) & self.mask
        return at
