"""The probability that a transaction holds any of several items: a group's, or a parent's."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport WorkMeter, count_work, new_meter

from ufim._data.limits import check_size

cdef enum:
    CYCLES_PER_ENTRY = 10


cdef inline double either(double p, double q, bint are_independent) noexcept nogil:
    """1 - (1 - p)(1 - q), in a form that keeps a 1 and a tiny value exact; or else p + q."""
    cdef double high = max(p, q), low = min(p, q)
    return high + (low * (1 - high) if are_independent else low)


def merge_items(entries, targets_of, Py_ssize_t n_targets, bint are_independent):
    """Merge each row's items into targets.

    entries is (indptr, indices, data). Item i goes into targets[offsets[i]:offsets[i + 1]], where
    targets_of is (offsets, targets). Returns the merged (indptr, indices, data), and how many
    items went into each entry.
    """
    cdef const int64_t[::1] indptr = entries[0], offsets = targets_of[0]
    cdef const int32_t[::1] indices = entries[1], targets = targets_of[1]
    cdef const double[::1] data = entries[2]
    cdef Py_ssize_t n_rows = indptr.shape[0] - 1
    cdef int64_t[::1] new_indptr = np.zeros(n_rows + 1, np.int64)
    cdef int64_t[::1] place = np.empty(n_targets, np.int64)  # of each target's latest entry
    cdef int32_t[::1] new_indices = None, n_merged = None
    cdef double[::1] new_data = None
    cdef int64_t row, e, t, at, n_written = 0
    cdef bint writes
    cdef WorkMeter meter = new_meter()
    for writes in (False, True):  # the first pass only counts
        if writes:
            check_size(n_rows, n_targets, n_written)
            new_indices, new_data = np.empty(n_written, np.int32), np.zeros(n_written)
            n_merged = np.zeros(n_written, np.int32)
        place[:], n_written = -1, 0
        with nogil:
            for row in range(n_rows):
                for e in range(indptr[row], indptr[row + 1]):
                    for t in range(offsets[indices[e]], offsets[indices[e] + 1]):
                        if place[targets[t]] < new_indptr[row]:
                            place[targets[t]] = n_written
                            n_written += 1
                        if writes:
                            at = place[targets[t]]
                            new_data[at] = either(new_data[at], data[e], are_independent)
                            new_indices[at] = targets[t]
                            n_merged[at] += 1
                new_indptr[row + 1] = n_written
                count_work(&meter, CYCLES_PER_ENTRY * (indptr[row + 1] - indptr[row] + 1))
    return (new_indptr.base, new_indices.base, new_data.base), n_merged.base
