import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from cases import pick, seeds

import ufim


@pytest.mark.parametrize("seed", seeds(40))
def test_candidates_are_the_sets_whose_subsets_are_all_given(seed):
    random = np.random.default_rng(seed)
    k = 1 + seed % 5
    items = sorted(random.choice(pick(random, [10, 1000, 2**40]), 9, replace=False).tolist())
    share = pick(random, [0.3, 0.7, 0.9, 1])
    level = {row for row in combinations(items, k) if random.random() < share}
    wanted = [list(c) for c in combinations(items, k + 1) if level >= set(combinations(c, k))]
    rows = np.array([*level, *level][: len(level) + 3], np.int64).reshape(-1, k)
    got = ufim.apriori_gen(random.permuted(random.permutation(rows), axis=1))
    assert got.shape[1] == k + 1
    assert got.tolist() == wanted


def test_the_example_of_agrawal_and_srikant():
    level = [[1, 2, 3], [1, 2, 4], [1, 3, 4], [1, 3, 5], [2, 3, 4]]
    assert ufim.apriori_gen(level).tolist() == [[1, 2, 3, 4]]


def test_all_pairs_come_through_many_chunks():
    pairs = ufim.apriori_gen(np.arange(1000)[:, None])
    assert np.array_equal(pairs, np.transpose(np.triu_indices(1000, 1)))


def test_joins_that_are_pruned_cost_no_memory():
    star = np.column_stack([np.zeros(4000, int), np.arange(1, 4001)])  # 8 million joins
    tracemalloc.start()
    try:
        assert ufim.apriori_gen(star).shape == (0, 3)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("level", "error", "message"),
    [
        ([1, 2], ValueError, "one row for each itemset"),
        ([[0.5]], TypeError, "integers"),
        ([[1, 2], [3, 3]], ValueError, "row 1 of level repeats"),
    ],
)
def test_a_bad_level_is_refused(level, error, message):
    with pytest.raises(error, match=message):
        ufim.apriori_gen(level)
