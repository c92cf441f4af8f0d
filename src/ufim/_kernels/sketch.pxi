# Building the moment sketch, and summing the series that inverts it. See docs/method.md.

cdef enum:
    SKETCH_BLOCK = 64  # vectors summed at a time, which bounds the rounding error

cdef extern from * nogil:
    const double TWO_PI "6.283185307179586"


cdef inline void sketch_to_order(Vector vector, int order, MomentSketch* out) noexcept nogil:
    cdef vec[MAX_ORDER] even, odd, even_total, odd_total
    cdef vec p, spread, power, mean, summed, mean_total = splat(0), lost = splat(0)
    cdef Py_ssize_t i, start = 0, n = n_vectors(vector.n)
    cdef double scale = 1
    cdef int k
    for k in range(order):
        even_total[k] = splat(0)
        odd_total[k] = splat(0)
    while start < n:
        mean = lost
        for k in range(order):
            even[k] = splat(0)
            odd[k] = splat(0)
        for i in range(start, min(start + SKETCH_BLOCK, n)):
            p = probabilities(vector, i)
            spread = p * (1 - p)
            power = spread
            mean += p
            for k in range(order):
                even[k] += power
                odd[k] += power * p
                power *= spread
        for k in range(order):
            even_total[k] += even[k]
            odd_total[k] += odd[k]
        summed = mean_total + mean  # Kahan's sum
        lost = mean - (summed - mean_total)
        mean_total = summed
        start += SKETCH_BLOCK
    out.order = order
    out.mean = total(mean_total)
    for k in range(order):
        scale *= 4
        out.W[k] = scale * total(even_total[k])
        out.U[k] = scale * total(2 * odd_total[k] - even_total[k])


cdef void sketch(Vector vector, int order, MomentSketch* out) noexcept nogil:
    """Sketch to at least the given order."""
    if order <= 2:
        sketch_to_order(vector, 2, out)
    elif order == 3:
        sketch_to_order(vector, 3, out)
    elif order == 4:
        sketch_to_order(vector, 4, out)
    elif order == 5:
        sketch_to_order(vector, 5, out)
    elif order == 6:
        sketch_to_order(vector, 6, out)
    elif order <= 8:
        sketch_to_order(vector, 8, out)
    else:
        sketch_to_order(vector, MAX_ORDER, out)


cdef inline vec exp_of_minus(vec x) noexcept nogil:
    """Within 1e-13 for x >= 0: a Taylor series at x / 64, squared six times."""
    cdef vec r = x * (1.0 / 64), r2 = r * r, r4 = r2 * r2
    cdef vec low = r + r2 * (1.0 / 2 + r * (1.0 / 6))
    cdef vec high = 1.0 / 24 + r * (1.0 / 120) + r2 * (1.0 / 720 + r * (1.0 / 5040))
    # exp(r) - 1 keeps its digits through the squarings.
    cdef vec y = low + r4 * (high + r4 * (1.0 / 40320))
    cdef int _k
    for _k in range(6):
        y = y * (y + 2)
    return 1 / (y + 1)


cdef inline vec sine_of_turns(vec turns) noexcept nogil:
    """sin(2 pi turns), within 1e-14, by its Taylor series on [-pi, pi]."""
    cdef double rounder = 6755399441055744.0  # 1.5 * 2^52: adding it drops the fraction
    cdef vec x = (turns - ((turns + rounder) - rounder)) * TWO_PI
    cdef vec x2 = x * x, x4 = x2 * x2, result = splat(0)
    cdef double[14] coefficients
    cdef int k
    coefficients[0] = 1
    for k in range(1, 14):
        coefficients[k] = -coefficients[k - 1] / (2 * k * (2 * k + 1))
    for k in range(6, -1, -1):
        result = result * x4 + (coefficients[2 * k] + coefficients[2 * k + 1] * x2)
    return x * result


cdef inline void to_chebyshev(const double* sums, int order, double* moments) noexcept nogil:
    """From the sums of w^(k + 1) to those of w * T_k(2w - 1), by T's three-term recurrence."""
    cdef double[MAX_ORDER] current, previous
    cdef int i, k
    moments[0] = sums[0]
    for k in range(order - 1):
        previous[k], current[k] = sums[k], 2 * sums[k + 1] - sums[k]
    for i in range(1, order):
        moments[i] = current[0]
        for k in range(order - 1 - i):
            previous[k], current[k] = current[k], 4 * current[k + 1] - 2 * current[k] - previous[k]


cdef inline void sum_series(
    const MomentSketch* sketch, int order, const Grid* grid, double decay, double rounding,
    double mean_error, double excess, double other_excess, Tails* out,
) noexcept nogil:
    cdef double[MAX_ORDER] even, odd
    cdef double[MAX_TERMS] envelopes, remainders
    cdef vec turn, exponent, phase, modulus, amplitude, remainder, deviation
    cdef vec at = splat(0), above = splat(0), other = splat(0), error = splat(0)
    cdef Py_ssize_t last, i = 0
    cdef int k
    to_chebyshev(sketch.W, order, even)
    to_chebyshev(sketch.U, order, odd)
    while True:
        turn, exponent, phase = load(&grid.turn[i]), splat(0), splat(0)
        for k in range(order):
            exponent += even[k] * load(&grid.modulus[k][i])
            phase += odd[k] * load(&grid.phase[k][i])
        # A bound on |log phi - log phi_K|, and from it one on |phi / phi_K - 1|.
        remainder = mean_error * TWO_PI * turn + sketch.W[0] * (
            load(&grid.remainder[order - 1][i]) + rounding * load(&grid.sensitivity[order - 1][i])
        )
        if order == 1:
            modulus = exp_of_minus(sketch.W[0] / 2 * load(&grid.sine_squared[i]))
            deviation = remainder
            store(&envelopes[i], modulus)
        else:
            modulus = exp_of_minus(exponent)
            deviation = remainder * (1 + remainder) * (1 + remainder)  # e^r - 1 at most, to r = 5
            store(&envelopes[i], modulus + modulus * deviation)
            store(&remainders[i], remainder)
        amplitude = modulus * load(&grid.weight[i])
        error += amplitude * deviation
        at += amplitude * sine_of_turns(phase + excess * turn)
        above += amplitude * sine_of_turns(phase + (excess - 1) * turn)
        if order > 1:
            other += amplitude * sine_of_turns(phase + other_excess * turn)
        i += LANES
        if i >= grid.n_terms or sketch.W[0] * grid.sine_squared[i - 1] >= 2 * decay:
            break
    last = min(i, grid.n_terms) - 1
    out.at, out.above, out.other = 0.5 + total(at), 0.5 + total(above), 0.5 + total(other)
    out.error = total(error) + envelopes[last] * grid.later_weight[last]
    if order > 1 and not remainders[last] <= 5:
        out.error = 1


cdef void sketched_tails(
    const MomentSketch* sketch, const Grid* grid, double decay, double rounding, double mean_error,
    double excess, double other_excess, Tails* out,
) noexcept nogil:
    """Sum the inversion's terms until |phi| < e^-decay. The excess of m is mean - m + 1/2."""
    if sketch.order == 1:
        sum_series(sketch, 1, grid, decay, rounding, mean_error, excess, other_excess, out)
    else:
        sum_series(
            sketch, sketch.order, grid, decay, rounding, mean_error, excess, other_excess, out
        )
