from ufim._base.runtime cimport Buffer
from ufim._stats.judge cimport Judge

# A judge for the caller's own vectors, which must be copied to be padded. Start from all zeros.
cdef struct VectorJudge:
    Judge judge
    Buffer copy

cdef void release_single(VectorJudge* single) noexcept nogil
cdef double frequentness_of(
    VectorJudge* single, const double* p, Py_ssize_t n, double min_count
) except -1 nogil
cdef Py_ssize_t support_of(VectorJudge* single, const double* p, Py_ssize_t n) except -1 nogil
