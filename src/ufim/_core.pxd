from ufim._kernels.types cimport Stats
from ufim._base.runtime cimport Buffer, Pace
from ufim._stats.criterion cimport Rule

cdef int run_recurrence(
    const double* p, Py_ssize_t n, Py_ssize_t n_certain, const Rule* rule, double min_count,
    Buffer* two_rows, Pace* pace, Stats* stats,
) except -1 nogil
