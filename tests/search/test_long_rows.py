"""A sparse transaction with thousands of frequent items, which is sorted in its own way."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import ufim


def test_the_pairs_of_a_very_long_row_have_the_supports_of_a_matrix_product():
    random = np.random.default_rng(0)
    scores = random.uniform(0.5, 1, (400, 5000)) * (random.random((400, 5000)) < 0.02)
    scores[7] = random.uniform(0.5, 1, 5000)
    db = ufim.Database(csr_array(scores), exclusive=False)
    assert np.count_nonzero(scores.sum(axis=0) >= 3) > 4096
    found = ufim.mine(db, min_count=3, measure="expected", min_len=2, max_len=2)
    products = csr_array(scores).T @ csr_array(scores[:, :500])
    wanted = {(b, a): products[a, b] for a, b in zip(*(products >= 3).nonzero(), strict=True)}
    wanted = {pair: support for pair, support in wanted.items() if pair[0] < pair[1]}
    assert len(wanted) > 10
    among = {row.items: row.expected_support for row in found if row.items[0] < 500}
    assert among == pytest.approx(wanted, rel=1e-12)
