"""Every itemset scored and tested by the definitions, with nothing pruned."""

import math
from functools import cache
from itertools import combinations

import numpy as np


def _neighbours(margin):
    low = math.floor(margin)
    return [(n, share) for n, share in ((low, low + 1 - margin), (low + 1, margin - low)) if share]


def overlap_masses(total, first, second):
    """P(H = h) for one stratum, from whole-number binomial coefficients."""
    n, (first, second) = math.floor(total + 1e-11), sorted([first, second])
    masses = np.zeros(math.floor(first) + 2)
    for a, share_a in _neighbours(first):
        if second >= n:
            masses[a] += share_a
            continue
        for b, share_b in _neighbours(second):
            for h in range(min(a, b) + 1):
                ways = math.comb(a, h) * math.comb(n - a, b - h)
                masses[h] += share_a * share_b * (ways / math.comb(n, b))
    return masses


def fisher(count, totals, firsts, seconds):
    masses = np.ones(1)
    for table in zip(totals, firsts, seconds, strict=True):
        masses = np.convolve(masses, overlap_masses(*table))
    return min(math.fsum(masses[math.floor(count + 1e-11) :]), 1)


def search_factor(n_items, length, halvings_of_one_item):
    lengths = range(1, length + 1)
    return max(2 ** (k - 1 + halvings_of_one_item) * math.comb(n_items, k) for k in lengths)


class Everything:
    """`probabilities` gives an itemset's vector, and for the empty one that of existence."""

    def __init__(self, probabilities, items, strata=None):
        self.vector = cache(lambda itemset: np.array(probabilities(itemset), float))
        self.items, self.n = items, self.vector(()).sum()
        strata = np.zeros(len(self.vector(()))) if strata is None else np.asarray(strata)
        self.strata = [strata == s for s in set(strata[self.vector(()) > 0].tolist())]

    @classmethod
    def of_matrix(cls, matrix, strata=None):
        return cls(lambda s: matrix[:, list(s)].prod(axis=1), range(matrix.shape[1]), strata)

    def sums(self, itemset, weights=1):
        vector = self.vector(itemset) * weights
        return np.array([math.fsum(vector[stratum]) for stratum in self.strata])

    def split(self, a, b):
        """The chance and the p-value."""
        tables = self.sums(()), self.sums(a), self.sums(b)
        count = self.sums(tuple(sorted(a + b))).sum()
        return (tables[1] * tables[2] / tables[0]).sum(), fisher(count, *tables)

    def surprise(self, itemset):
        sides = [a for k in range(1, len(itemset)) for a in combinations(itemset[1:], k)]
        tests = [self.split(a, tuple(x for x in itemset if x not in a)) for a in sides]
        chance, p_value = np.max(tests, axis=0)
        count, factor = self.sums(itemset).sum(), search_factor(len(self.items), len(itemset), 0)
        return self._row(itemset, count, chance, p_value, factor)

    def contrast(self, itemset, y, n_groups=1):
        hits, support = self.sums(itemset, y).sum(), self.sums(itemset).sum()
        chance = (self.sums(itemset) * self.sums((), y) / self.sums(())).sum()
        p_value = max(
            fisher(hits, self.sums(rest), self.sums(itemset), self.sums(rest, y))
            for rest in combinations(itemset, len(itemset) - 1)
        )
        factor = search_factor(len(self.items), len(itemset), 1) * n_groups
        row = self._row(itemset, hits, chance, p_value, factor)
        if row["leverage"] > 1e-13:
            # Mantel and Haenszel's risk ratio, from each stratum's table of two by two.
            n, n_with, hits_with = self.sums(()), self.sums(itemset), self.sums(itemset, y)
            n_without, hits_without = n - n_with, self.sums((), y) - hits_with
            ratio = (hits_without * n_with / n).sum() / (hits_with * n_without / n).sum()
            row |= {"rate": hits / support, "other_rate": ratio * hits / support}
        return row

    def _row(self, itemset, count, chance, p_value, factor):
        vector = self.vector(itemset)
        return {
            "expected_support": vector.sum(),
            "variance": vector @ (1 - vector),
            "leverage": (count - chance) / (self.n or 1),
            "lift": count / chance if chance else math.nan,
            "p_value": p_value,
            "adjusted_p_value": min(p_value * factor, 1),
        }

    def holds_implied_item(self, itemset):
        rests = combinations(itemset, len(itemset) - 1)
        return any(np.array_equal(self.vector(rest), self.vector(itemset)) for rest in rests)

    def best(self, y=None, *, top_k, alpha, rank_by="leverage", max_len=4, **limits):
        """The rows of `surprising`, or of `contrast` for the outcomes y, in order."""
        rows = {}
        shortest = max(limits.get("min_len", 1), 2 if y is None else 1)
        for length in range(shortest, (max_len or len(self.items)) + 1):
            for itemset in combinations(self.items, length):
                support = self.vector(itemset).sum()
                if not support or support < limits.get("min_count", 0) * (1 - 1e-12):
                    continue
                if not set(limits.get("include", ())) <= set(itemset):
                    continue
                if y is None and self.holds_implied_item(itemset):
                    continue
                row = self.surprise(itemset) if y is None else self.contrast(itemset, y)
                if row["lift"] > 1 + 1e-12 and row["adjusted_p_value"] <= alpha:
                    rows[itemset] = row
        order = sorted(rows, key=lambda s: (-round(rows[s][rank_by] * math.pi, 11), len(s), s))
        return {itemset: rows[itemset] for itemset in order[:top_k]}


def assert_rows(found, expected):
    assert list(found.itemsets) == list(expected)
    for name in next(iter(expected.values()), ()):
        wanted = [row[name] for row in expected.values()]
        tolerance = 1e-300 if name.endswith("p_value") else 1e-12
        np.testing.assert_allclose(found[name], wanted, rtol=1e-9, atol=tolerance, err_msg=name)
