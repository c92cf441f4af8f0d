"""Items that cost next to nothing prune the search for closed and maximal sets, and lose none."""

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import pick
from oracle import Twin, assert_rows

import ufim


class Family(Twin):
    """Independent leaves, of which the first few lie in pairs under parents and one grandparent."""

    def __init__(self, leaves, n_parents):
        n = leaves.shape[1]
        self.parents = {leaf: n + leaf // 2 for leaf in range(2 * n_parents)}
        if n_parents > 1:
            self.parents |= {n: n + n_parents, n + 1: n + n_parents}
        columns = list(leaves.T)
        for parent in sorted(set(self.parents.values())):
            a, b = (columns[child] for child in self.parents if self.parents[child] == parent)
            columns.append(1 - (1 - a) * (1 - b))
        super().__init__(np.column_stack(columns))

    def passes(self, itemset, *rule):
        above = {self.parents.get(item) for item in itemset}
        above |= {self.parents.get(item) for item in above}
        return above.isdisjoint(itemset) and super().passes(itemset, *rule)


@pytest.mark.parametrize("seed", sampled_seeds(240, 12))
def test_cheap_items_under_parents_and_max_len(seed):
    random = np.random.default_rng(seed)
    shape = pick(random, [3, 8, 40]), 7
    # Powers of two keep the parents' probabilities exact.
    doubts = random.choice(pick(random, [[0], [0, 0, 2**-12], [0, 2**-6, 2**-3], [2**-4]]), shape)
    leaves = (1 - doubts) * (random.random(shape) < random.choice([1, 1, 0.9, 0.6], shape[1]))
    model = Family(leaves, pick(random, [0, 1, 3]))
    db = ufim.Database(leaves, exclusive=False).with_hierarchy(model.parents)
    rule = {
        "min_count": max(int(pick(random, [0.2, 0.5, 0.7, 0.9]) * shape[0]), 1),
        "tau": pick(random, [0.1, 0.5, 0.9, 0.999]),
        "measure": pick(random, ["probabilistic", "probabilistic", "expected", "poisson"]),
    }
    for target in ("closed", "maximal"):
        for max_len in (2, 3, 4, 5, None):
            question = rule | {"target": target, "max_len": max_len}
            found = ufim.mine(db, algorithm="depth-first", **question)
            assert_rows(found, model.answer(**question))


@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_certain_lineages_that_outnumber_max_len_leave_nothing(target):
    db = ufim.Database(np.ones((5, 200))).with_hierarchy({x: f"p{x}" for x in range(200)})
    assert ufim.count(db, min_count=3, target=target, max_len=8) == 0


@pytest.mark.parametrize("p", [1, 1 - 1e-9])
def test_each_maximal_set_takes_a_parent_or_all_its_children(p):
    db = ufim.Database(np.full((5, 100), p)).with_hierarchy({x: f"p{x // 10}" for x in range(100)})
    assert ufim.count(db, min_count=3, target="maximal") == 2**10


def test_no_short_set_is_maximal_among_likely_items():
    matrix = np.random.default_rng(0).uniform(0.99, 1, (5, 100))
    assert ufim.count(matrix, min_count=3, target="maximal", max_len=10) == 0
