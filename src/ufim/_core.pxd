from ufim._kernels.types cimport Stats
from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._stats.criterion cimport Threshold

cdef int run_recurrence(
    const double* p, Py_ssize_t n, Py_ssize_t n_certain, const Threshold* threshold, double min_count,
    Buffer* two_rows, WorkMeter* meter, Stats* stats,
) except -1 nogil
