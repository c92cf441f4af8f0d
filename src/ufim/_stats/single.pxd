from ufim._stats.judge cimport Judge

# Answers a question about the probabilities p[n], and writes to `answer` only if it succeeds.
# `asked` is the question's min_count or tau.
ctypedef int (*Task)(
    Judge* judge, const double* p, Py_ssize_t n, double asked, double* answer
) except -1 nogil

cdef int find_frequentness(Judge*, const double*, Py_ssize_t, double, double*) except -1 nogil
cdef int find_support(Judge*, const double*, Py_ssize_t, double, double*) except -1 nogil
cdef void use_tau(Judge* judge, double tau) noexcept nogil
