"""A node's tail as a whole: its order, and what it can still add."""

from libc.float cimport DBL_MIN
from libc.math cimport log
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove

from ufim._base.runtime cimport count_work, reserve
from ufim._base.tolerances cimport SCREENING_SLACK, with_margin
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Column, Vector
from ufim._search.node cimport BITS, SPARSE, has_rival, index_slots, read_column
from ufim._stats.judge cimport least_mean_given_squares


cdef void sort_tail(Node* node) noexcept nogil:
    """Commonest first, so that the rarest prefixes get the longest tails. It is Shell's sort."""
    cdef Column* columns = node.columns
    cdef Column column
    cdef Py_ssize_t i, j, gap = 1
    while gap < node.n_tail // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, node.n_tail):
            if columns[i].stats.mean > columns[i - gap].stats.mean:
                column, j = columns[i], i
                while j >= gap and column.stats.mean > columns[j - gap].stats.mean:
                    columns[j] = columns[j - gap]
                    j -= gap
                columns[j] = column
        gap //= 3


cdef bint tail_holds_rivals(const Node* node) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(node.n_tail if node.spans != NULL else 0):
        if has_rival(node, node.columns[c].item, 0, c):
            return True
    return False


cdef void cut_tail(Node* node, Py_ssize_t n_kept) noexcept nogil:
    """Remove the tail's columns from n_kept on."""
    cdef Py_ssize_t n_witnesses = node.n_columns - node.n_tail
    if n_kept < node.n_tail:
        memmove(node.columns + n_kept, node.columns + node.n_tail, n_witnesses * sizeof(Column))
        node.n_tail, node.n_columns = n_kept, n_kept + n_witnesses
        if node.layout == SPARSE:
            index_slots(node)


cdef int descending(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const double*>a)[0], second = (<const double*>b)[0]
    return (first < second) - (first > second)


cdef int keep_for_length(
    Node* node, Py_ssize_t n_added, Judge* judge, Workspace* workspace
) except -1 nogil:
    """Keep the columns that may be among n_added that the node's itemset is frequent with.

    By Hoelder's inequality, the mean with those is at most the geometric mean of their power sums,
    the sums of weight * value^n_added. The same bounds the sum of the squared probabilities.
    """
    cdef Py_ssize_t c, n_kept = 0, n = node.n_tail
    cdef double squares, most_squares = 0, needed
    cdef Column column
    cdef Vector vector
    if n_added > n or node.layout == BITS:
        return 0
    cdef double* logs = <double*>reserve(&workspace.weights, 2 * n * sizeof(double))
    for c in range(n):
        column = node.columns[c]
        read_column(node, &column, &workspace.vector, &vector)
        count_work(&judge.meter, vector.n)
        # Each term may have underflowed.
        logs[c] = log(kernels.power_sum(vector, n_added, &squares) + vector.n * DBL_MIN)
        most_squares = max(most_squares, squares)
    needed = least_mean_given_squares(&judge.threshold, most_squares / with_margin(1, node.n))
    needed = n_added * (log(with_margin(needed, node.n)) - SCREENING_SLACK)
    qsort(memcpy(logs + n, logs, n * sizeof(double)), n, sizeof(double), descending)
    for c in range(n_added - 1):
        needed -= logs[n + c]
    for c in range(n if logs[n + n_added - 1] >= needed else 0):
        node.columns[n_kept] = node.columns[c]
        n_kept += logs[c] >= needed
    cut_tail(node, n_kept)
    return 0
