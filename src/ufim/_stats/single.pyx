"""The distribution of one vector of probabilities at a time, outside any search.

`ufim.frequentness`, its two siblings in distribution.py and the Cython API all come here.
"""

import numpy as np

from libc.math cimport exp, sqrt
from libc.string cimport memcpy, memset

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


cdef void use_tau(Judge* judge, double tau) noexcept nogil:
    if judge.threshold.tau != tau:
        judge.threshold = make_threshold(PROBABILISTIC, 1, tau)


cdef int find_frequentness(
    Judge* judge, const double* p, Py_ssize_t n, double min_count, double* tail
) except -1 nogil:
    """Write P(S >= min_count), to a relative error of 1e-9."""
    cdef Vector vector
    cdef Column column
    cdef Band band
    measure(judge, p, n, &vector, &column)
    cdef double shortfall = max(min_count - column.stats.mean, 0.0)
    cdef double bound = exp(-bernstein_exponent(shortfall, column.stats.variance))  # on the tail
    if min_count <= 0 or min_count > n or bound == 0:
        tail[0] = min_count <= 0
        return 0
    if shortfall <= tuning.SIGMAS_TO_A_LARGE_TAIL * sqrt(column.stats.variance):
        use_tau(judge, 0.5)
        is_frequent(judge, &vector, &column, min_count, EVERYTHING)
        if column.stats.frequentness >= LARGE_TAIL:
            tail[0] = column.stats.frequentness
            return 0
    # Cut the band far below that bound; where the bound is loose, cut nothing.
    full_band(judge, &vector, bound * tuning.USUAL_LOOSENESS * BAND_CUTOFF, &band)
    if band_tail(band, min_count) < bound * tuning.USUAL_LOOSENESS:
        full_band(judge, &vector, 0, &band)
    tail[0] = band_tail(band, min_count)


cdef int find_support(
    Judge* judge, const double* p, Py_ssize_t n, double tau, double* support
) except -1 nogil:
    """Write the probabilistic support."""
    cdef Vector vector
    cdef Column column
    use_tau(judge, tau)
    measure(judge, p, n, &vector, &column)
    is_frequent(judge, &vector, &column, 1, SUPPORT)
    support[0] = column.stats.support


cdef int find_masses(
    Judge* judge, const double* p, Py_ssize_t n, double cutoff, double* masses
) except -1 nogil:
    """Write P(S = k) to masses[n + 1], which are zeros, but for what is under the cutoff."""
    cdef Vector vector
    cdef Column column
    cdef Band band
    measure(judge, p, n, &vector, &column)
    full_band(judge, &vector, cutoff, &band)
    memcpy(masses + band.start, band.mass, band.n * sizeof(double))


cdef for_each_row(Task task, const double[:, ::1] rows, double asked, Py_ssize_t width):
    """Run a task on each row of probabilities, and return a row of so many answers for each."""
    cdef double[:, ::1] answers = np.zeros((len(rows), width))
    cdef Py_ssize_t i, n = rows.shape[1]
    cdef Judge judge
    memset(&judge, 0, sizeof(Judge))
    judge.meter = new_meter()
    try:
        with nogil:
            for i in range(rows.shape[0]):
                task(&judge, &rows[i, 0] if n else NULL, n, asked, &answers[i, 0])
    finally:
        release_judge(&judge)
    return answers.base


def frequentness_of_rows(rows, double min_count):
    return for_each_row(find_frequentness, rows, min_count, 1)[:, 0]


def supports_of_rows(rows, double tau):
    return for_each_row(find_support, rows, tau, 1)[:, 0]


def masses_of_rows(rows):
    return for_each_row(find_masses, rows, 0, rows.shape[1] + 1)
