# From a moment sketch to tail probabilities with a proven error.
#
# A sketch holds a few power sums of a vector's probabilities. They give the support's
# characteristic function phi, nearly, and a short sum over a grid of points turns that into
# P(S >= m). The grid's `period` must span the distribution. Its tables depend only on the period
# and the sketch's order, so they are cached. docs/method.md derives the series and the error bound.

from libc.math cimport M_PI, fabs, frexp, hypot, ldexp, log, sin, sqrt, tan
from libc.stdint cimport int64_t
from libc.string cimport memset

from ufim._base.runtime cimport Buffer, release, reserve
from ufim._base.tolerances cimport (
    ALIASING, ALIASING_EXPONENT, COMPENSATED_SUM_ERROR, NEGLIGIBLE_TAIL, PROBABILITY_ERROR,
    ROUGH_ALIASING, ROUGH_ALIASING_EXPONENT, SCREENING_SLACK, SERIES_ROUNDING,
)
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MAX_ORDER, MAX_TERMS, Column, Grid, MomentSketch, Stats, Tails
from ufim._stats cimport native_tuning as tuning
from ufim._stats.bernstein cimport bernstein_radius, negligible_beyond
from ufim._stats.criterion cimport DECISION, EVERYTHING, FREQUENTNESS, Threshold, Want
from ufim._stats.tilting cimport order_to_tilt, tilted_support

cdef extern from * nogil:
    const double SHORTEST_PERIOD "8.0"
    const double LONGEST_PERIOD "1e12"  # that the cache of grids has room for
    const double WIDEST_SINE "0.92"  # beyond it the series converge too slowly to be of use
    const double FORGOTTEN_EXPONENT "44.0"  # e^-44 is far under a double's rounding

cdef enum:
    N_PERIODS = 160  # four for each power of two

# The inversion's grids, built as they are first needed. All zeros is an empty cache.
cdef struct Grids:
    Buffer by_period[N_PERIODS]  # a Grid for each order
    unsigned short filled[N_PERIODS]  # a bit for each order


cdef inline void sketch_from_moments(const Column* column, MomentSketch* sketch) noexcept nogil:
    """Make the sketch of order 1, the rough sketch, from a column that has been measured."""
    sketch.order = 1
    sketch.mean = column.stats.mean
    sketch.W[0] = 4 * column.stats.variance
    sketch.U[0] = 8 * column.third - sketch.W[0]


cdef inline bint needs_tail(
    const Threshold* threshold, double mean, double variance, double min_count, Want want
) noexcept nogil:
    """Return whether the frequentness must be computed: it is wanted, and is not as good as 0 or 1.
    """
    cdef double to_other_side = max(min_count - mean, mean - (min_count - 1))
    return want >= FREQUENTNESS and not (
        negligible_beyond(to_other_side - SCREENING_SLACK * mean, variance)
        or (want == FREQUENTNESS and threshold.most_lower_tail < NEGLIGIBLE_TAIL)
    )


cdef inline double likely_support(
    const Threshold* threshold, const MomentSketch* sketch
) noexcept nogil:
    """Guess the probabilistic support by the Cornish-Fisher expansion.

    `skew` is the third cumulant over the variance.
    """
    cdef double z = threshold.z, sigma = sqrt(sketch.W[0] / 4), skew = -sketch.U[0] / sketch.W[0]
    return sketch.mean + 0.5 - z * sigma + (z * z - 1) / 6 * skew


cdef inline void release_grids(Grids* grids) noexcept nogil:
    cdef int i
    for i in range(N_PERIODS):
        if grids.by_period[i].capacity:
            release(&grids.by_period[i])
            grids.filled[i] = 0


cdef inline bint is_beyond(const Threshold* threshold, double z) noexcept nogil:
    """Return whether tau, unless it is 1, is over z standard deviations out on either side."""
    return fabs(threshold.z) > z and threshold.tau < 1


cdef inline int order_for(
    const Threshold* threshold, double variance, bint with_tail
) noexcept nogil:
    """Return the least order that usually proves the support and, `with_tail`, the frequentness.

    Only speed depends on it: a sketch that proves too little is made again at a higher order.
    """
    # orders[i] is enough where sigma is above least_sigmas[i].
    cdef double[6] least_sigmas = [80, 15, 6.9, 4.6, 3.8, 3.3]
    cdef int[7] orders = [2, 3, 4, 5, 6, 8, MAX_ORDER]
    cdef int i, n_failed = 0
    for i in range(6):
        n_failed += variance <= least_sigmas[i] * least_sigmas[i]
    cdef int order = orders[n_failed] if with_tail else orders[n_failed] // 2 + 1
    if is_beyond(threshold, tuning.LEAST_Z_TO_TILT_FIRST):
        return max(order, order_to_tilt(threshold, variance))
    return order


cdef inline void chebyshev_series(double y, int order, double* a, double* b) noexcept nogil:
    """Write the first `order` Chebyshev coefficients of -log |phi| to a, and of arg phi to b.

    The point is y = tan(t / 4). The sums of all later coefficients go to a[order] and b[order].
    """
    # The integrals, over y^(2k + 2) and y^(2k + 3), obey recurrences. These run downwards from
    # zero, from so high an order that the false start is forgotten.
    cdef double z = y * y, scale = 8 * z, a0 = 0, a1 = 0, b0 = 0, b1 = 0, b2 = 0
    cdef int k
    a[order] = b[order] = 0
    for k in range(order + 1 + <int>(-FORGOTTEN_EXPONENT / log(z)), -1, -1):
        a0, a1 = 1.0 / (2 * k + 2) - z * (2 * a0 + z * a1), a0
        b0, b1, b2 = 1.0 / (2 * k + 3) - z * (b0 - z * (b1 + z * b2)), b0, b1
        if k < order:
            a[k], b[k] = a0, b0
        else:
            a[order], b[order] = a0 + z * a[order], b0 + z * b[order]
    a[0] /= 2
    b[0] /= 2
    for k in range(order + 1):
        a[k] *= scale
        b[k] *= 2 * y * scale
        scale *= z


cdef inline void fill_term(Grid* grid, Py_ssize_t i, double period, int order) noexcept nogil:
    """Write the grid's tables at its i-th point."""
    cdef double[MAX_ORDER + 1] a, b
    cdef double power, s = sin(M_PI * (i + 0.5) / period)
    cdef int j, k
    grid.turn[i] = (i + 0.5) / period
    grid.sine_squared[i] = s * s
    grid.weight[i] = 1 / (period * s)
    # The weights of all later terms: 1 / (period * s_j) <= 1 / (2j + 1), integrated.
    grid.later_weight[i] = log(period / (2 * i + 1)) / 2
    chebyshev_series(tan(M_PI * (i + 0.5) / period / 2), order, a, b)
    if order == 1:  # the modulus exp(-W_1 s^2 / 2) is never under the true one
        a[0], a[1] = s * s / 2, a[0] + a[1] - s * s / 2
    grid.remainder[i] = hypot(a[order], b[order])
    for k in range(order):
        power = -1 if k % 2 else 1  # the coefficient of w^j in T_k(2w - 1)
        for j in range(k + 1):
            grid.modulus[j][i] += a[k] * power
            grid.phase[j][i] += b[k] * power / (2 * M_PI)
            grid.sensitivity[i] += 2 * (a[k] + 3 * b[k]) * fabs(power)
            power *= -2.0 * (k + j) * (k - j) / ((2 * j + 1) * (j + 1))


cdef inline const Grid* grid_for(Grids* grids, double period, int order) except NULL nogil:
    """Return the grid of the next longer period that is 4, 5, 6 or 7 times a power of two."""
    if not SHORTEST_PERIOD < period < LONGEST_PERIOD:
        period = SHORTEST_PERIOD
    cdef int exponent
    cdef int multiple = <int>(8 * frexp(period, &exponent)) + 1  # from 5 to 8, of 2^(exponent - 3)
    cdef int slot = 4 * (exponent - 5) + multiple  # the shortest period has the exponent 4
    cdef Grid* grid = <Grid*>reserve(&grids.by_period[slot], MAX_ORDER * sizeof(Grid)) + order - 1
    if not grids.filled[slot] >> order & 1:
        grids.filled[slot] |= 1 << order
        period = ldexp(multiple, exponent - 3)
        memset(grid, 0, sizeof(Grid))
        while grid.n_terms < MAX_TERMS and sin(M_PI * (grid.n_terms + 0.5) / period) < WIDEST_SINE:
            fill_term(grid, grid.n_terms, period, order)
            grid.n_terms += 1
    return grid


cdef inline double mean_error_of(const MomentSketch* sketch, double rounding) noexcept nogil:
    """Bound the error of the mean. Above order 1 it is a compensated sum, and so more accurate."""
    return sketch.mean * (rounding if sketch.order == 1 else COMPENSATED_SUM_ERROR)


cdef inline int invert(
    Grids* grids, const MomentSketch* sketch, double rounding, double count, double other_count,
    Tails* tails,
) except -1 nogil:
    """Write P(S >= m) to `tails` for m = count, count + 1 and, above order 1, other_count.

    tails.error bounds the error of each. `rounding` bounds the relative error of the sketch's sums.
    """
    cdef bint rough = sketch.order == 1
    cdef double exponent = ROUGH_ALIASING_EXPONENT if rough else ALIASING_EXPONENT
    cdef double excess = sketch.mean - count + 0.5, other_excess = sketch.mean - other_count + 0.5
    cdef double reach = max(fabs(excess - 0.5) + 0.5, 0.0 if rough else fabs(other_excess))
    cdef double period = reach + bernstein_radius(sketch.W[0] / 4, exponent)
    kernels.sketched_tails(
        sketch, grid_for(grids, period, sketch.order), exponent, rounding,
        mean_error_of(sketch, rounding), excess, other_excess, tails,
    )
    tails.error += (ROUGH_ALIASING if rough else ALIASING) + SERIES_ROUNDING
    if not period < LONGEST_PERIOD:
        tails.error = 1
    return 0


cdef inline int prove_support(
    Grids* grids, const MomentSketch* sketch, double rounding, double level, double min_count,
    Want want, bint wants_tail, double* support, Tails* tails,
) except -1 nogil:
    """Try the guess in `support`, and then its neighbour. Return whether one is proven.

    The support is i if P(S >= i) reaches `level` and P(S >= i + 1) does not. Where only its side of
    min_count is wanted, the result is just some count on that side. With wants_tail, tails.other is
    left as P(S >= min_count).
    """
    cdef double count = support[0], middle = <int64_t>sketch.mean
    cdef bint at_least, at_most
    cdef int _attempt
    if count < min_count and want != EVERYTHING:  # a count nearer to min_count is easier to judge
        count = min(max(count + 2, middle), min_count - 1)
    elif want == DECISION:
        count = max(min(count - 2, middle), min_count)
    for _attempt in range(2):
        invert(grids, sketch, rounding, count, min_count if wants_tail else count, tails)
        at_least, at_most = tails.at - tails.error >= level, tails.above + tails.error < level
        # A side that is not wanted needs no proof.
        if count < min_count:
            at_least |= want != EVERYTHING
        else:
            at_most |= want == DECISION
        if at_least and at_most:
            support[0] = count
            return True
        if tails.at + tails.error < level:
            count -= 1
        elif tails.above - tails.error >= level:
            count += 1
        else:
            break
    return False


cdef inline int settle_by_sketch(
    Grids* grids, const MomentSketch* sketch, double rounding, const Threshold* threshold,
    double min_count, Want want, Stats* stats,
) except -1 nogil:
    """Return whether the sketch proves all that is wanted, and if so write that to the stats."""
    cdef Tails tails
    cdef double mean = sketch.mean, variance = sketch.W[0] / 4, level = threshold.least_upper_tail
    cdef double support = <int64_t>likely_support(threshold, sketch)
    cdef bint wants_tail = needs_tail(threshold, mean, variance, min_count, want)
    cdef double mean_error = mean_error_of(sketch, rounding)
    # Tilting costs more than the plain inversion, so it comes first only where that seldom works.
    cdef bint tilts_first = is_beyond(threshold, tuning.LEAST_Z_TO_TILT_FIRST)
    cdef bint is_tilted = tilts_first and tilted_support(
        sketch, rounding, mean_error, threshold, &support
    )
    if not is_tilted and not prove_support(
        grids, sketch, rounding, level, min_count, want, wants_tail, &support, &tails
    ):
        if tilts_first or not is_beyond(threshold, tuning.LEAST_Z_TO_TILT):
            return False
        is_tilted = tilted_support(sketch, rounding, mean_error, threshold, &support)
        if not is_tilted:
            return False
    stats.support = support
    if not wants_tail or (support < min_count and want != EVERYTHING):
        # The frequentness is not wanted, or is as good as 0 or 1.
        tails.other, tails.error = mean > min_count - 0.5, 0
    elif is_tilted:
        invert(grids, sketch, rounding, min_count, min_count, &tails)
    stats.frequentness = min(max(tails.other, level if support >= min_count else 0.0), 1.0)
    return tails.error <= PROBABILITY_ERROR
