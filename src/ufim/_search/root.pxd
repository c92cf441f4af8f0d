from libc.stdint cimport int32_t, int64_t

from ufim._search.node cimport SharedNode


cdef class Rows:
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data
    cdef const int64_t[::1] selected
    cdef const double[::1] weights
    cdef readonly Py_ssize_t n_items
    cdef readonly Py_ssize_t n_rows

    cdef inline Py_ssize_t original(self, Py_ssize_t row) noexcept nogil:
        return row if self.selected is None else self.selected[row]


cdef class Root(SharedNode):
    cdef Rows rows
    cdef const int32_t[:, ::1] spans
    cdef int32_t[::1] column_of_item
