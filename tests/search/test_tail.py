"""Asking for long itemsets prunes the search, and loses none."""

import numpy as np
import pytest

import ufim


@pytest.mark.parametrize("tau", [0.3, 0.7, 0.9])
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_the_bound_for_long_itemsets_loses_none_among_alike_columns(tau, target):
    matrix = np.random.default_rng(0).uniform(0.8, 1, (3000, 11))
    options = {"tau": tau, "target": target, "algorithm": "depth-first"}
    options["min_count"] = ufim.mine(matrix, top_k=600, tau=tau).parameters["min_count"]
    everything = ufim.mine(matrix, **options).itemsets
    long_ones = ufim.mine(matrix, min_len=5, **options).itemsets
    assert list(long_ones) == [items for items in everything if len(items) >= 5] != []


def test_a_length_that_few_items_can_reach_prunes_nothing_frequent():
    matrix = np.random.default_rng(0).uniform(0.5, 1, (60, 12))
    matrix[:, 0], matrix[:, 1] = 1, 1e-200
    for min_count in (1e-290, 12.0, 14.0):
        options = {"min_count": min_count, "measure": "expected", "algorithm": "depth-first"}
        everything = ufim.mine(matrix, **options).itemsets
        long_ones = ufim.mine(matrix, min_len=6, **options).itemsets
        assert list(long_ones) == [items for items in everything if len(items) >= 6] != []
