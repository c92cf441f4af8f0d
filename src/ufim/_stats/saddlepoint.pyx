"""How far out a sum of products lies among the shuffles of two vectors: a saddlepoint tail.

Each vector is known by its histogram in each stratum, on nodes that are one step apart. A shuffle
is taken as independent draws of x y, where x and y come from the two histograms, centred. So

    K(t) = Σ_s n_s log Σ_i Σ_j u_si v_sj exp(t x_si y_sj)

is the cumulant function of the sum, and Barndorff-Nielsen's r* gives its tail. Everything here is
in units of the steps. docs/method.md has the rest.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, isnan, log, log1p, sqrt
from libc.stdint cimport int64_t

from ufim._base.runtime cimport ThreadFlags, WorkMeter, count_work, meter_watching

cdef enum:
    MOST_STEPS = 100  # of the search for the saddlepoint, which seldom takes six
    CYCLES_PER_STRATUM = 20000

cdef double CLOSE_ENOUGH = 1e-9  # as a share of the excess
cdef double NEGLIGIBLE_FACTOR = 1e-60
cdef double NEGLIGIBLE_SHARE = 1e-13  # which rounding alone may give to the node beside a value

# One vector in one stratum.
cdef struct Law:
    const double* weights  # of the nodes
    Py_ssize_t low, high  # the first and the last node that have any
    double size, mean, second, fourth  # the weights' sum; the mean; and two central moments

# K at some t, and its first two derivatives.
cdef struct Cumulants:
    double value, slope, curvature


cdef Law law_of(const double* weights, Py_ssize_t n_nodes) noexcept nogil:
    cdef Law law = Law(weights, n_nodes, -1, 0, 0, 0, 0)
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(n_nodes):
        total += weights[i]
    for i in range(n_nodes):
        if weights[i] > NEGLIGIBLE_SHARE * total:
            law.low, law.high = min(law.low, i), i
    for i in range(law.low, law.high + 1):
        law.size += weights[i]
        law.mean += weights[i] * i
    if law.low >= law.high:  # it does not vary
        return law
    law.mean /= law.size
    for i in range(law.low, law.high + 1):
        law.second += weights[i] / law.size * (i - law.mean) ** 2
        law.fourth += weights[i] / law.size * (i - law.mean) ** 4
    return law


cdef inline double largest_product(const Law* a, const Law* b, double scale) noexcept nogil:
    """Return the largest value of scale · x y."""
    cdef double x_low = scale * (a.low - a.mean), x_high = scale * (a.high - a.mean)
    cdef double y_low = b.low - b.mean, y_high = b.high - b.mean
    return max(x_low * y_low, x_low * y_high, x_high * y_low, x_high * y_high)


cdef void add_cumulants(
    const Law* a, const Law* b, double sign, double t, Cumulants* k
) noexcept nogil:
    """Add one stratum's terms. Along b's nodes the exponentials fall by a constant ratio."""
    cdef double scale = sign * sqrt(shuffle_factor(a.size)), peak = largest_product(a, b, scale)
    cdef double x, y, factor, ratio, term, total = 0, first = 0, second = 0
    cdef Py_ssize_t i, j, step
    for i in range(a.low, a.high + 1):
        if a.weights[i] <= 0:
            continue
        x = scale * (i - a.mean)
        step = -1 if x > 0 else 1
        j = b.high if x > 0 else b.low
        factor, ratio = exp(t * (x * (j - b.mean) - peak)), exp(-t * fabs(x))
        while b.low <= j <= b.high and factor > NEGLIGIBLE_FACTOR:
            y, term = x * (j - b.mean), factor * a.weights[i] * b.weights[j]
            total += term
            first += term * y
            second += term * y * y
            factor *= ratio
            j += step
    k.value += a.size * (log(total / (a.size * b.size)) + t * peak)
    k.slope += a.size * first / total
    k.curvature += a.size * (second / total - (first / total) ** 2)


cdef double deviate(
    const Law* a, const Law* b, Py_ssize_t n_strata, double excess, double sign
) noexcept nogil:
    """Return the lesser of the normal and the saddlepoint deviate, or -inf without a stratum."""
    cdef double variance = 0, most = 0, peak = 0, product
    cdef double squares_a = 0, squares_b = 0, fourths_a = 0, fourths_b = 0
    cdef Py_ssize_t s
    for s in range(n_strata):
        variance += a[s].size * shuffle_factor(a[s].size) * a[s].second * b[s].second
        product = largest_product(a + s, b + s, sign * sqrt(shuffle_factor(a[s].size)))
        most, peak = most + a[s].size * product, max(peak, product)
        squares_a += a[s].size * a[s].second
        squares_b += b[s].size * b[s].second
        fourths_a += a[s].size * (a[s].fourth + 3 * a[s].second ** 2)
        fourths_b += b[s].size * (b[s].fourth + 3 * b[s].second ** 2)
    if not variance > 0:
        return -INFINITY
    # The continuity correction, which on certain data is half a transaction.
    excess -= sqrt(fourths_a / squares_a * fourths_b / squares_b) / 2
    cdef double normal = excess / sqrt(variance)
    if normal < 1 or excess >= most:
        return normal

    # Newton's method on log K′(t), from Bennett's tilt, which is too low, and within a bracket.
    # Until that has an upper end, a step at most quadruples t.
    cdef double t = log1p(excess * peak / variance) / peak, low = 0, high = INFINITY
    cdef Cumulants k
    for _ in range(MOST_STEPS):
        k = Cumulants(0, 0, 0)
        for s in range(n_strata):
            add_cumulants(a + s, b + s, sign, t, &k)
        if fabs(k.slope - excess) <= CLOSE_ENOUGH * excess:
            break
        if k.slope < excess:
            low = t
        else:
            high = t
        t += log(excess / k.slope) * k.slope / k.curvature
        if not low < t < min(high, 4 * low or high):
            t = min((low + high) / 2, 4 * low or high)
    cdef double w = sqrt(2 * (t * excess - k.value))
    cdef double saddlepoint = w + log(t * sqrt(k.curvature) / w) / w
    return 0 if isnan(saddlepoint) else min(normal, saddlepoint)


def deviates(
    const double[:, :, ::1] histograms not None, const int64_t[:, ::1] sides not None,
    const double[::1] excesses not None, double sign, ThreadFlags flags not None,
):
    """Return two columns: each excess as a normal deviate, and the logarithm of its tail.

    `histograms` has the shape (vectors, strata, nodes), and ``sides[i]`` names the two vectors of
    excess i. With the `sign` -1, one of them is negated.
    """
    cdef Py_ssize_t i, s, n, n_strata = histograms.shape[1], n_nodes = histograms.shape[2]
    cdef double[:, ::1] out = np.empty((sides.shape[0], 2))
    cdef unsigned char[::1] memory = np.empty(2 * n_strata * sizeof(Law), np.uint8)
    cdef Law* laws = <Law*>&memory[0]
    cdef WorkMeter meter = meter_watching(flags)
    with nogil:
        for i in range(sides.shape[0]):
            n = 0  # the strata in which both sides vary
            for s in range(n_strata):
                laws[n] = law_of(&histograms[sides[i, 0], s, 0], n_nodes)
                laws[n_strata + n] = law_of(&histograms[sides[i, 1], s, 0], n_nodes)
                n += laws[n].second != 0 and laws[n_strata + n].second != 0
            out[i, 0] = deviate(laws, laws + n_strata, n, excesses[i], sign)
            out[i, 1] = log_normal_tail(out[i, 0])
            count_work(&meter, CYCLES_PER_STRATUM * n_strata)
    return out.base
