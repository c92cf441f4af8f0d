"""Possible worlds under the whole model, with one draw for each exclusive group."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from cases import pick, seeds
from oracle import Exact, remembered

import ufim


def sampled(n, n_quick):
    """Seeds, of which the default run takes only the first few."""
    sweep = pytest.mark.sweep
    return [pytest.param(seed, marks=[sweep] * (at >= n_quick)) for at, seed in enumerate(seeds(n))]


class ModelWorlds(Exact):
    """The columns of `leaves` are the first items, and the parents are numbered after them."""

    def __init__(self, leaves, groups=(), existence=None, counts=None, parents=None):
        self.leaves, self.groups, self.parents = leaves, groups, parents or {}
        self.existence, self.counts = existence, counts
        self.rows = np.arange(len(leaves)).repeat(1 if counts is None else counts).tolist()
        n_items = leaves.shape[1] + len(set(self.parents.values()))
        super().__init__(np.zeros((len(self.rows), n_items)))
        self.size = len(self.rows) if existence is None else math.fsum(existence[self.rows])

    def database(self, data=None):
        data = self.leaves if data is None else data
        options = {"exclusive": self.groups, "existence": self.existence, "counts": self.counts}
        return ufim.Database(data, **options).with_hierarchy(self.parents)

    def ancestors(self, item):
        parent = self.parents.get(item)
        return set() if parent is None else {parent, *self.ancestors(parent)}

    def holds_lineage(self, itemset):
        return any(self.ancestors(item) & set(itemset) for item in itemset)

    @remembered
    def outcomes(self, row):
        """Each set of items that the transaction may turn out to be, with its probability."""
        p = list(map(Fraction, self.leaves[row].tolist()))
        alone = [[x] for x in range(len(p)) if not any(x in group for group in self.groups)]
        draws = [
            [*(({x}, p[x]) for x in group if p[x]), (set(), 1 - sum(p[x] for x in group))]
            for group in (*self.groups, *alone)
        ]
        exists = Fraction(1 if self.existence is None else self.existence[row])
        outcomes = []
        for drawn in product(*draws):
            held = set().union(*(items for items, _ in drawn))
            chance = exists * math.prod(chance for _, chance in drawn)
            outcomes.append((held.union(*map(self.ancestors, held)), chance))
        return [outcome for outcome in outcomes if outcome[1]]

    @remembered
    def probabilities(self, itemset):
        return [
            sum((p for held, p in self.outcomes(row) if held.issuperset(itemset)), Fraction(0))
            for row in self.rows
        ]

    def passes(self, itemset, measure, tau, count):
        is_possible = self.is_possible(itemset) and not self.holds_lineage(itemset)
        return is_possible and super().passes(itemset, measure, tau, count)

    def is_possible(self, itemset):
        """Whether some choice of one leaf for each item takes at most one from each group."""
        leaves = range(self.leaves.shape[1])
        below = [[x for x in leaves if item in {x, *self.ancestors(x)}] for item in itemset]
        return any(
            all(len(set(chosen) & set(group)) < 2 for group in self.groups)
            for chosen in product(*below)
        )


def random_model(random, max_rows=8, max_leaves=6, features=None):
    """Values are multiples of 1/8, so that sums and products in floats are exact."""
    if features is None:
        features = [
            f for f in ("groups", "existence", "counts", "parents") if random.random() < 0.6
        ]
    shape = random.integers(1, max_rows + 1), random.integers(2, max_leaves + 1)
    leaves = random.choice(pick(random, [[8], [8, 8, 4], range(1, 9), [6, 7, 8]]), shape) / 8
    leaves *= random.random(shape) < pick(random, [0.5, 0.8, 1])
    units = [[x] for x in range(shape[1])]
    if "groups" in features:
        order = random.permutation(shape[1])
        cuts = np.flatnonzero(random.random(shape[1] - 1) < 0.4) + 1
        units = [sorted(part.tolist()) for part in np.split(order, cuts)]
    groups = [unit for unit in units if len(unit) > 1]
    for group in groups:
        eighths, spare = pick(random, [1, 2, 8]), pick(random, [0, 1])
        shares = random.dirichlet(np.ones(len(group) + spare))
        leaves[:, group] = random.multinomial(eighths, shares, shape[0])[:, : len(group)] / eighths
    return ModelWorlds(
        leaves,
        groups,
        random.choice([0, 0.25, 0.5, 1, 1, 1], shape[0]) if "existence" in features else None,
        random.choice([0, 1, 1, 2, 3], shape[0]) if "counts" in features else None,
        _random_forest(random, units, shape[1]) if "parents" in features else None,
    )


def _random_forest(random, units, n_leaves):
    """A parent takes some of one group's items, or else whole groups and independent items."""
    parents, tops = {}, [list(unit) for unit in units]
    for parent in range(n_leaves, n_leaves + random.integers(1, 4)):
        random.shuffle(tops)
        if len(tops[0]) > 1 and random.random() < 0.6:
            children = tops[0][: random.integers(1, len(tops[0]) + 1)]
            tops[0] = [*tops[0][len(children) :], parent]
        else:
            n_taken = random.integers(1, min(len(tops), 3) + 1)
            children = [item for unit in tops[:n_taken] for item in unit]
            tops = [*tops[n_taken:], [parent]]
        parents |= dict.fromkeys(children, parent)
    return parents
