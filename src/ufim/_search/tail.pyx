"""A node's tail as a whole: its order, and what it can still add."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, log

from ufim._base.runtime cimport count_work
from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Column, Vector
from ufim._search.node cimport BITS, has_rival, read_column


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


cdef int may_add_items(
    const Node* node, Py_ssize_t n_added, double floor, Buffer* scratch, WorkMeter* meter
) except -1 nogil:
    """Whether some n_added of the tail's items together may keep a mean at the floor.

    By Hoelder's inequality, their mean is at most the geometric mean of their power sums,
    the sums of weight * value^n_added.
    """
    cdef Py_ssize_t c, n_above = 0
    cdef double log_ratio, gains = 0, least_loss = -INFINITY
    cdef Column column
    cdef Vector vector
    if n_added < 2 or node.layout == BITS or n_added > node.n_tail:
        return n_added <= node.n_tail
    for c in range(node.n_tail):
        column = node.columns[c]
        read_column(node, &column, scratch, &vector)
        count_work(meter, vector.n)
        # Each term may have underflowed.
        log_ratio = log(kernels.power_sum(vector, n_added) + vector.n * DBL_MIN) - log(floor)
        if log_ratio < 0:
            least_loss = max(least_loss, log_ratio)
            continue
        gains += log_ratio
        n_above += 1
        if n_above == n_added:
            return True
    return gains + (n_added - n_above) * least_loss >= -n_added * SCREENING_SLACK
