from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._kernels.types cimport Stats, Vector

cdef int prob_sup(
    Vector prefix_times_item, double min_count, double level, bint complement, Buffer* memory,
    WorkMeter* meter, Stats* stats,
) except -1 nogil
