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

from libc.math cimport M_PI, asin, ceil, cos, exp, fabs, log, sin, sqrt
from libc.string cimport memset

from ufim._base.runtime cimport count_work, release, reserve
from ufim._base.tolerances cimport ROUNDOFF, RULE_CUTOFF, RULE_SERIES_CUTOFF
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MARGIN, MAX_MIXED_ORDER
from ufim._stats cimport native_tuning as tuning
from ufim._stats.bernstein cimport bernstein_radius

cdef enum:
    QUEUE_LENGTH = 2048  # rows summed at a time, which bounds the rounding error
    SIDE = MAX_MIXED_ORDER + 1

cdef double LIGHT = 0.25  # rows whose factor is this near to 1 go through the series for its log

# The counts from low on, `period` of them, hold all but a negligible part of an outcome's mass.
cdef struct Axis:
    int outcome
    Py_ssize_t low
    Py_ssize_t period
    Py_ssize_t n_usual  # rows whose likeliest outcome this is

# A point of the grid: s = 2 pi k / period and t = 2 pi (m + 1/2) / period.
cdef struct Point:
    int k
    int m
    double real[3]  # of e^(i angle) - 1, for the angle from each axis to the next
    double imaginary[3]

# The points where phi matters. Lists of complex numbers are as in trinomial.pxi.
cdef struct Points:
    Py_ssize_t n
    Py_ssize_t padded
    Point* kept
    double* x[3]  # x[u] is e^(i angle) - 1, for the angle from axis u to the next
    double* y[3]  # and to the one after it
    double longest[3]  # the largest |x[u]|, discounted where |phi| is small
    double* product  # of the factors of the rows that are not light
    double* logarithm  # of the other rows' factors
    double* spare

# Rows that wait to go through a kernel together. They have the same likeliest outcome, and p and q
# are their probabilities of the next axis's outcome and of the one after it.
cdef struct Queue:
    double p[QUEUE_LENGTH + MARGIN]
    double q[QUEUE_LENGTH + MARGIN]
    Py_ssize_t n
    double heaviest  # the furthest that a row's factor is from 1

# The sums of p^i * q^k over the light rows of one outcome.
cdef struct MixedMoments:
    double sums[SIDE][SIDE]
    double lost[SIDE][SIDE]  # to rounding so far
    int order

cdef struct Queues:
    Queue by_weight[2][3]  # light, then heavy
    MixedMoments moments[3]


cdef void release_trinomial(TrinomialScratch* scratch) noexcept nogil:
    release(&scratch.lists)
    release(&scratch.points)
    release(&scratch.queues)
    release(&scratch.coefficients)
    release(&scratch.roots)


cdef inline Py_ssize_t with_padding(Py_ssize_t n) noexcept nogil:
    return (n + MARGIN - 1) & -MARGIN


cdef inline void put_turn(double* numbers, Py_ssize_t n, double turns) noexcept nogil:
    """Write e^(2 pi i turns) into a list of n complex numbers."""
    numbers[0], numbers[n] = cos(2 * M_PI * turns), sin(2 * M_PI * turns)


cdef void choose_axes(const RuleRows* rows, Axis* axes) noexcept nogil:
    """Write the three axes, the count that varies least first, each with its window.

    A count's variance is the sum of the other two outcomes' couplings. So the outcome with the
    largest coupling varies least.
    """
    cdef double mean, radius, total = rows.coupling[0] + rows.coupling[1] + rows.coupling[2]
    cdef Axis* axis
    cdef int outcome, other, rank
    for outcome in range(3):
        rank = 0
        for other in range(3):
            rank += rows.coupling[other] > rows.coupling[outcome] or (
                rows.coupling[other] == rows.coupling[outcome] and other < outcome
            )
        mean = rows.mean[outcome]
        radius = bernstein_radius(total - rows.coupling[outcome], -log(RULE_CUTOFF))
        radius += mean * rows.n * ROUNDOFF
        axis = &axes[rank]
        axis.outcome, axis.n_usual = outcome, 0
        axis.low = max(<Py_ssize_t>ceil(mean - radius), rows.n_certain[outcome])
        axis.period = min(<Py_ssize_t>(mean + radius), rows.n_possible[outcome]) + 1 - axis.low
    axes[0].period |= 1  # so that k runs as far down as up
    axes[1].period += axes[1].period % 2  # so that the values of t pair up as t and -t


cdef inline double furthest_step(double weight, Py_ssize_t period, double decay) noexcept nogil:
    """Return the step k, up to half the period, at which weight * sin(pi k / period)^2 is decay."""
    return asin(sqrt(min(decay / weight, 1.0))) / M_PI * period


cdef int choose_points(
    const RuleRows* rows, const Axis* axes, TrinomialScratch* scratch, Points* points
) except -1 nogil:
    """List the points where e^-exponent, which bounds |phi|, is not negligible."""
    cdef double[3] weights, sines, cosines  # of half the angle from axis u to the next
    cdef double decay = log(axes[0].period * (1 + log(axes[1].period) / 2) / RULE_CUTOFF)
    cdef double exponent, discount
    cdef int u, k, m
    memset(points, 0, sizeof(Points))
    for u in range(3):
        weights[u] = 2 * rows.coupling[axes[(u + 2) % 3].outcome]
    cdef int k_max = <int>furthest_step(weights[2], axes[0].period, decay)
    cdef int n_m = <int>(furthest_step(weights[1], axes[1].period, decay) + 0.5)
    points.kept = <Point*>reserve(&scratch.points, (2 * k_max + 1) * n_m * sizeof(Point))
    cdef double* half_t = <double*>reserve(&scratch.roots, 2 * n_m * sizeof(double))
    for m in range(n_m):
        put_turn(half_t + m, n_m, -(m + 0.5) / axes[1].period / 2)
    for k in range(-k_max, k_max + 1):
        sines[2], cosines[2] = sin(M_PI * k / axes[0].period), cos(M_PI * k / axes[0].period)
        for m in range(n_m):
            sines[1], cosines[1] = half_t[n_m + m], half_t[m]
            sines[0] = -sines[1] * cosines[2] - cosines[1] * sines[2]
            cosines[0] = cosines[1] * cosines[2] - sines[1] * sines[2]
            exponent = 0
            for u in range(3):
                exponent += weights[u] * sines[u] * sines[u]
            if exponent < decay:
                discount = 1 / (1 + exponent / 32 * (1 + exponent / 64))  # >= e^(-exponent / 32)
                point = &points.kept[points.n]
                point.k, point.m = k, m
                points.n += 1
                for u in range(3):
                    point.real[u] = -2 * sines[u] * sines[u]
                    point.imaginary[u] = 2 * sines[u] * cosines[u]
                    points.longest[u] = max(points.longest[u], 2 * fabs(sines[u]) * discount)
    return 0


cdef int lay_out(Points* points, Buffer* memory) except -1 nogil:
    """Make the complex lists of `points`, in the form that the kernels read and write."""
    cdef Py_ssize_t i, n = with_padding(points.n)
    cdef Py_ssize_t n_bytes = 9 * 2 * n * sizeof(double)  # the nine complex lists of Points
    cdef double* lists = <double*>memset(reserve(memory, n_bytes), 0, n_bytes)
    cdef int u, after
    points.padded = n
    points.product, points.logarithm, points.spare = lists, lists + 2 * n, lists + 4 * n
    for u in range(3):
        after = (u + 2) % 3  # whose angle to the next is u's to the one after, backwards
        points.x[u], points.y[u] = lists + (3 + u) * 2 * n, lists + (6 + u) * 2 * n
        for i in range(points.n):
            points.x[u][i], points.x[u][n + i] = points.kept[i].real[u], points.kept[i].imaginary[u]
            points.y[u][i] = points.kept[i].real[after]
            points.y[u][n + i] = -points.kept[i].imaginary[after]
            points.product[i] = 1
    return 0


cdef int empty_queue(
    Queues* queues, bint heavy, int usual, Points* points, WorkMeter* meter
) except -1 nogil:
    """Take in the rows of one queue: multiply by their factors, or add to their mixed moments.

    `usual` is the axis of their likeliest outcome.
    """
    cdef Queue* queue = &queues.by_weight[heavy][usual]
    cdef MixedMoments* moments = &queues.moments[usual]
    cdef double[SIDE * SIDE] sums
    cdef double addend, total, heaviest = min(max(queue.heaviest, RULE_SERIES_CUTOFF), LIGHT)
    cdef int i, k, place = 0, order = 1 + <int>ceil(log(RULE_SERIES_CUTOFF) / log(heaviest))
    cdef Py_ssize_t n = queue.n, n_moments = order * order // 2
    queue.n, queue.heaviest = 0, 0
    if heavy or (moments.order == 0 and n * tuning.MOMENTS_WORTH_A_ROW < n_moments):
        kernels.multiply_factors(
            queue.p, queue.q, n, points.x[usual], points.y[usual], points.padded, points.product
        )
        return count_work(meter, n * points.padded)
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
    """Add the light rows' sum of log(1 + p x + q y) to points.logarithm, as a polynomial."""
    cdef double[SIDE * SIDE] coefficients
    cdef double[2 * MARGIN * SIDE] powers
    cdef double binomial
    cdef int i, k, side = moments.order + 1
    for i in range(side):
        binomial = 1 if i % 2 else -1  # C(i + k, k), with the sign of the logarithm's term
        for k in range(side - i):
            coefficients[i * side + k] = binomial * moments.sums[i][k] / (i + k) if i + k else 0
            binomial = -binomial * (i + k + 1) / (k + 1)
    kernels.evaluate_polynomial(
        coefficients, side, side, True, points.x[usual], points.y[usual], points.padded, powers,
        points.spare,
    )
    for i in range(2 * points.padded):
        points.logarithm[i] += points.spare[i]


cdef int evaluate_at(
    Points* points, const RuleRows* rows, Axis* axes, Queues* queues, WorkMeter* meter
) except -1 nogil:
    """Compute phi at the points, as points.product times the exponential of points.logarithm.

    Each count is taken less its n_usual, which this sets. It is one pass over the rows.
    """
    cdef double[3] chances
    cdef double[5] by_axis  # the first two again at the end, so that u + 2 needs no wrapping
    cdef double[3] longest_y
    cdef double weight
    cdef Queue* queue
    cdef Py_ssize_t j
    cdef int u, heavy
    memset(queues.moments, 0, sizeof(queues.moments))
    for u in range(3):
        longest_y[u] = points.longest[(u + 2) % 3]
        for heavy in range(2):
            queues.by_weight[heavy][u].n, queues.by_weight[heavy][u].heaviest = 0, 0
    for j in range(rows.n):
        outcomes_of(rows, j, chances)
        for u in range(5):
            by_axis[u] = chances[axes[u % 3].outcome]
        u = by_axis[1] > by_axis[0]  # the likeliest, found without a branch
        u += (2 - u) * (by_axis[2] > max(by_axis[0], by_axis[1]))
        axes[u].n_usual += 1
        weight = by_axis[u + 1] * points.longest[u] + by_axis[u + 2] * longest_y[u]
        heavy = weight > LIGHT
        queue = &queues.by_weight[heavy][u]
        queue.p[queue.n], queue.q[queue.n] = by_axis[u + 1], by_axis[u + 2]
        queue.heaviest = max(queue.heaviest, weight)
        queue.n += weight > 0
        if queue.n == QUEUE_LENGTH:
            empty_queue(queues, heavy, u, points, meter)
    for u in range(3):
        empty_queue(queues, True, u, points, meter)
        empty_queue(queues, False, u, points, meter)
        if queues.moments[u].order:
            add_series(&queues.moments[u], u, points)
    return 0


cdef Py_ssize_t edge_at(
    Py_ssize_t count, const Axis* axes, Py_ssize_t n, RuleThreshold threshold, bint rising
) noexcept nogil:
    """Return the least count on axis 1 from which the rule holds, or if not `rising`, fails.

    `count` is the count on axis 0, and n the number of rows.
    """
    cdef Py_ssize_t middle, low = axes[1].low, high = low + axes[1].period
    cdef double[3] counts
    counts[axes[0].outcome] = count
    while low < high:
        middle = (low + high) // 2
        counts[axes[1].outcome], counts[axes[2].outcome] = middle, n - count - middle
        if holds(threshold, counts[BOTH], counts[ONLY_ANTECEDENT]) == rising:
            high = middle
        else:
            low = middle + 1
    return low


cdef double sum_over_region(
    const Points* points, const Axis* axes, Py_ssize_t n_rows, RuleThreshold threshold,
    TrinomialScratch* scratch,
) except? -1 nogil:
    """Return the probability of the counts at which the rule holds.

    For each count on axis 0, the rule holds on one side of an edge on axis 1. The mass on that side
    is a polynomial in two roots of unity, whose coefficients are the values of phi.
    """
    cdef Py_ssize_t i, n = points.padded
    cdef int k_min = 0, k_max = 0, n_m = 1
    for i in range(points.n):
        k_min, k_max = min(k_min, points.kept[i].k), max(k_max, points.kept[i].k)
        n_m = max(n_m, points.kept[i].m + 1)
    cdef int n_k = k_max - k_min + 1, size = n_k * n_m
    cdef double* powers = <double*>reserve(
        &scratch.coefficients, 2 * (MARGIN * n_k + size) * sizeof(double)
    )
    cdef double* coefficients = powers + 2 * MARGIN * n_k  # real parts, then imaginary ones
    cdef double* c
    cdef double real, imaginary, modulus, angle, period = axes[1].period
    memset(coefficients, 0, 2 * size * sizeof(double))
    for i in range(points.n):
        real, imaginary = 1 / sqrt(-points.x[1][i] / 2), 0  # over sin(t / 2)
        modulus, angle = points.logarithm[i], points.logarithm[n + i]
        if modulus != 0 or angle != 0:
            modulus = real * exp(modulus)
            real, imaginary = modulus * cos(angle), modulus * sin(angle)
        c = coefficients + points.kept[i].m * n_k + points.kept[i].k - k_min
        c[0] = real * points.product[i] - imaginary * points.product[n + i]
        c[size] = imaginary * points.product[i] + real * points.product[n + i]

    n = with_padding(axes[0].period)
    cdef double* s_roots = <double*>reserve(&scratch.roots, 10 * n * sizeof(double))
    cdef double* t_roots = s_roots + 2 * n
    cdef double* first_terms = s_roots + 4 * n  # what k = k_min and m = 0 make of the roots
    cdef double* values = s_roots + 6 * n  # of the coefficients' real parts, then of the others
    cdef bint rising = axes[1].outcome == BOTH or axes[2].outcome == ONLY_ANTECEDENT
    cdef Py_ssize_t count, edge
    cdef double s_turns, t_turns, total = 0
    memset(s_roots, 0, 4 * n * sizeof(double))
    for i in range(axes[0].period):
        count = axes[0].low + i
        edge = edge_at(count, axes, n_rows, threshold, rising)
        s_turns = <double>((axes[0].n_usual - count) % axes[0].period) / axes[0].period
        t_turns = ((axes[1].n_usual - edge) % (2 * axes[1].period) + 0.5) / period
        put_turn(s_roots + i, n, s_turns)
        put_turn(t_roots + i, n, t_turns)
        put_turn(first_terms + i, n, k_min * s_turns + t_turns / 2)
    for i in range(2):
        kernels.evaluate_polynomial(
            coefficients + i * size, n_m, n_k, False, t_roots, s_roots, n, powers,
            values + 2 * i * n,
        )
    for i in range(axes[0].period):
        real, imaginary = values[i] - values[3 * n + i], values[n + i] + values[2 * n + i]
        total += real * first_terms[n + i] + imaginary * first_terms[i]
    return 0.5 + (total if rising else -total) / (axes[0].period * period)


cdef double invert_trinomial(
    const RuleRows* rows, RuleThreshold threshold, TrinomialScratch* scratch, WorkMeter* meter
) except -1 nogil:
    """Return the probability that the rule holds, to an absolute error of 1e-10."""
    cdef Axis[3] axes
    cdef Points points
    choose_axes(rows, axes)
    choose_points(rows, axes, scratch, &points)
    lay_out(&points, &scratch.lists)
    evaluate_at(&points, rows, axes, <Queues*>reserve(&scratch.queues, sizeof(Queues)), meter)
    return max(sum_over_region(&points, axes, rows.n, threshold, scratch), 0.0)
