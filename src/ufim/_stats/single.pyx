"""The distribution of one vector of probabilities at a time, outside any search.

`ufim.frequentness`, its two siblings in distribution.py and the Cython API all come here.
"""

import numpy as np

from libc.math cimport exp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ufim._base.runtime cimport count_work, new_meter, reserve
from ufim._base.tolerances cimport BAND_CUTOFF
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, Vector, pad, plain_vector
from ufim._stats cimport native_tuning as tuning
from ufim._stats.band cimport Band, band_tail
from ufim._stats.bernstein cimport bernstein_exponent
from ufim._stats.criterion cimport EVERYTHING, PROBABILISTIC, SUPPORT, make_threshold
from ufim._stats.judge cimport full_band, is_frequent, release_judge

# The verdict's error of 1e-10 is absolute. From this tail on, it is a relative one of 1e-9.
cdef double LARGE_TAIL = 0.1


cdef int measure(
    Judge* judge, const double* p, Py_ssize_t n, Vector* vector, Column* column
) except -1 nogil:
    """Make `vector` a padded copy of p[n], and write its moments to the column."""
    cdef double* copy = <double*>reserve(&judge.padded, (n + PAD) * sizeof(double))
    if n:
        memcpy(copy, p, n * sizeof(double))
    pad(copy, n)
    vector[0] = plain_vector(copy, n)
    kernels.measure(vector, column)
    return count_work(&judge.meter, tuning.CYCLES_PER_VECTOR + n)


cdef double frequentness_of(
    Judge* judge, const double* p, Py_ssize_t n, double min_count
) except -1 nogil:
    """Return P(S >= min_count), to a relative error of 1e-9. The judge's tau must be 1/2."""
    cdef Vector vector
    cdef Column column
    cdef Band band
    if min_count <= 0 or min_count > n:
        return min_count <= 0
    measure(judge, p, n, &vector, &column)
    cdef double tail, shortfall = max(min_count - column.stats.mean, 0.0)
    cdef double variance = column.stats.variance
    if shortfall <= tuning.SIGMAS_TO_A_LARGE_TAIL * sqrt(variance):
        is_frequent(judge, &vector, &column, min_count, EVERYTHING)
        if column.stats.frequentness >= LARGE_TAIL:
            return column.stats.frequentness
    # Cut the band far below Bernstein's bound on the tail; where that is loose, cut nothing.
    cdef double bound = exp(-bernstein_exponent(shortfall, variance))
    if bound == 0:
        return 0
    full_band(judge, &vector, bound * tuning.USUAL_LOOSENESS * BAND_CUTOFF, &band)
    tail = band_tail(band, min_count)
    if tail < bound * tuning.USUAL_LOOSENESS:
        full_band(judge, &vector, 0, &band)
        tail = band_tail(band, min_count)
    return tail


cdef Py_ssize_t support_of(Judge* judge, const double* p, Py_ssize_t n) except -1 nogil:
    """Return the probabilistic support of p[n] at the judge's tau."""
    cdef Vector vector
    cdef Column column
    measure(judge, p, n, &vector, &column)
    is_frequent(judge, &vector, &column, 1, SUPPORT)
    return <Py_ssize_t>column.stats.support


cdef class Distributions:
    """The support's distribution for each row of a matrix of probabilities."""

    cdef Judge judge
    cdef const double[:, ::1] rows

    def __init__(self, const double[:, ::1] rows not None):
        self.rows = rows
        self.judge.meter = new_meter()

    def __dealloc__(self):
        release_judge(&self.judge)

    cdef inline const double* row(self, Py_ssize_t i) noexcept nogil:
        return &self.rows[i, 0] if self.rows.shape[1] else NULL

    def frequentness(self, double min_count):
        """Return P(S >= min_count) for each row."""
        cdef double[::1] tails = np.empty(self.rows.shape[0])
        cdef Py_ssize_t i
        with nogil:
            self.judge.threshold = make_threshold(PROBABILISTIC, 1, 0.5)
            for i in range(tails.shape[0]):
                tails[i] = frequentness_of(&self.judge, self.row(i), self.rows.shape[1], min_count)
        return tails.base

    def supports(self, double tau):
        """Return each row's probabilistic support."""
        cdef int64_t[::1] supports = np.empty(self.rows.shape[0], np.int64)
        cdef Py_ssize_t i
        with nogil:
            self.judge.threshold = make_threshold(PROBABILISTIC, 1, tau)
            for i in range(supports.shape[0]):
                supports[i] = support_of(&self.judge, self.row(i), self.rows.shape[1])
        return supports.base

    def masses(self):
        """Return P(S = k) for each row, and each k from 0 to the row's length."""
        cdef double[:, ::1] masses = np.zeros((self.rows.shape[0], self.rows.shape[1] + 1))
        cdef Py_ssize_t i
        cdef Vector vector
        cdef Column column
        cdef Band band
        with nogil:
            for i in range(masses.shape[0]):
                measure(&self.judge, self.row(i), self.rows.shape[1], &vector, &column)
                full_band(&self.judge, &vector, 0, &band)
                memcpy(&masses[i, band.start], band.mass, band.n * sizeof(double))
        result = masses.base
        result /= result.sum(axis=1, keepdims=True)  # cancels the rounding that the cells share
        return result
