"""Count the rows that hold itemsets of certain items, in each of some groups of rows."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ufim._base.runtime cimport ThreadFlags, WorkMeter, count_work, meter_watching
from ufim._kernels.dispatch cimport kernels


@cython.final
cdef class BitColumns:
    """A column of bits for each item of some sparse rows. Several threads may count at once.

    Row r has the bit ``places[r]``, or none if that is -1. Group g has the words from ``starts[g]``
    up to the next group's.
    """

    cdef uint64_t[:, ::1] columns
    cdef const int64_t[::1] starts

    def __init__(self, entries, Py_ssize_t n_items, const int64_t[::1] places, starts):
        self.columns, self.starts = np.zeros((n_items, starts[len(starts) - 1] + 1), "u8"), starts
        cdef const int64_t[::1] indptr = entries.indptr
        cdef const int32_t[::1] items = entries.indices
        cdef Py_ssize_t row, e
        with nogil:
            for row in range(places.shape[0]):
                for e in range(indptr[row], indptr[row + (places[row] >= 0)]):
                    self.columns[items[e], places[row] // 64] |= <uint64_t>1 << places[row] % 64

    def count(self, const int32_t[:, ::1] steps, double[:, :] out, ThreadFlags flags not None):
        """Write to ``out[i, g]`` the count of itemset i of a walk by `prefix_steps`, in group g."""
        # Row d has the rows that hold the current prefix's first d items.
        cdef uint64_t[:, ::1] prefixes = np.full(
            (np.max(steps[:, 0], initial=0) + 2, self.columns.shape[1]), 2**64 - 1, np.uint64
        )
        cdef Py_ssize_t step, depth, g, start, n_rows
        cdef WorkMeter meter = meter_watching(flags)
        with nogil:
            for step in range(steps.shape[0]):
                depth = steps[step, 0]
                for g in range(out.shape[1]):
                    start = self.starts[g]
                    n_rows = kernels.intersect(
                        &prefixes[depth, start], &self.columns[steps[step, 1], start],
                        self.starts[g + 1] - start, &prefixes[depth + 1, start],
                    )
                    if steps[step, 2] >= 0:
                        out[steps[step, 2], g] = n_rows
                count_work(&meter, self.columns.shape[1] + out.shape[1])
