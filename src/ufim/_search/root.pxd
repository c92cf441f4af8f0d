from libc.stdint cimport int32_t, int64_t

from ufim._search.node cimport Node


cdef class WeightedRows:
    cdef readonly object entries
    cdef readonly bint is_dense
    cdef readonly bint is_certain  # every weight is 0 or 1
    cdef bint is_unweighted  # every transaction is a row, of weight 1
    cdef readonly Py_ssize_t n_items, n_rows, n_possible
    cdef const double[::1] weights  # padded
    # Of sparse entries: row i has those from starts[i] to stops[i].
    cdef const int64_t[::1] starts, stops
    cdef const int32_t[::1] indices
    cdef const double[::1] data
    # Of dense ones: the bytes of each item's column.
    cdef const unsigned char[:, ::1] columns
    cdef bint single_precision


# Keeps a node alive, with the ancestors whose columns it borrows.
cdef class SharedNode:
    cdef Node* node
    # Root first. A chain of single parents would be freed by a recursion as deep as the search.
    cdef tuple ancestors


cdef class Root(SharedNode):
    cdef WeightedRows rows
    cdef readonly Py_ssize_t n_rows, n_columns, n_tail
    cdef readonly bint is_dense
    cdef bint has_certain_items  # whatever the rows' weights
    cdef int32_t[::1] column_of_item
    # The arrays that the node points into.
    cdef int32_t[::1] itemset, by_norm
    cdef const int32_t[:, ::1] spans
    cdef const double[::1] norms
    cdef readonly object pair_bounds
