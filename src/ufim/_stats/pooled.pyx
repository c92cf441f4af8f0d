"""The verdict on itemsets whose transactions lie in several partitions.

No vector is at hand, only what the partitions sent: sketches, which were added, or bands, which
are convolved here. Many bands travel as (starts, offsets, masses), where band i gives
P(S = starts[i] + j) as masses[offsets[i] + j].
"""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from ufim._base.runtime cimport Buffer, count_work, extend, hand_over, new_meter, release
from ufim._base.tolerances cimport blocked_sum_error
from ufim._kernels.types cimport Column, MomentSketch, Stats, Vector, plain_vector
from ufim._stats cimport native_tuning as tuning
from ufim._stats.band cimport (
    Band, BandStack, add_band, begin_sum, cutoff_for, finish_sum, settle_by_band,
)
from ufim._stats.criterion cimport (
    EVERYTHING, FREQUENTNESS, PROBABILISTIC, Criterion, Threshold, Want,
)
from ufim._stats.judge cimport Judge, is_frequent, release_judge, settle_by_bounds
from ufim._stats.sketch cimport order_for, settle_by_sketch

cdef enum:
    # Sketches are added in pairs, so a sum is rounded at most 64 more times: as often as in
    # this many more rows. The mean's own allowance has room for the depth of any real tree.
    ROWS_FOR_ADDING = 64 * 64


@cython.final
cdef class PooledJudge:
    """Judges itemsets by their sketches or bands, under one criterion, for one thread."""

    cdef Judge judge
    cdef Buffer masses

    def __init__(self, Criterion criterion not None):
        self.judge.threshold, self.judge.meter = criterion.threshold, new_meter()

    def __dealloc__(self):
        release_judge(&self.judge)
        release(&self.masses)

    def settle_sketches(
        self, const double[:, ::1] sums not None, Py_ssize_t n_rows, bint infrequent_too
    ):
        """Judge itemsets by their sketches. Return stats[n, 4], and which rows are not proven yet.

        A row of `sums` has the mean, W_1..W_K and U_1..U_K and, where tau is 1, the number of
        certain transactions. No partition has more than n_rows.
        """
        cdef Py_ssize_t row, order = (sums.shape[1] - 1) // 2
        cdef double[:, ::1] stats = np.zeros((sums.shape[0], 4))
        cdef uint8_t[::1] unsettled = np.zeros(sums.shape[0], bool)
        cdef double rounding = blocked_sum_error(n_rows + ROWS_FOR_ADDING)
        cdef Want want = EVERYTHING if infrequent_too else FREQUENTNESS
        with nogil:
            for row in range(sums.shape[0]):
                unsettled[row] = not self.settle(
                    &sums[row, 0], <int>order, rounding, want, <Stats*>&stats[row, 0]
                )
                count_work(&self.judge.meter, tuning.CYCLES_PER_SKETCH)
        return stats.base, unsettled.base

    def order_to_settle(self, double variance):
        """Return the order of sketch that usually settles an itemset with this variance."""
        return order_for(&self.judge.threshold, variance, True)

    cdef int settle(
        self, const double* sums, int order, double rounding, Want want, Stats* stats
    ) except -1 nogil:
        """Write one itemset's stats, and return whether its sums prove them."""
        cdef double min_count = self.judge.threshold.min_count
        cdef Column column
        cdef MomentSketch sketch
        cdef Vector no_rows = plain_vector(NULL, 0)
        stats.mean, stats.variance = sums[0], sums[1] / 4
        if want != EVERYTHING and stats.mean * (1 + rounding) < self.judge.threshold.mean_floor:
            return True
        if self.judge.threshold.measure != PROBABILISTIC or stats.variance == 0:
            column.stats = stats[0]
            is_frequent(&self.judge, &no_rows, &column, min_count, want)
            stats[0] = column.stats
            return True
        if self.judge.threshold.tau == 1:
            stats.support = sums[1 + 2 * order]
            stats.frequentness = 1
            return want != EVERYTHING or stats.support >= min_count
        if settle_by_bounds(&self.judge.threshold, stats, rounding, min_count, want):
            return True
        if stats.variance < tuning.LEAST_VARIANCE_TO_INVERT:
            return False
        sketch.order, sketch.mean = order, stats.mean
        memcpy(sketch.W, sums + 1, order * sizeof(double))
        memcpy(sketch.U, sums + 1 + order, order * sizeof(double))
        return settle_by_sketch(
            &self.judge.grids, &sketch, rounding, &self.judge.threshold, min_count, want, stats
        )

    def convolve(self, left, right):
        """Return each itemset's band over two partitions together, from its band in each."""
        cdef _PackedBands a = _PackedBands(*left), b = _PackedBands(*right)
        cdef int64_t[::1] starts = np.empty(a.n, np.int64), offsets = np.zeros(a.n + 1, np.int64)
        cdef BandStack* stack = &self.judge.bands
        cdef double* masses
        cdef Py_ssize_t i
        cdef Band band
        with nogil:
            for i in range(a.n):
                begin_sum(stack, cutoff_for(&self.judge.threshold), &self.judge.meter)
                add_band(stack, a.at(i))
                add_band(stack, b.at(i))
                finish_sum(stack, &band)
                starts[i], offsets[i + 1] = band.start, offsets[i] + band.n
                masses = <double*>extend(&self.masses, offsets[i + 1] * sizeof(double))
                memcpy(masses + offsets[i], band.mass, band.n * sizeof(double))
        block = hand_over(&self.masses, offsets[a.n] * sizeof(double))
        return starts.base, offsets.base, np.ndarray(offsets[a.n], np.float64, block)

    def settle_bands(self, bands, double[:, ::1] stats not None):
        """Complete and return the stats that `settle_sketches` left, from the whole bands."""
        cdef _PackedBands whole = _PackedBands(*bands)
        cdef const Threshold* threshold = &self.judge.threshold
        cdef Stats* row
        cdef Py_ssize_t i
        cdef double n_certain
        with nogil:
            for i in range(whole.n):
                row = <Stats*>&stats[i, 0]
                n_certain = row.support
                settle_by_band(whole.at(i), threshold, threshold.min_count, row)
                if threshold.tau == 1:
                    row.support = n_certain
        return stats.base


@cython.final
cdef class _PackedBands:
    """Many bands, in the three arrays in which they travel."""
    cdef const int64_t[::1] starts, offsets
    cdef const double[::1] masses
    cdef Py_ssize_t n

    def __init__(self, starts, offsets, masses):
        self.starts, self.offsets, self.masses = starts, offsets, masses
        self.n = len(starts)

    cdef inline Band at(self, Py_ssize_t i) noexcept nogil:
        return Band(
            &self.masses[self.offsets[i]], self.starts[i], self.offsets[i + 1] - self.offsets[i]
        )
