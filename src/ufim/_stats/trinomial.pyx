"""The probability that a rule holds, by inverting the characteristic function phi of two counts.

Each transaction has one of three outcomes. Of their three counts, the two that vary least are the
axes 0 and 1, with the angles s and t. The third follows from them, and has the angle 0.
`invert_trinomial` takes these steps:

1. `choose_axes` finds, for each axis, a window of counts that holds nearly all the mass.
2. `choose_points` keeps the points (s, t) of the windows' grid where phi is not negligible.
3. `evaluate_at` computes phi there. A heavy row, whose factor is far from 1, is multiplied in.
   Light rows only add to sums of powers, from which a series gives the log of their product.
4. `sum_over_region` turns phi into the probability of the counts at which the rule holds.

docs/method.md has the formulas and the error bounds.
"""

from libc.math cimport M_PI, asin, ceil, exp, fabs, log, sqrt
from libc.string cimport memset

from ufim._base.runtime cimport count_work, extend, reserve
from ufim._base.tolerances cimport ROUNDOFF, RULE_CUTOFF, RULE_SERIES_CUTOFF
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MARGIN, MAX_MIXED_ORDER
from ufim._stats cimport native_tuning as tuning
from ufim._stats.bernstein cimport bernstein_radius
from ufim._stats.tilting cimport on_unit_circle

cdef enum:
    QUEUE_LENGTH = 2048  # rows summed at a time, which bounds the rounding error
    SIDE = MAX_MIXED_ORDER + 1

cdef double LIGHT = 0.25  # rows whose factor is this near to 1 go through the series for its log

# A complex number for each of MARGIN points, as the kernels take them: the real parts come first.
ctypedef double[2 * MARGIN] Complexes

# The counts from low on, `period` of them, hold all but a negligible part of an outcome's mass.
cdef struct Axis:
    int outcome
    Py_ssize_t low, period
    Py_ssize_t n_usual  # rows whose likeliest outcome this is

# MARGIN points of the grid, at s = 2 pi k / period and t = 2 pi (m + 1/2) / period.
cdef struct PointBlock:
    int[MARGIN] k, m
    Complexes x[3]  # x[u] is e^(i angle) - 1, for the angle from axis u to the next
    Complexes y[3]  # and to the one after it
    Complexes product  # of the heavy rows' factors
    Complexes logarithm  # of the product of the light rows' factors

# The points where phi matters.
cdef struct Points:
    PointBlock* blocks
    int n, n_blocks, k_min, k_max, m_max
    double[3] longest  # the largest |x[u]|, discounted where |phi| is small

# Rows that wait to go through a kernel together. They have the same likeliest outcome, and p and q
# are their probabilities of the next axis's outcome and of the one after it.
cdef struct Queue:
    double[QUEUE_LENGTH + MARGIN] p, q
    Py_ssize_t n
    double heaviest  # the furthest that a row's factor is from 1

# The sums of p^i * q^k over the light rows of one outcome, and what they have lost to rounding.
cdef struct MixedMoments:
    double[SIDE][SIDE] sums, lost
    int order


cdef inline double complex get(const double* numbers, Py_ssize_t i) noexcept nogil:
    return numbers[i] + 1j * numbers[MARGIN + i]


cdef inline void put(double* numbers, Py_ssize_t i, double complex value) noexcept nogil:
    numbers[i], numbers[MARGIN + i] = value.real, value.imag


cdef void choose_axes(const RuleRows* rule, Axis* axes) noexcept nogil:
    """Write the three axes, the count that varies least first, each with its window.

    A count's variance is the sum of the other two outcomes' couplings. So the outcome with the
    largest coupling varies least.
    """
    cdef double mean, radius, total = rule.coupling[0] + rule.coupling[1] + rule.coupling[2]
    cdef Py_ssize_t low, high
    cdef int outcome, u
    for outcome in range(3):
        mean = rule.mean[outcome]
        radius = bernstein_radius(total - rule.coupling[outcome], -log(RULE_CUTOFF))
        radius += mean * rule.n * ROUNDOFF
        low = max(<Py_ssize_t>ceil(mean - radius), rule.n_certain[outcome])
        high = min(<Py_ssize_t>(mean + radius), rule.n_possible[outcome])
        u = outcome
        while u > 0 and rule.coupling[axes[u - 1].outcome] < rule.coupling[outcome]:
            axes[u] = axes[u - 1]
            u -= 1
        axes[u] = Axis(outcome, low, high + 1 - low, 0)
    axes[0].period |= 1  # so that k runs as far down as up
    axes[1].period += axes[1].period % 2  # so that the values of t pair up as t and -t


cdef inline double furthest_step(double weight, Py_ssize_t period, double decay) noexcept nogil:
    """Return the step k, up to half the period, at which weight * sin(pi k / period)^2 is decay."""
    return asin(sqrt(min(decay / weight, 1.0))) / M_PI * period


cdef int choose_points(
    const RuleRows* rule, const Axis* axes, Points* points, Buffer* memory, Buffer* spare
) except -1 nogil:
    """List, in `memory`, the points where e^-exponent, which bounds |phi|, is not negligible."""
    cdef double complex[3] halves  # e^(i angle / 2), for the angle from axis u to the next
    cdef double[3] weights
    cdef double exponent, decay = log(axes[0].period * (1 + log(axes[1].period) / 2) / RULE_CUTOFF)
    cdef int u, k, m
    for u in range(3):
        weights[u] = 2 * rule.coupling[axes[(u + 2) % 3].outcome]
    cdef int k_max = <int>furthest_step(weights[2], axes[0].period, decay)
    cdef int n_m = <int>(furthest_step(weights[1], axes[1].period, decay) + 0.5)
    cdef double complex* half_t = <double complex*>reserve(spare, n_m * sizeof(double complex))
    for m in range(n_m):
        half_t[m] = on_unit_circle(-M_PI * (m + 0.5) / axes[1].period)
    memset(points, 0, sizeof(Points))
    for k in range(-k_max, k_max + 1):
        halves[2] = on_unit_circle(M_PI * k / axes[0].period)
        for m in range(n_m):
            halves[0], halves[1] = (half_t[m] * halves[2]).conjugate(), half_t[m]
            exponent = 0
            for u in range(3):
                exponent += weights[u] * halves[u].imag * halves[u].imag
            if exponent < decay:
                add_point(points, memory, k, m, halves, exponent)
    return 0


cdef inline int add_point(
    Points* points, Buffer* memory, int k, int m, const double complex* halves, double exponent
) except -1 nogil:
    """Put one point in the last block, or in a new one."""
    cdef int u, i = points.n % MARGIN
    cdef double discount = 1 / (1 + exponent / 32 * (1 + exponent / 64))  # >= e^(-exponent / 32)
    if i == 0:
        points.n_blocks += 1
        points.blocks = <PointBlock*>extend(memory, points.n_blocks * sizeof(PointBlock))
        memset(&points.blocks[points.n_blocks - 1], 0, sizeof(PointBlock))
    cdef PointBlock* block = &points.blocks[points.n_blocks - 1]
    block.k[i], block.m[i], block.product[i] = k, m, 1
    for u in range(3):
        block.x[u][i] = -2 * halves[u].imag * halves[u].imag
        block.x[u][MARGIN + i] = 2 * halves[u].imag * halves[u].real
        y = &block.y[(u + 1) % 3][i]  # whose angle is the same, backwards
        y[0], y[MARGIN] = block.x[u][i], -block.x[u][MARGIN + i]
        points.longest[u] = max(points.longest[u], 2 * fabs(halves[u].imag) * discount)
    points.k_min, points.k_max = min(points.k_min, k), max(points.k_max, k)
    points.n, points.m_max = points.n + 1, max(points.m_max, m)
    return 0


cdef int empty_queue(
    Queue* queue, MixedMoments* moments, int usual, Points* points, WorkMeter* meter
) except -1 nogil:
    """Take in the rows of one queue: multiply by their factors, or add to their mixed moments.

    `usual` is the axis of their likeliest outcome.
    """
    cdef double[SIDE * SIDE] sums
    cdef double addend, total, heaviest = max(queue.heaviest, RULE_SERIES_CUTOFF)
    cdef int order = 1 + <int>ceil(log(RULE_SERIES_CUTOFF) / log(min(heaviest, LIGHT)))
    cdef Py_ssize_t i, k, place = 0, n = queue.n, n_moments = order * order // 2
    queue.n, queue.heaviest = 0, 0
    if heaviest > LIGHT or (moments.order == 0 and n * tuning.MOMENTS_WORTH_A_ROW < n_moments):
        for i in range(points.n_blocks if n else 0):
            block = &points.blocks[i]
            kernels.multiply_factors(
                queue.p, queue.q, n, block.x[usual], block.y[usual], MARGIN, block.product
            )
        return count_work(meter, n * points.n)
    memset(&queue.p[n], 0, MARGIN * sizeof(double))
    memset(&queue.q[n], 0, MARGIN * sizeof(double))
    kernels.mixed_moments(queue.p, queue.q, n, order, sums)
    moments.order = max(moments.order, order)
    for i in range(order + 1):
        for k in range(order + 1 - i):
            addend = sums[place] + moments.lost[i][k]  # Kahan's sum
            total = moments.sums[i][k] + addend
            moments.lost[i][k] = addend - (total - moments.sums[i][k])
            moments.sums[i][k] = total
            place += 1
    return count_work(meter, n * n_moments / tuning.MOMENTS_PER_CYCLE)


cdef void add_series(const MixedMoments* moments, int usual, Points* points) noexcept nogil:
    """Add the light rows' sum of log(1 + p x + q y) to the points' logarithms, as a polynomial."""
    cdef double[SIDE * SIDE] coefficients
    cdef double[2 * MARGIN * SIDE] powers
    cdef Complexes values
    cdef double binomial
    cdef int i, k, side = moments.order + 1
    for i in range(side):
        binomial = 1 if i % 2 else -1  # C(i + k, k), with the sign of the logarithm's term
        for k in range(side - i):
            coefficients[i * side + k] = binomial * moments.sums[i][k] / (i + k) if i + k else 0
            binomial = -binomial * (i + k + 1) / (k + 1)
    for i in range(points.n_blocks):
        block = &points.blocks[i]
        kernels.evaluate_polynomial(
            coefficients, side, side, True, block.x[usual], block.y[usual], MARGIN, powers, values
        )
        for k in range(2 * MARGIN):
            block.logarithm[k] += values[k]


cdef inline int evaluate_at(
    Points* points, const RuleRows* rule, Axis* axes, Buffer* memory, WorkMeter* meter
) except -1 nogil:
    """Compute phi at the points, as their product times the exponential of their logarithm.

    Each count is taken less its n_usual, which this sets. It is one pass over the rows.
    """
    cdef Queue* queues = <Queue*>reserve(memory, 6 * sizeof(Queue))  # light by axis, then heavy
    cdef Queue* queue
    cdef MixedMoments[3] moments
    cdef double[3] chances
    cdef double[5] by_axis  # the first two again at the end, so that u + 2 needs no wrapping
    cdef double[3] longest_y = [points.longest[2], points.longest[0], points.longest[1]]
    cdef double weight
    cdef Py_ssize_t j, u
    memset(moments, 0, sizeof(moments))
    for j in range(6):
        queues[j].n, queues[j].heaviest = 0, 0
    for j in range(rule.n):
        outcomes_of(rule, j, chances)
        for u in range(5):
            by_axis[u] = chances[axes[u % 3].outcome]
        u = by_axis[1] > by_axis[0]  # the likeliest, found without a branch
        u += (2 - u) * (by_axis[2] > max(by_axis[0], by_axis[1]))
        axes[u].n_usual += 1
        weight = by_axis[u + 1] * points.longest[u] + by_axis[u + 2] * longest_y[u]
        queue = queues + 3 * <int>(weight > LIGHT) + u
        queue.p[queue.n], queue.q[queue.n] = by_axis[u + 1], by_axis[u + 2]
        queue.heaviest = max(queue.heaviest, weight)
        queue.n += weight > 0
        if queue.n == QUEUE_LENGTH:
            empty_queue(queue, &moments[u], u, points, meter)
    for u in range(3):
        empty_queue(&queues[3 + u], &moments[u], u, points, meter)
        empty_queue(&queues[u], &moments[u], u, points, meter)
        if moments[u].order:
            add_series(&moments[u], u, points)
    return 0


cdef Py_ssize_t edge_at(
    const RuleRows* rule, const Axis* axes, Py_ssize_t count, bint rising
) noexcept nogil:
    """Return the least count on axis 1 from which the rule holds, or if not `rising`, fails.

    `count` is the count on axis 0.
    """
    cdef Py_ssize_t middle, low = axes[1].low, high = low + axes[1].period
    cdef double[3] counts
    counts[axes[0].outcome] = count
    while low < high:
        middle = (low + high) // 2
        counts[axes[1].outcome], counts[axes[2].outcome] = middle, rule.n - count - middle
        if holds(rule, counts[BOTH], counts[ONLY_ANTECEDENT]) == rising:
            high = middle
        else:
            low = middle + 1
    return low


cdef double sum_over_region(
    const Points* points, const RuleRows* rule, const Axis* axes, Buffer* memory
) except? -1 nogil:
    """Return the probability of the counts at which the rule holds.

    For each count on axis 0, the rule holds on one side of an edge on axis 1. The mass on that side
    is a polynomial in two roots of unity, whose coefficients are phi / sin(t / 2) at the points.
    """
    cdef int n_k = points.k_max - points.k_min + 1, n_m = points.m_max + 1, size = n_k * n_m
    cdef Py_ssize_t i, j, count, edge, n_bytes = 2 * (size + MARGIN * n_k) * sizeof(double)
    cdef double* powers = <double*>memset(reserve(memory, n_bytes), 0, n_bytes)
    cdef double* parts = powers + 2 * MARGIN * n_k  # of the coefficients: real, then imaginary
    cdef double complex phi, logarithm
    for j in range(points.n):
        block, i = &points.blocks[j // MARGIN], j % MARGIN
        phi, logarithm = get(block.product, i), get(block.logarithm, i)
        if logarithm != 0:
            phi *= exp(logarithm.real) * on_unit_circle(logarithm.imag)
        phi *= sqrt(-2 / block.x[1][i])
        i = block.m[i] * n_k + block.k[i] - points.k_min
        parts[i], parts[size + i] = phi.real, phi.imag

    cdef Complexes s_roots, t_roots, first_terms  # the last is for k = k_min and m = 0
    cdef Complexes values[2]
    cdef bint rising = axes[1].outcome == BOTH or axes[2].outcome == ONLY_ANTECEDENT
    cdef double s, t, total = 0
    cdef Py_ssize_t s_period = axes[0].period, t_period = axes[1].period
    for j in range((s_period + MARGIN - 1) // MARGIN):
        for i in range(MARGIN):
            count = axes[0].low + j * MARGIN + i
            edge = edge_at(rule, axes, count, rising)
            s = 2 * M_PI * ((axes[0].n_usual - count) % s_period) / s_period
            t = 2 * M_PI * ((axes[1].n_usual - edge) % (2 * t_period) + 0.5) / t_period
            put(s_roots, i, on_unit_circle(s))
            put(t_roots, i, on_unit_circle(t))
            put(first_terms, i, on_unit_circle(points.k_min * s + t / 2))
        for i in range(2):
            kernels.evaluate_polynomial(
                parts + i * size, n_m, n_k, False, t_roots, s_roots, MARGIN, powers, values[i]
            )
        for i in range(min(s_period - j * MARGIN, <Py_ssize_t>MARGIN)):
            total += ((get(values[0], i) + 1j * get(values[1], i)) * get(first_terms, i)).imag
    return 0.5 + (total if rising else -total) / s_period / t_period


cdef double invert_trinomial(
    const RuleRows* rule, Buffer[2] scratch, WorkMeter* meter
) except -1 nogil:
    """Return the probability that the rule holds, to an absolute error of 1e-10."""
    cdef Axis[3] axes
    cdef Points points
    choose_axes(rule, axes)
    choose_points(rule, axes, &points, &scratch[0], &scratch[1])
    evaluate_at(&points, rule, axes, &scratch[1], meter)
    return max(sum_over_region(&points, rule, axes, &scratch[1]), 0.0)
