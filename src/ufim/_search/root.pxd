from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport ThreadFlags
from ufim._search.node cimport Node


cdef class WeightedRows:
    cdef readonly object entries
    cdef readonly bint is_dense
    cdef bint is_unweighted  # every weight is 1
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data
    cdef const int64_t[::1] selected  # each row's place in the entries; None if it is the same
    cdef const double[::1] weights  # padded
    cdef readonly Py_ssize_t n_items, n_rows, n_possible

    cdef inline Py_ssize_t original(self, Py_ssize_t row) noexcept nogil:
        return row if self.selected is None else self.selected[row]


# Keeps a node alive, with the ancestors whose columns it borrows.
cdef class SharedNode:
    cdef Node* node
    cdef SharedNode parent


cdef class Root(SharedNode):
    cdef WeightedRows rows
    cdef readonly Py_ssize_t n_rows, n_columns, n_tail
    cdef bint has_certain_items  # whatever the rows' weights
    cdef const int32_t[:, ::1] spans
    cdef int32_t[::1] column_of_item
    cdef const double[::1] norms
    cdef const int32_t[::1] by_norm
    cdef readonly object pair_bounds

    cdef borrow_columns(self)
