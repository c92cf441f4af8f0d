"""Sort itemsets of one length into lexicographic order, and copy them into a result in that order.
"""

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


def copy_rows(
    const int32_t[:, ::1] rows, const int64_t[::1] order, Py_ssize_t first, Py_ssize_t first_code,
    int64_t[::1] offsets, int32_t[::1] codes,
):
    """Write rows[order] into a result's offsets and codes, from itemset `first` and first_code on.
    """
    cdef Py_ssize_t i, column, source, n = order.shape[0], length = rows.shape[1]
    with nogil:
        for i in range(n):
            prefetch(&rows[order[min(i + tuning.FETCHED_AHEAD, n - 1)], 0])
            offsets[first + i] = first_code + i * length
            source = order[i]
            for column in range(length):
                codes[first_code + i * length + column] = rows[source, column]


def copy_stats(
    const double[:, ::1] stats, const int64_t[::1] order, Py_ssize_t first, double[:, ::1] table
):
    """Write stats[order] into the columns of `table` from `first` on.

    The table's rows are the mean and the variance and, if it has four, the support, as int64, and
    the frequentness.
    """
    cdef Py_ssize_t i, source, n = order.shape[0]
    with nogil:
        for i in range(n):
            prefetch(&stats[order[min(i + tuning.FETCHED_AHEAD, n - 1)], 0])
            source = order[i]
            table[0, first + i], table[1, first + i] = stats[source, 0], stats[source, 1]
            if table.shape[0] == stats.shape[1]:
                (<int64_t*>&table[2, first + i])[0] = <int64_t>stats[source, 2]
                table[3, first + i] = stats[source, 3]


def mark_items(const int32_t[:, ::1] rows, unsigned char[::1] used):
    """Set used[item] for each item in the rows. Negative codes are padding."""
    cdef Py_ssize_t i
    cdef const int32_t* items = &rows[0, 0] if rows.shape[0] and rows.shape[1] else NULL
    with nogil:
        for i in range(rows.shape[0] * rows.shape[1]):
            if items[i] >= 0:
                used[items[i]] = True
