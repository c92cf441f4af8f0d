# Build a moment sketch, and sum the series that turns one into tail probabilities.
# _stats/sketch.pxd prepares the series, and docs/method.md derives it.

cdef enum:
    SKETCH_BLOCK = 64  # vectors summed at a time, which bounds the rounding error

cdef extern from * nogil:
    const double TWO_PI "6.283185307179586"


cdef inline void add_higher_powers(vec p, int order, vec* even, vec* odd) noexcept nogil:
    """With v = p(1 - p), add v^(k + 1) to even[k] and p * v^(k + 1) to odd[k], from k = 1."""
    cdef vec variance = variance_of(p), power = variance, factor = variance
    cdef int k, first = 1
    if order <= 5:  # starting from the square saves multiplications, but takes a register
        factor, first = variance * variance, 2
        even[1] += factor
        odd[1] += p * factor
    for k in range(first, order):
        odd[k] += power * (p * factor)
        even[k] += power * factor
        power *= variance


cdef inline void sketch_to_order(Vector vector, int order, MomentSketch* out) noexcept nogil:
    """Sum the powers a block at a time, and write them to the sketch as W and U."""
    cdef vec[2][MAX_ORDER] even, odd
    cdef vec[MAX_ORDER] even_total, odd_total
    cdef vec p, mean, summed, mean_total = splat(0), lost = splat(0)
    cdef Py_ssize_t i, stop, start = 0, n = n_vectors(vector.n)
    cdef double scale = 4
    # A low order has so few sums that each addition would wait for the last, so they are doubled.
    cdef int j, k, n_chains = 2 if order <= 3 else 1
    for k in range(1, order):
        even_total[k], odd_total[k] = splat(0), splat(0)
    while start < n:
        mean = lost
        for k in range(1, order):
            for j in range(n_chains):
                even[j][k], odd[j][k] = splat(0), splat(0)
        i, stop = start, min(start + SKETCH_BLOCK, n)
        while i < stop:
            for j in range(PAD // LANES):
                p = probabilities(vector, i + j)
                mean += p
                add_higher_powers(p, order, even[j % n_chains], odd[j % n_chains])
            i += PAD // LANES
        for k in range(1, order):
            for j in range(n_chains):
                even_total[k] += even[j][k]
                odd_total[k] += odd[j][k]
        summed = mean_total + mean  # Kahan's sum
        lost = mean - (summed - mean_total)
        mean_total = summed
        start += SKETCH_BLOCK
    out.order = order
    out.mean = total(mean_total)
    for k in range(1, order):
        scale *= 4
        out.W[k] = scale * total(even_total[k])
        out.U[k] = scale * total(2 * odd_total[k] - even_total[k])


cdef void refine_sketch(const Vector* vector, int order, MomentSketch* out) noexcept nogil:
    """Raise the vector's sketch from order 1 to at least `order`, and make its mean more accurate.

    It leaves W[0] and U[0] as they are. It is one pass, with about 3 * order products a row.
    """
    if order <= 2:
        sketch_to_order(vector[0], 2, out)
    elif order == 3:
        sketch_to_order(vector[0], 3, out)
    elif order == 4:
        sketch_to_order(vector[0], 4, out)
    elif order == 5:
        sketch_to_order(vector[0], 5, out)
    elif order == 6:
        sketch_to_order(vector[0], 6, out)
    elif order <= 8:
        sketch_to_order(vector[0], 8, out)
    else:
        sketch_to_order(vector[0], MAX_ORDER, out)


cdef inline vec exp_of_minus(vec x) noexcept nogil:
    """Return e^-x for x >= 0, within 1e-13: a Taylor series at x / 64, squared six times."""
    cdef vec r = x * (1.0 / 64), r2 = r * r, r4 = r2 * r2
    cdef vec low = 1 + r + r2 * (1.0 / 2 + r * (1.0 / 6))
    cdef vec high = 1.0 / 24 + r * (1.0 / 120) + r2 * (1.0 / 720 + r * (1.0 / 5040))
    cdef vec y = low + r4 * (high + r4 * (1.0 / 40320))
    cdef int _k
    for _k in range(6):
        y *= y
    return 1 / y


cdef inline vec sine_of_turns(vec turns) noexcept nogil:
    """Return sin(2 pi turns), within 1e-13, by a Chebyshev series of degree 17."""
    cdef double rounder = 6755399441055744.0  # 1.5 * 2^52: adding it drops the fraction
    cdef vec x = turns - ((turns + rounder) - rounder), x2 = x * x, x4 = x2 * x2
    cdef vec result = 3.8181803783555015 - 0.711569284549371 * x2 + 0.09083231014263775 * x4
    result = result * x4 + (42.0586659708245 - 15.094356491745613 * x2)
    result = result * x4 + (81.60524922591785 - 76.705858144242 * x2)
    return x * (result * x4 + (6.283185307176628 - 41.3417022396886 * x2))


cdef void sketched_tails(
    const MomentSketch* sketch, const Grid* grid, double decay, double rounding, double mean_error,
    double excess, double other_excess, Tails* out,
) noexcept nogil:
    """Write P(S >= m) for three counts m, and a bound on their error, to `out`.

    A count is given by its excess, mean - m + 1/2. The counts are that of `excess`, the one above
    it and, above order 1, that of `other_excess`. Terms are summed until |phi| < e^-decay, and
    there are at most MAX_TERMS, whatever the number of rows. `rounding` is the relative error of
    the sketch's sums, and `mean_error` the absolute error of its mean.

    The work is cut into short loops, whose turns the processor can overlap.
    """
    cdef double[MAX_TERMS] moduli, phases, deviations
    cdef vec exponent, phase, modulus, deviation, amplitude, turn
    cdef vec at = splat(0), above = splat(0), other = splat(0), error = splat(0)
    cdef Py_ssize_t i, v, n = 0
    cdef int k
    # First -log |phi_K| and arg phi_K at each point, until the modulus is negligible.
    while n == 0 or (n < grid.n_terms and sketch.W[0] * grid.sine_squared[n - 1] < 2 * decay):
        exponent, phase = splat(0), splat(0)
        for k in range(sketch.order):
            exponent += sketch.W[k] * load(&grid.modulus[k][n])
            phase += sketch.U[k] * load(&grid.phase[k][n])
        store(&moduli[n], exponent)
        store(&phases[n], phase)
        n += LANES
    # Then the moduli, and what cutting the series may have cost.
    for v in range(n // LANES):
        i = v * LANES
        modulus = exp_of_minus(load(&moduli[i]))
        # r bounds |log phi - log phi_K|. At order 1, |phi| <= |phi_K|, and so r also bounds
        # |phi / phi_K - 1|. Otherwise e^r - 1 does, which is under r (1 + r)^2 up to r = 5.
        deviation = mean_error * TWO_PI * load(&grid.turn[i]) + sketch.W[0] * (
            load(&grid.remainder[i]) + rounding * load(&grid.sensitivity[i])
        )
        if sketch.order > 1:
            deviation *= (1 + deviation) * (1 + deviation)
        store(&moduli[i], modulus)
        store(&deviations[i], deviation)
        error += modulus * (deviation * load(&grid.weight[i]))
    # Then the tails.
    for v in range(n // LANES):
        i = v * LANES
        amplitude, turn = load(&moduli[i]) * load(&grid.weight[i]), load(&grid.turn[i])
        phase = load(&phases[i])
        at += amplitude * sine_of_turns(phase + excess * turn)
        above += amplitude * sine_of_turns(phase + (excess - 1) * turn)
        if sketch.order > 1:
            other += amplitude * sine_of_turns(phase + other_excess * turn)
    out.at, out.above, out.other = 0.5 + total(at), 0.5 + total(above), 0.5 + total(other)
    # Last, the bound on the terms that were left out.
    i = min(n, grid.n_terms) - 1
    cdef double overshoot = deviations[i] if sketch.order > 1 else 0
    out.error = total(error) + moduli[i] * (1 + overshoot) * grid.later_weight[i]
    if not overshoot <= 5 * (1 + 5) ** 2:  # r is over 5
        out.error = 1
