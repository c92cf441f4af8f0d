"""Dropping a dense node's rows of weight 0, which a sample of the rows decides on."""

from itertools import combinations

import numpy as np
import pytest

import ufim


@pytest.mark.parametrize("period", range(2, 10))
@pytest.mark.parametrize("is_rare", [False, True])
def test_zeros_that_keep_step_with_the_sample_change_no_support(period, is_rare):
    scores = np.random.default_rng(period).uniform(0.5, 1, (2048, 8))
    in_step = np.arange(len(scores)) // 8 % period == 0
    scores[in_step != is_rare, 0] = 0
    found = ufim.mine(scores, min_count=1, measure="expected", max_len=4, n_jobs=1)
    wanted = {
        items: scores[:, items].prod(axis=1).sum()
        for length in range(1, 5)
        for items in combinations(range(8), length)
    }
    assert {row.items: row.expected_support for row in found} == pytest.approx(wanted, rel=1e-12)
