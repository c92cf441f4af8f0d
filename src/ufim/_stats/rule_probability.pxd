cimport cython

from ufim._base.runtime cimport ThreadFlags, WorkMeter
from ufim._stats.trinomial cimport RuleThreshold, TrinomialScratch


@cython.final
cdef class RuleJudge:
    cdef RuleThreshold threshold
    cdef readonly double least_probability  # tau, less the allowance for ties
    cdef ThreadFlags flags
    cdef WorkMeter meter
    cdef TrinomialScratch scratch

    cdef double probability_of(
        self, const double* antecedent, const double* whole, Py_ssize_t n
    ) except -1 nogil
