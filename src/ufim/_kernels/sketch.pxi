# Building the moment sketch, and summing the series that inverts it. See docs/method.md.

cdef enum:
    SKETCH_BLOCK = 64  # vectors summed at a time, which bounds the rounding error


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
            spread = p - p * p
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
    elif order <= 10:
        sketch_to_order(vector, 10, out)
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
    cdef vec x = (turns - ((turns + rounder) - rounder)) * 6.283185307179586
    cdef vec x2 = x * x, x4 = x2 * x2, result = splat(0)
    cdef double[14] coefficients
    cdef int k
    coefficients[0] = 1
    for k in range(1, 14):
        coefficients[k] = -coefficients[k - 1] / (2 * k * (2 * k + 1))
    for k in range(6, -1, -1):
        result = result * x4 + (coefficients[2 * k] + coefficients[2 * k + 1] * x2)
    return x * result


cdef void expand(const MomentSketch* sketch, const Grid* grid, double decay, Series* out) noexcept nogil:
    """Evaluate the characteristic function until its modulus is below exp(-decay)."""
    cdef double[MAX_TERMS] moduli
    cdef double[MAX_ORDER] halved_reciprocals
    cdef vec sine_squared, exponent, phase, modulus, amplitude, error = splat(0)
    cdef Py_ssize_t last, i = 0
    cdef int k, top = sketch.order - 1
    for k in range(MAX_ORDER):
        halved_reciprocals[k] = 0.5 / (k + 1)
    while True:
        sine_squared = load(&grid.sine_squared[i])
        exponent = splat(0)
        phase = splat(0)
        for k in range(top, -1, -1):
            exponent = exponent * sine_squared + sketch.W[k] * halved_reciprocals[k]
            phase += sketch.U[k] * load(&grid.integral[k][i])
        modulus = exp_of_minus(exponent * sine_squared)
        amplitude = modulus * load(&grid.weight[i])
        error += amplitude * load(&grid.remainder[top][i])
        store(&moduli[i], modulus)
        store(&out.amplitude[i], amplitude)
        store(&out.phase[i], phase)
        i += LANES
        if i >= grid.n_terms or sketch.W[0] * grid.sine_squared[i - 1] >= 2 * decay:
            break
    last = min(i, grid.n_terms) - 1
    out.grid = grid
    out.n_terms = i
    out.error = sketch.W[top] * total(error) + moduli[last] * grid.later_weight[last]


cdef double tail(const Series* series, double excess) noexcept nogil:
    """P(S >= m), where excess is mean - m + 1/2."""
    cdef vec result = splat(0)
    cdef Py_ssize_t i = 0
    while i < series.n_terms:
        result += load(&series.amplitude[i]) * sine_of_turns(
            load(&series.phase[i]) + excess * load(&series.grid.turn[i])
        )
        i += LANES
    return 0.5 + total(result)
