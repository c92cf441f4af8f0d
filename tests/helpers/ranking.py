"""Every itemset scored and tested by the definitions, with nothing pruned."""

import math
from functools import cache
from itertools import combinations

import numpy as np
from shuffles import Split


def search_factor(n_items, length, halvings_of_one_item):
    lengths = range(1, length + 1)
    return max(2 ** (k - 1 + halvings_of_one_item) * math.comb(n_items, k) for k in lengths)


class Everything:
    """`probabilities` gives an itemset's vector, and for the empty one that of existence."""

    def __init__(self, probabilities, items, strata=None, clusters=None, sign=1):
        self.too_few_cases = {}
        self.clusters, self.sign, self.codes = clusters, sign, strata
        self.vector = cache(lambda itemset: np.array(probabilities(itemset), float))
        self.items, self.n = items, self.vector(()).sum()
        strata = np.zeros(len(self.vector(()))) if strata is None else np.asarray(strata)
        self.strata = [strata == s for s in set(strata[self.vector(()) > 0].tolist())]

    @classmethod
    def of_matrix(cls, matrix, *options):
        return cls(lambda s: matrix[:, list(s)].prod(axis=1), range(matrix.shape[1]), *options)

    def sums(self, itemset, weights=1):
        vector = self.vector(itemset) * weights
        return np.array([math.fsum(vector[stratum]) for stratum in self.strata])

    def given(self, itemset, rest=()):
        """The itemset's probabilities in the rows that hold the rest."""
        weights = self.vector(rest)
        return self.vector(itemset) / np.where(weights > 0, weights, 1)

    def sides(self, a, b, rest=()):
        return Split(a, b, self.vector(rest), self.codes, self.clusters)

    def split(self, a, b):
        """The chance and the p-value."""
        split = self.sides(self.given(a), self.given(b))
        split.count = self.sums(tuple(sorted(a + b))).sum()  # which is 0 for rivals
        return split.chance, split.p_value(self.sign)

    def surprise(self, itemset):
        sides = [a for k in range(1, len(itemset)) for a in combinations(itemset[1:], k)]
        tests = [self.split(a, tuple(x for x in itemset if x not in a)) for a in sides]
        chances, p_values = np.transpose(tests)
        chance = chances.max() if self.sign > 0 else chances.min()
        count, factor = self.sums(itemset).sum(), search_factor(len(self.items), len(itemset), 0)
        return self._row(itemset, count, chance, p_values.max(), factor)

    def contrast(self, itemset, y, n_groups=1):
        hits, support = self.sums(itemset, y).sum(), self.sums(itemset).sum()
        chance = (self.sums(itemset) * self.sums((), y) / self.sums(())).sum()
        is_rate = 0 <= min(y) <= max(y) <= 1
        unit = y * 1.0 if is_rate else (y - min(y)) / np.ptp(y)
        p_value = max(
            self.sides(
                self.given(itemset, rest), unit if self.sign > 0 else 1 - unit, rest
            ).p_value(1, 0)
            for rest in combinations(itemset, len(itemset) - 1)
        )
        factor = search_factor(len(self.items), len(itemset), 1) * n_groups
        is_few = False
        if set(unit) <= {0, 1}:  # no p-value is under the share of one arrangement of the outcome
            is_few = self.sums(itemset, unit if self.sign > 0 else 1 - unit).sum() < 1 - 1e-12
            for rest in combinations(itemset, len(itemset) - 1):
                ones, zeros = (math.ceil(self.sums(rest, v).sum() - 3e-8) for v in (unit, 1 - unit))
                p_value = max(p_value, 1 / math.comb(ones + zeros, ones))
        row = self._row(itemset, hits, chance, p_value, factor)
        self.too_few_cases[itemset] = is_few
        if self.sign * row["leverage"] > 1e-13:
            # Mantel and Haenszel's ratio and difference, from each stratum's table of two by two.
            n, n_with, hits_with = self.sums(()), self.sums(itemset), self.sums(itemset, y)
            n_without, hits_without = n - n_with, self.sums((), y) - hits_with
            outside, inside = (hits_without * n_with / n).sum(), (hits_with * n_without / n).sum()
            other = hits / support + (outside - inside) / (n_with * n_without / n).sum()
            if is_rate and inside:
                other = hits / support * outside / inside
            name = "rate" if is_rate else "mean"
            row |= {name: hits / support, f"other_{name}": other}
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
                are_avoiding = y is None and self.sign < 0
                least = max(limits.get("min_count", 0), alpha < 1 and not are_avoiding)
                if support < least * (1 - 1e-12) or not (support or are_avoiding):
                    continue
                if not set(limits.get("include", ())) <= set(itemset):
                    continue
                if y is None and not are_avoiding and self.holds_implied_item(itemset):
                    continue
                row = self.surprise(itemset) if y is None else self.contrast(itemset, y)
                if y is not None and alpha < 1 and self.too_few_cases[itemset]:
                    continue
                if self.sign * (row["lift"] - 1) > 1e-12 and row["adjusted_p_value"] <= alpha:
                    rows[itemset] = row
        order = sorted(
            rows, key=lambda s: (-self.sign * round(rows[s][rank_by] * math.pi, 11), len(s), s)
        )
        return {itemset: rows[itemset] for itemset in order[:top_k]}


def assert_rows(found, expected):
    assert list(found.itemsets) == list(expected)
    for name in next(iter(expected.values()), ()):
        wanted = [row[name] for row in expected.values()]
        tolerance = 1e-300 if name.endswith("p_value") else 1e-12
        share = 1e-4 if name.endswith("p_value") else 1e-9
        np.testing.assert_allclose(found[name], wanted, rtol=share, atol=tolerance, err_msg=name)
