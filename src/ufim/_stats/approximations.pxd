from ufim._kernels.types cimport Stats
from ufim._stats.criterion cimport Threshold, Want

cdef void approximate_by_normal(
    const Threshold* threshold, double min_count, Want want, Stats* stats
) noexcept nogil
cdef void approximate_by_poisson(
    const Threshold* threshold, double min_count, Want want, Stats* stats
) noexcept nogil
