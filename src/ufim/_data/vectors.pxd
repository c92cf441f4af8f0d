from libc.stdint cimport int32_t, uint64_t

from ufim._base.runtime cimport WorkMeter
from ufim._kernels.types cimport Vector

# An itemset's weighted probabilities in some of the rows: p.x[i] for i < p.n, and then zeros up to
# a multiple of PAD. Rows are numbered from 0, in the order in which `ItemColumns` was given them.
cdef struct RowVector:
    Vector p
    const int32_t* rows  # of sparse data: the rows that are not 0, ascending. NULL for dense data
    Py_ssize_t first  # of dense data: the first of the consecutive rows


cdef class Reducer:
    # The walk sets this, for reducers that do much work and must count it.
    cdef WorkMeter meter
    # A reducer may set this to the most rows of a dense vector that it wants in one call.
    cdef Py_ssize_t tile
    # A reducer sets this if it can take a dense vector as the two factors p.x and p.y.
    cdef bint takes_factors
    # A reducer whose weights are 0 or 1 may set this, to have columns of bits call `take_bits`.
    cdef bint takes_bits
    # A reducer may set these, padded, in place of the columns' own.
    cdef object weights

    cdef int take(self, Py_ssize_t itemset, const RowVector* vector) except -1 nogil
    cdef int take_bits(
        self, Py_ssize_t itemset, const uint64_t* a, const uint64_t* b
    ) except -1 nogil


cdef inline Py_ssize_t row_at(const RowVector* vector, Py_ssize_t i) noexcept nogil:
    """Return the row that a vector's i-th value belongs to."""
    return vector.first + i if vector.rows == NULL else vector.rows[i]


cdef inline Py_ssize_t seek(
    const int32_t* rows, Py_ssize_t at, Py_ssize_t stop, Py_ssize_t row
) noexcept nogil:
    """Return the first place from `at` on whose row is `row` or later, or else `stop`.

    The rows ascend. The steps double and then halve, so a short way is quick even in a long list.
    """
    cdef Py_ssize_t step = 1
    while at + step <= stop and rows[at + step - 1] < row:
        at += step
        step *= 2
    while step > 1:
        step //= 2
        if at + step <= stop and rows[at + step - 1] < row:
            at += step
    return at
