"""CSR arrays that grow as rows arrive, and the rows of dense matrices."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from ufim._data.limits import check_size


cdef class Builder:
    """Growing CSR arrays. Writers reserve room, then write through the pointers."""

    def __cinit__(self, int64_t n_rows=0, int64_t n_entries=0):
        self.row_capacity = max(n_rows, 0)
        self.entry_capacity = max(n_entries, 1)
        self.indptr_array = np.empty(self.row_capacity + 1, np.int64)
        self.indices_array = np.empty(self.entry_capacity, np.int32)
        self.data_array = np.empty(self.entry_capacity, np.float64)
        self.point_at_arrays()
        self.indptr[0] = 0

    cdef int point_at_arrays(self) except -1:
        cdef int64_t[::1] indptr = self.indptr_array
        cdef int32_t[::1] indices = self.indices_array
        cdef double[::1] data = self.data_array
        self.indptr, self.indices, self.data = &indptr[0], &indices[0], &data[0]
        return 0

    cdef int reserve(self, int64_t n_rows, int64_t n_entries) except -1:
        """Make room for this many more rows and entries."""
        n_rows += self.n_rows
        n_entries += self.n_entries
        if n_rows <= self.row_capacity and n_entries <= self.entry_capacity:
            return 0
        if self.indptr_array is None:
            raise RuntimeError("the builder is finished")
        check_size(self.n_rows, 0, self.n_entries)
        try:
            if n_rows > self.row_capacity:
                self.row_capacity = grow([self.indptr_array], n_rows + 1) - 1
            if n_entries > self.entry_capacity:
                self.entry_capacity = grow([self.indices_array, self.data_array], n_entries)
        finally:
            self.point_at_arrays()
        return 0

    def add_matrix(self, const double[:, :] matrix):
        """Append the cells that are not zero, and return whether all are probabilities."""
        cdef Py_ssize_t row, column, n_columns = matrix.shape[1]
        cdef int64_t end = self.n_entries
        cdef double p
        cdef bint valid = True
        self.reserve(matrix.shape[0], matrix.shape[0] * n_columns)
        cdef int32_t* indices = self.indices
        cdef double* data = self.data
        with nogil:
            for row in range(matrix.shape[0]):
                for column in range(n_columns):
                    # Zeros are written and then overwritten, which saves an unpredictable branch.
                    p = matrix[row, column]
                    indices[end] = <int32_t>column
                    data[end] = p
                    end += p != 0
                    valid &= (p >= 0) & (p <= 1)
                self.indptr[self.n_rows + row + 1] = end
        self.n_rows += matrix.shape[0]
        self.n_entries = end
        return valid

    def finish(self):
        """Hand over indptr, indices and data, cut to size."""
        arrays = self.indptr_array, self.indices_array, self.data_array
        self.indptr_array = self.indices_array = self.data_array = None
        self.row_capacity = self.entry_capacity = -1
        arrays[0].resize(self.n_rows + 1, refcheck=False)
        arrays[1].resize(self.n_entries, refcheck=False)
        arrays[2].resize(self.n_entries, refcheck=False)
        return arrays


cdef int64_t grow(list arrays, int64_t needed) except -1:
    # resize() reallocates in place but zeroes what it adds, so small steps keep both the peak
    # of memory and the wait for Ctrl-C low.
    cdef int64_t size = needed + min(needed // 4 + 1024, 1 << 21)
    for array in arrays:
        array.resize(size, refcheck=False)
    return size
