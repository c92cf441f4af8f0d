from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport Buffer


cdef class Builder:
    cdef Buffer indptr_memory, indices_memory, data_memory
    cdef int64_t* indptr
    cdef int32_t* indices
    cdef double* data
    cdef readonly int64_t n_rows, n_entries
    cdef int64_t row_capacity, entry_capacity

    cdef int reserve(self, int64_t n_rows, int64_t n_entries) except -1
