"""What the answers mean, written for clarity and sharing no code with the miners.

One definition of an answer (`Model.answer`) stands on three ways to get a support distribution:
possible worlds, a convolution in fractions, and a convolution in long doubles for larger data.
"""

import math
from fractions import Fraction
from functools import cmp_to_key
from itertools import combinations, product
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

MEAN_TIE = Fraction(1, 10**12)


class Row(NamedTuple):
    items: tuple
    mean: float
    variance: float
    support: int | None
    frequentness: float | None


def lowest_passing(tau):
    """The least probability that counts as reaching tau."""
    tau = Fraction(tau)
    return tau - min(tau, 1 - tau) / 10**10


def poisson_tails(mean):
    """P(S >= i) and P(S < i) for i = 0, 1, ..., each summed from its small end."""
    if mean == 0:
        return np.array([1.0, 0.0]), np.array([0.0, 1.0])
    counts = np.arange(1, int(mean + 45 * math.sqrt(mean) + 300), dtype=np.longdouble)
    logs = np.concatenate([[0], np.cumsum(np.log(np.longdouble(mean) / counts))])
    mass = np.exp(logs - logs.max())
    return both_tails(mass / mass.sum())


def both_tails(mass):
    return np.append(np.cumsum(mass[::-1])[::-1], 0), np.insert(np.cumsum(mass), 0, 0)


def quantile(at_least, below, tau):
    """The largest i whose tail reaches tau, judged on the side that floats resolve."""
    bar = lowest_passing(tau)
    passing = at_least >= float(bar) if tau <= 0.5 else below <= float(1 - bar)
    return int(np.flatnonzero(passing)[-1])


def convolve(probabilities, negligible=1e-35):
    """The mass function in long doubles."""
    probabilities = np.asarray(probabilities, dtype=np.longdouble)
    uncertain = probabilities[(probabilities > 0) & (probabilities < 1)]
    start = int((probabilities == 1).sum())
    size = 1 << max(len(uncertain) - 1, 0).bit_length()
    padded = np.concatenate([uncertain, np.zeros(size - len(uncertain))])
    blocks = padded.reshape(-1, min(size, 64))
    pieces = np.zeros((len(blocks), blocks.shape[1] + 1), dtype=np.longdouble)
    pieces[:, 0] = 1
    for p in blocks.T[:, :, None]:
        moved = pieces[:, :-1] * p
        pieces *= 1 - p
        pieces[:, 1:] += moved
    bands = list(pieces)
    while len(bands) > 1:
        band = np.convolve(bands.pop(0), bands.pop(0))
        first, last = np.flatnonzero(band > negligible)[[0, -1]]
        bands.append(band[first : last + 1])
        start += first
    band = np.trim_zeros(bands[0], "b")
    mass = np.zeros(len(probabilities) + 1, dtype=np.longdouble)
    mass[start : start + len(band)] = band
    return mass


def remembered(method):
    def lookup(self, *arguments):
        key = (method.__name__, *arguments)
        if key not in self.memory:
            self.memory[key] = method(self, *arguments)
        return self.memory[key]

    return lookup


class Model:
    """A database as a matrix; an itemset is an ascending tuple of column numbers."""

    def __init__(self, matrix):
        self.matrix = np.asarray(matrix, dtype=float)
        self.n_rows, self.n_items = self.matrix.shape
        self.size = self.n_rows  # of which min_support is a share
        self.memory = {}

    @remembered
    def support(self, itemset, measure, tau):
        mean, variance, n_certain = self.moments(itemset)
        if measure == "expected":
            return mean
        if tau == 1:
            return n_certain
        if measure == "poisson":
            return quantile(*poisson_tails(float(mean)), tau)
        if measure == "normal":
            bar = lowest_passing(tau)
            inverse = NormalDist().inv_cdf
            z = inverse(float(bar)) if tau <= 0.5 else -inverse(float(1 - bar))
            return max(0, math.floor(mean + Fraction(0.5 - z * math.sqrt(variance))))
        return self.probabilistic_support(itemset, tau)

    def frequentness(self, itemset, measure, count):
        mean, variance, _ = self.moments(itemset)
        if measure == "normal":
            gap = float(count - Fraction(1, 2) - mean)
            if float(variance) == 0:  # or too small for a float, as 1e-200 squared is
                return float(gap < 0)
            return math.erfc(gap / math.sqrt(2 * variance)) / 2
        tails = poisson_tails(float(mean))[0] if measure == "poisson" else self.tails(itemset)
        return float(tails[count]) if count < len(tails) else 0.0

    def row(self, itemset, measure, tau, count):
        mean, variance = map(float, self.moments(itemset)[:2])
        if measure == "expected":
            return Row(itemset, mean, variance, None, None)
        model = "probabilistic" if tau == 1 else measure  # nothing is approximated at tau = 1
        frequentness = None if count is None else self.frequentness(itemset, model, count)
        return Row(itemset, mean, variance, self.support(itemset, measure, tau), frequentness)

    def passes(self, itemset, measure, tau, count):
        least = count * (1 - MEAN_TIE) if measure == "expected" else count
        return self.support(itemset, measure, tau) >= least

    def pairs(self, head, items, measure, tau, count):
        """The pairs of items that might extend head."""
        return combinations(items, 2)

    @remembered
    def frequent(self, measure, tau, count, exclude, longest):
        """Each itemset that passes and whose subsets all pass, by length and then by items."""
        found = {}
        candidates = [(x,) for x in range(self.n_items) if x not in exclude]
        while candidates and len(candidates[0]) <= longest:
            level = [items for items in candidates if self.passes(items, measure, tau, count)]
            found |= {items: self.support(items, measure, tau) for items in level}
            last_items = {}
            for items in level:
                last_items.setdefault(items[:-1], []).append(items[-1])
            joined = (
                head + pair
                for head, items in last_items.items()
                for pair in self.pairs(head, items, measure, tau, count)
            )
            candidates = [items for items in joined if all(s in found for s in subsets(items))]
        return found

    def selected(self, count, tau, measure, target, min_len, max_len, include, exclude):
        longest = self.n_items if max_len is None else max_len
        found = self.frequent(measure, tau, count, tuple(exclude), longest + (target != "frequent"))
        absorbed = set()
        if target != "frequent":
            absorbed = {
                subset
                for items, support in found.items()
                for subset in subsets(items)
                if subset and (target == "maximal" or same(support, found[subset]))
            }
        return {
            items: support
            for items, support in found.items()
            if min_len <= len(items) <= longest and set(include) <= set(items)
            if items not in absorbed
        }

    def answer(
        self,
        min_support=None,
        *,
        min_count=None,
        top_k=None,
        tau=0.9,
        measure="probabilistic",
        target="frequent",
        min_len=1,
        max_len=None,
        include=(),
        exclude=(),
    ):
        """The rows that `ufim.mine` must return, in order."""
        options = (tau, measure, target, min_len, max_len, include, exclude)
        if top_k is None:
            count = self.threshold(min_support, min_count, measure)
            return [self.row(x, measure, tau, count) for x in self.selected(count, *options)]
        for count in self.falling_thresholds(measure, tau):
            found = self.selected(count, *options)
            if len(found) >= top_k:
                break
        by_support = cmp_to_key(lambda a, b: 0 if same(found[a], found[b]) else found[b] - found[a])
        best = sorted(found, key=by_support)[:top_k]
        if measure != "normal" and len(best) == top_k:
            count = found[best[-1]]
        return [self.row(items, measure, tau, count) for items in best]

    def threshold(self, min_support, min_count, measure):
        if min_count is not None:
            return Fraction(min_count) if measure == "expected" else min_count
        if measure == "expected":
            return Fraction(min_support) * Fraction(self.size or 1)
        return next(k for k in range(1, self.n_rows + 2) if k / (self.size or 1) >= min_support)

    def falling_thresholds(self, measure, tau):
        """Under "normal" the answer depends on the threshold itself, so none is skipped."""
        count = max([1, *(self.support((x,), measure, tau) for x in range(self.n_items))])
        while count > 1:
            yield count
            count = count - 1 if measure == "normal" else math.floor(count * 0.8)
        yield Fraction(1e-290) if measure == "expected" else 1


def subsets(itemset):
    return combinations(itemset, len(itemset) - 1)


def same(a, b):
    """Equal supports: counts exactly, expected supports under the tie rule."""
    return a == b if isinstance(a, int) else min(a, b) >= max(a, b) * (1 - MEAN_TIE)


class Exact(Model):
    """Rational arithmetic, for tiny databases."""

    @remembered
    def probabilities(self, itemset):
        return [math.prod(map(Fraction, row)) for row in self.matrix[:, itemset].tolist()]

    @remembered
    def moments(self, itemset):
        """Mean, variance, and how many transactions must hold the itemset."""
        p = self.probabilities(itemset)
        return sum(p), sum(x * (1 - x) for x in p), p.count(1)

    @remembered
    def tails(self, itemset):
        weights, whole = [1], 1
        for p in filter(None, self.probabilities(itemset)):
            yes, no = p.numerator, p.denominator - p.numerator
            weights = [a * no + b * yes for a, b in zip([*weights, 0], [0, *weights], strict=True)]
            whole *= p.denominator
        return [Fraction(sum(weights[i:]), whole) for i in range(len(weights))]

    def probabilistic_support(self, itemset, tau):
        bar = lowest_passing(tau)
        return max(i for i, tail in enumerate(self.tails(itemset)) if tail >= bar)


class PossibleWorlds(Exact):
    """Counts the support in every certain database that the uncertain one could be."""

    @remembered
    def worlds(self):
        outcomes = [
            [(there, chance) for there, chance in ((True, p), (False, 1 - p)) if chance]
            for p in map(Fraction, self.matrix.ravel().tolist())
        ]
        return [
            (np.reshape([c[0] for c in cells], self.matrix.shape), math.prod(c[1] for c in cells))
            for cells in product(*outcomes)
        ]

    @remembered
    def mass(self, itemset):
        mass = [Fraction(0)] * (self.n_rows + 1)
        for world, chance in self.worlds():
            mass[world[:, itemset].all(axis=1).sum()] += chance
        return mass

    @remembered
    def moments(self, itemset):
        mass = self.mass(itemset)
        mean = sum(i * chance for i, chance in enumerate(mass))
        variance = sum((i - mean) ** 2 * chance for i, chance in enumerate(mass))
        return mean, variance, min(i for i, chance in enumerate(mass) if chance)

    @remembered
    def tails(self, itemset):
        return [sum(self.mass(itemset)[i:]) for i in range(self.n_rows + 1)]


class Twin(Model):
    """Plain NumPy in long doubles, for databases large enough to reach the tuned code."""

    def pairs(self, head, items, measure, tau, count):
        """Only to save time, leave out those whose mean is hopelessly low."""
        rows = min(map(self.rows_with, head), key=len, default=np.arange(self.n_rows))
        weights = self.matrix[rows[:, None], list(head)].prod(axis=1)
        columns = self.matrix[np.ix_(rows, items)]
        sums = [np.einsum("j,jx->x", p[p > 0], columns[p > 0]) for p in columns.T * weights]
        means = np.array(sums) * (1 + 1e-9) + 1e-300
        count = float(count)
        hopeful = means >= count
        if measure == "normal":
            hopeful |= means + 0.5 + (tau <= 0.5) * np.sqrt(-2 * math.log(tau) * means) >= count
        elif measure != "expected":  # Chernoff's bound
            hopeful |= count - means + count * np.log(means / count) >= math.log(tau)
        return [(items[a], items[b]) for a, b in np.argwhere(np.triu(hopeful, 1))]

    @remembered
    def rows_with(self, item):
        return np.flatnonzero(self.matrix[:, item])

    def probabilities(self, itemset):
        rows = min(map(self.rows_with, itemset), key=len)
        p = self.matrix[rows[:, None], itemset].astype(np.longdouble).prod(axis=1)
        return p[p > 0]

    @remembered
    def moments(self, itemset):
        p = self.probabilities(itemset)
        mean, variance = Fraction(*p.sum().as_integer_ratio()), float((p * (1 - p)).sum())
        return mean, variance, int((p == 1).sum())

    @remembered
    def two_tails(self, itemset):
        return [tail.astype(float) for tail in both_tails(convolve(self.probabilities(itemset)))]

    def tails(self, itemset):
        return self.two_tails(itemset)[0]

    def probabilistic_support(self, itemset, tau):
        return quantile(*self.two_tails(itemset), tau)


def joined(batches):
    """The itemsets of several results, in the order of sorted rows."""
    return sorted((s for batch in batches for s in batch), key=lambda s: s.items)


def assert_rows(found, rows):
    """Compare a result, whose labels are column numbers, with the oracle's rows."""
    got, wanted = [s.items for s in found], [row.items for row in rows]
    assert got == wanted, (
        f"missing {sorted(set(wanted) - set(got))[:8]}, "
        f"surplus {sorted(set(got) - set(wanted))[:8]}, else the order or a repeat"
    )
    for s, row in zip(found, rows, strict=True):
        # A variance near 0 is a difference of sums, each as large as the mean.
        assert (
            s.probabilistic_support == row.support
            and math.isclose(s.expected_support, row.mean, rel_tol=1e-12, abs_tol=1e-300)
            and math.isclose(s.variance, row.variance, rel_tol=1e-10, abs_tol=1e-14 * row.mean)
            and (s.frequentness is None) == (row.frequentness is None)
            and (s.frequentness is None or abs(s.frequentness - row.frequentness) <= 1e-10)
            and (s.frequentness is None or 0 <= s.frequentness <= 1)
        ), f"got {s}, wanted {row}"
