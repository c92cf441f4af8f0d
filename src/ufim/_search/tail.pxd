# Operations on a node's tail as a whole: sorting it, cutting it, and bounding what it can add.
#
# The two bounds serve searches for long itemsets, by min_len or top-k, which would otherwise visit
# every shorter one. `keep_for_length` drops columns by Hoelder's inequality. `read_extreme` bounds
# each row, which settles a tail of nearly equal columns, whose billions of subsets all tie.

from libc.float cimport DBL_MIN
from libc.math cimport fabs, log
from libc.stdint cimport INT32_MAX, int32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove

from ufim._base.runtime cimport WorkMeter, count_work, reserve
from ufim._base.tolerances cimport ROUNDOFF, SCREENING_SLACK, with_margin
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, Vector, forget_moments, pad, plain_vector
from ufim._search.layouts cimport index_slots
from ufim._search.node cimport (
    DENSE, LATTICE, SPARSE, Node, are_rivals, has_rival, read_column, value_at,
)
from ufim._search.workspace cimport Workspace
from ufim._stats.criterion cimport has_whole_supports, is_antimonotone
from ufim._stats.judge cimport Judge

cdef enum Extreme:
    LOWEST
    HIGHEST


cdef inline void sort_tail(Node* node) noexcept nogil:
    """Sort the tail, commonest first, so that the rarest pivots get the longest tails.

    It is Shell's sort, which is quick on the short and nearly sorted tails that are usual.
    """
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


cdef inline int by_item(const void* a, const void* b) noexcept nogil:
    return (<const Column*>a).item - (<const Column*>b).item


cdef inline void sort_tail_by_item(Node* node) noexcept nogil:
    """Sort the tail by item, so that the walk first meets the ties that top-k prefers."""
    if node.layout != SPARSE:
        qsort(node.columns, node.n_tail, sizeof(Column), by_item)


cdef inline Py_ssize_t first_items(
    const Node* node, const Column* tail, Py_ssize_t n_tail, Py_ssize_t most, int32_t* chosen
) noexcept nogil:
    """Write to `chosen` the first itemset, in lexicographic order, of up to `most` of the tail.

    Each step takes the lowest item that is no rival of those before. Return how many were chosen.
    """
    cdef Py_ssize_t c, k, n
    cdef int32_t item, lowest, last = -1
    for n in range(most):
        lowest = INT32_MAX
        for c in range(n_tail):
            item = tail[c].item
            if last < item < lowest:
                for k in range(n):
                    if are_rivals(node, item, chosen[k]):
                        break
                else:
                    lowest = item
        if lowest == INT32_MAX:
            return n
        chosen[n] = last = lowest
    return most


cdef inline int tail_holds_rivals(const Node* node, WorkMeter* meter) except -1 nogil:
    """Return whether any two of the tail's items are rivals."""
    cdef Py_ssize_t c
    for c in range(node.n_tail):
        if has_rival(node, node.columns[c].item, 0, c, meter):
            return True
    return False


cdef inline void cut_tail(Node* node, Py_ssize_t n_kept) noexcept nogil:
    """Remove the tail's columns from n_kept on."""
    cdef Py_ssize_t n_witnesses = node.n_columns - node.n_tail
    if n_kept < node.n_tail:
        memmove(node.columns + n_kept, node.columns + node.n_tail, n_witnesses * sizeof(Column))
        node.n_tail, node.n_columns = n_kept, n_kept + n_witnesses
        if node.layout == SPARSE:
            index_slots(node)


cdef inline int absorb_tail(
    Node* node, const double* weights, double mass, WorkMeter* meter
) except -1 nogil:
    """Add the whole tail to the node's itemset, and keep the witnesses that are no rivals of it.

    `weights` and `mass` are those of the longer itemset. The weights are borrowed, not copied.
    The items are left unsorted, since most such itemsets are never reported.
    """
    cdef Py_ssize_t c, n_kept = node.n_tail
    for c in range(node.n_tail):
        node.items[node.n_items + c] = node.columns[c].item
    for c in range(node.n_tail, node.n_columns):
        node.columns[n_kept] = node.columns[c]
        forget_moments(&node.columns[n_kept])
        n_kept += not has_rival(node, node.columns[c].item, 0, node.n_tail, meter)
    node.n_items, node.n_columns = node.n_items + node.n_tail, n_kept
    node.weights, node.mass = <void*>weights, mass
    cut_tail(node, 0)
    return 0


cdef inline int by_value(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const double*>a)[0], second = (<const double*>b)[0]
    return (first > second) - (first < second)


cdef inline void sort_doubles(double* values, Py_ssize_t n) noexcept nogil:
    qsort(values, n, sizeof(double), by_value)


cdef inline int keep_for_length(
    Node* node, Py_ssize_t n_added, Judge* judge, Workspace* workspace
) except -1 nogil:
    """Drop the tail's columns that cannot be among n_added with which the itemset is frequent.

    By Hoelder's inequality, the mean with n_added items is at most the geometric mean of their
    power sums, the sums of weight * value^n_added. It costs one pass over each column.
    """
    cdef Py_ssize_t c, n_kept = 0, n = node.n_tail
    cdef Column column
    cdef Vector vector
    if n_added > n or node.is_certain or node.layout == LATTICE:
        return 0
    cdef double* logs = <double*>reserve(&workspace.weights, 2 * n * sizeof(double))
    for c in range(n):
        column = node.columns[c]
        read_column(node, &column, &workspace.vector, &vector)
        count_work(&judge.meter, vector.n)
        # Each term may have underflowed.
        logs[c] = log(kernels.power_sum(vector, n_added) + vector.n * DBL_MIN)
    cdef double* ascending = <double*>memcpy(logs + n, logs, n * sizeof(double))
    sort_doubles(ascending, n)
    # What a column's logarithm must be, even beside the n_added - 1 largest.
    cdef double needed = log(with_margin(judge.threshold.mean_floor, node.n)) - SCREENING_SLACK
    needed *= n_added
    for c in range(n_added - 1):
        needed -= ascending[n - 1 - c]
    if ascending[n - n_added] >= needed:
        for c in range(n):
            node.columns[n_kept] = node.columns[c]
            n_kept += logs[c] >= needed
    cut_tail(node, n_kept)
    return 0


cdef inline double more_extreme(double a, double b, Extreme extreme) noexcept nogil:
    return max(a, b) if extreme == HIGHEST else min(a, b)


cdef inline int read_extreme(
    const Node* node, Py_ssize_t n_added, Extreme extreme, Judge* judge, Workspace* workspace,
    Column* column, Vector* vector,
) except -1 nogil:
    """Do as `read_column` for a bound, in every row, on the itemset with any n_added of the tail.

    For the HIGHEST, it takes the n_added commonest columns, and raises each value to the largest
    that the other columns have in that row. The LOWEST is the mirror image. The tail must be
    sorted. Return False if that moves the mean too far to show a tie, which takes a few rows unless
    the columns are nearly equal.
    """
    if node.layout != DENSE or n_added > node.n_tail:
        return False
    cdef Py_ssize_t row, c, n = node.n_tail
    cdef Py_ssize_t first = 0 if extreme == HIGHEST else n - n_added  # of the chosen columns
    cdef Py_ssize_t stop = first + n_added
    cdef const double* weights = <const double*>node.weights
    cdef double* bound = <double*>reserve(&workspace.vector, (node.n + PAD) * sizeof(double))
    cdef double rounding = 1 + (2 if extreme == HIGHEST else -2) * (n_added + 1) * ROUNDOFF
    # How much the mean may still be moved, with the bound of any use.
    cdef double leeway = 1 if has_whole_supports(&judge.threshold) else node.mass * SCREENING_SLACK
    cdef double other, plain, moved
    for row in range(node.n):
        other, plain, moved = extreme == LOWEST, 1, 1
        for c in range(stop, first + n):  # the other columns, wrapping round
            other = more_extreme(other, value_at(node, c - n * (c >= n), row), extreme)
        for c in range(first, stop):
            plain *= value_at(node, c, row)
            moved *= more_extreme(other, value_at(node, c, row), extreme)
        bound[row] = weights[row] * (min(moved * rounding, 1.0) if moved < 1 else 1.0)
        leeway -= weights[row] * fabs(moved - plain)
        count_work(&judge.meter, n)
        if leeway < 0:
            return False
    pad(bound, node.n)
    vector[0] = plain_vector(bound, node.n)
    kernels.measure(vector, column)
    # The normal approximation grows with each probability only where the variance is large.
    return is_antimonotone(&judge.threshold) or column.stats.variance >= judge.threshold.z**2
