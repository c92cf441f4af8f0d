"""The probability that a rule holds, by inverting the characteristic function of two counts.

Of the three outcomes' counts, the two that vary least are the axes 0 and 1, with the angles s and
t. The third, with the angle 0, follows from them. docs/method.md has the formulas and the bounds.
"""

from libc.math cimport M_PI, ceil, cos, exp, log, sin, sqrt
from libc.string cimport memset

from ufim._base.runtime cimport count_work, release, reserve
from ufim._base.tolerances cimport ROUNDOFF, RULE_CUTOFF
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MARGIN, MAX_MIXED_ORDER
from ufim._stats.sketch cimport bernstein_radius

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

# The points s = 2 pi k / period and t = 2 pi (l + 1/2) / period where the function matters.
# Lists of complex numbers are as in trinomial.pxi.
cdef struct Points:
    Py_ssize_t n
    Py_ssize_t padded
    int* k
    int* l
    double* x[3]  # x[u] is e^(i angle) - 1, for the angle from axis u to the next
    double* y[3]  # and to the one after it
    double longest[3]  # the largest |x[u]|
    double* product  # of the factors of the rows that are not light
    double* logarithm  # of the other rows' factors
    double* spare

# Rows with the same likeliest outcome, by their probabilities of the next and of the one after.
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
    release(&scratch.axes)
    release(&scratch.points)
    release(&scratch.queues)
    release(&scratch.coefficients)
    release(&scratch.edges)


cdef inline Py_ssize_t with_padding(Py_ssize_t n) noexcept nogil:
    return (n + MARGIN - 1) & -MARGIN


cdef void choose_axes(const RuleRows* rows, Axis* axes) noexcept nogil:
    """A count's variance is the sum of the other two couplings: the largest marks the least."""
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


cdef int choose_points(
    const RuleRows* rows, const Axis* axes, TrinomialScratch* scratch, Points* points
) except -1 nogil:
    """Keep the points where the bound on |phi| is not negligible."""
    cdef double[3] weights, sines, cosines  # of half the angle from axis u to the next
    cdef double decay = log(axes[0].period * (1 + log(axes[1].period) / 2) / RULE_CUTOFF)
    cdef int u, k, l, k_max = 0, n_l = 0
    for u in range(3):
        weights[u] = 2 * rows.coupling[axes[(u + 2) % 3].outcome]
    while 2 * k_max + 1 < axes[0].period and (
        weights[2] * sin(M_PI * (k_max + 1) / axes[0].period) ** 2 < decay
    ):
        k_max += 1
    while 2 * n_l < axes[1].period and (
        weights[1] * sin(M_PI * (n_l + 0.5) / axes[1].period) ** 2 < decay
    ):
        n_l += 1
    cdef Py_ssize_t i, n = 0, room = with_padding((2 * k_max + 1) * n_l)
    cdef double* half_angles = <double*>reserve(&scratch.axes, room * (6 + 1) * sizeof(double))
    points.k = <int*>(half_angles + 6 * room)
    points.l = points.k + room
    cdef double* half_t = <double*>reserve(&scratch.edges, 2 * n_l * sizeof(double))
    for l in range(n_l):
        half_t[2 * l] = -sin(M_PI * (l + 0.5) / axes[1].period)
        half_t[2 * l + 1] = cos(M_PI * (l + 0.5) / axes[1].period)
    for k in range(-k_max, k_max + 1):
        sines[2], cosines[2] = sin(M_PI * k / axes[0].period), cos(M_PI * k / axes[0].period)
        for l in range(n_l):
            sines[1], cosines[1] = half_t[2 * l], half_t[2 * l + 1]
            sines[0] = -sines[1] * cosines[2] - cosines[1] * sines[2]
            cosines[0] = cosines[1] * cosines[2] - sines[1] * sines[2]
            for u in range(3):
                half_angles[6 * n + u], half_angles[6 * n + 3 + u] = sines[u], cosines[u]
            points.k[n], points.l[n] = k, l
            n += (
                weights[0] * sines[0] ** 2 + weights[1] * sines[1] ** 2 + weights[2] * sines[2] ** 2
                < decay
            )
    points.n, points.padded = n, with_padding(n)
    cdef Py_ssize_t length = 2 * points.padded
    cdef double* lists = <double*>reserve(&scratch.points, 9 * length * sizeof(double))
    memset(lists, 0, 9 * length * sizeof(double))
    points.product, points.logarithm, points.spare = lists, lists + length, lists + 2 * length
    cdef double sine
    cdef double* x
    cdef double* y
    for u in range(3):
        x = points.x[u] = lists + (3 + u) * length
        y = points.y[(u + 1) % 3] = lists + (6 + u) * length  # the same angle, backwards
        points.longest[u] = 0
        for i in range(n):
            sine = half_angles[6 * i + u]
            x[i] = y[i] = -2 * sine * sine
            x[points.padded + i] = 2 * sine * half_angles[6 * i + 3 + u]
            y[points.padded + i] = -x[points.padded + i]
            points.longest[u] = max(points.longest[u], -2 * x[i])
        points.longest[u] = sqrt(points.longest[u])
    for i in range(n):
        points.product[i] = 1
    return 0


cdef int empty_queue(
    Queues* queues, bint heavy, int usual, Points* points, WorkMeter* meter
) except -1 nogil:
    cdef Queue* queue = &queues.by_weight[heavy][usual]
    cdef MixedMoments* moments = &queues.moments[usual]
    cdef double[SIDE * SIDE] sums
    cdef double addend, total, heaviest = min(max(queue.heaviest, RULE_CUTOFF), LIGHT)
    cdef int i, k, place = 0, order = 1 + <int>ceil(log(RULE_CUTOFF) / log(heaviest))
    cdef Py_ssize_t n = queue.n
    queue.n, queue.heaviest = 0, 0
    if heavy or (moments.order == 0 and 4 * n < order * order):  # too few to repay the series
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
    return count_work(meter, n * order * order / 8)


cdef void add_series(const MixedMoments* moments, int usual, Points* points) noexcept nogil:
    """Add the sum over rows of log(1 + p x + q y), a polynomial in x and y."""
    cdef double[2 * SIDE * SIDE] coefficients
    cdef double binomial
    cdef int i, k, side = moments.order + 1
    memset(coefficients, 0, 2 * side * side * sizeof(double))
    for i in range(side):
        binomial = 1 if i % 2 else -1  # C(i + k, k), with the sign of the logarithm's term
        for k in range(side - i):
            if i + k:
                coefficients[2 * (i * side + k)] = binomial * moments.sums[i][k] / (i + k)
            binomial = -binomial * (i + k + 1) / (k + 1)
    kernels.evaluate_polynomial(
        coefficients, side, side, True, points.x[usual], points.y[usual], points.padded,
        points.spare,
    )
    for i in range(2 * points.padded):
        points.logarithm[i] += points.spare[i]


cdef int evaluate_at(
    Points* points, const RuleRows* rows, Axis* axes, Queues* queues, WorkMeter* meter
) except -1 nogil:
    """The characteristic function of each count less its n_usual."""
    cdef double[3] chances
    cdef double[5] by_axis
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
        u = by_axis[1] > by_axis[0]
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
    """The least count on axis 1 from which the rule holds, or if not `rising`, fails."""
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


cdef inline void put_turn(double* numbers, Py_ssize_t n, double turns) noexcept nogil:
    """Write e^(2 pi i turns) into a list of n complex numbers."""
    numbers[0], numbers[n] = cos(2 * M_PI * turns), sin(2 * M_PI * turns)


cdef double sum_over_region(
    const Points* points, const Axis* axes, Py_ssize_t n_rows, RuleThreshold threshold,
    TrinomialScratch* scratch,
) except? -1 nogil:
    """For each count on axis 0, the sum over axis 1 is a polynomial in two roots of unity."""
    cdef Py_ssize_t i, n = points.padded
    cdef int k_min = 0, k_max = 0, n_l = 1
    for i in range(points.n):
        k_min, k_max = min(k_min, points.k[i]), max(k_max, points.k[i])
        n_l = max(n_l, points.l[i] + 1)
    cdef int n_k = k_max - k_min + 1
    cdef double* coefficients = <double*>reserve(
        &scratch.coefficients, 2 * n_k * n_l * sizeof(double)
    )
    cdef double* c
    cdef double size, real, imaginary, period = axes[1].period
    memset(coefficients, 0, 2 * n_k * n_l * sizeof(double))
    for i in range(points.n):
        size = exp(points.logarithm[i]) / sqrt(-points.x[1][i] / 2)  # over sin(t / 2)
        real, imaginary = size * cos(points.logarithm[n + i]), size * sin(points.logarithm[n + i])
        c = coefficients + 2 * (points.l[i] * n_k + points.k[i] - k_min)
        c[0] = real * points.product[i] - imaginary * points.product[n + i]
        c[1] = imaginary * points.product[i] + real * points.product[n + i]

    n = with_padding(axes[0].period)
    cdef double* s_roots = <double*>reserve(&scratch.edges, 8 * n * sizeof(double))
    cdef double* t_roots = s_roots + 2 * n
    cdef double* first_terms = s_roots + 4 * n  # what k = k_min and l = 0 make of the roots
    cdef double* values = s_roots + 6 * n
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
    kernels.evaluate_polynomial(coefficients, n_l, n_k, False, t_roots, s_roots, n, values)
    for i in range(axes[0].period):
        total += values[i] * first_terms[n + i] + values[n + i] * first_terms[i]
    return 0.5 + (total if rising else -total) / (axes[0].period * period)


cdef double invert_trinomial(
    const RuleRows* rows, RuleThreshold threshold, TrinomialScratch* scratch, WorkMeter* meter
) except -1 nogil:
    cdef Axis[3] axes
    cdef Points points
    choose_axes(rows, axes)
    choose_points(rows, axes, scratch, &points)
    evaluate_at(&points, rows, axes, <Queues*>reserve(&scratch.queues, sizeof(Queues)), meter)
    return max(sum_over_region(&points, axes, rows.n, threshold, scratch), 0.0)
