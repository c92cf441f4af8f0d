cimport cython

from ufim._base.runtime cimport Buffer, ThreadFlags, WorkMeter
from ufim._stats.trinomial cimport RuleRows


@cython.final
cdef class RuleJudge:
    cdef RuleRows thresholds  # a rule that has no rows yet
    cdef readonly double least_probability  # tau, less the allowance for ties
    cdef ThreadFlags flags
    cdef WorkMeter meter
    cdef Buffer[2] scratch

    cdef double probability_of(
        self, const double* antecedent, const double* whole, Py_ssize_t n
    ) except -1 nogil
