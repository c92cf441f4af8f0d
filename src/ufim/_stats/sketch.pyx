"""From a moment sketch to tail probabilities with a proven error. See docs/method.md."""

from libc.math cimport M_PI, cos, fabs, log, sin, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MAX_ORDER, MAX_TERMS, Grid
from ufim._base.runtime cimport release, reserve
from ufim._stats.criterion cimport EVERYTHING, FREQUENTNESS

cdef double FREQUENTNESS_ERROR = 9e-11
cdef double LONGEST_PERIOD = 1e12  # that the cache of grids has room for
cdef double WIDEST_SINE = 0.92  # beyond it the series converge too slowly to be of use


cdef void release_grids(Grids* grids) noexcept nogil:
    cdef int i
    for i in range(N_PERIODS):
        if grids.by_period[i].capacity:
            release(&grids.by_period[i])


cdef void merge_sketches(MomentSketch* total, const MomentSketch* part) noexcept nogil:
    cdef int k
    total.order = min(total.order, part.order)
    total.mean += part.mean
    for k in range(total.order):
        total.W[k] += part.W[k]
        total.U[k] += part.U[k]


cdef int order_for(double variance) noexcept nogil:
    """The least order that usually gives frequentness in full. Only speed depends on it."""
    cdef double[7] least_sigmas = [133, 26.5, 12.2, 7.9, 6.1, 4.4, 3.7]
    cdef int[8] orders = [2, 3, 4, 5, 6, 8, 10, MAX_ORDER]
    cdef int i, n_failed = 0
    for i in range(7):
        n_failed += variance <= least_sigmas[i] * least_sigmas[i]
    return orders[n_failed]


cdef void fill_term(Grid* grid, Py_ssize_t i, double period) noexcept nogil:
    cdef double s = sin(M_PI * (i + 0.5) / period), c = cos(M_PI * (i + 0.5) / period)
    # J runs downwards from zero, from so high an order that the false start is forgotten.
    cdef int k, start = MAX_ORDER + 1 + <int>(-20 / log(s))
    cdef double scaled = 0, power = s * s  # scaled is J_k / s^(2k + 1)
    grid.turn[i] = (i + 0.5) / period
    grid.sine_squared[i] = s * s
    grid.weight[i] = 1 / (period * s)
    for k in range(start, 1, -1):
        scaled = (2 * k * scaled * s * s + c) / (2 * k - 1)
        if k - 1 <= MAX_ORDER:
            grid.integral[k - 2][i] = scaled
    for k in range(1, MAX_ORDER + 1):
        grid.integral[k - 1][i] *= power * s / (2 * M_PI)
        power *= s * s
        grid.remainder[k - 1][i] = power / (c * c) * (1.0 / (2 * k + 2) + s / ((2 * k + 3) * c))


cdef void fill_grid(Grid* grid, double period) noexcept nogil:
    cdef Py_ssize_t i = 0
    memset(grid, 0, sizeof(Grid))
    while i < MAX_TERMS and sin(M_PI * (i + 0.5) / period) < WIDEST_SINE:
        fill_term(grid, i, period)
        # The weights of all later terms: 1 / (period * s_j) <= 1 / (2j + 1), integrated.
        grid.later_weight[i] = log(period / (2 * i + 1)) / 2
        i += 1
    grid.n_terms = i


cdef inline const Grid* grid_for(Grids* grids, double least_period) except NULL nogil:
    """Periods are 4, 5, 6 or 7 times a power of two: a double cut to two bits of mantissa."""
    cdef uint64_t bits
    cdef double period = least_period if 8 < least_period < LONGEST_PERIOD else 8
    memcpy(&bits, &period, sizeof(double))
    bits = (bits >> 50) + 1
    cdef Buffer* memory = &grids.by_period[bits - (1023 + 3) * 4]
    if not memory.capacity:
        bits <<= 50
        memcpy(&period, &bits, sizeof(double))
        fill_grid(<Grid*>reserve(memory, sizeof(Grid)), period)
    return <Grid*>memory.data


cdef int invert(
    Grids* grids, const MomentSketch* sketch, double reach, double rounding, Series* series
) except -1 nogil:
    """Prepare P(S >= m) for every m with |mean - m + 1/2| <= reach.

    rounding bounds the relative error of the sketch's sums. Above order 1 the mean is a
    compensated sum, and so more accurate than that.
    """
    cdef bint rough = sketch.order == 1
    cdef double variance = sketch.W[0] / 4, sigma = sqrt(variance)
    cdef double aliasing = 1e-5 if rough else 1e-12
    cdef double exponent = 12.21 if rough else 28.33  # at least log(2 / aliasing)
    cdef double period = reach + exponent / 3 + sqrt(exponent * (exponent / 9 + 2 * variance))
    cdef double mean_error = sketch.mean * (rounding if rough else 1.5e-14)
    kernels.expand(sketch, grid_for(grids, period), exponent, series)
    if not period < LONGEST_PERIOD:
        series.error = 1
    series.error += aliasing + 4 * rounding + 0.5 * mean_error / sigma + 1e-12
    return 0


cdef int settle_by_sketch(
    Grids* grids, const MomentSketch* sketch, double rounding, const Threshold* threshold, double min_count,
    Want want, Stats* stats,
) except -1 nogil:
    """Return whether the sketch proves all that is wanted; if so it is in stats."""
    cdef Series series
    cdef double mean = sketch.mean, variance = sketch.W[0] / 4, level = threshold.least_upper_tail
    cdef double excess = mean - min_count + 0.5
    cdef double support = <int64_t>likely_support(
        threshold, mean, sqrt(variance), -sketch.U[0] / sketch.W[0]
    )
    cdef double reach = fabs(mean - support) + 2.5
    cdef bint saturated = negligible_beyond(fabs(excess) + 0.499, variance)
    cdef bint invert_frequentness = want >= FREQUENTNESS and not saturated
    if invert_frequentness and sketch.order > 1:
        reach = max(reach, fabs(excess))
    invert(grids, sketch, reach, rounding, &series)

    cdef double at = kernels.tail(&series, mean - support + 0.5)
    cdef double above = kernels.tail(&series, mean - support - 0.5)
    if at < level:
        support -= 1
        at, above = kernels.tail(&series, mean - support + 0.5), at
    elif above >= level:
        support += 1
        at, above = above, kernels.tail(&series, mean - support - 0.5)
    cdef bint at_least = at - series.error >= level, at_most = above + series.error < level
    stats.support = support
    if want != EVERYTHING and at_most and support < min_count:
        return True
    if not (at_least and at_most):
        return False
    if not invert_frequentness:
        stats.frequentness = excess > 0
        return True
    if not series.error <= FREQUENTNESS_ERROR:
        return False
    stats.frequentness = min(max(kernels.tail(&series, excess), 0.0), 1.0)
    return True
