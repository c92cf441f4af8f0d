"""The findings' test and interval for one split, row by row in plain NumPy and SciPy."""

import math

import numpy as np
from scipy import optimize, special, stats

N_NODES = 33


def overlap_masses(n, a, b):
    """P(H = h) for one stratum, from whole-number binomial coefficients."""
    n, a, b = map(round, (n, a, b))
    ways = [math.comb(a, h) * math.comb(n - a, b - h) for h in range(min(a, b) + 1)]
    return np.array([count / math.comb(n, b) for count in ways])


def fisher(count, totals, firsts, seconds, sign=1):
    masses = np.ones(1)
    for table in zip(totals, firsts, seconds, strict=True):
        masses = np.convolve(masses, overlap_masses(*table))
    return min(math.fsum(masses[round(count) :] if sign > 0 else masses[: round(count) + 1]), 1)


class Split:
    """The values a and b in rows with the weights w. Strata and clusters are numbered from 0."""

    def __init__(self, a, b, w=None, strata=None, clusters=None):
        w = np.ones(len(a)) if w is None else w
        self.a, self.b, self.w = (np.asarray(x, float)[w > 0] for x in (a, b, w))
        strata = np.zeros(len(a)) if strata is None else np.asarray(strata)
        self.strata = np.unique(strata[w > 0], return_inverse=True)[1]
        self.n_clusters = None if clusters is None else max(clusters) + 1
        self.clusters = None if clusters is None else np.asarray(clusters)[w > 0]
        self.sizes = self.sums(1)
        self.count = (self.w * self.a) @ self.b
        self.chance = self.sums(self.a) @ (self.sums(self.b) / self.sizes)

    def sums(self, values):
        return np.bincount(self.strata, self.w * values)

    def means(self, values):
        return (self.sums(values) / self.sizes)[self.strata]

    def variance(self, values):
        return (self.w * values) @ (1 - self.w * values)

    def p_value(self, sign=1, shared_error=0.02):
        if not len(self.w):
            return 1.0
        is_certain = not any(map(self.variance, (1, self.a, self.b)))
        if is_certain:
            p = fisher(self.count, self.sizes, self.sums(self.a), self.sums(self.b), sign)
            if self.clusters is None:
                return p
        allowance = shared_error * math.sqrt(self.variance(self.a) * self.variance(self.b))
        z = self.deviate(sign * (self.count - self.chance) - allowance, sign)
        if not is_certain:
            p = stats.norm.sf(z)
        if self.clusters is None or z <= 0:
            return p if self.clusters is None else max(p, stats.norm.sf(z))
        x, y = (v - self.means(v) for v in (self.a, self.b))
        x, y = (v / math.sqrt(self.w @ v**2) for v in (x, y))
        r = np.clip((self.w * x) @ y, -1 + 1e-6, 1 - 1e-6)
        of_rows, of_clusters, freedom = self.spreads(x * y - r * (x**2 + y**2) / 2)
        return max(p, stats.t.sf(z * math.sqrt(of_rows / max(of_clusters, 1e-300)), freedom))

    def spreads(self, influence):
        of_rows = self.w @ influence**2
        if self.clusters is None:
            return of_rows, 0, 1
        sums = np.bincount(self.clusters, self.w * influence)
        freedom = min(self.n_clusters - 1, 3 * (sums @ sums) ** 2 / max((sums**4).sum(), 1e-300))
        return of_rows, sums @ sums, freedom

    def laws(self, values):
        """For each stratum, the centred nodes and their shares, by triangular kernels."""
        nodes = np.linspace(values.min(), values.max(), N_NODES)
        closeness = np.maximum(1 - abs(values[:, np.newaxis] - nodes) / (nodes[1] - nodes[0]), 0)
        for stratum, size in enumerate(self.sizes):
            shares = (self.w * (self.strata == stratum)) @ closeness / size
            is_used = shares > 1e-13
            yield (nodes - shares @ nodes)[is_used], shares[is_used]

    def deviate(self, excess, sign):
        if any(np.ptp(values) <= 1e-12 * values.max() for values in (self.a, self.b)):
            return -math.inf
        draws, moments = [], np.zeros((2, 2))
        for n, (x, u), (y, v) in zip(self.sizes, self.laws(self.a), self.laws(self.b), strict=True):
            if len(x) > 1 and len(y) > 1:
                factor = sign * math.sqrt(n / (n - 1) if n > 2 else 2)
                draws.append((n, factor * np.outer(x, y).ravel(), np.outer(u, v).ravel()))
                for side, (at, p) in enumerate([(x, u), (y, v)]):
                    moments[side] += n * (p @ at**4 + 3 * (p @ at**2) ** 2), n * (p @ at**2)
        if not draws:
            return -math.inf
        excess -= math.sqrt(np.prod(moments[:, 0] / moments[:, 1])) / 2
        normal = excess / math.sqrt(sum(n * (p @ x**2) for n, x, p in draws))
        if normal < 1 or excess >= sum(n * x.max() for n, x, _ in draws):
            return normal

        def cumulants(t):
            total = np.zeros(3)
            for n, x, p in draws:
                tilted = p * np.exp(t * (x - x.max()))
                mean = tilted @ x / tilted.sum()
                spread = tilted @ (x - mean) ** 2 / tilted.sum()
                total += n * np.array([math.log(tilted.sum()) + t * x.max(), mean, spread])
            return total

        high = 1.0
        while cumulants(high)[1] < excess:
            high *= 4
        t = optimize.brentq(lambda t: cumulants(t)[1] - excess, 0, high, rtol=1e-13)
        k, _, curvature = cumulants(t)
        w = math.sqrt(2 * (t * excess - k))
        return min(normal, w + math.log(t * math.sqrt(curvature) / w) / w)

    def interval(self):
        """The ends of the lift's 95% interval."""
        a, b = self.means(self.a), self.means(self.b)
        of_chance = (self.a * b + self.b * a - a * b) / self.chance
        of_rows, of_clusters, freedom = self.spreads(self.a * self.b / self.count - of_chance)
        half = special.ndtri(0.975) * math.sqrt(of_rows)
        if of_clusters:
            half = max(half, special.stdtrit(freedom, 0.975) * math.sqrt(of_clusters))
        return self.count / self.chance * np.exp([-half, half])
