"""The probability that a noisy reading's true value lies in each bin."""

import numpy as np

from libc.math cimport M_SQRT1_2, erfc

from ufim._base.runtime cimport WorkMeter, count_work, new_meter

cdef int CYCLES_PER_CUT = 50


def bin_masses(const double[:] readings, const double[:] deviations, const double[::1] cuts):
    """A row for each reading, and a column for each bin. A bin holds its lower cut point."""
    cdef double[:, ::1] masses = np.zeros((readings.shape[0], cuts.shape[0] + 1))
    cdef Py_ssize_t row, c, own
    cdef double z, passed
    cdef WorkMeter meter = new_meter()
    with nogil:
        for row in range(readings.shape[0]):
            # The reading's own bin starts with all of it, and each cut passes on the tail beyond
            # it. So a far bin is a difference of small numbers.
            own = 0
            for c in range(cuts.shape[0]):
                own += cuts[c] <= readings[row]
                if deviations[row] > 0:
                    z = (readings[row] - cuts[c]) / deviations[row] * M_SQRT1_2
                    passed = erfc(z) / 2 if z >= 0 else -erfc(-z) / 2  # to the bin below the cut
                    masses[row, c], masses[row, c + 1] = masses[row, c] + passed, -passed
            masses[row, own] += 1
            count_work(&meter, CYCLES_PER_CUT * cuts.shape[0])
    return masses.base
