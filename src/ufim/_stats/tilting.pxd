# Find the support at an extreme tau from a moment sketch, with a proven relative error.
#
# sketch.pxd gives a tail to an absolute error, which is of no use if tau is 1e-12. But the sketch's
# series hold at complex points too. On the line zeta = theta + it they describe S tilted by
# e^(theta S), which moves its mean out to the tail in question. There every term is about as small
# as the tail, and so are the errors. A lower tail is the upper tail of -S, for which `sign` is -1.
#
# `expand` makes the series for a guess at the support, and `compare_tail` reads it one count
# further at a time until the tail crosses the level that tau asks for. docs/method.md has the
# bounds.

from libc.math cimport M_PI, ceil, cos, exp, expm1, fabs, log, sin, sinh, sqrt

from ufim._base.tolerances cimport most_variance
from ufim._kernels.types cimport MAX_ORDER, MAX_TERMS, MomentSketch
from ufim._stats cimport native_tuning as tuning
from ufim._stats.criterion cimport Threshold, small_tail

cdef enum:
    MOST_STEPS = 200  # from the first guess to the support

cdef extern from * nogil:
    const double WIDEST_SQUARE "0.85"  # of |sinh(zeta / 2)|; the series converge below 1
    const double WIDEST_TILT "1.6"  # which comes to about that

# A tail, in units of the level that tau asks for, is the real part of the sum of the terms.
cdef struct TiltedSeries:
    double complex terms[MAX_TERMS]
    int n_terms
    double theta, first_angle  # the terms' t are the odd multiples of that angle
    double error  # of the terms
    double alias_above  # from the mass a period or more above the count
    double alias_below  # and below it


cdef inline int order_to_tilt(const Threshold* threshold, double variance) noexcept nogil:
    """Return the least order whose error is usually small beside the step between two tails."""
    cdef double z = fabs(threshold.z), square = (z * z + 2) / (4 * variance)
    cdef double error = 4 * variance * square ** 3, step = z / sqrt(variance)
    cdef int order = 2
    while order < MAX_ORDER and error > tuning.SERIES_SHARE * step * (2 * order + 2):
        order += 1
        error *= square
    return order


cdef inline double complex on_unit_circle(double angle) noexcept nogil:
    return cos(angle) + 1j * sin(angle)


cdef inline double complex centred_cumulants(
    const MomentSketch* sketch, double sign, double complex zeta, double complex half_sinh,
    double complex half_cosh,
) noexcept nogil:
    """Return log E e^(zeta (S - mean)), to the sketch's order."""
    cdef double complex x = -half_sinh * half_sinh, power = 1, integral = zeta / 2, total = 0
    cdef double complex product = half_sinh * half_cosh
    cdef double half_reciprocal
    cdef int k
    for k in range(sketch.order):
        half_reciprocal = 0.5 / (k + 1)
        integral = ((2 * k + 1.0) * integral - power * product) * half_reciprocal
        power *= x
        total += sign * sketch.U[k] * integral - sketch.W[k] * half_reciprocal * power
    return total


cdef inline bint expand(
    const MomentSketch* sketch, double rounding, double mean_error, double sign, double level,
    double distance, TiltedSeries* series,
) noexcept nogil:
    """Write the series for the tail that is `distance` from the mean, with its error bounds.

    series.theta must be set. Return False if the series do not converge at that tilt.
    """
    cdef double theta = series.theta, log_level = log(level), variance = sketch.W[0] / 4
    cdef double share = tuning.ROUGH_CUT_SHARE if sketch.order == 1 else tuning.CUT_SHARE
    cdef double negligible = theta * share
    cdef double bennett = most_variance(variance, rounding) * (expm1(2 * theta) - 2 * theta)
    cdef double log_above = bennett - 2 * theta * (distance - mean_error)
    cdef double period = 2 * ceil((max(log_above, 0.0) - log_level - log(negligible)) / theta / 2)
    series.alias_below = exp(-theta * period - log_level)
    series.alias_above = exp(log_above - theta * period - log_level)

    cdef double sh = sinh(theta / 2), ch = sqrt(1 + sh * sh)
    cdef double s, c, angle, square, remainder, size, most = 0
    cdef double complex zeta, half_sinh, exponent
    cdef int i, _k, order = sketch.order
    cdef double complex half_turn = on_unit_circle(M_PI / period / 2)
    cdef double complex turn = half_turn * half_turn
    series.error, series.n_terms, series.first_angle = 0, 0, M_PI / period
    for i in range(MAX_TERMS):
        angle = (2 * i + 1) * series.first_angle
        s, c = half_turn.imag, half_turn.real
        half_turn *= turn
        square = sh * sh + s * s
        if not (square < WIDEST_SQUARE and angle < M_PI):
            break
        zeta, half_sinh = theta + 1j * angle, sh * c + 1j * (ch * s)
        exponent = centred_cumulants(sketch, sign, zeta, half_sinh, ch * c + 1j * (sh * s))
        exponent -= zeta * distance + log_level
        remainder = sketch.W[order - 1] * square * (
            1.0 / (2 * order + 2) + sqrt(square / (1 - square)) / (2 * order + 3)
        )
        for _k in range(order):
            remainder *= square
        remainder = (remainder + (theta + angle) * 4 * rounding * sketch.W[0]) / (1 - square)
        remainder += (theta + angle) * mean_error
        size = exp(exponent.real)
        # The term is at most e^remainder times its size, and e^r <= 1 + r + r^2 below r = 1.
        most = size * (1 + remainder * (1 + remainder) if remainder < 1 else exp(remainder))
        series.terms[i] = on_unit_circle(exponent.imag) * half_sinh.conjugate()
        series.terms[i] *= size / (period * square)
        series.error += (most - size) / (period * sqrt(square))
        series.n_terms += 1
        if most < negligible:
            break
    series.error += most * log(period / max(2 * series.n_terms - 1, 1)) / 2
    return series.n_terms > 0


cdef inline int compare_tail(const TiltedSeries* series, int n_outwards) noexcept nogil:
    """Compare the tail that is so many counts further from the mean with the level.

    Return 1 if it is surely above the level, -1 if surely below it, and else 0.
    """
    cdef double tail = 0, scale = exp(-n_outwards * series.theta)
    cdef double error = (series.error + series.alias_above * scale) * scale + series.alias_below
    cdef double complex turn = on_unit_circle(-n_outwards * series.first_angle), factor = turn
    cdef int i
    for i in range(series.n_terms):
        tail += scale * (series.terms[i] * factor).real
        factor *= turn * turn
    return (tail - error > 1) - (tail + error < 1)


cdef inline bint tilted_support(
    const MomentSketch* sketch, double rounding, double mean_error, const Threshold* threshold,
    double* support,
) noexcept nogil:
    """Correct the guess in `support`, and return True, if the result can be proven.

    If it returns False, the guess is unchanged.
    """
    cdef TiltedSeries series
    cdef double sign = 1 if threshold.tau <= 0.5 else -1, z = fabs(threshold.z)
    cdef double variance = sketch.W[0] / 4, skew = -sign * sketch.U[0] / sketch.W[0]
    series.theta = z / (sqrt(variance) + skew * z / 3)  # near the saddle point; any would do
    if not 0 < series.theta < WIDEST_TILT:
        return False
    if sketch.order == 1 and z ** 3 > 4 * sqrt(variance):  # its error would hide most steps
        return False
    cdef double distance = sign * (support[0] - sketch.mean) - 0.5
    if not expand(sketch, rounding, mean_error, sign, small_tail(threshold), distance, &series):
        return False
    cdef int first_side = compare_tail(&series, 0), side = first_side, n_steps = 0
    while side == first_side != 0 and n_steps < MOST_STEPS:
        n_steps += 1
        side = compare_tail(&series, first_side * n_steps)
    if side * first_side != -1:
        return False
    support[0] += sign * (n_steps - 1 if first_side > 0 else -n_steps)  # the last above the level
    return True
