"""CSR arrays that grow as rows arrive, and the rows of dense matrices."""

from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport extend, hand_over, release

import numpy as np

from ufim._data.limits import check_size

cdef int64_t MOST_AHEAD = 1 << 28  # rows or entries for which room is made before they come


cdef class Builder:
    """Growing CSR arrays. Writers reserve room, then write through the pointers."""

    def __cinit__(self, int64_t n_rows=0, int64_t n_entries=0):
        """Make room for about so many. Room that is never written costs no memory."""
        self.row_capacity = self.entry_capacity = -1
        self.reserve(min(n_rows, MOST_AHEAD), min(n_entries, MOST_AHEAD))
        self.indptr[0] = 0

    def __dealloc__(self):
        release(&self.indptr_memory)
        release(&self.indices_memory)
        release(&self.data_memory)

    cdef int reserve(self, int64_t n_rows, int64_t n_entries) except -1:
        """Make room for this many more rows and entries."""
        n_rows += self.n_rows
        n_entries += self.n_entries
        if n_rows <= self.row_capacity and n_entries <= self.entry_capacity:
            return 0
        check_size(self.n_rows, 0, self.n_entries)
        self.indptr = <int64_t*>extend(&self.indptr_memory, (n_rows + 1) * sizeof(int64_t))
        self.indices = <int32_t*>extend(&self.indices_memory, n_entries * sizeof(int32_t))
        self.data = <double*>extend(&self.data_memory, n_entries * sizeof(double))
        self.row_capacity = self.indptr_memory.capacity // sizeof(int64_t) - 1
        n_codes = self.indices_memory.capacity // sizeof(int32_t)
        self.entry_capacity = min(n_codes, self.data_memory.capacity // sizeof(double))
        return 0

    def add_matrix(self, const double[:, :] matrix):
        """Append the cells that are not zero, unchecked."""
        cdef Py_ssize_t row, column, n_columns = matrix.shape[1]
        cdef int64_t end = self.n_entries
        cdef double p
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
                self.indptr[self.n_rows + row + 1] = end
        self.n_rows += matrix.shape[0]
        self.n_entries = end

    def finish(self):
        """Hand over indptr, indices and data, cut to size. This ends the builder's use."""
        self.row_capacity = self.entry_capacity = -1
        indptr = hand_over(&self.indptr_memory, (self.n_rows + 1) * sizeof(int64_t))
        indices = hand_over(&self.indices_memory, self.n_entries * sizeof(int32_t))
        data = hand_over(&self.data_memory, self.n_entries * sizeof(double))
        return tuple(map(np.frombuffer, (indptr, indices, data), (np.int64, np.int32, np.float64)))
