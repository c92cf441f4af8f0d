"""Sort itemsets of one length into lexicographic order, and find the items that they use."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from ufim._base.runtime cimport prefetch
from ufim._search cimport native_tuning as tuning


def lexicographic_order(const int32_t[:, ::1] rows, const int32_t[::1] ranks, int rank_bits):
    """Return the order that sorts rows[n, length] by their items' ranks, which take rank_bits each.

    It is a radix sort, from the last columns to the first. Each pass packs as many columns as fit
    beside a row's position into one integer, which NumPy sorts far faster than it can argsort. The
    position keeps the passes stable.
    """
    cdef Py_ssize_t i, column, first, n = rows.shape[0], stop = rows.shape[1]
    cdef int position_bits = int(n).bit_length()
    cdef uint64_t key, position_mask = (<uint64_t>1 << position_bits) - 1
    cdef int64_t[::1] order = np.arange(n, dtype=np.int64)
    cdef uint64_t[::1] keys
    cdef const int32_t* row
    result = order.base
    while stop > 0 and n > 1:
        first = max(0, stop - (64 - position_bits) // max(rank_bits, 1))
        keys = packed = np.empty(n, np.uint64)
        with nogil:
            for i in range(n):
                prefetch(&rows[order[min(i + tuning.FETCHED_AHEAD, n - 1)], first])
                row, key = &rows[order[i], 0], 0
                for column in range(first, stop):
                    key = key << rank_bits | <uint64_t>ranks[row[column]]
                keys[i] = key << position_bits | <uint64_t>i
        packed.sort()
        with nogil:
            for i in range(n):
                keys[i] = order[keys[i] & position_mask]
        order = result = packed.view(np.int64)
        stop = first
    return result


def mark_items(const int32_t[:, ::1] rows, unsigned char[::1] used):
    """Set used[item] for each item in the rows. Negative codes are padding."""
    cdef Py_ssize_t i
    cdef const int32_t* items = &rows[0, 0] if rows.shape[0] and rows.shape[1] else NULL
    with nogil:
        for i in range(rows.shape[0] * rows.shape[1]):
            if items[i] >= 0:
                used[items[i]] = True
