from libc.stdint cimport int32_t

from ufim._base.runtime cimport Buffer
from ufim._kernels.types cimport Stats

# The itemsets of one length that have been found.
cdef struct Shelf:
    Buffer items
    Buffer stats
    Buffer n_families  # that were only counted, by their number of folded items


cdef class Reporter:
    cdef readonly bint stores  # or else it only counts
    cdef readonly Py_ssize_t n_held
    cdef readonly Py_ssize_t longest  # of all that were reported, whatever the limits on length
    cdef Buffer shelves  # by length
    # What is wanted: see Query. Supports from least_support to highest_tie tie with the threshold.
    cdef Py_ssize_t min_len
    cdef Py_ssize_t max_len
    cdef Py_ssize_t max_len_at_threshold
    cdef Py_ssize_t most_per_family
    cdef double least_support
    cdef double highest_tie
    cdef const int32_t[::1] last  # top-k's cut: the items of the k-th best so far
    # The family that is being written out: a stack of itemsets, each one item longer.
    cdef Stats stats
    cdef const int32_t* folded
    cdef Py_ssize_t n_folded
    cdef Py_ssize_t base_len
    cdef Py_ssize_t max_len_in_family
    cdef readonly Py_ssize_t depth  # 0 when there is none
    cdef Py_ssize_t top  # where the stack's last itemset starts
    cdef Buffer stack
    cdef Buffer next_folded  # for each itemset on the stack, the next folded item to add
    cdef Buffer sorted_folded
    cdef Buffer completion  # scratch space for all_are_past_cut

    cdef inline Py_ssize_t length_limit(self, double support) noexcept nogil:
        """Return how long a wanted itemset with this support, or a smaller one, may be."""
        if support > self.highest_tie:
            return self.max_len
        return self.max_len_at_threshold if support >= self.least_support else 0

    cdef inline bint has_only_ties(self, Py_ssize_t length, double support) noexcept nogil:
        """Return whether all that is wanted from this itemset on has the cut's support and length.
        """
        return self.last.shape[0] == max(length, self.min_len) and support <= self.highest_tie

    cdef inline Shelf* shelf(self, Py_ssize_t length) except NULL nogil
    cdef int32_t* shelve(self, Py_ssize_t length, const Stats* stats) except NULL nogil
    cdef int report(
        self, const int32_t* items, Py_ssize_t length, const int32_t* folded, Py_ssize_t n_folded,
        const Stats* stats,
    ) except -1 nogil
    cdef int count(self, Py_ssize_t length, Py_ssize_t n_folded, Py_ssize_t n) except -1 nogil
    cdef int continue_family(self, Py_ssize_t n_steps) except -1 nogil
    cdef int order_family(self) except -1 nogil
    cdef bint is_past_cut(self, const int32_t* items, Py_ssize_t length) noexcept nogil
    cdef int all_are_past_cut(
        self, const int32_t* items, Py_ssize_t length, const int32_t* others, Py_ssize_t n_others
    ) except -1 nogil


cdef inline int compare_items(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef inline void insert_item(
    const int32_t* items, Py_ssize_t n, int32_t item, int32_t* result
) noexcept nogil:
    """Write the ascending items[n], with one more in its place, to result[n + 1], which may be
    them.
    """
    cdef Py_ssize_t i
    cdef int32_t current
    for i in range(n):
        current = items[i]
        result[i] = min(current, item)
        item = max(current, item)
    result[n] = item
