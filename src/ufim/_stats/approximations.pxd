from ufim._kernels.types cimport Stats
from ufim._stats.criterion cimport Rule, Want

cdef void approximate_by_normal(
    const Rule* rule, double min_count, Want want, Stats* stats
) noexcept nogil
cdef void approximate_by_poisson(
    const Rule* rule, double min_count, Want want, Stats* stats
) noexcept nogil
