"""The spread of linear combinations of residuals, which gives the interval of a ratio.

Many ratios share a few rows of residuals, so each combination is made in one buffer and summed
at once. NumPy would copy every row for each ratio that uses it.
"""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memset

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, Vector, plain_vector


def centred_squares(
    const double[:, ::1] residuals not None,
    const int64_t[:, ::1] terms not None,
    const double[:, :, ::1] factors not None,
    const int64_t[::1] ends not None,
):
    """Return each combination's sum of squares about its mean.

    Combination k is the sum over t of ``residuals[terms[t, k]]``, whose values in stratum s are
    multiplied by ``factors[t, k, s]``. That stratum ends before the column ``ends[s]``.
    """
    cdef Py_ssize_t k, t, s, i, start, n = residuals.shape[1]
    cdef double[::1] squares = np.empty(terms.shape[1]), buffer = np.zeros(n + PAD)
    cdef double* combined = &buffer[0]
    cdef Vector vector = plain_vector(combined, n)
    cdef const double* row
    cdef double factor
    cdef Column sums
    with nogil:
        for k in range(terms.shape[1]):
            memset(combined, 0, n * sizeof(double))
            for t in range(terms.shape[0]):
                row, start = &residuals[terms[t, k], 0], 0
                for s in range(ends.shape[0]):
                    factor = factors[t, k, s]
                    for i in range(start, ends[s]):
                        combined[i] += factor * row[i]
                    start = ends[s]
            kernels.measure(&vector, &sums)  # the sums of x and of x(1 - x)
            squares[k] = sums.stats.mean * (1 - sums.stats.mean / n) - sums.stats.variance
    return np.maximum(squares, 0)
